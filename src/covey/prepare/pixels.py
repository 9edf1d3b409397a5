"""The pixels of pictures, which share one unit and are left as they are."""

from dataclasses import dataclass

import numpy as np

from covey.prepare.columns import Columns
from covey.prepare.encoder import Request
from covey.prepare.numbers import Numbers


@dataclass(frozen=True)
class Pixels(Numbers):
    @classmethod
    def claims(cls, rows: Columns, names: list[str], request: Request) -> list[str]:
        return rows.data.chosen if rows.data.image_shape and names else []

    @classmethod
    def _scaling(cls, rows: Columns, names: list[str], request: Request) -> tuple[bool, str]:
        if request.linear or request.options.scale is not None:
            return super()._scaling(rows, names, request)
        return False, "pixels share one unit"

    @classmethod
    def _bounds(cls, rows: Columns, names: list[str]) -> np.ndarray | None:
        return None

"""The preparation in model formats 1 and 2, as encoders that give the same answers.

Those formats had one mean to fill in and one scaler for the whole matrix, with the one-hot columns
in their places among the numbers.
"""

from itertools import groupby
from typing import Any

import numpy as np

from covey.prepare.categories import Categories
from covey.prepare.encoder import Encoder
from covey.prepare.matching import FittedColumns
from covey.prepare.numbers import Numbers
from covey.prepare.pixels import Pixels


def from_format_2(state: dict[str, Any]) -> dict[str, Any]:
    schema, scaler, fill = state["schema"], state["scaler"], state["fill"]
    categories, encoders, start = schema["categories"], list[Encoder](), 0
    mean, scale = (scaler.mean_, scaler.scale_) if scaler else (None, None)
    for category, run in groupby(schema["columns"], lambda name: name in categories and name):
        names = list(run)
        values = categories[category] if category else names
        span = slice(start, start := start + len(values))
        centre, divisor, filling = (None if a is None else a[span] for a in (mean, scale, fill))
        if category:
            unseen, slots = np.zeros(len(values)), list(range(len(values)))
            gap = unseen + np.nan if filling is None else filling
            encoders.append(
                Categories(names, values, values, slots, unseen, gap, centre, folded=False)
            )
        else:
            kind = Pixels if schema["image_shape"] else Numbers
            encoders.append(
                kind(names, state["reason"], fill=filling, centre=centre, scale=divisor)
            )
    same = {key: schema[key] for key in ("columns", "positions", "width", "named", "image_shape")}
    columns = FittedColumns(**same, guesses={"decimal": schema["decimal"]})
    missing = "skip" if fill is None else "mean"
    return {"columns": columns, "encoders": encoders, "missing": missing, "pca": state["pca"]}

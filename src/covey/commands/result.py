"""What every job gives back: a summary, figures, files and a report."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from covey.report.page import Report
from covey.store.earlier import REPORT_FILE
from covey.store.results import Writer, in_format, write_results


@dataclass(frozen=True, kw_only=True)
class Result(ABC):
    """`inputs` are the files that were read, which no result may replace."""

    inputs: tuple[Path, ...]

    @abstractmethod
    def summary(self) -> list[str]:
        """The lines that the command prints."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""

    @abstractmethod
    def writers(self) -> dict[str, Writer]:
        """How to write each file, by its name."""

    def save(
        self, folder: str | os.PathLike[str], force: bool = False, format: str = "csv"
    ) -> list[Path]:
        """Write the files that the command writes. Earlier ones are replaced only with `force`."""
        writers = {in_format(name, format): write for name, write in self.writers().items()}
        write_results(Path(folder), writers, self.inputs, force)
        return [Path(folder, name) for name in writers]

    def __str__(self) -> str:
        return "\n".join(self.summary())


@dataclass(frozen=True, kw_only=True)
class Reported(Result):
    """A result with a report. The job hands it the function that draws one."""

    draw: Callable[[Any], Report] = field(repr=False)

    def report(self) -> Report:
        return self.draw(self)

    def writers(self) -> dict[str, Writer]:
        return {REPORT_FILE: lambda path: self.report().save(path)}

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

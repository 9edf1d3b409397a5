"""What a user can say about which columns are features, and how they are prepared."""

from dataclasses import dataclass
from typing import Any

from covey.reading.options import Names, Shape
from covey.runtime.arguments import number_or_word, option


@dataclass(frozen=True)
class Choosing:
    """Columns go by name, by position from 1, or by a range of positions."""

    columns: Names | None = option("Use only these columns, of any kind.", "A,B", kind=list[str])
    exclude: Names | None = option("Do not use these columns.", "A,B", kind=list[str])
    image_shape: Shape | None = option("The rows are pictures of this shape.", "HxW")


@dataclass(frozen=True)
class Preparing:
    """Each overrules one step of the rule in docs/preparing.md."""

    scale: bool | None = option(
        "Standardise the numbers, or do not. By default, named columns are.", kind=bool
    )
    log: bool | None = option(
        "Take logarithms of amounts, or do not. By default, those with a long tail are.", kind=bool
    )
    categories: bool | None = option(
        "Use the categories, or do not. By default, they form groups only if most columns are.",
        kind=bool,
    )
    rare: int | None = option(
        "Pool a category's values that are in fewer rows than this.", "N", kind=int
    )
    dates: bool | None = option(
        "Use dates and years, or do not. By default, they do not form groups.", kind=bool
    )
    missing: str = option(
        "Keep rows with gaps, leave them out, or fill in the column's mean.",
        "auto|skip|mean",
        default="auto",
    )
    embed: bool = option(
        "Compare text or pictures by what they are about, with a pretrained model.",
        default=False,
        kind=bool,
    )
    model: str | None = option("The embedding model: a Hugging Face name, or a folder.", "NAME")
    device: str = option(
        "Run k-means, searches and embedding models on a GPU.", "cpu|cuda", default="cpu"
    )

    @property
    def embeds(self) -> bool:
        """Naming a model is enough to use it, but only `embed` allows a download."""
        return self.embed or self.model is not None


@dataclass(frozen=True)
class Projecting:
    pca: Any = option(
        "First project on this many components, or this share of the variance.",
        "N|0.95",
        kind=number_or_word,
    )
    whiten: bool = option("Give each component the variance 1.", default=False, kind=bool)

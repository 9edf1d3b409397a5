"""What each group of texts is about: the words that tell it from the others, and typical lines.

A word that is in the share p of a group's texts, and in the share q of all the others, scores
p log(p / q). That is high only for a word that is both common in the group and rare outside it,
so no list of a language's little words is needed.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.engine.blocks.draws import fixed_sample

MOST_WORDS, MOST_LINES = 6, 3
# Words are counted in a sample of the texts, and in the start of each.
_SAMPLE_TEXTS, _SAMPLE_LENGTH = 30_000, 1000
# A telling word is at least this many times as common inside its group as outside.
_LEAST_RATIO = 2
_LETTER = r"[\w&&[^\p{Han}\p{Katakana}\p{Hiragana}ー]]"
# Chinese and Japanese have no spaces, so each pair of ideographs counts as a word.
_WORD = rf"\p{{Han}}{{2}}|[\p{{Katakana}}ー]{{2,}}|{_LETTER}+(?:['’]{_LETTER}+)?"


@dataclass(frozen=True)
class Topic:
    """`words` and `lines` are in order of merit. `rows` says where each of `lines` stands."""

    words: list[str]
    lines: list[str]
    rows: list[int]

    @property
    def name(self) -> str:
        """Empty if no word tells the group from the others."""
        return ", ".join(self.words[:3])


def topics(texts: pl.Series, groups: np.ndarray, distances: np.ndarray, count: int) -> list[Topic]:
    """A topic for each of `count` groups.

    Args:
        groups: Each text's group, counted from 0, or a negative number for none.
        distances: How far each text is from its group's centre. The nearest are the typical ones.
    """
    rows = fixed_sample(len(texts), _SAMPLE_TEXTS)
    sample = pl.DataFrame(
        {"row": rows, "text": texts.gather(rows), "group": groups[rows], "gap": distances[rows]}
    ).filter(pl.col("text").is_not_null(), pl.col("group") >= 0)
    words = {group: _distinct(own) for group, own in _telling_words(sample).iter_rows()}
    typical = (
        sample.sort("gap", "row")
        .unique(["group", "text"], keep="first", maintain_order=True)
        .group_by("group")
        .agg(pl.col("text", "row").head(MOST_LINES))
    )
    lines = {group: rest for group, *rest in typical.iter_rows()}
    return [Topic(words.get(group, []), *lines.get(group, ([], []))) for group in range(count)]


def _distinct(words: list[str]) -> list[str]:
    """Without a word that is a better one with another ending, as "cards" is to "card"."""
    kept: list[str] = []
    for word in words:
        pairs = (sorted((word, other), key=len) for other in kept)
        if not any(len(short) > 3 and long.startswith(short) for short, long in pairs):
            kept.append(word)
    return kept[:MOST_WORDS]


def _telling_words(sample: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text").str.head(_SAMPLE_LENGTH).str.normalize("NFC").str.to_lowercase()
    odd_pairs = text.str.replace_all(r"\p{Han}(\p{Han}*)", " $1").str.extract_all(r"\p{Han}{2}")
    inside, size, word = pl.col("inside"), pl.col("size"), pl.col("word")
    p = inside / size
    q = (inside.sum().over("word") - inside + 1) / (len(sample) - size + 1)
    return (
        sample.select(
            "group",
            size=pl.len().over("group"),
            word=text.str.extract_all(_WORD).list.concat(odd_pairs).list.unique(),
        )
        .explode("word")
        .filter(word.str.len_chars() > 1, word.str.contains(r"\p{L}"))
        .group_by("group", "size", "word")
        .len("inside")
        .with_columns(ratio=p / q, score=p * (p / q).log())
        .filter(pl.col("ratio") >= _LEAST_RATIO, (inside > 1) | (size == 1))
        .sort("score", "word", descending=[True, False])
        .group_by("group")
        .agg(word.head(3 * MOST_WORDS))
    )

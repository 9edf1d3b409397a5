"""Whether a model that knows only English will do for some texts."""

import polars as pl

# The commonest words of English that are no words of the other languages here, and the reverse.
_ENGLISH = "the|and|with|you|this|that|what|how|why|not|have|can|my|from|are|it|but|they"
_OTHERS = (
    "der|das|und|ich|nicht|ist|ein|eine|wie|mein|meine"  # German
    "|het|een|ik|niet|mijn|voor|zijn"  # Dutch
    "|les|une|est|je|pas|pour|avec|dans|qui"  # French
    "|que|una|por|para|como|pero|muy|uma|meu|minha|che|il|della|sono|mio|mia"  # Iberia and Italy
    "|och|jag|inte|att|og|jeg|ikke|det"  # Scandinavian
    "|yang|dan|saya|tidak|untuk|ang|mga|kwa|katika"  # Indonesian, Tagalog and Swahili
)
_MOST_OTHER_LETTERS, _MOST_OTHER_WORDS = 0.01, 0.2


def is_english(texts: pl.Series) -> bool:
    """True unless letters or little words say otherwise, as names of products say nothing."""
    texts = texts.drop_nulls().str.head(500).str.normalize("NFC").str.to_lowercase()

    def count(pattern: str) -> float:
        return float(texts.str.count_matches(pattern).sum())

    if count(r"[\p{L}&&[^a-z]]") > _MOST_OTHER_LETTERS * count(r"\p{L}"):
        return False
    english, others = (count(rf"\b(?:{words})\b") for words in (_ENGLISH, _OTHERS))
    return others <= max(_MOST_OTHER_WORDS * english, 0.01 * count(r"\w+"))

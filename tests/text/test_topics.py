import numpy as np
import polars as pl

from covey.text.topics import Topic, topics


def test_a_group_is_named_by_the_words_that_the_others_lack():
    cards = ["The card is lost", "The card is lost", "the cards, the card", "the cards are late"]
    rates = ["the rate in 2024", "the euro rate in 2024", "the RATE", None]
    texts = pl.Series([*cards, *rates, "the stray"])
    groups, distances = np.array([0] * 4 + [1] * 4 + [-1]), np.array([1, 1, 3, 2, 2, 3, 1, 0, 0.0])
    first, second, empty = topics(texts, groups, distances, 3)
    assert first == Topic(["card", "is", "lost"], [cards[0], cards[3], cards[2]], [0, 3, 2])
    assert (second.name, second.rows) == ("rate, in", [6, 4, 5])
    assert empty == Topic([], [], [])


def test_words_are_found_in_text_without_spaces():
    texts = pl.Series(
        ["我的银行", "去银行吧", "银行关了", "カードを紛失", "私のカード", "カードです"]
    )
    found = topics(texts, np.repeat([0, 1], 3), np.zeros(6), 2)
    assert [topic.name for topic in found] == ["银行", "カード"]


def test_texts_without_words_leave_a_group_unnamed():
    found = topics(pl.Series(["?", "1", "!"]), np.array([0, 1, 1]), np.zeros(3), 2)
    assert [(topic.name, topic.lines) for topic in found] == [("", ["?"]), ("", ["1", "!"])]

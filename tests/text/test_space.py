from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import covey
from covey.text import space
from covey.text.ngrams import count_ngrams
from covey.text.space import TextSpace


def vectors(texts):
    texts = pl.Series(texts, dtype=pl.String)
    return TextSpace.fit(texts).transform(texts)


def naive_counts(text):
    padded = f" {' '.join(text.split())} "
    grams = [padded[i : i + n] for n in (2, 3, 4) for i in range(len(padded) - n + 1)]
    ideographs = [letter for letter in text if letter >= "⺀"]
    return Counter(grams + ideographs + [("word", word) for word in text.split()])


def made_up_words(count, rng):
    syllables = [a + b for a in "bcdfghklmnprstvz" for b in "aeiou"]
    return ["".join(rng.choice(syllables, rng.integers(2, 5))) for _ in range(count)]


@given(st.lists(st.text("abя中文 ", max_size=12), min_size=1, max_size=6))
def test_counts_have_the_inner_products_of_the_naive_ones(texts):
    counts, naive = count_ngrams(pl.Series(texts)), list(map(naive_counts, texts))
    hashes, columns = np.unique(counts.hashes, return_inverse=True)
    matrix = np.zeros((len(texts), len(hashes)))
    matrix[counts.rows, columns] = counts.counts
    expected = [[sum(a[gram] * b[gram] for gram in a) for b in naive] for a in naive]
    np.testing.assert_array_equal(matrix @ matrix.T, expected)


def test_cosines_are_close_to_those_of_the_sparse_tf_idf_vectors():
    rng = np.random.default_rng(0)
    words = made_up_words(300, rng)
    texts = [" ".join(rng.choice(words, 3)) for _ in range(600)]
    naive = list(map(naive_counts, texts))
    frequency = Counter(gram for counts in naive for gram in counts)
    matrix = np.array([[counts.get(gram, 0) for gram in frequency] for counts in naive])
    matrix = (matrix > 0) * (1 + np.log(matrix.clip(1)))
    matrix *= 1 + np.log(601 / (1 + np.array(list(frequency.values()))))
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
    found = vectors(texts)
    assert np.std(found @ found.T - matrix @ matrix.T) < 0.025


def test_the_cosines_of_a_few_texts_have_no_noise():
    found = vectors(["abc", "def", "ghi jkl", "mno"])
    np.testing.assert_allclose(found @ found.T, np.eye(4), atol=2e-3)


def test_misspelt_names_find_each_other():
    rng = np.random.default_rng(1)
    first, last = made_up_words(40, rng), made_up_words(3000, rng)
    names = [f"{rng.choice(first)} {name}" for name in last]
    places = rng.integers(1, 8, 200)
    misspelt = [name[:at] + "x" + name[at + 1 :] for name, at in zip(names, places, strict=False)]
    found = vectors(names + misspelt)
    nearest = covey.NearestNeighbors(1).fit(found[:3000]).kneighbors(found[3000:])[1][:, 0]
    assert np.mean(nearest == np.arange(200)) > 0.9


@pytest.mark.parametrize(
    "texts",
    [
        ["Zoë Müller-Lüdenscheidt", "ZOE MULLER LUDENSCHEIDT", "Zora Miller", "Joe Ludlow"],
        ["我的银行卡丢了", "银行卡不见了怎么办", "今天天气很好", "明天会下雨吗"],
        ["Где моя карта?", "карту не доставили", "курс обмена валют", "смена пароля"],
        ["บัตรของฉันหาย", "บัตรหายทำอย่างไร", "อัตราแลกเปลี่ยน", "ลืมรหัสผ่าน"],
    ],
)
def test_any_script_will_do(texts):
    found = vectors(texts)
    assert (found[1:] @ found[0]).argmax() == 0


def test_equal_texts_coincide_and_different_ones_do_not():
    texts = ["aaaaa", "aaaaaa", "Aaaaa", "aaaaa!", "é", "e", "?", "!", "", "a b a c a", "a c a b a"]
    found = vectors(texts + [f" {text} " for text in texts])
    np.testing.assert_array_equal(found[: len(texts)], found[len(texts) :])
    assert len(np.unique(found, axis=0)) == len(texts)


def test_a_vector_depends_on_neither_its_companions_nor_the_threads(monkeypatch, use_threads):
    texts = pl.Series([*made_up_words(300, np.random.default_rng(2)), None, "x" * 500])
    fitted = TextSpace.fit(texts)
    whole = fitted.transform(texts)
    assert np.isnan(whole).any(axis=1).tolist() == texts.is_null().to_list()
    monkeypatch.setattr(space, "_PIECE_CHARACTERS", 64)
    use_threads(3)
    np.testing.assert_array_equal(fitted.transform(texts.reverse())[::-1], whole)


@pytest.mark.parametrize("texts", [["one"], ["same", "same"], [None], [""], []])
def test_new_texts_are_told_apart_however_little_was_fitted(texts):
    fitted = TextSpace.fit(pl.Series(texts, dtype=pl.String))
    found = fitted.transform(pl.Series(["my card is lost", "my card was lost", "exchange rates"]))
    assert found[0] @ found[1] > 0.5 > found[0] @ found[2]


def test_the_hashes_that_saved_models_depend_on_are_those_of_splitmix64():
    def splitmix(x):
        x = (x + 0x9E3779B97F4A7C15) % 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    assert splitmix(0) == 0xE220A8397B1DCDAF
    pair = splitmix(splitmix(32) + 97)
    word = splitmix((splitmix(32) + splitmix(2**32 + 97)) % 2**64)
    expected = pair, splitmix(pair + 32), splitmix(splitmix(97) + 32), word
    assert count_ngrams(pl.Series(["a"])).hashes.tolist() == sorted(h >> 24 for h in expected)

"""The rule for each kind of column, through the commands."""

import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import covey

RNG = np.random.default_rng(0)
X, GROUPS, _ = covey.make_blobs(600, 3, 5)
BLOBS = pl.DataFrame(X, ["height", "weight", "speed"])


def features(result):
    return result.to_dict()["feature_names"]


@pytest.mark.parametrize("values", [["male", "female"], [0, 1], [True, False], list("abcde")])
def test_a_random_category_changes_neither_k_nor_the_verdict(values):
    random = {name: RNG.choice(values, len(BLOBS)) for name in ("sex", "arm", "site", "lot")}
    found = covey.run_cluster(BLOBS.with_columns(**random))
    assert (found.choice.best, found.choice.clear) == (5, True)
    assert features(found) == BLOBS.columns


def test_categories_form_the_groups_when_they_are_most_of_the_columns():
    noisy = {n: np.where(RNG.random(600) < 0.95, GROUPS % 3, 0).astype(str) for n in "pqrs"}
    table = pl.DataFrame({n: np.char.add("v", v) for n, v in noisy.items()})
    found = covey.run_cluster(table.with_columns(coin=RNG.choice(["heads", "tails"], 600)), 3)
    assert adjusted_rand_score(GROUPS % 3, found.answers["cluster"]) > 0.9
    assert found.to_dict()["left_out"] == {"coin": "unrelated to the others"}


def test_a_mismatch_weighs_as_much_as_a_typical_gap_in_one_number():
    table = pl.DataFrame({"size": [1.0] * 200, "kind": ["common"] * 197 + ["rare"] * 3})
    pairs = covey.run_neighbors(table, 3, row=199).pairs
    assert pairs["distance"].to_list() == pytest.approx([0, 0, np.sqrt(2)])


def test_case_and_outer_spaces_do_not_count_and_rare_values_are_pooled():
    towns = ["Oslo"] * 100 + [" oslo ", "OSLO"] + ["Rome"] * 95 + ["Bern", "Riga", None]
    table = pl.DataFrame({"town": towns, "x": RNG.normal(size=200)})
    names = ["x", "town=Oslo", "town=Rome", "town=(other)", "town=(missing)"]
    assert features(covey.run_neighbors(table)) == names
    assert "town=Bern" in features(covey.run_neighbors(table, rare=1))
    assert features(covey.run_neighbors(table, categories=False)) == ["x"]


def test_years_and_dates_describe_groups_but_count_in_search():
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(int(d)) for d in RNG.permutation(600)]
    table = BLOBS.with_columns(year=RNG.integers(2007, 2010, 600), day=pl.Series(days))
    assert features(covey.run_cluster(table, 5)) == BLOBS.columns
    everything = [*BLOBS.columns, "year", "day (days from 2020-01-01)"]
    assert features(covey.run_cluster(table, 5, dates=True)) == everything
    assert features(covey.run_neighbors(table)) == everything


def test_big_spenders_do_not_get_a_cluster_each():
    spending = pl.DataFrame(RNG.lognormal(5, 1.6, (500, 3)), ["food", "fuel", "toys"])
    found = covey.run_cluster(spending, 4)
    assert min(found.sizes) > 40 > min(covey.run_cluster(spending, 4, log=False).sizes)
    restored = found.model.preparation.restore(found.prepared.matrix)
    np.testing.assert_allclose(restored, spending.to_numpy(), 1e-9)


def test_a_column_that_is_constant_but_for_rounding_is_constant():
    shares = RNG.dirichlet([300, 100, 100], 300)
    shares = np.array([np.roll(row, i % 3) for i, row in enumerate(shares)])
    table = pl.DataFrame(shares, ["sand", "silt", "clay"]).with_columns(total=shares.sum(axis=1))
    found = covey.run_cluster(table)
    assert table["total"].n_unique() > 1
    assert found.sizes == [100, 100, 100]
    assert found.centres[:, 3] == pytest.approx(1)


def test_a_target_is_shown_in_each_cluster():
    churn = np.where(np.arange(600) % 4 == 0, "Yes", "No")
    table = BLOBS.with_columns(churn=churn, spent=GROUPS + RNG.random(600))
    found = covey.run_cluster(table, 5, target=["churn", "spent"])
    clusters = found.answers["cluster"].to_numpy()
    classes, numbers = found.to_dict()["targets"]
    shares = [np.mean(churn[clusters == c] == "Yes") for c in range(5)]
    assert classes["shares"]["Yes"] == pytest.approx(shares)
    assert numbers["means"] == pytest.approx(
        [table.filter(clusters == c)["spent"].mean() for c in range(5)]
    )
    assert f"churn is Yes in {shares[0]:.0%}" in str(found)


def test_only_rows_that_agree_in_all_but_their_ids_match_exactly():
    table = pl.DataFrame(
        {
            "id": [f"C{i}" for i in range(8)],
            "name": ["Ann", "ann ", "Bo", "Cy", "Di", "Ed", "Flo", "Gus"],
            "age": [30, 30, 40, 40, None, 50, 60, 70],
            "fare": [1, 1, 2, 2, 3, 3, 8, 9],
        }
    )
    assert covey.run_neighbors(table, within=0).pairs.select("query", "neighbor").rows() == [(0, 1)]
    nearest = covey.run_neighbors(table, 1)
    assert nearest.pairs["exact"].to_list() == [True, True] + [False] * 6
    assert "With an exact match: 2 rows" in nearest.headline()
    chosen = covey.run_neighbors(table, within=0, columns="age,fare").pairs
    assert chosen.select("query", "neighbor", "exact").rows() == [(0, 1, True), (2, 3, False)]


def test_next_months_file_has_its_news_named():
    table = BLOBS.with_columns(
        price=RNG.lognormal(3, 1, 600), town=RNG.choice(["Oslo", "Rome"], 600)
    )
    model = covey.run_neighbors(table, 1).model
    assert model.answers(table)["unusual"].null_count() == 600
    news = table[:3].with_columns(town=pl.Series(["oslo", "Bern", "Bern"]))
    news[2, "speed"] = 1e4
    assert model.answers(news)["unusual"].to_list() == [None, "town", "speed; town"]
    for factor in 100, 0.01:
        cents = covey.run_predict(model, table.with_columns(pl.col("price") * factor))
        assert cents.to_dict()["mostly_unusual"] == ["price"]
        assert 'most values of "price" are unusual' in cents.summary()[0]


def test_numbers_that_count_rows_or_are_codes_measure_nothing():
    table = BLOBS.with_columns(
        Order=np.arange(1, 601),
        month=np.arange(1, 601),
        ZipCode=RNG.choice([10001, 60614], 600),
        phone=RNG.integers(10**9, 10**10, 600),
        InvoiceNo=RNG.integers(10**5, 10**6, 600),
        lines_of_code=RNG.integers(100, size=600),
    )
    assert covey.read(table).X.shape == (600, 9)
    found = covey.run_neighbors(table)
    assert found.to_dict()["left_out"] == {"Order": "row ids", "phone": "codes", "InvoiceNo": "ids"}
    assert features(found)[3:] == ["month", "lines_of_code", "ZipCode=10001", "ZipCode=60614"]
    assert features(covey.run_neighbors(table["Order"].to_frame())) == ["Order"]

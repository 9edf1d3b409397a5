import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import covey
from covey.regress import penalty

RNG = np.random.default_rng(0)
NAMES = [f"{letter}_level" for letter in "abcdefghijklmnopqrstuvwxyz"]


def linear(rows, width, noise, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width)) * rng.uniform(1, 100, width)
    y = X @ (rng.normal(size=width) / X.std(axis=0)) + noise * rng.normal(size=rows)
    return X, y, pl.DataFrame(X, schema=NAMES[:width]).with_columns(y=y)


def curved(rows=500, seed=0):
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(rng.uniform(-2, 2, (rows, 6)), schema=NAMES[:6])
    y = pl.col("a_level").mul(2).sin() + pl.col("b_level").abs() + rng.normal(0, 0.05, rows)
    return table.with_columns(y=y, shop=rng.choice(["north", "south", "west"], rows))


def left_out_rmse(peer, X, y):
    return np.sqrt(np.mean(np.square(y - cross_val_predict(peer, X, y, cv=LeaveOneOut()))))


def test_few_terms_get_least_squares_and_its_leave_one_out_error_whatever_the_seed():
    X, y, table = linear(40, 5, noise=3)
    results = [covey.run_regress(table, target="y", seed=seed) for seed in (0, 1)]
    peer = LinearRegression().fit(X, y)
    found = results[0].coefficients()
    np.testing.assert_allclose(found["coefficient"], [peer.intercept_, *peer.coef_])
    assert found["term"].to_list() == ["intercept", *NAMES[:5]]
    assert results[0].scores == results[1].scores
    assert results[0].scores[0].rmse == pytest.approx(left_out_rmse(peer, X, y))


@pytest.mark.parametrize("rows", [20, 40])
def test_many_terms_get_a_ridge_that_does_not_stretch_a_rare_value(rows):
    X, y, table = linear(rows, 24, noise=4)
    kinds = np.where(np.arange(rows) < 3, "rare", "usual")
    result = covey.run_regress(table.with_columns(kind=kinds), target="y")
    alpha = result.to_dict()["alpha"]
    raw = np.c_[X, kinds == "rare", kinds == "usual"]
    units = np.r_[X.std(axis=0), 0.5, 0.5]
    peer = Ridge(alpha).fit(raw / units, y)
    assert alpha > 0 and "ridge penalty" in str(result)
    np.testing.assert_allclose(result.coefficients()["coefficient"][1:], peer.coef_ / units)
    assert result.scores[0].rmse == pytest.approx(left_out_rmse(peer, raw / units, y))
    assert covey.run_regress(table, target="y", alpha=0).to_dict()["alpha"] == 0


def test_the_error_of_a_table_too_large_to_leave_out_row_by_row_is_nearly_the_same(monkeypatch):
    table = linear(3000, 20, noise=2)[2]
    exact = covey.run_regress(table, target="y").scores[0]
    monkeypatch.setattr(penalty, "MOST_SAMPLED", 500)
    sampled = covey.run_regress(table, target="y").scores[0]
    assert sampled.rmse != exact.rmse == pytest.approx(sampled.rmse, rel=1e-3)
    assert exact.rmse_std_error == pytest.approx(2 / np.sqrt(2 * 3000), rel=0.1)


def test_a_term_that_is_left_out_is_named_and_never_given_as_zero(tmp_path):
    x, shop = RNG.normal(size=90), np.repeat(["east", "north", "west"], [40, 40, 10])
    y = 2 * x + 5 * (shop == "east") - 3 * (shop == "west")
    table = pl.DataFrame({"x": x, "twice": 2 * x, "flat": 7.5, "shop": shop, "y": y})
    result = covey.run_regress(table, target="y")
    result.save(tmp_path)
    written = dict(pl.read_csv(tmp_path / "coefficients.csv")["term", "coefficient"].rows())
    assert written == pytest.approx({"intercept": 0, "x": 2, "shop=east": 5, "shop=west": -3})
    assert result.to_dict()["references"] == {"shop": "north"}
    assert "depend on others: twice and flat." in str(result)


def test_columns_that_agree_but_for_rounding_are_named():
    celsius = RNG.uniform(0, 30, 200).astype(np.float32)
    table = pl.DataFrame({"celsius": celsius, "fahrenheit": celsius * 1.8 + 32})
    result = covey.run_regress(table.with_columns(y=2 * celsius + RNG.normal(size=200)), target="y")
    assert result.coefficients()["coefficient"][1:].abs().max() < 1
    assert "share one effect between them: celsius and fahrenheit" in str(result)


def test_a_category_of_many_values_does_not_crowd_out_the_curve():
    x, shop = RNG.normal(size=1000), np.arange(1000) % 80
    table = pl.DataFrame({"x": x, "shop": [f"shop {n}" for n in shop], "y": x**2 + shop % 7})
    for degree in 2, "auto":
        found = covey.run_regress(table, degree, target="y").coefficients()
        assert len(found) == 1 + 1 + 79 + 1
        assert found.row(-1)[1:3] == ("x^2", pytest.approx(1))


def test_a_season_is_carried_into_the_next_year():
    days = np.arange(1460)
    y = 0.01 * days + 5 * np.sin(2 * np.pi * days / 365.2425) + 3 * (days % 7 == 0)
    table = pl.DataFrame({"date": np.datetime64("2020-01-01") + days, "y": y})
    result = covey.run_regress(table[:1095], target="y", validate=table[1095:])
    assert result.scores[0].rmse < 1e-6
    assert result.to_dict()["references"] == {"date": "Sunday"}


def test_a_date_is_a_slope_a_day():
    days = np.arange(0, 120, 3)
    table = pl.DataFrame({"date": np.datetime64("2025-01-01") + days, "sales": 100 + 2.5 * days})
    found = covey.run_regress(table, target="sales").coefficients()
    np.testing.assert_allclose(found["coefficient"], [100, 2.5])


def test_drivers_are_ranked_by_their_effect_and_not_by_their_unit():
    table = pl.DataFrame(RNG.normal(size=(2000, 3)) * [1, 1000, 1], schema=NAMES[:3])
    table = table.with_columns(y=pl.col("a_level") + 0.003 * pl.col("b_level"))
    drivers = covey.run_regress(table, target="y").drivers
    assert [driver.column for driver in drivers] == ["b_level", "a_level", "c_level"]
    assert drivers[0].share == pytest.approx(0.9, abs=0.02)


def test_neighbours_get_a_word_only_where_they_are_much_better():
    assert "Neighbours predict much better" in str(covey.run_regress(curved(), target="y"))
    straight = linear(300, 6, noise=1)[2]
    assert "Neighbours" not in str(covey.run_regress(straight, target="y"))
    assert covey.run_regress(straight, target="y", method="auto").method == "equation"


def test_auto_takes_neighbours_for_a_curve_and_says_honestly_how_good_they_are(tmp_path):
    result, new = covey.run_regress(curved(), target="y", method="auto"), curved(seed=1)
    result.save(tmp_path)
    found = covey.run_predict(tmp_path, new, target="y")
    assert (result.method, result.equations()) == ("neighbors", [])
    assert {driver.column for driver in result.drivers[:2]} == {"a_level", "b_level"}
    assert 0.15 > found.scores["rmse"] == pytest.approx(result.scores[0].rmse, rel=0.25)
    assert found.answers.equals(result.model.answers(new))


@pytest.mark.parametrize("method", ["equation", "neighbors"])
def test_every_new_row_is_answered(method):
    table = curved(100).with_columns(z=pl.col("y") * 1000)
    model = covey.run_regress(table, target=["y", "z"], method=method).model
    odd = table.head(3).with_columns(a_level=pl.Series([None, 1e6, 0]), shop=pl.lit("new"))
    answers = model.predict(odd)
    assert answers.shape == (3, 2) and np.isfinite(answers).all()
    np.testing.assert_allclose(answers[:, 1], 1000 * answers[:, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "forest"}, "'forest'"),
        ({"method": "neighbors", "degree": 2}, "are for an equation"),
        ({"device": "cuda"}, "nothing would run on"),
        ({"alpha": -1}, "alpha"),
    ],
)
def test_options_that_cannot_be_followed_are_refused(options, message):
    with pytest.raises(covey.InputError, match=message):
        covey.run_regress(curved(20), target="y", **options)


@pytest.mark.parametrize(("column", "factor"), [("y", 1e-200), ("a_level", 1e-310)])
def test_values_too_small_to_square_are_refused(column, factor):
    with pytest.raises(covey.InputError, match="nearer to 1"):
        covey.run_regress(curved(20).with_columns(pl.col(column) * factor), target="y")

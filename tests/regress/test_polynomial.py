import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import covey
from covey import PolynomialRegression


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_auto_finds_the_degree_over_timestamps(degree, noise):
    rng = np.random.default_rng(degree)
    t = rng.uniform(-1, 1, 300)
    x, y = 1.7e9 + 3e7 * t, np.cos(degree * np.arccos(t)) + noise * rng.normal(size=300)
    y = y if noise else np.cos(degree * np.arccos((x - 1.7e9) / 3e7))
    model = PolynomialRegression().fit(x, y)
    assert (model.degree_, model.degrees_.tolist()) == (degree, list(range(1, 10)))
    assert np.std(model.predict(x) - y) <= 1.2 * noise + 1e-12


def test_the_losses_are_those_of_separate_fits_and_the_validation_set_decides():
    rng = np.random.default_rng(0)
    x, other = rng.uniform(0, 3, (2, 40))
    y = np.sin(2 * x) + 0.1 * rng.normal(size=40)
    model = PolynomialRegression(max_degree=6).fit(x, y, validation=(other, np.sin(2 * other)))
    fits = [np.polynomial.Polynomial.fit(x, y, degree) for degree in range(1, 7)]
    np.testing.assert_allclose(model.training_losses_, [np.mean((f(x) - y) ** 2) for f in fits])
    np.testing.assert_allclose(
        model.validation_losses_, [np.mean((f(other) - np.sin(2 * other)) ** 2) for f in fits]
    )
    assert PolynomialRegression().fit(x, y, validation=(other, fits[0](other))).degree_ == 1


def test_cross_terms_come_out_in_raw_powers_and_a_two_valued_input_has_no_square():
    X = np.c_[np.random.default_rng(0).integers(1990, 2020, 50), np.arange(50) % 2]
    model = PolynomialRegression(2).fit(X, 7 + 2 * X[:, 0] ** 2 - 3 * X[:, 0] * X[:, 1])
    assert model.term_names(["a", "b"]) == ["a", "b", "a^2", "a b"]
    np.testing.assert_allclose([model.intercept_, *model.coef_], [7, 0, 0, 2, -3], atol=1e-12)


def test_many_rows_get_numpys_curve_without_refining():
    rng = np.random.default_rng(0)
    x = rng.uniform(1900, 2000, 100_000)
    y = 1e6 + np.sin(x / 30) + rng.normal(size=len(x))
    np.testing.assert_allclose(
        PolynomialRegression(3).fit(x, y).predict(x),
        np.polynomial.Polynomial.fit(x, y, 3)(x),
        1e-13,
    )


def test_auto_alpha_tames_a_degree_that_is_too_high():
    rng = np.random.default_rng(1)
    x, grid = rng.uniform(-1, 1, 20), np.linspace(-1, 1, 99)
    y = x + 0.3 * rng.normal(size=20)
    plain, ridge = (PolynomialRegression(12, alpha).fit(x, y) for alpha in (0, "auto"))
    assert ridge.score(grid, grid) > max(0.8, plain.score(grid, grid))


def test_the_printed_equation_gives_the_fitted_temperatures_and_predict_flags_extrapolation(
    data, tmp_path
):
    result = covey.run_regress(
        data / "tables/GLB.Ts+dSST.csv", "auto", target="J-D", columns="Year"
    )
    formula = result.equations()[0].removeprefix("J-D = ").replace("×", "*").replace("^", "**")
    np.testing.assert_allclose(
        eval(formula, {"Year": result.X[:, 0]}), result.answers["predicted"][:138], atol=2e-3
    )
    assert result.scores[0].r2 > 0.8
    result.save(tmp_path)
    future = covey.run_predict(tmp_path, pl.DataFrame({"year": [1950, 2100]}))
    assert future.answers["extrapolated"].to_list() == [False, True]
    assert "Extrapolating" in str(future)


def test_the_buildings_have_two_targets_and_a_dependent_column(data, tmp_path):
    result = covey.run_regress(data / "tables/ENB2012_data.xlsx", "auto", target=["Y1", "Y2"])
    assert [score.r2 > 0.96 for score in result.scores] == [True, True]
    assert "depend on others: X4" in str(result)
    assert result.answers.columns[:2] == ["predicted_Y1", "predicted_Y2"]
    assert len(result.save(tmp_path)) == 4


def test_text_of_a_few_values_is_encoded_and_a_text_target_is_refused(data):
    path = data / "tables/penguins.csv"
    result = covey.run_regress(path, target="body_mass_g", solver="gradient_descent")
    assert (list(result.equation.references), result.warnings) == (["species", "island", "sex"], [])
    assert result.model.answers(path).drop("unusual").equals(result.answers)
    assert "each step of the descent" in result.report().html
    with pytest.raises(covey.InputError, match=r'line 2, column "species".*covey classify'):
        covey.run_regress(path, target="species")


def test_the_error_is_measured_on_rows_that_were_not_fitted():
    X = np.random.default_rng(0).normal(size=(30, 21))
    table = pl.DataFrame(X)
    assert covey.run_regress(table, target=1, alpha=0).scores[0].r2 < 0
    assert covey.run_regress(table, target=1, alpha=0, validate=table).scores[0].r2 > 0.5
    assert covey.run_regress(table[:4, :2], "auto", target=1).scores == []


@given(st.integers(1, 6), st.integers(0, 3), st.integers(0, 2), st.booleans(), st.booleans())
def test_features_are_the_products_that_their_powers_name(width, low, more, interactions, bias):
    X = np.random.default_rng(width).normal(size=(9, width))
    assume(bias or (low + more and (low <= width or not interactions)))
    model = covey.PolynomialFeatures(
        (low, low + more), interaction_only=interactions, include_bias=bias
    )
    found = model.fit_transform(X)
    np.testing.assert_allclose(found, (X[:, None] ** model.powers_).prod(axis=2), rtol=1e-14)

from unittest import mock

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import decomposition

import covey
from covey import PCA
from covey.reduce import spectrum


def true_variances(X):
    """In 120-digit arithmetic, which no offset or scale troubles."""
    with mpmath.workdps(120):
        C = np.array([[mpmath.mpf(value) for value in row] for row in X.tolist()])
        C = C - C.sum(axis=0) / len(C)
        products = mpmath.matrix((C.T @ C if len(C) >= C.shape[1] else C @ C.T).tolist())
        values = mpmath.eigsy(products, eigvals_only=True)
        return np.sort([float(value) / (len(X) - 1) for value in values])[::-1]


@given(
    st.integers(0, 10**6),
    st.sampled_from([(40, 6), (7, 7), (5, 12)]),
    st.sampled_from([np.float32, np.float64]),
)
def test_every_variance_is_right_whatever_the_offset_and_the_scales(seed, shape, dtype):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape) + rng.choice([0, 3, 1e3]) * rng.normal(size=(shape[0], 1))
    X = (X + rng.choice([0, 1e4] if dtype == np.float32 else [0, 1e11])) * 10.0 ** rng.integers(
        -9, 10, shape[1]
    ) ** rng.integers(2)
    X, rank = X.astype(dtype), min(shape[0] - 1, shape[1])
    expected = true_variances(X)
    for count in None, 2:
        pca = PCA(count).fit(X)
        np.testing.assert_allclose(pca.explained_variance_[:rank], expected[: count or rank], 1e-6)
        np.testing.assert_allclose(
            pca.components_ @ pca.components_.T, np.eye(pca.n_components_), atol=1e-7
        )


@pytest.mark.parametrize("closeness", [1e-3, 1e-5, 1e-8])
def test_nearly_equal_columns_keep_their_small_variance(closeness):
    X = np.random.default_rng(0).normal(size=(300, 3))
    X[:, 2] = X[:, 0] + closeness * X[:, 2]
    np.testing.assert_allclose(PCA().fit(X).explained_variance_, true_variances(X), 1e-6)


@given(
    st.integers(0, 999),
    st.sampled_from([1, 0.9, 0.5]),
    st.sampled_from(["plain", "offset", "sparse", "copies"]),
)
def test_large_float32_rows_are_right_to_1e_4(seed, fading, kind):
    rng = np.random.default_rng(seed)
    X = (
        rng.normal(size=(700, 130))
        * fading ** np.arange(130)
        @ np.linalg.qr(rng.normal(size=(130, 130))).Q
    )
    X = {
        "plain": X,
        "offset": X + 10_000,
        "sparse": 0.1 * (2 * X.std() < X),
        "copies": X[:, np.arange(130) % 40],
    }[kind].astype(np.float32)
    X = X.T if seed % 2 else X
    expected = np.linalg.svd(X - X.mean(axis=0, dtype=np.float64), compute_uv=False) ** 2 / (
        len(X) - 1
    )
    count = int(rng.integers(1, 1 + min(30, np.sum(expected > 1e-12 * expected[0]))))
    np.testing.assert_allclose(PCA(count).fit(X).explained_variance_, expected[:count], 1e-4)


@pytest.mark.parametrize("shape", [(500, 20), (20, 500), (900, 400)])
@pytest.mark.parametrize("wanted", [3, 0.9])
@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_it_agrees_with_scikit_learns_full_solver(shape, wanted, dtype):
    X = (np.random.default_rng(0).random(shape) * np.linspace(255, 20, shape[1])).astype(dtype)
    ours, theirs = (
        PCA(wanted, whiten=True).fit(X),
        decomposition.PCA(wanted, whiten=True, svd_solver="full").fit(X),
    )
    for name in "components_", "explained_variance_ratio_", "singular_values_", "mean_":
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8)
    np.testing.assert_allclose(Z := ours.transform(X), theirs.transform(X), atol=1e-8)
    np.testing.assert_allclose(ours.inverse_transform(Z), theirs.inverse_transform(Z), atol=1e-7)


def test_float32_far_from_the_origin_transforms_as_it_does_near_it():
    near = (np.random.default_rng(0).normal(size=(2000, 5)) * [3, 2, 1, 1, 1] * 64).round().astype(
        np.float32
    ) / 64
    far, Z = PCA(2).fit_transform(near + 10_000), PCA(2).fit_transform(near)
    assert far.dtype == np.float32
    np.testing.assert_allclose(far, Z, atol=1e-5)


@pytest.mark.parametrize("rows", [4, 200])
def test_whitening_past_the_rank_gives_zeros(rows):
    X = np.random.default_rng(0).normal(size=(rows, 2)) @ [[1, 2, 3, 0, 5], [2, 0, 1, 0, 1]]
    Z = PCA(4, whiten=True).fit_transform(X)
    np.testing.assert_allclose(Z[:, :2].std(axis=0, ddof=1), 1)
    assert not Z[:, 2:].any()


def test_equal_rows_have_no_variance():
    pca = PCA(0.9, whiten=True).fit(np.full((5, 3), 0.1))
    assert (pca.explained_variance_.tolist(), pca.transform([[1, 2, 3]]).tolist()) == ([0], [[0]])


def test_batches_of_any_size_give_the_result_of_one_fit():
    X = np.random.default_rng(0).normal(size=(60, 4)) * [1e9, 1, 1e-3, 5] + 1e6
    pca = PCA()
    for batch in np.split(X, [1, 3, 40]):
        pca.partial_fit(batch)
    np.testing.assert_allclose(pca.explained_variance_, true_variances(X), 1e-6)
    np.testing.assert_allclose(pca.components_, PCA().fit(X).components_, atol=1e-7)


def test_the_worked_examples(worked):
    for case in worked["pca_variances_ddof0"]:
        found = PCA(len(case["variances"]), ddof=0).fit(case["X"]).explained_variance_
        np.testing.assert_allclose(found, case["variances"], atol=1e-6)
    case = worked["two_classes"]
    Z = covey.StandardScaler(ddof=1).fit_transform(case["X"])
    pca = PCA().fit(Z)
    signs = np.sign(pca.components_[:, :1] * np.array(case["pca_components"])[:, :1])
    np.testing.assert_allclose(pca.explained_variance_, case["pca_variances"])
    np.testing.assert_allclose(signs * pca.components_, case["pca_components"])
    np.testing.assert_allclose(signs[0] * pca.transform(Z)[:, 0], case["pca_first_scores"])


@pytest.mark.parametrize(
    ("wanted", "rows", "message"),
    [
        (4, 9, "4 components.*only 3"),
        (1.5, 9, "between 0 and 1"),
        (0.0, 9, "between 0 and 1"),
        (-1, 9, "0 or more"),
        (1, 1, "2 rows or more"),
    ],
)
def test_bad_input_is_named(wanted, rows, message):
    with pytest.raises(covey.InputError, match=message):
        PCA(wanted).fit(np.eye(rows, 3))


@pytest.mark.parametrize("seed", range(12))
def test_mle_chooses_as_scikit_learn_does(seed):
    from sklearn.decomposition import PCA

    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 12)) * np.r_[rng.uniform(1, 3, seed % 7), np.ones(12 - seed % 7)]
    found, wanted = covey.PCA("mle").fit(X), PCA("mle").fit(X)
    assert found.n_components_ == wanted.n_components_
    assert found.score(X) == pytest.approx(wanted.score(X))


def test_no_components_score_as_even_noise():
    from scipy.stats import norm

    X = covey.make_blobs().X
    pca, std = covey.PCA(0).fit(X), np.sqrt(X.var(axis=0, ddof=1).mean())
    assert pca.transform(X).shape == (len(X), 0)
    assert pca.score(X) == pytest.approx(norm.logpdf(X, X.mean(axis=0), std).sum(axis=1).mean())


@pytest.mark.parametrize("wanted", [16, 0.9975])
def test_faint_float32_axes_are_settled_on_the_rows(monkeypatch, wanted):
    rng, settled = np.random.default_rng(0), mock.Mock(wraps=spectrum.moments_along)
    monkeypatch.setattr(spectrum, "moments_along", settled)
    X = rng.normal(size=(900, 130)) * 0.83 ** np.arange(130)
    X = (X @ np.linalg.qr(rng.normal(size=(130, 130))).Q + 3).astype(np.float32)
    ours, exact = (
        PCA(wanted).fit(X),
        decomposition.PCA(wanted, svd_solver="full").fit(X.astype("f8")),
    )
    assert settled.call_count == 1
    np.testing.assert_allclose(ours.explained_variance_, exact.explained_variance_, 1e-6)
    np.testing.assert_allclose(ours.components_, exact.components_, atol=1e-4)

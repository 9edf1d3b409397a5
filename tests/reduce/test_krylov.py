import numpy as np
import pytest

import covey
from covey.base.validation import as_blocks
from covey.reduce import krylov, spectrum

COUNT, WIDTH, WANTED = 500, 420, 20
SPECTRA = {
    "falling": 0.9 ** np.arange(WIDTH),
    "a few above noise": np.r_[np.linspace(9, 5, 12), np.linspace(1, 0.1, WIDTH - 12) ** 3],
    "repeated more often than a block has vectors": np.r_[[2.0] * 19, 0.9 ** np.arange(WIDTH - 19)],
    "one far above": np.r_[1e7, 0.9 ** np.arange(WIDTH - 1)],
    "of a lower rank": np.r_[np.linspace(2, 1, 10), np.zeros(WIDTH - 10)],
}


def with_spectrum(singular_values):
    rng = np.random.default_rng(0)
    left = rng.normal(size=(COUNT, WIDTH))
    left, right = (np.linalg.qr(m).Q for m in (left - left.mean(axis=0), left[:WIDTH]))
    return left * singular_values @ right.T


@pytest.mark.parametrize("name", SPECTRA)
@pytest.mark.parametrize(("dtype", "promised"), [(np.float32, 1e-4), (np.float64, 1e-6)])
def test_iterating_keeps_the_promised_accuracy(name, dtype, promised, monkeypatch):
    monkeypatch.setattr(spectrum, "iterating_pays", lambda *_: True)
    X = (with_spectrum(SPECTRA[name]) + 1).astype(dtype)
    centred = X - X.mean(axis=0, dtype=np.float64)
    expected = np.linalg.svd(centred, compute_uv=False)[:WANTED] ** 2 / (COUNT - 1)
    fitted = covey.PCA(WANTED).fit(X)
    np.testing.assert_allclose(fitted.explained_variance_, expected, promised, 1e-13)
    along = (centred @ fitted.components_.T).var(axis=0, ddof=1)
    np.testing.assert_allclose(along, expected, promised, 1e-13)


@pytest.mark.parametrize("single", [False, True])
def test_the_iteration_converges_by_itself_and_threads_change_no_bit(single, use_threads):
    data, found = as_blocks(with_spectrum(SPECTRA["a few above noise"])), set()
    for threads in 1, 3:
        use_threads(threads)
        values, _ = krylov.leading_axes(data, data.moments(), 12, single, 1e-3)
        found.add(values.tobytes())
    np.testing.assert_allclose(values, np.linspace(9, 5, 12) ** 2, 1e-5)
    assert len(found) == 1

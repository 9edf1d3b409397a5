"""Every public feature through Python, beside its fastest peer, over sizes, types and widths."""

import os
import re
import time
from functools import partial

import faiss
import numpy as np
import pandas as pd
import polars as pl
import scipy.spatial
import sklearnex.cluster
import sklearnex.decomposition
import sklearnex.linear_model
import sklearnex.neighbors
from sklearn import (
    cluster,
    decomposition,
    discriminant_analysis,
    feature_selection,
    linear_model,
    metrics,
    model_selection,
    neighbors,
    pipeline,
    preprocessing,
    semi_supervised,
)

import covey
from bench import datasets
from bench.timing import duration, geometric_mean, median, race, ratio

MODULES = cluster, decomposition, discriminant_analysis, linear_model, neighbors, preprocessing
INTELEX = sklearnex.cluster, sklearnex.decomposition, sklearnex.linear_model, sklearnex.neighbors
# Draws the fresh shapes. Change it once any constant has been set with their times in view.
SEED = int(os.environ.get("COVEY_SEED", "2701"))


def rows(count, width, kind="float64", groups=14, seed=7):
    """`kind` is a type or a frame. With no `groups`, the rows are plain noise."""
    X = (
        datasets.mixture(count, width, groups, np.float64, seed)
        if groups
        else datasets.noise(count, width, np.float64, seed)
    )
    names = [f"x{i}" for i in range(width)]
    if kind in ("pandas", "Polars"):
        return pd.DataFrame(X, columns=names) if kind == "pandas" else pl.from_numpy(X, names)
    return (128 + 30 * X).clip(0, 255).astype(kind) if kind == "uint8" else X.astype(kind)


def makers(name):
    """Covey's estimator of this name, and each peer's."""
    found = {"Covey": getattr(covey, name)}
    for peer, modules in ("scikit-learn", MODULES), ("intelex", INTELEX):
        for module in modules:
            if hasattr(module, name):
                found[peer] = getattr(module, name)
    return found


def each(name, work, **settings):
    return {who: lambda make=make: work(make(**settings)) for who, make in makers(name).items()}


def fitted(name, method, given, X, **settings):
    models = {who: make(**settings).fit(*given) for who, make in makers(name).items()}
    return {who: partial(getattr(model, method), X) for who, model in models.items()}


def targets(X, classes=0):
    values = np.asarray(X, np.float64)
    y = values[:, :40].sum(axis=1) + values.std() * np.sin(np.arange(len(values)))
    return y.argsort().argsort() * classes // len(y) if classes else y


def default_fit(X, k):
    return each("KMeans", lambda model: model.fit(X), n_clusters=k, random_state=1)


def iterations(X, k):
    start = np.array(
        np.asarray(X)[:k], "float32" if np.asarray(X).dtype == "float32" else "float64"
    )
    found = each("KMeans", lambda model: model.fit(X), n_clusters=k, init=start, max_iter=15, tol=0)
    peer = faiss.Kmeans(
        X.shape[1], k, niter=15, max_points_per_centroid=2**30, min_points_per_centroid=1
    )
    return found | {
        "faiss": lambda: peer.train(
            np.asarray(X, "float32"), init_centroids=start.astype("float32")
        )
    }


def centres(method, X, k):
    few = X[: 4 * k] if len(X) > k else rows(4 * k, X.shape[1])
    return fitted(
        "KMeans", method, [few], X, n_clusters=k, init=np.asarray(few[:k], "float64"), max_iter=1
    )


def steps(X, k):
    start = np.asarray(X[:k], np.float64)

    def plain():
        labels = metrics.pairwise_distances_argmin(X, start.astype(X.dtype))
        return pd.DataFrame(X, copy=False).groupby(labels).mean()

    return {"Covey": lambda: covey.update(X, covey.assign(X, start)), "scikit-learn": plain}


def choice(X, k):
    def by_silhouette(make):
        fits = (make(n, random_state=0).fit(X).labels_ for n in range(2, k + 1))
        return [
            metrics.silhouette_score(X, found, sample_size=2000, random_state=0) for found in fits
        ]

    found = {who: partial(by_silhouette, make) for who, make in makers("KMeans").items()}
    return found | {"Covey": lambda: covey.choose_k(X, k)}


def search(X, k, metric="euclidean"):
    queries = X[:: max(1, len(X) // 2000)]
    found = each(
        "NearestNeighbors", lambda m: m.fit(X).kneighbors(queries), n_neighbors=k, metric=metric
    )
    if metric == "euclidean":
        found["faiss"] = lambda: faiss.knn(
            np.asarray(queries, "float32"), np.asarray(X, "float32"), k
        )
    if metric == "cosine":
        unit = preprocessing.normalize
        found["faiss"] = lambda: faiss.knn(unit(queries), unit(X), k, faiss.METRIC_INNER_PRODUCT)
    if X.shape[1] < 16:
        p, workers = 1 + (metric == "euclidean"), faiss.omp_get_max_threads()
        found["SciPy"] = lambda: scipy.spatial.KDTree(X, balanced_tree=False).query(
            queries, k, p=p, workers=workers
        )
    return found


def within(X, k):
    queries = X[:: max(1, len(X) // 2000)]
    radius = np.median(covey.NearestNeighbors(k).fit(X).kneighbors(queries)[0][:, -1])
    return each(
        "NearestNeighbors", lambda m: m.fit(X).radius_neighbors(queries), radius=radius, n_jobs=-1
    )


def voting(name, X, k):
    y, queries = targets(X, 5 * name.endswith("Classifier")), X[:: max(1, len(X) // 2000)]
    return each(name, lambda model: model.fit(X, y).predict(queries), n_neighbors=k, n_jobs=-1)


def distances(X, k, metric="euclidean"):
    return {
        "Covey": lambda: covey.pairwise_distances(X, X[:k], metric),
        "scikit-learn": lambda: metrics.pairwise_distances(X, X[:k], metric),
        "SciPy": lambda: scipy.spatial.distance.cdist(
            X, X[:k], metric.replace("manhattan", "cityblock")
        ),
    }


def gains(X, k):
    y = targets(X, k)
    peer = partial(feature_selection.mutual_info_classif, X, y, discrete_features=True)
    return {
        "Covey": lambda: covey.information_gain(X, y, "value"),
        "scikit-learn": partial(peer, n_jobs=None),
        "scikit-learn, in processes": partial(peer, n_jobs=-1),
    }


def least_squares(X, k):
    y = targets(X)
    found = each("LinearRegression", lambda model: model.fit(X, y))
    return found | {"NumPy": lambda: np.linalg.lstsq(np.c_[np.ones(len(y)), X], y)}


def curve(X, k):
    y, steps = (
        targets(X) ** 2,
        pipeline.make_pipeline(preprocessing.PolynomialFeatures(), linear_model.LinearRegression()),
    )
    grid = model_selection.GridSearchCV(steps, {"polynomialfeatures__degree": range(1, k + 1)})
    return {
        "Covey": lambda: covey.PolynomialRegression(max_degree=k).fit(X, y),
        "scikit-learn": lambda: grid.fit(X, y),
    }


def labelling(X, k):
    y = np.where(np.arange(len(X)) < k, targets(X, 4), -1)
    peer = semi_supervised.LabelSpreading("knn", alpha=0.99, max_iter=200, n_jobs=-1)
    return {"Covey": lambda: covey.Labeler().fit(X, y), "scikit-learn": lambda: peer.fit(X, y)}


def scoring(X, k):
    y, other = targets(X, k), targets(X[::-1], k)

    def scores(split, accuracy, confusion, r2):
        return split(X, y), accuracy(y, other), confusion(y, other), r2(y, other)

    split = partial(model_selection.train_test_split, stratify=y)
    return {
        "Covey": partial(
            scores, covey.train_test_split, covey.accuracy, covey.confusion_matrix, covey.r_squared
        ),
        "scikit-learn": partial(
            scores, split, metrics.accuracy_score, metrics.confusion_matrix, metrics.r2_score
        ),
    }


def palette(X, k):
    import imagequant
    from PIL import Image

    side = int(len(X) ** 0.5)
    small = Image.fromarray(X[:400].reshape(20, 20, 3)).resize(
        (side, side), Image.Resampling.BICUBIC
    )
    pixels = np.asarray(small) // 8 * 7 + X[: side * side].reshape(side, side, 3) // 8
    raw = Image.fromarray(pixels).convert("RGBA").tobytes()
    return {
        "Covey": lambda: covey.quantize(pixels, k),
        "libimagequant": lambda: imagequant.quantize_raw_rgba_bytes(raw, side, side, max_colors=k),
    }


# For each feature: how it is run, and the rows, columns, kind, k and groups of each case.
WORK = {
    "`KMeans`, default fit": (
        default_fit,
        [
            (250, 6, "float64", 4),
            (45_000, 1, "float64", 6),
            (45_000, 38, "float32", 2),
            (45_000, 38, "pandas", 30),
            (450_000, 38, "float32", 30),
            (35_000, 10, "float64", 20, 0),
            (7000, 2000, "uint8", 15),
        ],
    ),
    "`KMeans`, 15 iterations": (
        iterations,
        [
            (250, 6, "float64", 4),
            (75_000, 3, "float32", 9, 0),
            (64_000, 80, "uint8", 40),
            (640_000, 27, "float64", 40),
            (52_000, 56, "float32", 4096),
            (7000, 2000, "float32", 25, 0),
        ],
    ),
    "`KMeans.predict`": (
        partial(centres, "predict"),
        [
            (1, 27, "float64", 10),
            (550_000, 7, "float32", 25),
            (170_000, 72, "float64", 100),
            (55_000, 260, "float32", 2),
            (35_000, 112, "uint8", 4096),
        ],
    ),
    "`KMeans.transform`": (
        partial(centres, "transform"),
        [(170_000, 7, "Polars", 25), (35_000, 260, "float32", 150), (35_000, 260, "float64", 150)],
    ),
    "`assign`, `update`": (steps, [(250, 6, "float64", 4), (260_000, 21, "float32", 30)]),
    "`choose_k`": (choice, [(250, 6, "float64", 8), (35_000, 22, "float32", 15)]),
    "`kneighbors`": (
        search,
        [
            (250, 6, "float64", 5),
            (130_000, 1, "float64", 3),
            (90_000, 6, "float32", 8),
            (45_000, 13, "pandas", 5, 0),
            (55_000, 176, "float32", 20),
            (550_000, 176, "uint8", 20),
            (24_000, 36, "float64", 500),
            (7000, 2000, "float32", 2, 0),
        ],
    ),
    "`kneighbors`, cosine": (partial(search, metric="cosine"), [(45_000, 320, "float32", 10)]),
    "`kneighbors`, Manhattan": (partial(search, metric="manhattan"), [(35_000, 72, "float64", 10)]),
    "`radius_neighbors`": (within, [(52_000, 4, "float64", 30), (35_000, 84, "float32", 30)]),
    "`KNeighborsClassifier`": (
        partial(voting, "KNeighborsClassifier"),
        [(250, 6, "pandas", 5), (45_000, 29, "float32", 7)],
    ),
    "`KNeighborsRegressor`": (partial(voting, "KNeighborsRegressor"), [(45_000, 8, "float64", 7)]),
    "`pairwise_distances`": (
        distances,
        [
            (120, 6, "float64", 100),
            (4500, 3, "float64", 2000),
            (4500, 240, "float64", 2000),
            (4500, 240, "uint8", 2000),
        ],
    ),
    "`pairwise_distances`, Manhattan": (
        partial(distances, metric="manhattan"),
        [(3500, 240, "float32", 1000)],
    ),
    "`StandardScaler.fit_transform`": (
        lambda X, k: each("StandardScaler", lambda m: m.fit_transform(X)),
        [
            (250, 6, "float64", 0),
            (2_400_000, 1, "float64", 0),
            (120_000, 42, "pandas", 0),
            (1_200_000, 42, "float32", 0),
            (7000, 2000, "uint8", 0),
        ],
    ),
    "`PCA.fit_transform`": (
        lambda X, k: each("PCA", lambda m: m.fit_transform(X), n_components=k),
        [
            (250, 6, "float64", 2),
            (120_000, 42, "Polars", 6),
            (1_200_000, 42, "float32", 6),
            (45_000, 260, "float64", 40, 0),
            (45_000, 260, "uint8", 40),
            (7000, 2000, "float32", 20),
            (450, 2000, "float64", 20),
        ],
    ),
    "`LinearDiscriminantAnalysis`": (
        lambda X, k: each(
            "LinearDiscriminantAnalysis",
            partial(lambda y, m: m.fit(X, y).predict(X), targets(X, k)),
        ),
        [
            (250, 6, "float64", 3),
            (120_000, 42, "float32", 8),
            (1_200_000, 42, "float64", 8),
            (1300, 2000, "uint8", 8),
        ],
    ),
    "`information_gain`": (gains, [(250, 6, "uint8", 3), (120_000, 72, "uint8", 8)]),
    "`LinearRegression.fit`": (
        least_squares,
        [
            (250, 6, "float64", 0),
            (550_000, 1, "float64", 0),
            (18_000, 10, "pandas", 0),
            (120_000, 42, "float64", 0),
            (1_200_000, 42, "float32", 0),
            (8000, 2000, "float64", 0),
        ],
    ),
    "`LinearRegression.predict`": (
        lambda X, k: fitted("LinearRegression", "predict", [X[:500], targets(X[:500])], X),
        [(250, 6, "float64", 0), (1_200_000, 42, "float64", 0)],
    ),
    "`PolynomialFeatures`": (
        lambda X, k: each("PolynomialFeatures", lambda m: m.fit_transform(X), degree=k),
        [(250, 6, "float64", 2), (120_000, 8, "float32", 3)],
    ),
    "`PolynomialRegression`": (curve, [(250, 1, "float64", 9), (52_000, 4, "float64", 4)]),
    "`Labeler`": (labelling, [(450, 8, "float64", 20), (24_000, 44, "float32", 40)]),
    "Splitting and scoring": (scoring, [(250, 6, "float64", 3), (550_000, 6, "float64", 8)]),
    "`quantize`": (
        palette,
        [(14_400, 3, "uint8", 32), (550_000, 3, "uint8", 2), (4_000_000, 3, "uint8", 128)],
    ),
}


# Their peers are loops or grid searches in Python, so beating them says little about speed.
WEAK_PEERS = {"`choose_k`", "`information_gain`", "`PolynomialRegression`", "Splitting and scoring"}


def _cases(rng):
    """The listed cases. With `rng`, the rows, columns and k of each move by up to 1.4 times."""
    for feature, (contenders, cases) in WORK.items():
        for count, width, kind, k, *groups in cases:
            if rng:
                rows_by, width_by, k_by = 1.4 ** rng.uniform(-1, 1, 3)
                count = int(float(f"{count * rows_by:.2g}")) if count > 1 else 1
                width = round(width * width_by) if width > 3 else width
                k = min(count, round(k * k_by)) if k > 2 else k
            case = f"{count:,} × {width:,} {kind}"
            case += (" noise" if groups else "") + (f", k={k:,}" if k else "")
            if re.search(os.environ.get("COVEY_CASES", ""), f"{feature} {case}"):
                yield feature, case, contenders(rows(count, width, kind, *groups), k)


def _times(runs):
    """Quick calls are repeated within a turn, equally often for all."""
    runs["Covey"]()
    start = time.perf_counter()
    runs["Covey"]()
    calls = int(np.clip(0.005 / (time.perf_counter() - start), 1, 50))
    return race(runs, calls, seconds=1, rounds=3)[0]


def _table(rng=None):
    yield "Feature", "Data", "Covey", "Fastest peer", "Its time", "Ratio"
    ratios, slow = [], []
    for feature, case, runs in _cases(rng):
        times = _times(runs)
        peer = min(set(times) - {"Covey"}, key=times.get)
        shown = f"({ratio(times):.2f}x)"
        if feature not in WEAK_PEERS:
            ratios.append(ratio(times))
            shown = f"**{ratios[-1]:.2f}x**"
        if times[peer] > 0.005:
            slow.append(ratio(times))
        yield feature, case, duration(times["Covey"]), peer, duration(times[peer]), shown
    if ratios:
        yield "**Median**", f"{len(ratios)} cases", "", "", "", median(ratios)
        yield "Geometric mean", f"{len(ratios)} cases", "", "", "", geometric_mean(ratios)
    if slow:
        lost = f"{sum(found < 1 for found in slow)} of {len(slow)} cases lose"
        yield "Worst where the peer takes over 5 ms", lost, "", "", "", f"**{min(slow):.2f}x**"


def everything():
    """The shapes as they are listed, which are the ones to tune on."""
    return _table()


def fresh():
    return _table(np.random.default_rng(SEED))


TABLES = {"everything": everything, "fresh": fresh}

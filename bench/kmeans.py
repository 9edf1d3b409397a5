"""k-means beside scikit-learn, scikit-learn-intelex, faiss, superkmeans and bkmeans."""

from functools import partial

import faiss
import numpy as np
import sklearn.cluster
import sklearnex.cluster
from bkmeans import BKMeans
from superkmeans import SuperKMeans

import covey
from bench import datasets
from bench.timing import cells, duration, extra_memory, geometric_mean, race, ratio

WORK = {
    "MNIST, k=10": (datasets.mnist, 10),
    "MNIST, k=256": (datasets.mnist, 256),
    "MNIST PCA-70, k=100": (datasets.mnist_pca, 100),
    "1M × 8 noise, k=64": (lambda: datasets.noise(10**6, 8), 64),
    "50,000 × 384 noise, k=128": (lambda: datasets.noise(50_000, 384), 128),
    "30,000 × 1,024 mixture, k=50": (lambda: datasets.mixture(30_000, 1024, 200), 50),
    "200,000 × 24 mixture, float64, k=300": (
        lambda: datasets.mixture(200_000, 24, 500, np.float64),
        300,
    ),
}
ITERATIONS = 50


def _lloyds(X, k):
    """Each gives the iterations that it ran, as some stop early when no label changes."""
    start = X[np.random.default_rng(0).permutation(len(X))[:k]]
    single, width = X.astype(np.float32, copy=False), X.shape[1]
    settings = {"init": start, "n_init": 1, "max_iter": ITERATIONS, "tol": 0}

    def by_faiss():
        model = faiss.Kmeans(width, k, niter=ITERATIONS, max_points_per_centroid=len(X))
        model.train(single, init_centroids=start.astype(np.float32))
        return len(model.obj)

    def by_superkmeans():
        every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)}
        model = SuperKMeans(k, width, False, iters=ITERATIONS, early_termination=False, **every_row)
        model.train(single)
        return len(model.iteration_stats)

    def by_elkan():
        return sklearn.cluster.KMeans(k, algorithm="elkan", **settings).fit(X).n_iter_

    return {
        "Covey": lambda: covey.KMeans(k, **settings).fit(X).n_iter_,
        "scikit-learn": lambda: sklearn.cluster.KMeans(k, **settings).fit(X).n_iter_,
        # With more centres, Elkan's method has never been the fastest peer, and takes long.
        **({"Elkan": by_elkan} if k <= 10 else {}),
        "intelex": lambda: sklearnex.cluster.KMeans(k, **settings).fit(X).n_iter_,
        "faiss": by_faiss,
        "superkmeans": by_superkmeans,
    }


def iterations():
    names, ratios = ["Covey", "scikit-learn", "Elkan", "intelex", "faiss", "superkmeans"], []
    yield "Work", "Iterations", *names, "Ratio"
    for work, (load, k) in WORK.items():
        times, counts = race(_lloyds(load(), k), seconds=1)
        times = {
            name: spent * min(1, counts["Covey"] / counts[name]) for name, spent in times.items()
        }
        ratios.append(ratio(times))
        yield work, counts["Covey"], *cells(times, names)
    yield "Geometric mean", "", *[""] * len(names), geometric_mean(ratios)


def _default_fits(X, k, seeds):
    kinds = {"Covey": covey.KMeans, "scikit-learn": sklearn.cluster.KMeans}
    covey.KMeans(k, max_iter=2).fit(X)
    times, fits = race(
        {
            name: lambda kind=kind: [kind(k, random_state=s).fit(X) for s in seeds]
            for name, kind in kinds.items()
        }
    )
    losses = {
        name: np.mean([covey.mean_squared_distance(X, m.cluster_centers_) for m in fits[name]])
        for name in kinds
    }
    times = {name: spent / len(seeds) for name, spent in times.items()}
    return *cells(times, kinds), f"{losses['Covey'] / losses['scikit-learn'] - 1:+.2%}"


def default():
    yield "Work", "Covey", "scikit-learn", "Ratio", "Covey's loss"
    for work, (load, k) in WORK.items():
        yield work, *_default_fits(load(), k, range(3))
    yield "Iris, 150 × 4, k=3", *_default_fits(datasets.iris(), 3, range(200))


def growth():
    yield "Rows (32 columns, k=100)", "20 iterations", "Default `fit`", "Input", "Memory on top"
    for rows in 200_000, 2_000_000:
        X = datasets.mixture(rows, 32, 150)
        plain = covey.KMeans(100, init=X[:100], max_iter=20, tol=0)
        times, _ = race(
            {"plain": partial(plain.fit, X), "default": partial(covey.KMeans(100).fit, X)}
        )
        extra = extra_memory(
            f"X = datasets.mixture({rows}, 32, 150); covey.KMeans(9).fit(X[:2000])",
            "covey.KMeans(100).fit(X)",
        )
        yield (
            f"{rows:,}",
            *map(duration, times.values()),
            f"{X.nbytes / 1e6:.0f} MB",
            f"{extra:.0f} MB",
        )


def _all_found(models, truth):
    def right(centres):
        return (
            len(set(covey.assign(centres, truth)))
            == len(set(covey.assign(truth, centres)))
            == len(truth)
        )

    return sum(right(model.cluster_centers_) for model in models)


def quality():
    kinds = {"Covey": covey.KMeans, "bkmeans": BKMeans}
    yield (
        "Set",
        "k",
        "`choose_k`",
        "Covey finds all",
        "bkmeans",
        "scikit-learn",
        "Covey",
        "bkmeans",
        "Ratio",
    )
    for name in "s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance", "birch1", "birch2":
        X, labels = (
            np.loadtxt(datasets.DATA / f"clusters/{name}.{part}.gz") for part in ("data", "labels0")
        )
        truth = covey.update(X, labels - 1)

        def fits(kind, X=X, k=len(truth)):  # noqa: B008
            return [kind(n_clusters=k, random_state=seed).fit(X) for seed in range(10)]

        times, models = race({peer: lambda kind=kind: fits(kind) for peer, kind in kinds.items()})
        found = [
            f"{_all_found(m, truth)}/10" for m in (*models.values(), fits(sklearn.cluster.KMeans))
        ]
        times = {peer: spent / 10 for peer, spent in times.items()}
        yield name, len(truth), covey.choose_k(X).best, *found, *cells(times, kinds)


TABLES = {
    "iterations": iterations,
    "default": default,
    "growth": growth,
    "quality": quality,
}

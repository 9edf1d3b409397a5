"""Exact search beside scikit-learn, scikit-learn-intelex, faiss's flat index and SciPy's tree."""

import faiss
import numpy as np
import sklearn.neighbors
import sklearnex.neighbors
from scipy.spatial import KDTree

import covey
from bench import datasets
from bench.timing import cells, duration, extra_memory, race

K = 10
NAMES = ["Covey", "scikit-learn", "intelex", "faiss", "SciPy"]


def _unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def _scans(points, queries, metric="euclidean"):
    """The peers are given float32 ready-made, which is their fastest type."""
    stored, asked = points.astype(np.float32), queries.astype(np.float32)
    kind = {
        "euclidean": faiss.METRIC_L2,
        "cosine": faiss.METRIC_INNER_PRODUCT,
        "manhattan": faiss.METRIC_L1,
    }[metric]
    # Between unit rows the Euclidean order is the cosine order, and scikit-learn finds it sooner.
    settings = {
        "n_neighbors": K,
        "algorithm": "brute",
        "metric": metric.replace("cosine", "euclidean"),
        "n_jobs": -1,
    }
    return {
        "Covey": lambda: covey.NearestNeighbors(K, metric=metric).fit(points).kneighbors(queries),
        "scikit-learn": lambda: (
            sklearn.neighbors.NearestNeighbors(**settings).fit(stored).kneighbors(asked)
        ),
        "intelex": lambda: (
            sklearnex.neighbors.NearestNeighbors(**settings).fit(stored).kneighbors(asked)
        ),
        "faiss": lambda: faiss.knn(asked, stored, K, kind),
    }


def _trees(points, queries):
    return {
        "Covey": lambda: covey.NearestNeighbors(K).fit(points).kneighbors(queries),
        "SciPy": lambda: KDTree(points, balanced_tree=False).query(queries, K, workers=-1),
    }


def _one_at_a_time():
    points, query = datasets.mnist(), datasets.mnist(part="t10k")[:1]
    ours, theirs = covey.NearestNeighbors(K).fit(points), faiss.IndexFlatL2(points.shape[1])
    theirs.add(points)
    return {"Covey": lambda: ours.kneighbors(query), "faiss": lambda: theirs.search(query, K)}


def _pair(make, rows, queries, *arguments):
    return make(rows, *arguments), make(queries, *arguments, seed=7)


def pictures():
    names = NAMES[:-1]
    yield "10,000 queries among 60,000 × 784 bytes", *names, "Ratio"
    for name, load in ("MNIST", datasets.mnist), ("Fashion-MNIST", datasets.fashion):
        yield name, *cells(race(_scans(load(np.uint8), load(np.uint8, "t10k")))[0], names)


def growth():
    """Each row's neighbours among all the others, in clusters that lie well apart."""
    yield "Clusters of 64 columns", "100,000 rows", "1,000,000 rows", "Ratio of the times"
    for groups in 100, 1000:
        times = []
        for rows in 100_000, 1_000_000:
            X = datasets.blobs(rows, 64, groups)
            work = {"Covey": lambda X=X: covey.NearestNeighbors(K).fit(X).kneighbors()}
            times.append(race(work)[0]["Covey"])
        yield f"{groups:,}", *map(duration, times), f"**{times[1] / times[0]:.0f}x**"


def search():
    digits = datasets.mnist(np.uint8), datasets.mnist(np.uint8, "t10k")
    work = {
        "10,000 × 60,000 × 784, real-valued float32": lambda: _scans(
            *_pair(datasets.mixture, 60_000, 10_000, 784, 100)
        ),
        "MNIST PCA-70": lambda: _scans(datasets.mnist_pca(), datasets.mnist_pca("t10k")),
        "10,000 × 60,000 × 384 unit vectors, cosine": lambda: _scans(
            *map(_unit, _pair(datasets.noise, 60_000, 10_000, 384)), "cosine"
        ),
        "5,000 × 300,000 × 16": lambda: _scans(*_pair(datasets.mixture, 300_000, 5000, 16, 50)),
        "Manhattan, 1,000 MNIST queries": lambda: _scans(digits[0], digits[1][:1000], "manhattan"),
        "1M × 1M × 3": lambda: _trees(*_pair(datasets.noise, 10**6, 10**6, 3, np.float64)),
        "10,000 × 1M × 3": lambda: _trees(*_pair(datasets.noise, 10**6, 10**4, 3, np.float64)),
        "20,000 × 200,000 × 7": lambda: _trees(
            *_pair(datasets.noise, 200_000, 20_000, 7, np.float64)
        ),
    }
    yield "Work", *NAMES, "Ratio"
    for name, contenders in work.items():
        yield name, *cells(race(contenders())[0], NAMES)
    yield "One query, on a fitted 60,000 × 784", *cells(race(_one_at_a_time(), 50)[0], NAMES)


def memory():
    yield "Work", "Stored rows", "Memory on top"
    for dtype, size, metric in (
        ("uint8", 47, "euclidean"),
        ("float32", 188, "euclidean"),
        ("uint8", 47, "manhattan"),
    ):
        model = f"covey.NearestNeighbors(10, metric='{metric}')"
        setup = (
            f"X, Q = datasets.mnist(np.{dtype}), datasets.mnist(np.{dtype}, 't10k');"
            f" {model}.fit(X[:999]).kneighbors(Q[:99])"
        )
        yield (
            f"MNIST, {dtype}, {metric}",
            f"{size} MB",
            f"{extra_memory(setup, model + '.fit(X).kneighbors(Q)'):.0f} MB",
        )


TABLES = {"pictures": pictures, "growth": growth, "search": search, "memory": memory}

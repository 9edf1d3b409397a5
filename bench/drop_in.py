"""Sparse rows and haversine, beside scikit-learn."""

import functools

import numpy as np
import sklearn.cluster
import sklearn.neighbors
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

import covey
from bench.timing import cells, duration, race

NAMES = ["Covey", "scikit-learn"]


@functools.cache
def tf_idf(count=100_000, words=100_000, length=100, topics=40):
    """Words follow Zipf's law. A third of a document's come from its topic's own ranking."""
    rng = np.random.default_rng(0)
    ranks = (np.cumsum(1 / np.arange(20, words + 20))).searchsorted(
        rng.uniform(0, np.log(words / 20), (count, length))
    )
    shifts = rng.integers(words, size=topics)[rng.integers(topics, size=count), None]
    columns = (ranks + shifts * (rng.random(ranks.shape) < 1 / 3)) % words
    cell = np.arange(count).repeat(length), columns.ravel()
    counts = sparse.csr_matrix((np.ones(columns.size), cell), (count, words))
    return TfidfTransformer().fit_transform(counts)


def _fits(X, k, **settings):
    kinds = zip(NAMES, (covey.KMeans, sklearn.cluster.KMeans), strict=True)
    return {name: lambda kind=kind: kind(k, **settings).fit(X) for name, kind in kinds}


def sparse_rows():
    X = tf_idf()
    yield "100,000 × 100,000 TF-IDF", *NAMES, "Ratio", "Covey's loss against theirs"
    for k, fixed in (4, True), (8, True), (20, True), (50, True), (8, False), (20, False):
        settings = {"init": X[:k].toarray(), "max_iter": 10, "tol": 0} if fixed else {}
        times, fits = race(_fits(X, k, random_state=0, **settings), seconds=3)
        work = "10 iterations from one start" if fixed else "default fit"
        loss = fits["Covey"].inertia_ / fits["scikit-learn"].inertia_
        yield f"k-means, k={k}, {work}", *cells(times, NAMES), f"{loss:.4f}"
    kinds = zip(NAMES, (covey.NearestNeighbors, sklearn.neighbors.NearestNeighbors), strict=True)
    searches = {
        name: lambda kind=kind: kind(metric="cosine", n_jobs=-1).fit(X).kneighbors(X[:2000])
        for name, kind in kinds
    }
    yield "5 neighbours of 2,000 rows, by cosine", *cells(race(searches)[0], NAMES), ""


def haversine():
    rng = np.random.default_rng(0)
    yield "Places", "Haversine", "Euclidean, in a cube", "Euclidean, on the sphere", "scikit-learn"
    for count in 20_000, 200_000:
        angles = np.c_[np.arcsin(rng.uniform(-1, 1, count)), rng.uniform(-np.pi, np.pi, count)]
        (north, ring), east = (np.sin(angles[:, 0]), np.cos(angles[:, 0])), angles[:, 1]
        sphere = np.c_[ring * np.cos(east), ring * np.sin(east), north]
        searches = (
            (covey.NearestNeighbors(metric="haversine"), angles),
            (covey.NearestNeighbors(), rng.random((count, 3))),
            (covey.NearestNeighbors(), sphere),
            (sklearn.neighbors.NearestNeighbors(metric="haversine", n_jobs=-1), angles),
        )
        runs = {i: lambda m=m, X=X: m.fit(X).kneighbors(X) for i, (m, X) in enumerate(searches)}
        yield f"{count:,}, 5 neighbours of each", *map(duration, race(runs)[0].values())


TABLES = {"sparse_rows": sparse_rows, "haversine": haversine}

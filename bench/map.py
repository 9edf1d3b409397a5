"""The neighbour map beside umap-learn, on MNIST's 60,000 training pictures."""

import numpy as np
import umap

import covey
from bench import datasets
from bench.timing import duration, race


def _vote(points, digits):
    """How often the ten nearest on the map vote for a picture's own digit."""
    near = digits[covey.NearestNeighbors(10).fit(points).kneighbors()[1]]
    return np.mean(np.eye(10)[near].sum(axis=1).argmax(axis=1) == digits)


def mnist():
    X, digits = datasets.mnist(), covey.read(datasets.DIGIT_LABELS).X[:, 0]
    makers = {
        "Covey": covey.neighbor_map,
        "umap-learn": lambda rows: umap.UMAP().fit_transform(rows),
        "umap-learn, `compatibility_layout=False`": lambda rows: umap.UMAP(
            compatibility_layout=False
        ).fit_transform(rows),
    }
    for make in makers.values():
        make(X[:5000])  # Compiling is not timed.
    times, maps = race({name: lambda make=make: make(X) for name, make in makers.items()})
    yield "Map", "Right by 10 neighbours", "Time", "Against Covey's"
    for name, points in maps.items():
        ratio = times[name] / times["Covey"]
        yield name, f"{_vote(points, digits):.2%}", duration(times[name]), f"{ratio:.1f}x"


TABLES = {"mnist": mnist}

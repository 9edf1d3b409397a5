"""The measurements behind the constants that pick between methods: `bench/run thresholds`.

Each table times both sides of one constant, around its value.
"""

from functools import partial
from unittest import mock

import covey
from bench import datasets
from bench.timing import duration, race
from covey.engine.search import by_products, closest, planning, precision, tracker


def _either_way(module, constant, values, work, calls=1):
    def under(value):
        with mock.patch.object(module, constant, value):
            work()

    times, _ = race({i: lambda v=value: under(v) for i, value in enumerate(values)}, calls)
    return map(duration, times.values())


def _descent(rows, width, k):
    X = datasets.mixture(rows, width, 2 * k)
    return lambda: covey.KMeans(k, init=X[:k], max_iter=30, tol=0).fit(X)


def integers():
    yield "Columns (100,000 rows, k=100)", "float32", "int16"
    for width in 8, 16, 20, 24, 32, 64:
        yield (
            width,
            *_either_way(precision, "INTEGER_WIDTHS", [(), [width]], _descent(100_000, width, 100)),
        )


def bounds():
    yield "k (200,000 × 8)", "without slack", "with"
    for k in 8, 16, 32, 64, 128:
        yield k, *_either_way(tracker, "WORTH_BOUNDING", [1e18, 0], _descent(200_000, 8, k))


def screening():
    yield "Rows, columns and k", "every pair measured", "screened"
    for shape in (300, 5, 4), (5000, 2, 50), (90_000, 3, 9), (30_000, 12, 20), (4000, 45, 2):
        yield shape, *_either_way(closest, "WORTH_SCREENING", [1e18, 0], _descent(*shape), 5)


def pruning():
    yield "Queries among 60,000 × 784 of MNIST", "scanned", "pruned"
    model = covey.NearestNeighbors(10)
    for count in 1000, 2000, 4000:
        queries = datasets.mnist(part="t10k")[:count]

        def search(queries=queries):
            model.fit(datasets.mnist()).kneighbors(queries)

        yield count, *_either_way(planning, "WORTH_PRUNING", [1e18, 0], search)


def products():
    yield "Columns and points (20,000 rows)", "direct differences", "matrix product"
    for width, count in (32, 16), (32, 32), (32, 500), (256, 16), (256, 32):
        X = datasets.mixture(20_000, width, 20)
        work = partial(covey.pairwise_distances, X, X[:count])
        yield (width, count), *_either_way(by_products, "LEAST_POINTS", [1e18, 0], work)


TABLES = {
    "integers": integers,
    "bounds": bounds,
    "screening": screening,
    "pruning": pruning,
    "products": products,
}

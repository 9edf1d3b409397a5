"""`device="cuda"` through the public classes, beside PyTorch, flash-kmeans and the processor.

It needs a card: `uv sync --extra gpu`, and `uv pip install flash-kmeans` for that peer's columns.
The peers are not exact, so each table also says how many of their answers differ.
"""

import importlib.util
from functools import partial

import numpy as np
import torch

import covey
from bench.timing import duration, race
from covey.runtime.devices import check_device

ITERATIONS, K = 20, 10
# Rows, columns and clusters; and queries, rows and columns.
KMEANS = (10**6, 128, 1024), (10**7, 128, 4096), (10**6, 768, 1024), (60_000, 784, 256)
SEARCHES = (10_000, 10**6, 128), (10_000, 10**6, 768), (10_000, 60_000, 784)


def _card():
    """The card's name for PyTorch, and for the table."""
    device = check_device("cuda")
    torch.set_float32_matmul_precision("high")  # The peers may use TF32.
    return device, "Interpreter" if device == "cpu" else torch.cuda.get_device_name(device)


def _mixture(count, width, device, seed=0):
    """300 overlapping Gaussians, whose columns' variances fall off as an embedding's do."""
    generator = torch.Generator(device).manual_seed(1)
    centres = torch.randn(300, width, device=device, generator=generator)
    generator.manual_seed(2 + seed)
    rows = torch.randn(count, width, device=device, generator=generator)
    rows += 0.6 * centres[torch.randint(300, (count,), device=device, generator=generator)]
    return rows.div_(torch.arange(1, width + 1, device=device) ** 0.4)


def _our_kmeans(rows, start, device):
    model = covey.KMeans(len(start), init=start, max_iter=ITERATIONS, tol=0, device=device)
    return model.fit(rows).labels_, model.n_iter_


def _scores(rows, points):
    bias, parts = points.square().sum(1), rows.split(2**28 // len(points))
    return (torch.addmm(bias, part, points.T, alpha=-2) for part in parts)


def _pytorch_kmeans(rows, centres, iterations):
    for _ in range(iterations + 1):
        labels = torch.cat([scores.argmin(1) for scores in _scores(rows, centres)])
        sums = torch.zeros_like(centres).index_add_(0, labels, rows)
        counts = torch.bincount(labels, minlength=len(centres))[:, None]
        centres = torch.where(counts > 0, sums / counts, centres)
    return labels.numpy(force=True)


def _flash_kmeans(rows, centres, iterations):
    from flash_kmeans import batch_kmeans_Euclid

    found = batch_kmeans_Euclid(
        rows[None], len(centres), iterations + 1, 0.0, centres[None].clone()
    )
    return found[0][0].numpy(force=True)


def _our_search(queries, points, device):
    return covey.NearestNeighbors(K, device=device).fit(points).kneighbors(queries)[1]


def _pytorch_search(queries, points):
    found = [scores.topk(K, largest=False).indices for scores in _scores(queries, points)]
    return torch.cat(found).numpy(force=True)


def _cells(contenders):
    """Covey's time, and each other's with its ratio and the share of rows that differ.

    Every contender ends by copying its answer to the host, which waits for the card.
    """
    for run in contenders.values():
        run()  # Compile.
    times, answers = race(contenders, rounds=3)
    ours, exact = times.pop("Covey"), answers["Covey"]
    yield duration(ours)
    for name, spent in times.items():
        differ = (answers[name] != exact).reshape(len(exact), -1).any(axis=1).mean()
        yield f"{duration(spent)}, **{spent / ours:.2f}x**, {differ:.1%} differ"


def kmeans():
    """Covey assigns once more than it updates, so the peers get one more iteration."""
    (device, name), flash = _card(), importlib.util.find_spec("flash_kmeans")
    names = ["flash-kmeans, float32", "flash-kmeans, float16"] if flash else []
    yield f"{name}, {ITERATIONS} iterations on a tensor", "Covey", "PyTorch", *names
    for count, width, k in KMEANS:
        rows = _mixture(count, width, device)
        start = rows[:k].numpy(force=True)
        iterations = _our_kmeans(rows, start, "cuda")[1]
        contenders = {
            "Covey": lambda rows=rows, start=start: _our_kmeans(rows, start, "cuda")[0],
            "PyTorch": partial(_pytorch_kmeans, rows, rows[:k], iterations),
        }
        for peer, dtype in zip(names, (torch.float32, torch.float16), strict=False):
            contenders[peer] = partial(
                _flash_kmeans, rows.to(dtype), rows[:k].to(dtype), iterations
            )
        yield f"{count:,} × {width}, k={k:,}", *_cells(contenders)


def neighbors():
    device, name = _card()
    yield f"{name}, {K} neighbours among tensors", "Covey", "PyTorch"
    for asked, count, width in SEARCHES:
        sides = _mixture(asked, width, device, seed=1), _mixture(count, width, device)
        contenders = {
            "Covey": partial(_our_search, *sides, "cuda"),
            "PyTorch": partial(_pytorch_search, *sides),
        }
        yield f"{asked:,} × {count:,} × {width}", *_cells(contenders)


def processor():
    device, name = _card()
    yield f"{name}, from NumPy arrays", "Covey on the card", "Covey on the processor"
    (count, width, k), asked = KMEANS[0], SEARCHES[0][0]
    rows = np.array(_mixture(count, width, device).numpy(force=True))
    queries = _mixture(asked, width, device, seed=1).numpy(force=True)
    works = {
        f"k-means, {count:,} × {width}, k={k:,}": lambda on: _our_kmeans(rows, rows[:k], on)[0],
        f"The same with no options but k={k:,}": lambda on: covey.KMeans(k, device=on).fit_predict(
            rows
        ),
        f"{K} neighbours, {asked:,} × {count:,} × {width}": partial(_our_search, queries, rows),
    }
    for title, work in works.items():
        yield title, *_cells({"Covey": partial(work, "cuda"), "processor": partial(work, "cpu")})


TABLES = {"kmeans": kmeans, "neighbors": neighbors, "processor": processor}

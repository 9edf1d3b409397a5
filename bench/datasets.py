"""The benchmarks' data: public sets read in place, and seeded random ones."""

import functools
import os
from pathlib import Path

import numpy as np

import covey

DATA = Path(os.environ["COVEY_DATA"]).resolve()
# Debian's package dataset-fashion-mnist puts it here.
FASHION = Path(os.environ.get("COVEY_FASHION", "/usr/share/datasets/fashion-mnist"))
DIGITS = DATA / "mnist/train-images-idx3-ubyte.gz"
DIGIT_LABELS = DATA / "mnist/train-labels-idx1-ubyte.gz"


@functools.cache
def mnist(dtype=np.float32, part="train"):
    return covey.read(DATA / f"mnist/{part}-images-idx3-ubyte.gz").X.astype(dtype)


@functools.cache
def fashion(dtype=np.float32, part="train"):
    return covey.read(FASHION / f"{part}-images-idx3-ubyte.gz").X.astype(dtype)


@functools.cache
def mnist_pca(part="train"):
    mean = mnist().mean(axis=0)
    axes = np.linalg.eigh(np.cov(mnist(), rowvar=False))[1][:, :-71:-1]
    return ((mnist(part=part) - mean) @ axes).astype(np.float32)


def noise(rows, width, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, width), dtype)


def mixture(rows, width, groups, dtype=np.float32, seed=0):
    """Overlapping groups whose columns fade, as embeddings' do."""
    rng = np.random.default_rng(seed)
    centres = noise(groups, width, dtype, seed=99)[rng.integers(groups, size=rows)]
    fading = np.linspace(1, 0.2, width, dtype=dtype)
    return (noise(rows, width, dtype, seed + 1) + centres) * fading


def blobs(rows, width, groups, dtype=np.float32, seed=0):
    """Groups that lie well apart, as scikit-learn's `make_blobs` draws them."""
    centres = np.random.default_rng(99).uniform(-10, 10, (groups, width)).astype(dtype)
    chosen = np.random.default_rng(seed).integers(groups, size=rows)
    return centres[chosen] + noise(rows, width, dtype, seed + 1)


def iris():
    return np.ascontiguousarray(covey.read(DATA / "tables/iris.data").X)

"""The benchmarks' data: public sets read in place, and seeded random ones."""

import functools
import os
from pathlib import Path

import numpy as np

import covey

DATA = Path(os.environ["COVEY_DATA"]).resolve()
DIGITS = DATA / "mnist/train-images-idx3-ubyte.gz"
DIGIT_LABELS = DATA / "mnist/train-labels-idx1-ubyte.gz"


@functools.cache
def mnist(dtype=np.float32, part="train"):
    return covey.read(DATA / f"mnist/{part}-images-idx3-ubyte.gz").X.astype(dtype)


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


def iris():
    return np.ascontiguousarray(covey.read(DATA / "tables/iris.data").X)

"""A pytest plugin for runs under qemu, where each signature of a kernel takes long to compile.

All rows become float64, so there is one signature of each. test_vectors.py covers the other types.
"""

import os

import numpy as np

from covey.engine import rows
from covey.engine.simd import host, tile


def pytest_configure():
    assert host.ARM
    assert tile.FAST_BYTES, "both emulated processors have the dot product"
    assert ("sve" in host.FEATURES) == (os.environ["COVEY_EMULATED"] == "sve")
    rows.KERNEL_TYPES = (np.dtype(np.float64),)
    rows._KNOWN = frozenset(rows.KERNEL_TYPES)

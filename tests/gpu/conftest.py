"""These tests run on a card if there is one, and otherwise under Triton's interpreter.

Without the `gpu` extra they are not collected, which under COVEY_NO_SKIPS is an error.
"""

import collections
import functools
import importlib
import importlib.util
import os
from unittest import mock

import numpy as np
import pytest

INSTALLED = all(map(importlib.util.find_spec, ("torch", "triton")))

if not (INSTALLED or os.environ.get("COVEY_NO_SKIPS")):
    collect_ignore_glob = ["*.py"]
else:
    import torch

    SIMULATED = {} if torch.cuda.is_available() else {"TRITON_INTERPRET": "1"}
    # Triton reads the variable as it defines a kernel. Other tests must not find it set.
    with mock.patch.dict(os.environ, SIMULATED):
        importlib.import_module("covey.engine.gpu.kernels")

    from covey.engine.blocks import gpu
    from covey.engine.gpu import card, first_use, membership, search
    from covey.runtime.devices import check_device


def _not_on_a_card(*arguments, **settings):
    raise TypeError("NumPy cannot read a tensor that is on a card")


@pytest.fixture(autouse=True)
def device(monkeypatch):
    """PyTorch's name for the card, once that has passed its first check.

    The interpreter's card is the processor, which forgives mixing up the two. So here a tensor
    that names no device is unusable, and NumPy may not read a tensor by itself.
    """
    for name, value in SIMULATED.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(torch.Tensor, "__array__", _not_on_a_card)
    launch = card.launch

    def strict_launch(kernel, grid, *arguments, **options):
        plain = (*grid, *arguments, *options.values())
        assert not any(isinstance(value, np.generic | np.ndarray) for value in plain)
        assert all(value.is_contiguous() for value in arguments if torch.is_tensor(value))
        launch(kernel, grid, *arguments, **options)

    # The interpreter computes in NumPy, which warns of the overflows that the kernels allow for.
    monkeypatch.setattr(card, "launch", np.errstate(all="ignore")(strict_launch))
    with torch.device("meta"):
        first_use.check_card(torch.device(name := check_device("cuda")))
        yield name


@pytest.fixture
def only_the_card(monkeypatch):
    """Leave nothing to the processor for being narrow or hard, and screen few points by spans."""
    monkeypatch.setattr(gpu, "WIDTHS", range(1, 2**14))
    monkeypatch.setattr(membership, "MOST_DOUBTFUL", 1)
    monkeypatch.setattr(search, "TILES_A_NEIGHBOUR", 1)


@pytest.fixture
def calls(monkeypatch, device):
    """Counts the launches of each kernel, the values sent each way, and the hand-overs."""
    counts = collections.Counter()

    def watch(owner, name, note):
        function = getattr(owner, name)

        @functools.wraps(function)
        def watched(first, *arguments, **settings):
            counts.update(note(first))
            return function(first, *arguments, **settings)

        monkeypatch.setattr(owner, name, watched)

    watch(card, "launch", lambda kernel: [kernel.__name__])
    watch(card, "upload", lambda array: {"sent": array.size})
    watch(card, "download", lambda tensor: {"fetched": tensor.numel()})
    watch(search.Index, "search", lambda _: ["processor"])
    watch(membership.Membership, "follow", lambda _: ["processor"])
    return counts

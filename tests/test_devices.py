"""Asking for a GPU that is not there. These need no extra: PyTorch is stood in for."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import covey
from covey.runtime.devices import check_device

X, y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 2


@pytest.fixture
def machine(monkeypatch):
    """Call it with the compute capabilities of a machine's cards."""

    def install(*cards, cuda="13.0"):
        torch = SimpleNamespace(__version__="2.13.0", version=SimpleNamespace(cuda=cuda))
        torch.cuda = SimpleNamespace(
            is_available=lambda: bool(cards),
            current_device=lambda: 0,
            device_count=lambda: len(cards),
            get_device_capability=cards.__getitem__,
            get_device_name=lambda number: "Tesla T4",
        )
        knobs = SimpleNamespace(runtime=SimpleNamespace(interpret=False))
        monkeypatch.setitem(sys.modules, "torch", torch)
        monkeypatch.setitem(sys.modules, "triton", SimpleNamespace(knobs=knobs))

    return install


@pytest.mark.parametrize(
    "call",
    [
        lambda device: covey.KMeans(2, device=device).fit(X),
        lambda device: covey.KMeans(2).fit(X).set_params(device=device).predict(X),
        lambda device: covey.NearestNeighbors(device=device).fit(X),
        lambda device: covey.NearestNeighbors().fit(X).set_params(device=device).kneighbors(),
        lambda device: covey.KNeighborsClassifier(device=device).fit(X, y),
        lambda device: covey.KNeighborsRegressor(device=device).fit(X, y),
        lambda device: covey.Labeler(device=device).fit(X),
        lambda device: covey.choose_k(X, device=device),
    ],
)
def test_nothing_runs_without_the_gpu_that_was_asked_for(call, monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(covey.InputError, match=r'^device="cuda" needs PyTorch.*covey\[gpu\].*$'):
        call("cuda")
    with pytest.raises(covey.InputError, match="Choose from"):
        call("gpu")


@pytest.mark.parametrize(
    ("cards", "cuda", "device", "message"),
    [
        ([], None, "cuda", "built without CUDA"),
        ([], "13.0", "cuda", "PyTorch finds none"),
        ([(9, 0)], "13.0", "cuda:1", "The last one here is cuda:0"),
        ([(9, 0), (7, 5)], "13.0", "cuda:1", "the Tesla T4 is older"),
    ],
)
def test_the_reason_is_named(cards, cuda, device, message, machine):
    machine(*cards, cuda=cuda)
    with pytest.raises(covey.InputError, match=message):
        check_device(device)


def test_a_card_gets_its_number(machine):
    machine((8, 0), (8, 6))
    assert [check_device(name) for name in ("cpu", "cuda", "cuda:1")] == ["cpu", "cuda:0", "cuda:1"]


def test_pytorch_is_not_imported_unless_a_gpu_is_asked_for():
    program = (
        "import covey, sys; X = covey.make_blobs().X; covey.KMeans().fit(X);"
        " covey.NearestNeighbors().fit(X).kneighbors(); print({'torch', 'triton'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"

"""The setting `device`, and PyTorch's tensors as input. PyTorch is imported only for a GPU."""

import re
import sys
from typing import Any

from covey.runtime.arguments import argument
from covey.runtime.errors import InputError, ResourceError

#: The oldest generation of card that Triton compiles for: Ampere.
LEAST_CAPABILITY = 8, 0


def check_device(device: Any) -> str:
    """PyTorch's name for `"cpu"`, `"cuda"` or `"cuda:N"`. It raises if that card cannot be used.

    Under `TRITON_INTERPRET=1`, Triton simulates a card on the processor, and the name is `"cpu"`.
    """
    named = re.fullmatch(r"cpu|cuda(?::([0-9]{1,3}))?", str(device))
    if not named:
        raise InputError(
            f'{argument("device")} is {device!r}. Choose from "cpu", "cuda", or "cuda:1" and so on'
            " for one card of several."
        )
    if named[0] == "cpu":
        return "cpu"
    asked, instead = argument("device", named[0]), f"use {argument('device', 'cpu')}"
    try:
        import torch
        import triton
    except ImportError as error:
        raise ResourceError(
            f"{asked} needs PyTorch and Triton, on Linux. Install them with"
            f' pip install "path/to/covey[gpu]", or {instead}.'
        ) from error
    if triton.knobs.runtime.interpret:
        return "cpu"
    if torch.version.cuda is None:
        raise ResourceError(
            f"{asked} needs an NVIDIA GPU, but PyTorch {torch.__version__} was built without CUDA."
            f" Install a CUDA build of it, or {instead}."
        )
    if not torch.cuda.is_available():
        raise ResourceError(
            f"{asked} needs an NVIDIA GPU, and PyTorch finds none. Check that nvidia-smi lists"
            f" one, or {instead}."
        )
    number = int(named[1]) if named[1] else torch.cuda.current_device()
    if number >= (count := torch.cuda.device_count()):
        raise ResourceError(f"{asked} names no GPU. The last one here is cuda:{count - 1}.")
    if torch.cuda.get_device_capability(number) < LEAST_CAPABILITY:
        raise ResourceError(
            f"{asked} needs a GPU of compute capability 8.0 or more, and the"
            f" {torch.cuda.get_device_name(number)} is older. Choose another card, or {instead}."
        )
    return f"cuda:{number}"


def is_tensor(given: Any) -> bool:
    return isinstance(given, getattr(sys.modules.get("torch"), "Tensor", ()))


def on_host(given: Any) -> Any:
    """A tensor, wherever it is, as a NumPy array. Anything else is left as it is."""
    if not is_tensor(given):
        return given
    short_float = given.is_floating_point() and given.element_size() < 4  # NumPy has no bfloat16.
    return (given.float() if short_float else given).numpy(force=True)

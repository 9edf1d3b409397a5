"""All that touches the card other than through tensors: copies, launches and its limits."""

from functools import cache
from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor

# Work is cut so that one batch of rows, or one step's temporary arrays, take this part of the
# free memory. `RESIDENT_BATCHES` stay on the card, and any others are sent again for each pass.
BATCH_SHARE = 1 / 8
RESIDENT_BATCHES = 5
MOST_SCRATCH_BYTES = 2**31
# What the card that Triton's interpreter simulates is taken to have.
_SIMULATED_BYTES, _SIMULATED_SHARED_BYTES = 2**31, 227 * 2**10


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.tensor(array, device=device).contiguous()


def download(tensor: Tensor) -> np.ndarray:
    return tensor.numpy(force=True)


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **options: Any) -> None:
    """Run a kernel on the card of its first argument. Triton itself takes the current card."""
    with torch.cuda.device_of(arguments[0]):
        kernel[grid](*arguments, **options)


def free_bytes(device: torch.device) -> int:
    """The card's free memory, with what PyTorch holds for reuse."""
    if device.type == "cpu":
        return _SIMULATED_BYTES
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def batch_bytes(device: torch.device) -> int:
    return max(1, int(free_bytes(device) * BATCH_SHARE))


def scratch_bytes(device: torch.device) -> int:
    return min(batch_bytes(device), MOST_SCRATCH_BYTES)


@cache
def shared_bytes(device: torch.device) -> int:
    """The most shared memory that one program of a kernel may use."""
    if device.type == "cpu":
        return _SIMULATED_SHARED_BYTES
    return triton.runtime.driver.active.utils.get_device_properties(device.index)["max_shared_mem"]

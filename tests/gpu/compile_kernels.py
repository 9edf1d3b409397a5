"""Compile each launch that the back end makes, for a card that need not be there, and run none.

Usage: python compile_kernels.py CAPABILITY SHARED_BYTES. It prints a line of JSON for each.
Triton's own launcher does the work, so arguments are specialised as on a card: on their alignment,
and on being 1.
"""

import json
import re
import sys
from types import SimpleNamespace

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from covey.engine.gpu import card, membership, screen
from covey.engine.gpu.source import Loaded


def compile_only(kernel, grid, *arguments, **options):
    built = kernel.warmup(*arguments, grid=grid, **options)
    facts = {
        "kernel": kernel.__name__,
        "shared": built.metadata.shared,
        "bytes": len(built.asm["cubin"]),
        "fused": bool(re.search(r"fma\.\w+\.f64", built.asm["ptx"])),
        "tensor cores": "mma" in built.asm["ptx"],
    }
    print(json.dumps(facts), flush=True)


def launch_all(count, width, dtype, every_kernel):
    rows, centres = torch.ones((count, width), dtype=dtype), torch.ones((count, width)).double()
    ids, labels = torch.arange(count), torch.zeros(count, dtype=torch.int32)
    scaling = screen.choose_scaling(rows)
    packed = screen.pack(rows, scaling, False)
    screen.best_two(packed, packed, packed.tiles)
    screen.settle(rows, centres, (packed, packed), ids, packed.bias, labels)
    if every_kernel:
        screen.pack(rows, scaling, True, ids)
        screen.squares(rows, centres, ids, ids)
        held = membership._Held(Loaded(rows, None), None, scaling, packed)
        membership._moved_limbs(held, ids, labels, labels, 1, np.ones(count % 3))


if __name__ == "__main__":
    capability, shared = map(int, sys.argv[1:])
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
            get_current_target=lambda: GPUTarget("cuda", capability, 32),
        )
    )
    card.launch, card.shared_bytes = compile_only, lambda device: shared
    launch_all(1, 100, torch.float32, True)
    launch_all(512, 100, torch.float32, False)
    launch_all(512, 256, torch.float64, False)
    launch_all(512, 320, torch.uint8, True)

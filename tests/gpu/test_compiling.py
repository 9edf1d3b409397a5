import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import triton

from covey.engine.gpu import kernels

SCRIPT = Path(__file__).with_name("compile_kernels.py")


@pytest.mark.parametrize(("capability", "kilobytes"), [(80, 163), (86, 99), (90, 227)])
def test_every_kernel_compiles_and_fits_the_cards_shared_memory(capability, kilobytes, tmp_path):
    settings = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, SCRIPT, str(capability), str(1024 * kilobytes)]
    run = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    built = [json.loads(line) for line in run.stdout.splitlines()]
    public = {name: value for name, value in vars(kernels).items() if not name.startswith("_")}
    names = {name for name, value in public.items() if isinstance(value, triton.KernelInterface)}
    assert {facts["kernel"] for facts in built} == names
    for facts in built:
        assert facts["bytes"] > 0
        assert facts["shared"] <= 1024 * kilobytes, facts
        assert facts["tensor cores"] == (facts["kernel"] in ("best_two", "settle"))
        assert facts["kernel"] == "pack" or not facts["fused"], "it would change a distance's bits"

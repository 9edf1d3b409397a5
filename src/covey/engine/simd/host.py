"""The instructions that kernels may use on this processor.

`NUMBA_CPU_NAME` and `NUMBA_CPU_FEATURES` stand in for the processor's own, as they do in Numba.
"""

import platform

import numba
from numba.core import codegen
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

ARM = platform.machine().lower() in ("aarch64", "arm64")
X86 = platform.machine().lower() in ("x86_64", "amd64")


def _features() -> frozenset[str]:
    given = numba.config.CPU_FEATURES
    listed = codegen.get_host_cpu_features() if given is None else given
    found = {name[1:] for name in listed.split(",") if name.startswith("+")}
    # LLVM does not list Arm's dot product, on Linux or on macOS. NumPy asks the system for it.
    if given is None and __cpu_features__.get("ASIMDDP"):
        found.add("dotprod")
    return frozenset(name for name in found if numba.config.ENABLE_AVX or "avx" not in name)


FEATURES = _features()

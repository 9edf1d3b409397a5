"""What a table was measured on, and how a processor with AVX2 alone is simulated."""

import os
import platform
import re
import subprocess
from pathlib import Path

# For Covey, OpenBLAS, faiss, NumPy and the MKL inside intelex. The loops of intelex and superkmeans
# have no such setting, so those peers may keep their wider vectors, which can only help them.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+ssse3,+sse4.1,+sse4.2,+avx,+avx2,+fma,+f16c,+bmi,+bmi2,+popcnt,+lzcnt",
    "OPENBLAS_CORETYPE": "Haswell",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def description(held_to_avx2):
    """The caption of a table (Linux)."""
    facts = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", facts)
    known = {"avx512_vnni": "AVX-512 with VNNI", "avx512f": "AVX-512", "avx2": "AVX2"}
    vectors = next((known[flag] for flag in known if flag in facts.split()), platform.machine())
    if held_to_avx2 and vectors != "AVX2":
        vectors = "AVX2 simulated"
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], text=True).strip()
    cores = len(os.sched_getaffinity(0))
    return f"{name[1] if name else 'A processor'}, {cores} cores, {vectors}, at commit {commit}."

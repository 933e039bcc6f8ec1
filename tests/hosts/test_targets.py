"""Kernels compiled for another processor than this one."""

import platform

import pytest

from .process import run

pytestmark = pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="names x86 features")


def check_vector_maths():
    from fastmegp.trees.simd import LANES
    from tests.trees.test_machine import test_vector_maths_stay_within_their_stated_error as check

    for name in ("sin", "cos", "tanh", "exp", "log"):
        for limit in (4, 100, 1e6):
            check(name, limit)
    print(LANES)


def test_functions_keep_their_stated_error_without_fused_multiply_add():
    assert run(check_vector_maths, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=None) == "32"


def width_in_a_kernel(host_has_avx512):
    from llvmlite import binding

    binding.get_host_cpu_features = lambda: binding.targets.FeatureMap(avx512f=host_has_avx512)
    from fastmegp._runtime.jit import kernel
    from fastmegp.trees import simd

    padded = kernel(simd.padded)
    print(simd.LANES, "cached" if padded(1, simd.LANES) and padded.stats.cache_hits else "compiled")


def test_the_vector_width_follows_numbas_target_and_each_target_has_its_own_entries(tmp_path):
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": None, "NUMBA_CACHE_DIR": tmp_path}
    assert run(width_in_a_kernel, True, **generic) == "32 compiled"
    assert run(width_in_a_kernel, False, **generic) == "32 cached"
    assert run(width_in_a_kernel, True, **generic | {"NUMBA_CPU_FEATURES": "+sse4.1"}) == "32 compiled"

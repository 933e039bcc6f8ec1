import sys

from .process import run


def loaded(*prefixes):
    return [name for name in sys.modules if name.startswith(prefixes)]


def import_step_by_step():
    import fastmegp

    assert not loaded("fastmegp.", "numba", "scipy", "sklearn")
    fastmegp.minimize(sum, [(0, 1)], n_calls=10)
    assert not loaded("fastmegp.trees", "fastmegp.evolution", "fastmegp.model", "fastmegp.estimators", "sklearn")

    from numba.core import event

    with event.install_recorder("numba:compiler_lock") as kernels:  # held to compile one or to load one
        print(fastmegp.MEGPRegressor().__class__.__name__)
    assert not kernels.buffer
    assert not loaded("matplotlib", "sympy", "openpyxl")


def test_each_import_loads_only_what_it_needs():
    assert run(import_step_by_step) == "MEGPRegressor"

import ast
import sys
from importlib.util import resolve_name
from pathlib import Path

from .process import run

# A package may import those of the layers before its own.
LAYERS = [
    {"_runtime"},
    {"expressions"},
    {"trees"},
    {"evolution", "model"},
    {"data"},
    {"objectives"},
    {"ensemble", "symbolic"},
    {"estimators"},
]
MAY_IMPORT = {name: set().union(*LAYERS[:i]) for i, layer in enumerate(LAYERS) for name in layer}
MAY_IMPORT["optimize"] = {"_runtime", "expressions"}
MAY_IMPORT["plot"] = set(MAY_IMPORT) - {"trees", "evolution"}
MAY_IMPORT["cli"] = MAY_IMPORT["plot"] | {"plot"}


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


def test_imports_point_one_way():
    paths = list((root := Path(__file__).parents[2]).glob("fastmegp/*/**/*.py"))
    assert {path.relative_to(root).parts[1] for path in paths} <= set(MAY_IMPORT)
    for path in paths:
        package = path.parent.relative_to(root).parts
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                origin = resolve_name("." * node.level + (node.module or ""), ".".join(package))
                parts = {f"{origin}.{alias.name}".split(".")[1] for alias in node.names}
                assert parts & set(MAY_IMPORT) <= MAY_IMPORT[package[1]] | {package[1]}, path

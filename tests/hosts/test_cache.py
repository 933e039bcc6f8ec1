"""The cache, tried on a copy of the package with one more kernel, which is quick to compile."""

import json
import os
import shutil
import sys

import pytest

from .process import ROOT, run

PROBE = """
from .._runtime.jit import kernel
from . import (
    relay,
)

@kernel
def answer():
    return relay.VALUE
"""


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "site" / "fastmegp"
    shutil.copytree(ROOT / "fastmegp", copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "model" / "probe.py").write_text(PROBE)
    (copy / "model" / "relay.py").write_text("from ..constant import VALUE\n")
    (copy / "constant.py").write_text("VALUE = 1\n")
    return copy


def call_probe():
    from fastmegp.model.probe import answer

    print(answer(), "cached" if answer.stats.cache_hits else "compiled")


def test_an_upgrade_recompiles_a_kernel_whose_own_file_is_unchanged(package):
    options = {"before": package.parent, "NUMBA_CACHE_DIR": None}
    assert [run(call_probe, **options) for _ in range(2)] == ["1 compiled", "1 cached"]
    (package / "constant.py").write_text("VALUE = 22\n")
    assert run(call_probe, **options) == "22 compiled"


def cache_keys():
    from fastmegp.evolution import loop
    from fastmegp.model import program
    from fastmegp.optimize import _clusters

    kernels = {"search": loop.advance.serial, "prediction": program._execute}
    kernels["optimiser"] = next(value for value in vars(_clusters).values() if hasattr(value, "py_func"))
    print(json.dumps({name: kernel.py_func.__qualname__ for name, kernel in kernels.items()}))


def test_the_real_kernels_depend_on_their_constants_files_and_no_others(package):
    keys = json.loads(run(cache_keys, before=package.parent))
    for files, stale in [
        (["evolution/state.py", "cli/commands/fit.py"], {"search"}),
        (["model/columns.py", "optimize/_strategy.py"], {"prediction", "optimiser"}),
    ]:
        for name in files:
            with (package / name).open("a") as file:
                file.write("# edited\n")
        old, keys = keys, json.loads(run(cache_keys, before=package.parent))
        assert {name for name in keys if keys[name] != old[name]} == stale


@pytest.mark.skipif(sys.platform == "win32", reason="the user's cache folder cannot be redirected")
def test_with_nowhere_to_write_kernels_still_run(package, tmp_path):
    # A file in each folder's place stops even root, whom permissions would not.
    for folder, _, _ in list(os.walk(package)):
        open(os.path.join(folder, "__pycache__"), "x").close()
    (home := tmp_path / "home").touch()
    before = set(tmp_path.rglob("*"))
    options = {"before": package.parent, "HOME": home, "XDG_CACHE_HOME": None, "NUMBA_CACHE_DIR": None}
    assert [run(call_probe, **options) for _ in range(2)] == ["1 compiled"] * 2
    assert set(tmp_path.rglob("*")) == before

"""The cache of compiled kernels, tried on ones that are quick to compile."""

import errno
import os
import shutil
import sys
from importlib import import_module
from pathlib import Path

import numba
import pytest

from fastmegp._runtime import cache
from fastmegp._runtime.jit import kernel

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


def install(site, value):
    """Copy the package, with one more kernel, which reads a constant two imports away."""
    copy = shutil.copytree(ROOT / "fastmegp", site / "fastmegp", ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "trees" / "probe.py").write_text(PROBE)
    (copy / "trees" / "relay.py").write_text("from ..constant import VALUE\n")
    (copy / "constant.py").write_text(f"VALUE = {value}\n")
    return site


def call_probe():
    from fastmegp.trees.probe import answer

    print(answer(), "cached" if answer.stats.cache_hits else "compiled", repr(numba.config.CACHE_DIR))


@pytest.mark.skipif(sys.platform == "win32", reason="the user's cache folder cannot be redirected")
def test_two_versions_share_the_users_folder_and_write_nothing_into_themselves(tmp_path):
    old, new, home = install(tmp_path / "old", 1), install(tmp_path / "new", 22), tmp_path / "home"
    installed = set(tmp_path.rglob("*"))
    variables = {"HOME": home, "XDG_CACHE_HOME": None, "NUMBA_CACHE_DIR": None, "PYTHONDONTWRITEBYTECODE": 1}
    calls = [run(call_probe, before=site, **variables) for site in (old, new, old)]
    assert calls == ["1 compiled ''", "22 compiled ''", "1 cached ''"]
    assert {path for path in tmp_path.rglob("*") if not path.is_relative_to(home)} == installed
    assert len(list(home.rglob("*.kernel"))) == 2


@pytest.mark.parametrize(
    ("edited", "stale"),
    [
        ("evolution.state", {"evolution.loop"}),
        ("trees.lanes", {"evolution.loop", "model.program"}),
        ("_runtime.jit", {"evolution.loop", "model.program", "optimize.clusters"}),
        ("cli.commands.fit", set()),
    ],
)
def test_an_edit_outdates_the_kernels_that_depend_on_it_and_no_others(monkeypatch, edited, stale):
    def digests():
        names = ["evolution.loop", "model.program", "optimize.clusters"]
        return {name: cache.source_digest.__wrapped__(import_module(f"fastmegp.{name}").__name__) for name in names}

    before, read = digests(), cache._read
    monkeypatch.setattr(cache, "_read", lambda m: (read(m)[0] + "#" * (m == f"fastmegp.{edited}"), read(m)[1]))
    assert {name for name, digest in digests().items() if digest != before[name]} == stale


def double(x):
    return 2 * x


def is_cached(argument=1):
    """Call a kernel as a new process would, and return whether it was loaded."""
    compiled = kernel(double)
    assert compiled(argument) == 2 * argument
    return bool(compiled.stats.cache_hits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return cache.folder()


def test_the_entries_used_longest_ago_make_room(folder, monkeypatch):
    assert not is_cached(1)
    (used,) = folder.iterdir()
    unused, foreign = shutil.copy(used, folder / "unused.kernel"), shutil.copy(used, folder / "notes.txt")
    for seconds, path in enumerate([foreign, used, unused]):
        os.utime(path, (seconds, seconds))
    assert is_cached(1)
    monkeypatch.setattr(cache, "MAX_BYTES", 2.5 * used.stat().st_size)
    assert not is_cached(1.5)
    assert is_cached(1) and is_cached(1.5) and foreign.exists() and not unused.exists()


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:999] + bytes(99) + b[1098:]]
)
def test_a_damaged_entry_is_replaced(folder, damage):
    is_cached()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [is_cached(), is_cached()] == [False, True]


@pytest.mark.parametrize("obstacle", ["long path", "file in the way", "full disk", "no home"])
def test_a_kernel_that_cannot_be_saved_runs_uncached(folder, tmp_path, monkeypatch, obstacle):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.chdir(tmp_path)
    if obstacle == "long path":
        monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / ("x" * 300)))
    elif obstacle == "file in the way":
        folder.parent.touch()
    elif obstacle == "full disk":
        monkeypatch.setattr(os, "fsync", full_disk)
    else:
        monkeypatch.setattr(numba.config, "CACHE_DIR", "")
        monkeypatch.setattr(cache, "user_cache_path", lambda *_, **__: Path("~/.cache"))
    assert [is_cached(), is_cached()] == [False, False]
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size]

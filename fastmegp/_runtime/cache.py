"""Compiled kernels on disk, outside the installed package.

Numba's own cache writes beside the sources, where an uninstall leaves it behind, and does not notice an edit to a
callee in another file. Here an entry is one file, named by a hash of all that its code depends on. Entries never
change, so any number of processes, versions and machines can share a folder without locks.
"""

import ast
import hashlib
import linecache
import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from platformdirs import user_cache_path

from .. import __version__
from .files import write_bytes

MAX_BYTES = 100 * 2**20  # Past this, the entries that were used longest ago are deleted.
_VERSIONS = __version__, sys.version, numba.__version__, llvmlite.__version__, np.__version__
_SETTINGS = "BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "USING_SVML"  # Numba's, that change the code


@cache
def _read(name: str) -> tuple[str, set[str]]:
    """Return a module's source, and the modules of this package that it imports at its top level."""
    module = vars(sys.modules[name])
    source = "".join(linecache.getlines(module.get("__file__", ""), module))
    imported = set()
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), module["__package__"])
            members = (f"{origin}.{alias.name}" for alias in node.names)
            imported |= {member if member in sys.modules else origin for member in members}
    return source, {other for other in imported if other.startswith("fastmegp.") and other in sys.modules}


@cache
def source_digest(name: str) -> str:
    """Hash a module's source and that of every module of the package that it imports, however indirectly."""
    found = [name]
    for module in found:
        found += sorted(_read(module)[1].difference(found))
    return hashlib.sha256("".join(_read(module)[0] for module in found).encode()).hexdigest()


def folder() -> Path:
    """Where entries are kept."""
    if chosen := vars(numba.config)["CACHE_DIR"]:
        return Path(chosen, "fastmegp-kernels")
    if not (home := user_cache_path("fastmegp", appauthor=False)).is_absolute():
        raise FileNotFoundError("the user has no home folder")
    return home / "kernels"


def _evict(entries: Path) -> None:
    total = 0
    for status, path in sorted(((p.stat(), p) for p in entries.glob("*.kernel")), key=lambda e: -e[0].st_mtime):
        total += status.st_size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)


class KernelCache(caching.NullCache):
    """One kernel's entries, as Numba's dispatcher asks for them. Whatever fails here costs only a compilation."""

    def __init__(self, function: Any, strict: bool) -> None:
        # The sources are read now, while they are still those that were imported.
        self._identity = function.__module__, function.__qualname__, strict, source_digest(function.__module__)

    def _path(self, signature: Any, codegen: Any) -> Path:
        settings = [vars(numba.config).get(name) for name in _SETTINGS]
        key = repr((self._identity, str(signature), codegen.magic_tuple(), settings, _VERSIONS))
        return folder() / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            path = self._path(sig, target_context.codegen())
            content = path.read_bytes()
        except (OSError, RuntimeError):  # The second is how pathlib says that there is no home.
            return None
        checksum, payload = content[:32], content[32:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        with suppress(OSError):
            os.utime(path)
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # It holds addresses in this process.
            return
        payload = serialize.dumps(cres._reduce())
        with suppress(OSError, RuntimeError):
            path = self._path(sig, cres.codegen)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_bytes(path, hashlib.sha256(payload).digest() + payload)
            _evict(path.parent)

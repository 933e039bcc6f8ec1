"""The one way that kernels are compiled, cached and given threads."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from threadpoolctl import ThreadpoolController

# Never `nnan` or `ninf`: they would fold away the finiteness checks by which bad trees lose.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}

_pool_lock = threading.Lock()  # The workqueue layer aborts when two threads enter it at once.
_forked = False  # GNU OpenMP kills a forked child that enters its parent's pool.
_blas_lock = threading.Lock()
_blas_users = 0
_blas_limit: Any = None


def _after_fork() -> None:
    global _forked, _blas_lock
    _forked, _blas_lock = True, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@cache
def _source_digest() -> str:
    # Numba checks only a kernel's own file, so a changed callee would leave its callers stale.
    digest = hashlib.sha256(str(numba.config.BOUNDSCHECK).encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if b"_jit import" in source and b"@kernel" in source or b"numba" in source or path.name == "layout.py":
            digest.update(source)
    return digest.hexdigest()[:12]


def _compile(function: Any, variant: str, **options: Any) -> Any:
    # Cache keys ignore compile options but include the name, so each variant gets its own.
    twin = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__)
    twin.__qualname__ = f"{function.__qualname__}_{variant}_{_source_digest()}"
    compiler = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    try:
        return compiler(cache=True)(twin)
    except RuntimeError:  # No writable cache directory.
        return compiler()(twin)


def kernel(function: Callable[..., Any] | None = None, *, strict: bool = False) -> Any:
    """Compile `function`: cached, without the GIL, and with IEEE division.

    `strict` forbids reordering of arithmetic, which range reduction and float64 prediction need.
    """
    if function is None:
        return partial(kernel, strict=strict)
    return _compile(function, "serial", fastmath={"contract"} if strict else _FAST_MATH)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread: small products run faster, and results do not depend on the core count.

    The limit is process-wide, so it is lifted when the last of any overlapping users leaves.
    """
    global _blas_users, _blas_limit
    with _blas_lock:
        if _blas_users == 0:
            _blas_limit = _blas().limit(limits=1)
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limit.restore_original_limits()

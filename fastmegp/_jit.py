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
from numba.extending import register_jitable
from threadpoolctl import ThreadpoolController

# Never `nnan` or `ninf`: they would fold away the finiteness checks by which bad trees lose.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}

_config: Any = numba.config
CHECKING_BOUNDS = bool(_config.BOUNDSCHECK)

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
def _source_digest(package: str) -> str:
    # Numba checks only a kernel's own file, so a changed callee or constant would leave callers stale.
    digest = hashlib.sha256(str(CHECKING_BOUNDS).encode() + Path(__file__).read_bytes())
    for folder in [package] if package == "optimize" else ["trees", package]:
        for path in sorted((Path(__file__).parent / folder).glob("*.py")):
            source = path.read_bytes()
            if folder == "trees" or b"_jit import" in source:
                digest.update(source)
    return digest.hexdigest()[:12]


def _options(strict: bool) -> dict[str, Any]:
    return {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": {"contract"} if strict else _FAST_MATH}


def _compile(function: Any, variant: str, **options: Any) -> Any:
    # Cache keys ignore compile options but include the name, so each variant gets its own.
    twin = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__)
    digest = _source_digest(Path(function.__code__.co_filename).parent.name)
    twin.__qualname__ = f"{function.__qualname__}_{variant}_{digest}"
    try:
        return numba.njit(nogil=True, cache=True, **options)(twin)
    except RuntimeError:  # No writable cache directory.
        return numba.njit(nogil=True, **options)(twin)


class _Threaded:
    """A kernel with `prange` loops, whose first argument is the number of workers to split them among."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self.serial = _compile(function, "serial", _nrt=False, **options)
        self.parallel = _compile(function, "parallel", parallel=True, **options)

    def __call__(self, workers: int, *args: Any) -> Any:
        # A caller that finds the pool busy works alone: waiting would gain nothing.
        if workers == 1 or _forked or not _pool_lock.acquire(blocking=False):
            return self.serial(1, *args)
        try:
            before = numba.get_num_threads()
            numba.set_num_threads(workers)
            try:
                return self.parallel(workers, *args)
            finally:
                numba.set_num_threads(before)
        finally:
            _pool_lock.release()


def kernel(
    function: Callable[..., Any] | None = None,
    *,
    strict: bool = False,
    threaded: bool = False,
    inner: bool = False,
    inline: bool = False,
) -> Any:
    """Compile `function`: cached, without the GIL, and with IEEE division.

    Parameters
    ----------
    strict
        Forbid reordering of arithmetic, as range reduction and float64 prediction need.
    threaded
        The function has `prange` loops and takes a worker count first. It gets a serial twin, used
        for one worker, in forked children and while another thread holds the pool. It cannot allocate.
    inner, inline
        The function is compiled into the kernels that call it, and stays plain Python elsewhere.
        It cannot allocate, and in return pays for no reference counts. `inline` also removes the call.
    """
    if function is None:
        return partial(kernel, strict=strict, threaded=threaded, inner=inner, inline=inline)
    options = _options(strict)
    if inner or inline:
        return register_jitable(_nrt=False, no_cpython_wrapper=True, forceinline=inline, **options)(function)
    return _Threaded(function, options) if threaded else _compile(function, "serial", **options)


def thread_count(n_jobs: int | None) -> int:
    """Turn `n_jobs` into threads: None and -1 mean every core that this process may use, -2 all but one."""
    cores = _cores()
    return cores if n_jobs is None else min(n_jobs, cores) if n_jobs > 0 else max(1, cores + 1 + n_jobs)


@cache
def _cores() -> int:
    from joblib import cpu_count  # Unlike Numba's default, it respects container quotas.

    return min(cpu_count(), _config.NUMBA_NUM_THREADS)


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

"""The one way that kernels are compiled, cached and given Numba's threads."""

import _thread
import hashlib
import linecache
import multiprocessing
import os
import re
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib.util import resolve_name
from types import FrameType, FunctionType
from typing import Any

import numba
from numba.extending import register_jitable

from .clock import TIME

# Never `nnan` or `ninf`: they would fold away the finiteness checks by which bad trees lose.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}

_config: Any = numba.config
CHECKING_BOUNDS = bool(_config.BOUNDSCHECK)

_OWN_IMPORT = re.compile(rf"^from ((?:\.|{__package__})[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def _pool_started() -> bool:
    try:
        return bool(numba.threading_layer())
    except ValueError:
        return False


_pool_lock = threading.Lock()  # The workqueue layer aborts when two threads enter it at once.
# GNU OpenMP kills a forked child that enters its parent's pool. One that is older than this module may be a parent's.
_pool_barred = _pool_started()


def _after_fork() -> None:
    global _pool_barred
    _pool_barred = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@cache
def _source_digest(name: str) -> str:
    """Hash a module's source and that of every module of the package that it imports, however indirectly.

    Numba checks only a kernel's own file, so a changed callee or constant would leave callers stale.
    """
    module = vars(sys.modules[name])
    text = source = "".join(linecache.getlines(module["__file__"], module))
    for relative, names in _OWN_IMPORT.findall(source):
        origin = resolve_name(relative, module["__package__"])
        for member in re.findall(r"\w+", names):
            text += _source_digest(f"{origin}.{member}" if f"{origin}.{member}" in sys.modules else origin)
    return hashlib.sha256(f"{CHECKING_BOUNDS}{text}".encode()).hexdigest()[:12]


def _options(strict: bool) -> dict[str, Any]:
    return {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": {"contract"} if strict else _FAST_MATH}


def _compile(function: Any, variant: str, **options: Any) -> Any:
    # Cache keys ignore compile options but include the name, so each variant gets its own.
    twin = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__)
    twin.__qualname__ = f"{function.__qualname__}_{variant}_{_source_digest(function.__module__)}"
    compiled: Any
    try:
        compiled = numba.njit(nogil=True, cache=True, **options)(twin)
    except RuntimeError:  # No writable cache directory.
        compiled = numba.njit(nogil=True, **options)(twin)
    if not _config.DISABLE_JIT:
        compiled.compile = TIME.paused()(_interruptible()(compiled.compile))
    return compiled


@contextmanager
def _interruptible() -> Iterator[None]:
    """Hold Ctrl-C back until LLVM returns: its callbacks would swallow the exception and lose the compiled code."""

    def handle(_: int, frame: FrameType | None) -> None:
        if not any("llvmlite.binding" in f.f_globals.get("__name__", "") for f, _ in traceback.walk_stack(frame)):
            raise KeyboardInterrupt
        threading.Timer(0.01, _thread.interrupt_main).start()

    usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not usual or threading.current_thread() is not threading.main_thread():
        yield
        return
    try:
        signal.signal(signal.SIGINT, handle)
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _start_pool() -> int:
    """Return the calling thread's setting, undoing the choice of a start method that Numba makes on first use."""
    chosen = multiprocessing.get_start_method(allow_none=True)
    threads = numba.get_num_threads()
    multiprocessing.set_start_method(chosen, force=True)
    return threads


class _Threaded:
    """A kernel with `prange` loops, whose first argument is the number of workers to split them among."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self.serial = _compile(function, "serial", _nrt=False, **options)
        self.parallel = _compile(function, "parallel", parallel=True, **options)

    def __call__(self, workers: int, *args: Any) -> Any:
        # A caller that finds the pool busy works alone: waiting would gain nothing.
        if workers == 1 or _pool_barred or not _pool_lock.acquire(blocking=False):
            return self.serial(1, *args)
        try:
            before = _start_pool()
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

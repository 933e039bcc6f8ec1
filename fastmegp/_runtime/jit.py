"""The one way that kernels are compiled."""

import _thread
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType
from typing import Any

import numba
from numba import extending
from numba.core.registry import cpu_target

from .cache import KernelCache
from .clock import TIME

# Never `nnan` or `ninf`: they would fold away the finiteness checks by which bad trees lose.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}

_config: Any = numba.config
CHECKING_BOUNDS = bool(_config.BOUNDSCHECK)

# What Numba compiles for, which need not be this processor. It is part of every cache key, so code may depend on it.
_triple, _, _features = cpu_target.target_context.codegen().magic_tuple()
HAS_AVX512 = "+avx512f" in _features.split(",")
HAS_FMA = _triple.startswith(("aarch64", "arm64")) or {"+avx", "+fma"} <= set(_features.split(","))

intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic  # Callers omit the first parameter.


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


def kernel(
    function: Callable[..., Any] | None = None,
    *,
    strict: bool = False,
    allocates: bool = True,
    inner: bool = False,
    inline: bool = False,
) -> Any:
    """Compile `function`: cached, without the GIL, and with IEEE division.

    Parameters
    ----------
    strict
        Forbid reordering of arithmetic, as range reduction and float64 prediction need.
    allocates
        If false, the function cannot allocate, and in return pays for no reference counts.
    inner, inline
        The function is compiled into the kernels that call it, and stays plain Python elsewhere.
        It never allocates. `inline` also removes the call.
    """
    if function is None:
        return partial(kernel, strict=strict, allocates=allocates, inner=inner, inline=inline)
    options: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
    options["fastmath"] = {"contract"} if strict else _FAST_MATH
    if inner or inline:
        return extending.register_jitable(_nrt=False, no_cpython_wrapper=True, forceinline=inline, **options)(function)
    options.update(nogil=True, _nrt=allocates)
    compiled: Any = numba.njit(**options)(function)
    if not _config.DISABLE_JIT:
        compiled._cache = KernelCache(function, strict)
        compiled.compile = TIME.paused()(_interruptible()(compiled.compile))
    return compiled

"""Sharing the cores with the program that hosts the package."""

import math
import multiprocessing
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

AGAIN: Any = object()  # see `spread`

_THREAD_VARIABLES = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS")  # by which joblib, Dask and schedulers ration the cores
_INTERRUPT_WAIT = 0.5  # seconds that Ctrl-C waits for the helpers

_lock = threading.Lock()
_forked = False
_helpers = 0  # threads that `spread` is running, for all its callers
_blas_users = 0
_blas_before: list[int] = []  # each shared library's threads when the first user came


def _after_fork() -> None:
    global _lock, _forked, _helpers
    _lock, _forked, _helpers = threading.Lock(), True, 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def thread_count(n_jobs: int | None) -> int:
    """Turn `n_jobs` into threads: -1 means every core that this process may use, and -2 all but one.

    None means what the environment allows. Where it is silent, that is every core, except in a
    worker process, which takes one because its siblings want the others.
    """
    cores = _cores()
    if n_jobs is not None:
        return min(n_jobs, cores) if n_jobs > 0 else max(1, cores + 1 + n_jobs)
    for name in _THREAD_VARIABLES:
        if (allowed := os.environ.get(name, "").partition(",")[0]).isdecimal():
            return max(1, min(int(allowed), cores))
    return 1 if _forked or multiprocessing.parent_process() else cores


@cache
def _cores() -> int:
    from joblib import cpu_count  # Unlike Numba's default, it respects container quotas.
    from numba import config

    return min(cpu_count(), vars(config)["NUMBA_NUM_THREADS"])


def spread(
    function: Callable[[Any], Any], jobs: Iterable[Any], threads: int, cancel: Callable[[], None] = lambda: None
) -> list[Any]:
    """Map `function` over `jobs` on the calling thread and helpers, `threads` in all.

    A job that returns `AGAIN` goes to the back of the queue.
    Callers share one helper for each core after the first. On an error or Ctrl-C no more jobs start,
    and `cancel` is called to hurry the running ones. Unlike an executor, this works after the main
    thread has ended, and never waits where Windows would not deliver Ctrl-C.
    """
    global _helpers
    queue, results, errors = deque(enumerate(jobs)), dict[int, Any](), list[BaseException]()

    def work() -> None:
        while not errors:
            try:
                index, job = queue.popleft()
            except IndexError:
                return
            if (result := function(job)) is AGAIN:
                queue.append((index, job))
            else:
                results[index] = result

    def fail(error: BaseException) -> None:
        errors.append(error)
        cancel()

    def assist(done: threading.Event) -> None:
        try:
            with single_blas_thread() if _blas_users else nullcontext():  # for libraries that limit each thread apart
                work()
        except BaseException as error:
            fail(error)
        finally:
            done.set()

    started: list[threading.Event] = []
    with _lock:
        taken = max(0, min(threads - 1, len(queue) - 1, _cores() - 1 - _helpers))
        _helpers += taken
    try:
        with suppress(RuntimeError):  # The system has no more threads to give.
            for done in [threading.Event() for _ in range(taken)]:
                threading.Thread(target=assist, args=(done,), name="fastmegp").start()
                started.append(done)
        work()
        _wait(started)
    except BaseException as error:
        fail(error)
        # A helper that is compiling, or is inside scikit-learn, ends by itself later.
        _wait(started, _INTERRUPT_WAIT if isinstance(error, KeyboardInterrupt) else math.inf)
    finally:
        with _lock:
            _helpers -= taken
    if errors:
        raise errors[0]  # Any later ones may only be the effect of `cancel`.
    return [results[index] for index in range(len(results))]


def _wait(events: list[threading.Event], seconds: float = math.inf) -> None:
    deadline = time.monotonic() + seconds
    for event in events:
        while not event.wait(0.1) and time.monotonic() < deadline:
            pass


@cache
def _blas() -> tuple[list[Any], list[Any], ThreadpoolController]:
    """The BLAS libraries whose limit all threads share, those with a limit per thread, and a controller of none."""
    controller = ThreadpoolController()
    libraries = controller.select(user_api="blas").lib_controllers
    own = [
        library
        for library in libraries
        if library.internal_api == "mkl"
        or (library.internal_api == "openblas" and library.threading_layer == "openmp" and os.name != "nt")
    ]
    return [library for library in libraries if library not in own], own, controller.select(user_api=[])


def _limit(libraries: list[Any]) -> list[int]:
    """Give each library one thread, and return what they had."""
    before = [library.num_threads for library in libraries]
    _set_threads([(library, 1) for library, count in zip(libraries, before, strict=True) if count != 1])
    return before


def _restore(libraries: list[Any], before: list[int]) -> None:
    """Undo `_limit`, except where the host has made a setting of its own since."""
    _set_threads([(lib, count) for lib, count in zip(libraries, before, strict=True) if count != 1 == lib.num_threads])


def _set_threads(changes: list[tuple[Any, int]]) -> None:
    if changes:
        # threadpoolctl ignores all other threads from the moment that one sets OpenBLAS until it leaves a context.
        *_, nothing = _blas()
        with nothing.limit():
            for library, count in changes:
                library.set_num_threads(count)


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread: small products run faster, and results do not depend on the core count.

    A process-wide limit is lifted when the last of any overlapping users leaves.
    """
    global _blas_users, _blas_before
    with _lock:
        shared, own, _ = _blas()
        if _blas_users == 0:
            _blas_before = _limit(shared)
        own_before = _limit(own)
        _blas_users += 1
    try:
        yield
    finally:
        with _lock:
            _blas_users -= 1
            _restore(own, own_before)
            if _blas_users == 0:
                _restore(shared, _blas_before)

"""Evaluating points one at a time or side by side, with each result handed back as soon as it is known.

`joblib.Parallel` reads several tasks ahead, which would mean choosing points before the latest results are in. So
tasks go straight to the backend that it sets up, through the interface that joblib documents for backends.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from .goals import Value
from .space import Point


class Workers(Protocol):
    """Evaluates up to `size` points at once."""

    size: int

    def start(self, x: Point) -> None:
        """Begin an evaluation."""

    def finish(self) -> tuple[Point, Value]:
        """Wait for any evaluation to end. Return its point and value, or raise what it raised."""


class _Here:
    size = 1

    def __init__(self, func: Callable[[Point], Value]) -> None:
        self._func = func

    def start(self, x: Point) -> None:
        self._x = x

    def finish(self) -> tuple[Point, Value]:
        return self._x, self._func(self._x.copy())


class _Pool:
    def __init__(self, func: Callable[[Point], Value], backend: Any, size: int) -> None:
        self._func, self._backend, self.size = func, backend, size
        self._ended: SimpleQueue[tuple[Point, Any]] = SimpleQueue()

    def start(self, x: Point) -> None:
        from joblib.parallel import BatchedCalls

        task = BatchedCalls([(self._func, (x.copy(),), {})], self._backend.get_nested_backend())
        self._backend.submit(task, callback=lambda outcome: self._ended.put((x, outcome)))

    def finish(self) -> tuple[Point, Value]:
        while True:
            try:
                x, outcome = self._ended.get(timeout=0.2)  # Without a timeout, Windows would ignore Ctrl-C.
            except Empty:
                continue
            return x, self._backend.retrieve_result_callback(outcome)[0]


@contextmanager
def open_workers(func: Callable[[Point], Value], n_jobs: int | None) -> Iterator[Workers]:
    """Yield workers for a function. If the block raises, the evaluations under way are abandoned."""
    if n_jobs is None:
        yield _Here(func)
        return
    from joblib.parallel import Parallel, get_active_backend  # A search in one process can do without it.

    backend = get_active_backend()[0]
    if (size := backend.effective_n_jobs(n_jobs)) == 1:
        yield _Here(func)
        return
    with Parallel(n_jobs, backend=backend):
        backend.start_call()
        try:
            yield _Pool(func, backend, size)
        except BaseException:
            backend.abort_everything(ensure_ready=False)
            raise
        finally:
            backend.stop_call()

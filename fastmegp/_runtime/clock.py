"""When work must stop: at a deadline, or because its caller was interrupted."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from .threads import spread


class _Time:
    """Monotonic time that stands still while any thread compiles or loads a kernel."""

    def __init__(self) -> None:
        self._lock, self._pausers, self._stopped_at, self._lost = threading.Lock(), 0, 0.0, 0.0

    def now(self) -> float:
        with self._lock:
            return (self._stopped_at if self._pausers else time.monotonic()) - self._lost

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            self._stopped_at = self._stopped_at if self._pausers else time.monotonic()
            self._pausers += 1
        try:
            yield
        finally:
            with self._lock:
                self._pausers -= 1
                self._lost += 0 if self._pausers else time.monotonic() - self._stopped_at


TIME = _Time()


@dataclass
class Clock:
    """Shared by a fit's threads, each of which looks at it many times a second."""

    deadline: float = math.inf  # by `TIME`
    _cancelled: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        """Give up if another thread has failed or been interrupted. Only the main thread hears Ctrl-C itself."""
        if self._cancelled.is_set():
            raise CancelledError

    def expired(self) -> bool:
        """Whether it is time to finish with what there is."""
        self.check()
        return TIME.now() > self.deadline

    def spread(self, function: Callable[[Any], Any], jobs: Iterable[Any], threads: int) -> list[Any]:
        """Map `function` over `jobs` on threads that all stop when one does."""
        return spread(function, jobs, threads, self._cancelled.set)

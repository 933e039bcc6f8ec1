"""When work must stop: at a deadline, or because its caller was interrupted."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any

from . import _threads


@dataclass
class Clock:
    """Shared by a fit's threads, each of which looks at it many times a second."""

    deadline: float = math.inf
    _cancelled: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        """Give up if another thread has failed or been interrupted. Only the main thread hears Ctrl-C itself."""
        if self._cancelled.is_set():
            raise CancelledError

    def expired(self) -> bool:
        """Whether it is time to finish with what there is."""
        self.check()
        return time.monotonic() > self.deadline

    def spread(self, function: Callable[[Any], Any], jobs: Iterable[Any], threads: int) -> list[Any]:
        """Map `function` over `jobs` on threads that all stop when one does."""
        return _threads.spread(function, jobs, threads, self._cancelled.set)

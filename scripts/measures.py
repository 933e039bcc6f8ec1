"""Measurements that more than one benchmark takes."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from . import runner


def generated(rows: int, columns: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Friedman's first function with a threshold added, and unit noise."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, columns))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * (X[:, 4] > 0.7)
    return X, y + rng.normal(size=rows)


def peak_megabytes(call: Callable[[], Any]) -> tuple[Any, float, float]:
    """Return a call's result, its seconds, and how far it raised resident memory. Linux only."""

    def read(field: str) -> float:
        return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6

    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = read("VmRSS")
    result, seconds = runner.timed(call)
    return result, seconds, read("VmHWM") - before


def in_process(*arguments: str, python: str = sys.executable, **environment: str) -> runner.Task:
    """Run Python afresh and return the JSON on the last line that it prints."""
    done = subprocess.run([python, *arguments], env=os.environ | environment, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def isolated(function: Callable[..., runner.Task], **task: Any) -> runner.Task:
    """Call one of a script's functions in a fresh process, where earlier work cannot hide its memory."""
    module = Path(function.__code__.co_filename).stem
    return in_process("-c", f"import json, scripts.{module} as m; print(json.dumps(m.{function.__name__}(**{task!r})))")

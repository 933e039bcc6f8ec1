"""The resumable runner that every benchmark and experiment shares."""

import argparse
import hashlib
import json
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed, parallel_config
from tqdm import tqdm

Task = dict[str, Any]
ROOT = Path(__file__).parents[1]


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options that every script takes."""
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--results", type=Path, default=Path("results"), help="where finished runs are kept")
    result.add_argument("--data-dir", type=Path, default=Path("data"), help="cache of PMLB data sets")
    result.add_argument("--jobs", type=int, default=1, help="runs at once; keep 1 when timing")
    result.add_argument("--scheduler", help="address of a Dask scheduler to run on")
    result.add_argument("--quick", action="store_true", help="a few small runs on generated data")
    return result


@cache
def code_version(method: str | None) -> str:
    """Digest the code behind a result: the scripts, the libraries' versions, and this package or the peer's version.

    A method that is named after another installed package is a peer, and outlives changes to this one.
    """
    installed = {found.name.lower(): found.version for found in metadata.distributions()}
    peer = method != "fastmegp" and method in installed
    digest = hashlib.sha256(repr([installed.get(name) for name in ("numba", "numpy", "scipy", method)]).encode())
    for folder in ("scripts",) if peer else ("scripts", "fastmegp"):
        for path in sorted((ROOT / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def run(name: str, measure: Callable[..., Task], tasks: Iterable[Task], args: argparse.Namespace) -> pd.DataFrame:
    """Call ``measure(**task)`` for each task that has no stored result; return one row per task.

    Tasks and results hold JSON values. Each result is appended to ``RESULTS/NAME.jsonl`` as it
    arrives, so an interrupted run resumes. A result of other code is never reused.
    """
    path = args.results / f"{name}{'-quick' if args.quick else ''}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    done = dict(json.loads(line) for line in path.read_text().splitlines())
    wanted = {json.dumps([code_version(task.get("method")), task], sort_keys=True): task for task in tasks}
    todo = [key for key in wanted if key not in done]
    with ExitStack() as stack:
        jobs = args.jobs
        if args.scheduler:
            from distributed import Client

            stack.enter_context(Client(args.scheduler))
            stack.enter_context(parallel_config(backend="dask"))
            jobs = -1
        results = Parallel(jobs, return_as="generator")(delayed(measure)(**wanted[key]) for key in todo)
        for key, result in zip(todo, tqdm(results, name, len(todo), disable=None), strict=True):
            done[key] = result
            with path.open("a") as log:
                log.write(json.dumps([key, result]) + "\n")
    return pd.DataFrame([task | done[key] for key, task in wanted.items()])


def timed(call: Callable[..., Any], *args: Any, repeats: int = 1) -> tuple[Any, float]:
    """Return the result of ``call(*args)`` and its least wall time in seconds over the repeats."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = call(*args)
        best = min(best, time.perf_counter() - start)
    return result, best


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    """Print one titled table of results."""
    print(f"\n{title}\n{table.to_string(float_format=lambda value: f'{value:.4g}')}")

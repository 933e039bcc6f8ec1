"""Fit and predict times of this checkout over another's, on one thread, without the search for formulas."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from . import runner

# It runs on either checkout, so it can use nothing else from this one.
_WORKER = """
import json, sys, time, timeit
import numpy as np
from sklearn.datasets import make_friedman1
from fastmegp import MEGPRegressor

class Ensemble(MEGPRegressor):
    def _finish(self, *arguments): pass
    _explain = _finish  # where 0.1.0 searches for formulas

def least(call, repeats):
    return min(timeit.repeat(call, timer=time.process_time, number=1, repeat=repeats))

for line in sys.stdin:
    rows, columns, skewed, seed = json.loads(line)
    X, y = make_friedman1(rows + 20_000, columns, noise=1, random_state=seed)
    X = np.exp(4 * X) if skewed else X
    model, paper = Ensemble(random_state=seed, n_jobs=1), Ensemble.from_paper(random_state=seed, n_jobs=1)
    result = {
        "fit": least(lambda: model.fit(X[:rows], y[:rows]), 1),
        "paper fit": least(lambda: paper.fit(X[:rows], y[:rows]), 1),
        "predict 1": least(lambda: model.predict(X[:1]), 50),
        "predict 20,000": least(lambda: model.predict(X[rows:]), 3),
    }
    print(json.dumps(result), flush=True)
"""


def start(checkout: Path) -> subprocess.Popen[str]:
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve()), "OPENBLAS_NUM_THREADS": "1"}
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-Pc", _WORKER], stdin=pipe, stdout=pipe, text=True, env=environment)


def measure(worker: subprocess.Popen[str], *task: int) -> pd.Series:
    assert worker.stdin and worker.stdout
    print(json.dumps(task), file=worker.stdin, flush=True)
    return pd.Series(json.loads(worker.stdout.readline()))


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("other", type=Path, nargs="?", default=runner.ROOT, help="the root of the other checkout")
    args = parser.parse_args()
    seeds = {(60, 5, False): 1}
    if not args.quick:
        seeds = {(300, 6, False): 20, (300, 6, True): 20, (3000, 12, False): 10, (3000, 12, True): 10}
    table = {}
    with ExitStack() as stack:
        workers = [stack.enter_context(start(checkout)) for checkout in (runner.ROOT, args.other)]
        for worker in workers:
            measure(worker, 60, 5, True, 0)  # loads the kernels
        for shape, count in seeds.items():
            # The two take turns, so that a change in the machine's speed falls on both.
            pairs = [[measure(worker, *shape, seed) for worker in workers] for seed in range(count)]
            ours, theirs = map(sum, zip(*pairs, strict=True))
            table[shape] = ours / theirs
    ratios = pd.DataFrame(table).T.rename_axis(["rows", "columns", "skewed"])
    runner.show("This checkout's processor time over the other's, summed over the seeds", ratios)


if __name__ == "__main__":
    main()

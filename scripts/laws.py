"""How many known laws the search recovers from sampled rows, and how fast."""

import json
import time
import warnings
from functools import cache
from pathlib import Path

import pandas as pd

import fastmegp

from . import held_out_laws, judge, measures, runner

_QUICK = [{"name": "saturation", "formula": "4.2*x/(0.7+x)", "ranges": {"x": [0.1, 10, "log"]}}]


def read(source: str) -> list[judge.Law]:
    """Return the laws of a file with one JSON object on each line, or the held-out ones."""
    if source == "held-out":
        return held_out_laws.LAWS
    return [json.loads(line) for line in Path(source).read_text("utf-8").splitlines() if line.strip()]


@cache
def _load_kernels() -> None:
    fastmegp.MEGPRegressor(n_jobs=1).fit(*measures.generated(50, 5))


def attempt(law: judge.Law, rows: int, noise: float, effort: float, units: bool, seed: int, ensemble: bool) -> dict:
    """Search on one thread. The rows are the same for every seed."""
    X, y = judge.draw(law, rows, noise, seed=0)
    given = {name: law.get(name) for name in ("units", "target_unit") if units}
    model = fastmegp.MEGPRegressor() if ensemble else fastmegp.SymbolicRegressor(effort=effort, **given)
    with warnings.catch_warnings(action="ignore", category=fastmegp.DataWarning):
        _load_kernels()
        started = time.process_time()
        formula = model.set_params(random_state=seed, n_jobs=1).fit(X, y).formula()
        seconds = time.process_time() - started
    result = {"recovered": judge.is_law(formula.sympy(), law), "seconds": seconds, "found": str(formula)}
    return result | {"candidates": getattr(model, "n_candidates_", None)}


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("laws", nargs="?", default="held-out", help="a JSON Lines file of laws, or held-out")
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--noise", type=float, nargs="+", default=[0.0], help="shares of the target's size")
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--units", action="store_true", help="tell the search the units, where a law lists them")
    parser.add_argument("--ensemble", action="store_true", help="judge MEGPRegressor's formula instead")
    parser.add_argument("--seed", type=int, default=0, help="of the search")
    parser.add_argument("--misses", action="store_true", help="print the laws that were missed, and what was found")
    args = parser.parse_args()
    laws, totals = _QUICK if args.quick else read(args.laws), {}
    settings = {name: getattr(args, name) for name in ("rows", "effort", "units", "seed", "ensemble")}
    for noise in args.noise:
        tasks = [{"law": law, "noise": noise, **settings} for law in laws]
        runs = runner.run(f"laws-{Path(args.laws).stem}", attempt, tasks, args)
        totals[noise] = {
            "recovered": runs.recovered.sum(),
            "mean seconds": runs.seconds.mean(),
            "median seconds": runs.seconds.median(),
            "candidates per second": runs.candidates.astype(float).sum(min_count=1) / runs.seconds.sum(),
        }
        for run in runs[~runs.recovered & args.misses].itertuples():
            print(f"missed {run.law['name']} at noise {noise:g}: {run.law['formula']}\n  found {run.found}")
    runner.show(f"Of {len(laws)} laws, on {args.rows:,} rows", pd.DataFrame(totals).T.rename_axis("noise"))


if __name__ == "__main__":
    main()

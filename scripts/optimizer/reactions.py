"""Measured tables used as look-up experiments: the best result after 50 runs in batches of five."""

import itertools
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from fastmegp import Categorical
from scripts import runner

from . import campaigns
from .methods import OURS, REFERENCE, Point

FILES = {"arylation": "direct_arylation.csv.gz", "barrels": "crossed_barrel.csv", "suzuki": "suzuki.csv.gz"}
HELD_OUT = {"arylation": False, "barrels": False, "suzuki": True}
NEARLY_BEST = 0.99  # of the table's best result


@cache
def results(folder: str | None, problem: str) -> pd.Series:
    """Return the mean result at each point of a table. Without a folder, make a small table up."""
    if folder is None:
        table = pd.DataFrame(itertools.product("abcde", "xyz", [20, 50, 90]), columns=["ligand", "base", "T"])
        table["yield"] = np.random.default_rng(0).uniform(0, 100, len(table))
    else:
        table = pd.read_csv(Path(folder) / FILES[problem]).drop(columns="entry", errors="ignore")
    return table.groupby(list(table.columns[:-1]))[table.columns[-1]].mean()


def measure(method: str, problem: str, seed: int, n_calls: int, folder: str | None) -> runner.Task:
    """Return the best result of a campaign, and whether it is nearly the table's best."""
    table, rng = results(folder, problem), np.random.default_rng(seed)
    points = table.index.to_frame(index=False)
    space = {
        # Each seed shuffles the choices, so that their order in the file favours no method.
        name: sorted(set(column.tolist()))
        if pd.api.types.is_numeric_dtype(column)
        else Categorical(rng.permutation(sorted(set(column))).tolist())
        for name, column in points.items()
    }
    lookup = table.to_dict()

    def evaluate(point: Point) -> campaigns.Outputs:
        return {"f": -lookup[tuple(point[name] for name in space)]}

    job = campaigns.Job(space, evaluate, table=points.to_dict("records"), batch=5)
    runs, ms = campaigns.record(method, job, n_calls, seed)
    return {"best": -runs.f.min(), "nearly_best": bool(-runs.f.min() >= NEARLY_BEST * table.max()), "ms": ms}


def main() -> None:
    parser = campaigns.parser(__doc__, [OURS, REFERENCE, "optuna-tpe", "random"], slow_seeds=15)
    parser.add_argument("--tables", help=f"the folder that holds {', '.join(FILES.values())}")
    args = parser.parse_args()
    if args.tables is None and not args.quick:
        parser.error("name the folder of tables with --tables; docs/optimizer-benchmarks.md says where they come from")
    runs = campaigns.run("reactions", measure, HELD_OUT, args, n_calls=50, folder=args.tables)
    for title, column, statistic in [
        ("Mean best result", "best", "mean"),
        ("Its standard error", "best", "sem"),
        ("Share of campaigns within 1% of the table's best", "nearly_best", "mean"),
    ]:
        runner.show(title, runs.pivot_table(column, ["suite", "problem"], "method", statistic))
    campaigns.show_times(runs)


if __name__ == "__main__":
    main()

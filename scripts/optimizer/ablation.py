"""What each part of the default strategy earns: regret without it, relative to the default's."""

from typing import Any

import numpy as np
import pandas as pd

from fastmegp.optimize import Strategy
from scripts import runner

from . import regret
from .methods import OURS

VARIANTS = {
    "default": Strategy(),
    "no clustering": Strategy("gp-ucb"),
    "no local steps": Strategy(local_steps=False),
    "no local candidates": Strategy(local_candidates=False),
    "no refinement": Strategy(refine=False),
    "none of those three": Strategy(local_steps=False, local_candidates=False, refine=False),
    "no warping": Strategy(warp=False),
    "no pessimistic mean": Strategy(pessimistic=False),
    "no restarts": Strategy(restarts=False),
    "published CG-GPUCB²": Strategy.published(),
}


def measure(variant: str, **task: Any) -> runner.Task:
    return regret.measure(OURS, strategy=VARIANTS[variant], **task)


def compare(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each variant's geometric mean regret relative to the default's, run by run, with a 95% interval."""
    logs = np.log(runs.pivot(index=["function", "seed"], columns="variant", values="regret").clip(lower=regret.FLOOR))
    gaps = logs.sub(logs["default"], axis=0)[runs.variant.unique()]
    mean, margin = gaps.mean(), 1.96 * gaps.sem()
    return np.exp(pd.DataFrame({"ratio": mean, "low": mean - margin, "high": mean + margin}))


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=15)
    args = parser.parse_args()
    tasks = regret.tasks(["development"], args.seeds, args)
    runs = runner.run("ablation", measure, [task | {"variant": name} for name in VARIANTS for task in tasks], args)
    runner.show("60 evaluations", compare(runs))
    long = [
        task | {"variant": name, "n_calls": 20 if args.quick else 200}
        for name in ("default", "no restarts")
        for task in regret.tasks(["development"], args.seeds // 3, args)
    ]
    runner.show("200 evaluations, a third of the seeds", compare(runner.run("ablation", measure, long, args)))


if __name__ == "__main__":
    main()

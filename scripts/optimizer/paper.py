"""The experiments of Kim and Choi's CG-GPUCB paper, with the rules as published."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats
from sklearn.linear_model import SGDClassifier

from fastmegp import Integer, Real, minimize
from fastmegp.optimize import GrowingKappa, Strategy
from scripts import runner

from .functions import PAPER, Problem
from .methods import Objective, Point, Space
from .regret import FLOOR
from .tuning import log_loss, split

RULES = {"gp-ucb": "GP-UCB", "cg-gpucb-nn": "CG-GPUCB-NN", "cg-gpucb2": "CG-GPUCB²"}


def logistic_regression(seed: int) -> tuple[Objective, Space]:
    X_train, X_valid, y_train, y_valid = split("digits", 300, seed)

    def objective(params: Point) -> float:
        model = SGDClassifier("log_loss", learning_rate="constant", tol=None, random_state=0, **params)
        return log_loss(model.fit(X_train, y_train), X_valid, y_valid)

    return objective, {"eta0": Real(1e-4, 1, log=True), "alpha": Real(1e-6, 1, log=True), "max_iter": Integer(1, 10)}


def convolutional_network(seed: int) -> tuple[Objective, Space]:
    import torch
    from torch import nn

    X_train, X_valid, y_train, y_valid = map(torch.tensor, split("digits", 300, seed))
    X_train, X_valid = (X.float().reshape(-1, 1, 8, 8) for X in (X_train, X_valid))

    def objective(params: Point) -> float:
        torch.manual_seed(0)
        width = params["channels"]
        network = nn.Sequential(
            *(nn.Conv2d(1, width, 3), nn.ReLU(), nn.Conv2d(width, width, 3, stride=2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(4 * width, 10)),
        )
        descent = torch.optim.SGD(
            network.parameters(), params["rate"], params["momentum"], weight_decay=params["decay"]
        )
        for rows in torch.arange(len(X_train)).repeat(4).split(50):
            descent.zero_grad()
            nn.functional.cross_entropy(network(X_train[rows]), y_train[rows]).backward()
            descent.step()
        # Capped near the loss of guessing, so that a diverged run is a plain bad value.
        return nn.functional.cross_entropy(network(X_valid), y_valid).nan_to_num(2.5).clamp(max=2.5).item()

    return objective, {
        "channels": Integer(4, 16),
        "rate": Real(1e-3, 1, log=True),
        "momentum": Real(0, 0.95),
        "decay": Real(1e-6, 0.1, log=True),
    }


MODELS = {"logistic regression": logistic_regression, "convolutional network": convolutional_network}


def measure(
    problem: str,
    rule: str,
    seed: int,
    n_calls: int,
    clustering: str = "mixture",
    n_clusters: int = 3,
    divisor: float = 2,
) -> runner.Task:
    """Return the best value after each evaluation: a validation loss, or regret as a share of a random point's."""
    strategy = Strategy.published(rule, clustering=clustering, n_clusters=n_clusters, kappa=GrowingKappa(divisor))
    if problem in MODELS:
        values = minimize(*MODELS[problem](seed), n_calls, strategy=strategy, random_state=seed).func_vals
    else:
        function = Problem("paper", problem, seed)
        result = minimize(function, [(0, 1)] * function.n_dims, n_calls, strategy=strategy, random_state=seed)
        values = np.maximum(function.regret(np.array(result.x_iters)) / function.typical, FLOOR)
    curve = np.fmin.accumulate(values)
    return {"curve": curve.tolist(), "final": curve[-1]}


def against_gp_ucb(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each rule's median final value, and the p-value of a signed-rank test against GP-UCB."""
    finals = runs.pivot(index=["problem", "seed"], columns="rule", values="final")[list(RULES)]
    table = finals.groupby("problem").median()
    for rule in list(RULES)[1:]:
        gaps = np.log(finals[rule] / finals["gp-ucb"]).groupby("problem")
        table[f"p, {rule}"] = gaps.apply(lambda gap: stats.wilcoxon(gap).pvalue if gap.any() else 1.0)
    return table


def draw_convergence(runs: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    *panels, key = figure.subplots(2, 4).flat
    for axes, (problem, rows) in zip(panels, runs.groupby("problem", sort=False), strict=True):
        for rule, label in RULES.items():
            low, median, high = np.percentile(list(rows[rows.rule == rule].curve), [25, 50, 75], axis=0)
            steps = np.arange(1, len(median) + 1)
            axes.plot(steps, median, label=label)
            axes.fill_between(steps, low, high, alpha=0.15)
        axes.set(title=problem, yscale="log", xlabel="evaluations", ylabel="loss" if problem in MODELS else "regret")
    key.legend(*panels[0].get_legend_handles_labels(), loc="center")
    key.axis("off")
    figure.savefig(path, dpi=80)


def draw_settings(tables: dict[str, pd.DataFrame], path: Path) -> None:
    figure = Figure(figsize=(7, 2.6), layout="constrained")
    for axes, (name, table) in zip(figure.subplots(1, 2, sharey=True), tables.items(), strict=True):
        for rule in table:
            axes.plot(table.index, table[rule], "o-", color=f"C{list(RULES).index(rule)}", label=RULES[rule])
        axes.set(xlabel=name, xticks=table.index, yscale="log")
    figure.axes[0].set_ylabel("regret")
    axes.legend(fontsize="small")
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=15)
    parser.add_argument("--figures", type=Path, help="directory to draw the figures in")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS), help="the network needs torch")
    args = parser.parse_args()

    def run(
        problems: Iterable[str], rules: Iterable[str], n_calls: int, n_seeds: int = args.seeds, **settings: Any
    ) -> pd.DataFrame:
        wanted = [
            {"problem": problem, "rule": rule, "seed": seed, "n_calls": 11 if args.quick else n_calls} | settings
            for problem in problems
            for rule in rules
            for seed in range(1 if args.quick else n_seeds)
        ]
        return runner.run("cg-paper", measure, wanted, args)

    def sweep(name: str, values: Iterable[float], rules: Iterable[str]) -> pd.DataFrame:
        runs = pd.concat(
            run(PAPER, rules, 60, n_seeds=2 * args.seeds // 3, clustering="kmeans", **{name: value}) for value in values
        )
        return runs.pivot_table("final", name, "rule", stats.gmean, sort=False)

    runs = pd.concat([run(PAPER, RULES, 60), run(args.models, RULES, 30, n_seeds=2 * args.seeds // 3)])
    runner.show("Median final regret or loss", against_gp_ucb(runs))
    spikes = run(["spike"], RULES, 200, clustering="kmeans")
    runner.show(
        "Runs of 200 that find the deeper spike", (spikes.final <= FLOOR).groupby(spikes.rule).agg(["sum", "size"])
    )
    tables = {
        "clusters": sweep("n_clusters", [2, 3, 5, 10], list(RULES)[1:]),
        "divisor of κ": sweep("divisor", [2, 5, 10], RULES),
    }
    for name, table in tables.items():
        runner.show(f"Geometric mean regret by {name}", table)
    if args.figures:
        args.figures.mkdir(parents=True, exist_ok=True)
        draw_convergence(runs, args.figures / "cg-convergence.png")
        draw_settings(tables, args.figures / "cg-settings.png")


if __name__ == "__main__":
    main()

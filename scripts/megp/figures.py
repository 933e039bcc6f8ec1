"""Figures 3 to 5 (illustrations), 6 to 8 (curves by generation) and 10 (beside SRBench's published results)."""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn import decomposition, manifold

from .. import datasets, runner, scoreboard
from .descriptors import BetaVAE
from .tables import SMALL_SETS, TABLE_2, fitted


def illustrations(args: argparse.Namespace) -> Figure:
    """Each row maps made-up residuals, whose origin is the target, in four ways."""
    rng = np.random.default_rng(0)
    cosine, plain = partial(decomposition.KernelPCA, 2, kernel="cosine"), decomposition.PCA(2)
    figure = Figure((11, 8), layout="constrained")
    panels = iter(figure.subplots(3, 4, subplot_kw={"xticks": [], "yticks": []}).ravel())

    def draw(colours: np.ndarray, views: dict[str, np.ndarray], palette: str = "viridis") -> None:
        for title, points in views.items():
            panel = next(panels)
            panel.scatter(*points[:, :2].T, c=colours, s=8, cmap=palette)
            panel.set_title(title, fontsize=9)

    good, bad = rng.normal(size=(200, 3)), rng.normal(size=(40, 3)) * 3 + [14, 8, 0]
    both = np.vstack([good, bad])
    methods = {"PCA": plain, "cosine KPCA": cosine(), "Isomap": manifold.Isomap(n_neighbors=45)}
    views = {name: method.fit_transform(both) for name, method in methods.items()}
    draw(np.arange(240) < 200, {"3: good (yellow) and bad individuals": both} | views)

    many, few = rng.normal(size=(200, 3)) * [0.5, 1, 1] + [1.5, 0, 0], rng.normal(size=(5, 3)) * 0.4 - [1.2, 0, 0]
    both = np.vstack([many, few])
    mirrored = 0.1 * np.vstack([both, -both])
    views = {
        "cosine KPCA on the population": cosine().fit_transform(both),
        "cosine KPCA on references": cosine().fit(mirrored).transform(both),
        "PCA on references": plain.fit(mirrored).transform(both),
    }
    draw(np.arange(205) < 200, {"4: many too high (yellow), few too low": both} | views)

    angles = rng.uniform(0, 2 * np.pi, 200)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) * 10
    learner = BetaVAE(beta=1.0, epochs=300) if "vae" in args.methods else plain
    views = {
        f"{type(learner).__name__} on references": learner.fit(0.1 * ring).transform(ring),
        f"{type(learner).__name__} on the population": learner.fit(ring).transform(ring),
        "cosine KPCA on references": cosine().fit(0.1 * ring).transform(ring),
    }
    draw(angles, {"5: a ring ten times as wide as its references": ring} | views, "twilight")
    return figure


def at_generation(dataset: str, method: str, run: int, generation: int, data_dir: str) -> runner.Task:
    """A run is the same up to wherever it stops, so a shorter one shows a longer one's past."""
    model, score = fitted(dataset, method, run, data_dir, generations=generation)
    fitness, diversity = 1 - model.history_["mean_loss"][-1], model.history_["diversity"][-1]
    return {"6: test R²": score, "7: elites' mean leave-one-out R²": fitness, "8: mean negative cosine": diversity}


def curves(args: argparse.Namespace) -> Figure:
    names, runs, stops = (["generated-1"], 1, [0, 2]) if args.quick else (SMALL_SETS[2::3], 3, [0, 3, 10, 25, 50])
    tasks = [
        {"dataset": name, "method": method, "run": run, "generation": stop}
        for method in args.methods
        if method in TABLE_2
        for name in names
        for run in range(runs)
        for stop in stops
    ]
    table = runner.run("megp-curves", partial(at_generation, data_dir=str(args.data_dir)), tasks, args)
    means = table.drop(columns="run").groupby(["dataset", "generation", "method"]).mean()
    runner.show("At the last generation", means.xs(stops[-1], level="generation"))
    figure = Figure((11, 3 * len(names)), layout="constrained")
    for name, panels in zip(names, figure.subplots(len(names), 3, squeeze=False), strict=True):
        for column, panel in zip(means, panels, strict=True):
            means.loc[name, column].unstack().plot(ax=panel, title=f"{column}\n{name}", legend=False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
    return figure


def srbench(args: argparse.Namespace) -> Figure:
    sets = datasets.catalogue(args.quick).query("group != 'classification'")
    runs = pd.concat([scoreboard.results(scoreboard.regress, method, sets, args) for method in ("paper", "fastmegp")])
    scores = runs.pivot_table("r2", "dataset", "method", "median").rename(columns={"paper": "from_paper()"})
    if args.srbench:
        scores = scores.join(scoreboard.published(args.srbench))
    figure = Figure((11, 6), layout="constrained")
    for panel, (group, part) in zip(figure.subplots(1, 2), scores.groupby(sets.group), strict=True):
        part = part[part.mean().sort_values().index]
        panel.boxplot([part[name].dropna() for name in part], orientation="horizontal", showfliers=False)
        panel.plot(part.mean(), range(1, part.shape[1] + 1), "r.")
        panel.set(
            title=f"10: {group}", xlim=(0, 1), yticklabels=list(part), xlabel="median test R² by set; mean in red"
        )
    return figure

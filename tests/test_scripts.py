"""The experiments' quick modes, and the runner that they share."""

import argparse
import runpy
import shlex
import sys

import numpy as np
import pandas as pd
import pytest
import sympy

from scripts import judge, runner
from scripts.megp import tables

# For each command: the start of a table's title, one of its columns, and the range that the column must lie in.
QUICK = {
    "scoreboard --methods fastmegp paper histgb": ("r2", "friedman, held out", 0.9, 1),
    "series --methods fastmegp": ("Mean absolute error", "fastmegp", 0, 1.5),
    "targets --parts counts unscaled --methods fastmegp glm": ("Mean test R²", "r2", 0.8, 1),
    "raw_tables --methods fastmegp": ("Mean test R²", "fastmegp", 0.85, 1),
    "features --methods fastmegp": ("Test R²", "fastmegp", 0.8, 1),
    "engine authors threads": ("authors", "r2", 0.9, 1),
    "formulas --parts real threads share": ("Means over all", "r2", 0.5, 1),
    "laws --effort 0.02 --noise 0 0.01": ("Of 1 laws", "recovered", 1, 1),
    "optimizer.ablation": ("60 evaluations", "ratio", 1e-6, 1e6),
    "optimizer.paper --models 'logistic regression'": ("Geometric mean regret by clusters", "cg-gpucb2", 1e-6, 2),
    "megp tables --methods kpca-cosine+ kpca-cosine pca best-100": ("Table 2", "mean gain in median R²", -0.2, 0.2),
    "intervals": ("Each table", "covered", 0.8, 1),
    "breadth": ("Ctrl-C", "longest wait", 0, np.inf),
    "monotonic": ("Mean test error", "violations", 0, 0),
    "nist --parts templates": ("With the certified", "passed", 1, 1),
    "explanations": ("CPU seconds", "fastmegp", 0, np.inf),
    "megp defaults": ("Gain in median", ("mean", "real"), -0.1, 0.1),
    "megp illustrations curves srbench --methods kpca-cosine+ pca": ("At the last", "6: test R²", 0.6, 1),
}


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@pytest.mark.parametrize("command", QUICK)
def test_quick_mode_gives_sound_figures(command, tmp_path, monkeypatch):
    if command == "breadth" and sys.platform != "linux":
        pytest.skip("reads memory from /proc")
    if command == "intervals":
        pytest.importorskip("mapie")
    (module, *options), shown = shlex.split(command), {}
    monkeypatch.setattr(sys, "argv", [module, *options, "--quick", "--results", str(tmp_path)])
    monkeypatch.setattr(runner, "show", shown.__setitem__)
    runpy.run_module(f"scripts.{module}", run_name="__main__")
    start, column, low, high = QUICK[command]
    figures = next(table for title, table in shown.items() if title.startswith(start))[column].dropna()
    assert len(figures) and figures.between(low, high).all(), figures


def options(folder, scheduler=None):
    return argparse.Namespace(results=folder, jobs=1, quick=True, scheduler=scheduler, data_dir="unused", whole=False)


def test_an_interrupted_run_resumes(tmp_path):
    seen = []

    def measure(x):
        seen.append(x)
        if len(seen) == 3:
            raise KeyboardInterrupt
        return {"y": x * x}

    tasks = [{"x": x} for x in range(4)]
    with pytest.raises(KeyboardInterrupt):
        runner.run("squares", measure, tasks, options(tmp_path))
    assert runner.run("squares", measure, tasks, options(tmp_path)).y.tolist() == [0, 1, 4, 9]
    assert seen == [0, 1, 2, 2, 3]


def test_results_of_other_code_are_not_reused(tmp_path, monkeypatch):
    for folder in "scripts", "fastmegp":
        (tmp_path / folder).mkdir()
    monkeypatch.setattr(runner, "ROOT", tmp_path)
    monkeypatch.setattr(runner, "code_version", runner.code_version.__wrapped__)

    def figures(version):
        tasks = [{"method": "fastmegp"}, {"method": "numpy"}]
        return runner.run("race", lambda method: {"y": version}, tasks, options(tmp_path)).y.tolist()

    assert figures(1) == figures(2) == [1, 1]
    (tmp_path / "fastmegp" / "kernel.py").write_text("faster = True")
    assert figures(3) == [3, 1]
    (tmp_path / "scripts" / "race.py").write_text("rows = 10")
    assert figures(4) == [4, 4]


def test_a_dask_cluster_gives_the_serial_results(tmp_path):
    distributed = pytest.importorskip("distributed")
    serial = tables.scores("kpca-cosine+", options(tmp_path / "serial"))
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        spread = tables.scores("kpca-cosine+", options(tmp_path / "dask", cluster.scheduler_address))
    pd.testing.assert_frame_equal(spread, serial, check_exact=True)


def test_tallies_count_significant_differences():
    base = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)))
    tally = tables.compare(base + [3, 3, 0.01, -3], base)
    assert (tally["better"], tally["similar"], tally["worse"], tally["splits won"]) == (2, 1, 1, 0.75)


def test_each_protocol_lies_within_the_larger_ones(monkeypatch):
    names = [*tables.SMALL_SETS, *map(str, range(100))]
    catalogue = pd.DataFrame({"group": "real", "rows": np.arange(108) * 20}, names)
    monkeypatch.setattr(tables.datasets, "catalogue", lambda quick: catalogue)
    args = argparse.Namespace(quick=False, whole=False)
    (small, few), (middle, many), (whole, _) = (tables.protocol(name, args) for name in ("tsne", "vae", "pca"))
    assert set(small) < set(middle) < set(whole)
    assert [len(set(sets)) for sets in (small, middle, whole)] == [8, 24, 108] and (few, many) == (10, 30)


@pytest.mark.parametrize(
    ("formula", "verdict"),
    [
        ("0.998*a*b/(c + 1.003)", True),
        ("a*b/(c + 1) + 0.001*c", False),
        ("a**1.01*b/(c + 1)", False),
        ("0.62*a*b/c**0.62", False),
        ("3.0*a*b/(c + 1)", False),
    ],
)
def test_the_judge_takes_only_the_law_itself(formula, verdict):
    law = {"formula": "a*b/(c + 1)", "ranges": dict.fromkeys("abc", (1, 3))}
    assert judge.is_law(sympy.sympify(formula), law) is verdict

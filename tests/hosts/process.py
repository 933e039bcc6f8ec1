"""Running a test's body as a program of its own. Bodies import the package themselves, when they mean to."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
PATIENCE = 600  # seconds after which a program counts as hung


def run(body, *arguments, before=ROOT, **environment):
    """Call `body` in a fresh interpreter, which must end well, and return what it printed.

    Packages in the folder `before` are found first. A variable given as None is unset.
    """
    code = f"from {body.__module__} import {body.__name__}; {body.__name__}(*{arguments!r})"
    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(before), str(ROOT)])} | environment
    done = subprocess.run(
        [sys.executable, "-P", "-X", "faulthandler", "-c", code],
        env={name: str(value) for name, value in variables.items() if value is not None},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=PATIENCE,
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done.stdout.strip()


def table(rows, seed=0):
    X = np.random.default_rng(seed).random((rows, 4))
    return X, X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + 0.5 * np.sin(1e4 * X[:, 3])


def everything(seed):
    """Use every kind of threading that the package has, and return the results as one array."""
    from fastmegp import MEGPRegressor, minimize

    X, y = table(300, seed)
    folds = MEGPRegressor(generations=3, n_jobs=-1, random_state=seed).fit(X, y)
    single = MEGPRegressor.from_paper(generations=6, n_jobs=-1, random_state=seed).fit(X, y)  # threads share a run
    new = table(30_000)[0]
    best = minimize(np.linalg.norm, [(-1, 1)] * 2, n_calls=12, random_state=seed).x
    return np.concatenate([folds.predict(new), single.predict(new), best])

import gzip
import os
import sys
from pathlib import Path

import numpy as np
import pytest

from .process import run, table

HEADROOM = 2**30


def pass_each_limit(folder):
    import resource

    import pandas as pd

    from fastmegp import Categorical, MEGPClassifier, MEGPRegressor, Optimizer, load
    from fastmegp.cli import main

    os.chdir(folder)
    X, y = table(30_000)
    model = MEGPRegressor(generations=1, n_jobs=1).fit(X[:50], y[:50])
    with open("huge.json", "wb") as file:
        file.truncate(4 * HEADROOM)  # sparse
    Path("huge.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2**22) * 256)
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + HEADROOM,) * 2)

    for shape, unit in [((20_000, 20_001), "columns"), ((10**8 + 1, 4), "rows"), ((10**6, 10**4), "cells")]:
        view = np.broadcast_to(np.int8(1), shape)
        for given in (view, pd.DataFrame(view, copy=False)):
            with pytest.raises(ValueError, match=f"{unit}, and the limit"):
                MEGPRegressor().fit(given, view[:, 0])
            with pytest.raises(ValueError, match=f"{unit}, and the limit"):
                model.predict(given)
    for name in ("population_size", "generations", "n_trees", "max_depth", "init_depth", "grid_size", "n_folds"):
        with pytest.raises(ValueError, match=f"{name} must be a whole number from"):
            MEGPRegressor(**{name: 10**9}).fit(X, y)
    for rows, settings in [
        (30_000, {"population_size": 100_000, "grid_size": 100}),
        (30_000, {"n_trees": 1000, "n_folds": 100}),
        (100, {"population_size": 100_000, "descriptor": "kpca-rbf"}),
    ]:
        with pytest.raises(ValueError, match="GB"):
            MEGPRegressor.from_paper(**settings).fit(X[:rows], y[:rows])
    with pytest.raises(ValueError, match="from 2 to 200"):
        MEGPClassifier().fit(X, np.arange(len(X)) // 3)
    for read in (load, Optimizer.load):
        with pytest.raises(ValueError, match="larger than the limit"):
            read("huge.json")
    for name in ("huge.json", "huge.csv.gz"):
        assert main(["fit", name, "--target", "y"]) == 1
    with pytest.raises(ValueError, match="200"):
        Optimizer([(0, 1)] * 100_000)
    with pytest.raises(ValueError, match="1,?000"):
        Categorical(list(range(100_000)))
    with pytest.raises(ValueError, match="1,?000"):
        Optimizer([(0, 1)]).ask(10**9)

    # The final heads take a large archive in parts.
    wide = {"population_size": 3000, "grid_size": 100, "n_trees": 40, "generations": 0, "n_jobs": 1}
    assert len(MEGPRegressor.from_paper(random_state=0, **wide).fit(X[:100], y[:100]).model_.trees) > 9000
    # Too many levels are no error: the rarest are not kept.
    X, y = table(60_000)
    frame = pd.DataFrame({"x": X[:, 0], "code": (np.arange(len(X)) // 5).astype(str)})
    print(len(MEGPRegressor(generations=0, n_trees=4, n_jobs=1).fit(frame, y).model_.inputs[1].levels))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_past_each_limit_comes_a_refusal_and_not_exhausted_memory(tmp_path):
    assert run(pass_each_limit, str(tmp_path)) == "10000"

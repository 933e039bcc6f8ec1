"""Time and peak memory of the public calls and commands, at a usual size and at ten times it; and Ctrl-C's delay."""

import gc
import io
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import fastmegp
from fastmegp.cli import main as cli

from . import measures, runner

Note = Callable[[str, Callable[[], Any]], Any]

BRIEF = 5  # generations of every fit but the regressor's, whose search the others share
PRESSES = 10
STARTS = {
    "import fastmegp": "import fastmegp",
    "import the optimiser": "from fastmegp import minimize",
    "import an estimator": "from fastmegp import MEGPRegressor",
    "import and minimize": "import fastmegp; fastmegp.minimize(sum, [(0, 1)], 10)",
    "import and fit": "import fastmegp; fastmegp.MEGPRegressor().fit([[i] for i in range(30)], range(30))",
}
# Rows, columns and settings. Few generations leave more of the presses for a fit's other stages.
INTERRUPTED: dict[str, tuple[int, int, dict[str, Any]]] = {
    "defaults, 1,000,000 x 20": (1_000_000, 20, {"generations": 10}),
    "defaults, 500 x 10,000": (500, 10_000, {}),
    "paper, 1,000,000 x 10": (1_000_000, 10, {"variation": "blind", "n_folds": 1, "generations": 1}),
    "paper on five folds, 100,000 x 10": (100_000, 10, {"variation": "blind", "generations": 1}),
}


def table(shape: str, scale: float) -> tuple[pd.DataFrame, np.ndarray]:
    """Wide tables grow in columns, and the others in rows; categories gain levels with them."""
    rows, columns = {"small": (100, 6), "tall": (3000, 8), "wide": (200, 100), "categories": (1000, 5)}[shape]
    rows, columns = (rows, round(columns * scale)) if shape == "wide" else (round(rows * scale), columns)
    X, y = measures.generated(rows, columns, seed=7)
    frame, rng = pd.DataFrame(X).add_prefix("x"), np.random.default_rng(7)
    for i, levels in enumerate([3, 8, 12, rows // 50 + 2, rows // 20, rows // 5] if shape == "categories" else []):
        codes = rng.integers(levels, size=rows)
        frame[f"c{i}"], y = [f"level {code}" for code in codes], y + rng.normal(size=levels)[codes]
    return frame, y


def command(line: str) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as remarks:
        if cli(line.split()):
            raise RuntimeError(remarks.getvalue())


def table_calls(note: Note, shape: str, scale: float) -> None:
    X, y = table(shape, scale)
    model = note("fit", lambda: fastmegp.MEGPRegressor(random_state=0).fit(X, y))
    note("predict", lambda: model.predict(X))
    note("predict one row", partial(model.predict, X[:1]))
    note("predict_interval", lambda: model.predict_interval(X))
    note("explain", lambda: model.explain(X))
    note("formula", lambda: (str(f := model.formula()), f.latex(), f.sympy(), f.predict(X), f.export("c")))
    for language in ("python", "c", "sql"):
        note(f"export {language}", partial(model.export, language))
    note("save", lambda: model.save("model.json"))
    note("load", lambda: fastmegp.load("model.json"))
    note("pickle and back", lambda: pickle.loads(pickle.dumps(model)))
    labels = np.digitize(y, np.quantile(y, [0.3, 0.7]))
    brief = {"generations": BRIEF, "random_state": 0}
    classifier = note("classifier fit", lambda: fastmegp.MEGPClassifier(**brief).fit(X, labels))
    note("predict_proba", lambda: classifier.predict_proba(X))
    note("classifier explain", lambda: classifier.explain(X))
    transformer = note("transformer fit", lambda: fastmegp.MEGPTransformer(**brief).fit(X, y))
    note("transform", lambda: transformer.transform(X))
    X.assign(y=y).to_csv("data.csv", index=False, float_format="%.6g")
    for line in [
        f"fit data.csv --target y --generations {BRIEF} --output fitted.json",
        "predict model.json data.csv --output new.csv",
        "show model.json",
        "export model.json --output model.c",
    ]:
        note(f"fastmegp {line.split()[0]}", partial(command, line))


def optimiser_calls(note: Note, shape: str, scale: float) -> None:
    from sklearn.linear_model import Ridge

    trials, space = round(30 * scale), [(-1.0, 2.0)] * 6
    result = note("minimize", lambda: fastmegp.minimize(np.linalg.norm, space, n_calls=trials, random_state=0))
    optimizer = fastmegp.Optimizer(space, random_state=0)
    for x in np.random.default_rng(0).uniform(-1, 2, (trials, len(space))):
        optimizer.tell(x, np.linalg.norm(x))
    note("ask", optimizer.ask)
    note("tell", lambda: optimizer.tell(result.x, result.fun))
    note("ask for 8", lambda: optimizer.ask(8))
    note("recommend", optimizer.recommend)
    note("save", lambda: optimizer.save("campaign.json"))
    note("load", lambda: fastmegp.Optimizer.load("campaign.json"))
    note("pickle and back", lambda: pickle.loads(pickle.dumps(optimizer)))
    for action in ("ask", "status"):
        note(f"fastmegp campaign {action}", partial(command, f"campaign {action} campaign.json"))
    alphas = {"alpha": fastmegp.Real(1e-3, 1e3, log=True)}
    search = fastmegp.CGGPUCBSearchCV(Ridge(), alphas, n_iter=trials // 3, cv=3, random_state=0)
    note("search", lambda: search.fit(*measures.generated(200, 6)))


def formula_calls(note: Note, shape: str, scale: float) -> None:
    X, y = table("tall", scale / 3)
    fit = partial(fastmegp.SymbolicRegressor, random_state=0)
    law = note("fit", lambda: fit(effort=min(scale, 1) ** 4).fit(X, y))
    for call in ("predict", "predict_interval", "explain"):
        note(call, partial(getattr(law, call), X))
    note("export with intervals", lambda: law.export("c", coverage=0.9))
    known = "a * sin(k * x0 * x1) + b * (x2 - c)**2 + d * x3"
    note("template", lambda: fit(template=f"{known} + e0").fit(X, y))
    note("template with a part to find", lambda: fit(template=f"{known} + f(x4)", effort=0.1).fit(X, y))


def target_calls(note: Note, shape: str, scale: float) -> None:
    X, y = table("tall", scale / 3)
    fit, rng = partial(fastmegp.MEGPRegressor, random_state=0), np.random.default_rng(0)
    model = note("squared error", lambda: fit(loss="squared_error").fit(X, y))
    note("outside_range", lambda: model.outside_range(X))
    note("export with intervals", lambda: model.export("c", coverage=0.9))
    note("explain against 20 rows", lambda: model.explain(X, reference=X[:20]))
    X.to_csv("data.csv", index=False, float_format="%.6g")
    model.save("model.json")
    note("fastmegp predict --explain", partial(command, "predict model.json data.csv --explain --output new.csv"))
    for loss, target in {"huber": y, "poisson": rng.poisson(np.exp(y / 8)), "gamma": np.exp(y / 8)}.items():
        note(loss, partial(fit(loss=loss).fit, X, target))
    note("monotonic", lambda: fit(monotonic_cst={"x3": 1, "x4": 1}).fit(X, y))
    both = note("two targets", lambda: fit().fit(X, np.column_stack([y, y * X.x5])))
    note("predict two targets", lambda: both.predict(X))
    dated = X.assign(when=pd.date_range("2020-01-01", periods=len(X), freq="h"))
    hours = np.arange(len(X))
    series = note("dates", lambda: fit().fit(dated, y + hours / len(X) * 9 + 5 * np.sin(hours * np.pi / 12)))
    for call in ("predict_interval", "explain"):
        note(f"{call} with dates", partial(getattr(series, call), dated))


def goal_calls(note: Note, shape: str, scale: float) -> None:
    names, rng = list("abcdef"), np.random.default_rng(0)
    space = {name: fastmegp.Real(0, 1) for name in names}
    points = pd.DataFrame(rng.dirichlet(np.ones(len(names)), round(30 * scale)), columns=names)
    listed = pd.DataFrame(rng.random((round(1000 * scale), len(names))), columns=names)
    setups: dict[str, dict[str, Any]] = {
        "a mixture": {"constraints": [f"{' + '.join(names)} == 1"], "objectives": {"a": "min"}},
        "candidates": {"candidates": pd.concat([points, listed], ignore_index=True), "objectives": {"a": "min"}},
        "a limit": {"objectives": {"a": "min"}, "limits": {"b": (None, 0.7)}},
        "two objectives": {"objectives": dict.fromkeys("ab", "min")},
        "four objectives": {"objectives": dict.fromkeys("abcd", "min")},
    }
    for title, setup in setups.items():
        optimizer = fastmegp.Optimizer(space, random_state=0, **setup)
        outputs = [*setup["objectives"], *setup.get("limits", ())]
        # Each output is the squared distance from a corner of its own.
        readings = pd.DataFrame({name: (points**2).sum(axis=1) - 2 * points[name] + 1 for name in outputs})
        optimizer.tell_many(zip(points.to_dict("records"), readings.to_dict("records"), strict=True))
        note(f"ask with {title}", optimizer.ask)
        note(f"ask for 8 with {title}", partial(optimizer.ask, 8))


GROUPS = {"optimiser": optimiser_calls, "goals": goal_calls, "formulas": formula_calls, "targets": target_calls}
SHAPES = ["small", "tall", "wide", "categories", *GROUPS]


def costs(shape: str, scale: float) -> runner.Task:
    """Make each call on a tiny input, so that imports and kernels are loaded, and then measure it."""
    found: runner.Task = {}

    def note(name: str, call: Callable[[], Any]) -> Any:
        gc.collect()  # or an earlier call's garbage could cost this one 0.1 s
        result, *found[name] = measures.peak_megabytes(call)
        return result

    calls = GROUPS.get(shape, table_calls)
    for arguments in [("small", 0.4), (shape, scale)]:
        with TemporaryDirectory() as folder, chdir(folder):
            calls(note, *arguments)
    return {"costs": found}


def start(name: str) -> runner.Task:
    report = "print(int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) * 1024 / 1e6)"
    peak, seconds = runner.timed(measures.in_process, "-c", f"{STARTS[name]}; {report}")
    return {"seconds": seconds, "peak MB": peak}


def delay(call: Callable[[], Any], after: float) -> float:
    """Return the seconds from a Ctrl-C, `after` seconds into the call, until the caller has control again."""
    timer = threading.Timer(after, os.kill, [os.getpid(), signal.SIGINT])
    pressed = time.perf_counter() + after
    try:
        timer.start()
        call()
        timer.cancel()
        timer.join()
    except KeyboardInterrupt:
        return time.perf_counter() - pressed
    return np.nan  # The call ended first.


def interrupted(case: str, quick: bool) -> runner.Task:
    """Time a fit, and then press Ctrl-C at even spaces through repeats of it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rows, columns, settings = INTERRUPTED[case]
    fastmegp.MEGPRegressor(**settings).fit(*measures.generated(300, 5))
    data = measures.generated(1000 if quick else rows, columns)
    fit = partial(fastmegp.MEGPRegressor(random_state=0, **settings).fit, *data)
    seconds = runner.timed(fit)[1]
    waits = pd.Series([delay(fit, seconds * (i + 0.5) / PRESSES) for i in range(PRESSES)])
    return {"fit seconds": seconds, "presses": int(waits.count()), "longest wait": waits.max()}


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("parts", nargs="*", default=["calls", "start", "interrupt"], help="calls, start, interrupt")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES, help="the groups of calls")
    args = parser.parse_args()
    if "calls" in args.parts:
        shapes = ["small", "optimiser"] if args.quick else args.shapes
        tasks = [{"shape": shape, "scale": scale} for shape in shapes for scale in ([1] if args.quick else [1, 10])]
        runs = runner.run("breadth-calls", partial(measures.isolated, costs), tasks, args)
        for shape, group in runs.groupby("shape", sort=False):
            sizes = {f"x{run.scale}": pd.DataFrame(run.costs, ["seconds", "MB"]).T for run in group.itertuples()}
            runner.show(str(shape), pd.concat(sizes, axis=1))
    if "start" in args.parts:
        tasks = [{"name": name} for name in list(STARTS)[: 2 if args.quick else None]]
        runner.show("A new process, with a warm cache", runner.run("breadth-start", start, tasks, args))
    if "interrupt" in args.parts:
        cases = list(INTERRUPTED)[: 1 if args.quick else None]
        tasks = [{"case": case, "quick": args.quick} for case in cases]
        runner.show("Ctrl-C", runner.run("breadth-interrupt", partial(measures.isolated, interrupted), tasks, args))


if __name__ == "__main__":
    main()

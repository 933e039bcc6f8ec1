"""Short formulas beside pyoperon's: accuracy on the small real sets, physics laws, and what the front costs."""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from . import datasets, methods, runner, scoreboard

# Each law, and the range of each of its variables. None of them was used in tuning.
LAWS = {
    "kinetic energy": ("0.5*m*v**2", {"m": (1, 3), "v": (5, 15)}),
    "gravitation": ("6.674e-11*M*m/r**2", {"M": (2e24, 6e24), "m": (500, 1500), "r": (7e6, 1.4e7)}),
    "ideal gas": ("8.314*n*T/V", {"n": (1, 3), "T": (250, 400), "V": (0.02, 0.06)}),
    "pendulum": ("6.283185*sqrt(L/g)", {"L": (0.5, 1.5), "g": (4, 12)}),
    "Kepler's third": ("6.283185*sqrt(a**3/(6.674e-11*M))", {"a": (1e11, 3e11), "M": (1e30, 3e30)}),
    "projectile range": ("v**2*sin(2*t)/g", {"v": (10, 30), "t": (0.3, 1.2), "g": (4, 12)}),
    "thin lens": ("u*v/(u + v)", {"u": (0.1, 0.3), "v": (0.2, 0.6)}),
    "radioactive decay": ("N*exp(-t/tau)", {"N": (500, 1500), "t": (2, 10), "tau": (3, 8)}),
    "Stefan-Boltzmann": ("5.67e-8*e*A*T**4", {"e": (0.3, 0.85), "A": (1, 3), "T": (300, 600)}),
    "Poiseuille": ("0.3927*r**4*p/(eta*L)", {"r": (1e-3, 2e-3), "p": (100, 300), "eta": (1e-3, 2e-3), "L": (1, 2)}),
    "uniform acceleration": ("u*t + 0.5*a*t**2", {"u": (3, 9), "t": (2, 6), "a": (1, 3)}),
    "magnetic force": ("q*v*B*sin(t)", {"q": (1e-6, 3e-6), "v": (100, 300), "B": (0.5, 1.5), "t": (0.5, 2.5)}),
    "relativistic mass": ("m/sqrt(1 - v**2/9e16)", {"m": (1, 3), "v": (6e7, 2.3e8)}),
    "Doppler shift": ("f*c/(c - v)", {"f": (300, 900), "c": (320, 360), "v": (30, 130)}),
    "impedance": ("sqrt(R**2 + w**2*L**2)", {"R": (20, 60), "w": (200, 600), "L": (0.05, 0.15)}),
    "isothermal work": ("8.314*n*T*log(W/V)", {"n": (1, 3), "T": (250, 400), "V": (1, 3), "W": (4, 10)}),
    "Malus": ("I*cos(t)**2", {"I": (50, 150), "t": (0.3, 1.3)}),
    "Bernoulli": ("p + 0.5*rho*v**2 + 9.81*rho*h", {"p": (9e4, 1.3e5), "rho": (700, 1300), "v": (3, 9), "h": (1, 3)}),
    "Carnot work": ("Q*(1 - Tc/Th)", {"Q": (500, 1500), "Tc": (250, 330), "Th": (450, 800)}),
    "charging capacitor": ("V*(1 - exp(-t/(R*C)))", {"V": (4, 12), "t": (1, 3), "R": (1e3, 3e3), "C": (5e-4, 1.5e-3)}),
}
TIMED = ("192_vineyard", "561_cpu", "547_no2", "1028_SWD")  # 39 to 750 training rows


def sample(law: str, rows: int, widen: float, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Draw inputs uniformly from ranges widened about their middles, and return them with the law's values."""
    text, ranges = LAWS[law]
    X = pd.DataFrame({k: (a + b + widen * (b - a) * rng.uniform(-1, 1, rows)) / 2 for k, (a, b) in ranges.items()})
    return X, X.eval(text).to_numpy()


def score(y: np.ndarray, predicted: np.ndarray) -> float:
    """R², with a prediction that is not finite counted as 0, as the scoreboard does."""
    return r2_score(y, np.nan_to_num(predicted.astype(np.float64), posinf=0, neginf=0))


def real(dataset: str, seed: int, data_dir: str) -> runner.Task:
    X, X_test, y, y_test = datasets.split(dataset, seed, data_dir)
    model = methods.regressor("fastmegp", seed, 1).fit(X, y)
    formula = model.formula(max_terms=5)
    result = {"r2": score(y_test, formula.predict(X_test)), "nodes": formula.size, "terms": formula.n_terms}
    return result | {"cv_score": formula.cv_score, "ensemble_r2": model.score(X_test, y_test)}


def discover(law: str, method: str, seed: int) -> runner.Task:
    rng = np.random.default_rng([seed, list(LAWS).index(law)])
    (X, y), (X_test, y_test) = sample(law, 500, 1.0, rng), sample(law, 2000, 1.5, rng)
    y = y + rng.normal(0, 0.01 * y.std(), len(y))
    if method == "fastmegp":
        formula = methods.regressor(method, seed, 1).fit(X, y).formula(max_terms=5)
        return {"r2": score(y_test, formula.predict(X_test)), "nodes": formula.size, "formula": str(formula)}
    # pyoperon works in single precision, so it gets every column scaled to about 1, but not shifted.
    scales, scale = X.abs().mean().to_numpy(), abs(y).mean()
    X, X_test, y = X.to_numpy() / scales, X_test.to_numpy() / scales, y / scale
    model = methods.operon(X, y, seed, 1, symbols="div,square,sqrt,exp,log,sin,cos")
    # It is told the true noise level, and may use all its evaluations however busy the machine is.
    model.set_params(uncertainty=[0.01 * y.std()]).fit(X, y)
    return {"r2": score(y_test, model.predict(X_test) * scale), "nodes": int(model.stats_["model_length"])}


def race(dataset: str, method: str, data_dir: str) -> runner.Task:
    """Time one whole fit on one thread."""
    X, _, y, _ = datasets.split(dataset, datasets.SEEDS[0], data_dir)
    if method == "pyoperon":
        return {"seconds": runner.timed(methods.operon(X, y, datasets.SEEDS[0], 1).fit, X, y)[1]}
    return {"seconds": runner.timed(methods.regressor(method, datasets.SEEDS[0], 1).fit, X, y, repeats=3)[1]}


def cost(dataset: str, method: str, threads: int, data_dir: str) -> runner.Task:
    """Time a fit and, for ours, the part of it that builds the front."""
    X, _, y, _ = datasets.split(dataset, datasets.SEEDS[0], data_dir)
    model = methods.regressor(method, datasets.SEEDS[0], threads)
    if method == "catboost":
        return {"seconds": runner.timed(model.fit, X, y)[1]}
    model.fit(X, y)
    return {"seconds": runner.timed(model.fit, X, y)[1], "front_seconds": model.front_time_}


def show_real(names: list[str], args: argparse.Namespace) -> None:
    seeds, folder = datasets.SEEDS[: 1 if args.quick else args.seeds], str(args.data_dir)
    tasks = [{"dataset": name, "seed": seed} for name in names for seed in seeds]
    ours = runner.run("formulas-real", partial(real, data_dir=folder), tasks, args)
    runs = {"formula, first seed": ours[ours.seed == seeds[0]].set_index("dataset")}
    if not args.quick:
        tasks = [{"dataset": name, "method": "pyoperon", "seed": seeds[0]} for name in names]
        peer = runner.run("regress-pyoperon", partial(scoreboard.regress, data_dir=folder), tasks, args)
        runs["pyoperon, first seed"] = peer.set_index("dataset").drop(columns="method")
        ahead = np.sum(runs["formula, first seed"].r2 > peer.r2.to_numpy())
        print(f"\nThe formula is ahead on {ahead} of {len(names)} sets.")
    runs[f"formula, median of {len(seeds)} seeds"] = ours.groupby("dataset").median()
    held_out = datasets.catalogue(args.quick).held_out
    for title, chosen in ("all", names), ("held-out", [name for name in names if held_out[name]]):
        table = pd.DataFrame({label: frame.loc[chosen].drop(columns="seed").mean() for label, frame in runs.items()})
        runner.show(f"Means over {title} {len(chosen)} sets", table.T)


def show_laws(args: argparse.Namespace) -> None:
    laws, runs = list(LAWS)[: 2 if args.quick else None], []
    for method, count in {"fastmegp": 1}.items() if args.quick else {"fastmegp": args.seeds, "pyoperon": 1}.items():
        tasks = [{"law": law, "method": method, "seed": seed} for law in laws for seed in datasets.SEEDS[:count]]
        runs.append(runner.run(f"formulas-laws-{method}", discover, tasks, args))
    table = pd.concat(runs).assign(found=lambda frame: frame.r2 > 0.999)
    first = table[table.seed == datasets.SEEDS[0]].assign(r2=lambda frame: frame.r2.map("{:.5f}".format))
    runner.show("First seed", first.set_index(["law", "method"])[["r2", "nodes", "formula"]].sort_index().fillna(""))
    summary = table.groupby(["method", "seed"], sort=False).agg(
        found=("found", "sum"), median_nodes=("nodes", "median")
    )
    runner.show(f"Laws of {len(laws)} with R² above 0.999 on the wider range", summary)


def show_race(names: list[str], args: argparse.Namespace) -> None:
    table = {}
    for method in ["fastmegp"] if args.quick else ["fastmegp", "pyoperon"]:
        tasks = [{"dataset": name, "method": method} for name in (names if args.quick else TIMED)]
        times = runner.run(f"formulas-race-{method}", partial(race, data_dir=str(args.data_dir)), tasks, args)
        table[method] = times.set_index("dataset").seconds
    runner.show("Seconds for a fit on one thread", pd.DataFrame(table))


def show_cost(names: list[str], args: argparse.Namespace) -> None:
    table = {}
    for method in ["fastmegp"] if args.quick else ["fastmegp", "paper", "catboost"]:
        tasks = [{"dataset": name, "method": method, "threads": args.threads} for name in names]
        times = runner.run(f"formulas-cost-{method}", partial(cost, data_dir=str(args.data_dir)), tasks, args)
        table[method] = times.filter(like="seconds").mean()
        if method != "catboost":
            added = times.front_seconds / (times.seconds - times.front_seconds)
            total = times.front_seconds.sum() / (times.seconds - times.front_seconds).sum()
            table[method] = pd.concat(
                [table[method], pd.Series({"adds": total, "median set": added.median(), "worst set": added.max()})]
            )
    runner.show(f"Mean seconds on {args.threads} threads, and what the front adds to the rest", pd.DataFrame(table).T)


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("--parts", nargs="+", default=["real", "laws", "race", "cost"], help="the last two are timed")
    parser.add_argument("--seeds", type=int, default=10, help="how many of SRBench's seeds our formulas get")
    parser.add_argument("--threads", type=int, default=2, help="for the cost of the front")
    args = parser.parse_args()
    sets = datasets.catalogue(args.quick)
    names = list(
        sets.index[(sets.group != "classification") if args.quick else (sets.group == "real") & (sets.rows < 2000)]
    )
    parts = {
        "real": partial(show_real, names),
        "laws": show_laws,
        "race": partial(show_race, names),
        "cost": partial(show_cost, names),
    }
    for part in args.parts:
        parts[part](args)


if __name__ == "__main__":
    main()

"""NIST's Statistical Reference Datasets for nonlinear regression: as templates, and with no template.

Save the 27 .dat files of https://www.itl.nist.gov/div898/strd/nls/nls_main.shtml in one folder, and name it with
--folder. Every third set in alphabetical order is held out: no setting was chosen by its results. For templates
there are two exceptions, which count as tuned on: the bar for relative errors was set with Thurber in view, and the
order of like terms with MGH17.
"""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fastmegp import SymbolicRegressor

from . import runner

HELD_OUT = ("Chwirut1", "ENSO", "Gauss2", "Kirby2", "Lanczos3", "MGH17", "Misra1c", "Rat42", "Thurber")
TUNED_AS_TEMPLATES = ("MGH17", "Thurber")
STARTS = ("start 1", "start 2", "no start")
DIGITS = 4


@dataclass(frozen=True)
class Reference:
    template: str
    X: pd.DataFrame
    y: np.ndarray
    constants: pd.DataFrame  # by name: the two starts, and the certified value and standard error
    residual: float  # the certified sum of squares


def read(path: Path) -> Reference:
    text = path.read_text()
    ((left, right),) = re.findall(r"^\s*(y|log\[y\])\s*=(.*?)\+\s*e\s*$", text, re.DOTALL | re.MULTILINE)
    lines = dict(re.findall(r"^\s*(b\d+) =(.*)$", text, re.MULTILINE))
    constants = pd.DataFrame(np.loadtxt([*lines.values()]), [*lines], [*STARTS[:2], "value", "error"])
    names, *rows = text.rsplit("Data:", 1)[1].splitlines()
    X = pd.DataFrame(np.loadtxt(rows), columns=names.split())
    y = X.pop("y").to_numpy()
    template = " ".join(right.split()).replace("[", "(").replace("]", ")")
    residual = float(re.findall(r"Residual Sum of Squares:\s*(\S+)", text)[0])
    return Reference(template, X, y if left == "y" else np.log(y), constants, residual)


def generated() -> Reference:
    """A straight line for the quick mode, certified by NumPy."""
    x = np.arange(1.0, 21)
    y = 3.3 * x + 7.7 + np.random.default_rng(0).normal(0, 0.1, 20)
    values, covariance = np.polyfit(x, y, 1, cov=True)
    table = {STARTS[0]: 1.0, STARTS[1]: 5.0, "value": values, "error": np.sqrt(np.diag(covariance))}
    residual = float(np.square(y - np.polyval(values, x)).sum())
    return Reference("b1*x + b2", pd.DataFrame({"x": x}), y, pd.DataFrame(table, ["b1", "b2"]), residual)


def load(name: str, folder: Path | None) -> Reference:
    return read(folder / f"{name}.dat") if folder else generated()


def with_template(name: str, start: str, seed: int, folder: Path | None) -> runner.Task:
    """Count the digits in which the worst constant, and the worst standard error, agree with NIST's."""
    known = load(name, folder)
    initial = known.constants[start].to_dict() if start in known.constants else None
    model = SymbolicRegressor(template=known.template, initial=initial, random_state=seed, n_jobs=1)
    seconds = runner.timed(model.fit, known.X, known.y)[1]
    constants = model.formula().constants
    found = np.array([(constants[each].value, constants[each].standard_error) for each in known.constants.index])
    certified = known.constants[["value", "error"]].to_numpy()
    if initial is None:  # Nothing says which of two like terms comes first, or the sign of a width.
        found, certified = (abs(pairs)[np.argsort(abs(pairs[:, 0]))] for pairs in (found, certified))
    values, errors = -np.log10(np.maximum(abs(found / certified - 1).max(axis=0), 1e-11))
    # Lanczos1's residuals are at the limit of double precision, and so are the errors that come from them.
    passed = bool(values >= DIGITS and (errors >= DIGITS or name == "Lanczos1"))
    return {"value digits": values, "error digits": errors, "passed": passed, "seconds": seconds}


def without_template(name: str, seed: int, folder: Path | None) -> runner.Task:
    """Pass a printed formula with nearly the certified residual, at most one constant more, and no needless wave."""
    known, model = load(name, folder), SymbolicRegressor(random_state=seed, n_jobs=1)
    seconds = runner.timed(model.fit, known.X, known.y)[1]
    formula = model.formula()
    ratio = float(np.square(known.y - formula.predict(known.X)).sum() / known.residual)
    extra, wave = len(formula.constants) - len(known.constants), re.search(r"\b(sin|cos)\(", str(formula))
    passed = ratio <= 1.2 and extra <= 1 and (name == "ENSO" or not wave)
    return {"ratio": ratio, "extra constants": extra, "passed": passed, "seconds": seconds, "formula": str(formula)}


def show(title: str, runs: pd.DataFrame, by: list[str], held_out: set[str]) -> None:
    runner.show(title, runs.set_index(["name", *by]))
    runs = runs.assign(sets=np.where(runs.name.isin(held_out), "held out", "used in tuning"))
    totals = pd.concat([runs, runs.assign(sets="all")]).groupby([*by, "sets"])
    table = totals.agg(passed=("passed", "sum"), of=("passed", "size"), seconds=("seconds", "mean"))
    runner.show(f"Passes {title.lower()}", table)


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("--folder", type=Path, help="holds NIST's .dat files")
    parser.add_argument("--parts", nargs="+", default=["templates", "search"], choices=["templates", "search"])
    parser.add_argument("--sets", nargs="+", help="names of the sets to run, in place of all")
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    folder = None if args.quick else args.folder
    files = sorted(path.stem for path in folder.glob("*.dat")) if folder else []
    if not (names := ["line"] if args.quick else [name for name in files if name in (args.sets or files)]):
        parser.error("--folder must name a folder with NIST's .dat files")
    tasks = [{"name": name, "seed": seed} for name in names for seed in range(args.seeds)]
    if "templates" in args.parts:
        each = [task | {"start": start} for task in tasks for start in STARTS]
        runs = runner.run("nist-templates", partial(with_template, folder=folder), each, args)
        show("With the certified model as a template", runs, ["start", "seed"], {*HELD_OUT} - {*TUNED_AS_TEMPLATES})
    if "search" in args.parts:
        runs = runner.run("nist-search", partial(without_template, folder=folder), tasks, args)
        show("With no template", runs, ["seed"], {*HELD_OUT})


if __name__ == "__main__":
    main()

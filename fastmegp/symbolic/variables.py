"""The variables that a formula may read, as the search sees them: numbers of about 1, each with its rules."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..expressions.expression import GAP, OTHER, Expression, leaves_of, number
from ..model.columns import MANY_LEVELS, level_codes
from ..model.selection import forward
from .problem import Problem
from .structure import FORBIDDEN, INPUT, MAX_INPUTS

_SCREENED_ROWS = 2000
_MAX_CATEGORIES = 12
_COVARIATES = 32
_BINS = 8
_MAX_POWER = 6.0
_FAR = 300  # An input that is this many times its range away from 0 is counted from a round number.
_CLOSE = 0.02  # Two such inputs that differ by less than this share are also offered as their difference.


@dataclass(frozen=True, kw_only=True)
class Variable:
    """An input, a flag for its gaps or for one level, a value for each level, or the difference of two close inputs."""

    leaf: Expression
    values: np.ndarray
    input: int
    levels: np.ndarray | None = None  # For a value per level: each row's place in the leaf's pairs, or -1.
    odds: float = 1.0

    @property
    def measured(self) -> bool:
        """Whether it has its input's units, and rises with it."""
        return self.leaf[0] not in ("gap", "lookup")


def variables(problem: Problem) -> list[Variable]:
    """Return at most `MAX_INPUTS` variables, each of which varies."""
    read, found = leaves_of(problem.table, problem.inputs), []
    numeric = [i for i, entry in enumerate(problem.inputs) if entry.levels is None]
    categories = [i for i, entry in enumerate(problem.inputs) if entry.levels]
    if problem.relevance is not None:
        order = np.argsort(-problem.relevance, kind="stable")[:MAX_INPUTS].tolist()
        numeric, categories = ([i for i in kind if i in order] for kind in (numeric, categories))
    gaps = np.isnan(problem.table).any(axis=0)
    for i in numeric:
        for leaf in [("input", i), ("gap", i)][: 1 + gaps[i]]:
            if np.ptp(values := read(leaf)) > 1e-13 * abs(values).max():
                found.append(Variable(leaf=leaf, values=values, input=i))
    if len(found) > MAX_INPUTS:
        found = _most_useful(problem, found)
    absolute = [_counted_from(v, problem.zeros[v.input]) for v in found if v.measured and v.input in problem.zeros]
    found = [*map(_shifted, found), *_differences(problem, found), *absolute]
    found += _categories(problem, categories, found)
    return _most_useful(problem, found) if len(found) > 5 else found


def _shifted(variable: Variable) -> Variable:
    """Count an input that is far from 0 from a round number, since its powers would all look alike."""
    low, width = variable.values.min(), np.ptp(variable.values)
    if abs(low) < _FAR * width:
        return variable
    return _counted_from(variable, round(float(low), -math.ceil(math.log10(width))))


def _counted_from(variable: Variable, origin: float) -> Variable:
    leaf = "-" if origin > 0 else "+", variable.leaf, number(abs(origin))
    return replace(variable, leaf=leaf, values=variable.values - origin)


def _differences(problem: Problem, found: list[Variable]) -> list[Variable]:
    """Such as an end less a start, which the fit could not tell apart by their coefficients."""
    plain = [v for v in found if v.leaf[0] == "input" and v.input not in problem.monotonic]
    if len(plain) < 2:
        return []
    values = np.array([v.values[:64] for v in plain])
    values /= abs(values).max()
    spreads, apart = values.std(axis=1), (values[:, None] - values).std(axis=2)
    far = abs(values.mean(axis=1)) > _FAR * spreads  # as clock times are
    later = values.mean(axis=1)[:, None] - values.mean(axis=1)
    close = np.where(far, later < _CLOSE * abs(values.mean(axis=1)), (apart < 1e-3 * spreads) & (later < spreads))
    pairs = np.argwhere(close & (apart > 0) & (later > apart))[:2]
    return [
        replace(plain[a], leaf=("-", plain[a].leaf, plain[b].leaf), values=plain[a].values - plain[b].values)
        for a, b in pairs
    ]


def _categories(problem: Problem, indices: list[int], numbers: list[Variable]) -> list[Variable]:
    """Give each category a flag for its most telling level and, if it has more than two, a positive value for each.

    The values come from a linear fit, of the target or of its logarithm. The formula that reads them fits them again.
    """
    listed = {}
    for i in indices:
        codes = level_codes(problem.table[:, i], count := len(problem.inputs[i].levels or ()))
        rows = np.bincount(codes, minlength=count + 2)[: count + 1]
        common = np.sort(np.argsort(-rows, kind="stable")[: min(np.count_nonzero(rows), MANY_LEVELS)])
        if rows.max() < len(codes):
            listed[i] = np.where(common == count, GAP, common), (codes == common[:, None])
    if len(listed) > _MAX_CATEGORIES:
        centred = problem.y - problem.y.mean()
        strength = {i: np.sum((flags @ centred) ** 2 / flags.sum(axis=1)) for i, (_, flags) in listed.items()}
        listed = {i: listed[i] for i in sorted(strength, key=lambda i: -strength[i])[:_MAX_CATEGORIES]}
    if not listed:
        return []
    effects, multiplied = _effects(problem, np.vstack([flags for _, flags in listed.values()]), numbers)
    found, read = [], leaves_of(problem.table, problem.inputs)
    for i, (levels, flags) in listed.items():
        shares, effect, effects = flags.mean(axis=1), effects[: len(levels)], effects[len(levels) :]
        effect = effect - shares @ effect / shares.sum()
        best = int(np.argmax(effect if len(levels) == 2 else effect**2 * shares / (1 - shares)))
        unknown = [(level, float(shares[best])) for level in (GAP, OTHER) if level not in levels]
        leaf = "lookup", i, ((int(levels[best]), 1.0), *unknown), 0.0
        found.append(Variable(leaf=leaf, values=read(leaf), input=i))
        if len(levels) > 2 and np.ptp(effect) > 0:
            values = np.exp(effect.clip(-30, 30)) if multiplied else 1 + (effect - effect.min()) / np.ptp(effect)
            pairs = tuple(zip(levels.tolist(), values.tolist(), strict=True))
            leaf = "lookup", i, pairs, float(shares @ values / shares.sum())
            places = np.where(flags.any(axis=0), flags.argmax(axis=0), -1)
            found.append(Variable(leaf=leaf, values=read(leaf), input=i, levels=places))
    return found


def _effects(problem: Problem, flags: np.ndarray, numbers: list[Variable]) -> tuple[np.ndarray, bool]:
    """Return each flag's effect beside the other inputs, and whether effects multiply rather than add."""
    rows, fits = slice(2 * _SCREENED_ROWS), []
    y, root = problem.y[rows] / (abs(problem.y).max() or 1.0), np.sqrt(problem.weights[rows] / problem.weights.mean())
    columns = [v.values[rows] for v in numbers[:_COVARIATES]]
    columns += [np.log(values) for values in columns if values.min() > 0]
    design = np.vstack([flags[:, rows], *map(_standardised, columns), np.full(len(y), 100.0)]) * root
    inverse = np.linalg.inv(design @ design.T + 0.1 * np.eye(len(design)))
    for multiplied in (False, True)[: 1 + (y.min() > 0)]:
        target = np.log(y) if multiplied else y
        slopes = inverse @ (design @ (target * root))
        error = np.log(np.sum((slopes @ design - target * root) ** 2) + 1e-300) / 2
        fits.append((error + (target.mean() if multiplied else 0.0), multiplied, slopes[: len(flags)]))
    _, multiplied, slopes = min(fits, key=lambda fit: fit[0])
    return slopes, multiplied


def _standardised(values: np.ndarray) -> np.ndarray:
    values = values / (abs(values).max(axis=-1, keepdims=True) + 1e-300)
    values = values - values.mean(axis=-1, keepdims=True)
    return values / (values.std(axis=-1, keepdims=True) + 1e-300)


def _most_useful(problem: Problem, found: list[Variable]) -> list[Variable]:
    """Keep the variables that a line would choose, or on which the target's mean or spread depends. Set their odds."""
    values = _standardised(np.array([v.values[:_SCREENED_ROWS] for v in found]))
    y = _standardised(problem.y[:_SCREENED_ROWS])
    if problem.relevance is not None:
        scores = problem.relevance[[v.input for v in found]]
    else:
        order, starts = np.argsort(values, axis=1), np.unique(np.arange(_BINS) * len(y) // _BINS)
        sums = [np.add.reduceat(target[order], starts, axis=1) for target in (y, _standardised(abs(y)) / 2)]
        scores = np.sum(np.square(sums), axis=(0, 2))
    scores = np.sqrt(scores / (scores.max() or 1.0))
    chosen = forward(values, y[:, None], problem.weights[: len(y)], min(len(found) // 3, MAX_INPUTS // 2))
    scores[chosen] = np.maximum(scores[chosen], np.linspace(1, 0.5, len(chosen)))
    kept = np.sort(np.argsort(-scores, kind="stable")[:MAX_INPUTS])
    return [replace(found[i], odds=float(scores[i]) + 4 / len(kept)) for i in kept]


def rules(problem: Problem, found: list[Variable]) -> np.ndarray:
    """Return a `structure.INPUT` for each variable, and a last one for the target."""
    functions, entries = problem.functions, []
    fitted = "pow" in functions or {"exp", "log"} <= functions
    units = np.zeros(len(problem.inputs) + 1)
    if problem.dimensions is not None:
        units = np.nan_to_num(problem.dimensions) @ np.sqrt(np.arange(problem.dimensions.shape[1]) + math.e)
    for variable in found:
        values, levels = variable.values, variable.levels
        low, high = values.min(), values.max()
        flag = levels is not None or not ((values > low) & (values < high)).any() and low == 0
        flag |= (dated := problem.inputs[variable.input].is_date)  # A date's zero is arbitrary, so it has no powers.
        roots, sizes = low >= 0 and not flag, abs(values[values != 0])
        entries.append(
            (
                -_MAX_POWER if "div" in functions and not flag and (low > 0 or high < 0) else 0.0,
                1.0 if flag else _MAX_POWER,
                0.5 if roots and ("sqrt" in functions or fitted) else 1.0,
                roots and fitted,
                0.6 / len(found) if levels is None and not dated else FORBIDDEN,
                0.65 + 0.2 * max(np.log(len(found) / 4), 0) + (0.0 if levels is None else 1.2 * np.sqrt(levels.max())),
                np.log(sizes).mean() if low * high > 0 else np.log(sizes.mean()),
                units[variable.input] if variable.measured else 0.0,
            )
        )
    powers = -4.0 * ("div" in functions), 4.0, 0.5 if "sqrt" in functions or fitted else 1.0, fitted, 0.0, 0.5
    return np.array([*entries, (*powers, np.log(abs(problem.y).mean()), units[-1])], INPUT)

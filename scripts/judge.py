"""Drawing rows from a known law, and deciding whether a formula is that law.

A law is a dict: its `name`; its `formula`, for SymPy; `ranges`, from each input's name to its two ends, followed by
"log" if it is sampled evenly in the logarithm; perhaps `relative`, if its noise grows with its value; and perhaps
`units` by input and a `target_unit`.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import sympy
from scipy.optimize import least_squares

Law = dict[str, Any]
_ROWS, _SEED = 400, 987654  # the noise-free rows on which a formula is tried
_NEAR, _EXACT = 0.1, 1e-7  # errors, over the target's spread, before and after the constants are refitted
_IDLE = 1e-3  # A constant that shrinks to this share of itself was not needed.
_WHOLE = 1e-4
_FAR = 1e6


def expression(law: Law) -> sympy.Expr:
    """Return the law itself. Names such as `gamma` and `I` are its inputs, and not SymPy's own."""
    return sympy.sympify(law["formula"], dict(zip(law["ranges"], map(sympy.Symbol, law["ranges"]), strict=True)))


def draw(law: Law, rows: int, noise: float, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return inputs and a target whose Gaussian noise is the share `noise` of its root mean square, or of itself."""
    rng, columns = np.random.default_rng(seed), {}
    for name, (low, high, *scale) in law["ranges"].items():
        columns[name] = np.exp(rng.uniform(*np.log([low, high]), rows)) if scale else rng.uniform(low, high, rows)
    clean = sympy.lambdify([*map(sympy.Symbol, columns)], expression(law), dummify=True)(*columns.values())
    size = clean if law.get("relative") else np.sqrt(np.mean(clean**2))
    return pd.DataFrame(columns), clean + noise * size * rng.normal(size=rows)


def _opened(node: sympy.Expr, decimals: dict[sympy.Symbol, float]) -> sympy.Expr:
    """Give every appearance of a decimal a symbol of its own, and note its value in `decimals`."""
    if node.is_Float:
        decimals[symbol := sympy.Dummy()] = float(node)
        return symbol
    return node.func(*[_opened(part, decimals) for part in node.args]) if node.args else node


def is_law(formula: sympy.Expr, law: Law) -> bool:
    """Whether refitting the formula's decimals on noise-free rows makes it the law, to rounding error.

    It must also be close before that, have no idle decimal and no decimal exponent in place of a whole one, and have at
    most three operations more than twice the law's.
    """
    if sympy.count_ops(formula) - 3 > 2 * sympy.count_ops(expression(law)):
        return False
    X, y = draw(law, _ROWS, 0.0, _SEED)
    decimals: dict[sympy.Symbol, float] = {}
    shape = _opened(formula, decimals)
    compute = sympy.lambdify([*map(sympy.Symbol, X), *decimals], shape, dummify=True)
    printed, columns = np.array([*decimals.values()]), X.to_numpy().T

    def misfit(factors: np.ndarray) -> np.ndarray:
        scaled = (np.real(compute(*columns, *printed * factors)) - y) / y.std()
        return np.clip(np.where(np.isnan(scaled), _FAR, scaled), -_FAR, _FAR)

    def error(factors: np.ndarray) -> float:
        return float(np.linalg.norm(misfit(factors)) / np.sqrt(_ROWS))

    factors = np.ones(len(printed))
    with warnings.catch_warnings(action="ignore"):
        if error(factors) > _NEAR:
            return False
        if decimals:
            factors = least_squares(misfit, factors, method="lm", ftol=1e-14, xtol=1e-14, max_nfev=2000).x
        if error(factors) >= _EXACT or np.any(abs(factors) <= _IDLE):
            return False
    exponents = {power.exp for power in shape.atoms(sympy.Pow)}
    loose = np.array([symbol in exponents and value % 1 != 0 for symbol, value in decimals.items()], bool)
    refitted = (printed * factors)[loose]
    return not np.any(abs(refitted - refitted.round()) < _WHOLE)

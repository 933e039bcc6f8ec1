"""What values an operation can give, by which the query guards only those that could raise an error."""

import math
import sys
from typing import NamedTuple

INF = math.inf
_ULP = 2.0**-55  # A float is a whole multiple of some power of two that is more than this share of it.


class Span(NamedTuple):
    """Values from `low` to `high`, and perhaps NaN. Each is a whole multiple of a power of two above `grain`."""

    low: float = -INF
    high: float = INF
    grain: float = 0.0  # so none but 0 is nearer to 0
    nan: bool = True

    @property
    def most(self) -> float:
        return max(-self.low, self.high)

    @property
    def least(self) -> float:
        return max(self.low, -self.high, 0.0)


FINITE = Span(-sys.float_info.max, sys.float_info.max, 0.0, False)


def among(*values: float) -> Span:
    return Span(min(values), max(values), min((abs(x) for x in values if x), default=1.0) * _ULP, False)


def after(symbol: str, a: Span, b: Span | None = None, *, same: bool = False) -> Span:
    """Return the span of an operator's result. `same` says that its two operands are one value."""
    span = _unary(symbol, a) if b is None else _binary(symbol, a, b)
    span = span._replace(low=0.0) if same and symbol == "*" else span
    return span._replace(grain=max(span.grain, min(span.least, 1.0) * _ULP))


def _binary(symbol: str, a: Span, b: Span) -> Span:
    if symbol in ("min", "max"):
        pick = min if symbol == "min" else max
        return Span(pick(a.low, b.low), pick(a.high, b.high), min(a.grain, b.grain), a.nan or b.nan)
    if a.nan or b.nan or INF in (a.most, b.most):
        return Span()
    if symbol in "+-":
        b = b if symbol == "+" else _unary("neg", b)
        return Span(a.low + b.low, a.high + b.high, max(min(a.grain, b.grain), max(a.least, b.least) * _ULP), False)
    if symbol == "*":
        corners, grain = [x * y for x in (a.low, a.high) for y in (b.low, b.high)], a.grain * b.grain
    elif symbol == "/" and b.least:
        corners, grain = [x / y for x in (a.low, a.high) for y in (b.low, b.high)], a.grain / b.most * _ULP
    else:
        return Span()
    return Span(min(corners), max(corners), grain, False)


def _unary(symbol: str, a: Span) -> Span:
    small = min(a.grain, _ULP**2) * _ULP
    if symbol == "neg":
        return a._replace(low=-a.high, high=-a.low)
    if symbol == "abs":
        return a._replace(low=a.least, high=a.most)
    if symbol == "sqrt" and a.low >= 0:
        return Span(math.sqrt(a.low), math.sqrt(a.high), math.sqrt(a.grain) * _ULP, a.nan)
    if symbol == "exp":
        return Span(math.exp(min(a.low, 700)), math.exp(a.high) if a.high < 700 else INF, 0.0, a.nan)
    if symbol == "log" and a.low > 0:
        return Span(math.log(a.low), math.log(a.high), _ULP**2, a.nan)
    if symbol in ("sin", "cos", "tanh"):
        return Span(-1.0, 1.0, small, a.nan or (a.most == INF and symbol != "tanh"))
    return Span()

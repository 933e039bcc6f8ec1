"""Expressions that give what floating point gives, where a database would raise an error or give NULL.

All three refuse the logarithm of 0. DuckDB and PostgreSQL refuse to leave a function's domain, and sort NaN above every
number. PostgreSQL also refuses any result that overflows, or that underflows to 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ....expressions.expression import Expression, Pairs, number
from ....expressions.notation import ATOM
from ....expressions.operators import OPERATORS
from ..routine import Code, Routine
from . import spans
from .dialects import POSTGRESQL, SQLITE, Dialect, case
from .spans import INF, Span
from .stages import Stages

LARGEST = 1e305  # In PostgreSQL a larger product counts as infinite, so that no sum can overflow.
_SMALLEST = 1e-300
_LOGS = 702, -744  # of `LARGEST`, and of about the smallest float
_FINEST = 2.0**-200  # Derived columns are about 1 in size. If none is nearer 0 than this, their products are safe.


class Value(NamedTuple):
    """An expression whose leaves are numbers and ("sql", text)."""

    expression: Expression
    span: Span


class _Notation(Code):
    language = "sql"

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(())
        self.dialect = dialect

    def number(self, value: float) -> str:
        return self.dialect.number(value)

    def call(self, name: str, operands: list[str]) -> str:
        if name in ("min", "max"):
            return f"{self.dialect.extremes[name == 'max']}({', '.join(operands)})"
        return super().call(name, operands)

    def sql(self, text: str) -> str:
        return text


class Arithmetic:
    """Turns a routine's expressions into values. `cells` names each input: a number, NULL or a level's index."""

    def __init__(self, routine: Routine, cells: dict[int, str], stages: Stages) -> None:
        self.routine, self.cells, self.stages, self.dialect = routine, cells, stages, stages.dialect
        self.leaves: dict[Expression, Value] = {}  # the steps and totals
        self.columns: dict[int, Value] = {}  # those that have been derived since the stages were last closed
        self._notation = _Notation(self.dialect)

    def text(self, value: Value) -> str:
        return self._notation(value.expression)

    def named(self, value: Value) -> Value:
        """Return a value that costs nothing to repeat."""
        if value.expression[0] == "number":
            return value
        return Value(("sql", self.stages.name(self.text(value))), value.span)

    def take(self, steps: Sequence[Expression]) -> None:
        for j, step in enumerate(steps):
            self.leaves["step", j] = self.named(self(step))

    def __call__(self, expression: Expression) -> Value:
        kind, *operands = expression
        if kind in OPERATORS:
            return self.apply(kind, *map(self, operands))
        if kind == "number":
            return Value(expression, spans.among(*operands))
        if kind in ("step", "total"):
            return self.leaves[expression]
        return getattr(self, f"_{kind}")(*operands)

    def _column(self, index: int) -> Value:
        if index not in self.columns:
            value, step = self(self.routine.columns[index]), self(number(2.0**-70))
            if self.dialect is POSTGRESQL and value.span.grain < _FINEST:
                value = self.apply("-", self.apply("+", value, step), step)
            self.columns[index] = self.named(value)
        return self.columns[index]

    def _input(self, index: int) -> Value:
        fill = self.dialect.number(self.routine.inputs[index].fill)
        return Value(("sql", f"coalesce({self.cells[index]}, {fill})"), spans.FINITE)

    def _gap(self, index: int) -> Value:
        text = case("", [(f"{self.cells[index]} IS NULL", self.dialect.number(1))], self.dialect.number(0))
        return Value(("sql", text), spans.among(0, 1))

    def _lookup(self, index: int, pairs: Pairs, default: float) -> Value:
        cases = [(str(level), self.dialect.number(value)) for level, value in pairs]
        text = case(self.cells[index], cases, f"({self.dialect.number(default)})")
        return Value(("sql", text), spans.among(default, *dict(pairs).values()))

    def apply(self, symbol: str, *operands: Value) -> Value:
        a, b = operands[0], operands[-1]
        if symbol in ("min", "max") and not a.span.nan and not b.span.nan:  # Many a clamp can never be reached.
            for lower, upper in (a, b), (b, a):
                if lower.span.high <= upper.span.low:
                    return lower if symbol == "min" else upper
        if symbol == "-" and a.expression[0] == b.expression[0] == "number":  # as in every ramp
            return self(number(a.expression[1] - b.expression[1]))
        span = spans.after(symbol, *(x.span for x in operands), same=a.expression == b.expression)
        if symbol in ("min", "max") and span.nan:
            return self._extreme(symbol, a, b, span)
        if not self._may_fail(symbol, a.span, b.span, span):
            return Value((symbol, *(x.expression for x in operands)), span)
        operands = tuple(map(self.named, operands))
        plain = self._notation((symbol, *(x.expression for x in operands)))
        span = span._replace(
            low=-INF if span.low < -LARGEST else span.low, high=INF if span.high > LARGEST else span.high
        )
        return Value(("sql", case("", self._exceptions(symbol, operands[0], operands[-1], plain), plain)), span)

    def _extreme(self, symbol: str, a: Value, b: Value, span: Span) -> Value:
        """In a formula NaN spreads. In a model it gives way to the second operand."""
        if self.routine.is_formula:
            if symbol == "min" and self.dialect is not SQLITE:
                return Value(("neg", ("max", ("neg", a.expression), ("neg", b.expression))), span)
            return Value((symbol, a.expression, b.expression), span)
        b = self.named(b)
        first = self.text(a) if self.dialect is SQLITE else f"nullif({self.text(a)}, {self.dialect.nan})"
        first = f"coalesce({first}, {self.text(b)})"
        return Value((symbol, ("sql", first), b.expression), span._replace(nan=b.span.nan))

    def _may_fail(self, symbol: str, a: Span, b: Span, result: Span) -> bool:
        if (symbol == "log" and a.low <= 0) or (symbol == "/" and not b.least):
            return True
        if self.dialect is POSTGRESQL and symbol in ("*", "/", "^", "exp"):
            return result.most > LARGEST or result.grain < _SMALLEST
        outside = {
            "sqrt": a.low < 0,
            "asin": a.most > 1,
            "acos": a.most > 1,
            "sin": a.most == INF,
            "cos": a.most == INF,
        }
        return self.dialect is not SQLITE and outside.get(symbol, False)

    def _exceptions(self, symbol: str, first: Value, second: Value, plain: str) -> list[tuple[str, str]]:
        """Return the conditions under which the `plain` operation fails, and what to give instead."""
        a, b = (self._notation.held(x.expression, ATOM) for x in (first, second))
        infinity, nan = self.dialect.infinity, self.dialect.nan

        def beyond(logarithm: str, overflow: str) -> list[tuple[str, str]]:
            return [(f"{logarithm} > {_LOGS[0]}", overflow), (f"{logarithm} < {_LOGS[1]}", "0")]

        match symbol:
            case "*":
                return [(f"0 IN ({a}, {b})", plain), *beyond(f"ln(abs({a})) + ln(abs({b}))", f"{a} * {infinity} * {b}")]
            case "/":
                sizes = [(f"{a} = 0", plain), *beyond(f"ln(abs({a})) - ln(abs({b}))", f"{a} * {infinity} / {b}")]
                return [(f"{b} = 0", f"{a} * {infinity}"), *sizes * (self.dialect is POSTGRESQL)]
            case "^":
                size = self.text(self.named(self.apply("*", second, self.apply("log", self.apply("abs", first)))))
                signed = f"{infinity} * pow({case('', [(f'{a} < 0', '-1')], '1')}, {b})"
                return [(f"{a} < 0 AND {b} <> floor({b})", nan), (f"{size} = {nan}", plain), *beyond(size, signed)]
            case "exp":
                return beyond(a, f"{a} * {infinity}")
            case "log":
                return [(f"{a} < 0", nan), (f"{a} = 0", f"-{infinity}")]
            case "sqrt":
                return [(f"{a} < 0", nan)]
        return [(f"abs({a}) = {infinity}" if symbol in ("sin", "cos") else f"abs({a}) > 1", nan)]

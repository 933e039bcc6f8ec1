"""Reading a condition from text. Python's parser gives the syntax tree; nothing is ever run."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from ..expressions.expression import Expression, walk
from ..expressions.parsing import from_syntax
from .conditions import Among, Comparison, Condition, Junction, Term
from .dimensions import Categorical, Dimension, Ordinal, Real, same

MAX_LENGTH = 10_000
# Quoted text, a name in backticks, x[3], or a word that is not the name of a function being called.
_TOKEN = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`|(\bx\[\d+\]|(?<![\w.])[^\W\d]\w*\b(?!\s*\())""")
_KEYWORDS = ("and", "or", "not", "in", "is", "True", "False", "None")
_SIGNS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_SIGNS |= {ast.Is: "==", ast.IsNot: "!=", ast.In: "in", ast.NotIn: "not in"}
_OPPOSITES = {"==": "!=", "<": ">=", "<=": ">", "in": "not in"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}


def is_number(choice: Any) -> bool:
    """Say whether a category's choice can take part in arithmetic."""
    return hasattr(choice, "__float__") and not isinstance(choice, str) and getattr(choice, "ndim", 0) == 0


def _terms(expression: Expression, weight: float) -> Iterator[Term]:
    """Split a sum into its terms, with their constant factors taken out."""
    match expression:
        case ("+" | "-" as sign, left, right):
            yield from _terms(left, weight)
            yield from _terms(right, weight if sign == "+" else -weight)
        case ("neg", operand):
            yield from _terms(operand, -weight)
        case ("*", ("number", factor), operand) | ("*", operand, ("number", factor)):
            yield from _terms(operand, weight * factor)
        case ("/", operand, ("number", divisor)) if divisor:
            yield from _terms(operand, weight / divisor)
        case _:
            yield Term(weight, expression, tuple({node[1] for node in walk(expression) if node[0] == "input"}))


class Reader:
    """Reads conditions on some dimensions. In the syntax tree, the one with index 3 is called `_3`."""

    def __init__(self, names: Sequence[str], dimensions: Sequence[Dimension]) -> None:
        self._names, self._dimensions = list(names), dimensions

    def __call__(self, text: Any) -> Condition:
        """Return the condition that `text` spells, or raise ValueError."""
        if not isinstance(text, str) or len(text) > MAX_LENGTH:
            raise ValueError(
                f'a condition is text of at most {MAX_LENGTH:,} characters, like "a + b <= 1": {text!r:.80}'
            )
        try:
            source = _TOKEN.sub(self._rename, text).strip()
            condition = self._condition(ast.parse(f"({source}\n)", mode="eval").body, negated=False)
        except SyntaxError:
            problem = "compare with == != < <= > >= or in, and put a name that has spaces or signs in `backticks`"
        except (RecursionError, MemoryError, OverflowError):
            problem = "it is too large"
        except ValueError as error:
            problem = re.sub(r"\b_(\d+)\b", self._restore, str(error))
        else:
            if condition.axes:
                return condition
            problem = "it names no dimension"
        raise ValueError(f"in {text!r:.200}: {problem}")

    def _rename(self, match: re.Match[str]) -> str:
        name = match[2] if match[3] is None else match[3]
        if name is None or match[3] in _KEYWORDS:
            return match[0]
        if name not in self._names:
            raise ValueError(
                f"{name!r} is not one of the dimensions {self._names!r:.200}; "
                "a choice goes in quotes, and a name that has spaces or signs in `backticks`"
            )
        return f"_{self._names.index(name)}"

    def _restore(self, match: re.Match[str]) -> str:
        return self._names[int(match[1])] if int(match[1]) < len(self._names) else match[0]

    def _category(self, node: ast.expr) -> tuple[int, Categorical] | None:
        if isinstance(node, ast.Name) and isinstance(axis := self._dimensions[int(node.id[1:])], Categorical):
            return int(node.id[1:]), axis
        return None

    def _leaf(self, name: str) -> Expression:
        axis = self._dimensions[int(name[1:])]
        if isinstance(axis, Categorical) and not all(map(is_number, axis.choices)):
            raise ValueError(f"the choices of {name} are not numbers, so it can only be compared by ==, != or in")
        return "input", int(name[1:])

    def _condition(self, node: ast.expr, negated: bool) -> Condition:
        match node:
            case ast.BoolOp(operator, operands):
                every = isinstance(operator, ast.And) != negated
                return Junction(every, tuple(self._condition(operand, negated) for operand in operands))
            case ast.UnaryOp(ast.Not(), operand):
                return self._condition(operand, not negated)
            case ast.Compare(first, operators, others):
                signs = [_OPPOSITES[_SIGNS[type(sign)]] if negated else _SIGNS[type(sign)] for sign in operators]
                pairs = zip(pairwise([first, *others]), signs, strict=True)
                parts = tuple(self._compare(left, sign, right) for (left, right), sign in pairs)
                return parts[0] if len(parts) == 1 else Junction(not negated, parts)
            case ast.Name() if (found := self._category(node)) and any(choice is True for choice in found[1].choices):
                return self._compare(node, "!=" if negated else "==", ast.Constant(True))
        raise ValueError(f"{ast.unparse(node)!r:.80} is not a comparison")

    def _compare(self, left: ast.expr, sign: str, right: ast.expr) -> Condition:
        if sign in ("in", "not in"):
            if not isinstance(right, ast.List | ast.Tuple | ast.Set) or not right.elts:
                raise ValueError("`in` takes a list of values, such as ['water', 'ethanol']")
            each = "==" if sign == "in" else "!="
            return Junction(sign != "in", tuple(self._compare(left, each, item) for item in right.elts))
        if sign in ("==", "!=") and (condition := self._match(left, right, sign) or self._match(right, left, sign)):
            return condition
        if sign == "!=":
            return Junction(False, (self._compare(left, "<", right), self._compare(right, "<", left)))
        if sign[0] == ">":
            return self._compare(right, sign.replace(">", "<"), left)
        return self._comparison(from_syntax(left, self._leaf), sign, from_syntax(right, self._leaf))

    def _match(self, left: ast.expr, right: ast.expr, sign: str) -> Condition | None:
        """Compare a category with a choice or with another category, if that is what they are."""
        if not (found := self._category(left)):
            return None
        (index, axis), equal = found, sign == "=="
        if other := self._category(right):
            cases = []
            for position, choice in enumerate(axis.choices):
                first = Among(index, tuple(place == position for place in range(axis.size)))
                second = Among(other[0], tuple(same(choice, theirs) == equal for theirs in other[1].choices))
                cases.append(Junction(True, (first, second)))
            return Junction(False, tuple(cases))
        try:
            choice = ast.literal_eval(right)
        except (ValueError, TypeError):
            return None
        position = axis._find(f"_{index}", choice)
        return Among(index, tuple((place == position) == equal for place in range(axis.size)))

    def _comparison(self, left: Expression, sign: str, right: Expression) -> Comparison:
        halves = [tuple(_terms(left, 1.0)), tuple(_terms(right, -1.0))]
        sides = [[axis for term in half for axis in term.axes] for half in halves if all(term.axes for term in half)]
        terms, least_size = halves[0] + halves[1], 0.0
        for term in terms:
            axis = self._dimensions[term.expression[1]] if term.expression[0] == "input" else None
            if isinstance(axis, Ordinal) or not (axis is None or isinstance(axis, Categorical) or axis.log):
                least_size += abs(term.weight) * max(abs(axis.low), abs(axis.high)) / 100
        axes = {axis for term in terms for axis in term.axes}
        weighed = len(axes) > 1 and any(isinstance(self._dimensions[axis], Real) for axis in axes)
        return Comparison(terms, sign, tuple(map(tuple, sides)), least_size, weighed)

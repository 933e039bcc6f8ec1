"""Reading an equation as people type it. Python's parser gives the syntax tree; nothing is ever run."""

import ast
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..expressions.expression import Expression, number, per_level, walk
from ..expressions.operators import OPERATORS
from ..expressions.parsing import SYMBOLS, parse
from ..model.columns import MANY_LEVELS, Input

MAX_LENGTH = 1000  # characters
MAX_DEPTH = 100  # operations applied one to the result of another
UNKNOWN: Expression = ("unknown",)  # the leaf for `f(...)`

# Functions that are no operator's own name, in terms of their operands `a` and `b`.
_REWRITTEN = {
    "ln": "log(a)",
    "log10": "log(a) / log(10)",
    "log2": "log(a) / log(2)",
    "log1p": "log(1 + a)",
    "expm1": "exp(a) - 1",
    "tan": "sin(a) / cos(a)",
    "sinh": "(exp(a) - exp(-a)) / 2",
    "cosh": "(exp(a) + exp(-a)) / 2",
    "arcsin": "asin(a)",
    "arccos": "acos(a)",
    "arctan": "atan(a)",
    "sigmoid": "1 / (1 + exp(-a))",
    "square": "a ** 2",
    "pow": "a ** b",
    "power": "a ** b",
    "maximum": "max(a, b)",
    "minimum": "min(a, b)",
}
_FUNCTIONS = {name: f"{name}({', '.join('ab'[: op.arity])})" for name, op in OPERATORS.items() if name.isalpha()}
_FUNCTIONS |= _REWRITTEN
_TOKEN = re.compile(
    r"""`(?P<quoted>(?:[^`]|``)+)` | (?P<string>"(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*')
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?) | (?P<name>[^\W\d]\w*(?:\.\w+)*) | (?P<sign>[=!<>]=|.)""",
    re.VERBOSE | re.DOTALL,
)
# To the parser, an equation is a comparison with `is`. A comment would silently cut it short.
_SIGNS = {"^": "**", "−": "-", "×": "*", "·": "*", "=": " is ", "~": " is ", "#": "?"}
_MODULE = re.compile(r"^(np|numpy|math)\.")


@dataclass
class Reader:
    """Turns an equation into an expression, and notes the names that it meets."""

    inputs: Sequence[Input]
    pooled: bool = False  # whether to read `K[group]` as the one constant `K`
    constants: dict[str, str] = field(default_factory=dict)  # in order, each with the name that was typed for it
    arguments: tuple[int, ...] = ()  # the inputs of `f`
    target: str | None = None  # the name in front of `=`
    _names: list[str] = field(default_factory=list)
    _quoted: set[str] = field(default_factory=set)

    def read(self, text: str) -> Expression:
        """Return the right side of the equation, or raise ValueError."""
        if len(text) > MAX_LENGTH:
            raise ValueError(f"the template has {len(text)} characters; the limit is {MAX_LENGTH}")
        try:
            equation = ast.parse(_TOKEN.sub(self._token, text).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise ValueError(
                f"cannot read the template {text!r}; check its brackets, write * for every product, "
                "and put a column name with spaces or signs in backticks, as in `flow rate`"
            ) from None
        match equation:
            case ast.Compare(ast.Name(left), [ast.Is()], [right]):
                self.target, equation = self._name(left), right
            case ast.Compare(left, [ast.Is()]):
                raise ValueError(
                    f"the template's left side, {self._typed(left)}, must be a plain name such as y; "
                    "solve the equation for the target, or transform the target before fitting"
                )
        return self._expression(equation, 0)

    def _token(self, match: re.Match[str]) -> str:
        """Stand a plain identifier in for each name, which may be a keyword or hold any characters."""
        if match["sign"]:
            return _SIGNS.get(match[0], " " if match[0].isspace() else match[0])
        if match["string"] or match["number"]:
            return match[0]
        self._names.append(name := match["name"] or match["quoted"].replace("``", "`"))
        if match["quoted"]:
            self._quoted.add(name)
        return f" _{len(self._names) - 1}_ "

    def _name(self, identifier: str) -> str:
        return self._names[int(identifier.strip("_"))]

    def _typed(self, node: ast.expr) -> str:
        return re.sub(
            r"\b_\d+_\b(?!['\"])", lambda match: self._name(match[0]), ast.unparse(node).replace(" is ", " = ")
        )

    def _index(self, node: ast.expr) -> int | None:
        name = self._name(node.id) if isinstance(node, ast.Name) else None
        return next((i for i, entry in enumerate(self.inputs) if entry.name == name), None)

    def _expression(self, node: ast.expr, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise ValueError(f"the template nests or chains more than {MAX_DEPTH} operations")

        def inner(operand: ast.expr) -> Expression:
            return self._expression(operand, depth + 1)

        match node:
            case ast.Name(name):
                return self._leaf(self._name(name), self._index(node))
            case ast.Constant(int(value) | float(value)) if abs(value) < 1e308:
                return number(value)
            case ast.UnaryOp(ast.UAdd(), operand):
                return inner(operand)
            case ast.UnaryOp(ast.USub(), operand):
                negated = inner(operand)
                return number(-negated[1]) if negated[0] == "number" else ("neg", negated)
            case ast.BinOp(ast.Name(name) as e, ast.Pow(), power) if self._name(name) == "e" and self._index(e) is None:
                return "exp", inner(power)
            case ast.BinOp(left, sign, right) if type(sign) in SYMBOLS:
                return SYMBOLS[type(sign)], inner(left), inner(right)
            case ast.Call(ast.Name(name), operands, []) if self._name(name) == "f":
                return self._unknown(operands)
            case ast.Call(ast.Name(name), operands, []):
                return _call(self._name(name), list(map(inner, operands)))
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as sign], [ast.Constant() | ast.Name() as level]):
                test = self._level_test(left, level)
                return test if isinstance(sign, ast.Eq) else ("-", number(1), test)
            case ast.Subscript(ast.Name(name) as constant, category) if self._index(constant) is None:
                return self._by_level(self._name(name), category)
        raise ValueError(
            f"cannot read {self._typed(node)!r:.80} in the template; use numbers, names, + - * / ^ and functions"
        )

    def _columns(self) -> str:
        return ", ".join(entry.name for entry in self.inputs[:20]) + ", ..." * (len(self.inputs) > 20)

    def _leaf(self, name: str, index: int | None) -> Expression:
        if index is not None:
            if levels := self.inputs[index].levels:
                raise ValueError(
                    f'{name} is a category, not a number; write ({name} == "{levels[0]}") to test for a level, '
                    f"or K[{name}] for a constant K with a value for each level"
                )
            return "input", index
        if _MODULE.sub("", name) in ("pi", "π"):
            return number(math.pi)
        if name in self._quoted or not name.isidentifier():
            raise ValueError(f"the template's {name!r} is not an input; the inputs are {self._columns()}")
        self.constants[name] = name
        return "constant", name

    def _category(self, node: ast.expr) -> tuple[int, tuple[str, ...]]:
        if (index := self._index(node)) is None or not (levels := self.inputs[index].levels):
            reason = "no input has that name" if index is None else "it is read as numbers; make it categorical"
            raise ValueError(f"the template treats {self._typed(node)} as a category, but {reason}")
        return index, levels

    def _level_test(self, category: ast.expr, level: ast.Constant | ast.Name) -> Expression:
        index, levels = self._category(category)
        label = self._name(level.id) if isinstance(level, ast.Name) else str(level.value)
        if label not in levels:
            raise ValueError(f"{self._typed(category)} has no level {label!r}; it has {', '.join(levels[:20])}")
        return "lookup", index, ((levels.index(label), 1.0),), 0.0

    def _by_level(self, name: str, category: ast.expr) -> Expression:
        index, levels = self._category(category)
        if len(levels) > MANY_LEVELS:
            raise ValueError(f"{self._typed(category)} has {len(levels)} levels; {name}[...] takes {MANY_LEVELS}")
        if rare := self.inputs[index].n_rare:  # Their rows would pull on the other levels' constants.
            raise ValueError(
                f"{self._typed(category)} has {rare} level{'s' * (rare > 1)} with too few rows for a constant; "
                "leave those rows out, or set min_level_rows=1"
            )
        if self.pooled:
            return self._leaf(name, None)
        shape = per_level(name, index, levels)
        self.constants |= {node[1]: name for node in walk(shape) if node[0] == "constant"}
        return shape

    def _unknown(self, operands: list[ast.expr]) -> Expression:
        if strangers := [self._typed(operand) for operand in operands if self._index(operand) is None]:
            raise ValueError(f"f takes only the names of inputs, not {strangers[0]}; the inputs are {self._columns()}")
        arguments = tuple(sorted({index for index in map(self._index, operands) if index is not None}))
        if not arguments or self.arguments not in ((), arguments):
            raise ValueError("f must be given some inputs, and the same ones wherever it occurs in the template")
        self.arguments = arguments
        return UNKNOWN


def _call(name: str, operands: list[Expression]) -> Expression:
    if (meaning := _FUNCTIONS.get(_MODULE.sub("", name).lower())) is None:
        raise ValueError(
            f"the template calls {name}, which is not a function; write {name} * (...) for a product, "
            f"f(...) for a part to search for, or one of {', '.join(sorted(_FUNCTIONS))}"
        )
    if len(operands) != (arity := len(set(re.findall(r"\b[ab]\b", meaning)))):
        raise ValueError(f"{name} takes {arity} argument{'s' * (arity > 1)}, but the template gives it {len(operands)}")
    return parse(meaning, dict(zip("ab", operands, strict=False)).__getitem__)

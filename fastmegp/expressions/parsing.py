"""Reading an expression from text. Python's parser gives the syntax tree; nothing is ever run."""

import ast
from collections.abc import Callable

from .expression import Expression, number
from .operators import OPERATORS

SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}


def parse(text: str, leaf: Callable[[str], Expression]) -> Expression:
    """Return the expression that `text` spells, with `leaf(name)` for each name, or raise ValueError."""
    try:
        return from_syntax(ast.parse(text.strip(), mode="eval").body, leaf)
    except (SyntaxError, RecursionError, MemoryError, OverflowError) as error:
        raise ValueError(f"cannot read {text!r:.80}: {getattr(error, 'msg', error)}") from None


def from_syntax(node: ast.expr, leaf: Callable[[str], Expression]) -> Expression:
    """Convert a syntax tree that holds only numbers, names and operators."""
    match node:
        case ast.Name(name):
            return leaf(name)
        case ast.Constant(int(value) | float(value)):
            return number(value)
        case ast.UnaryOp(ast.USub(), operand):
            inner = from_syntax(operand, leaf)
            return number(-inner[1]) if inner[0] == "number" else ("neg", inner)
        case ast.BinOp(left, sign, right) if type(sign) in SYMBOLS:
            return SYMBOLS[type(sign)], from_syntax(left, leaf), from_syntax(right, leaf)
        case ast.Call(ast.Name(name), operands, []) if name in OPERATORS and len(operands) == OPERATORS[name].arity:
            return name, *(from_syntax(operand, leaf) for operand in operands)
    functions = ", ".join(filter(str.isalpha, OPERATORS))
    raise ValueError(f"cannot read {ast.unparse(node)!r:.80}: use numbers, names, + - * / ** and {functions}")

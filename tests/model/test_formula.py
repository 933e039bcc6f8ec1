"""Simplification, and the ways that a formula is written."""

import subprocess
import sys

import numpy as np
import pytest
import sympy
from hypothesis import assume, given, settings
from numpy.testing import assert_allclose, assert_array_equal

from fastmegp.expressions.algebra import Algebra, written
from fastmegp.expressions.expression import evaluate, leaves_of, number
from fastmegp.model.columns import Input, Scaled
from fastmegp.model.conversion import from_tree
from fastmegp.model.formula import Entry, Formula
from fastmegp.model.program import Program

from ..oracles import expressions, flatten, mathematics, value_of

INPUTS = (Input("a"), Input("b"), Input("c"))
COLUMNS = (Scaled(0, 0.0, 2.0), Scaled(1, 2.0, 0.5), Scaled(2, 0.0, 1.0), Scaled(0, 7.0, 3.0))
TABLE = np.random.default_rng(0).uniform([1, 1, -2], [3, 3, 2], (40, 3))  # Only c changes sign.
NAMESPACE = dict(zip("abc", TABLE.T, strict=True)) | vars(np) | {"max": np.maximum, "min": np.minimum}
A, B, C = (("input", i) for i in range(3))


def formula_of(expression, inputs=INPUTS):
    return Formula(Entry(expression, 1, 0.5), inputs, lambda table: table)


@settings(max_examples=250)
@given(expressions(len(COLUMNS)))
@pytest.mark.filterwarnings("ignore")
def test_a_simplified_tree_keeps_its_values_in_every_notation(tree):
    program = Program(INPUTS, COLUMNS, [flatten(tree)], np.array([[-np.inf, np.inf]]))
    expected, plain = program.terms(TABLE)[0], from_tree(flatten(tree), COLUMNS)
    unguarded = evaluate(plain, leaves_of(TABLE, INPUTS))
    assume(
        np.allclose(unguarded, expected, 1e-9, 1e-9) and np.allclose(program.terms(TABLE + 1e-13), expected, 1e-9, 1e-9)
    )
    try:
        formula = formula_of(written(Algebra(TABLE, INPUTS).simplify(plain)))
    except ArithmeticError:
        assert "div" in repr(tree) or "log" in repr(tree)
        return
    values = formula.predict(TABLE)
    assert_allclose(values, expected, rtol=1e-6, atol=1e-6)
    assert_allclose(eval(str(formula), NAMESPACE) + 0 * values, values, rtol=1e-12, atol=1e-12)
    assert float(formula.sympy().subs(dict(zip("abc", TABLE[0], strict=True)))) == pytest.approx(
        values[0], abs=1e-6, rel=1e-6
    )


@settings(max_examples=250)
@given(mathematics())
@pytest.mark.filterwarnings("ignore")
def test_simplifying_keeps_the_values_of_any_operators(expression):
    table = TABLE[:8, 1:] / 3
    expected, nudged = ([value_of(expression, row) for row in rows] for rows in (table, table + 1e-13))
    assume(np.isfinite(expected).all() and np.allclose(nudged, expected, 1e-9, 1e-9))
    simple = written(Algebra(table, INPUTS).simplify(expression))
    assert_allclose(formula_of(simple).predict(table), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        (("-", ("+", A, B), A), "b"),
        (("/", ("*", ("*", A, number(3)), ("*", B, A)), B), "3*a**2"),
        (("sqrt", ("abs", ("/", ("*", number(4), A), B))), "2*sqrt(a/b)"),
        (("sqrt", ("abs", C)), "sqrt(abs(c))"),
        (("/", number(1), ("+", ("/", number(1), A), ("/", number(1), B))), "a*b/(a + b)"),
        (("exp", ("-", ("*", number(2), ("log", A)), C)), "a**2*exp(-c)"),
        (("max", ("+", ("*", number(3), A), number(1)), number(7)), "3*max(a, 2) + 1"),
        (("min", A, number(50)), "a"),
        (("atan", ("-", number(4), A)), "-atan(a - 4)"),
        (("acos", ("-", number(2), A)), "acos(2 - a)"),
        (("^", ("+", A, A), ("-", B, number(0))), "(2*a)**b"),
        (("sin", ("neg", A)), "-sin(a)"),
        (("sin", ("+", A, number(np.pi / 2))), "cos(a)"),
        (("*", ("-", ("*", number(2), A), number(4)), C), "2*c*(a - 2)"),
    ],
)
def test_simplification(expression, text):
    assert str(formula_of(written(Algebra(TABLE, INPUTS).simplify(expression)))) == text


@pytest.mark.parametrize(
    ("expression", "text", "latex"),
    [
        (("-", A, ("-", B, number(-1))), "a - (b - (-1))", r"a - \left(b - \left(-1\right)\right)"),
        (("/", ("*", number(-2e-9), A), ("*", B, C)), "-2e-09*a/(b*c)", r"-\frac{2 \times 10^{-9} \cdot a}{b \cdot c}"),
        (("^", ("neg", A), number(2)), "(-a)**2", r"{\left(-a\right)}^{2}"),
        (
            ("log", ("sqrt", ("abs", number(3e8)))),
            "log(sqrt(abs(3e+08)))",
            r"\ln\left(\sqrt{\left|3 \times 10^{8}\right|}\right)",
        ),
    ],
)
def test_brackets_and_numbers(expression, text, latex):
    assert (str(formula_of(expression)), formula_of(expression).latex()) == (text, latex)


def test_names_stay_names():
    names = ["RH %", "E", "lambda", "x10", "a`b\n", r"\input{x}_$"]
    inputs = tuple(map(Input, names))
    texts = ["`RH %`", "E", "lambda", "x10", r"`a``b\n`", r"`\input{x}_$`"]
    latex = [r"\text{RH \%}", "E", r"\text{lambda}", "x_{10}", r"\text{a`b\textbackslash{}n}"]
    formulas = [formula_of(("input", i), inputs) for i in range(len(names))]
    assert [str(formula) for formula in formulas] == texts
    assert [formula.latex() for formula in formulas] == [*latex, r"\text{\textbackslash{}input\{x\}\_\$}"]
    assert [formula.sympy() for formula in formulas] == [sympy.Symbol(name) for name in names]


def test_categories_and_gaps():
    inputs = (Input("a", fill=5.0), Input("kind", ("red", 'a"b')))
    effect, flag = ("lookup", 1, ((0, 2.0), (1, -1.0)), 0.5), ("lookup", 1, ((1, 1.0),), 0.0)
    formula = formula_of(("+", ("*", A, effect), ("*", ("gap", 0), flag)), inputs)
    assert str(formula) == r'a*lookup(kind, {"red": 2, "a\"b": -1}, 0.5) + missing(a)*(kind == "a\"b")'
    assert formula.size == 10
    assert_array_equal(formula.predict(np.array([[1, 0], [np.nan, 1], [4, np.nan]])), [2, -4, 2])
    values = {"a": 5, "missing(a)": 1, "kind=red": 0, 'kind=a"b': 1}
    assert float(formula.sympy().subs({sympy.Symbol(name): x for name, x in values.items()})) == -4


def test_text_needs_neither_sympy_nor_pandas():
    code = """
import sys
sys.modules["sympy"] = sys.modules["pandas"] = None
import numpy as np
from fastmegp.model.columns import Input
from fastmegp.model.formula import Entry, Formula
f = Formula(Entry(("sqrt", ("input", 0)), 1, 0.5), (Input("a"),), lambda table: table)
print(f, f.latex(), f.predict(np.array([[4.0], [-1.0]])))
f.sympy()
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "sqrt(a) \\sqrt{a} [ 2. nan]\n"
    assert "pip install sympy" in result.stderr

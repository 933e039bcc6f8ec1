"""The ways that a formula is written."""

import subprocess
import sys

import numpy as np
import pytest
import sympy
from hypothesis import assume, given, settings
from numpy.testing import assert_allclose, assert_array_equal

from fastmegp.expressions.expression import number
from fastmegp.model.columns import Input
from fastmegp.model.entry import Constant, Entry
from fastmegp.model.formula import Formula

from ..oracles import mathematics, value_of

INPUTS = (Input("a"), Input("b"), Input("c"))
TABLE = np.random.default_rng(0).uniform([1, 1, -2], [3, 3, 2], (40, 3))  # Only c changes sign.
NAMESPACE = vars(np) | {"max": max, "min": min, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan}
A, B, C = (("input", i) for i in range(3))


def formula_of(expression, inputs=INPUTS):
    return Formula(Entry(expression, 1, 0.5), inputs, lambda table: table)


@settings(max_examples=150)
@given(mathematics())
@pytest.mark.filterwarnings("ignore")
def test_every_notation_keeps_the_values(expression):
    row = TABLE[0] / 3
    expected = value_of(expression, row)
    assume(np.isfinite(expected) and np.isclose(value_of(expression, row + 1e-13), expected, 1e-9, 1e-9))
    formula, names = formula_of(expression), dict(zip("abc", row, strict=True))
    assert_allclose(formula.predict(row[None]), expected, rtol=1e-9, atol=1e-9)
    assert_allclose(eval(str(formula), NAMESPACE | names), expected, rtol=1e-9, atol=1e-9)
    assert complex(formula.sympy().subs(names)) == pytest.approx(expected, abs=1e-6, rel=1e-6)


def test_pi_is_named_in_print_and_a_number_in_exports():
    formula = formula_of(("/", ("*", number(-np.pi), A), ("*", number(np.pi), B)), (Input("a"), Input("pi")))
    assert str(formula) == "-pi*a/(pi*`pi`)"
    assert formula.latex() == r"-\frac{\pi \cdot a}{\pi \cdot \text{pi}}"
    assert formula_of(("*", number(-np.pi), A)).sympy() == -sympy.pi * sympy.Symbol("a")
    assert all("3.14159" in formula.export(language) for language in ("python", "c", "sql", "spreadsheet"))


def test_fitted_constants_are_floats_in_sympy_and_exact_numbers_are_not():
    def law(constant):
        return "+", ("*", constant, ("^", A, number(2))), ("/", ("^", B, number(1.5)), number(3))

    fitted = Constant("k1", 2.01, 0.1, 1.8, 2.2)
    formula = Formula(Entry(law(number(2)), 2, 0.5, law(("constant", "k1")), (fitted,)), INPUTS, None)
    assert sympy.srepr(formula.sympy()) == sympy.srepr(sympy.sympify("2.0*a**2 + b**(3/2)/3"))
    assert formula.sympy(named=True) == sympy.sympify("k1*a**2 + b**(3/2)/3")
    assert (str(formula), formula.shape) == ("2*a**2 + b**1.5/3", "k1*a**2 + b**1.5/3")
    assert formula.latex(named=True).startswith(r"k_{1} \cdot {a}^{2}")
    assert formula.constants == {"k1": fitted} and formula.inputs == ["a", "b"]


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
from fastmegp.model.entry import Entry
from fastmegp.model.formula import Formula
f = Formula(Entry(("sqrt", ("input", 0)), 1, 0.5), (Input("a"),), lambda table: table)
print(f, f.latex(), f.predict(np.array([[4.0], [-1.0]])))
f.sympy()
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "sqrt(a) \\sqrt{a} [ 2. nan]\n"
    assert "pip install sympy" in result.stderr

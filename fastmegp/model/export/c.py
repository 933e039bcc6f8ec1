"""One C99 source file that needs only the standard library."""

from collections.abc import Iterable

from ...expressions.expression import Pairs, by_level
from .. import labels
from ..columns import given
from . import bumps, dates
from .routine import Code, Routine

_HEAD = """/* Written by fastmegp. Link with -lm.
 *
 * A row x holds one number for each of fastmegp_inputs, in that order. NAN is a gap.
 * For a category, pass fastmegp_level(input, text), with the text in UTF-8 or NULL for a gap.
 * For a date, pass the days since 1970-01-01 on the local clock, as fastmegp_date gives them.
 */
#if defined(__FAST_MATH__) || defined(_M_FP_FAST) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "Gaps are NAN, so compile this file without -ffast-math, -Ofast, -ffinite-math-only or /fp:fast."
#endif
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FASTMEGP_INPUTS {inputs}
#define FASTMEGP_OUTPUTS {outputs}

/* A level matches its text, and any spelling of its number if it has one. */
struct level {{ const char *text; double number; }};

{constants}

static int is_word(const char *text, const char *word) {{
    while (*word && (*text | 32) == *word) text++, word++;
    return !*word && !text[strspn(text, " ")];
}}

static double spelt(const char *text) {{
    char *end;
    text += strspn(text, " ");
    const double number = strtod(text, &end);
    if (end > text && !text[strspn(text, " +-.0123456789eE")] && is_word(end, "")) return number;
    return is_word(text, "true") ? 1 : is_word(text, "false") ? 0 : NAN;
}}

double fastmegp_level(int input, const char *text) {{
    const struct level *known = text && input >= 0 && input < FASTMEGP_INPUTS ? levels[input] : NULL;
    if (!known) return NAN;
    const double number = spelt(text);
    int i = 0;
    while (known[i].text && known[i].number != number && strcmp(known[i].text, text)) i++;
    return known[i].text ? (double)i : *text ? i + 1.0 : NAN;
}}
"""
# Only the helpers in use are written, so that compilers have nothing to warn of.
_HELPERS = {
    "filled": "(double x, double fill) { return isnan(x) ? fill : x; }",
    "lookup": "(const double *values, int n, double x) { return values[x >= 0 && x < n ? (int)x : n + !isnan(x)]; }",
    "larger": "(double a, double b) { return a > b%s ? a : b; }",
    "smaller": "(double a, double b) { return a < b%s ? a : b; }",
}
_BUMPS = """/* Each row is a Gaussian bump: its exponent's coefficient of each feature, and then its weights. */
static void add_bumps(const double *table, int rows, const double *features, int n, double *y, int totals) {
    for (; rows--; table += n + totals) {
        double sum = 0;
        for (int j = 0; j < n; j++) sum += table[j] * features[j];
        const double bump = exp(sum > %(floor)r ? sum : %(floor)r);
        for (int k = 0; k < totals; k++) y[k] += table[n + k] * bump;
    }
}
"""
_VALUE = """/* The prediction, or NAN where a formula has no value. */
double fastmegp_predict(const double *x) {
    double y[FASTMEGP_OUTPUTS];
    outputs(x, y);
    return isfinite(y[0]) ? y[0] : NAN;
}
"""
_INTERVAL = """
/* Writes the lower and upper ends of the %g%% interval. Returns 1 if the row is outside the training range, else 0. */
int fastmegp_predict_interval(const double *x, double *ends) {
    double y[FASTMEGP_OUTPUTS];
    outputs(x, y);
    for (int k = 0; k < 2; k++) ends[k] = isfinite(y[0]) ? y[k + 1] : NAN;
    return y[3] > 0;
}
"""
_TARGETS = """#define FASTMEGP_TARGETS %d

/* Writes a prediction for each of fastmegp_targets. */
void fastmegp_predict(const double *x, double *predictions) {
    double y[FASTMEGP_OUTPUTS];
    outputs(x, y);
    for (int k = 0; k < FASTMEGP_TARGETS; k++) predictions[k] = y[k * (FASTMEGP_OUTPUTS / FASTMEGP_TARGETS)];
}
"""
_TARGET_INTERVALS = """
/* Writes the lower and upper ends of each target's %g%% interval, in turn.
 * Returns 1 if the row is outside the training range of any, else 0. */
int fastmegp_predict_interval(const double *x, double *ends) {
    double y[FASTMEGP_OUTPUTS];
    int outside = 0;
    outputs(x, y);
    for (int k = 0; k < FASTMEGP_TARGETS; k++) {
        ends[2 * k] = y[4 * k + 1];
        ends[2 * k + 1] = y[4 * k + 2];
        outside |= y[4 * k + 3] > 0;
    }
    return outside;
}
"""
_CLASSES = """/* The likeliest class, as an index into fastmegp_classes. Writes FASTMEGP_OUTPUTS probabilities. */
int fastmegp_predict(const double *x, double *probabilities) {
    int best = 0;
    outputs(x, probabilities);
    for (int k = 0; k < FASTMEGP_OUTPUTS; k++)
        if (probabilities[k] > probabilities[best]) best = k;
    return best;
}
"""
_FEATURES = """/* Writes FASTMEGP_OUTPUTS features. */
void fastmegp_transform(const double *x, double *features) { outputs(x, features); }
"""


class _C(Code):
    language = "c"

    def input(self, index: int) -> str:
        return f"filled(x[{index}], {self.inputs[index].fill!r})"

    def gap(self, index: int) -> str:
        return f"(isnan(x[{index}]) ? 1.0 : 0.0)"

    def lookup(self, index: int, pairs: Pairs, default: float) -> str:
        values = by_level(pairs, default, self.inputs[index])
        if len(pairs) == 1 and pairs[0][0] >= 0:
            return f"(x[{index}] == {pairs[0][0]} ? {pairs[0][1]!r} : {default!r})"
        self.tables.append(_array(map(repr, values)))
        return f"lookup(table{len(self.tables) - 1}, {len(values) - 2}, x[{index}])"

    def column(self, index: int) -> str:
        return f"c[{index}]"

    def total(self, index: int) -> str:
        return f"y[{index}]"


def _string(text: str) -> str:
    """Quote text. Octal escapes leave no room for quotes, trigraphs, comments or another encoding."""
    if "\0" in text:
        raise ValueError(f"C strings cannot hold the NUL character in {text!r}")
    plain = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?*' else f"\\{b:03o}" for b in text.encode())
    return f'"{"".join(plain)}"'


def _array(items: Iterable[str]) -> str:
    return "{" + ", ".join(items) + "}"


def _function(signature: str, lines: list[str]) -> str:
    return f"static void {signature} {{\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


def write(routine: Routine) -> str:
    code = _C(routine.inputs)
    functions, lines = [], ["(void)x;"]
    if routine.blocks:
        lines.append(f"double c[{max(len(routine.columns), 1)}] = {{0}};")
        lines += [f"c[{j}] = {code(column)};" for j, column in enumerate(routine.columns)]
        lines.append("for (int k = 0; k < FASTMEGP_OUTPUTS; k++) y[k] = 0;")
    functions += [_BUMPS % {"floor": bumps.FLOOR}] * bool(routine.bumps)
    for i, table in enumerate(routine.bumps):
        functions.append(f"static const double bumps{i}[] = {{\n" + ",\n".join(bumps.lines(table.table())) + "};\n")
        (rows, n), totals = table.exponents.shape, table.weights.shape[1]
        lines.append(f"const double features{i}[] = {_array(['1', *map(code, table.features)])};")
        lines.append(f"add_bumps(bumps{i}, {rows}, features{i}, {n}, y, {totals});")
    for i, block in enumerate(routine.blocks):
        steps = [f"const double {line};" for line in code.assignments(block.steps)]
        sums = [f"y[{k}] += {code(part)};" for k, part in enumerate(block.sums)]
        functions.append(_function(f"block{i}(const double *c, double *y)", ["(void)c;", *steps, *sums]))
        lines.append(f"block{i}(c, y);")
    lines += [f"const double {line};" for line in code.assignments(routine.steps)]
    lines += [f"y[{k}] = {code(output)};" for k, output in enumerate(routine.outputs)]
    columns = given(routine.inputs)
    functions += [dates.C] * any(entry.is_date for entry in columns)
    lines = dates.c_lines(routine.inputs, routine.reads()) + lines
    body = "\n".join([*functions, _function("outputs(const double *x, double *y)", lines)])
    spread = " || isnan(a)" if routine.is_formula else ""  # Otherwise NaN gives way to the second operand.
    helpers = [
        f"static double {name}{text.replace('%s', spread)}\n" for name, text in _HELPERS.items() if f"{name}(" in body
    ]

    constants = [f"const char *const fastmegp_inputs[] = {_array(_string(entry.name) for entry in columns)};"]
    if routine.classes:
        constants.append(f"const char *const fastmegp_classes[] = {_array(_string(str(x)) for x in routine.classes)};")
    if routine.targets:
        constants.append(f"const char *const fastmegp_targets[] = {_array(map(_string, routine.targets))};")
    for i, entry in enumerate(columns):
        if entry.levels is not None:
            numbers = {j: repr(number) for number, j in labels.by_number(entry.levels).items()}
            known = [_array([_string(text), numbers.get(j, "NAN")]) for j, text in enumerate(entry.levels)]
            constants.append(f"static const struct level levels{i}[] = {_array([*known, '{NULL, 0}'])};")
    lists = ("NULL" if entry.levels is None else f"levels{i}" for i, entry in enumerate(columns))
    constants.append(f"static const struct level *const levels[] = {_array(lists)};")
    constants += [f"static const double table{i}[] = {values};" for i, values in enumerate(code.tables)]
    head = _HEAD.format(inputs=len(columns), outputs=len(routine.outputs), constants="\n".join(constants))
    value, interval = (_TARGETS % len(routine.targets), _TARGET_INTERVALS) if routine.targets else (_VALUE, _INTERVAL)
    value += interval % (100 * routine.coverage) if routine.coverage else ""
    return "\n".join(
        [head, "".join(helpers), body, _CLASSES if routine.classes else _FEATURES if routine.features else value]
    )

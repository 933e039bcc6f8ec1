"""The report: one HTML page with no scripts and nothing to fetch."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from typing import Any

import pandas as pd
from sklearn.base import clone

from .. import __version__, plot
from ..data.order import LEAST_TIMES
from ..plot.formulas import has_curve
from .baseline import folds, scored_rows
from .figures import render
from .output import counted, printable
from .summary import Chapter, Section
from .training import TrainingData

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem; line-height: 1.25; margin-bottom: .3rem }
h1 ~ h1 { margin-top: 3rem; padding-top: 2rem; border-top: 2px solid #1c2430 }
h2 { font-size: 1.15rem; margin: 2rem 0 .6rem }
p, figcaption { color: #556070; margin: .4rem 0 }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .25rem 1.6rem .25rem 0; border-bottom: 1px solid #e1e5ea }
pre { white-space: pre-wrap; background: #f3f6f9; border-left: 4px solid #0072b2; padding: .9rem 1rem; margin: 0 }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)); gap: 1.8rem }
figure { margin: 0; break-inside: avoid }
figcaption { font-size: .875rem }
img { width: 100% }
"""
_ORDER = ("Cross-validated score", "Outliers", "Formula", "Constants")  # The other sections follow the pictures.


def page(chapters: list[Chapter], targets: list[tuple[Any, Any, TrainingData]]) -> str:
    """Return the report's HTML, given the model, formula and rows of each target. Theirs are the last chapters."""
    title, first = chapters[0]
    body = _tag("h1", title) + "".join(map(_section, first)) if len(targets) > 1 else ""
    body += "".join(_target(chapter, *its) for chapter, its in zip(chapters[-len(targets) :], targets, strict=True))
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
{_tag("title", title)}<style>{_STYLE}</style>
</head>
<body>
{body}</body>
</html>
"""


def _target(chapter: Chapter, model: Any, formula: Any, data: TrainingData) -> str:
    figures = "".join(_figure(*entry) for entry in _pictures(model, formula, data))
    notes = "".join(_tag("p", line) for line in data.notes())
    origin = f"Fitted to {data.table.path.name} by fastmegp {__version__}, with seed {model.random_state}."
    return f"""{_tag("h1", chapter.title)}{_tag("p", origin)}
{"".join(_section(part) for part in chapter.sections if part.title in _ORDER)}
<h2>Pictures</h2>
<div class="figures">{figures}</div>
{"".join(_section(part) for part in chapter.sections if part.title not in _ORDER)}
{notes and "<h2>Notes on rows</h2>" + notes}
"""


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(printable(text))}</{name}>\n"


def _section(part: Section) -> str:
    rows = "".join(
        f"<tr>{''.join(_tag('td' if i else 'th', cell) for cell in row)}</tr>" for i, row in enumerate(part.table)
    )
    formula, remark = part.formula and _tag("pre", part.formula), part.remark and _tag("p", part.remark)
    return f"<section>{_tag('h2', part.title)}{formula}{rows and f'<table>{rows}</table>'}{remark}</section>\n"


def _figure(name: str, draw: Callable[..., Any], caption: str) -> str:
    image = f'<img alt="{name}" src="data:image/svg+xml;base64,{b64encode(render(draw, "svg")).decode()}">'
    return f"<figure>{image}{_tag('figcaption', caption)}</figure>\n"


def _pictures(model: Any, formula: Any, data: TrainingData) -> Iterator[tuple[str, Callable[..., Any], str]]:
    if formula is not None and has_curve(formula, model.inputs_):
        rows = scored_rows(data, model)
        yield (
            "The formula's curve",
            partial(plot.curve, formula, data.X.iloc[rows], pd.Series(data.y[rows], name=data.target)),
            "The formula through the rows that it was fitted to. About nine in ten new rows should fall in the band.",
        )
    # The model has seen every row, and would flatter itself on any of them.
    train, test = folds(data, scored_rows(data, model), model.random_state)[0]
    weights, groups = (None if extra is None else extra[train] for extra in (data.weights, data.groups))
    if len(set(data.y[train])) > 1 and (groups is None or len(set(groups)) > 1):
        time = data.time if data.time and data.X[data.time].iloc[train].nunique() >= LEAST_TIMES else False
        second = clone(model).fit(data.X.iloc[train], data.y[train], weights, groups, time)
        actual = pd.Series(data.y[test], name=data.target)
        yield (
            "Predicted against actual",
            partial(plot.confusion if data.classify else plot.predictions, second, data.X.iloc[test], actual),
            f"{counted(len(test), 'row')}, as predicted by a second fit that never saw them. "
            "The cross-validated score rests on more rows, and is the steadier figure.",
        )
    yield (
        "Importances",
        partial(plot.importances, model),
        "How far the predictions move when one input is shuffled. Related inputs share their credit.",
    )
    if formula is not None and len(model.formulas()) > 1:
        yield (
            "Size against accuracy",
            partial(plot.front, model),
            "What a short formula gives up. Where the curve flattens, longer formulas add little.",
        )
    yield (
        "Learning curves",
        partial(plot.learning_curves, model),
        "The search improves its own score; the held-out rows choose which generations the model keeps.",
    )
    yield (
        "MAP-Elites grid",
        partial(plot.grid, model),
        "Each cell keeps the best individual that errs in one way, and the model averages them. Grey cells are empty.",
    )

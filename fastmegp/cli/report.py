"""The report: one HTML page with no scripts and nothing to fetch."""

import re
from base64 import b64encode
from collections.abc import Iterable
from html import escape

from .. import __version__
from .figures import render
from .output import printable
from .pictures import Picture, Subject, pictures
from .section import Chapter, Section, Topic

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem; line-height: 1.25; margin-bottom: .3rem }
h1 ~ h1 { margin-top: 3rem; padding-top: 2rem; border-top: 2px solid #1c2430 }
h2 { font-size: 1.15rem; margin: 2rem 0 .6rem }
p, figcaption { color: #556070; margin: .4rem 0; max-width: 48rem }
ul { margin: 0; padding: .7rem 1rem .7rem 2rem; background: #eef5fa; border-left: 4px solid #0072b2 }
li { margin: .3rem 0 }
h1 + p + .verdict li:first-child { font-weight: 600 }
.verdict + .verdict ul { background: #fdf4ea; border-color: #d55e00 }
.table, .equation { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .25rem 1.6rem .25rem 0; border-bottom: 1px solid #e1e5ea }
td span { white-space: nowrap }
.equation { display: flex; flex-wrap: wrap; align-items: baseline; row-gap: .6rem; padding: .8rem 0; font-size: 1.2em }
math { flex: none; font-family: "Cambria Math", "STIX Two Math", "Latin Modern Math", "DejaVu Math TeX Gyre", math }
.lookups { display: flex; flex-wrap: wrap; gap: .5rem 2.5rem; margin-bottom: .8rem; font-size: .9rem }
.lookups td { padding-block: .05rem }
pre { white-space: pre-wrap; background: #f3f6f9; padding: .7rem 1rem; margin: .4rem 0 }
summary { cursor: pointer; color: #0061a0 }
body > details { margin: 2.5rem 0 }
body > details > summary { font-size: 1.15rem; font-weight: 600 }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)); gap: 1.8rem;
           margin-top: 1.2rem }
figure { margin: 0; break-inside: avoid }
figcaption { font-size: .875rem }
img { width: 100% }
@media (max-width: 40rem) {
  th, td { padding-right: .7rem; font-size: .875rem }
  .equation { font-size: 1rem }
}
"""


def page(chapters: list[Chapter], subjects: list[Subject]) -> str:
    """Return the report's HTML. The last chapters are those of the `subjects`."""
    title, first = chapters[0]
    body = _tag("h1", title) + "".join(map(_section, first)) if len(subjects) > 1 else ""
    body += "".join(map(_target, chapters[-len(subjects) :], subjects))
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


def _target(chapter: Chapter, subject: Subject) -> str:
    drawn, data = list(pictures(subject)), subject.data
    parts = {
        topic: "".join(_section(part) for part in chapter.sections if part.topic is topic)
        + _figures(picture for picture in drawn if picture.topic is topic)
        for topic in Topic
    }
    search, notes = parts.pop(Topic.SEARCH), "".join(_tag("p", line) for line in data.notes())
    origin = f"Fitted to {data.table.path.name} by fastmegp {__version__}, with seed {subject.model.random_state}."
    return f"""{_tag("h1", chapter.title)}{_tag("p", origin)}
{"".join(parts.values())}{notes and "<h2>Notes on rows</h2>" + notes}
<details><summary>How the search went</summary>{search}</details>
"""


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(printable(text))}</{name}>\n"


def _cell(name: str, text: str) -> str:
    """A browser would break a date or an exponent at its hyphen."""
    return re.sub(r"-?[\d.]+(e?-\d+)+", r"<span>\g<0></span>", _tag(name, text))


def _table(table: list[list[str]]) -> str:
    rows = (f"<tr>{''.join(_cell('td' if i else 'th', cell) for cell in row)}</tr>" for i, row in enumerate(table))
    return f'<div class="table"><table>{"".join(rows)}</table></div>' if table else ""


def _section(part: Section) -> str:
    content = _tag("h2", part.title)
    if part.sentences:
        content += f"<ul>{''.join(_tag('li', sentence) for sentence in part.sentences)}</ul>"
    if part.formula:
        content += f'<div class="equation">{part.typeset}</div>'
        content += f'<div class="lookups">{"".join(map(_table, part.lookups.values()))}</div>' * bool(part.lookups)
    content += _table(part.table) + (part.remark and _tag("p", part.remark))
    if part.formula and not part.table:
        content += f"<details><summary>As text, to copy</summary>{_tag('pre', part.formula)}</details>"
    return f'<section class="{part.topic.name.lower()}">{content}</section>\n'


def _figures(drawn: Iterable[Picture]) -> str:
    figures = ""
    for picture in drawn:
        source = "data:image/svg+xml;base64," + b64encode(render(picture.draw, "svg")).decode()
        image = f'<img alt="{escape(printable(picture.name))}" src="{source}">'
        figures += f"<figure>{image}{picture.caption and _tag('figcaption', picture.caption)}</figure>\n"
    return figures and f'<div class="figures">{figures}</div>'

"""The manual's Python examples print what their comments show, and its links lead somewhere."""

import doctest
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def shown_outputs(code):
    """By line, the comment after a call of print. It is the output, with ... for any part that is left out."""
    found = (re.fullmatch(r"print\(.*\)  # (.*)", line) for line in code.splitlines())
    return {line: match[1] for line, match in enumerate(found, 1) if match}


def matches(shown, output):
    return doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)


def run(code, names):
    """Return what each line printed."""
    outputs = {}
    names["print"] = lambda *values: outputs.update({sys._getframe(1).f_lineno: " ".join(map(str, values))})
    exec(compile(code, "example", "exec"), names)
    return outputs


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_print_what_they_show(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names, printed = {"__name__": "example"}, 0
    for code in examples(page):
        outputs = run(code, names)
        printed += len(outputs)
        for line, shown in shown_outputs(code).items():
            assert matches(shown, outputs.get(line, "")), f"{shown!r} is shown, but {outputs.get(line)!r} is printed"
    assert printed or any(tmp_path.iterdir())


def test_a_wrong_output_is_noticed():
    code = "print(1 + 1)  # 3\nprint(2 / 3, 'a')  # 0.66... a\nprint(5)"
    outputs = run(code, {})
    assert [matches(shown, outputs[line]) for line, shown in shown_outputs(code).items()] == [False, True]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

"""The verdict, the held-out scores, and the page as a browser lays it out."""

import json
import os
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, precision_score, r2_score, recall_score, roc_auc_score

from fastmegp import MEGPClassifier, MEGPRegressor, load
from fastmegp.cli import digits, held_out
from fastmegp.cli.mathml import MathML
from fastmegp.cli.record import Record
from fastmegp.model.columns import Input

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FIT = "fit data.csv -t y --generations 4 -o model.json"


def table(rows=200, **columns):
    """Write a table whose columns are functions of those before them and of some noise."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 3, (rows, 3)).round(3), columns=["a", "b", "c"])
    for name, column in columns.items():
        frame[name] = column(frame, rng.normal(size=rows))
    frame.to_csv("data.csv", index=False)
    return frame


def prose(text):
    return " ".join(text.split())


@pytest.fixture
def folds(monkeypatch):
    """What each fit of the command held out."""
    found, original = [], held_out.HeldOut.of
    monkeypatch.setattr(held_out.HeldOut, "of", lambda *parts: found.append(original(*parts)) or found[-1])
    return found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (digits.rough(53.472), "53"),
        (digits.rough(1149.0), "1,100"),
        (digits.rough(0.0996), "0.10"),
        (digits.rough(3.21e-9), "3.2e-09"),
        (digits.rough(0.0), "0"),
        (digits.to_place(212.6837, 6.947), "212.7"),
        (digits.to_place(-0.0001, 0.3), "0"),
        (digits.measured(1952.0, 40), "1952"),
        (digits.score(0.4832, 442), "0.48"),
        (digits.score(0.98123, 442), "0.981"),
        (digits.score(0.98123, 12), "0.98"),
        (digits.score(-1e6), "below -99"),
        (digits.percent(0.9402, 5822), "94.0%"),
        (digits.percent(0.9402, 150), "94%"),
        (digits.percent(0.999), "over 99%"),
        (digits.percent(1.0), "100%"),
    ],
)
def test_digits(text, expected):
    assert text == expected


def test_mathml_keeps_the_order_of_operations_and_names_as_text():
    x, odd, two = ("input", 0), ("input", 1), ("number", 2.0)
    writer = MathML([Input("x1"), Input("-<b>&")])
    for expression, expected in (
        (("-", x, ("+", odd, two)), "x1−(-<b>&+2)"),
        (("^", ("neg", x), ("number", -2e-7)), "(−x1)−2×10−7"),
        (("*", x, ("/", ("neg", odd), two)), "x1·(−-<b>&2)"),
        (("^", ("number", 2e-7), x), "(2×10−7)x1"),
    ):
        page = ElementTree.fromstring(f"<p>{writer.equation('y', expression)}</p>")
        assert "".join(page.itertext()) == f"y={expected}"


def test_the_scores_are_those_of_the_folds_and_of_the_right_rows(cli, folds, monkeypatch):
    frame = table(y=lambda t, noise: (t.a * t.b + 0.1 * noise).mask(t.index == 7, 900).mask(t.index == 3))
    fits, original = [], MEGPRegressor._fit
    monkeypatch.setattr(MEGPRegressor, "_fit", lambda *parts: fits.append(1) or original(*parts))
    shown = prose(cli(f"{FIT} --report report.html"))
    (held,), model, y = folds, load("model.json"), frame.y.dropna().to_numpy()
    assert len(fits) == 1 and list(held.rows) == [row for row in range(199) if y[row] < 900]
    assert r2_score(y[held.rows], held.predicted) == pytest.approx(model.cv_score_)
    error = np.sqrt(np.mean((y[held.rows] - held.predicted) ** 2))
    assert re.search(rf"whole model \S+ {digits.rough(error)} ", shown) and "set aside 1 row" in shown
    assert Record.of(model).assessment.naive.error == pytest.approx(y[held.rows].std(), rel=0.02)
    assert re.search(r"Verdict.*Formula.*Where it holds.*Effects.* a rises from.*Scores.*Size against", shown)
    assert shown == prose(cli("show model.json"))


def test_a_rare_class_is_set_beside_always_answering_no(cli, folds):
    frame = table(600, y=lambda t, noise: np.where(t.a + 0.5 * noise > 3.15, "fraud", "no"))
    shown = prose(cli(FIT))
    (held,), model, fraud = folds, load("model.json"), frame.y == "fraud"
    found, chance = Record.of(model).assessment, held.predicted[:, 0]
    assert f"Always answering no is right for {1 - fraud.mean():.0%}" in shown and "rows are fraud, so judge" in shown
    assert found.model.score == pytest.approx(model.cv_score_)
    assert found.model.auc == pytest.approx(roc_auc_score(fraud, chance))
    assert found.model.error == pytest.approx(log_loss(fraud, chance)) and len(found.thresholds) > 3
    for each in found.thresholds:
        flagged = chance >= each.least
        expected = flagged.mean(), precision_score(fraud, flagged), recall_score(fraud, flagged)
        assert (each.flagged, each.precision, each.recall) == pytest.approx(expected)


def test_a_sample_that_is_rich_in_the_rare_class_misleads_no_score(cli, folds):
    frame = table(6000, y=lambda t, noise: np.where(t.a + 0.5 * noise > 3.3, "fraud", "no"))
    cli(FIT)
    (held,), found, fraud = folds, Record.of(load("model.json")).assessment, (frame.y == "fraud").to_numpy()
    assert held.sampled and fraud[held.rows].mean() > 1.3 * fraud.mean()
    assert fraud[held.rows[held.evened(6000)]].mean() == pytest.approx(fraud.mean(), rel=0.2)
    assert found.naive.error == pytest.approx(found.spread, rel=0.02) and found.line.error < 0.8 * found.spread


@pytest.mark.parametrize(
    ("y", "said"),
    [
        (lambda t, noise: noise, "little or no better than a naive guess"),
        (lambda t, noise: t.a + t.b + 0.5 * noise, "about as good as a straight line"),
        (lambda t, noise: 7 * t.c, "The input c almost gives y away"),
    ],
)
def test_the_verdict(cli, y, said):
    table(y=y)
    assert said in prose(cli("fit data.csv -t y --effort 0.05"))


def test_a_forecast_is_set_beside_the_last_known_value(cli, folds):
    days = pd.date_range("2020-01-01", periods=200)
    table(day=lambda *_: days, y=lambda t, noise: (t.index + noise).round(2))
    shown = prose(cli(FIT))
    assert "Always guessing the last known value" in shown and "looked up to 25 days ahead" in shown
    assert all(train.max() < folds[0].rows[own].min() for train, own in folds[0].splits())


def test_a_classifier_from_python_has_a_verdict(cli):
    frame = table(y=lambda t, noise: t.a + 0.3 * noise > 2)
    MEGPClassifier(generations=2, random_state=0).fit(frame[["a", "b"]], frame.y).save("model.json")
    assert re.search(r"likeliest answer is right for \d\d%", cli("show model.json"))
    model = load("model.json")
    model.metadata_ = {"command_line": {"target": "y", "rows": 200, "baseline": 0.87}}  # as in format 1
    model.save("model.json")
    assert re.search(r"linear model +0.87", cli("show model.json"))


MEASURE = """<!DOCTYPE html>
<iframe width="1200" src="report.html"></iframe><iframe width="360" src="report.html"></iframe>
<script>onload = () => {
document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, box = element => element.getBoundingClientRect();
  const [above, below] = page.querySelector("mfrac").children;
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    first: page.querySelector("h2").textContent,
    stacked: box(above).bottom <= box(below).top,
    broken: [...page.images].filter(image => !image.naturalWidth).length,
    folded: [...page.images].filter(image => !image.checkVisibility()).map(image => image.alt),
  } })) }</script>"""


@pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH to render the report")
def test_a_browser_lays_the_report_out_at_desktop_and_phone_widths(cli):
    table(y=lambda t, noise: 5 * t.a / (0.5 + t.b) + 0.1 * noise)
    cli(f"{FIT} --template 'top*a/(half + b)' --report report.html")
    Path("measure.html").write_text(MEASURE)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *flags.split(), f"--user-data-dir={Path('profile').resolve()}"]
    page = subprocess.check_output([*command, Path("measure.html").resolve().as_uri()], text=True, timeout=120)
    folded = ["Learning curves", "MAP-Elites grid"]
    expected = {"overflow": 0, "first": "Verdict", "stacked": True, "broken": 0, "folded": folded}
    assert json.loads(unescape(re.search(r"<body>(.*)</body>", page, re.DOTALL)[1])) == [expected] * 2


@pytest.mark.parametrize(
    ("rows", "y", "flags"),
    [
        (5, lambda t, noise: t.a + noise, ""),
        (40, lambda t, noise: 0 * noise + 2.5, ""),
        (40, lambda t, noise: 1e140 * (t.a + noise), ""),
        (40, lambda t, noise: (t.a * t.b).round(), "--exposure b"),
        (40, lambda t, noise: np.where(t.index == 5, "yes", "no"), "--weights b"),
        (40, lambda t, noise: np.where(t.a < 1.3, "early", "late"), "--time a"),
    ],
)
def test_an_awkward_table_gets_a_summary_with_no_undefined_number(cli, rows, y, flags):
    table(rows, y=y)
    shown = cli(f"{FIT} {flags}")
    assert "Verdict" in shown and not re.search(r"\b(nan|inf)\b", shown)
    assert shown.strip() == cli("show model.json").strip()

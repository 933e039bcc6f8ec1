"""Files that release 0.2.0 wrote. Each holds some rows and its results for them. Never rewrite one.

To keep them small, the two largest models were cut to a few of their terms and formulas before they were saved.
"""

import json
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastmegp import load
from fastmegp._runtime.schema import nullable
from fastmegp.trees.operators import COLUMN, INSTRUCTIONS

from .test_file import EDITS, changed, places, reloaded, rewritten

pytestmark = pytest.mark.filterwarnings("ignore")

KINDS = "dates", "bumps", "several", "classifier", "transformer", "symbolic"
FILES = {kind: Path(__file__).with_name(f"{kind}-format-2.json") for kind in KINDS}
MANUAL = Path(__file__).parents[2] / "docs" / "model-format.md"


def content_of(kind):
    return json.loads(FILES[kind].read_bytes())


def frame(rows):
    dates = {name: pd.to_datetime(rows[name], utc=True) for name in ("day", "ordered") if name in rows}
    return pd.DataFrame(rows | dates)


def results(model, X):
    calls = [name for name in ("predict_proba", "predict_interval", "transform") if hasattr(model, name)]
    found = {name: getattr(model, name)(X) for name in calls + ["predict"] * ("predict_interval" in calls)}
    formulas = model.formula() if hasattr(model, "formula") else {}
    for name, formula in formulas.items() if isinstance(formulas, dict) else [("y", formulas)]:
        found[f"formula of {name}"] = formula.predict(X)
        if "predict_interval" in calls:
            found[f"formula's interval of {name}"] = formula.predict_interval(X)
    return {name: nullable(np.asarray(values)) for name, values in found.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_gives_the_results_that_it_gave_when_it_was_written(kind, tmp_path):
    for model in load(FILES[kind]), reloaded(load(FILES[kind]), tmp_path):
        found, expected = results(model, frame(model.metadata_["rows"])), model.metadata_["results"]
        assert found.keys() == expected.keys()
        for name in expected:
            assert_allclose(np.array(found[name], float), np.array(expected[name], float), rtol=1e-7, err_msg=name)


def test_the_files_hold_what_the_format_added():
    text = "".join(path.read_text("utf-8") for path in FILES.values()).replace(" ", "")
    wanted = '"add_square"', '"kind":"log"', '"Europe/Oslo"', '"since"', '"weekday"', '"targets"', '"mmol/L"'
    assert [word for word in wanted if word not in text] == []
    assert len(load(FILES["classifier"]).formula()) == 3


def keys_of(value):
    if isinstance(value, list):
        return set().union(*map(keys_of, value))
    if not isinstance(value, dict):
        return set()
    return set(value).union(*(keys_of(item) for key, item in value.items() if key not in ("parameters", "metadata")))


def test_the_manual_names_every_key_and_operator(tmp_path):
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", MANUAL.read_text("utf-8")))))
    used = {entry.name for code, entry in enumerate(INSTRUCTIONS) if code != COLUMN}
    for path in FILES.values():
        load(path).save(tmp_path / "model.json")
        used |= keys_of(json.loads((tmp_path / "model.json").read_bytes()))
    assert used - named == set()


@pytest.mark.parametrize("kind", KINDS)
def test_any_edit_is_refused_or_gives_a_working_model(kind, tmp_path):
    content = content_of(kind)
    X = frame(content.pop("metadata")["rows"])
    content["metadata"] = None
    # Long lists would crowd out the keys that occur once, so a kind of place is drawn first.
    kinds = {}
    for place in places(content, most=12):
        kinds.setdefault(tuple(key for key in place if isinstance(key, str)), []).append(place)

    @given(st.sampled_from(list(kinds.values())).flatmap(st.sampled_from), EDITS)
    def check(place, value):
        try:
            model = load(rewritten(changed(place, value, content), tmp_path / "edited.json"))
        except ValueError as error:
            assert "edited.json" in str(error)
            return
        with suppress(ValueError):  # An input may have a new name, or a formula no intervals.
            assert all(len(values) == len(X) for values in results(model, X).values())

    check()

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError

from fastmegp import MEGPClassifier, MEGPRegressor, MEGPTransformer, load
from fastmegp.model.file import MAX_BYTES, checksum

from .exported import records, run_python

pytestmark = pytest.mark.filterwarnings("ignore::fastmegp._runtime.checks.DataWarning")

FROZEN = Path(__file__).with_name("model-format-1.json")  # Every later release must read this file. Never rewrite it.
SMALL = {"generations": 2, "n_folds": 2, "random_state": 0, "n_jobs": 1}
RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.exponential(size=90), "T (°C)": RNG.normal(size=90), "kind": RNG.choice(list("pqré"), 90)})
Y = X.a * X["T (°C)"] + (X.kind == "q") + RNG.normal(0, 0.3, 90)
X.iloc[::9, 0] = np.nan
NEW = pd.DataFrame({"a": [0.5, None, 9.0], "T (°C)": [-1.0, 0.25, 2.0], "kind": ["q", "new", "é"]})


def reloaded(model, folder):
    model.save(folder / "model.json")
    return load(folder / "model.json")


def rewritten(content, path):
    """Write a file whose checksum is right, so that the other checks are reached."""
    path.write_text(json.dumps(content | {"checksum": checksum(content)}))
    return path


@pytest.fixture(scope="module")
def regressor():
    return MEGPRegressor(**SMALL).fit(X, Y)


def test_regressor_comes_back_whole(regressor, tmp_path):
    loaded = reloaded(regressor, tmp_path)
    assert type(loaded) is MEGPRegressor
    assert loaded.get_params() == regressor.get_params()
    assert_equal(
        {name: value for name, value in vars(loaded).items() if name != "model_"},
        {name: value for name, value in vars(regressor).items() if name not in ("model_", "outliers_")},
    )
    assert_array_equal(loaded.predict(NEW), regressor.predict(NEW))
    assert_array_equal(loaded.predict_interval(NEW, 0.8), regressor.predict_interval(NEW, 0.8))
    assert list(map(repr, loaded.formulas())) == list(map(repr, regressor.formulas()))
    assert loaded.export("c") == regressor.export("c")
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(NEW.iloc[:, ::-1])
    first = (tmp_path / "model.json").read_bytes()
    loaded.save(tmp_path / "model.json")
    assert (tmp_path / "model.json").read_bytes() == first


@pytest.mark.parametrize(
    "labels", [np.array(["no", "yes"]), np.array(["é", "b"], object), [7, -1], [2.0, 1.0], [False, True]]
)
def test_classes_keep_their_type(labels, tmp_path):
    y = np.asarray(labels)[(Y > 0).astype(int)]
    model = MEGPClassifier(class_weight={y[0]: 2}, **SMALL).fit(X, y)
    loaded = reloaded(model, tmp_path)
    assert_array_equal(loaded.predict(NEW), model.predict(NEW), strict=True)
    assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    assert loaded.class_weight == model.class_weight


def test_transformer_comes_back(tmp_path):
    model = MEGPTransformer(3, **SMALL).fit(X, Y)
    loaded = reloaded(model, tmp_path)
    assert_array_equal(loaded.transform(NEW), model.transform(NEW))
    assert_array_equal(loaded.get_feature_names_out(), model.get_feature_names_out())


@pytest.mark.parametrize("y", [Y, 0 * Y + 3])
def test_one_fold_on_an_array_with_objects_for_parameters(y, tmp_path):
    options = {"descriptor": PCA(2), "random_state": np.random.default_rng(0), "max_time": np.inf}
    table = X.iloc[:, :2].to_numpy()
    model = MEGPRegressor.from_paper(population_size=np.int64(20), generations=1, n_jobs=1, **options).fit(table, y)
    loaded = reloaded(model, tmp_path)
    assert_array_equal(loaded.predict(table), model.predict(table))
    assert np.isnan([loaded.cv_score_, loaded.formula().cv_score]).all()
    assert not hasattr(loaded, "feature_names_in_")
    assert (loaded.population_size, loaded.descriptor, loaded.random_state) == (20, "kpca-cosine", None)
    assert clone(loaded).fit(table, y).n_features_in_ == 2


def test_metadata_is_kept_and_a_refused_save_loses_nothing(regressor, tmp_path):
    model = copy.copy(regressor)
    model.metadata_ = {"target": "µ", "rows": [90, None]}
    assert reloaded(model, tmp_path).metadata_ == model.metadata_
    for model.metadata_ in {"when": object()}, {"score": np.nan}, {1: 2}, "text":
        with pytest.raises(ValueError, match="metadata_"):
            model.save(tmp_path / "model.json")
    with pytest.raises(NotFittedError):
        MEGPRegressor().save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").metadata_["target"] == "µ"
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


def test_size_follows_the_model_and_not_the_search_or_the_data(tmp_path):
    rng = np.random.default_rng(0)
    for rows, generations in (100, 5), (100, 100), (10_000, 5):
        table = rng.normal(size=(rows, 3))
        model = MEGPRegressor(population_size=2, n_trees=6, **SMALL | {"generations": generations})
        model.fit(table, table[:, 0] * table[:, 1] + rng.normal(size=rows)).save(tmp_path / "model.json")
        # The history takes a row of numbers for each generation.
        allowance = 12_000 + 400 * len(model.model_.trees) + 160 * generations
        assert max((tmp_path / "model.json").stat().st_size, len(pickle.dumps(model))) < allowance
        assert repr(float(table[0, 0])) not in (tmp_path / "model.json").read_text()


def test_the_first_format_still_opens_and_survives_saving_in_the_second(tmp_path):
    for model in load(FROZEN), reloaded(load(FROZEN), tmp_path):
        expected = model.metadata_
        assert_allclose(model.predict_interval(NEW), expected["intervals"], rtol=1e-12)
        assert str(model.formula()) == expected["formula"]
        assert_allclose(model.formula().predict(NEW), expected["values"], rtol=1e-12)
    assert json.loads((tmp_path / "model.json").read_bytes())["version"] == 2


def test_a_classifier_of_the_first_format_still_takes_a_new_level_for_a_gap(tmp_path):
    old = load(FROZEN.with_name("classifier-format-1.json"))  # Written by release 0.1.0. Never rewrite it.
    X = pd.DataFrame({"a": [0.5] * 5, "kind": ["p", "q", "r", None, "new"]})
    for model in old, reloaded(old, tmp_path):
        with pytest.warns(UserWarning, match="count as gaps: 'new'"):
            assert_allclose(model.predict_proba(X), model.metadata_["probabilities"], rtol=1e-12)
        assert model.class_weight == {7: 2.0} and model.classes_.tolist() == [-1, 7]
    assert_allclose(run_python(old.export("python"), records(X), "predict_proba"), old.predict_proba(X), rtol=1e-9)


def test_damaged_files(tmp_path):
    text, path = FROZEN.read_text(encoding="utf-8"), tmp_path / "model.json"
    cases = {
        text[:-200]: "not valid JSON",
        "": "not valid JSON",
        "[1]": "not a fastmegp model",
        text.replace('"version": 1', '"version": 3'): "version 3.*upgrade",
        text.replace('"mul"', '"add"', 1): "edited or damaged",
    }
    for content, message in cases.items():
        path.write_text(content, encoding="utf-8")
        with pytest.raises(ValueError, match=f"model.json.*{message}"):
            load(path)
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(ValueError, match="larger than the limit"):
        load(path)
    path.write_text(json.dumps(json.loads(text), indent=2, sort_keys=True))  # Reformatting is not an edit.
    assert load(path).n_features_in_ == 3


CONTENT = json.loads(FROZEN.read_text(encoding="utf-8"))


def changed(place, value, content=CONTENT):
    part = content = json.loads(json.dumps(content))
    for key in place[:-1]:
        part = part[key]
    if value is ...:
        del part[place[-1]]
    else:
        part[place[-1]] = value
    return content


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("model", "terms", 0, "tree"), [10**6], r"tree\[0\] must be from 0"),
        (("model", "terms", 0, "tree"), [-1], "must be from 0"),
        (("model", "terms", 0, "tree"), [0, "add"], "preceded by its operands"),
        (("model", "terms", 0, "tree"), [0, 0], "one tree"),
        (("model", "terms", 0, "tree"), [0] + ["neg"] * 25, "depth 24"),
        (("model", "terms", 0, "tree"), [0, "system"], "known operator"),
        (("model", "terms", 0, "tree"), [0, ["ramp", 1, 1]], "some width"),
        (("model", "terms", 0, "tree"), [["constant", 1e9]], "steps of"),
        (("model", "terms", 0, "weights"), [1, 2], "1 items"),
        (("model", "terms", 0, "clamp"), [2, 1], "lower and then"),
        (("model", "intercept", 0), float("nan"), "finite"),
        (("model", "columns", 0), {"kind": "lookup", "input": 2, "values": [1]}, "6 items"),
        (("model", "columns", 0), {"kind": "lookup", "input": 0, "values": [1]}, "a category"),
        (("model", "columns", 0), {"kind": "missing", "input": 3}, "from 0 to 2"),
        (("model", "columns", 0), {"kind": "scaled", "input": 0, "shift": 0, "scale": 0}, "positive"),
        (("model", "columns", 0), {"kind": "ranked", "input": 0, "knots": [1, 1], "values": [0, 1]}, "rising"),
        (("front", 1, "expression"), ["number", "__import__('os')"], "must be float"),
        (("front", 1, "expression"), ["column", 0], "known operation"),
        (("parameters", "n_jobs"), "all", "n_jobs"),
        (("estimator",), "os.system", "one of 'regressor'"),
        (("grid",), ..., "grid is missing"),
    ],
)
def test_bad_content_is_named(place, value, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load(rewritten(changed(place, value), tmp_path / "model.json"))


def places(value, path=(), most=6):
    children = value.items() if isinstance(value, dict) else enumerate(value[:most]) if isinstance(value, list) else ()
    return [place for key, child in children for place in [(*path, key), *places(child, (*path, key), most)]]


SCALARS = st.none() | st.booleans() | st.integers(-2, 12) | st.integers() | st.floats() | st.just(10**400)
SCALARS |= st.sampled_from(["add", "neg", "ramp", "lookup", "input", "number", "^", "classifier", "transformer", ""])
SCALARS |= st.sampled_from(["log", "since", "month", "year_sin", "Mars/Olympus", "+0100", "constant"])
EDITS = SCALARS | st.lists(SCALARS, max_size=3) | st.just({}) | st.just(...)


@settings(max_examples=200)
@given(st.sampled_from(places(CONTENT)), EDITS)
@pytest.mark.filterwarnings("ignore")
def test_any_edit_is_refused_or_gives_a_working_model(tmp_path_factory, place, value):
    path = rewritten(changed(place, value), tmp_path_factory.getbasetemp() / "edited.json")
    try:
        model = load(path)
    except ValueError as error:
        assert "edited.json" in str(error)
        return
    assert model.model_.predict(np.array([[1.0, np.nan, 3.0]] * 2)).shape == (2, 1)
    for source in [model, *getattr(model, "formulas", list)()]:
        compile(source.export("python"), "exported", "exec")

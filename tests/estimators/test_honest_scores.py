"""`cv_score_` and the intervals describe new rows, whatever the table repeats or holds few of."""

import numpy as np
import pandas as pd
import pytest

from fastmegp import MEGPClassifier, MEGPRegressor, MEGPTransformer
from fastmegp.data import effects
from fastmegp.data.dataset import Dataset
from fastmegp.data.repeats import specimens
from fastmegp.ensemble.problem import Problem
from fastmegp.model.columns import Input

pytestmark = pytest.mark.filterwarnings("ignore:.*training never had")


def noisy_line(rows, seed=0, columns=5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] + rng.normal(size=rows)


@pytest.mark.parametrize(("rows", "columns", "copies"), [(200, 5, 3), (200, 1, 2), (15, 4, 3), (60, 3, 10)])
def test_a_pasted_table_gives_the_model_of_one_copy(rows, columns, copies):
    (X, y), (new, _) = noisy_line(rows, columns=columns), noisy_line(50, 1, columns)
    once = MEGPRegressor(random_state=0).fit(X, y)
    pasted = MEGPRegressor(random_state=0).fit(np.tile(X, (copies, 1)), np.tile(y, copies))
    np.testing.assert_allclose(pasted.predict(new), once.predict(new), atol=1e-9)
    assert pasted.cv_score_ == pytest.approx(once.cv_score_)
    np.testing.assert_allclose(pasted.predict_interval(new), once.predict_interval(new), atol=1e-9)


def test_repeats_whose_targets_differ_a_little_are_scored_as_new_specimens():
    (X, y), (new, truth) = noisy_line(200), noisy_line(4000, 1)
    y = np.repeat(y, 3) + 0.1 * np.random.default_rng(2).normal(size=600)
    model = MEGPRegressor(random_state=0).fit(np.repeat(X, 3, axis=0), y)
    low, high = model.predict_interval(new).T
    assert model.score(new, truth) > 0.45 and model.cv_score_ == pytest.approx(model.score(new, truth), abs=0.08)
    assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(0.9, abs=0.04)


def test_pasted_survey_answers_and_classes_are_repeats_too():
    rng = np.random.default_rng(0)
    X, y = rng.integers(5, size=(150, 8)), rng.integers(2, size=150)
    assert MEGPClassifier(random_state=0).fit(np.tile(X, (3, 1)), np.tile(y, 3)).cv_score_ < 0.62


def test_repeats_get_the_same_training_features():
    X, y = noisy_line(60)
    features = MEGPTransformer(3, generations=4, random_state=0).fit_transform(np.tile(X, (2, 1)), np.tile(y, 2))
    np.testing.assert_array_equal(features[:60], features[60:])


@pytest.mark.parametrize("design", ["doses", "dose and its logarithm", "factorial", "states in regions"])
def test_levels_that_recur_keep_their_score(design):
    rng = np.random.default_rng(0)
    count = {"factorial": 27, "states in regions": 40}.get(design, 6)
    level = np.arange(count * (5 if design == "factorial" else 20)) % count
    X = {
        "doses": pd.DataFrame({"dose": 2.0**level}),
        "dose and its logarithm": pd.DataFrame({"dose": 2.0**level, "log": level}),
        "factorial": pd.DataFrame({"a": level % 3, "b": level // 3 % 3, "c": level // 9}),
        "states in regions": pd.DataFrame({"state": pd.Categorical(level), "region": pd.Categorical(level // 10)}),
    }[design]
    y = rng.normal(size=count)[level] + 0.1 * rng.normal(size=len(level))
    assert MEGPRegressor(random_state=0).fit(X, y).cv_score_ > 0.9


def test_a_common_idle_state_among_measurements_is_a_level():
    X, y = noisy_line(300)
    X[:100], X[200:] = 0, X[100:200]
    labels = specimens(X, np.ones(5, bool), y[:, None])
    assert len(set(labels[:100])) == 100 and (labels[100:200] == labels[200:]).all()


@pytest.mark.parametrize(("levels", "min_level_rows"), [(1000, None), (1000, 2), (200, None)])
def test_each_fold_learns_its_own_levels(levels, min_level_rows):
    rng = np.random.default_rng(0)
    codes = rng.integers(levels, size=6000)
    X = pd.DataFrame({"x": rng.normal(size=6000), "kind": codes.astype(str).astype(object) + "k"})
    y = 0.6 * X.x + rng.normal(size=levels)[codes] + 0.3 * rng.normal(size=6000)
    model = MEGPRegressor(min_level_rows=min_level_rows, random_state=0).fit(X[:1000], y[:1000])
    gap = model.cv_score_ - model.score(X[1000:], y[1000:])
    # A level with two rows teaches the model more than the fold that holds one of them out.
    assert (-0.1 if min_level_rows else -0.05) < gap < 0.05


@pytest.mark.parametrize(("rows", "min_level_rows"), [(10, 10), (25, 25), (40, 36)])
def test_levels_with_just_enough_rows_are_learned_by_folds_that_have_fewer(rows, min_level_rows):
    X = pd.DataFrame({"arm": ["treated", "control"] * rows})
    y = np.tile([10, 0], rows) + np.random.default_rng(0).normal(size=2 * rows)
    model = MEGPRegressor(min_level_rows=min_level_rows, generations=2, random_state=0).fit(X, y)
    assert model.cv_score_ > 0.9 and model.predict(X[:2]) == pytest.approx([10, 0], abs=1)


def test_nothing_that_a_fold_reads_is_learned_from_its_own_rows():
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.integers(8, size=100), rng.lognormal(size=100)])
    table[::7, 1] = np.nan
    targets, folds = table[:, :1] + rng.normal(size=(100, 1)), np.arange(100) % 4

    def learn(table, targets):
        inputs = Input("kind", tuple("abcdefgh")), Input("x")
        data = Dataset(table=table, inputs=inputs, targets=targets, weights=np.ones(100), groups=None, rows=folds)
        problem = Problem.of(data, folds, 4, {"centred", "ranked"})
        values, recipes = effects.cross_fit(data, folds, 2)
        return problem.features[2], recipes, values[:, folds != 2]

    held_out = (folds == 2)[:, None]
    before, after = learn(table, targets), learn(np.where(held_out, [3, 1e4], table), targets + 50 * held_out)
    assert before[:2] == after[:2] and np.corrcoef(before[2][0], table[folds != 2, 0])[0, 1] > 0.9
    np.testing.assert_array_equal(before[2], after[2])


@pytest.mark.parametrize(
    ("extra", "without"),
    [
        ({}, 1),
        ({"groups": np.arange(200) // 5}, 1),
        ({"groups": np.arange(200) // 100}, 0),
        ({"time": np.arange(200)}, 1),
    ],
    ids=["rows", "groups", "two groups", "time"],
)
def test_rows_that_are_all_of_one_fold_get_effects_from_each_other(extra, without):
    rng, folds = np.random.default_rng(0), np.arange(200) // 100
    table, training = rng.integers(8, size=(200, 1)).astype(float), folds != without
    given = {"inputs": (Input("kind", tuple("abcdefgh")),), "weights": np.ones(200), "groups": None, "rows": folds}
    data = Dataset(table=table, targets=table + rng.normal(size=(200, 1)), **given | extra)
    values = effects.cross_fit(data, folds, without)[0][0]
    for rows in training, ~training:
        assert np.corrcoef(values[rows], table[rows, 0])[0, 1] > 0.9 and values[rows].std() == pytest.approx(1, abs=0.2)


def test_two_folds_score_a_category_of_many_levels_as_new_rows_do():
    rng = np.random.default_rng(0)
    codes, x = rng.integers(40, size=2000), rng.normal(size=2000)
    X = pd.DataFrame({"x": x, "kind": [f"k{code}" for code in codes]})
    y = x + 3 * rng.normal(size=40)[codes] + 0.3 * rng.normal(size=2000)
    model = MEGPRegressor(n_folds=2, generations=3, random_state=0).fit(X[:1000], y[:1000])
    assert model.cv_score_ > 0.95 and model.score(X[1000:], y[1000:]) > 0.95


@pytest.mark.parametrize("levels", [3, 12, 40])
def test_a_new_level_gets_the_average_effect_and_not_that_of_gaps(levels):
    rng = np.random.default_rng(0)
    codes, x = rng.integers(levels, size=800), rng.normal(size=800)
    kind = np.array([f"k{code}" for code in codes], object)
    effect = np.linspace(-3, 3, levels)[codes]
    kind[:40], effect[:40] = None, 10
    model = MEGPRegressor(random_state=0).fit(pd.DataFrame({"x": x, "kind": kind}), x + effect + rng.normal(size=800))
    new, gap = model.predict(pd.DataFrame({"x": 0.0, "kind": ["new", None]}))
    assert new == pytest.approx(effect.mean(), abs=0.8) and gap == pytest.approx(10, abs=1)


@pytest.mark.parametrize(("classes", "settings"), [(12, {"max_depth": 0}), (4, {"max_depth": 0}), (6, {})])
def test_the_accuracy_is_that_of_the_rule_that_predicts(classes, settings):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(5000, 3))
    y = np.clip((classes * (X[:, 0] + 0.03 * rng.normal(size=5000))).astype(int), 0, classes - 1)
    model = MEGPClassifier(random_state=0, **settings).fit(X[:1000], y[:1000])
    assert model.cv_score_ == pytest.approx(model.score(X[1000:], y[1000:]), abs=0.05)


@pytest.mark.parametrize("design", ["two arms", "doses", "fraction", "states", "hours", "hours on a circle"])
def test_replicates_of_a_design_are_not_merged_into_a_few_specimens(design):
    rng = np.random.default_rng(0)
    count, replicates = {"two arms": (2, 8), "doses": (8, 3), "fraction": (8, 3), "states": (40, 6)}.get(
        design, (24, 40)
    )
    level = np.arange(count * replicates) % count
    a, b, c = level % 2, level // 2 % 2, level // 4
    X = {
        "two arms": {"arm": pd.Categorical(level), "mg": 50 * level, "days": 7 - level},
        "doses": {"dose": 2.0**level, "log": level},
        "fraction": {"a": a, "b": b, "c": c, "ab": a ^ b, "ac": a ^ c, "bc": b ^ c},
        "states": {"state": pd.Categorical(level), "region": pd.Categorical(level // 10)},
        "hours": {"hour": level},
        "hours on a circle": {"hour": level, "sin": np.sin(level * np.pi / 12)},
    }[design]
    X, truth = pd.DataFrame(X), (rng.permutation(count) / count)[level]
    model = MEGPRegressor(random_state=0).fit(X, truth + 0.02 * rng.normal(size=len(level)))
    assert model.score(X, truth) > 0.9 and model.cv_score_ > 0.75


def test_a_few_measured_specimens_in_triplicate_are_still_specimens():
    X, y = noisy_line(15, columns=4)
    y = np.repeat(y, 3) + 0.05 * np.random.default_rng(1).normal(size=45)
    assert len(set(specimens(np.repeat(X, 3, axis=0), np.ones(4, bool), y[:, None]))) == 15


def test_a_pasted_table_of_levels_gives_the_model_of_one_copy():
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(80, 3))
    y = X[:, 0] + 2 * rng.normal(size=80)
    once, pasted = (MEGPRegressor(random_state=0).fit(np.tile(X, (n, 1)), np.tile(y, n)) for n in (1, 3))
    np.testing.assert_allclose(pasted.predict(X), once.predict(X), atol=1e-9)
    assert pasted.cv_score_ == pytest.approx(once.cv_score_)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_rows_of_next_to_no_weight_do_not_overflow():
    X, y = noisy_line(60)
    model = MEGPClassifier(generations=2, random_state=0).fit(X, y > 0, np.where(np.arange(60), 1e-200, 1))
    assert np.isfinite(model.predict_proba(X)).all()

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_moons
from sklearn.linear_model import LinearRegression

from fastmegp import MEGPClassifier, MEGPTransformer
from fastmegp.ensemble import plan
from fastmegp.model.selection import forward


def test_labels_come_back_even_with_a_class_of_two_rows():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = np.where(X[:, 0] > 0, "ok", "worn").astype(object)
    y[np.argsort(X[:, 1])[:2]] = "cracked"
    model = MEGPClassifier(random_state=0).fit(X, y)
    probabilities = model.predict_proba(X)
    assert list(model.classes_) == ["cracked", "ok", "worn"] and model.score(X, y) > 0.97
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(X))
    assert probabilities[y == "cracked", 0].min() > np.median(probabilities[:, 0])


def test_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6500, 3))
    truth = 1 / (1 + np.exp(-2 * X[:, 0] * X[:, 1] - X[:, 2]))
    y = rng.random(6500) < truth
    model = MEGPClassifier(random_state=0).fit(X[:1500], y[:1500])
    predicted = model.predict_proba(X[1500:])[:, 1]
    for part in np.array_split(np.argsort(predicted), 5):
        assert predicted[part].mean() == pytest.approx(truth[1500:][part].mean(), abs=0.05)
    assert model.cv_score_ == pytest.approx(model.score(X[1500:], y[1500:]), abs=0.03)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 1, 1: 9}])
def test_class_weights_favour_the_rare_class(class_weight):
    rng = np.random.default_rng(0)
    y = (np.arange(600) % 10 == 0).astype(int)
    X = rng.normal(size=(600, 2)) + y[:, None] * [1, 0]
    plain, weighted = (MEGPClassifier(class_weight=w, random_state=0).fit(X, y) for w in (None, class_weight))
    assert plain.predict(X)[y == 1].mean() < 0.3 < 0.55 < weighted.predict(X)[y == 1].mean()


def test_features_are_distinct_named_and_useful():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (200, 4)), columns=list("abcd"))
    y = X.a * X.b + X.c / X.d
    features = MEGPTransformer(8, random_state=0).set_output(transform="pandas").fit_transform(X, y)
    assert list(features) == [f"megptransformer{i}" for i in range(8)]
    np.testing.assert_allclose(features.std(ddof=0), 1)
    assert np.max(abs(features.corr().to_numpy() - np.eye(8))) < 1 - 1e-6
    assert LinearRegression().fit(features, y).score(features, y) > 0.995


def test_features_for_text_labels_separate_the_classes():
    X, y = make_moons(300, noise=0.1, random_state=0)
    features = MEGPTransformer(5, random_state=0).fit_transform(X, np.array(["left", "right"])[y])
    assert np.mean((LinearRegression().fit(features, y).predict(features) > 0.5) == y) > 0.97


@given(st.integers(0, 2**31))
def test_forward_selection_equals_refitting_every_candidate(seed):
    rng = np.random.default_rng(seed)
    values, targets, weights = rng.normal(size=(7, 40)), rng.normal(size=(40, 2)), rng.uniform(1, 2, 40)
    values[0], values[1] = 3, 1 - 2 * values[2]

    def unexplained(rows, wanted):
        design = np.vstack([np.ones(40), values[rows]]).T
        return weights @ (wanted - LinearRegression().fit(design, wanted, weights).predict(design)) ** 2

    chosen = forward(values, targets, weights, 7)
    assert len(chosen) == 5 and 0 not in chosen and not {1, 2} <= set(chosen)
    for step, pick in enumerate(chosen):
        before, scores = chosen[:step], {}
        for i in chosen[step:]:
            left = unexplained(before, values[i]) / unexplained([], values[i])
            scores[i] = np.sum(unexplained(before, targets) - unexplained([*before, i], targets)) * left / (left + 0.01)
        assert scores[pick] == pytest.approx(max(scores.values()))


@pytest.mark.parametrize("seed", range(4))
def test_one_label_per_group_does_not_turn_the_classifier_round(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(6), 50)
    y = np.concatenate([groups % 2, rng.integers(2, size=2000)])
    X = rng.normal(size=(2300, 4)) + y[:, None] * [0.6, 0, 0, 0]
    probabilities = MEGPClassifier(random_state=seed).fit(X[:300], y[:300], groups=groups).predict_proba(X[300:])
    assert np.mean(probabilities.argmax(axis=1) == y[300:]) > 0.55


def test_a_rare_class_survives_the_sampling_of_a_large_table(monkeypatch):
    monkeypatch.setattr(plan, "sample_size", lambda *_: 1000)
    y = (np.arange(60_000) % 2000 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(60_000, 3)) + y[:, None] * [3, 3, 0]
    model = MEGPClassifier(class_weight="balanced", generations=6, random_state=0).fit(X, y)
    assert model.score(X[y == 0], y[y == 0]) > 0.9 and model.score(X[y == 0] + [3, 3, 0], 1 - y[y == 0]) > 0.9


def test_class_weights_name_labels_as_they_are():
    X, y = make_moons(60, random_state=0)
    assert MEGPClassifier(class_weight={"1": 5}, generations=3).fit(X, y.astype(str)).score(X, y.astype(str)) > 0.7
    with pytest.raises(ValueError, match="class_weight"):
        MEGPClassifier(class_weight={1: 5}).fit(X, y.astype(str))


@pytest.mark.filterwarnings("ignore:.*training never had")
def test_training_features_do_not_leak_the_target_through_categories():
    rng = np.random.default_rng(0)
    codes = rng.integers(300, size=3000)
    X = pd.DataFrame({"x": rng.normal(size=3000), "kind": pd.Categorical(codes)})
    y = X.x + 0.5 * rng.normal(size=300)[codes] + rng.normal(size=3000)
    transformer = MEGPTransformer(5, min_level_rows=2, random_state=0)
    crossed = transformer.fit_transform(X[:1000], y[:1000])
    scores = [
        LinearRegression().fit(features, y[:1000]).score(transformer.transform(X[1000:]), y[1000:])
        for features in (crossed, transformer.transform(X[:1000]))
    ]
    assert scores[0] > scores[1] and scores[0] > np.corrcoef(X.x[1000:], y[1000:])[0, 1] ** 2

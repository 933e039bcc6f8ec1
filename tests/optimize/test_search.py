import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupShuffleSplit, KFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fastmegp import Categorical, CGGPUCBSearchCV, Real
from fastmegp.optimize import Strategy

X, y = make_regression(60, 30, noise=60, random_state=0)
ALPHA = {"alpha": Real(1e-3, 1e4, log=True)}


def search(space=ALPHA, **options):
    return CGGPUCBSearchCV(Ridge(), space, **{"n_iter": 11, "cv": 2, "random_state": 0} | options)


def assert_same_results(first, second):
    assert first.keys() == second.keys()
    for key in first:
        if "time" not in key:
            assert_array_equal(first[key], second[key], err_msg=key)


def test_it_does_as_well_as_a_fine_grid_and_refits():
    found = search(n_iter=16).fit(X, y)
    assert (
        found.best_score_ > GridSearchCV(Ridge(), {"alpha": np.logspace(-3, 4, 40)}, cv=2).fit(X, y).best_score_ - 1e-4
    )
    assert_allclose(pickle.loads(pickle.dumps(found)).predict(X), Ridge(**found.best_params_).fit(X, y).predict(X))
    assert found.optimizer_.best.value == found.best_score_


@pytest.mark.filterwarnings("ignore:One or more of the")
@pytest.mark.parametrize("error_score", [np.nan, -1e6])
@pytest.mark.parametrize(("seed", "n_initial"), [(0, 8), (0, 1), (1, 1), (2, 1), (3, 1)])
def test_scorers_groups_weights_shuffling_and_an_invalid_candidate(error_score, seed, n_initial):
    options = {
        "scoring": ["neg_mean_absolute_error", "r2"],
        "refit": "r2",
        "return_train_score": True,
        "error_score": error_score,
    }
    data = {"groups": np.arange(60) // 5, "sample_weight": np.linspace(1, 2, 60)}

    def splitter():  # it draws new folds at every call
        return GroupShuffleSplit(2, random_state=np.random.RandomState(0))

    found = search(
        {"alpha": [1, -1, 100]}, cv=splitter(), strategy=Strategy(n_initial=n_initial), random_state=seed, **options
    )
    with pytest.warns(FitFailedWarning):
        found.fit(X, y, **data)
    grid = GridSearchCV(
        Ridge(), {"alpha": [row["alpha"] for row in found.cv_results_["params"]]}, cv=splitter(), **options
    )
    with pytest.warns(FitFailedWarning):
        grid.fit(X, y, **data)
    assert sorted(found.cv_results_["param_alpha"]) == [-1, 1, 100]
    assert_same_results(found.cv_results_, grid.cv_results_)
    assert found.best_index_ == grid.best_index_ == found.optimizer_.best.id - 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_errors_surface_when_asked_for_or_when_nothing_fits():
    with pytest.raises(ValueError, match="'alpha' parameter"):
        search({"alpha": [1, -1]}, error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match="fits failed"):
        search({"alpha": Real(-2, -1)}).fit(X, y)
    with pytest.raises(ValueError, match="Invalid parameter 'alfa'"):
        search({"alfa": Real(1, 2)}).fit(X, y)


def test_a_randomized_search_space_works_in_a_nested_pipeline():
    data = make_classification(60, random_state=0)
    space = {
        "scale": [StandardScaler(), "passthrough"],
        "svc__C": stats.loguniform(0.1, 10),
        "svc__gamma": stats.expon(scale=0.1),
        "svc__degree": stats.randint(2, 4),
        "svc__kernel": Categorical(["rbf", "poly"]),
    }
    found = CGGPUCBSearchCV(Pipeline([("scale", None), ("svc", SVC())]), space, n_iter=10, cv=2, random_state=0)
    assert cross_val_score(found, *data, cv=2).mean() > 0.6
    results = found.fit(*data).cv_results_
    assert set(results["param_svc__degree"]) == {2, 3}
    assert results["param_svc__C"].min() >= 0.1 - 1e-12 and results["param_svc__C"].max() <= 10 + 1e-12


@pytest.mark.parametrize("spec", [stats.expon(scale=100), stats.uniform(0, 10), stats.gamma(2), stats.beta(1, 3)])
def test_a_continuous_distribution_never_gives_the_end_that_it_never_draws(spec):
    clean = X[:, :2], X[:, 0]  # the least penalty is the best, so the search presses on that end
    found = search({"alpha": spec}, n_iter=13).fit(*clean)
    assert 0 < found.best_params_["alpha"] < spec.ppf(0.01)


class Even(stats.rv_discrete):
    def _pmf(self, k):
        return (k % 2 == 0) / 3


@pytest.mark.parametrize(
    ("spec", "values"),
    [
        (stats.rv_discrete(values=([2, 8, 32], [0.2, 0.5, 0.3])), [2, 8, 32]),
        (stats.rv_discrete(values=([0.5, 2, 7.5], [0.5, 0, 0.5]))(loc=1), [1.5, 8.5]),
        (Even(a=2, b=6), [2, 4, 6]),
        (stats.randint(3, 4), [3]),
    ],
)
def test_a_discrete_distribution_gives_only_what_it_draws(spec, values):
    assert repr(sorted(row["alpha"] for row in search({"alpha": spec}).fit(X, y).cv_results_["params"])) == repr(values)


def test_a_list_of_dicts_gives_what_a_grid_search_does():
    data = make_classification(60, random_state=0)
    grids = [{"kernel": ["linear"], "C": [0.01, 0.1, 1]}, {"kernel": ["rbf"], "C": [1, 10], "gamma": [0.01, 1]}, {}]
    found = CGGPUCBSearchCV(SVC(), grids, cv=2, random_state=0).fit(*data)
    expected = GridSearchCV(SVC(), grids, cv=2).fit(*data)

    def rows(fitted):
        pairs = zip(fitted.cv_results_["params"], fitted.cv_results_["mean_test_score"], strict=True)
        return sorted((str(sorted(params.items())), score) for params, score in pairs)

    assert rows(found) == rows(expected)


def test_a_list_of_dicts_spends_most_candidates_on_the_better_one():
    grids = [{"alpha": stats.loguniform(1e5, 1e6), "fit_intercept": [False]}, {"alpha": stats.loguniform(1e-2, 1e2)}]
    tried = search(grids, n_iter=20).fit(X, y).cv_results_["params"]
    assert all((row["alpha"] >= 1e5) == ("fit_intercept" in row) for row in tried)
    assert sum("fit_intercept" not in row for row in tried[8:]) >= 8
    assert_same_results(search([ALPHA]).fit(X, y).cv_results_, search().fit(X, y).cv_results_)


def test_a_parameter_that_is_switched_off_is_not_set():
    space = {"solver": ["svd", "lsqr"], "tol": Real(1e-4, 1e-2, when="solver == 'lsqr'")} | ALPHA
    tried = search(space).fit(X, y).cv_results_["params"]
    assert {(row["solver"], "tol" in row) for row in tried} == {("svd", False), ("lsqr", True)}


def test_param_distributions_is_another_name_for_space():
    found = clone(search(None, param_distributions=ALPHA)).fit(X, y)
    assert_same_results(found.cv_results_, search().fit(X, y).cv_results_)


def test_workers_and_a_generator_of_folds_change_nothing():
    expected = search(batch_size=2).fit(X, y).cv_results_
    assert len(expected["params"]) == 11
    with joblib.parallel_config("threading"):
        assert_same_results(search(batch_size=2, n_jobs=2, cv=KFold(2).split(X)).fit(X, y).cv_results_, expected)


def test_a_dask_cluster_equals_a_serial_run():
    distributed = pytest.importorskip("distributed")
    # The workers are threads, but tasks are still serialised and sent over sockets.
    cluster = distributed.LocalCluster(
        n_workers=2,
        processes=False,
        protocol="tcp://",
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
    )
    serial = search(batch_size=3)
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config("dask"):
        remote = clone(serial).set_params(n_jobs=-1).fit(X, y)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    assert_same_results(remote.cv_results_, serial.fit(X, y).cv_results_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"alpha": (1, 10)}}, "for a range"),
        ({"space": {"alpha": 3}}, "'alpha' needs"),
        ({"space": [ALPHA, 3]}, "or a list of them"),
        ({"space": []}, "or a list of them"),
        ({"space": [ALPHA, {"tol": Real(1, 2, when="alpha > 1")}]}, "needs a single dict"),
        ({"space": {"alpha": [1, 5, 9], "tol": Real(1, 2, when="alpha > 1")}}, "when= tests 'alpha'"),
        ({"space": None}, "either space or param_distributions"),
        ({"param_distributions": ALPHA}, "either space or param_distributions"),
        ({"n_iter": 0}, "n_iter"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        search(**options).fit(X, y)

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from fastmegp.optimize.surrogate import compression, likelihood, quadratic
from fastmegp.optimize.surrogate.averaging import evidence
from fastmegp.optimize.surrogate.gp import GaussianProcess, Hyperparameters
from fastmegp.optimize.surrogate.model import Surrogate, subset

from . import oracles
from .helpers import SEEDS

SIZES = st.tuples(st.integers(3, 12), st.integers(1, 4))
NO_CATEGORIES = np.zeros(2, dtype=bool)


def draw(seed, size, categories=True):
    """Return points, values, θ and the categorical mask."""
    rng = np.random.default_rng(seed)
    categorical = rng.random(size[1]) < 0.3 * categories
    points = np.where(categorical, rng.integers(3, size=size) / 3, rng.random(size))
    return points, rng.normal(size=size[0]), np.append(rng.uniform(-2, 1, size[1]), rng.uniform(-8, 0)), categorical


def prior(theta):
    return Hyperparameters(np.exp(theta[:-1]), np.exp(theta[-1]), mean=0.4, variance=2.5)


@given(SEEDS, SIZES)
def test_posterior_equals_scikit_learn(seed, size):
    points, values, theta, categorical = draw(seed, size, categories=False)
    queries = np.vstack([points, 1 - points])
    reference = GaussianProcessRegressor(
        2.5 * Matern(np.exp(theta[:-1]), nu=2.5), alpha=2.5 * np.exp(theta[-1]), optimizer=None
    ).fit(points, values - 0.4)
    mean, std = GaussianProcess(points, values, categorical, prior(theta)).predict(queries)
    assert_allclose([mean - 0.4, std], reference.predict(queries, return_std=True), atol=1e-8)


@given(SEEDS, SIZES)
def test_posterior_mean_with_categories_equals_dense_algebra(seed, size):
    points, values, theta, categorical = draw(seed, size)
    queries = np.roll(points, 1, axis=1)
    cross = oracles.correlation(queries, points, np.exp(theta[:-1]), categorical)
    expected = 0.4 + cross @ np.linalg.solve(oracles.covariance(points, theta, categorical), values - 0.4)
    assert_allclose(GaussianProcess(points, values, categorical, prior(theta)).predict(queries)[0], expected, atol=1e-8)


@given(SEEDS, SIZES, st.floats(-22, 0))
def test_variance_is_never_negative_and_never_grows(seed, size, log_nugget):
    points, values, theta, categorical = draw(seed, size)
    points[1], theta[-1] = points[0], log_nugget
    queries = np.vstack([points, 1 - points])
    stds = [
        GaussianProcess(points[:n], values[:n], categorical, prior(theta)).predict(queries)[1]
        for n in range(1, len(points) + 1)
    ]
    assert np.min(stds) >= 0
    assert np.diff(np.square(stds), axis=0).max() < 1e-9


@given(SEEDS, SIZES)
def test_pending_points_change_only_the_variance(seed, size):
    points, values, theta, categorical = draw(seed, size)
    before, waiting, after = (
        GaussianProcess(points[:n], values[:m], categorical, prior(theta)).predict(points)
        for n, m in [(2, 2), (None, 2), (None, None)]
    )
    assert_allclose(waiting, [before[0], after[1]], atol=1e-8)


@given(SEEDS, SIZES)
def test_likelihood_and_its_derivatives_equal_the_oracles(seed, size):
    points, values, theta, categorical = draw(seed, size)
    targets, log_jacobians = np.array([values, np.exp(values)]), np.array([0, values.sum()])
    objective = likelihood.Objective(points, targets, log_jacobians, categorical)
    found = objective(theta)
    center, precision, _ = likelihood.prior(size[1])
    losses, means, variances = np.transpose([oracles.profile(points, row, theta, categorical) for row in targets])
    losses += (theta - center) @ precision @ (theta - center) / 2 - log_jacobians
    best = losses.argmin()
    assert found.target == best
    assert_allclose([found.loss, found.mean, found.variance], [losses[best], means[best], variances[best]], rtol=1e-7)
    assert_allclose(found.gradient, oracles.derivative(lambda t: objective(t).loss, theta), atol=1e-5)
    expected = oracles.average_information(points, targets[best], theta, categorical) + precision
    assert_allclose(found.information, expected, atol=1e-4)


@given(SEEDS, SIZES)
def test_main_effects_equal_the_oracle(seed, size):
    points, values, theta, categorical = draw(seed, size)
    settings, queries = replace(prior(theta), n_main=size[1]), np.vstack([points[0], points[:, ::-1]])
    own, cross = (oracles.with_main_effects(rows, points, settings.lengths, categorical) for rows in (points, queries))
    own += settings.nugget * np.eye(len(own))
    weights = np.linalg.solve(own, cross.T).T
    mean, std = GaussianProcess(points, values, categorical, settings).predict(queries)
    assert_allclose(mean, settings.mean + weights @ (values - settings.mean), atol=1e-7)
    assert_allclose(std**2, settings.variance * (1 - (weights * cross).sum(axis=1)), atol=1e-7)
    objective = likelihood.Objective(points, values[None], np.zeros(1), categorical, size[1])
    found = objective(theta)
    assert_allclose(found.variance, (values - found.mean) @ np.linalg.solve(own, values - found.mean) / len(own))
    assert_allclose(found.gradient, oracles.derivative(lambda t: objective(t).loss, theta), atol=1e-5)


@given(SEEDS, SIZES)
def test_the_slope_of_the_mean_equals_differences(seed, size):
    points, values, theta, categorical = draw(seed, size)
    process, slope = GaussianProcess(points[1:], values[1:], categorical, prior(theta)), np.empty(size[1])
    assert_allclose(process.mean_and_slope(points[0], slope), process.predict(points[:1])[0][0], atol=1e-9)
    expected = oracles.derivative(lambda x: process.predict(x[None])[0][0], points[0])
    assert_allclose(slope[~categorical], expected[~categorical], atol=1e-4)


@given(SEEDS, st.integers(1, 4), st.booleans())
def test_a_quadratic_is_recovered_even_beside_a_fixed_axis(seed, n_dims, fixed):
    rng = np.random.default_rng(seed)
    shape = np.linalg.qr(rng.normal(size=(n_dims, n_dims)))[0] * np.geomspace(1, 5, n_dims)
    offsets, lowest = rng.uniform(-0.5, 0.5, (40, n_dims)), rng.uniform(-0.1, 0.1, n_dims)
    losses = np.square((offsets - lowest) @ shape).sum(axis=1)
    bowl = quadratic.fit(np.pad(offsets, [(0, 0), (0, int(fixed))]), losses)
    assert bowl.explained > 0.9999
    assert_allclose(bowl.step, np.pad(lowest, (0, int(fixed))), atol=1e-4)
    assert_allclose(bowl.curvatures[:n_dims] / bowl.curvatures[0], np.geomspace(1, 25, n_dims), rtol=1e-2)
    assert quadratic.fit(offsets[:6], losses[:6]) is None and quadratic.fit(offsets, np.ones(40)) is None


@given(SEEDS, SIZES)
def test_the_restricted_likelihood_equals_dense_algebra(seed, size):
    points, values, theta, categorical = draw(seed, size)
    found = evidence(
        oracles.correlation(points, points, np.exp(theta[:-1]), categorical), values[None], np.exp(theta[-1:])
    )
    matrix, n = oracles.covariance(points, theta, categorical), len(values)
    _, mean, variance = oracles.profile(points, values, theta, categorical)
    variance *= n / (n - 1)
    loss = np.linalg.slogdet(matrix)[1] + np.log(np.linalg.inv(matrix).sum()) + (n - 1) * np.log(variance)
    assert_allclose(np.ravel(found), [-loss / 2, mean, variance], rtol=1e-6, atol=1e-8)


@given(SEEDS, SIZES)
def test_an_unknown_mean_equals_a_vague_constant_in_the_kernel(seed, size):
    points, values, theta, categorical = draw(seed, size)
    cross = oracles.correlation(1 - points, points, np.exp(theta[:-1]), categorical) + 1e6
    explained = np.diag(cross @ np.linalg.solve(oracles.covariance(points, theta, categorical) + 1e6, cross.T))
    std = GaussianProcess(points, values, categorical, prior(theta)).predict(1 - points, unknown_mean=True)[1]
    assert_allclose(std**2, 2.5 * (1 + 1e6 - explained), atol=1e-4)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=20))
def test_compression_keeps_any_losses_finite_and_in_order(losses):
    compressed = compression.for_search(np.array(losses))(np.sort(losses))
    assert np.isfinite(compressed).all() and compressed[0] == compressed.min()
    assert (compressed[1:] >= compressed[:-1]).all()


@pytest.mark.parametrize(
    ("losses", "kind"),
    [
        ([3, 1, 4, 1.5, 9, 2.6], compression.Unchanged),
        ([3, 1, 1e6, 2, 1e6 + 1, 2e6], compression.Lowered),
        ([3, 1, 1e2, 1e4, 1e6, 1e8], compression.Logarithm),
        ([-1, -1e-3, -1e-9, -1e-12, -1e-20, -1e-30], compression.Logarithm),
    ],
)
def test_compression_suits_the_losses_and_is_undone(losses, kind):
    found = compression.for_search(np.array(losses))
    assert type(found) is kind
    assert_allclose(found.restore(found(np.array(losses))), losses)


def test_the_fit_finds_the_noise_and_the_axis_that_matters():
    rng = np.random.default_rng(0)
    points = rng.random((80, 2))
    values = np.sin(9 * points[:, 0]) + rng.normal(0, 0.1, 80)
    fitted, _ = likelihood.fit(points, values[None], np.zeros(1), NO_CATEGORIES)
    assert np.sqrt(fitted.nugget * fitted.variance) == pytest.approx(0.1, rel=0.25)
    assert fitted.lengths[1] > 5 * fitted.lengths[0]


def test_warping_models_a_steep_function_better():
    points, queries = np.random.default_rng(0).random((2, 30, 2))
    errors = []
    for warp in (False, True):
        model = Surrogate(points, np.exp(10 * points.prod(1)), NO_CATEGORIES, warp=warp)
        errors.append(np.median(abs(model.restore(model.process.predict(queries)[0]) - np.exp(10 * queries.prod(1)))))
    assert errors[1] < errors[0] / 3


def test_a_subset_keeps_the_best_and_the_worst():
    points = np.random.default_rng(0).random((500, 2))
    values = points.sum(1)
    rows = subset(points, values, NO_CATEGORIES, 60)
    assert len(set(rows)) == 60
    assert {values.argmin(), values.argmax()} <= set(rows)

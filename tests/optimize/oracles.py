"""Slow, obvious versions of what the optimiser computes. They share no code with it."""

from itertools import pairwise, product

import numpy as np
from scipy.integrate import quad
from scipy.special import ndtr


def correlation(first, second, lengths, categorical):
    """Matérn-5/2, one pair at a time."""
    result = np.empty((len(first), len(second)))
    for i, a in enumerate(first):
        for j, b in enumerate(second):
            r = np.linalg.norm(np.where(categorical, a != b, a - b) / lengths)
            result[i, j] = (1 + np.sqrt(5) * r + 5 * r**2 / 3) * np.exp(-np.sqrt(5) * r)
    return result


def with_main_effects(first, second, lengths, categorical):
    """Half Matérn, and half the mean over the axes of a rational quadratic or, for a category, of equality."""
    alone = [[np.where(categorical, a == b, (1 + (a - b) ** 2) ** -2).mean() for b in second] for a in first]
    return (correlation(first, second, lengths, categorical) + alone) / 2


def covariance(points, theta, categorical):
    return correlation(points, points, np.exp(theta[:-1]), categorical) + np.exp(theta[-1]) * np.eye(len(points))


def profile(points, values, theta, categorical):
    """Return the negative log likelihood, less its constant, at the best mean and variance; and those two."""
    matrix = covariance(points, theta, categorical)
    weights = np.linalg.solve(matrix, np.ones(len(values)))
    mean = weights @ values / weights.sum()
    variance = (values - mean) @ np.linalg.solve(matrix, values - mean) / len(values)
    return np.linalg.slogdet(variance * matrix)[1] / 2, mean, variance


def derivative(function, theta, step=1e-5):
    """Central differences along each axis."""
    return np.array([(function(theta + e) - function(theta - e)) / (2 * step) for e in step * np.eye(len(theta))])


def average_information(points, values, theta, categorical):
    """The average information about θ, with the variance profiled out."""
    _, mean, variance = profile(points, values, theta, categorical)
    precision = np.linalg.inv(covariance(points, theta, categorical))
    changes = derivative(lambda t: covariance(points, t, categorical), theta) @ precision @ (values - mean)
    scores = np.vstack([changes, values - mean])
    full = scores @ precision @ scores.T / (2 * variance)
    return full[:-1, :-1] - np.outer(full[-1, :-1], full[-1, :-1]) / full[-1, -1]


def kmeans_pass(plane, centers):
    labels = np.array([np.argmin([np.sum((point - center) ** 2) for center in centers]) for point in plane])
    return labels, np.array([plane[labels == j].mean(0) if j in labels else c for j, c in enumerate(centers)])


def inertia(plane, centers):
    return sum(min(np.sum((point - center) ** 2) for center in centers) for point in plane)


def is_near(candidates, points, reach):
    return [any(all(abs(candidate - point) <= reach) for point in points) for candidate in candidates]


def front(losses):
    """The rows that no other matches or beats everywhere, but for the first of equal rows."""
    rows = range(len(losses))
    return [
        i for i in rows if not any(all(losses[j] <= losses[i]) and (any(losses[j] < losses[i]) or j < i) for j in rows)
    ]


def expected_gain(losses, reference, mean, std, folded):
    """Integrate, over every undominated cell of a grid, the chance that a normal draw dominates a point in it."""
    edges = [np.unique([-5, 0, *np.minimum(column, end), end]) for column, end in zip(losses.T, reference, strict=True)]

    def chance(y, j):
        below = ndtr((y - mean[j]) / std[j])
        return max(below - ndtr((-y - mean[j]) / std[j]), 0) if folded[j] else below

    parts = [[(low, quad(chance, low, high, (j,))[0]) for low, high in pairwise(row)] for j, row in enumerate(edges)]
    cells = (np.transpose(cell) for cell in product(*parts))
    return sum(shares.prod() for corner, shares in cells if not (losses <= corner).all(axis=1).any())

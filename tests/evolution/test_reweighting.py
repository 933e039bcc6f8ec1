import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from .test_run import BLIND, GREEDY, Case, seeds


@settings(max_examples=15)
@given(st.sampled_from([BLIND, GREEDY]), seeds, st.integers(1, 3), st.sampled_from([2, 5]))
def test_new_targets_and_weights_give_the_heads_that_refitting_would(rules, seed, targets, until):
    """The generations that follow update those heads, so they check the inverses too."""
    case, rng = Case(rules, seed, targets=targets, weighted=True), np.random.default_rng(seed)
    case.run.advance(2)
    case.targets += rng.normal(size=case.targets.shape)
    case.weights = rng.uniform(0.1, 4, len(case.weights))
    case.weights /= case.weights[:30].mean()
    case.run.reweight(case.targets[:30], 7 * case.weights[:30])
    case.run.advance(until)
    archive = case.run.archive()
    expected = [case.expected_errors(archive, members) for members in archive.members]
    np.testing.assert_allclose(case.errors(case.elites()), expected, atol=3e-3, rtol=3e-3)
    residuals = (np.mean(expected, axis=0) / np.sqrt(case.weights[:30])).T
    np.testing.assert_allclose(case.run.leave_one_out(), case.targets[:30] - residuals, atol=1e-2)

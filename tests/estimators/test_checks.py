from sklearn.utils.estimator_checks import parametrize_with_checks

from fastmegp import MEGPClassifier, MEGPRegressor, MEGPTransformer, SymbolicRegressor

SMALL = {"population_size": 4, "generations": 4, "n_folds": 3, "n_jobs": 1}
REPEATS = "Leaving one row out removes a weighted row whole, but only one copy of a repeated row."


@parametrize_with_checks(
    [
        MEGPRegressor(**SMALL),
        MEGPRegressor.from_paper(population_size=50, generations=5),
        MEGPClassifier(**SMALL),
        MEGPTransformer(3, **SMALL),
        SymbolicRegressor(effort=0.002, n_jobs=1),
    ],
    expected_failed_checks=lambda _: {"check_sample_weight_equivalence_on_dense_data": REPEATS},
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)

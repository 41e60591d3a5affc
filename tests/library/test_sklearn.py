import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

from reservoir_torch.sklearn import ESNClassifier, ESNRegressor

# A regressor's rows are the steps of a series, so their order counts.
ORDERED = "check_methods_sample_order_invariance", "check_methods_subset_invariance"


@pytest.mark.filterwarnings("default")
@parametrize_with_checks(
    [ESNRegressor(60), ESNClassifier(30)],
    expected_failed_checks=lambda e: dict.fromkeys(
        ORDERED * isinstance(e, ESNRegressor), "a series"
    ),
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_grid_search_finds_that_memory_is_needed():
    u = np.random.default_rng(0).normal(size=(600, 1))
    grid = {"spectral_radius": [0, 0.8]}
    search = GridSearchCV(ESNRegressor(50, washout=10, random_state=0), grid, cv=TimeSeriesSplit(2))
    y = np.roll(u[:, 0], 2)
    y[:10] = 99
    search.fit(u, y)
    assert search.best_params_ == {"spectral_radius": 0.8} and search.score(u, y) > 0.9


def test_sequences_of_unequal_length():
    rng = np.random.default_rng(0)
    u = [rng.normal(size=(n, 2)) + n % 2 for n in range(20, 50)]
    labels = [("even", "odd")[len(one) % 2] for one in u]
    assert (
        ESNClassifier(20, random_state=0).fit(u[:20], labels[:20]).score(u[20:], labels[20:]) == 1
    )
    y = [one[:, 0] for one in u]
    assert ESNRegressor(50, random_state=0).fit(u, y).score(u, y) > 0.99

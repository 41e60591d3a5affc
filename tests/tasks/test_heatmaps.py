from itertools import product

import numpy as np
import pytest

from tasks.common import heatmaps

ROWS = [{"a": a, "b": b, "c": c} for a, b, c in product([3, 1, 2], ["x", "y"], [0.1, 0.2, 0.3])]
A, B, C = (heatmaps.Key.of(name, ROWS, may_band=True) for name in "abc")


def test_a_keys_effect_is_its_own_share_of_the_score():
    scores = np.array([0.1 * row["a"] + 0.01 * (row["b"] == "y") for row in ROWS])
    effects = [heatmaps.effect(scores, key) for key in (A, B, C)]
    assert effects == pytest.approx([0.2, 0.01, 0])


def test_a_cell_shows_neither_its_luckiest_row_nor_one_that_failed():
    scores = np.array([{0.1: 9, 0.2: row["a"], 0.3: 0}[row["c"]] for row in ROWS], float)
    scores[:3] = np.nan
    np.testing.assert_equal(heatmaps.medians(scores, A, B), [[1, 1], [2, 2], [np.nan, 3]])


@pytest.mark.parametrize(("maximize", "expected"), [(True, (0.302, 0.402)), (False, (0.4, 0.5))])
def test_differences_within_the_noise_take_little_of_the_colours(maximize, expected):
    cells = np.array([0.4, 0.401, 0.402, np.nan])
    assert heatmaps.colour_range(cells, 0.01, maximize) == pytest.approx(expected)


def test_a_cell_that_blew_up_leaves_the_others_their_colours():
    cells = np.array([*np.linspace(0.1, 0.5, 11), 1e6])
    assert heatmaps.colour_range(cells, 0.001, maximize=False) == pytest.approx((0.1, 0.46))


def test_a_small_random_search_tells_the_key_that_matters_from_one_that_does_not():
    sizes = [30, 10, 70, 50, 20, 80, 40, 60]
    rows = [{"alpha": 0.1**n, "size": size} for n, size in enumerate(sizes)]
    scores = np.array(sizes, float)
    alpha, size = (heatmaps.effect(scores, heatmaps.Key.of(k, rows, True)) for k in rows[0])
    assert size >= 4 * alpha

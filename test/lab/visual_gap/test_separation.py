"""KID, the Fréchet distance and their floor."""

import numpy as np
import pytest

from benchmarks.visual_gap.verdicts import film
from sim2real_ros.lab.figures.distances import kid
from sim2real_ros.lab.visual_gap.estimates import independent_rows, mean_difference
from sim2real_ros.lab.visual_gap.separation import separation


def test_kid_of_sets_of_different_sizes_matches_a_hand_calculation():
    # Within the first, (0 + 1)³. Within the second, ((1 + 1)³ + 2 (2 + 1)³) / 3. Between, (3 + 8 + 8 + 27) / 6.
    assert kid(np.array([0, 1]), np.array([1, 1, 2])) == pytest.approx(1 + 62 / 3 - 2 * 46 / 6)


def test_kids_interval_holds_the_true_value():
    # For N(0, 1) against N(1, 1), the first three moments differ by 1, 1 and 4, so KID is 3 + 3 + 16.
    random = np.random.default_rng(0)
    found = [separation(random.normal(1, 1, (150, 1)), random.normal(0, 1, (150, 1))).kid for _ in range(20)]
    assert sum(each.low < 22 < each.high for each in found) >= 17
    assert all(each.low > -10 for each in found)


@pytest.mark.parametrize("counts", [(6, 60), (60, 12), (30, 30)])
def test_the_floor_and_the_distance_beside_it_share_their_bias_at_any_counts(counts):
    random = np.random.default_rng(0)
    found = separation(*(random.normal(size=(count, 64)) for count in counts))
    assert found.verdict == "same"
    assert found.floor.samples == min(counts[0], counts[1] // 2)
    assert 0.8 < found.floor.frechet_distance_between_sets / found.floor.frechet_distance < 1.05


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [((5, 10), "differs"), ((4, 50), "cannot tell"), ((50, 9), "cannot tell"), ((1, 3), "cannot tell")],
)
def test_too_few_images_cannot_tell_even_a_large_gap(counts, verdict):
    random = np.random.default_rng(0)
    assert (
        separation(random.normal(3, 1, (counts[0], 16)), random.normal(size=(counts[1], 16))).verdict
        == verdict
    )


def test_two_films_of_one_process_differ_only_if_every_frame_is_counted():
    random = np.random.default_rng(0)
    pairs = [(film(random, 120, 0.9), film(random, 120, 0.9)) for _ in range(5)]
    thinned = [separation(*(rows[independent_rows(rows)] for rows in pair)) for pair in pairs]
    assert all(kid(*pair) > separation(*pair).floor.kid for pair in pairs)
    assert "differs" not in {each.verdict for each in thinned}
    assert len(independent_rows(film(random, 120, 0))) == 120


def test_a_few_independent_images_are_seldom_thinned_by_chance():
    sets = np.random.default_rng(0).normal(size=(200, 12, 4))
    assert sum(len(independent_rows(rows)) < 12 for rows in sets) <= 20


def test_noise_does_not_hide_that_a_film_drifts_slowly():
    assert len(independent_rows(film(np.random.default_rng(0), 200, 0.98, noise=2))) < 20


def test_two_slow_drifts_are_seldom_taken_for_a_difference():
    walks = np.random.default_rng(0).normal(size=(200, 2, 48)).cumsum(axis=2)
    assert sum(mean_difference(*pair).verdict(0.1) == "differs" for pair in walks) <= 4

"""The quick bounds tests fail closed."""

import math

import numpy as np
import pytest

from sim2real_ros.robot.band import Band, all_finite, clip

NOT_FINITE = [math.nan, math.inf, -math.inf]


def test_a_band_holds_its_edges_and_names_what_is_past_them():
    band = Band(np.array([[0.0, 1], [2, 3]]), np.array([[1.0, 2], [3, 4]]))
    assert band.holds(np.array([[0.0, 2], [2, 4]]))
    assert not band.holds(np.array([[0.0, 2.1], [1.9, 4]]))
    assert band.outside() == [1, 2]


def test_a_band_that_was_given_no_values_does_not_hold():
    assert not Band(-np.ones(2), np.ones(2)).holds_its_values()


@pytest.mark.parametrize("bad", NOT_FINITE)
def test_what_is_not_finite_is_outside_even_an_unbounded_band(bad):
    band = Band(np.full(2, -math.inf), np.full(2, math.inf))
    values = np.array([1e308, bad])
    assert not band.holds(values)
    assert band.outside() == [1]
    assert not all_finite(values)
    assert all_finite(values[:1])


def test_a_clip_keeps_nan():
    clipped = clip(np.array([-2, 0.5, math.inf, math.nan]), -1.0, 1.0)
    np.testing.assert_array_equal(clipped, [-1, 0.5, 1, math.nan])

"""The smoother, by hand-worked moves and by the differences of its output."""

import dataclasses
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim2real_ros.safety.smoothing import Smoother, Smoothing

INF = np.inf


def limits_of(count=1, **changes):
    """A step takes 1 s, so that a stride is a velocity."""
    each = {"velocity": 100, "acceleration": 1, "jerk": INF, "lower": -INF, "upper": INF, **changes}
    each.setdefault("end_deceleration", each["acceleration"])
    times = {
        name: each.pop(name, default)
        for name, default in (("period", 1), ("ramp", 0), ("window", 1), ("lead", 0))
    }
    masks = {
        name: np.full(count, each.pop(name, default))
        for name, default in (("joints", True), ("continuous", False))
    }
    return Smoothing(**times, **masks, **{name: np.full(count, float(value)) for name, value in each.items()})


def path(smoother, steps, **step):
    return [(smoother.step(**step), smoother.position[0])[1] for _ in range(steps)]


def toward(target, start=0.0, **limits):
    smoother = Smoother(limits_of(**limits), np.array([start]))
    smoother.aim(np.array([target], dtype=float))
    return smoother


def near(*values):
    return pytest.approx(list(values), abs=1e-4)


def test_a_move_speeds_up_and_brakes_at_the_limit():
    smoother = toward(9)
    assert path(smoother, 5) == near(1, 3, 6, 8, 9)
    assert smoother.velocity[0] == pytest.approx(1, abs=1e-4) and not smoother.at_rest
    assert path(smoother, 6)[-1] == 9
    assert smoother.at_rest and smoother.velocity[0] == 0


def test_a_move_cruises_at_the_velocity_limit():
    assert path(toward(-8, velocity=2), 5) == near(-1, -3, -5, -7, -8)


def test_a_lower_speed_limit_is_reached_within_the_acceleration_limit():
    smoother = toward(100)
    assert path(smoother, 4) == near(1, 3, 6, 10)
    smoother.limit_speed(np.array([2.0]))
    assert path(smoother, 3) == near(13, 15, 17)


def test_a_step_becomes_a_ramp():
    assert path(toward(4, acceleration=100, ramp=4), 5) == near(1, 2, 3, 4, 4)


def test_the_window_is_a_moving_mean():
    assert path(toward(9, window=2), 6) == near(0.5, 2, 4.5, 7, 8.5, 9)


def test_an_end_of_the_range_is_approached_at_its_own_deceleration():
    assert path(toward(6, acceleration=100, end_deceleration=1, upper=6), 3) == near(3, 5, 6)
    assert path(toward(-6, acceleration=100, end_deceleration=1, upper=6), 1) == near(-6)
    assert path(toward(6, acceleration=100, end_deceleration=1, upper=1), 3) == near(3, 5, 6)


def test_a_continuous_joint_takes_the_shorter_way():
    assert path(toward(-3, start=3.0, continuous=True), 2)[-1] == pytest.approx(2 * np.pi - 3)


def test_a_joint_that_is_not_smoothed_and_a_repeated_target_start_nothing():
    assert toward(5, joints=False).at_rest
    assert toward(0).at_rest
    assert path(toward(0), 2) == [0, 0]


def test_braking_takes_the_way_to_rest():
    smoother = toward(100, window=2)
    assert path(smoother, 4) == near(0.5, 2, 4.5, 8)
    way = smoother.way_to_rest()[:, 0].tolist()
    assert way[:5] == near(11.5, 14, 15.5, 16, 16)  # the point goes on by 3, 2 and 1
    assert way[-3:] == [way[-1]] * 3
    assert path(smoother, 5, braking=True) == pytest.approx(way[:5], abs=1e-12)


def test_a_brake_ends_at_the_nearest_place():
    smoother = toward(100, ramp=3)
    path(smoother, 4)
    smoother.brake()
    assert path(smoother, 8)[:4] == near(13, 15, 16, 16)
    assert smoother.at_rest


def test_advancing_makes_the_steps_up_to_the_middle_of_the_time_and_delays_them_by_the_lead():
    smoother = toward(9)
    assert [smoother.advance(seconds)[0] for seconds in (0.5, 0.5, 3, 0.5)] == near(1, 1, 6, 9)
    smoother = toward(9, lead=2)
    assert [smoother.advance(1)[0] for _ in range(4)] == near(0, 0, 1, 3)


def test_a_coarser_period_moves_as_far_in_the_same_time():
    smoother = Smoother(limits_of(velocity=2, acceleration=100), np.zeros(1), period=4)
    smoother.aim(np.array([100.0]))
    assert path(smoother, 2) == near(8, 16)


def test_the_limits_survive_json():
    limits = limits_of(2, upper=3, continuous=True)
    restored = Smoothing.from_saved(json.loads(json.dumps(limits.saved(), allow_nan=False)))
    assert repr(restored) == repr(limits)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_whatever_the_targets_the_output_keeps_the_limits_and_stays_among_them(seed):
    random = np.random.default_rng(seed)
    period = random.choice([0.001, 0.002, 0.005])
    velocity, acceleration, jerk = np.exp(random.uniform(np.log([0.3, 5, 1000]), np.log([6, 100, 1e5])))
    limits = limits_of(3, velocity=velocity, acceleration=acceleration, period=period, ramp=0.02)
    smoother = Smoother(dataclasses.replace(limits, window=2 * acceleration / jerk), np.zeros(3))
    outputs = [np.zeros(3)] * 3
    for _ in range(12):
        smoother.aim(random.uniform(-1, 1, 3) * random.choice([1e-4, 0.05, 1]))
        for _ in range(random.choice([1, 4, 20, 90])):
            smoother.step(braking=random.random() < 0.05)
            outputs.append(smoother.position)
    for order, limit in enumerate((1, velocity, acceleration, jerk)):
        assert np.abs(np.diff(outputs, order, axis=0)).max() / period**order <= limit

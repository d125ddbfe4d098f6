"""The quick path must never pass what `saturate` would change."""

import numpy as np
import pytest
from support.two_link_robot import INF, NAN, command_of, envelope_of, limits_of

from sim2real_ros.safety.screen import Screen

EASY = {"position": 0.5, "velocity": 0, "effort": 0, "kp": 1, "kd": 0.5, "q": 0.5, "dq": 0, "previous": 0.5}


def passes(dt=0.5, load=None, envelope=None, **changes):
    *request, q, dq, previous = {**EASY, **changes}.values()
    motion = np.array([[q], [dq]], dtype=float)
    loads = None if load is None else np.array([load])
    screen = Screen(envelope or envelope_of())
    return screen.passes(command_of(*request, joints=1), motion, np.array([previous]), dt, loads)


@pytest.mark.parametrize(
    ("name", "edge", "outward", "others"),
    [
        ("position", 2, 1, {"dq": -1}),
        ("position", -1, -1, {"dq": 1}),
        ("velocity", 4, 1, {}),
        ("velocity", -4, -1, {}),
        ("effort", 10, 1, {"q": 1}),
        ("effort", -10, -1, {"q": 0}),
        ("kp", 10, 1, {}),
        ("kp", 0, -1, {}),
        ("kd", 1, 1, {}),
        ("kd", 0, -1, {}),
        ("previous", 2.5, 1, {}),  # the slew
        ("previous", -1.5, -1, {}),
        ("effort", 4, 1, {"position": 1, "kp": 10, "velocity": 3, "dq": 1}),  # 5 + 1 + 4
        ("effort", -4, -1, {"position": 0, "kp": 10, "velocity": -3, "dq": -1}),
        ("position", 1.5, 1, {"dq": 2}),  # the braking point, for the target and for the joint
        ("position", -0.5, -1, {"dq": -2}),
        ("q", 1.5, 1, {"dq": 2}),
        ("q", -0.5, -1, {"dq": -2}),
        ("position", 1.5, 1, {"load": -10, "kp": 0.5, "dq": -1}),  # half the sag
        ("position", -0.5, -1, {"load": 10, "kp": 0.5, "dq": 1}),
        ("position", 1, 1, {"load": -10, "dq": 2}),  # and the braking point
        ("position", 0, -1, {"load": 10, "dq": -2}),
    ],
)
def test_it_passes_just_inside_each_limit_and_not_just_outside(name, edge, outward, others):
    assert passes(**others, **{name: edge - outward * 1e-6})
    assert not passes(**others, **{name: edge + outward * 1e-12})


@pytest.mark.filterwarnings("error")
def test_with_a_load_a_joint_with_no_spring_never_passes():
    assert passes(kp=0, envelope=envelope_of(kp=0))
    assert not passes(kp=0, load=0)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", EASY)
def test_nothing_that_is_not_finite_passes(name):
    assert not any(passes(**{name: bad}) for bad in (NAN, INF, -INF))


@pytest.mark.filterwarnings("error")
def test_nothing_passes_when_no_time_has_passed():
    assert [passes(dt) for dt in (0.5, 0, -1, NAN)] == [True, False, False, False]


@pytest.mark.parametrize(("lower", "upper"), [(0.25, 0.75), (-0.75, -0.25)])
def test_with_no_load_a_range_that_lacks_zero_is_no_bar(lower, upper):
    middle = (lower + upper) / 2
    assert passes(envelope=envelope_of(lower=lower, upper=upper), position=middle, q=middle)


@pytest.mark.parametrize(("position", "passed"), [(1.499, True), (1.501, False)])
def test_a_soft_joint_sags_further(position, passed):
    """Half of 0.5 N·m over a kp of 0.5 is 0.5 rad."""
    assert passes(envelope=envelope_of(kp=0.5), load=-0.5, kp=0.5, position=position) == passed


@pytest.mark.parametrize(("kp", "passed"), [([1, 1], True), ([1, 0], False)])
def test_one_loaded_joint_with_no_spring_sends_the_whole_request_the_slow_way(kp, passed):
    zero = np.zeros(2)
    screen = Screen(limits_of().powered)
    assert screen.passes(command_of(kp=kp, kd=0.5), np.zeros((2, 2)), zero, 0.5, zero) == passed

"""Zones. With both joints at zero the tip is at (2, 0, 0)."""

import math

import pytest
from support.two_link_robot import NAN, limits_of, past, said, state_of

YAW_90 = (math.sqrt(0.5), 0, 0, math.sqrt(0.5))


def check(keep, low, high, state=None, **more):
    zone = {"name": "box", "keep": keep, "min": list(low), "max": list(high), "frame": "tip", **more}
    return said(limits_of(zones=[zone]).zones[0].check(state or state_of()))


@pytest.mark.parametrize(("low", "high"), [(1.75, 2.25), (past(1.75), 2.25), (1.75, 2.2499)])
def test_the_whole_ball_must_stay_inside_a_workspace_and_may_touch_its_wall(low, high):
    found = check("inside", (low, -1, -1), (high, 1, 1), radius=0.25)
    leaving = ["tip, at (2.00, 0.00, 0.00) m, is leaving 'box'."]
    assert found == ([] if (low, high) == (1.75, 2.25) else leaving)


@pytest.mark.parametrize(
    ("low", "high", "trips"), [(2.25, 3, True), (past(2.25), 3, False), (1, 1.75, True), (1, 1.7499, False)]
)
def test_touching_an_exclusion_zone_is_entering_it(low, high, trips):
    found = check("outside", (low, -1, -1), (high, 1, 1), radius=0.25)
    assert found == ["tip, at (2.00, 0.00, 0.00) m, is entering 'box'."] * trips


@pytest.mark.parametrize(("speed", "trips"), [(0.49, False), (0.51, True), (3.0, True), (-3.0, False)])
def test_a_link_trips_on_where_it_is_heading_and_cannot_step_over_a_thin_zone(speed, trips):
    wall = 2 * math.sin(0.5 * 0.25)  # where 0.5 rad/s of the hip takes the tip in the lookahead
    state = state_of(velocity=[speed, 0])
    assert len(check("outside", (0, wall, -1), (3, wall + 0.001, 1), state, lookahead=0.25)) == trips


@pytest.mark.parametrize(("speed", "trips"), [(1.99, False), (2.01, True), (-2.01, False)])
def test_the_base_is_watched_in_the_odometry_frame_along_its_own_heading(speed, trips):
    state = state_of(base_position=(5, 1, 0), base_orientation=YAW_90, linear_velocity=(speed, 0, 0))
    found = check("inside", (4.9, 0, -1), (5.1, 1.5, 1), state, frame=None, lookahead=0.25)
    text = "The base, at (5.00, 1.00, 0.00) m, is leaving 'box': at its speed it may not stop before"
    assert found == [f"{text} (5.00, 1.50, 0.00) m."] * trips


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("gap", "trips"), [(0, True), (0.001, False)])
@pytest.mark.parametrize(("start", "speed"), [(0, 4), (1, -4)])
def test_either_end_of_the_way_counts_as_touching_an_exclusion_zone(side, gap, trips, start, speed):
    """The base goes from 0 to 1 m or back, so its ball reaches 1.25 m."""
    state = state_of(base_position=(side * start, 0, 0), linear_velocity=(side * speed, 0, 0))
    low, high = sorted([side * (1.25 + gap), side * 3])
    found = check("outside", (low, -1, -1), (high, 1, 1), state, frame=None, lookahead=0.25, radius=0.25)
    assert len(found) == trips


def test_a_link_is_watched_in_the_base_frame_unless_the_zone_says_odometry():
    state = state_of(base_position=(5, 1, 0), base_orientation=YAW_90)
    box = (4.9, 2.9, -1), (5.1, 3.1, 1)
    assert check("inside", *box, state, space="odometry") == []
    assert check("outside", *box, state, space="odometry") == [
        "tip, at (5.00, 3.00, 0.00) m, is entering 'box'."
    ]
    assert check("outside", *box, state) == []


@pytest.mark.parametrize("keep", ["inside", "outside"])
def test_a_place_that_is_unknown_is_not_safe(keep):
    assert check(keep, (-9, -9, -9), (9, 9, 9), state_of(position=[NAN, 0]))


@pytest.mark.parametrize(
    ("version", "speed", "trips"), [(2, 1.99, False), (2, 2.01, True), (2, -4, False), (1, 3.9, False)]
)
def test_from_version_2_a_link_trips_where_it_could_come_to_rest(version, speed, trips):
    wall = 2 * math.sin(0.5)  # 2 rad/s for the lookahead of 0.125 s, and then 2²/(2·8) rad of braking
    box = {"min": [-3, wall, -1], "max": [3, 3, 1], "lookahead": 0.125}
    limits = limits_of(version=version, zones=[{"name": "box", "keep": "outside", "frame": "tip", **box}])
    assert len(limits.zones[0].check(state_of(velocity=[speed, 0]))) == trips

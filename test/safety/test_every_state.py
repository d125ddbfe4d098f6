"""Limits that trip between the supervisor's steps. The hip trips past 2.125 rad, 5 rad/s and 5 A."""

import pytest
from support.two_link_robot import INF, NAN, PERIOD, TETHERED, Bench, past

from sim2real_ros.safety.arming import ARMED, OFF, STOPPING
from sim2real_ros.safety.authority import Phase

STATE = PERIOD / 16
LIMITS = [("position", 2.125, "position"), ("position", -1.125, "position")]
LIMITS += [("velocity", 5, "overspeed"), ("velocity", -5, "overspeed"), ("current", 5, "peak_current")]


def running(version=2, **settings):
    return Bench(version=version, motors={"peak_current": 5, "rated_current": 3}, **settings).running()


def hear(bench, field, value):
    """One more state, and a step if it calls for one. Returns whether it did."""
    getattr(bench.state, field)[0] = value
    bench.now += STATE
    is_urgent = bench.supervisor.must_step(bench.now)
    if is_urgent:
        bench.step(0)
    return is_urgent


@pytest.mark.parametrize(("field", "limit", "fault"), LIMITS)
def test_the_first_state_past_a_limit_stops_the_run_and_later_ones_call_for_no_step(field, limit, fault):
    bench = running()
    assert not hear(bench, field, limit)
    assert hear(bench, field, past(limit))
    assert (bench.supervisor.arming.activity, list(bench.supervisor.latched)) == (OFF, [fault])
    assert not hear(bench, field, past(limit))


@pytest.mark.parametrize("value", [NAN, INF])
@pytest.mark.parametrize("field", ["position", "velocity", "current"])
def test_a_reading_that_is_not_finite_stops_the_run_at_once(field, value):
    bench = running(overspeed_patience=0.1)
    assert hear(bench, field, value)
    assert list(bench.supervisor.latched) == ["non_finite_state"]


def test_a_current_that_nothing_limits_need_not_be_reported():
    assert not hear(Bench(version=2).running(), "current", NAN)


def test_the_speed_is_bound_by_the_runs_envelope_and_in_the_ramp_by_the_powered_one():
    bench = Bench(version=2).running(TETHERED)  # which trips past 2.5 rad/s
    assert hear(bench, "velocity", past(2.5))
    bench = Bench(version=2).running(TETHERED)
    assert bench.lease(Phase.STOP) == STOPPING
    assert not hear(bench, "velocity", 5)
    assert hear(bench, "velocity", past(5))
    assert bench.supervisor.arming.activity == OFF


@pytest.mark.parametrize(
    ("speeds", "trips_at"),
    [([6, 6, 6, 6], 3), ([6, 6, 6, 0, 6, 6, 6], None), ([6, 6, 6, 0, 6, 6, 6, 6], 7), ([6, 10, past(10)], 2)],
)
def test_patience_is_counted_from_the_first_state_of_an_unbroken_overspeed(speeds, trips_at):
    bench = running(overspeed_patience=3 * STATE)
    assert [hear(bench, "velocity", speed) for speed in speeds] == [i == trips_at for i in range(len(speeds))]
    assert list(bench.supervisor.latched) == ([] if trips_at is None else ["overspeed"])


def test_patience_with_speed_excuses_no_other_limit():
    bench = running(overspeed_patience=0.1)
    assert not hear(bench, "velocity", 6)
    assert hear(bench, "current", 6)
    assert list(bench.supervisor.latched) == ["peak_current"]


def test_in_version_1_a_mild_overspeed_counts_only_at_a_step():
    bench = running(version=1)
    assert [hear(bench, "velocity", speed) for speed in (6, 10, 0)] == [False] * 3
    assert bench.step() == ARMED
    assert not hear(bench, "velocity", 6)
    assert bench.step() == OFF
    for field, value in (("velocity", past(10)), ("position", past(2.125)), ("current", past(5))):
        bench = running(version=1)
        assert hear(bench, field, value)
        assert bench.supervisor.arming.activity == OFF

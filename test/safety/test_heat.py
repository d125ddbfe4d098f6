"""The I²t budget, temperatures and the winding model."""

import math

import pytest
from support.two_link_robot import DAMP, HOLD, INF, NAN, faults, limits_of, said, state_of

from sim2real_ros.safety.heat import HeatMonitor

CURRENTS = {"peak_current": 5, "rated_current": 3}  # a budget of (25 − 9)·2 = 32 A²s
WINDING = {"resistance": 2, "thermal_resistance": 1.5, "thermal_time_constant": 64}  # 5 A settle at 100 °C


def after(monitor, seconds, armed=True, **fields):
    fields = {name: [25 * (name == "temperature"), value] for name, value in fields.items()}
    assert monitor.update(state_of(**fields), seconds, armed, at_once=True)
    return said(monitor.findings)


@pytest.fixture
def budget():
    return HeatMonitor(limits_of(CURRENTS))


@pytest.fixture
def sensor():
    return HeatMonitor(limits_of(temperature={"trip": 80}, derating_floor=0.25))


def model(source="model", **more):
    return HeatMonitor(limits_of(WINDING, temperature={"trip": 80, "source": source, **more}))


def test_a_new_monitor_is_cold_and_takes_nothing_away(budget):
    assert (budget.load.tolist(), budget.effort_scale.tolist(), budget.findings) == ([0, 0], [1, 1], [])
    assert math.isnan(budget.winding[0]) and model().winding.tolist() == [25, 25]


def test_a_model_that_does_not_count_is_not_raised_by_the_sensor():
    monitor = model(source="sensor")
    after(monitor, 1, current=0, temperature=60)
    assert monitor.winding.tolist() == [25, 25]


def test_rated_current_may_flow_for_ever_and_rest_earns_no_credit(budget):
    assert after(budget, 3600, current=3) == after(budget, 3600, current=0) == []
    after(budget, 0.5, current=-5)
    assert budget.load.tolist() == [0, 0.25]


def test_peak_current_is_derated_from_70_percent_and_trips_at_its_peak_time(budget):
    assert (after(budget, 1.4, current=5), budget.effort_scale.tolist()) == ([], [1, 1])
    assert after(budget, 0.3, current=5) == ["knee has used 85% of its I²t budget. Its effort is reduced."]
    assert budget.effort_scale == pytest.approx([1, 0.75])
    budget = HeatMonitor(limits_of(CURRENTS))
    assert "Its effort is reduced" in after(budget, 2 - 1 / 1024, current=5)[0]
    assert after(budget, 1 / 1024, current=5) == [
        "knee has used up its I²t budget. Reset is possible below 50% of it."
    ]
    after(budget, 2, current=5)
    assert budget.effort_scale.tolist() == [1, 0.5]


def test_between_runs_half_the_budget_must_be_left(budget):
    assert after(budget, 1, armed=False, current=5) == [
        "knee must cool first: it has used 50% of its I²t budget, and needs under 50%."
    ]
    assert after(budget, 0.125, armed=False, current=1) == []
    assert budget.load[1] == 0.5 - 1 / 32


def test_a_pulse_between_judgements_is_counted(budget):
    steps = [(0.05, 11), (0.05, 0), (0.099, 0), (0.002, 0)]
    judged = [budget.update(state_of(current=[0, current]), dt, True, False) for dt, current in steps]
    assert judged == [False, True, False, True]
    assert budget.load[1] == pytest.approx((121 * 0.05 - 9 * 0.201) / 32)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("unknown", [NAN, INF])
def test_while_the_current_is_unknown_nothing_cools(unknown):
    monitor = HeatMonitor(limits_of({**CURRENTS, **WINDING}))
    after(monitor, 1, current=5)
    before = monitor.load[1], monitor.winding[1]
    after(monitor, 600, current=unknown), after(monitor, 0, current=0)
    assert (monitor.load[1], monitor.winding[1]) == pytest.approx(before)


@pytest.mark.parametrize(
    ("temperature", "fault", "scale"),
    [
        (59.9, [], 1),
        (60, ["warm"], 1),
        (70, ["warm"], 1),
        (72, ["heat_derating"], 0.85),
        (79.9, ["heat_derating"], 0.2575),
        (80, ["overheat"], 0.25),
        (200, ["overheat"], 0.25),
    ],
)
def test_a_motor_warns_then_derates_then_trips(sensor, temperature, fault, scale):
    after(sensor, 1, temperature=temperature)
    assert (faults(sensor.findings), sensor.effort_scale.tolist()) == (fault, pytest.approx([1, scale]))


def test_each_level_has_its_sentence(sensor):
    assert [after(sensor, 1, temperature=value)[0] for value in (61, 75, 81)] == [
        "knee is at 61 °C. Its warning level is 60 °C.",
        "knee is at 75 °C, over 70 °C. Its effort is reduced.",
        "knee is at 81 °C, over its 80 °C limit. Reset is possible below 70 °C.",
    ]


def test_a_warning_lasts_until_three_kelvin_under_its_level(sensor):
    warned = [len(after(sensor, 1, temperature=value)) for value in (59, 60, 57, 56.9, 59)]
    assert warned == [0, 1, 1, 0, 0]


def test_between_runs_a_motor_must_be_under_its_reset_level():
    monitor = HeatMonitor(limits_of(temperature={"trip": 80, "reset": 40}))
    assert after(monitor, 1, armed=False, temperature=40) == [
        "knee must cool first: it is at 40 °C. Reset is possible below 40 °C."
    ]
    assert after(monitor, 1, armed=False, temperature=39.9) == after(monitor, 1, temperature=40) == []


def test_the_worse_of_heat_and_load_sets_the_derating():
    monitor = HeatMonitor(limits_of(CURRENTS, temperature={"trip": 80}))
    after(monitor, 1.7, current=5, temperature=72)
    assert monitor.effort_scale[1] == pytest.approx(0.75)


def test_with_no_sensor_the_model_trips_when_a_first_order_lag_says():
    monitor, seconds = model(), 64 * math.log(75 / 20)  # 100 − 75·exp(−t/64) = 80
    after(monitor, seconds - 0.1, current=5, temperature=200)
    assert faults(monitor.findings) == ["heating", "heat_derating"]
    after(monitor, 0.2, current=5, temperature=NAN)
    assert faults(monitor.findings) == ["overheat"]
    assert monitor.winding == pytest.approx([25, 80.03], abs=0.01)


def test_the_model_says_how_long_is_left_once_a_trip_is_within_the_horizon():
    monitor = model(warn=70)  # the trip comes at 84.6 s
    assert after(monitor, 54, current=5) == []
    assert after(monitor, 1.6, current=5) == ["At this current, knee will reach its 80 °C limit in 29 s."]


@pytest.mark.filterwarnings("error")
def test_a_current_that_settles_at_the_limit_has_no_time_to_trip():
    assert after(model(trip=100, horizon=1e9), 1, current=5) == []


@pytest.mark.parametrize(("reading", "winding"), [(50, 50), (20, 25), (NAN, 25), (INF, 25)])
def test_a_slow_sensor_can_only_raise_the_models_estimate(reading, winding):
    monitor = model("both")
    after(monitor, 1, temperature=reading)
    assert monitor.winding.tolist() == [25, winding]


def test_a_winding_at_its_limit_needs_no_forecast():
    monitor = model("both")
    after(monitor, 1, current=5, temperature=80)
    assert faults(monitor.findings) == ["overheat"]


HOLDS_ON = "It holds on however hot it gets. Support the robot or take its load off."
SINKS = "At its temperature limit it sinks slowly. Clear the space under the robot, or support it."
LOWER = {**HOLD, "when_hot": "lower"}


def alarms(monitor, current=0, temperature=25):
    return said(monitor.hold_alarms(state_of(current=[0, current], temperature=[25, temperature])))


def test_a_hold_over_the_rated_current_is_alarmed_from_half_its_budget(budget):
    after(budget, 1 - 1 / 1024, current=5)
    assert alarms(budget, current=5) == []
    after(budget, 1 / 1024, current=5)
    assert alarms(budget, current=3) == []
    assert alarms(budget, current=-3.5) == [
        f"knee cannot keep up its hold: it draws 3.5 A, over its rated 3 A. {HOLDS_ON}"
    ]


@pytest.mark.parametrize(("safe_state", "advice"), [(HOLD, HOLDS_ON), (LOWER, SINKS)])
def test_with_only_a_sensor_a_hold_is_alarmed_from_the_warning_level(safe_state, advice):
    monitor = HeatMonitor(limits_of(WINDING, temperature={"trip": 80}, safe_state=safe_state))
    assert alarms(monitor, current=5, temperature=59.9) == []
    assert alarms(monitor, temperature=60) == [
        f"knee cannot keep up its hold: it is at 60 °C, and its limit is 80 °C. {advice}"
    ]


def test_with_a_model_a_hold_that_cannot_last_is_alarmed_at_once_with_the_time_that_is_left():
    assert alarms(model(), current=4, temperature=200) == []  # it settles at 73 °C, and no sensor is in use
    assert alarms(model(trip=100), current=5) == []
    assert alarms(model(), current=5) == [
        f"knee cannot keep up its hold: it will reach its 80 °C limit in 85 s. {HOLDS_ON}"
    ]


def test_with_a_model_a_hold_that_is_cooling_is_alarmed_only_at_the_limit():
    monitor = model("both")
    assert alarms(monitor, temperature=79.9) == []
    after(monitor, 1, temperature=80)
    assert "it is at 80 °C, and its limit is 80 °C." in alarms(monitor)[0]


def test_a_robot_that_damps_has_no_hold_to_alarm():
    assert alarms(HeatMonitor(limits_of(temperature={"trip": 80}, safe_state=DAMP)), temperature=90) == []


def test_a_joint_that_is_suddenly_cool_gets_its_hold_and_its_effort_back():
    monitor = HeatMonitor(limits_of(temperature={"trip": 80}, safe_state=LOWER, derating_floor=0.25))
    after(monitor, 1, temperature=80)
    assert (monitor.lowering.tolist(), monitor.effort_scale.tolist()) == ([False, True], [1, 0.25])
    assert after(monitor, 1, temperature=25) == []
    assert (monitor.lowering.tolist(), monitor.effort_scale.tolist()) == ([False, False], [1, 1])


def test_a_joint_is_lowered_from_its_trip_level_until_it_is_under_its_reset_level(sensor):
    monitor = HeatMonitor(limits_of(temperature={"trip": 80}, safe_state=LOWER))
    lowered = []
    for temperature in (79.9, 80, 70, 69.9, 79.9):
        after(monitor, 1, temperature=temperature)
        lowered.append(monitor.lowering.tolist())
    assert lowered == [[False, knee] for knee in (False, True, True, False, False)]
    after(sensor, 1, temperature=90)
    assert sensor.lowering is None

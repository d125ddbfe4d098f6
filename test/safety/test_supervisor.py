"""The supervisor as a whole: what it sends, what latches, and what a reset takes."""

import pytest
from support.two_link_robot import (
    DAMP,
    HOLD,
    INF,
    NAN,
    PERIOD,
    SHADOW,
    TETHERED,
    Bench,
    command_of,
    faults,
    said,
)

from sim2real_ros.robot.state import SOURCES
from sim2real_ros.safety.arming import ARMED, OFF, STOPPING
from sim2real_ros.safety.authority import EstopSources, Phase
from sim2real_ros.safety.saturation import Limit
from sim2real_ros.safety.shaping import Shaper
from sim2real_ros.safety.supervisor import Supervisor

CURRENTS = {"peak_current": 5, "rated_current": 3}
GUARDED = {
    "motors": CURRENTS,
    "tilt": 1,
    "voltage": {"min": 20, "max": 28},
    "temperature": {"trip": 80},
    "tracking": {"error": 0.5},
    "zones": [{"name": "wall", "keep": "outside", "frame": "tip", "min": [-3, 1.5, -1], "max": [3, 3, 1]}],
}


def applies(bench, *rows, **named):
    return bench.sent and bench.applied == pytest.approx(command_of(*rows, **named), abs=1e-7)


def holds(bench, position=0.0):
    return applies(bench, position, kp=8, kd=0.5)


def reading(field, value):
    return lambda bench: getattr(bench.state, field).__setitem__(slice(None), value)


def signal(name, value):
    return lambda bench: setattr(bench.signals, name, value)


def silence(name):
    return lambda bench: bench.silent.add(name)


# The cause, and the steps of 1/32 s until the supervisor acts.
EMERGENCIES = {
    "estop": (signal("estop", 1), 1),
    "estop_silent": (silence("heartbeat"), 17),
    "competing_publisher": (signal("competitors", 1), 1),
    "stale_state": (silence("state"), 5),
    "non_finite_state": (reading("velocity", NAN), 1),
    "non_finite_command": (lambda bench: bench.ask(NAN), 1),
    "runaway": (lambda bench: bench.ask(5), 1),
    "position": (reading("position", [-1.2, 0]), 1),
    "overspeed": (reading("velocity", [5.1, 0]), 1),
    "tracking": (reading("position", [-0.6, 0]), 9),
    "tilt": (reading("orientation", (0, 1, 0, 0)), 1),
    "zone": (reading("position", [1, 0]), 1),
    "peak_current": (reading("current", 5.1), 1),
    "overvoltage": (reading("voltage", 29), 1),
}
STOPS = {
    "stale_lease": (silence("lease"), 25),
    "stale_command": (silence("policy"), 9),
    "observation_range": (signal("outside", 0), 8),
    "overheat": (reading("temperature", 80), 4),
    "overload": (reading("current", 5), 64),
    "undervoltage": (reading("voltage", 19), 1),
}


@pytest.fixture
def bench():
    return Bench()


@pytest.mark.parametrize("fault", [*EMERGENCIES, *STOPS])
def test_each_trip_acts_in_its_time_and_latches_though_its_cause_goes(fault):
    bench = Bench(**GUARDED).running()
    (cause, steps) = {**EMERGENCIES, **STOPS}[fault]
    sound = bench.state.values.copy()
    cause(bench)
    expected = [ARMED] * (steps - 1) + [OFF if fault in EMERGENCIES else STOPPING]
    assert [bench.step() for _ in range(steps)] == expected
    assert list(bench.supervisor.latched) == [fault]
    assert fault in STOPS or holds(bench, bench.applied[0])

    bench.state.values[:], bench.silent = sound, set()
    bench.signals.estop = 0
    bench.signals.competitors = 0
    bench.signals.outside = -1
    bench.ask()
    assert bench.wait(0.5) == bench.start() == OFF and holds(bench, bench.applied[0])
    assert bench.supervisor.obstacles()[-1].startswith("A stop is latched, and needs a reset: ")


def test_nothing_is_sent_before_a_run_has_armed(bench):
    assert (bench.step(), bench.sent, bench.supervisor.obstacles()) == (OFF, False, [])
    bench.signals.run = 1
    bench.signals.mode = TETHERED
    assert (bench.lease(Phase.PREPARE), bench.sent) == (OFF, False)


def test_in_shadow_nothing_is_sent_whatever_happens(bench):
    bench.running(SHADOW).ask(0.125)
    assert (bench.step(), bench.sent, bench.applied[0, 0]) == (ARMED, False, 0.125)
    assert (bench.lease(Phase.STOP), bench.sent) == (STOPPING, False)
    bench.signals.estop = 1
    assert (bench.step(), bench.sent) == (OFF, False)


def test_in_shadow_a_robot_that_does_not_follow_and_a_stall_are_no_faults():
    bench = Bench(tracking={"error": 0.125}).running(SHADOW)
    bench.ask(0.5)
    bench.silent.add("noise")
    assert (bench.wait(1), bench.step(1), bench.supervisor.findings) == (ARMED, ARMED, [])


@pytest.mark.parametrize("phase", [Phase.PREPARE, Phase.RUN])
def test_the_hold_lasts_between_runs_until_a_shadow_run_hands_the_robot_back(bench, phase):
    bench.running().lease(Phase.STOP), bench.wait(0.5)
    assert bench.lease(Phase.PREPARE) == OFF and holds(bench)
    bench.signals.run = 2
    bench.signals.mode = SHADOW
    assert bench.lease(Phase.IDLE) == OFF and holds(bench)
    assert (bench.lease(phase), bench.sent) == (OFF, False)


def test_a_run_blends_from_the_robots_pose_to_the_request(bench):
    bench.state.position[:] = 0.25
    bench.ask(0.75)
    assert bench.start() == ARMED and holds(bench, 0.25)
    assert bench.wait(0.25) == ARMED and applies(bench, 0.5, kp=9, kd=0.75)
    assert bench.wait(0.25) == ARMED and applies(bench, 0.75)


def test_the_blend_also_holds_back_a_request_that_needs_no_limit(bench):
    bench.ask(effort=2)
    assert bench.start() == bench.wait(0.25) == ARMED and applies(bench, effort=1, kp=9, kd=0.75)


@pytest.mark.parametrize("stale", [0.0625, NAN])
def test_a_request_left_from_another_run_is_never_applied(stale):
    bench = Bench(blend_time=0)
    bench.ask(stale)
    bench.start()
    bench.signals.request_run = 0
    assert bench.step() == ARMED and holds(bench)


def test_a_request_that_came_before_arming_is_checked_before_it_is_applied():
    bench = Bench(blend_time=0)
    bench.signals.request_run = 1
    bench.ask(NAN)
    assert bench.start() == ARMED and holds(bench)
    assert bench.step() == OFF and holds(bench)


def test_a_request_over_the_modes_envelope_is_saturated_and_flagged(bench):
    bench.running(TETHERED).ask(effort=8)
    assert bench.step() == ARMED and applies(bench, effort=[5, 8])
    assert bench.supervisor.shaper.flags.tolist() == [Limit.EFFORT, 0]


def test_a_late_policy_is_held_and_may_come_back(bench):
    bench.running().ask(velocity=1, effort=2)
    bench.step(), bench.silent.add("policy")
    bench.signals.no_goal = 1
    assert bench.wait(2 * PERIOD) == ARMED and applies(bench, velocity=1, effort=2)
    assert bench.step() == ARMED and applies(bench, effort=2)
    assert (faults(bench.supervisor.findings), bench.supervisor.obstacles()) == (
        ["late_command", "no_goal"],
        [],
    )
    bench.silent.clear()
    assert bench.step() == ARMED and applies(bench, velocity=1, effort=2)


def test_an_ordinary_stop_is_a_ramp_that_latches_nothing_though_the_policy_falls_silent():
    bench = Bench(safe_state=DAMP).running()
    bench.ask(effort=2), bench.step(), bench.silent.add("policy")
    assert bench.lease(Phase.STOP) == STOPPING and applies(bench, effort=2)
    assert bench.wait(0.25) == STOPPING and applies(bench, effort=1, kp=5, kd=0.75)
    assert bench.wait(0.25) == OFF and applies(bench, kp=0, kd=0.5)
    assert (bench.step(), bench.supervisor.latched) == (OFF, {})


def test_an_emergency_during_a_ramp_holds_where_the_robot_then_is_and_stays_there(bench):
    bench.running().lease(Phase.STOP)
    bench.state.position[:] = 0.25
    bench.signals.estop = 1
    assert bench.step(0) == OFF and holds(bench, 0.25)
    bench.state.position[:] = 0.125
    assert bench.step() == OFF and holds(bench, 0.25)


@pytest.mark.parametrize("stop", [signal("estop", 1), signal("phase", Phase.STOP), silence("state")])
def test_any_stop_keeps_the_effort_that_carried_the_robot(bench, stop):
    bench.ask(0.2)  # 2 N·m, which is 0.25 rad of the hold's spring
    bench.running().wait(1)
    stop(bench)
    assert bench.wait(1) == OFF and holds(bench, 0.25)


@pytest.mark.parametrize(
    ("cause", "target"),
    [(signal("estop", 1), 0.125), (reading("current", 5.1), 0), (lambda bench: bench.ask(0.101), 0)],
    ids=["e-stop", "peak current", "tracking"],
)
def test_an_interlock_that_finds_a_block_takes_the_push_out_of_the_hold(cause, target):
    bench = Bench(motors=CURRENTS, tracking={"error": 0.1005}).running()
    bench.ask([0.1, 0])  # 1 N·m, which is too little to be seen as a push
    bench.wait(1)
    cause(bench)
    assert bench.wait(0.5) == OFF and bench.applied[0, 0] == pytest.approx(target)


def test_an_ordinary_stop_holds_where_it_began_and_not_where_its_ramp_ends(bench):
    bench.running().lease(Phase.STOP)
    bench.state.position[:] = 0.015
    assert bench.wait(0.5) == OFF and holds(bench)


def test_a_replay_may_bring_its_own_shaper(bench):
    shaper = Shaper(bench.supervisor.limits)
    assert Supervisor(bench.supervisor.limits, bench.state, shaper).applied is shaper.applied


def test_an_ordinary_stop_takes_no_block_for_granted(bench):
    bench.running().ask([0.1, 0])
    bench.wait(1), bench.lease(Phase.STOP)
    assert bench.wait(0.5) == OFF and holds(bench, [0.125, 0])


def test_a_warning_does_not_hide_a_stop_before_it(bench):
    bench.running().signals.no_goal = bench.signals.estop = 1
    assert bench.step() == OFF


@pytest.mark.parametrize("fault", ["stale_state", "non_finite_state", "position", "frozen_state", "no_data"])
def test_a_state_that_cannot_be_trusted_is_not_where_the_robot_is_held(fault):
    bench = Bench(voltage={"min": 20, "max": 28}).running()
    if fault == "frozen_state":
        bench.silent.add("noise")
        bench.state.velocity[0] = 0.01
        bench.wait(0.125 + PERIOD)
    else:
        bench.silent.add("state")
        bench.state.position[0] = {"non_finite_state": NAN, "position": 2.5}.get(fault, 0.5)
        bench.state.received[0] -= {"stale_state": 1, "no_data": INF}.get(fault, 0)
    assert bench.step() == OFF and faults(bench.supervisor.findings)[0] == fault
    assert bench.applied == pytest.approx(command_of(kp=8, kd=0.5), abs=0.01 / 8)  # the damper's pull is load


def test_one_joint_in_doubt_leaves_the_others_held_where_they_are(bench):
    bench.running().state.position[:] = [2.5, 0.5]
    assert bench.step() == OFF and holds(bench, [0, 0.5])
    assert bench.state.position.tolist() == [2.5, 0.5]


@pytest.mark.parametrize(
    ("source", "age", "kp"), [("voltage", 3, 5), ("voltage", INF, 5), ("joints", 1, 8), ("joints", INF, 8)]
)
def test_a_holds_effort_is_bounded_while_only_another_source_is_lost(source, age, kp):
    bench = Bench(voltage={"min": 20, "max": 28}).running()
    bench.silent.add("state")
    bench.state.received[SOURCES.index(source)] -= age
    assert bench.step() == OFF
    bench.state.position[0] = 2  # 16 N·m
    assert bench.step() == OFF and bench.applied[3] == pytest.approx([kp, 8])


def test_a_fault_after_an_untrusted_state_does_not_restore_trust():
    bench = Bench(voltage={"min": 20, "max": 28}).running()
    bench.state.position[0] = NAN
    bench.state.voltage[0] = 19
    assert bench.step() == OFF and holds(bench)


def test_a_supervisor_that_stalled_past_the_deadman_does_not_take_the_robot_back(bench):
    assert [bench.running().step(0.25), bench.step(0.251)] == [ARMED, OFF]
    assert said(bench.supervisor.findings) == [
        "The supervisor stalled for 0.251 s, past the driver's 0.25 s deadman."
    ]
    assert (bench.step(9), bench.supervisor.findings) == (OFF, [])


def test_the_reduced_speed_binds_a_tethered_run_and_not_its_stop(bench):
    bench.running(TETHERED).state.velocity[0] = 2.6
    assert (bench.step(), faults(bench.supervisor.findings)) == (OFF, ["overspeed"])
    assert (bench.step(), bench.supervisor.findings) == (OFF, [])


def test_a_lease_for_a_lower_mode_does_not_switch_off_a_runs_interlocks(bench):
    bench.running().signals.mode = SHADOW
    bench.signals.competitors = 1
    assert bench.step() == OFF


def test_between_runs_a_fault_bars_arming_without_latching():
    bench = Bench(voltage={"min": 20, "max": 28})
    bench.state.voltage[0] = 19
    assert (bench.start(), bench.sent, bench.supervisor.latched) == (OFF, False, {})
    assert bench.supervisor.obstacles() == ["The battery is at 19.0 V, under its 20 V limit."]
    bench.state.voltage[0] = 24
    assert [bench.step(), bench.start()] == [OFF, ARMED]


def test_an_interlock_with_no_data_refuses_to_arm():
    bench = Bench(tilt=1)
    bench.silent.add("state")
    bench.state.received[:] = [bench.now, *[-INF] * 5]
    assert (bench.start(), bench.sent) == (OFF, False)
    assert bench.supervisor.obstacles() == [
        "No imu data has arrived, and the policy or an interlock needs it."
    ]


def test_powered_needs_a_heartbeat_to_arm_and_tethered_does_not(bench):
    bench.silent.add("heartbeat")
    assert [bench.start(), bench.start(TETHERED)] == [OFF, ARMED]


def test_an_estop_between_runs_latches_too(bench):
    bench.signals.estop = 1
    bench.step()
    bench.signals.estop = 0
    assert (bench.start(), bench.supervisor.latched) == (OFF, {"estop": "The e-stop is pressed."})


def test_a_reset_is_refused_while_the_cause_remains_and_never_restarts_motion():
    bench = Bench(voltage={"min": 20, "max": 28}).running()
    reset = bench.supervisor.reset
    bench.state.voltage[0] = 19
    assert (bench.step(), reset()) == (STOPPING, ["The run has not come to a stop yet."])
    assert (bench.wait(0.5), reset()) == (OFF, ["The battery is at 19.0 V, under its 20 V limit."])
    assert list(bench.supervisor.latched) == ["undervoltage"]
    bench.state.voltage[0] = 24
    bench.signals.competitors = 1  # bars arming, but is not what latched
    assert (bench.step(), reset(), bench.supervisor.latched) == (OFF, [], {})
    bench.signals.competitors = 0
    assert bench.wait(1) == OFF and holds(bench)
    assert bench.start() == ARMED


def test_a_second_reset_is_no_way_round_a_pressed_estop(bench):
    bench.signals.estop = 1
    bench.step()
    assert bench.supervisor.reset() == bench.supervisor.reset() == ["The e-stop is pressed."]


def test_after_overheating_a_reset_waits_for_the_reset_level():
    bench = Bench(temperature={"trip": 80}).running()
    bench.state.temperature[1] = 81
    bench.wait(1)
    bench.state.temperature[1] = 70
    assert bench.step() == OFF and "knee must cool first" in bench.supervisor.reset()[0]
    bench.state.temperature[1] = 69.9
    assert (bench.step(), bench.supervisor.reset()) == (OFF, [])


def test_after_an_overload_a_reset_waits_until_half_the_budget_is_left():
    bench = Bench(motors=CURRENTS).running()
    bench.state.current[1] = 5
    bench.wait(2.125)  # 5 A use up the 32 A²s in 2 s
    bench.state.current[1] = 0  # which gives back 9 A²s each second
    bench.wait(1)
    assert list(bench.supervisor.latched) == ["overload"]
    assert "knee must cool first" in bench.supervisor.reset()[0]
    bench.wait(1.5)
    assert bench.supervisor.reset() == []


def test_a_warm_motor_bars_the_next_run_but_not_the_reset_of_an_estop():
    bench = Bench(temperature={"trip": 80})
    bench.state.temperature[1] = 75
    bench.signals.estop = 1
    bench.step()
    bench.signals.estop = 0
    assert (bench.step(), bench.supervisor.reset(), bench.start()) == (OFF, [], OFF)


def test_derating_takes_effect_during_a_run_and_from_the_first_step_of_the_next():
    bench = Bench(temperature={"trip": 80, "reset": 79}, blend_time=0).running()
    bench.ask(effort=[10, 0])
    bench.state.temperature[0] = 75
    assert bench.wait(0.125) == ARMED and applies(bench, effort=[7.5, 0])
    bench.lease(Phase.STOP), bench.wait(0.5)
    assert bench.start() == bench.step() == ARMED and applies(bench, effort=[7.5, 0])


def test_a_second_run_starts_from_the_hold_so_that_an_arm_does_not_sag_twice(bench):
    bench.running().lease(Phase.STOP), bench.wait(0.5)
    bench.state.position[:] = -0.125
    bench.state.effort[:] = 1
    assert bench.start() == ARMED and holds(bench)


def test_tracking_is_timed_from_each_arming():
    bench = Bench(tracking={"error": 0.01}, blend_time=0)
    bench.start()
    bench.state.position[0] = 0.5
    assert [bench.wait(0.25), bench.step()] == [ARMED, OFF]


def test_the_first_step_and_a_step_back_in_time_heat_nothing():
    bench = Bench(motors=CURRENTS)
    bench.state.current[:] = 5
    bench.step(), bench.step(0.5), bench.step(-0.25)
    assert bench.supervisor.heat.load.tolist() == [0.25, 0.25]


@pytest.mark.parametrize("blend_time", [0, 0.5])
def test_a_step_back_in_time_takes_a_blend_no_further_back_than_its_start(blend_time):
    bench = Bench(blend_time=blend_time)
    bench.ask(effort=2)
    bench.start()
    assert bench.step(-1) == ARMED and bench.applied[2].tolist() == ([0, 0] if blend_time else [2, 2])


def test_a_hot_hold_is_alarmed_only_while_the_motors_are_ours_and_the_run_is_over():
    bench = Bench(temperature={"trip": 80})
    bench.state.temperature[1] = 65
    assert (bench.step(), faults(bench.supervisor.findings)) == (OFF, ["warm"])
    assert faults(bench.running().supervisor.findings) == ["warm"]
    bench.lease(Phase.STOP), bench.wait(0.5)
    assert (bench.step(), faults(bench.supervisor.findings)) == (OFF, ["warm", "hot_hold"])


def test_a_hold_that_may_lower_sinks_at_its_temperature_limit():
    bench = Bench(temperature={"trip": 80}, safe_state={**HOLD, "when_hot": "lower"})
    bench.state.effort[:] = NAN
    bench.ask(0.2)
    bench.running().wait(1), bench.lease(Phase.STOP), bench.wait(0.5)
    bench.state.temperature[1] = 80
    assert bench.wait(0.5) == OFF and holds(bench, [0.25, 0.2])


def test_a_hold_never_pulls_back_a_robot_that_something_else_has_moved_and_the_next_run_starts_there(bench):
    bench.running().lease(Phase.STOP), bench.wait(1)
    bench.state.position[0] = 1.5
    assert bench.wait(0.125) == OFF and holds(bench, [1.5, 0])
    assert bench.start() == ARMED and holds(bench, [1.5, 0])


def test_the_effort_limit_acts_before_the_first_request():
    bench = Bench(envelopes={"powered": {"slew": 1000}})
    bench.start()
    bench.signals.request_run, bench.state.position[0] = 0, 1.5  # 8·1.5 is over the hip's 10 N·m
    assert bench.step() == ARMED and holds(bench, [0.25, 0])


def test_a_robot_that_sags_after_its_run_has_no_tracking_fault():
    bench = Bench(tracking={"error": 0.125}).running()
    bench.lease(Phase.STOP)
    bench.state.position[:] = 0.5
    assert (bench.wait(1), bench.supervisor.findings, bench.supervisor.latched) == (OFF, [], {})


def test_limits_and_findings_cannot_be_changed_and_a_misspelt_signal_is_an_error():
    bench = Bench(**GUARDED)
    EstopSources(1, 0.5).report(bench.signals, bench.now)
    bench.running().ask(3)
    bench.step()
    bench.signals.estop = 1
    bench.step()
    limits = bench.supervisor.limits
    finding = bench.supervisor.findings[0]
    for value in (limits, limits.powered, limits.temperature, limits.zones[0], finding, bench.signals):
        with pytest.raises(AttributeError):
            value.e_stop = 0


@pytest.mark.parametrize(
    ("speeds", "steps"),
    [([6, 6, 0] * 3 + [-6] * 3, 12), ([10, -10, 0, 10.1], 4), ([-10.1], 1)],
    ids=["lasting", "over twice the level", "backwards"],
)
def test_with_patience_only_a_brief_and_moderate_overspeed_is_let_pass(speeds, steps):
    bench = Bench(overspeed_patience=2 * PERIOD).running()
    seen = []
    for bench.state.velocity[0] in speeds:  # the trip level is 5
        seen.append(bench.step())
    assert (seen, list(bench.supervisor.latched)) == ([ARMED] * (steps - 1) + [OFF], ["overspeed"])


def test_patience_with_speed_hides_no_other_fault_and_does_not_let_a_run_begin():
    bench = Bench(overspeed_patience=2 * PERIOD).running()
    bench.state.velocity[0] = 6
    bench.signals.estop = 1
    assert (bench.step(), list(bench.supervisor.latched)) == (OFF, ["estop"])
    bench = Bench(overspeed_patience=0.1)
    bench.state.velocity[0] = 6
    assert bench.start() == OFF


def test_patience_with_speed_holds_from_a_runs_first_step():
    bench = Bench(overspeed_patience=2 * PERIOD)
    bench.start()
    bench.state.velocity[0] = 6
    assert [bench.step() for _ in range(3)] == [ARMED, ARMED, OFF]

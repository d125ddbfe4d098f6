"""Verdicts on made-up logs."""

import dataclasses
import math

import numpy as np
import pytest
from support.made_up_logs import CYCLES, NAN, REACH, TIME, VELOCITY, log_of

from sim2real_ros.examples import ARM
from sim2real_ros.gates.verdict import Figure, judge
from sim2real_ros.record.timings import timings

EVERY_MODE = ["damage to the log", "lost records", "trips", "duration"]
TIMING = ["policy rate error", "late cycles", "latency", "state age"]
MOTION = ["saturation", "tracking error", "share of peak current", "share of the I²t budget", "heat margin"]


def figures(log):
    return {figure.name: figure for figure in judge(log).figures}


def failures(**changes):
    return judge(log_of(**changes)).failures


def each(usual, **cycles):
    """A value for each cycle, with exceptions such as `c3=…`."""
    return [cycles.get(f"c{cycle}", usual) for cycle in CYCLES]


def fault(response, text):
    return {"kind": "fault", "response": response, "text": text}


@pytest.mark.parametrize(
    ("mode", "names"),
    [
        ("shadow", ["commands sent"]),
        ("tethered", MOTION),
        ("powered", [*MOTION, "distance from the goal at the end"]),
    ],
)
def test_a_healthy_run_passes_the_criteria_of_its_mode(mode, names):
    log = log_of(mode, task=REACH)
    verdict = judge(log)
    found = figures(log)
    assert (verdict.passed, verdict.failures, verdict.trips, verdict.latency) == (True, [], [], 0.125)
    assert list(found) == [*EVERY_MODE, *TIMING, *names]
    values = {name: figure.value for name, figure in found.items() if figure.value}
    assert values == {"duration": 2, "latency": 0.125} | ({} if mode == "shadow" else {"heat margin": 50})


def test_a_figure_passes_at_its_bound_and_never_unmeasured():
    assert [Figure("a", value, 1).passed for value in (0.5, 1, 1.5, NAN)] == [True, True, False, False]
    assert [Figure("a", value, 1, at_least=True).passed for value in (0.5, 1, NAN)] == [False, True, False]
    assert str(Figure("a", NAN, 0.25, "%")) == "a: not measured, needs at most 25%"


def test_damage_and_losses_fail():
    log = dataclasses.replace(log_of(), damage="it is cut", losses={"events": -1, "records": 1})
    assert not judge(log).passed
    assert judge(log).failures == [
        "damage to the log: 1, needs at most 0 (it is cut)",
        "lost records: 2, needs at most 0 (-1 events, 1 records)",
    ]
    assert str(figures(log_of())["damage to the log"]) == "damage to the log: 0, needs at most 0"


@pytest.mark.parametrize("mode", ["shadow", "tethered", "powered"])
def test_a_run_on_recorded_frames_fails_in_every_mode(mode):
    log = log_of(mode)
    assert judge(log).passed
    log = dataclasses.replace(log, header={**log.header, "replayed_cameras": ["eye"]})
    [failure] = judge(log).failures
    assert "the recorded frames of eye did not follow the robot" in failure


def test_stops_and_refusals_fail_and_warnings_do_not():
    events = [fault("warn", "W."), fault("controlled stop", "A."), fault("emergency stop", "B.")]
    assert failures(events=events[:1]) == []
    assert failures(events=events[:2]) == ["trips: 1, needs at most 0 (A.)"]
    verdict = judge(
        log_of(events=[*events, fault("emergency stop", "C."), {"kind": "refused", "text": "R."}])
    )
    assert (verdict.trips, verdict.failures) == (["A.", "B.", "C."], ["trips: 4, needs at most 0 (R. A. B.)"])


@pytest.mark.parametrize(
    ("changes", "seconds"),
    [
        ({"steps": {"activity": each(1, c7=2, c8=0)}}, 1.5),
        ({"policy": {"inferred": each(1, c0=0, c1=0, c2=0)}}, 1.5),
        ({"events": [{"kind": "halt", "time": 9.5}, {"kind": "halt", "time": 9.75}]}, 1.5),
    ],
)
def test_only_the_time_that_the_policy_had_the_robot_counts(changes, seconds):
    assert failures(**changes) == [f"duration: {seconds} s, needs at least 2 s"]


@pytest.mark.parametrize("changes", [{"steps": {"activity": 0}}, {"policy": {"inferred": 0}}])
def test_a_run_that_never_began_has_no_other_figures(changes):
    verdict = judge(log_of(**changes))
    assert verdict.failures == ["duration: 0 s, needs at least 2 s"]
    assert ([figure.name for figure in verdict.figures], math.isnan(verdict.latency)) == (EVERY_MODE, True)


def test_rounding_of_the_clock_does_not_shorten_a_run():
    assert [len(failures(time=TIME * (1 - error))) for error in (2e-7, 1e-6)] == [0, 1]


def test_an_operators_help_earns_no_clearance():
    idle = {"teleop.share": 0, "teleop.driving": 0}
    marked = {"kind": "intervention", "time": 9, "number": 0, "action": "failure"}
    assert failures(policy=idle) == []
    assert failures(policy=idle | {"teleop.driving": each(0, c2=1)}, events=[marked]) == [
        "cycles driven by an operator: 1, needs at most 0",
        "failures marked by an operator: 1, needs at most 0",
    ]


def test_one_command_in_shadow_fails():
    assert failures(mode="shadow", steps={"sent": each(0, c4=1)}) == ["commands sent: 1, needs at most 0"]


@pytest.mark.filterwarnings("error")
def test_a_slow_or_fast_policy_fails_unless_the_bound_is_off():
    assert failures(time=TIME * 1.25) == ["policy rate error: 20%, needs at most 5%"]
    assert failures(policy_period=0.3125) == ["policy rate error: 25%, needs at most 5%"]
    assert failures(time=TIME * 1.25, criteria={"max_rate_error": None}) == []
    assert "policy rate error: not measured, needs at most 5%" in failures(time=TIME[:1])


@pytest.mark.parametrize(
    ("changes", "late"),
    [
        ({"time": TIME + each(0, c4=0.125)}, 0),
        ({"time": TIME + each(0, c4=0.13)}, 1),
        ({"steps": {"signal.request_run": each(1, c8=0)}}, 0),
        ({"steps": {"signal.request_run": each(1, c3=0, c4=0, c8=0)}}, 2),
    ],
)
def test_cycles_over_half_a_period_late_or_unanswered_are_late(changes, late):
    assert figures(log_of(**changes))["late cycles"].value == late / 9


def test_late_cycles_are_not_judged_if_the_bound_is_off():
    assert "late cycles" not in figures(log_of(criteria={"max_late_cycles": None}))


def test_latency_and_state_age_default_to_one_period_and_two():
    old = {"policy": {"state.received": TIME - 0.75}}
    assert failures(**old) == [
        "latency: 0.875 s, needs at most 0.25 s",
        "state age: 0.75 s, needs at most 0.5 s",
    ]
    assert failures(**old, criteria={"max_latency": 1, "max_state_age": 1}) == []


@pytest.mark.parametrize(("stamp", "latency"), [(TIME - 0.5, 0.625), (TIME + 0.5, 0.125), (0 * TIME, 0.125)])
def test_the_margins_latency_includes_the_transport_but_no_clock_that_is_ahead(stamp, latency):
    assert judge(log_of(policy={"state.stamp": stamp})).latency == latency


def test_a_reference_range_with_no_bound_on_it_is_not_judged():
    log = log_of(has_observation_range=True, policy={"outside": 0}, criteria={"max_outside_range": None})
    assert "cycles outside the reference range" not in figures(log)


def test_observations_outside_the_reference_range_fail_and_the_worst_is_named():
    def outside(**cycles):
        log = log_of(has_observation_range=True, policy={"outside": each(-1, **cycles)})
        return str(figures(log)["cycles outside the reference range"]).partition(": ")[2]

    assert outside() == "0%, needs at most 5%"
    assert outside(c1=0, c2=0, c3=2) == "33.3%, needs at most 5% (mostly first)"
    assert outside(c1=0, c2=1, c3=1) == "33.3%, needs at most 5% (mostly second)"


@pytest.mark.parametrize(
    ("steps", "failure"),
    [
        (
            {"limits": each((0, 0), c0=(4, 1), c1=(0, 1), c2=(0, 2))},
            "saturation: 33.3%, needs at most 25% (knee)",
        ),
        (
            {"applied.position": each((1, 1), c3=(1, 4)), "state.position": (1, 1)},
            "tracking error: 1 RMS, needs at most 0.35 RMS (knee)",
        ),
        (
            {"applied.position": each((0, 0), c3=(9, 0), c4=(3, 0)), "applied.kp": each((1, 1), c3=(0, 1))},
            "tracking error: 1 RMS, needs at most 0.35 RMS (hip)",
        ),
        (
            {"state.current": each((0, 0), c3=(-9.8, 19))},
            "share of peak current: 98%, needs at most 95% (hip)",
        ),
        ({"load": each((0, 0), c3=(0.5, 0.8))}, "share of the I²t budget: 80%, needs at most 70% (knee)"),
        ({"state.temperature": each((20, 20), c3=(69, 62))}, "heat margin: 8 K, needs at least 10 K (knee)"),
        ({"winding": each((20, 20), c3=(75, 20))}, "heat margin: 5 K, needs at least 10 K (hip)"),
        (
            {"state.current": each((0, 0), c3=(0, NAN))},
            "share of peak current: not measured, needs at most 95% (knee)",
        ),
    ],
)
def test_the_worst_joint_is_named(steps, failure):
    assert failures(steps=steps) == [failure]


def test_the_worst_joint_is_the_one_furthest_over_its_own_bound():
    changes = {"steps": {"applied.position": (0.5, 0.25)}, "criteria": {"max_tracking_error": [1, 0.125]}}
    assert failures(**changes) == ["tracking error: 0.25 RMS, needs at most 0.125 RMS (knee)"]


def test_what_is_not_configured_is_not_judged():
    unknown = {"peak_current": [None, None], "rated_current": [None, None], "temperature": None}
    log = log_of(steps={"applied.kp": (0, 0)}, criteria={"max_saturation": None}, **unknown)
    assert list(figures(log)) == [*EVERY_MODE, *TIMING]
    assert failures(peak_current=[None, 20], steps={"state.current": (99, 20)}) == [
        "share of peak current: 100%, needs at most 95% (knee)"
    ]


@pytest.mark.parametrize(
    ("policy", "distance"),
    [
        ({"state.position": each((0, 0), c8=(0, math.pi / 2)), "goal": (1, 0, 0, 7)}, "1 m"),
        ({"goal": each((2, 0, 0), c8=(2, 3, 4))}, "5 m"),
        ({"has_goal": each(1, c8=0)}, "not measured"),
    ],
)
def test_a_reach_is_judged_at_the_last_cycle(policy, distance):
    failure = f"distance from the goal at the end: {distance}, needs at most 0.5 m"
    assert failures(task=REACH, policy=policy) == [failure]


@pytest.mark.parametrize("task", [REACH, VELOCITY])
def test_a_run_that_ends_in_its_blend_has_not_met_its_task(task):
    found = failures(task=task, blend_time=2)
    assert len(found) == len(task) - 1
    assert all("not measured" in failure for failure in found)


def test_velocity_is_judged_in_windows_after_the_blend_and_before_the_stop():
    # Cycles 2 to 7 count: 1.25 s, so two windows of three. The second is off by (3, 4) m/s and −2 rad/s.
    linear = each(
        (5, 4, 9), c0=(90, 0, 0), c1=(90, 0, 0), c2=(1, 0, 0), c3=(2, 0, 0), c4=(3, 0, 0), c8=(90, 0, 0)
    )
    angular = each((9, 9, 1), c5=(9, 9, -1), c6=(9, 9, -1), c7=(9, 9, -1))
    policy = {"state.linear_velocity": linear, "state.angular_velocity": angular, "goal": (2, 0, 1)}
    expected = [
        "velocity error: 2.5 m/s, needs at most 0.5 m/s",
        "yaw rate error: 1 rad/s, needs at most 0.25 rad/s",
    ]
    shared = {"task": VELOCITY, "policy": policy, "blend_time": 0.375, "criteria": {"min_duration": 1}}
    assert failures(**shared, steps={"activity": each(1, c8=2)}) == expected
    assert failures(**shared, events=[{"kind": "halt", "time": 10.0}]) == expected


def test_a_short_walk_is_one_window_and_one_with_no_goal_is_not_measured():
    swaying = {"state.linear_velocity": each((2, 0, 0), c7=(1, 0, 0), c8=(3, 0, 0))}
    assert failures(task=VELOCITY, policy=swaying, blend_time=1.625) == []
    assert len(failures(task=VELOCITY, policy={"has_goal": 0})) == 2
    assert failures(task=VELOCITY, policy={"has_goal": each(0, c5=1)}) == []


def test_a_reach_uses_the_pose_and_the_goal_of_the_last_armed_cycle():
    policy = {"state.position": each((0, 0), c8=(math.pi / 2, 0)), "goal": each((2, 0, 0), c8=(0, 2, 0))}
    assert failures(task=REACH, policy=policy) == []
    policy["goal"] = (2, 0, 0)
    assert failures(task=REACH, policy=policy, steps={"time": TIME}) == [
        "distance from the goal at the end: 2.828 m, needs at most 0.5 m"
    ]


def test_a_sway_slower_than_the_window_is_an_error():
    # Cycles 2 to 8 span 1.5 s, so three windows, of which the last two are off by 1 m/s.
    sway = each((2, 0, 0), c5=(3, 0, 0), c6=(3, 0, 0), c7=(1, 0, 0), c8=(1, 0, 0))
    found = failures(task=VELOCITY, policy={"state.linear_velocity": sway})
    assert found == ["velocity error: 0.6667 m/s, needs at most 0.5 m/s"]


@pytest.mark.parametrize(
    ("posture", "last_activity", "passed"),
    [
        ("standing", 4, True),
        ("standing", 3, False),
        ("standing", 0, False),
        ("lying", 0, True),
        ("lying", 4, False),
    ],
)
def test_a_run_with_no_policy_is_judged_only_by_the_posture_that_it_ends_in(posture, last_activity, passed):
    start = {"kind": "start", "time": 8.0, "posture": posture}
    verdict = judge(log_of(steps={"activity": each(3, c8=last_activity)}, events=[start]))
    assert [figure.name for figure in verdict.figures] == [*EVERY_MODE[:3], "postures not reached"]
    assert (verdict.passed, verdict.figures[-1].value, verdict.figures[-1].detail) == (
        passed,
        not passed,
        posture,
    )
    assert math.isnan(verdict.latency)


def test_the_actions_of_a_chunk_are_as_old_as_its_observation_and_the_frames_in_that():
    chunks = {"chunk.source": CYCLES // 3 * 3, "frame_age": each(0.0, c3=0.5)}
    found = figures(log_of(policy=chunks, criteria={"max_observation_age": 1.0}))
    assert found["latency"].value == 0.125
    assert (found["observation age"].value, found["observation age"].passed) == (0.5 + 0.5 + 0.125, False)


def test_an_older_log_of_slow_chunks_is_judged_by_the_observations_that_made_them():
    # The first action of each chunk took 1 s and was lost. The log has no mark of a chunk.
    time = TIME + 0.75 * ((CYCLES + 2) // 3)
    slow = {"duration": np.where(CYCLES % 3, 0, 1.0)}
    log = log_of(time=time, policy=slow, steps={"signal.cycle": np.where(CYCLES % 3, CYCLES, -1)})
    text = ARM.read_text().replace("action: {", "action: {chunk: 3, ")
    log = dataclasses.replace(log, deployment_text=text, header={**log.header, "files": {"deployment": ARM}})
    assert timings(log).latency.tolist() == [1.0] * 9
    assert timings(log).observation_age.tolist() == [1.0, 1.125, 1.375] * 3
    assert not figures(log)["latency"].passed

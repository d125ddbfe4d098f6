"""From the `safety` section to numbers per joint. The policy has kp 10, kd 1 and a period of 1/32 s."""

import dataclasses
import json
import math
import re

import pytest
from support.quadruped_files import quadruped_settings
from support.two_link_robot import DAMP, HOLD, INF, PERIOD, ROBOT, driver_of, limits_of, past

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import QUADRUPED
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.safety.authority import Mode

FOUR = ("hip", "knee", "wheel", "slide")
WINDING = {"resistance": 2, "thermal_resistance": 1.5, "thermal_time_constant": 64}
BOX = {"name": "box", "keep": "inside", "min": [0, 0, 0], "max": [1, 1, 1]}
LOWER = {**HOLD, "when_hot": "lower"}


def robot_with(joint, **changes):
    joints = {**ROBOT.joints, joint: dataclasses.replace(ROBOT.joints[joint], **changes)}
    return dataclasses.replace(ROBOT, joints=joints)


def rows(owner, names):
    return [getattr(owner, name).tolist() for name in names.split()]


def test_powered_has_the_robots_limits_and_tethered_has_half():
    limits = limits_of()
    assert rows(limits, "lower upper") == [[-1, -2], [2, 1.5]]
    for envelope, share in ((limits.powered, 1), (limits.tethered, 0.5)):
        assert rows(envelope, "lower upper") == [[-1, -2], [2, 1.5]]
        assert rows(envelope, "velocity slew") == [[4 * share, 8 * share]] * 2
        assert envelope.effort.tolist() == [10 * share, 20 * share]


def test_a_value_beats_the_scale_and_tethered_is_scaled_from_powered():
    powered = {"scale": 0.5, "effort": {"hip": 10}, "slew": {"knee": 100}}
    limits = limits_of(envelopes={"powered": powered, "tethered": {"scale": 0.25, "velocity": {"hip": 2}}})
    assert rows(limits.powered, "velocity effort slew") == [[2, 4], [10, 10], [2, 100]]
    assert rows(limits.tethered, "velocity effort slew") == [[2, 1], [2.5, 2.5], [0.5, 25]]


def test_a_margin_counts_from_the_range_and_tethered_inherits_it():
    envelopes = {"powered": {"position_margin": [0.25, -0.5]}, "tethered": {"position_margin": {"hip": 1.5}}}
    limits = limits_of(envelopes=envelopes)
    assert rows(limits.powered, "lower upper") == [[-0.75, -2.5], [1.75, 2]]
    assert rows(limits.tethered, "lower upper") == [[0.5, -2.5], [0.5, 2]]


def test_the_safe_gains_are_the_policys_unless_given_and_the_envelope_allows_both():
    assert rows(limits_of(safe_state="hold"), "safe_kp safe_kd") == [[10, 10], [1, 1]]
    assert rows(limits_of(safe_state="damp"), "safe_kp safe_kd") == [[0, 0], [1, 1]]
    limits = limits_of(safe_state={"kind": "hold", "kp": [1, 12], "kd": [2, 0.5]})
    assert rows(limits.powered, "kp kd brake_kd") == [[10, 12], [2, 1], [2, 0.5]]


def test_a_wheel_and_a_slide_have_their_own_scales():
    limits = limits_of(joints=FOUR, position_tolerance=None)
    assert rows(limits, "continuous length_scale") == [[0, 0, 1, 0], [1, 1, 1, 0.1]]
    assert rows(limits, "position_tolerance runaway") == [[0.1, 0.1, 0.1, 0.005], [2, 2, 2, 0.75]]


@pytest.mark.parametrize(
    ("period", "expected"), [(0.01, (0.01, 0.1, 0.1)), (0.02, (0.02, 0.1, 0.1)), (0.125, (0.02, 0.625, 0.1))]
)
def test_the_periods_and_timeouts_follow_from_the_policys_period(period, expected):
    limits = limits_of(policy={"period": period}, command_period=None, timeouts=None)
    assert (limits.command_period, limits.command_timeout, limits.deadman_timeout) == expected
    assert limits.policy_period == period


def test_the_deadman_waits_five_command_periods_unless_told():
    assert limits_of(timeouts=None).deadman_timeout == 5 * PERIOD
    limits = limits_of(timeouts={"command": 0.5, "deadman": 0.75})
    assert (limits.command_timeout, limits.deadman_timeout) == (0.5, 0.75)


def test_a_joint_brakes_at_its_acceleration_limit_or_from_full_speed_in_50_ms():
    robot = robot_with("hip", acceleration=3)
    assert limits_of(robot=robot, braking=None).powered.deceleration.tolist() == [3, 160]
    assert limits_of(robot=robot, braking={"deceleration": {"knee": 7}}).powered.deceleration.tolist() == [
        3,
        7,
    ]


def test_from_version_2_a_joint_with_no_spring_brakes_for_the_deadmans_timeout_too():
    unsprung = {"policy": {"kp": [0, 1]}, "braking": None}
    assert limits_of(**unsprung).powered.latency.tolist() == [PERIOD, PERIOD]
    assert limits_of(**unsprung, version=2).powered.latency.tolist() == [PERIOD + 0.25, PERIOD]
    assert limits_of(policy={"kp": [0, 1]}, braking={"latency": 0}, version=2).powered.latency == 0


def test_from_version_2_a_joint_brakes_with_its_load_and_a_zone_allows_for_braking():
    old = limits_of(zones=[BOX])
    new = limits_of(zones=[BOX], version=2)
    assert (old.brakes_carry_load, old.zones[0].deceleration.tolist()) == (False, [INF, INF])
    assert (new.brakes_carry_load, new.zones[0].deceleration.tolist()) == (True, [8, 8])


def test_a_free_target_may_run_further_by_the_stretch_of_its_whole_effort_up_to_half_a_turn():
    limits = limits_of(joints=FOUR, version=2, policy={"kp": [10, 0.5, 0, 1000]})
    assert limits.powered.overreach.tolist() == limits.tethered.overreach.tolist() == [5] * 4
    assert limits.runaway.tolist() == [3, 2 + math.pi, 2, 0.85]
    assert limits_of(version=2, runaway={"hip": 7}).runaway.tolist() == [7, 4]


def test_a_servos_target_is_never_free():
    limits = limits_of(version=2, driver=driver_of(hip="position", knee="effort"))
    assert rows(limits, "servos hold_inside runaway") == [[True, False], [True, False], [2, 4]]
    assert limits.powered.overreach.tolist() == [0, 5]


def test_only_a_legs_free_target_may_swing_between_its_effort_limits_in_a_period():
    walker = dataclasses.replace(ROBOT, floating=True)
    assert limits_of(robot=walker, version=2).powered.slew.tolist() == [4 + 2 * 32, 8 + 4 * 32]
    assert (
        limits_of(robot=walker).powered.slew.tolist() == limits_of(version=2).powered.slew.tolist() == [4, 8]
    )


@pytest.mark.parametrize(
    ("settings", "inside"),
    [
        ({}, [True, True]),
        ({"policy": {"kp": [1, 0]}}, [True, False]),
        ({"policy": {"action": {"type": "effort"}}}, [False, False]),
        (
            {
                "policy": {"action": {"types": {"knee": "effort"}}},
                "driver": driver_of(hip="position", knee="effort"),
            },
            [True, False],
        ),
    ],
    ids=["positions", "no spring", "efforts", "a servo beside an effort"],
)
def test_a_holds_target_stays_inside_where_the_hardware_may_go_to_it(settings, inside):
    assert limits_of(**settings).hold_inside.tolist() == inside


@pytest.mark.parametrize(
    ("settings", "needs"),
    [
        ({}, ""),
        ({"needs": ["effort"]}, "effort"),
        ({"motors": {"peak_current": {"knee": 5}}}, "current"),
        ({"temperature": {"trip": 80}}, "temperature"),
        ({"temperature": {"trip": 80, "source": "model"}, "motors": WINDING}, "current"),
        ({"temperature": {"trip": 80, "source": "both"}, "motors": WINDING}, "current temperature"),
        ({"voltage": {"min": 20, "max": 28}}, "voltage"),
        ({"tilt": 1}, "orientation"),
        ({"zones": [{**BOX, "frame": "tip"}]}, ""),
        ({"zones": [{**BOX, "frame": "tip", "space": "base"}]}, ""),
        ({"zones": [{**BOX, "frame": "tip"}, BOX]}, "base_position base_orientation linear_velocity"),
        (
            {"zones": [{**BOX, "frame": "tip", "space": "odometry"}]},
            "base_position base_orientation linear_velocity",
        ),
    ],
)
def test_each_interlock_adds_what_it_reads_to_the_needs(settings, needs):
    assert limits_of(**settings).needs == {"position", "velocity", *needs.split()}


def test_only_a_velocity_task_needs_more_to_be_judged():
    assert (
        limits_of().task_needs
        == limits_of(task={"type": "reach", "frame": "tip", "tolerance": 1}).task_needs
        == set()
    )
    assert limits_of(task={"type": "velocity", "tolerance": 1}).task_needs == {
        "linear_velocity",
        "angular_velocity",
    }


def test_an_interlock_is_off_unless_given_and_for_each_joint_that_it_leaves_out():
    limits = limits_of()
    assert (limits.temperature, limits.tracking, limits.oscillation, limits.zones) == (None, None, None, ())
    limits = limits_of(tracking={"error": {"hip": 0.5}}, oscillation={"velocity": {"knee": 2}})
    assert rows(limits, "tracking oscillation") == [[0.5, INF], [INF, 2]]


def test_the_temperature_levels_follow_from_the_trip():
    levels = limits_of(temperature={"trip": [80, 90], "derate": {"knee": 50}}).temperature
    assert rows(levels, "warn derate trip reset") == [[60, 50], [70, 50], [80, 90], [70, 80]]


def test_a_zone_watches_its_frame_or_else_the_base():
    zones = limits_of(zones=[{**BOX, "frame": "tip"}, BOX]).zones
    assert [zone.chain.point(limits_of().lower * 0).tolist() for zone in zones] == [[2, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    "settings",
    [
        {"policy": {"default_pose": [2, -2]}},
        {"joints": ("hip", "wheel"), "safe_state": {**HOLD, "kp": [8, 0]}},
        {"safe_state": LOWER, "temperature": {"trip": 80}},
        {"driver": driver_of(hip="position", knee="position")},
        {"envelopes": {"powered": {"position_margin": -2}}},
        {"envelopes": {"tethered": {"scale": 1, "position_margin": 0}}},
        {"timeouts": {"command": past(PERIOD), "deadman": past(2 * PERIOD)}},
        {"tilt": 3.14},
        {"oscillation": {"velocity": 1, "frequency": 8}},
    ],
)
def test_a_setting_on_the_edge_of_a_rule_is_taken(settings):
    assert limits_of(**settings).joints[0] == "hip"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"robot": robot_with("knee", velocity=INF)},
            "robot.limits.velocity: planar.urdf gives no velocity limit. "
            "Give one here or in a joint_limits file (see knee)",
        ),
        ({"robot": robot_with("hip", effort=INF)}, "robot.limits.effort: planar.urdf gives no effort limit"),
        (
            {"policy": {"default_pose": [past(2), 0]}},
            "policy.default_pose: lies outside the joint's range, which is in rad or m (see hip)",
        ),
        (
            {"policy": {"default_pose": [0, past(-2)]}},
            "policy.default_pose: lies outside the joint's range, which is in rad or m (see knee)",
        ),
        (
            {"joints": (*FOUR, "jaw"), "policy": {"kd": 0}, "safe_state": "damp"},
            "(see hip, knee, wheel, slide)",
        ),
        (
            {"policy": {"kd": [1, 0]}, "safe_state": "hold"},
            "safety.safe_state.kd: is required where the policy's kd is 0 (see knee)",
        ),
        (
            {"safe_state": {**DAMP, "kp": 1}},
            "safety.safe_state.kp: has no meaning when the safe state is `damp`",
        ),
        (
            {"safe_state": {**HOLD, "kp": [8, 0]}},
            "safety.safe_state.kp: must be above 0 to hold a joint (see knee)",
        ),
        ({"safe_state": {**HOLD, "grip": ["toe"]}}, "safety.safe_state.grip: 'toe' matches no joint"),
        (
            {"safe_state": LOWER},
            "safety.safe_state.when_hot: needs the safe state `hold`, and safety.temperature",
        ),
        (
            {"safe_state": {**DAMP, "when_hot": "lower"}, "temperature": {"trip": 80}},
            "when_hot: needs the safe state",
        ),
        (
            {
                "safe_state": LOWER,
                "temperature": {"trip": 80},
                "driver": driver_of(hip="effort", knee="velocity"),
            },
            "safety.safe_state.when_hot: cannot lower a joint on a position or velocity interface",
        ),
        (
            {"targets": "free", "driver": driver_of(hip="position", knee="position")},
            "safety.targets: cannot be free",
        ),
        (
            {"command_period": past(PERIOD)},
            "safety.command_period: must not be longer than the policy's period, 0.03125 s",
        ),
        (
            {"envelopes": {"powered": {"velocity": 4.1}}},
            "safety.envelopes.powered.velocity: is over the robot's limit (see hip)",
        ),
        (
            {"envelopes": {"powered": {"effort": 10.1}}},
            "safety.envelopes.powered.effort: is over the robot's limit (see hip)",
        ),
        (
            {"envelopes": {"powered": {"velocity": 3}, "tethered": {"velocity": 3.1}}},
            "safety.envelopes.tethered.velocity: is over the powered envelope's (see hip, knee)",
        ),
        (
            {"envelopes": {"powered": {"effort": 8}, "tethered": {"effort": 8.1}}},
            "safety.envelopes.tethered.effort: is over the powered envelope's (see hip, knee)",
        ),
        (
            {"envelopes": {"tethered": {"slew": 4.1}}},
            "safety.envelopes.tethered.slew: is over the powered envelope's (see hip)",
        ),
        (
            {"envelopes": {"powered": {"position_margin": 1.51}}},
            "safety.envelopes.powered.position_margin: leaves no range (see hip)",
        ),
        (
            {"envelopes": {"tethered": {"position_margin": -0.1}}},
            "safety.envelopes.tethered.position_margin: is under the powered envelope's",
        ),
        (
            {"envelopes": {"powered": {"position_margin": [0, -2.01]}}},
            "safety.envelopes.powered.position_margin: "
            "lets targets lie further past the range than safety.runaway does (see knee)",
        ),
        ({"temperature": {"trip": 80, "warn": 71}}, "safety.temperature: needs warn ≤ derate < trip"),
        ({"temperature": {"trip": 80, "derate": 80}}, "safety.temperature: needs warn ≤ derate < trip"),
        ({"temperature": {"trip": 80, "reset": 80}}, "safety.temperature.reset: must be under trip"),
        (
            {"temperature": {"trip": 80, "source": "both"}},
            "safety.temperature.source: needs the thermal figures",
        ),
        ({"motors": {"rated_current": 3}}, "robot.motors: rated_current needs a peak_current"),
        ({"zones": [BOX, {**BOX, "max": [1, 0, 1]}]}, "safety.zones[1]: min must be under max on every axis"),
        (
            {"zones": [{**BOX, "space": "base"}]},
            "safety.zones[0].space: the base never moves in its own frame",
        ),
        ({"zones": [{**BOX, "frame": "toe"}]}, "safety.zones[0].frame: "),
        ({"tilt": math.pi}, "safety.tilt: is in radians, so 3.14159 can never trip"),
        ({"voltage": {"min": 24, "max": 24}}, "safety.voltage: min must be under max"),
        (
            {"timeouts": {"command": PERIOD}},
            "safety.timeouts.command: must be longer than the policy's period",
        ),
        (
            {"timeouts": {"deadman": 2 * PERIOD}},
            "safety.timeouts.deadman: must be longer than two command periods",
        ),
        (
            {"oscillation": {"velocity": 1, "frequency": 8.1}},
            "safety.oscillation.frequency: cannot be seen at a command period of 0.03125 s: the most is 8 Hz",
        ),
    ],
)
def test_what_cannot_be_safe_is_refused_with_its_field_and_cause(settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        limits_of(**settings)


@pytest.mark.parametrize(
    ("observed", "task", "modes"),
    [
        ("base_lin_vel", None, set(Mode)),
        ("base_ang_vel", {"type": "velocity", "tolerance": 0.2}, {Mode.TETHERED, Mode.POWERED}),
        ("base_ang_vel", None, set()),
    ],
)
def test_an_estimate_is_guarded_in_the_modes_in_which_the_policy_or_the_task_reads_it(observed, task, modes):
    settings = quadruped_settings(gates={"task": task})
    settings["policy"]["observations"][0] = observed
    limits = load_deployment(QUADRUPED, text=json.dumps(settings), no_odometry=True).limits
    assert limits.estimate_modes == modes


def test_postures_need_the_orientation_even_with_no_tilt_limit():
    legs = dataclasses.replace(ROBOT, floating=True)
    assert "orientation" not in limits_of(robot=legs, safe_state=DAMP).needs
    assert "orientation" in limits_of(robot=legs, safe_state=DAMP, postures={"gantry": True}).needs


@pytest.mark.parametrize(
    ("chunk", "lifetime", "cover"),
    [(1, 0, 0), ({"length": 16, "execute": 4}, 0.125, 0.25), ({"length": 16, "background": True}, 0.5, 0.25)],
)
def test_a_chunks_steps_become_seconds(chunk, lifetime, cover):
    limits = limits_of(policy={"action": {"chunk": chunk}})
    assert (limits.chunk_lifetime, limits.chunk_cover) == (lifetime, cover)

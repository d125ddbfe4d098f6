"""Standing up, standing and lying down, on two joints with round numbers. Times are binary fractions."""

import dataclasses
import itertools
import math

import numpy as np
import pytest
from support.two_link_robot import (
    DAMP,
    PERIOD,
    POWERED,
    ROBOT,
    SHADOW,
    TETHERED,
    Bench,
    command_of,
    faults,
    limits_of,
    near,
    state_of,
)

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.authority import Phase, Posture
from sim2real_ros.safety.posture_moves import PostureMoves, longest_way_down

OFF, ARMED, STOPPING, STANDING_UP, STANDING, SETTLING, LYING_DOWN = Activity
LEGS = dataclasses.replace(ROBOT, floating=True)
FLOOR = {"lying": [0.5, -0.5], "kp": 16, "kd": 2, "settle_time": 0.5}
GANTRY = {"gantry": True, "kp": 16, "kd": 2, "settle_time": 0.5}


def leaning(angle):
    return math.cos(angle / 2), math.sin(angle / 2), 0, 0


class Legs(Bench):
    """Its joints are wherever their targets are, unless they are `stuck`."""

    def __init__(self, postures=FLOOR, at=(0.25, -0.25), **settings):
        super().__init__(robot=LEGS, postures=postures, **{"safe_state": DAMP, **settings})
        self.state.position[:] = at
        self.stuck = False

    def step(self, seconds=PERIOD):
        activity = super().step(seconds)
        if self.sent and self.applied[3].all() and not self.stuck:
            self.state.position[:] = self.applied[0]
        return activity

    def ask_for(self, posture, phase=None):
        self.signals.posture = posture
        return self.lease(self.signals.phase if phase is None else phase)

    def rising(self, mode=POWERED):
        self.signals.posture = Posture.STANDING
        return self.start(mode)

    def standing(self, mode=POWERED):
        """Between runs."""
        assert self.rising(mode) == STANDING_UP
        assert self.wait(3) == STANDING
        assert self.lease(Phase.IDLE) == STANDING
        return self

    def walking(self):
        self.rising()
        self.wait(3)
        assert self.ask_for(Posture.NONE) == ARMED
        assert self.wait(0.5) == ARMED
        return self

    def start_policy(self, mode=POWERED):
        self.signals.run += 1
        self.signals.mode = mode
        self.lease(Phase.PREPARE)
        return self.ask_for(Posture.NONE, Phase.RUN)

    def until_off(self):
        """Each activity on the way, with the time that it lasts."""
        seconds = {}
        while (activity := self.supervisor.arming.activity) != OFF:
            seconds[activity] = seconds.get(activity, 0) + PERIOD
            self.step()
        return seconds


def test_it_folds_its_legs_in_a_second_and_rises_in_two():
    legs = Legs()
    assert (legs.rising(), legs.sent) == (STANDING_UP, True)
    assert legs.applied == near([0.25, -0.25], kp=16, kd=2)
    targets = []
    for _ in range(6):
        legs.wait(0.5)
        targets.append(legs.applied[0, 0])
    # A smoothstep is at 5/32, 1/2 and 27/32 of its way after each quarter of its time.
    assert targets == pytest.approx([0.375, 0.5, 0.5 * 27 / 32, 0.25, 0.5 * 5 / 32, 0], abs=1e-3)
    assert legs.supervisor.arming.activity == STANDING


def test_a_far_move_takes_longer_so_that_no_target_passes_half_of_the_modes_speed():
    legs = Legs(at=(-1, 0))  # 1.5 rad at a peak of half of 2 rad/s takes 1.5 · 1.5 s
    legs.rising(TETHERED)
    targets = [legs.applied[0, 0]]
    while legs.step() == STANDING_UP:
        targets.append(legs.applied[0, 0])
    assert len(targets) * PERIOD == 2.25 + 2
    assert max(abs(b - a) for a, b in itertools.pairwise(targets)) / PERIOD == pytest.approx(1, abs=0.01)


def test_a_blocked_leg_gets_no_more_than_the_modes_effort_and_the_robot_lies_down_again():
    legs = Legs(at=(0.75, 0))
    legs.stuck = True
    legs.rising(TETHERED)
    assert legs.wait(3) == STANDING
    assert legs.applied[3, 0] * (legs.applied[0, 0] - 0.75) == pytest.approx(-5)
    assert legs.step() == LYING_DOWN
    assert legs.supervisor.latched == {
        "not_standing": "The robot does not stand: hip is 0.75 from its pose, over the limit of 0.5."
    }


def test_on_a_gantry_it_goes_straight_to_its_pose_and_goes_limp_without_lying_down():
    legs = Legs(GANTRY)
    legs.rising()
    legs.wait(1)
    assert legs.applied == near([0.125, -0.125], kp=16, kd=2)
    assert legs.wait(1) == STANDING
    legs.stuck = True
    legs.state.position[0] = 0.6  # the gantry may hold a joint anywhere
    assert legs.wait(0.0625) == STANDING
    legs.state.position[0] = 0
    legs.ask_for(Posture.LYING)
    assert legs.until_off() == {STOPPING: 0.5}


def test_a_wheel_only_damps_while_the_robot_stands_up():
    legs = Legs({"lying": {"hip": 0.5}, "kp": 16, "kd": 2}, at=(0, 30), joints=("hip", "wheel"))
    legs.rising()
    assert legs.wait(3) == STANDING
    assert legs.applied[3:].tolist() == [[16, 0], [2, 2]]


@pytest.mark.parametrize("mode", [SHADOW, POWERED])
@pytest.mark.parametrize(
    "phases", [[Phase.IDLE], [Phase.PREPARE], [Phase.RUN], [Phase.PREPARE, Phase.STOP, Phase.RUN]]
)
def test_nothing_stands_up_without_a_prepared_start(mode, phases):
    legs = Legs()
    legs.signals.run = 1
    legs.signals.mode = mode
    assert {legs.ask_for(Posture.STANDING, phase) for phase in phases} == {OFF}
    assert not legs.sent


def test_nothing_stands_up_in_shadow_and_a_shadow_run_ends_without_a_posture():
    legs = Legs()
    assert (legs.rising(SHADOW), legs.sent, legs.supervisor.arming.refused) == (OFF, False, True)
    assert legs.start_policy(SHADOW) == ARMED
    legs.ask_for(Posture.STANDING, Phase.STOP)
    assert (legs.until_off(), legs.sent) == ({STOPPING: 0.5}, False)


def test_a_run_that_is_only_to_lie_down_moves_no_robot_that_rests():
    legs = Legs()
    legs.signals.posture = Posture.LYING
    assert (legs.start(), legs.sent) == (OFF, False)


def test_it_does_not_stand_up_from_its_side():
    legs = Legs()
    legs.state.orientation[:] = leaning(0.7)
    assert legs.rising() == OFF
    assert legs.supervisor.obstacles() == [
        "The base is tilted by 0.70 rad, and stands up only from 0.6 rad or less. "
        "Set the robot upright, or start a recovery policy."
    ]


def test_the_policy_takes_over_with_the_effort_that_held_the_robot_up():
    legs = Legs().standing()
    legs.stuck = True
    legs.state.position[:] = 0.125, -0.0625  # it sags: 16 · 0.125 = 2 N·m, which is 0.2 rad at a kp of 10
    assert legs.start_policy() == ARMED
    assert legs.applied == near([0.125 - 0.2, -0.0625 + 0.1])


def test_an_ordinary_stop_ends_standing_and_stays_so_between_runs():
    legs = Legs().walking()
    assert legs.ask_for(Posture.STANDING, Phase.STOP) == SETTLING
    assert legs.wait(0.5) == STANDING
    legs.silent.add("policy")  # which has no say now
    legs.lease(Phase.IDLE)
    assert legs.wait(5) == STANDING
    assert legs.applied == near(0, kp=16, kd=2)
    assert legs.supervisor.reset() == []


@pytest.mark.parametrize(
    ("postures", "pose", "seconds"),
    [
        (FLOOR, (0.5, 0), 1.5 * 0.5 / 2),  # one leg is raised, and comes down at half of the hip's 4 rad/s
        (FLOOR, (0.5, -0.5), 1.5 * 0.5 / 0.5),  # it crouches
        (GANTRY, (0.5, 0), 1.5 * 0.5 / 0.5),  # someone may be holding it
    ],
)
def test_only_a_robot_in_mid_stride_settles_faster_than_the_postures_speed(postures, pose, seconds):
    legs = Legs({**postures, "settle_time": 0.1, "speed": 0.5}, at=(0.5, -0.5)).walking()
    legs.ask(pose)
    legs.wait(0.5)
    legs.ask_for(Posture.STANDING, Phase.STOP)
    assert (legs.wait(seconds - PERIOD), legs.wait(2 * PERIOD)) == (SETTLING, STANDING)


def test_a_run_starts_its_policy_only_once():
    legs = Legs().walking()
    legs.ask_for(Posture.STANDING)
    assert legs.wait(0.5) == STANDING
    legs.ask_for(Posture.NONE)
    assert legs.wait(1) == STANDING


@pytest.mark.parametrize("silent", ["lease", "policy"])
def test_a_controlled_stop_settles_lies_down_and_then_damps(silent):
    legs = Legs().walking()
    legs.silent.add(silent)
    while legs.step() == ARMED:
        pass
    assert legs.until_off() == {SETTLING: 0.5, LYING_DOWN: 2, STOPPING: 0.5}
    assert legs.applied == pytest.approx(command_of([0.5, -0.5], kp=0, kd=0.5), abs=1e-3)
    assert longest_way_down(legs.supervisor.limits) == 1.5 * 2 / 1 + 2  # the hip's 2 rad at 1 rad/s


@pytest.mark.parametrize(
    ("posture", "way_down"),
    [(Posture.NONE, {STOPPING: 0.5}), (Posture.LYING, {STOPPING: 0.5}), (Posture.STANDING, None)],
)
def test_a_robot_that_needs_a_gantry_holds_its_pose_only_if_the_lease_says_that_it_is_supported(
    posture, way_down
):
    legs = Legs(GANTRY).walking()
    legs.ask_for(posture, Phase.STOP)
    if way_down:
        assert legs.until_off() == way_down
    else:
        assert legs.wait(1) == STANDING
    assert longest_way_down(legs.supervisor.limits) == 3
    assert longest_way_down(limits_of()) == 0


def test_a_robot_that_leans_too_far_to_stand_only_damps():
    legs = Legs().walking()
    legs.state.orientation[:] = leaning(0.7)
    legs.ask_for(Posture.STANDING, Phase.STOP)
    assert legs.until_off() == {STOPPING: 0.5}


def in_activity(activity):
    legs = Legs()
    if activity == STANDING_UP:
        legs.rising()
    elif activity == SETTLING:
        legs.walking().ask_for(Posture.STANDING, Phase.STOP)
    else:
        legs.standing().ask_for(Posture.STANDING if activity == STANDING else Posture.LYING)
    assert legs.wait(0.25) == activity
    return legs


@pytest.mark.parametrize("activity", [STANDING_UP, STANDING, SETTLING, LYING_DOWN])
@pytest.mark.parametrize("fault", ["estop", "tilt"])
def test_an_emergency_damps_at_once_in_every_posture_and_no_reset_stands_the_robot_up(activity, fault):
    legs = in_activity(activity)
    if fault == "estop":
        legs.signals.estop = 1
    else:
        legs.state.orientation[:] = leaning(0.7)
    assert (legs.step(), list(legs.supervisor.latched)) == (OFF, [fault])
    assert legs.applied[3:].tolist() == [[0, 0], [0.5, 0.5]]
    legs.signals.estop = 0
    legs.signals.posture = Posture.STANDING
    legs.step()
    assert legs.supervisor.reset() == []  # even on its side, for a recovery
    assert legs.wait(1) == OFF


@pytest.mark.parametrize(
    "lease",
    [
        {"posture": Posture.NONE},  # a gate manager that has restarted
        {"posture": Posture.LYING},
        {"mode": SHADOW},  # the clearance is lost
        {"phase": Phase.PREPARE, "run": 2, "posture": Posture.NONE},
        {"phase": Phase.PREPARE, "run": 2, "mode": SHADOW},
        {"phase": Phase.RUN, "run": 2},  # never prepared
    ],
)
def test_it_lies_down_unless_the_lease_asks_it_to_stand(lease):
    legs = Legs().standing()
    for name, value in lease.items():
        setattr(legs.signals, name, value)
    legs.step()
    assert legs.until_off() == {LYING_DOWN: 2, STOPPING: 0.5}


def test_it_lies_down_only_once_the_run_that_logs_it_has_begun():
    legs = Legs().standing()
    legs.signals.run = 2
    assert legs.ask_for(Posture.LYING, Phase.PREPARE) == STANDING
    assert (legs.lease(Phase.RUN), legs.supervisor.arming.run) == (LYING_DOWN, 2)


def test_a_stop_while_it_stands_up_takes_it_back_down():
    legs = in_activity(STANDING_UP)
    assert legs.ask_for(Posture.LYING, Phase.STOP) == LYING_DOWN


def test_what_would_trip_the_next_run_only_refuses_it_and_the_robot_stays_standing():
    legs = Legs().standing(TETHERED)
    legs.silent.add("heartbeat")
    legs.wait(1)
    legs.signals.run = 2
    legs.signals.mode = POWERED
    assert legs.lease(Phase.PREPARE) == STANDING
    assert legs.supervisor.obstacles() == ["The e-stop has no heartbeat: none within 0.5 s."]
    assert (faults(legs.supervisor.findings), legs.supervisor.latched) == (["not_ready"], {})


@pytest.mark.parametrize(
    ("postures", "settings", "error"),
    [
        ({"kp": 1}, {}, "needs either a `lying` pose, or `gantry: true`"),
        ({**FLOOR, "gantry": True}, {}, "needs either a `lying` pose, or `gantry: true`"),
        (FLOOR, {"robot": ROBOT}, "are for a robot with a free base"),
        (FLOOR, {"safe_state": "hold"}, "with the safe state `damp`"),
        ({**FLOOR, "kp": [1, 0]}, {}, r"postures.kp: must be above 0 to hold a pose \(see knee\)"),
        ({"lying": {"hip": 0}}, {}, "postures.lying: gives no value for knee"),
        ({"lying": [30, 0]}, {}, "postures.lying: puts hip at 30, outside its range of -1 to 2 rad"),
        ({**FLOOR, "standing": -1.5}, {}, "postures.standing: puts hip at -1.5"),
    ],
)
def test_postures_that_cannot_be_held_are_refused_by_name(postures, settings, error):
    with pytest.raises(InputError, match=error):
        limits_of(postures=postures, **{"robot": LEGS, "safe_state": DAMP, **settings})


def moves_of(postures=FLOOR, at=0.0, **settings):
    """With soft gains, a standing pose that is not zero, and a wheel if `joints` has one."""
    limits = limits_of(robot=LEGS, postures={**postures, "kp": 0.5}, safe_state=DAMP, **settings)
    state = state_of(position=at)
    return PostureMoves(limits, limits.postures, state), state


def test_a_move_keeps_to_half_of_the_slew_limit_where_that_is_the_lower():
    moves, _ = moves_of(envelopes={"powered": {"slew": 0.5}})
    moves.plan(0.0, LYING_DOWN, POWERED, np.zeros(2))  # 0.5 rad at a peak of 0.25 rad/s takes 3 s
    assert (moves.is_over(2.99), moves.is_over(3)) == (False, True)
    assert moves.command(1.5)[0] == pytest.approx([0.25, -0.25])


def test_a_wheel_is_no_part_of_any_move_or_of_standing():
    postures = {"lying": {"hip": 0.5}, "settle_time": 0.1, "speed": 0.5, "standing": {"hip": 0.25}}
    moves, state = moves_of(postures, at=(0.25, 30), joints=("hip", "wheel"))
    assert moves.check(STANDING) == []
    moves.plan(0.0, SETTLING, POWERED, np.array([0.5, 30]))  # in mid-stride: 0.25 rad at 2 rad/s
    assert (moves.is_over(0.18), moves.is_over(0.1875)) == (False, True)
    state.position[1] = 31
    assert moves.command(1.0)[0].tolist() == [0.25, 31]


@pytest.mark.parametrize(("hip", "stands"), [(-0.25, True), (0.75, True), (-0.3, False), (0.8, False)])
def test_a_robot_stands_within_the_tolerance_on_either_side_of_its_pose(hip, stands):
    moves, _ = moves_of({**FLOOR, "standing": 0.25}, at=(hip, 0.25))
    assert faults(moves.check(STANDING)) == ([] if stands else ["not_standing"])


def test_only_settling_may_pass_the_postures_speed():
    moves, _ = moves_of({**FLOOR, "speed": 0.25})  # at its standing pose, as in a stride
    moves.plan(0.0, LYING_DOWN, POWERED, np.zeros(2))
    assert (moves.is_over(2.99), moves.is_over(3)) == (False, True)


@pytest.mark.parametrize(
    ("standing", "joints", "to_settle", "to_lie"),
    [
        ({"hip": 0.25}, ("hip", "wheel"), 1.75, 1.0),  # up to the hip's 2, and down to its lying -0.75
        ({"hip": 1.25}, ("hip", "wheel"), 2.25, 2.0),  # down to its -1
        ({"hip": 0.25, "knee": -0.5}, ("hip", "knee"), 2.0, 1.0),  # up to the knee's 1.5
    ],
)
def test_the_longest_way_down_is_from_the_far_end_of_a_range(standing, joints, to_settle, to_lie):
    lying = dict.fromkeys(standing, -0.75)
    postures = {"lying": lying, "standing": standing, "kp": 0.5, "speed": 0.5}
    limits = limits_of(robot=LEGS, postures=postures, safe_state=DAMP, joints=joints)
    assert longest_way_down(limits) == 1.5 * (to_settle + to_lie) / 0.5


def test_a_standing_robots_policy_starts_only_under_its_runs_lease():
    legs = Legs()
    legs.rising()
    legs.wait(3)
    assert legs.ask_for(Posture.NONE, Phase.IDLE) == LYING_DOWN


def test_a_robot_that_has_stood_up_and_is_unfit_for_its_policy_goes_on_standing():
    legs = Legs(start={"tilt": 0.1})
    legs.state.orientation[:] = leaning(0.2)
    legs.rising()
    assert (legs.wait(3), legs.wait(0.25), legs.supervisor.findings) == (STANDING, STANDING, [])
    assert (legs.ask_for(Posture.NONE), legs.supervisor.arming.refused) == (STANDING, True)
    assert (legs.ask_for(Posture.STANDING, Phase.IDLE), legs.supervisor.findings) == (STANDING, [])
    assert (legs.ask_for(Posture.NONE), legs.supervisor.findings) == (LYING_DOWN, [])


def test_a_run_that_asks_a_standing_robot_to_stand_does_not_fold_its_legs_again():
    legs = Legs().standing()
    legs.state.linear_velocity[:] = math.nan  # a robot that stands needs no known speed
    assert legs.rising() == STANDING
    assert legs.ask_for(Posture.NONE) == ARMED


def test_a_fault_lets_a_humanoid_go_even_if_it_is_supported():
    legs = Legs(GANTRY, voltage={"min": 20, "max": 30}).walking()
    legs.state.voltage[:] = 19
    assert legs.ask_for(Posture.STANDING, Phase.STOP) == STOPPING


def test_a_fallen_robot_bars_only_standing_up_so_that_it_can_be_reset_and_recover():
    legs = Legs(tilt=0.8).walking()
    legs.state.orientation[:] = leaning(1.5)
    assert (legs.step(), list(legs.supervisor.latched)) == (OFF, ["tilt"])
    legs.ask_for(Posture.STANDING, Phase.IDLE)
    assert (faults(legs.supervisor.findings), legs.supervisor.reset()) == (["tilt"], [])
    legs.ask_for(Posture.NONE, Phase.PREPARE)
    assert faults(legs.supervisor.findings) == ["tilt"]


def test_a_posture_trips_at_the_speed_of_its_mode():
    legs = Legs()
    legs.rising(TETHERED)
    legs.state.velocity[0] = 3  # over 1.25 times the tethered 2 rad/s, and under the powered level
    assert (legs.step(), list(legs.supervisor.latched)) == (OFF, ["overspeed"])


def test_a_policys_tracking_interlock_does_not_judge_a_posture():
    legs = Legs(tracking={"error": 0.05})
    legs.stuck = True
    legs.rising()
    assert (legs.wait(3), legs.supervisor.latched) == (STANDING, {})


def test_a_standing_robot_needs_no_camera_but_its_policy_does():
    legs = Legs().standing()
    legs.signals.camera_fault = 3
    assert (legs.wait(1), legs.supervisor.latched) == (STANDING, {})
    assert legs.supervisor.obstacles() == ["The camera 0 is covered: something blocks its view."]
    assert legs.start_policy() == STANDING

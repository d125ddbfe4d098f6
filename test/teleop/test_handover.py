import math

import numpy as np
import pytest
from support.arm_demonstrations import GOAL, Session, arm_file, rescue

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.joystick_settings import Axis
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.deployment.teleop_settings import GamepadSettings
from sim2real_ros.examples import ARM
from sim2real_ros.gates.verdict import judge
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.record.interventions import read_interventions
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import logged_deployment, replay
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.authority import Mode
from sim2real_ros.teleop.gamepad import Gamepad
from sim2real_ros.teleop.steering import Steering

PAN = 0
ELBOW = 2


@pytest.fixture(scope="module")
def rescued(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rescue")
    return read_run(rescue(arm_file(folder), folder / "run.mcap"))


def taken_over(folder, *details, mode=Mode.POWERED):
    """The operator has had the arm for long enough that the fade is over."""
    session = Session(arm_file(folder, *details))
    session.start(mode, folder / "run.mcap")
    session.wait(0.4)
    session.act("take_over")
    session.wait(0.5)
    return session


def target(session, joint):
    return session.supervisor.applied[0, joint]


def actions(session):
    return [event["action"] for event in session.events if event["kind"] == "intervention"]


def test_neither_handover_makes_the_request_jump(rescued):
    request = rescued.policy["requested.position"]
    switches = np.flatnonzero(np.diff(rescued.policy.column("teleop.driving"))) + 1
    assert len(switches) == 2
    for cycle in switches:
        assert (request[cycle] == request[cycle - 1]).all()
    assert (
        np.abs(request - rescued.policy["proposed.position"])[switches[1]].max() > 0.05
    )  # what a cut would do
    assert np.abs(np.diff(request[switches[0] - 1 :], axis=0)).max() < 0.025


def test_the_policy_finishes_the_task_after_a_rescue_and_the_run_still_fails(rescued):
    verdict = judge(rescued)
    assert verdict.failures == ["cycles driven by an operator: 65, needs at most 0"]  # 1 s, and a 0.3 s fade
    assert not verdict.trips


def test_the_log_gives_the_takeover_the_recovery_and_the_outcome(rescued):
    found = read_interventions(rescued)
    assert found.takeovers == pytest.approx([1.3])
    assert found.recoveries == pytest.approx([0.5])
    assert found.outcome == "success"
    assert found.driven[found.recovery].all()


def test_a_rescued_run_replays_bit_for_bit_and_the_operators_input_counts(rescued):
    deployment = logged_deployment(rescued)
    assert replay(rescued, deployment).identical
    altered = read_run(rescued.path)
    altered.policy["teleop.velocity"][40, PAN] += 1e-9
    assert replay(altered, deployment).requested.first == 40


@pytest.mark.parametrize(
    ("marks", "passes"),
    [([], True), (["success"], True), (["failure"], False), (["failure", "success"], True)],
)
def test_a_run_that_no_operator_drove_passes_unless_its_last_mark_is_failure(tmp_path, marks, passes):
    session = Session(arm_file(tmp_path))
    session.velocities = {"elbow": 1.0}  # without a take-over, it moves nothing
    session.start(Mode.POWERED, tmp_path / "run.mcap")
    session.wait(2.2)
    for mark in marks:
        session.act(mark)
    session.finish()
    log = read_run(tmp_path / "run.mcap")
    assert judge(log).passed == passes
    assert (log.policy["requested.position"] == log.policy["proposed.position"]).all()


def test_taking_over_a_resting_arm_does_not_let_it_sag(tmp_path):
    session = Session(arm_file(tmp_path))
    session.start(Mode.POWERED)
    session.wait(2.5)
    before = session.state.position.copy()
    assert np.abs(session.supervisor.applied[0] - before).max() > 0.02  # the spring that carries it
    session.act("take_over")
    session.wait(1.0)
    assert session.state.position == pytest.approx(before, abs=1e-3)


def test_an_expired_input_holds_the_arm_and_never_gives_it_back(tmp_path):
    session = taken_over(tmp_path)
    start = target(session, PAN)
    session.velocities = {"shoulder_pan": 0.4}
    session.wait(0.5)
    session.velocities = {}
    session.wait(2.0)
    assert target(session, PAN) - start == pytest.approx(0.4 * (0.5 + 0.25), abs=0.4 * 0.02)
    assert session.armed and session.policy.teleop.driving
    assert actions(session) == ["take_over", "input_expired", "input_resumed", "input_expired"]


def test_a_leader_moves_the_arm_by_its_motion_and_may_come_back_elsewhere(tmp_path):
    session = taken_over(tmp_path)
    start = target(session, ELBOW)
    for position, moved in ((5.0, 0.0), (4.8, -0.2), (None, -0.2), (-3.0, -0.2), (-2.9, -0.1)):
        session.positions = {} if position is None else {"elbow": position, "not_ours": math.nan}
        session.wait(0.3)
        assert target(session, ELBOW) - start == pytest.approx(moved, abs=1e-9)


def test_an_absolute_leader_is_approached_at_the_set_speed(tmp_path):
    session = taken_over(tmp_path, "teleop: {follow: absolute, speed: 0.5}\n")
    start = target(session, PAN)
    session.positions = {"shoulder_pan": start + 0.3}
    session.wait(0.4)
    assert target(session, PAN) - start == pytest.approx(0.2, abs=0.011)
    session.wait(0.4)
    assert target(session, PAN) - start == pytest.approx(0.3)


def test_the_supervisor_limits_an_operator_as_it_does_the_policy(tmp_path):
    session = taken_over(tmp_path, "teleop: {speed: 3}\n", mode=Mode.TETHERED)
    start = target(session, PAN)
    session.velocities = {"shoulder_pan": 3.0}
    session.wait(0.5)
    assert target(session, PAN) - start == pytest.approx(0.5, abs=0.03)  # the tethered slew of 1 rad/s
    session.guard.estops.press(session.now())
    session.wait(0.02)
    assert not session.armed


def test_an_operator_moves_nothing_in_shadow(tmp_path):
    session = taken_over(tmp_path, mode=Mode.SHADOW)
    session.velocities = {"shoulder_pan": 1.0}
    session.wait(0.3)
    session.finish()
    assert not read_run(tmp_path / "run.mcap").supervisor.column("sent").any()


def test_a_policy_with_no_goal_holds_where_the_operator_left_it(tmp_path):
    session = taken_over(tmp_path)
    session.goal = None
    session.velocities = {"shoulder_pan": 0.5}
    session.wait(1.0)
    left = target(session, PAN)
    session.act("hand_back")
    session.wait(0.6)
    assert target(session, PAN) == pytest.approx(left, abs=1e-9)


def test_a_far_target_is_faded_to_no_faster_than_the_operator_could_move(tmp_path):
    still = [
        ("type: position_increment, increment_from: measured, scale: 0.1", "type: position, scale: 1.0e-9")
    ]
    session = taken_over(tmp_path, "teleop: {}\n", still)
    session.velocities = {"shoulder_pan": 1.0}
    session.wait(0.8)
    session.act("hand_back")
    session.wait(1.5)
    session.finish()
    pan = read_run(tmp_path / "run.mcap").policy["requested.position"][:, PAN]
    assert (pan.max(), pan[-1]) == pytest.approx((0.8, 0.0), abs=0.021)
    assert np.abs(np.diff(pan)).max() <= 0.02 + 1e-9


def test_the_operator_keeps_the_arm_into_the_next_run_which_replays_alone(tmp_path):
    session = taken_over(tmp_path)
    session.act("recovery_begin")
    session.finish()
    session.positions = {"elbow": 0.0}
    session.start(Mode.POWERED, tmp_path / "second.mcap")
    session.wait(0.5)
    session.finish()
    log = read_run(tmp_path / "second.mcap")
    found = read_interventions(log)
    assert found.driven.all() and not found.recovery.any()
    assert actions(session) == ["take_over"]
    assert replay(log, logged_deployment(log)).identical


def test_the_operator_may_leave_the_policys_range_but_not_hand_back_there(tmp_path):
    bounds = f"  observation_range: {{min: {[-0.7] + [-9] * 8}, max: {[0.2] + [9] * 8}}}\n  goal:\n"
    session = taken_over(tmp_path, "teleop: {}\n", [("  goal:\n", bounds)])
    session.velocities = {"shoulder_pan": 1.0}
    session.wait(1.5)
    done, sentence = session.policy.teleop.act("hand_back", session.now())
    assert session.armed and not done and "shoulder_pan" in sentence
    session.velocities = {"shoulder_pan": -1.0}
    session.wait(1.5)
    session.act("hand_back")


@pytest.mark.parametrize(
    ("names", "position", "velocity", "cause"),
    [
        (["elbow"], [], [math.nan], "not finite"),
        (["elbow"], [math.inf], [0.0], "not finite"),
        (["elbow", "elbow"], [], [1.0, 1.0], "no name twice"),
        (["elbow", "wrist_yaw"], [1.0], [], "for each name"),
        (["elbo"], [1.0], [], "Did you mean 'elbow'"),
    ],
)
def test_an_unusable_message_voids_the_input(tmp_path, names, position, velocity, cause):
    desk = Session(arm_file(tmp_path)).policy.teleop
    desk.hear(["elbow"], [], [1.0], 0.0)
    with pytest.raises(ValueError, match=cause):
        desk.hear(names, position, velocity, 0.0)
    desk.step(np.array(GOAL), 0.0)
    assert np.isnan(desk.handover.velocity).all()


def test_marks_out_of_turn_are_refused(tmp_path):
    session = Session(arm_file(tmp_path))
    act = session.policy.teleop.act
    assert act("success", 0.0) == (False, "No run is in progress, so there is nothing to mark.")
    session.start(Mode.POWERED)
    done = [
        act(name, 0.0)[0] for name in ("recovery_end", "recovery_begin", "recovery_begin", "recovery_end")
    ]
    assert done == [False, True, False, True]


def test_a_blocked_joints_target_does_not_wind_up_and_a_wheel_gets_a_velocity(tmp_path):
    deployment = load_deployment(arm_file(tmp_path))
    state = RobotState(6)
    state.motion[:] = 0
    rest = np.zeros((5, 6))
    rest[3] = [200, 200, 200, 200, 200, 0]
    rest[4] = 1
    steering = Steering(deployment, deployment.settings.teleop, rest, state)
    nothing = np.full(6, math.nan)
    for _ in range(100):
        steering.advance(nothing, np.array([1, 0, 0, 0, 0, 7.0]))
    assert 200 * steering.command[0, PAN] == pytest.approx(deployment.limits.powered.effort[PAN])
    assert steering.command[:2, 5].tolist() == [0, 1]
    steering.advance(nothing, nothing)
    assert steering.command[1, 5] == 0


@pytest.mark.parametrize(
    ("section", "changes", "cause"),
    [
        ("{topic: joint_states}", [], "already one of"),
        ("{timeout: 60}", [], "at most 2"),
        ("{speed: {knee: 1}}", [], "matches no joint"),
        ("{gamepad: {axes: {knee: 0}}}", [], "not among the policy's joints"),
        ("{gamepad: {buttons: {success: 1, failure: 1}}}", [], "two meanings"),
        ("{}", [("type: position_increment", "type: effort")], "effort actions"),
    ],
)
def test_bad_settings_are_refused(tmp_path, section, changes, cause):
    with pytest.raises(InputError, match=f"teleop.*{cause}"):
        load_deployment(arm_file(tmp_path, f"teleop: {section}\n", changes))


def test_turning_teleoperation_on_changes_the_fingerprint(tmp_path):
    plain, taught = (fingerprint(load_deployment(path)) for path in (ARM, arm_file(tmp_path)))
    assert taught.differences(plain.parts) == ["teleop"]


def test_a_gamepad_acts_on_a_press_and_scales_its_sticks():
    axes = {"elbow": Axis(0), "wrist": Axis(1, invert=True), "absent": Axis(7)}
    pad = Gamepad(
        GamepadSettings(axes=axes, buttons={"take_over": 0, "hand_back": 1}), dict.fromkeys(axes, 2.0)
    )
    presses = [pad.pressed(buttons) for buttons in ([0, 1], [0, 0], [1, 1], [1, 1], [0, 0], [0, 1])]
    assert presses == [[], [], ["take_over"], [], [], ["hand_back"]]
    assert pad.velocities([0.05, 0.55]) == pytest.approx([0.0, -1.0, math.nan], nan_ok=True)
    assert math.isnan(pad.velocities([math.inf, 0.0])[0])

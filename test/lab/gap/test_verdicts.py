"""No pass or fail rests on a guessed frame, on the instant of a sample, or on nothing."""

import re
from pathlib import Path

import mujoco
import numpy as np
import pytest

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.lab.gap.figures import GapTargets, gap_figures
from sim2real_ros.lab.identify.bench import Drive, make_bench
from sim2real_ros.lab.identify.replay import CONTACT, replay
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.calibration import Calibration, JointTwin
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.quantities import PerJoint

TIME = np.arange(200) * 0.01
STEP = 5e-4


def posed(robot, offsets):
    columns = {f"{name}.position": Series(TIME, TIME / 4 + offsets(name)) for name in robot.joints}
    return Recording(Path("log"), "csv", columns)


def calf_error(robot, **options):
    """The figures of calves that are 50 mrad off, which moves a foot by 10.6 mm and the knee not at all."""
    runs = posed(robot, lambda name: 0.0), posed(robot, lambda name: 0.05 * ("calf" in name))
    return gap_figures(*runs, robot, **options)


def test_a_go2_whose_model_ends_at_the_knee_is_neither_passed_nor_failed_there(data, tmp_path):
    go2 = data / "robots/go2_mujoco/go2.xml"
    at_foot = calf_error(load_robot(go2)).figures["end_effector_rmse"]
    assert (at_foot.value, at_foot.passed) == (pytest.approx(0.213 * 0.05, rel=1e-3), False)
    (tmp_path / "go2.xml").write_text(re.sub(r'<body name=".._foot"[^>]*/>', "", go2.read_text()))
    footless = load_robot(tmp_path / "go2.xml")
    gap = calf_error(footless)
    for name in ("end_effector_rmse", "final_positioning"):
        assert (gap.figures[name].value, gap.figures[name].passed) == (0, None)
    assert gap.rows()[1][3] == "not judged"
    assert "Not judged: end-effector RMSE, final positioning" in gap.verdict
    assert calf_error(footless, end_effector="FL_calf").figures["end_effector_rmse"].passed


def test_a_site_in_the_ball_of_a_foot_is_no_guess(data):
    figure = calf_error(load_robot(data / "robots/unitree_mjlab/go2.xml")).figures["end_effector_rmse"]
    assert figure.basis in ("FL", "FR", "RL", "RR")
    assert figure.passed is False


def test_the_frame_of_a_deployments_task_is_its_end_effector():
    arm = load_deployment(
        ARM, text=ARM.read_text().replace("reach, frame: tool", "reach, frame: forearm_link")
    )
    figure = calf_error(arm.robot, deployment=arm).figures["end_effector_rmse"]
    assert (figure.basis, figure.passed) == ("forearm_link", True)


def test_nothing_judged_is_no_pass():
    still = Recording(Path("log"), "csv", {"j.position": Series(TIME, 0 * TIME)})
    gap = gap_figures(still, still)
    assert not gap.passed
    assert gap.verdict.startswith("Nothing was judged")
    assert gap_figures(still, still, targets=GapTargets(position_rmse=0.01)).passed


def test_a_scenes_loose_object_gets_a_note(tmp_path):
    (tmp_path / "scene.xml").write_text(
        '<mujoco><worldbody><body><joint name="j"/><geom size="0.1"/></body>'
        '<body name="cube" pos="1 0 0"><freejoint/><geom size="0.1"/></body></worldbody></mujoco>'
    )
    columns = {"j.position": Series(TIME, TIME), "j.command": Series(TIME, TIME)}
    (note,) = make_bench(load_robot(tmp_path / "scene.xml"), [Recording(Path("log"), "csv", columns)]).notes
    assert "loose objects are left out: cube" in note


WALL = '<geom type="box" size="0.1 1 1" pos="0.7 0 0"/>'


@pytest.mark.parametrize("wall", [WALL, f"<body>{WALL}</body>", f"<body><body>{WALL}</body></body>"])
def test_a_replay_stops_at_a_wall_wherever_the_model_declares_it(tmp_path, wall):
    (tmp_path / "scene.xml").write_text(
        f'<mujoco><worldbody>{wall}<body><geom size="0.3"/><body><body>'
        '<joint name="j" type="slide" axis="1 0 0"/><geom size="0.1"/></body></body></body></worldbody></mujoco>'
    )
    time = np.arange(0, 3, 0.01)
    columns = {"j.position": Series(time, 0 * time), "j.command": Series(time, 0.3 * time)}
    log = Recording(Path("log"), "csv", columns)
    bench = make_bench(load_robot(tmp_path / "scene.xml"), [log], Drive(PerJoint(100.0), PerJoint(40.0)))
    run = replay(bench, bench.calibration, log)
    # The ball's edge meets the wall's face at 0.7 − 0.1 − 0.1 m. Its own base does not push it.
    assert run.series("j", "position").values[-1] == pytest.approx(0.5, abs=0.005)
    assert not run.column(CONTACT).values[:100].any()


@pytest.fixture(scope="module")
def arm():
    return load_deployment(ARM)


@pytest.fixture(scope="module")
def logged(arm):
    """Return a function that logs one run of the arm in plain MuJoCo, whose commands step at 50 Hz."""
    model = mujoco.MjModel.from_xml_path(str(arm.robot.path))
    model.opt.timestep = STEP
    data = mujoco.MjData(model)
    kp = arm.settings.policy.kp.resolve(arm.joints)
    kd = arm.settings.policy.kd.resolve(arm.joints)
    time = np.arange(6000) * STEP
    held = np.repeat(time[::40], 40)[:, None]
    command = arm.setup.default_pose + 0.1 * (1 - np.cos(held * np.linspace(4, 9, 6)))
    data.qpos[:] = command[0]
    position = np.zeros_like(command)
    effort = np.zeros_like(command)
    for step, target in enumerate(command):
        position[step] = data.qpos
        effort[step] = data.qfrc_applied[:] = kp * (target - data.qpos) - kd * data.qvel
        mujoco.mj_step(model, data)

    def log(every, late):
        """Each effort is from `late` steps after its stamp."""
        rows = np.arange(every, len(time) - every, every)
        channels = {"command": command[rows], "position": position[rows], "effort": effort[rows + late]}
        columns = {
            f"{joint}.{channel}": Series(time[rows], values[:, index])
            for channel, values in channels.items()
            for index, joint in enumerate(arm.joints)
        }
        return Recording(Path("log"), "csv", columns)

    return log


def correlation(arm, log, joints=None):
    run = replay(make_bench(arm.robot, [log], Drive(deployment=arm)), Calibration(1, joints or {}), log)
    return gap_figures(log, run).figures["force_correlation"]


@pytest.mark.parametrize("every", [10, 40])
@pytest.mark.parametrize("late", [-1, 0, 1])
def test_a_perfect_model_passes_with_effort_logged_half_a_millisecond_off(arm, logged, every, late):
    assert correlation(arm, logged(every, late)).passed


@pytest.mark.parametrize("late", [-1, 1])
def test_a_wrong_model_still_fails_on_its_efforts(arm, logged, late):
    sticky = {name: JointTwin(coulomb_friction=4.0) for name in arm.joints}
    assert correlation(arm, logged(10, late), sticky).passed is False


def test_two_logs_on_opposite_sides_of_each_step_are_not_judged(logged):
    figure = gap_figures(logged(40, 1), logged(40, -1)).figures["force_correlation"]
    assert figure.value < 0.95
    assert figure.passed is None
    assert "within 1 ms" in figure.doubt


def test_stamps_that_fall_on_either_side_by_chance_do_not_fail_a_perfect_model(arm, logged):
    late = np.random.default_rng(0).choice([-1, 1], 148)
    assert correlation(arm, logged(40, late)).passed is not False

"""Third-party policies, imported with no edits."""

import functools
import json
import re

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation
from support.bare_loop import walk
from support.paths import ROOT
from support.trainers import (
    DANCE,
    G1,
    GO1,
    GO1_WHOLE,
    REAL,
    assert_matches,
    import_afresh,
    import_real,
    imported,
    mujoco_joints,
    random_states,
    real_rows,
    resampled_csv,
    run_import,
    unitree_mimic,
)

from sim2real_ros.cli import main
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.gates.verdict import judge
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.drill.catalogue import drill_goal
from sim2real_ros.lab.importing.known_robots import recognize
from sim2real_ros.record.reader import read_run
from sim2real_ros.robot.command import KD, KP
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.rollout import rollout

WALKERS = [name for name in REAL if name != "ur10"]
UR5E = ROOT / "config" / "ur5e_reach.yaml"

pytestmark = pytest.mark.xdist_group("real policies")  # so that each is imported once


@pytest.fixture(scope="module")
def real(data, tmp_path_factory):
    return functools.cache(lambda name: import_real(data, name, tmp_path_factory.mktemp(name)))


@pytest.mark.parametrize("name", REAL)
def test_observations_and_targets_match_the_trainers_own_calculation(real, data, name):
    deployment = real(name)
    states = random_states(
        deployment.joints, deployment.setup.default_pose, goal=deployment.settings.policy.goal.size
    )
    assert_matches(deployment, real_rows(data, name, states))


@pytest.mark.parametrize("name", WALKERS)
def test_a_walker_behind_the_supervisor_keeps_the_speed_of_a_bare_loop(real, data, name):
    deployment = real(name)
    result = rollout(deployment, 20, (0.5, 0, 0))
    bare = walk(data, name, deployment, (0.5, 0, 0), 20)[0][:, 0].mean()
    print(f"{name}: {result.mean_base_velocity[0]:.3f} m/s, and {bare:.3f} bare")
    assert (result.faults, result.seconds, result.verdict.failures) == ([], 20, [])
    assert result.mean_base_velocity[0] == pytest.approx(bare, rel=0.03)
    assert bare == pytest.approx(0.5, rel=0.3)


def test_a_soft_walker_that_aims_far_past_its_range_walks_as_trained_and_stays_inside_it(
    real, data, tmp_path
):
    trained = real("rl_sar_go2")
    # This leaves the motors' own limits.
    text = re.sub(r"    powered:\n.*torque_limits.*\n.*\n", "", trained.text)
    deployment = load_deployment(trained.path, text=text)
    result = rollout(deployment, 10, (1.0, 0, 0), log=tmp_path / "run.mcap")
    steps = read_run(result.log).supervisor
    limits = deployment.limits
    steps = steps.rows(steps.column("activity") == 1)
    assert result.faults == []
    assert (steps["applied.position"] - limits.upper).max() > 1
    assert (limits.lower < steps["state.position"]).all() and (steps["state.position"] < limits.upper).all()
    bare = walk(data, "rl_sar_go2", deployment, (1.0, 0, 0), 10)[0][:, 0].mean()
    assert result.mean_base_velocity[0] == pytest.approx(bare, rel=0.03)

    older = load_deployment(deployment.path, text=deployment.text.replace("version: 2", "version: 1"))
    steps = read_run(rollout(older, 3, (0.5, 0, 0), log=tmp_path / "older.mcap").log).supervisor
    assert (steps["applied.position"] - limits.upper).max() == 0


def test_a_walkers_effort_stays_within_trainings_limit_and_it_keeps_its_speed(real, data):
    deployment = real("rl_sar_go2")
    assert deployment.limits.powered.effort.tolist() == [23.5] * 12  # the calves' motors could give 45
    bare = walk(data, "rl_sar_go2", deployment, (1.0, 0, 0), 10)[0][:, 0].mean()
    assert rollout(deployment, 10, (1.0, 0, 0)).mean_base_velocity[0] == pytest.approx(bare, rel=0.03)


def test_holosomas_walker_stands_still_when_told_to(real, data):
    deployment = real("holosoma_g1")
    states = random_states(deployment.joints, deployment.setup.default_pose)
    for state in states[5:12]:
        state["goal"] = np.zeros(3)
    assert_matches(deployment, real_rows(data, "holosoma_g1", states))
    assert np.hypot(*rollout(deployment, 5).final_base_position[:2]) < 0.1


def test_the_g1_dances_to_the_end_of_its_motion(data, tmp_path):
    folder, robot = data / "policies" / DANCE[0], data / DANCE[1]
    deployment = import_real(data, "g1_dance", tmp_path)
    sdk = mujoco_joints(robot)[1]
    motion = resampled_csv(next(folder.glob("params/*.csv")), 60)
    states = random_states(deployment.joints, deployment.setup.default_pose, steps=200)
    assert_matches(deployment, unitree_mimic(folder, sdk, motion, states))

    result = rollout(deployment, 30, log=tmp_path / "run.mcap")
    assert (result.seconds, result.faults, result.findings, result.verdict.failures) == (30, [], [], [])
    steps = read_run(result.log).supervisor
    wanted = motion[1][:, [sdk.index(name) for name in deployment.joints]]
    danced = steps.rows(steps.column("activity") == 1)["state.position"][: len(wanted)]
    error, standing_still = (np.sqrt(np.mean((each - wanted) ** 2)) for each in (danced, danced[0]))
    print(
        f"dance: {error:.3f} rad RMS from the motion, and {standing_still:.3f} for a robot that stands still"
    )
    assert error < standing_still / 2


@pytest.mark.parametrize(("skill", "start"), [("getup", "measured"), ("handstand", "target")])
def test_legged_controls_relative_actions(data, tmp_path, skill, start):
    model = data / f"policies/unitree_bringup_go1_skills/go1_{skill}.onnx"
    folder = data / "policies/unitree_bringup/go1"
    deployment = imported(folder, data / GO1_WHOLE, tmp_path, "--policy", model)
    action = deployment.settings.policy.action
    assert (action.type, action.increment_from) == ("position_increment", start)
    leaning = load_deployment(deployment.path, text=deployment.text.replace("tilt: 0.8", "tilt: 2"))
    result = rollout(leaning, 4)
    assert (result.faults, result.findings) == ([], [])
    # Playground's tasks reward a trunk at 0.275 m, and at 0.55 m.
    assert result.final_base_position[2] == pytest.approx(
        {"getup": 0.275, "handstand": 0.55}[skill], abs=0.06
    )


def test_saturation_bounds_come_from_simulation_for_each_joint_and_the_import_says_so(data, tmp_path, capsys):
    deployment = import_afresh(data, "ur10", tmp_path)
    assert "saturation bounds are derived from simulation, per joint" in capsys.readouterr().err
    assert "# From simulation: the worst of 4 powered runs" in deployment.text
    bounds = deployment.criteria(Mode.POWERED)["max_saturation"]
    assert min(bounds) == 0.25 < max(bounds) < 1


@pytest.mark.parametrize("name", REAL)
def test_an_import_meets_the_criteria_of_every_gate_with_no_edits(real, tmp_path, name):
    deployment = real(name)
    assert main(["check", str(deployment.path), "--home", str(tmp_path)]) == 0
    goal, seconds = ((0.5, 0.1, 0.3, 0.707, 0, 0.707, 0), 5) if name == "ur10" else ((0.5, 0, 0), 3)
    for mode in Mode:
        assert rollout(deployment, seconds, goal, mode).verdict.failures == [], mode.label


def test_only_soft_joints_are_allowed_more_tracking_error_and_each_is_held_to_its_own(real, tmp_path):
    deployment = real("lstm_g1")
    bounds = deployment.settings.gates.powered.resolved(deployment.joints)["max_tracking_error"]
    # Hip pitch: 0.4 × 88 / 100. Hip roll: 2 × 0.25. Knee: 0.4 × 139 / 150. Ankles: 0.4 × 50 / 40.
    assert bounds[:6] == [0.35, 0.5, 0.35, 0.37, 0.5, 0.5]
    text = deployment.text.replace('"*_knee_joint": 0.37', "left_knee_joint: 0.01")
    log = rollout(load_deployment(deployment.path, text=text), 2, (0.5, 0, 0), log=tmp_path / "run.mcap").log
    assert any("at most 0.01 RMS (left_knee_joint)" in line for line in judge(read_run(log)).failures)
    with pytest.raises(InputError, match=r"max_tracking_error\.left_nee: matches no joint"):
        load_deployment(deployment.path, text=text.replace("left_knee_joint: 0.01", "left_nee: 1"))


def test_a_policy_with_a_pose_goal_is_drilled_at_the_middle_of_its_box(real):
    pitched = [0.5**0.5, 0, 0.5**0.5, 0]  # by 90°, as in training
    assert drill_goal(real("ur10"), None) == pytest.approx([0.5, 0, 0.325, *pitched])


def ur10_errors(deployment):
    rng = np.random.default_rng(0)
    errors = []
    for _ in range(7):
        *place, yaw = rng.uniform([0.35, -0.2, 0.15, -3.14], [0.65, 0.2, 0.5, 3.14])
        turn = np.roll(Rotation.from_euler("xyz", [0, np.pi / 2, yaw]).as_quat(), 1)
        result = rollout(deployment, 4, [*place, *turn])
        assert result.faults == []
        errors.append(result.final_goal_error)
    print(f"ur10: mean {np.mean(errors) * 1e3:.1f} mm, worst {max(errors) * 1e3:.1f} mm")
    return np.array(errors)


def test_the_ur10_reaches_goals_from_its_training_box_and_smoothing_costs_it_under_2_mm(real):
    deployment = real("ur10")
    errors = ur10_errors(deployment)
    assert max(errors) < 0.05

    settings = yaml.safe_load(deployment.text)
    commands = {"topic": "forward/commands", "interface": "position", "joints": list(deployment.joints)}
    settings["robot"]["driver"] = {"type": "forward_controller", "commands": commands}
    smoothed = load_deployment(deployment.path, text=json.dumps(settings))
    assert smoothed.limits.smoothed.all()
    assert ur10_errors(smoothed) == pytest.approx(errors, abs=0.002)


def ur5e_tool(position):
    """In the controller's base frame, by the maker's Denavit-Hartenberg table, 0.14 m past the flange."""
    a = [0, -0.425, -0.3922, 0, 0, 0]
    d = [0.1625, 0, 0, 0.1333, 0.0997, 0.0996 + 0.14]
    point = np.zeros(3)
    turn = Rotation.identity()
    for angle, length, offset, twist in zip(position, a, d, [1, 0, 0, 1, -1, 0], strict=True):
        turn = turn * Rotation.from_euler("z", angle)
        point = point + turn.apply([length, 0, offset])
        turn = turn * Rotation.from_euler("x", twist * np.pi / 2)
    return point


def test_the_ur5e_reaches_its_authors_goals(data):
    folder = data / "policies/ur5e_reach"
    loop = Lockstep(load_deployment(UR5E, folder / "policy.onnx", data / "robots/ur5e/ur5e.xml"))
    errors = []
    to_world = Rotation.from_euler("z", -np.pi / 2)
    for goal in json.loads((folder / "goals_handmade.json").read_text()):
        place = np.subtract(goal[:3], [-0.52, 0.32, 0.02])  # from the table's centre to the base
        turn = np.roll((to_world * Rotation.from_quat(np.roll(goal[3:], -1))).as_quat(), 1)
        loop.goal = [*to_world.apply(place), *turn]
        loop.start(Mode.POWERED)
        loop.wait(4)
        assert loop.armed
        errors.append(np.linalg.norm(ur5e_tool(loop.state.position) - place))
        loop.finish()
    print(f"ur5e: mean {np.mean(errors) * 1e3:.1f} mm, worst {max(errors) * 1e3:.1f} mm")
    assert max(errors) < 0.025


def test_json_gives_the_gains_of_the_sdks_order_in_the_policys(data, tmp_path, capsys):
    assert (
        run_import(data / "policies/unitree_rl_lab_g1", data / REAL["rl_lab_g1"][1], tmp_path, "--json") == 0
    )
    found = json.loads(capsys.readouterr().out)
    assert found["joints"][:4] == [
        "left_hip_pitch_joint",
        "right_hip_pitch_joint",
        "waist_yaw_joint",
        "left_hip_roll_joint",
    ]
    assert found["kp"][:4] == [100, 100, 200, 100]
    assert (found["joints"][9], found["kp"][9], found["kd"][9], found["default_pose"][9]) == (
        "left_knee_joint",
        150,
        4,
        0.3,
    )
    assert (found["period"], found["observation_size"], found["action_scale"]) == (0.02, 480, [0.25] * 29)


@pytest.mark.parametrize(("name", "robot"), [("playground_go1", GO1), ("playground_g1", G1)])
def test_a_presets_gains_are_those_of_playgrounds_model(real, data, name, robot):
    deployment, (model, names) = real(name), mujoco_joints(data / robot)
    rest = deployment.new_runner(deployment.new_assembler().state).actions.rest
    assert list(deployment.joints) == names
    assert rest[KP].tolist() == model.actuator_gainprm[:, 0].tolist()
    assert rest[KD].tolist() == model.dof_damping[6:].tolist()
    assert deployment.settings.simulation.joint_damping.value == 0


@pytest.mark.parametrize(
    "file",
    [
        "example_robot_data/go1.urdf",
        "unitree_rl_gym/go2.urdf",
        "unitree_rl_gym/g1_12dof.urdf",
        "unitree_rl_gym/g1_29dof_rev_1_0.urdf",
    ],
)
def test_the_table_of_known_robots_repeats_the_makers_urdf(data, file):
    robot = load_robot(data / "robots" / file)
    known = recognize(robot)
    for name, joint in robot.joints.items():
        assert (known.limit("velocity", name), known.limit("effort", name)) == (
            joint.velocity,
            joint.effort,
        ), name


def test_a_repeated_metadata_key_is_reported_with_both_readings(data, tmp_path, capsys):
    text = import_afresh(data, "bringup_go1", tmp_path).text
    said = capsys.readouterr().err
    for reading in (
        "base_lin_vel,base_ang_vel,projected_gravity,joint_pos",
        "joint_vel,base_lin_vel,actions",
    ):
        assert reading in said
        assert reading in text


def test_a_model_without_metadata_takes_its_contract_from_the_controllers_file(data, tmp_path, capsys):
    source = data / "policies/unitree_bringup/go2"
    robot = data / "robots/go2_mujoco/scene.xml"
    assert run_import(source, robot, tmp_path) == 2
    assert "--period" in capsys.readouterr().err
    assert run_import(source, robot, tmp_path, "--period", 0.02, "--json") == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["joints"][0], found["action_scale"], found["kp"]) == (
        "FL_hip_joint",
        [0.45] * 12,
        [35] * 12,
    )


def test_a_direct_task_gets_a_template_with_what_its_file_does_give(data, tmp_path, capsys):
    source = data / "policies/ur5e_reach"
    robot = data / "robots/ur5e/ur5e.xml"
    assert run_import(source, robot, tmp_path, "--joint-order", "robot", "--json") == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["kp"], found["default_pose"]) == ([800] * 3 + [350] * 3, [0, -1.57, 0, -1.57, 0, 0])
    assert (found["period"], found["observation_size"]) == (pytest.approx(1 / 60), 24)
    assert "policy.observations" in found["to_fill_in"]

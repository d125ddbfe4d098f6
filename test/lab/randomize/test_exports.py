"""The files for other trainers. Those need a GPU, so their calls are held to their published signatures."""

import ast
import math

import pytest
from support.studies import command

from sim2real_ros.examples import ARM

RANGES = """
version: 1
ranges:
  friction: {low: 0.3, high: 1.2}
  observation_delay: {low: 0, high: 0.01}
  delay.elbow: {low: 0.002, high: 0.004}
  gain.elbow: {low: 0.8, high: 1.1}
  effort_limit.elbow: {low: 40, high: 50}
  armature.elbow: {low: 0.01, high: 0.02}
  viscous_damping.elbow: {low: 0.2, high: 0.6}
  coulomb_friction.elbow: {low: 0.5, high: 1.5}
  encoder_bias.elbow: {low: -0.01, high: 0.01}
  initial_pose.elbow: {low: -0.1, high: 0.1}
  backlash.elbow: {low: 0, high: 0.01}
  mass.wrist_3_link: {low: 0.15, high: 0.6}
  center_z.wrist_3_link: {low: 0.015, high: 0.045}
  stretch_z.wrist_3_link: {low: 0.9, high: 1.1}
"""  # As described, that link has 0.3 kg at z = 0.025, and the elbow has 50 N·m and a damping of 0.3.
POSE = {"position_range": (-0.1, 0.1), "velocity_range": (0, 0)}


@pytest.fixture
def exported(capsys, tmp_path):
    def export(trainer):
        (tmp_path / "r.yaml").write_text(RANGES)
        words = ["--ranges", tmp_path / "r.yaml", "--export", trainer, tmp_path / "out.py"]
        code, text = command(capsys, "randomize", ARM, *words, "--home", tmp_path)
        assert code == 0
        return ast.parse((tmp_path / "out.py").read_text()), text.partition("cannot hold: ")[2].strip()

    return export


def terms(tree):
    """The parameters of the last term of each function."""
    found = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "EventTermCfg":
            given = {keyword.arg: keyword.value for keyword in node.keywords}
            params = zip(given["params"].keys[1:], given["params"].values[1:], strict=True)
            found[ast.unparse(given["func"])] = {key.value: ast.literal_eval(value) for key, value in params}
    return found


def constant(tree, name):
    assignments = (node for node in tree.body if isinstance(node, ast.Assign))
    return next(ast.literal_eval(node.value) for node in assignments if node.targets[0].id == name)


def test_isaac_lab_gets_absolute_masses_and_a_centre_relative_to_the_description(exported):
    tree, left_out = exported("isaaclab")
    assert terms(tree) == {
        "mdp.randomize_rigid_body_material": {
            "static_friction_range": (0.3, 1.2),
            "dynamic_friction_range": (0.3, 1.2),
            "restitution_range": (0, 0),
            "num_buckets": 64,
            "make_consistent": True,
        },
        "mdp.randomize_rigid_body_mass": {"mass_distribution_params": (0.15, 0.6), "operation": "abs"},
        "mdp.randomize_rigid_body_com": {"com_range": {"x": (0, 0), "y": (0, 0), "z": (-0.01, 0.02)}},
        "mdp.randomize_actuator_gains": {
            "stiffness_distribution_params": (0.8, 1.1),
            "damping_distribution_params": (0.8, 1.1),
            "operation": "scale",
        },
        "mdp.randomize_joint_parameters": {"armature_distribution_params": (0.01, 0.02), "operation": "abs"},
        "mdp.reset_joints_by_offset": POSE,
    }
    assert constant(tree, "DELAY") == (0.002, 0.014)
    assert left_out == "effort_limit, viscous_damping, coulomb_friction, encoder_bias, backlash, stretch_z"


def test_mjlab_gets_mass_as_half_a_logarithm_and_no_stretch_that_would_move_the_centre(exported):
    tree, left_out = exported("mjlab")
    alpha = pytest.approx((-math.log(2) / 2, math.log(2) / 2), rel=1e-5)
    assert terms(tree) == {
        "dr.geom_friction": {"ranges": (0.3, 1.2), "operation": "abs", "shared_random": True},
        "dr.pseudo_inertia": {
            "alpha_range": alpha,
            "t1_range": (0, 0),
            "t2_range": (0, 0),
            "t3_range": (-0.01, 0.02),
        },
        "dr.joint_friction": {"ranges": (0.5, 1.5), "operation": "abs"},
        "dr.joint_damping": {"ranges": (0.2, 0.6), "operation": "abs"},
        "dr.joint_armature": {"ranges": (0.01, 0.02), "operation": "abs"},
        "dr.encoder_bias": {"bias_range": (-0.01, 0.01)},
        "dr.pd_gains": {"kp_range": (0.8, 1.1), "kd_range": (0.8, 1.1), "operation": "scale"},
        "dr.effort_limits": {"effort_limit_range": (0.8, 1.0), "operation": "scale"},
        "mdp.reset_joints_by_offset": POSE,
    }
    assert left_out == "backlash, stretch_z"


def test_playground_gets_damping_as_a_change(exported):
    tree, left_out = exported("playground")
    assert constant(tree, "FRICTION") == (0.3, 1.2)
    assert constant(tree, "BODIES")["wrist_3_link"] == ((0.15, 0.6), [(0, 0), (0, 0), (-0.01, 0.02)])
    assert constant(tree, "JOINTS")["elbow"] == {
        "dof_frictionloss": (0.5, 1.5),
        "dof_armature": (0.01, 0.02),
        "dof_damping": (-0.1, 0.3),
        "gain": (0.8, 1.1),
    }
    assert left_out.startswith("observation_delay, delay, effort_limit")


def test_an_unknown_trainer_is_refused_before_anything_is_written(capsys, tmp_path):
    words = ["-o", tmp_path / "r.yaml", "--export", "isaac", tmp_path / "out.py", "--home", tmp_path]
    code, text = command(capsys, "randomize", ARM, *words)
    assert (code, "isaaclab" in text, list(tmp_path.iterdir())) == (2, True, [])

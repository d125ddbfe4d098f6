"""Isaac Lab's IK and binary actions on a Panda: imported, and held against a separate calculation."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.isaac_ik import (
    ACTIONS,
    ARM,
    FINGERS,
    HOME,
    PARAMETERS,
    IsaacIk,
    gripper_term,
    ik_term,
    import_panda,
    observed,
    panda_env,
    panda_model,
)
from support.policies import Rig, linear
from support.training_runs import notes, read, save

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.command import POSITION, VELOCITY

WIDTHS = {("position", True): 3, ("position", False): 3, ("pose", True): 6, ("pose", False): 7}
TOOL = {"pos": [0.02, -0.01, 0.107], "rot": [0.1, 0.5, 0.5, 0.7]}  # a unit quaternion in either order
STRAIGHT = -np.arctan(0.0825 / 0.316) - np.arctan(0.0825 / 0.384)  # the elbow, from the lengths of its links
UPRIGHT = np.array([0.3, 0, -0.2, STRAIGHT, 0, 1.5, 0.4, 0.04, 0.04])
LAST = {"last": observed("last_action")}


@pytest.fixture(scope="module")
def urdf(data):
    return data / "robots/example_robot_data/panda.urdf"


@pytest.fixture(scope="module")
def model(urdf):
    return panda_model(urdf)


def imported(folder, urdf, actions, width, version=3, observations=LAST, size=None, **more):
    env = panda_env(version, actions, observations)
    return import_panda(folder, urdf, env, np.zeros((size or width, width)), **more)


def request_of(deployment):
    runner = Rig(deployment).runner

    def request(action, position=HOME):
        runner.actions.apply(np.float32(action), np.array(position), runner.inputs.last_action)
        return runner.request.copy()

    return request


def poses(model):
    """Random ones, and then ones that come ever nearer to a singularity."""
    rng = np.random.default_rng(0)
    scattered = [rng.uniform(*model.jnt_range.T) for _ in range(6)]
    return scattered + [UPRIGHT + away * np.array([0, 1, 0, 1, 1, 0, 0, 0, 0]) for away in (0.1, 1e-3, 0)]


def assert_same_targets(deployment, reference, width):
    request = request_of(deployment)
    rng = np.random.default_rng(1)
    for position in poses(reference.model):
        action = np.float32(rng.uniform(-3, 3, width))
        reference.process(action.astype(float), position)
        expected = reference.apply(position)
        assert request(action, position)[POSITION, :7] == pytest.approx(expected, rel=1e-5, abs=1e-6)


def test_the_poses_include_a_singularity(model):
    reference = IsaacIk(model, ik_term(), 3)
    smallest = []
    for position in poses(model)[-3:]:
        point, _ = reference.pose(position)
        smallest.append(np.linalg.svd(reference.jacobian(point), compute_uv=False)[-1])
    assert smallest[0] > 1e-3 > smallest[1] > 1e-5 > 1e-12 > smallest[2]


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("method", PARAMETERS)
@pytest.mark.parametrize(("command", "relative"), WIDTHS)
def test_ik_gives_the_targets_of_a_separate_calculation(
    tmp_path, urdf, model, command, relative, method, version
):
    width = WIDTHS[command, relative]
    term = ik_term(command, relative, method, body_offset=TOOL, scale=[0.1, 0.2, 0.3, 1, 1.5, 2, 0.5][:width])
    found = imported(tmp_path, urdf, {"arm": term}, width, version)
    assert_same_targets(found.deployment, IsaacIk(model, term, version), width)
    assert not [entry for entry in found.draft.not_used if "actions" in entry]


def test_the_shift_clip_weights_and_limit_avoidance_of_version_3_are_kept(tmp_path, urdf, model):
    controller = {
        "orientation_weight": [0.5, 0.2, 0.0],
        "joint_limit_avoidance_gain": 0.4,
        "joint_limit_avoidance_margin": 0.8,
    }
    clip = {"panda_joint[13]": [-0.1, 0.4], "panda_joint5": [-np.inf, 0.2]}
    term = ik_term("pose", False, "dls", controller, scale=0.3, offset=[0.5, 0, 0.3, 0, 0, 0, 0.1], clip=clip)
    assert_same_targets(imported(tmp_path, urdf, {"arm": term}, 7).deployment, IsaacIk(model, term, 3), 7)


def test_version_2_asks_for_the_centre_of_mass_and_uses_it(tmp_path, urdf, model):
    term = ik_term(body_offset=TOOL)
    found = imported(tmp_path, urdf, {"arm": term}, 6, version=2)
    assert "centre of mass of panda_hand" in notes(found)
    text = found.text.replace(
        "jacobian:", f"mass_centre: {model.body('panda_hand').ipos.tolist()}, jacobian:"
    )
    deployment = load_deployment(tmp_path / "deployment.yaml", text=text)
    assert_same_targets(deployment, IsaacIk(model, term, 2, at_mass_centre=True), 6)


ABS = "AbsBinaryJointPositionAction"


@pytest.mark.parametrize(
    ("term", "opening", "closing"),
    [
        (gripper_term(), [0.0, -0.0, 1e-9, 5], [-1e-9, -5]),
        (gripper_term(ABS, threshold=0.1, positive_threshold=True), [0.11], [0.1, 0, -1]),
        (gripper_term(ABS, threshold=0.7, positive_threshold=False), [0.69, -1], [0.7, 1]),
    ],
)
def test_a_binary_action_opens_and_closes_by_isaac_labs_rule(tmp_path, urdf, term, opening, closing):
    request = request_of(imported(tmp_path, urdf, {"gripper": term}, 1).deployment)
    for values, target in ((opening, 0.04), (closing, 0.0)):
        for value in values:
            assert request([value])[POSITION].tolist() == [*HOME[:7], target, target]


def test_a_binary_velocity_action_gives_clipped_velocities(tmp_path, urdf):
    closing = {FINGERS[0]: -0.1, FINGERS[1]: -0.3}
    term = gripper_term("BinaryJointVelocityAction", close_command_expr=closing, clip={".*": [-0.2, 0.2]})
    env = panda_env(3, {"gripper": term}, LAST)
    env["scene"]["robot"]["actuators"]["hand"]["stiffness"] = 0
    text = import_panda(tmp_path, urdf, env, [[0]]).text.replace("    kp:\n", "    kp: 100\n")
    request = request_of(load_deployment(tmp_path / "deployment.yaml", text=text))
    assert request([-1])[VELOCITY, 7:].tolist() == [-0.1, -0.2]


def test_a_gripper_may_come_before_an_arm_of_joint_targets(tmp_path, urdf):
    arm = {
        "class_type": f"{ACTIONS}.joint_actions:JointPositionAction",
        "joint_names": ["panda_joint.*"],
        "scale": {"panda_joint[1-6]": 0.5, "panda_joint7": 2.0},
        "use_default_offset": True,
    }
    terms = {"arm": observed("last_action", action_name="arm"), **LAST}
    files = {"agent": {"clip_actions": 1.5, "num_steps_per_env": 24, "policy": {}, "algorithm": {}}}
    action = [-3, 1, 0, 0, 0, 0, 0, 2]
    env = panda_env(3, {"gripper": gripper_term(), "arm": arm}, terms)
    found = import_panda(tmp_path, urdf, env, np.zeros((15, 8)), action, files)
    rig = Rig(found.deployment)
    assert rig.act()[POSITION] == pytest.approx([0.5, *HOME[1:6], HOME[6] + 3, 0, 0])
    assert rig.observe() == [1, 0, 0, 0, 0, 0, 1.5, -1.5, 1, 0, 0, 0, 0, 0, 1.5]
    assert found.contract["action_scale"] == [None, None, *[0.5] * 6, 2]


def test_the_tool_and_the_gripper_are_observed_as_in_the_stacking_task(tmp_path, urdf, model):
    terms = {name: observed(name) for name in ("ee_frame_pos", "ee_frame_quat", "gripper_pos")}
    env = panda_env(3, {"arm": ik_term()}, terms)
    env["scene"]["ee_frame"]["target_frames"][0]["offset"] = TOOL
    with pytest.raises(InputError, match=r"whichever sign.*--term ee_frame_quat=frame_orientation"):
        import_panda(tmp_path, urdf, env, np.zeros((9, 6)))
    found = import_panda(tmp_path, urdf, env, np.zeros((9, 6)), terms={"ee_frame_quat": "frame_orientation"})
    rig = Rig(found.deployment)
    position = poses(model)[0]
    rig.joints(position)
    point, rotation = IsaacIk(model, ik_term(body_offset=TOOL), 3).pose(position)
    seen = rig.observe()
    assert seen[:3] + seen[7:] == pytest.approx([*point, position[7], -position[8]], abs=1e-6)
    assert (Rotation.from_quat(seen[3:7]) * rotation.inv()).magnitude() < 1e-6

    env["scene"]["robot"]["init_state"]["pos"] = [0, 0, 0.8]
    with pytest.raises(InputError, match="in the environment's frame"):
        import_panda(tmp_path, urdf, env, np.zeros((9, 6)))


def test_an_objects_position_is_named_and_can_come_from_a_topic(tmp_path, urdf):
    name = "object_position_in_robot_root_frame"
    given = {"observations": {"object": observed(name)}, "size": 3}
    with pytest.raises(InputError, match=f"a camera must supply. Pass --term {name}=array:3"):
        imported(tmp_path, urdf, {"arm": ik_term()}, 6, **given)
    found = imported(tmp_path, urdf, {"arm": ik_term()}, 6, terms={name: "array:3"}, **given)
    assert found.deployment.settings.policy.arrays[name].size == 3


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"arm": ik_term(body_name="tcp")}, "body_name: 'tcp' must name one link"),
        ({"arm": ik_term(scale=[1, 2])}, "scale: has 2 values, and needs 6"),
        ({"arm": ik_term(clip={".*": [-1, 1]})}, "names panda_joint7, whose place is past"),
        ({"arm": ik_term(controller={"ik_method": "qp"})}, "ik_method: 'qp' is not allowed"),
        ({"arm": ik_term(controller={"class_type": "mine:Ik"})}, "is not DifferentialIKController"),
        ({"arm": ik_term(joint_names=[])}, "joint_names: names no joint"),
        ({"arm": ik_term(controller={"ik_params": {"lambda_val": 1e300}})}, "damping: must be at most"),
        ({"arm": ik_term(asset_name="table")}, "drives another asset"),
        ({"arm": ik_term(body_offset={"rot": [0, 0, 0, 0]})}, "not a unit quaternion"),
        ({"arm": ik_term(), "again": ik_term()}, "two terms for panda_joint1"),
        ({"arm": ik_term(), "hand": gripper_term()}, r"takes 7 values \(panda_hand.x, .* gives 6"),
        ({"hand": gripper_term(open_command_expr={FINGERS[0]: 1})}, f"no value for {FINGERS[1]}"),
    ],
)
def test_an_action_that_cannot_be_followed_is_refused_by_name(tmp_path, urdf, actions, message):
    with pytest.raises(InputError, match=message):
        imported(tmp_path, urdf, actions, 6, observations={"q": observed("joint_pos")}, size=9)


def test_a_controller_key_that_is_not_read_is_listed(tmp_path, urdf):
    found = imported(tmp_path, urdf, {"arm": ik_term(controller={"nullspace_gain": 2.0})}, 6)
    assert "actions.arm.controller.nullspace_gain" in notes(found)


def test_descriptors_give_the_joint_order_and_need_env_yaml_for_the_action(tmp_path, urdf):
    robot = {
        "joint_names": ARM + FINGERS,
        "default_joint_pos": HOME,
        "default_joint_stiffness": [400] * 7 + [2000] * 2,
        "default_joint_damping": [80] * 7 + [100] * 2,
    }
    descriptors = {
        "articulations": {"robot": robot},
        "actions": [{"full_path": f"{ACTIONS}.BinaryJointPositionAction", "joint_names": FINGERS}],
        "observations": {"policy": [{"full_path": "isaaclab.envs.mdp.observations.last_action"}]},
        "scene": {"dt": 0.02},
    }
    save(tmp_path / "run/io.yaml", descriptors)
    linear(tmp_path / "run/policy.onnx", np.zeros((7, 7)))
    with pytest.raises(InputError, match=r"binary position action.*Put training's env.yaml"):
        read(tmp_path / "run", urdf, tmp_path)
    save(tmp_path / "run/env.yaml", panda_env(3, {"arm": ik_term(), "gripper": gripper_term()}, LAST))
    assert len(read(tmp_path / "run", urdf, tmp_path).deployment.settings.policy.action_labels) == 7

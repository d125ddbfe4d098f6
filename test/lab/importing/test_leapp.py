"""LEAPP bundles, laid out as leapp 0.7 writes them, against a policy worked out in NumPy."""

import hashlib
import json

import numpy as np
import pytest
import yaml
from pytest import approx
from support.policies import Rig, save_model, write_robot
from support.trainers import joint_values, random_states, row, run_import, write_samples

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.checking.against_samples import against_samples
from sim2real_ros.lab.importing.deployment_file import import_policy
from sim2real_ros.lab.importing.detection import open_source
from sim2real_ros.lab.importing.draft_limits import LimitAnswers
from sim2real_ros.lab.importing.source import Answers
from sim2real_ros.lab.importing.tensor_file import read_tensors
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay
from sim2real_ros.robot.command import KD, KP, POSITION, VELOCITY
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.sim.rollout import rollout

POSE = np.array([0.1, 0.2, 0.3])  # of a, b, c
FIRST_ACTION = [0.5, -0.25, 0.1]
WEIGHTS = np.random.default_rng(4).normal(size=(32, 3)) * 0.05
XYZW = ["qx", "qy", "qz", "qw"]
TWIST = ["lin_vel_x", "lin_vel_y", "ang_vel_z"]
WRITE = "write:robot:set_joint_{}_target_index"


def tensor(name, size, kind=None, connection=None, names=None):
    entry = {"name": name, "dtype": "float32", "shape": [1, size], "type": "tensor", "kind": kind}
    entry |= {"element_names": names and [list(names)], "isaaclab_connection": connection}
    return {key: value for key, value in entry.items() if value is not None}


def safetensors(path, tensors):
    header = {}
    body = b""
    for name, values in tensors.items():
        data = np.array(values, "<f4").tobytes()
        header[name] = {
            "dtype": "F32",
            "shape": [1, len(values)],
            "data_offsets": [len(body), len(body + data)],
        }
        body += data
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + body)


class Export:
    """A bundle whose action is [q, dq of c b a, quaternion, gyro, command, last action] @ weights.

    Its targets are pose + 0.5 × action. Tests change its parts before `write`.
    """

    def __init__(self, folder):
        self.folder = folder / "run" / "Task-v0.1"
        self.robot = write_robot(folder)
        self.inputs = {
            "q": tensor("q", 3, "state/joint/position", "state:robot:joint_pos", "abc"),
            "dq": tensor("dq", 3, "state/joint/velocity", "state:robot:joint_vel", "cba"),
            "quat": tensor("quat", 4, "state/body/rotation", "state:robot:root_quat_w", XYZW),
            "gyro": tensor("gyro", 3, "state/body/angular_velocity", "state:robot:root_ang_vel_b", "xyz"),
            "command": tensor("command", 3, "command/body/velocity", "command:twist", TWIST),
        }
        self.outputs = {
            "target": tensor("target", 3, "target/joint/position", WRITE.format("position"), "abc"),
            "kp": tensor("kp", 3, "kp", "write:robot:write_joint_stiffness_to_sim_index", "bca"),
            "kd": tensor("kd", 3, "kd", "write:robot:write_joint_damping_to_sim_index", "abc"),
        }
        self.nodes = [("Identity", "whole", "target"), ("Identity", "p", "kp"), ("Identity", "d", "kd")]
        self.constants = {"half": 0.5, "pose": [POSE], "p": [[22.0, 23.0, 21.0]], "d": [[0.7, 0.7, 0.7]]}
        self.more = {}

    def _model(self, name, nodes, inputs, outputs, constants):
        shapes = [{each["name"]: each["shape"] for each in tensors} for tensors in (inputs, outputs)]
        path = save_model(self.folder / f"{name}.onnx", nodes, *shapes, constants)
        checksum = hashlib.sha256(path.read_bytes()).hexdigest()
        parameters = {"model_path": path.name, "sha256sum": checksum, "backend": "onnx", "warp_segments": 0}
        return {name: {"inputs": inputs, "outputs": outputs, "parameters": parameters}}

    def write(self, chained=False, edit=lambda bundle: None):
        size = sum(each["shape"][1] for each in self.inputs.values()) + 3
        inputs = [*self.inputs.values(), tensor("last_in", 3)]
        outputs = [*self.outputs.values(), tensor("last_out", 3)]
        observe = [("Concat", " ".join([*self.inputs, "last_in"]), "obs", {"axis": 1})]
        act = [
            ("MatMul", "obs w", "last_out"),
            ("Mul", "last_out half", "step"),
            ("Add", "step pose", "whole"),
        ]
        constants = {**self.constants, "w": WEIGHTS[:size]}
        first = "pre" if chained else "Task-v0.1"
        if chained:
            models = self._model("pre", observe, inputs, [tensor("obs", size)], {})
            models |= self._model("Task-v0.1", act + self.nodes, [tensor("obs", size)], outputs, constants)
        else:
            models = self._model("Task-v0.1", observe + act + self.nodes, inputs, outputs, constants)
        safetensors(self.folder / "initial.safetensors", {f"{first}/last_in": FIRST_ACTION})
        pipeline = {
            "configs": {"frequency": 50},
            "data_flow": {"pre/obs": ["Task-v0.1/obs"]} if chained else {},
            "feedback_flow": {"Task-v0.1/last_out": [f"{first}/last_in"]},
            "initial_values": "initial.safetensors",
            "inputs": {first: list(self.inputs)},
            "outputs": {"Task-v0.1": list(self.outputs)},
        }
        about = {"leapp config version": "1.3", "leapp version": "0.7.2"}
        bundle = {"models": models, "pipeline": pipeline, "system information": about, **self.more}
        edit(bundle)
        (self.folder / "Task-v0.1.yaml").write_text(yaml.safe_dump(bundle, sort_keys=False))
        return self

    def read(self, source=None, model=None, **answers):
        robot = load_robot(self.robot)
        files = open_source(source or self.folder, model, robot, Answers(**answers))
        return import_policy(
            files, self.robot.with_name("deployment.yaml"), LimitAnswers((), None, None, None)
        )

    def beside(self, name, content):
        path = self.folder.parent / "params" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump(content))


@pytest.fixture
def export(tmp_path):
    return Export(tmp_path)


def trained(states, command=lambda goal: goal):
    """Yield each state with the raw inputs and the targets of training's own policy."""
    action = FIRST_ACTION
    for state in states:
        q, dq = joint_values(state, "abc")
        w, x, y, z = state["orientation"] * np.sign(state["orientation"][0])
        raw = np.r_[q, dq[::-1], x, y, z, w, state["angular_velocity"], command(state["goal"])]
        action = np.r_[raw, action] @ WEIGHTS[: raw.size + 3]
        yield state, raw, POSE + 0.5 * action


def assert_acts_as_trained(deployment, states=None, command=lambda goal: goal, rows=(POSITION,) * 3):
    rig = Rig(deployment)
    columns = [deployment.joints.index(name) for name in "abc"]
    for _ in range(2):
        rig.runner.reset()
        for state, _, targets in trained(states or random_states("abc", POSE, 6), command):
            rig.joints(*joint_values(state, "abc"), names="abc")
            rig.imu(state["orientation"], state["angular_velocity"])
            assert rig.act(state["goal"])[list(rows), columns] == approx(targets, abs=1e-6)


def warned(imported, words):
    return any(words in warning for warning in imported.draft.warnings)


@pytest.mark.parametrize("chained", [False, True])
def test_a_bundle_alone_gives_trainings_targets_gains_period_and_pose(export, chained):
    imported = export.write(chained).read()
    deployment = imported.deployment
    assert_acts_as_trained(deployment)
    assert Rig(deployment).act()[[KP, KD]].tolist() == [[21, 22, 23], [0.7] * 3]
    assert deployment.settings.policy.period == 0.02
    assert deployment.setup.default_pose.tolist() == POSE.tolist()
    assert warned(imported, "Assumed: the default pose")
    assert imported.draft.not_used == []


def test_the_command_imports_a_bundle_whose_runs_replay_exactly(export, tmp_path):
    export.inputs = {"q": export.inputs["q"]}
    export.write(chained=True)
    assert (
        run_import(export.folder / "Task-v0.1.yaml", export.robot, tmp_path / "out", "--kind", "leapp") == 0
    )
    deployment = load_deployment(tmp_path / "out/deployment.yaml")
    rollout(deployment, 0.2, None, log=tmp_path / "run.mcap")
    log = read_run(tmp_path / "run.mcap")
    assert log.policy["observation"][0, -3:] == approx(FIRST_ACTION)
    assert replay(log, deployment).requested.largest == 0


def test_reference_samples_follow_the_feedback_between_models(export, tmp_path):
    rows = []
    last = FIRST_ACTION
    for state, raw, targets in trained(random_states("abc", POSE)):
        state["orientation"] = state["orientation"] * np.sign(state["orientation"][0])
        rows.append(row(state, np.r_[raw, last], targets, "abc", targets))
        last = (targets - POSE) / 0.5
    samples = write_samples(tmp_path / "samples.jsonl", rows, quaternion="wxyz")
    assert against_samples(export.write(chained=True).read().deployment, samples).mistakes == []


def test_the_newer_kinds_and_axes_read_the_same(export):
    kinds = {
        "q": "joint/position",
        "dq": "joint/velocity",
        "quat": "frame/orientation",
        "target": "joint/position",
    }
    kinds |= {"gyro": "frame/angular_velocity", "command": "frame/twist"}
    export.inputs["command"] |= {"is_setpoint": True, "element_names": [["x", "y", "angular_z"]]}
    for name, entry in (export.inputs | export.outputs).items():
        entry["kind"] = kinds.get(name, name)
        entry["axes"] = [{"kind": "system"}, {"kind": "element", "names": entry.pop("element_names")[0]}]
    assert_acts_as_trained(export.write().read().deployment)


def test_a_bundle_for_isaac_ros_is_read_by_its_kinds_and_given_a_whole_twist(export):
    export.inputs["command"] = tensor("command", 6, "command/body/velocity")
    export.inputs["command"]["element_names"] = [[], ["lin_x", "lin_y", "lin_z", "ang_x", "ang_y", "ang_z"]]
    for entry in (export.inputs | export.outputs).values():
        entry.pop("isaaclab_connection", None)
    imported = export.write().read()
    assert_acts_as_trained(imported.deployment, command=lambda goal: [*goal[:2], 0, 0, 0, goal[2]])
    assert warned(imported, "gyro does not say which body or axes")


def test_a_pose_goal_is_shown_in_the_order_of_its_names(export):
    export.inputs["command"] = tensor("command", 7, "command/body/pose", "command:ee", ["x", "y", "z", *XYZW])
    deployment = export.write().read().deployment
    assert deployment.settings.policy.goal.type == "pose"
    assert_acts_as_trained(
        deployment, random_states("abc", POSE, 3, goal=7), lambda goal: goal[[0, 1, 2, 4, 5, 6, 3]]
    )


def test_a_command_of_unknown_values_becomes_an_array_goal(export):
    export.inputs["command"] = tensor("command", 4, "command/body/velocity", "command:twist")
    imported = export.write().read()
    assert_acts_as_trained(imported.deployment, random_states("abc", POSE, 3, goal=4))
    assert warned(imported, "the goal is an array of its 4 values")


def split_targets(export, last):
    """One output has the positions of a and b, and the one for c is `last`."""
    export.outputs = {"arm": tensor("arm", 2, "target/joint/position", None, "ab"), **export.outputs}
    export.outputs["target"] = last
    export.nodes[0:1] = [
        ("Gather", "whole ab", "arm", {"axis": 1}),
        ("Gather", "whole c", "target", {"axis": 1}),
    ]
    export.constants |= {"ab": [0, 1], "c": [2]}


def agile(pose=POSE, kp=(21, 22, 23)):
    robot = {"joint_names": list("abc"), "default_joint_pos": pose.tolist()}
    robot |= {"default_joint_stiffness": list(kp), "default_joint_damping": [0.7] * 3}
    return {"agile": {"articulations": {"robot": robot}}}


def test_several_outputs_drive_positions_and_a_wheels_velocity(export):
    split_targets(export, tensor("target", 1, "target/joint/velocity", WRITE.format("velocity"), "c"))
    export.constants["p"] = [[22.0, 0.0, 21.0]]
    export.more = agile(kp=(21, 22, 0))
    assert_acts_as_trained(export.write().read().deployment, rows=(POSITION, POSITION, VELOCITY))


def test_an_undriven_joints_pose_is_left_open_unless_the_bundle_states_it(export):
    split_targets(export, None)
    del export.outputs["target"]
    assert export.write().read().draft.holes == ["policy.default_pose"]
    export.more = agile(pose=np.array([0.1, 0.2, 0.9]))
    assert Rig(export.write().read().deployment).act()[POSITION, 2] == 0.9


def test_unnamed_joints_and_quaternions_need_their_order_from_the_user(export):
    for entry in (export.inputs | export.outputs).values():
        del entry["element_names"]
    export.write()
    with pytest.raises(InputError, match=r"does not name the joints\. Pass --joint-order"):
        export.read()
    with pytest.raises(InputError, match="Pass --quaternion-order"):
        export.read(joint_order=tuple("cab"))
    imported = export.read(joint_order=tuple("cab"), quaternion_order="xyzw")
    assert imported.contract["kp"] == [22, 23, 21]
    assert warned(imported, "Assumed: vx, vy and the yaw rate")


def test_an_input_that_no_term_gives_can_come_from_a_topic(export):
    export.inputs["scan"] = tensor("scan", 2, "state/vector3d", "state:height_scanner:ray_hits_w")
    export.write()
    with pytest.raises(InputError, match=r"state:height_scanner:ray_hits_w.*--term scan=array:2"):
        export.read()
    assert export.read(terms={"scan": "array:2"}).deployment.settings.policy.arrays["scan"].size == 2


def environment(stiffness=None, decimation=4, sim=None):
    actuators = {
        "joint_names_expr": [".*"],
        "stiffness": stiffness or {"a": 21, "b": 22, "c": 23},
        "damping": 0.7,
    }
    robot = {"init_state": {"joint_pos": {"a": 0.15, "b": 0.2, "c": 0.3}}, "actuators": {"all": actuators}}
    return {
        "decimation": decimation,
        "sim": {"dt": 0.005, **(sim or {"physics": None})},
        "scene": {"robot": robot},
        "observations": {"policy": {"mine": {"func": "my.code:term", "scale": 0.1}}},
        "actions": {"mine": {"class_type": "my.code:Action", "scale": 0.5}},
        "commands": {"twist": {"ranges": {axis: [-1, 2] for axis in TWIST}}},
    }


@pytest.mark.parametrize("folder", ["run", "run/Task-v0.1"])
def test_trainings_files_give_the_pose_and_the_goals_range_and_no_second_scale_or_clip(
    export, tmp_path, folder
):
    export.write().beside("env.yaml", environment())
    export.beside("agent.yaml", {"clip_actions": 0.01})
    imported = export.read(tmp_path / folder)
    assert_acts_as_trained(imported.deployment)
    assert imported.contract["default_pose"] == [0.15, 0.2, 0.3]
    assert imported.deployment.settings.policy.goal.max == (2, 2, 2)
    assert "env.yaml: actions (the bundle's graph holds them)" in imported.draft.not_used


@pytest.mark.parametrize(
    ("changes", "subject"),
    [
        ({"stiffness": 40}, "kp of a"),
        ({"decimation": 2}, "the period"),
        ({"sim": {"physx": {}}}, "the order of a quat"),
    ],
)
def test_a_bundle_that_disagrees_with_trainings_record_stops_the_import(export, changes, subject):
    export.write().beside("env.yaml", environment(**changes))
    with pytest.raises(InputError, match=f"The sources disagree on {subject}"):
        export.read()


def test_zero_gains_of_an_explicit_actuator_are_not_used(export):
    export.constants |= {"p": np.zeros((1, 3)), "d": np.zeros((1, 3))}
    export.write()
    with pytest.raises(InputError, match="placeholders"):
        export.read()
    assert export.read(kp=(30,), kd=(1,)).contract["kp"] == [30] * 3


def test_gains_that_the_policy_changes_are_refused(export):
    export.nodes[1] = ("Max", "p whole", "kp")  # the same at every state that a probe would try
    with pytest.raises(InputError, match="the gain 'kp' is computed from the model's inputs"):
        export.write().read()


def test_two_targets_for_one_joint_are_refused(export):
    split_targets(export, tensor("target", 1, "target/joint/effort", None, "a"))
    with pytest.raises(InputError, match="a second target for a"):
        export.write().read()


def test_a_key_that_is_not_known_is_listed(export):
    export.inputs["gyro"]["source"] = "torso_imu"
    (entry,) = export.write().read().draft.not_used
    assert entry.endswith("inputs.3.source = torso_imu")


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("target", {"kind": "target/body/pose_relative"}, "the output 'target' is target/body/pose_relative"),
        (
            "target",
            {"kind": "target/joint/effort"},
            "is target/joint/effort and write:robot:set_joint_position",
        ),
        ("target", {"element_names": ["__temporal_axis__", list("abc")]}, "has a time axis"),
        ("target", {"element_names": [["a", "b", "z"]]}, "'z'"),
        ("target", {"element_names": [["a", "b"]]}, "has 3 values, and no single list"),
        ("target", {"element_names": None}, "'target' does not name its joints"),
        ("kd", {"isaaclab_connection": "write:hand:write_joint_damping_to_sim"}, "commands hand and robot"),
        (
            "q",
            {"isaaclab_connection": "state:door:joint_pos"},
            "state:door:joint_pos, which no built-in term",
        ),
        (
            "q",
            {"kind": "state/joint/effort"},
            "is state/joint/effort, and is read from state:robot:joint_pos",
        ),
        (
            "q",
            {"kind": "joint/position", "is_setpoint": True, "isaaclab_connection": None},
            "no built-in term",
        ),
        ("gyro", {"kind": "frame/angular_velocity", "isaaclab_connection": None}, "no built-in term"),
        ("gyro", {"element_names": [list("zyx")]}, "not in the order x, y, z"),
        ("gyro", {"isaaclab_connection": "command:other"}, "is a second command"),
        ("quat", {"element_names": [["qx", "qw", "qy", "qz"]]}, "no quaternion that is known"),
    ],
)
def test_a_tensor_that_cannot_be_run_is_refused_by_name(export, name, changes, message):
    (export.inputs | export.outputs)[name].update(changes)
    with pytest.raises(InputError, match=message):
        export.write().read()


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("models/pre/parameters/backend", "jit", "is jit, and only ONNX models are run"),
        ("models/pre/parameters/warp_segments", 1, "Warp kernels"),
        ("models/pre/parameters/sha256sum", "ab" * 32, r"is not that of pre\.onnx"),
        ("models/pre/parameters/model_path", "../pre.onnx", "outside the bundle's folder"),
        ("models/pre/outputs", [tensor("other", 19)], "lists other, and the ONNX file has obs"),
        ("models/pre/outputs", [tensor("obs", 18)], "holds 18 values, and the ONNX file has 19"),
        ("pipeline/feedback_flow", {}, "gives pre/last_in 0 sources"),
        ("pipeline/feedback_flow", {"pre/obs": ["pre/last_in"]}, "feeds the 19 values of pre/obs"),
        ("pipeline/feedback_connections", {}, "feedback_connections: is not supported"),
        ("pipeline/data_flow", {"pre/ob": ["Task-v0.1/obs"]}, "names pre/ob, which `models` lacks"),
        ("pipeline/initial_values", "gone.safetensors", r"gone\.safetensors"),
        ("pipeline/configs", {}, "nothing gives the control period"),
        ("system information/leapp config version", "2.0", "reads the versions 1"),
    ],
)
def test_a_bundle_whose_parts_do_not_fit_is_refused(export, path, value, message):
    def edit(bundle):
        *parents, last = path.split("/")
        for key in parents:
            bundle = bundle[key]
        bundle[last] = value

    with pytest.raises(InputError, match=message):
        export.write(chained=True, edit=edit).read()


def test_another_models_initial_values_or_another_model_is_refused(export):
    export.write(chained=True)
    with pytest.raises(InputError, match="is not the last model"):
        export.read(model=export.folder / "pre.onnx")
    safetensors(export.folder / "initial.safetensors", {"other/last_in": FIRST_ACTION})
    with pytest.raises(InputError, match="not from one export"):
        export.read()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda data: data[:-1], "truncated or damaged"),
        (lambda data: data[:20], "not a whole safetensors file"),
        (lambda data: b"", "not a whole safetensors file"),
        (lambda data: data.replace(b"F32", b"F08"), "has the type F08"),
        (lambda data: data[:-4] + np.float32("nan").tobytes(), "not finite"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
)
def test_damaged_initial_values_are_refused(tmp_path, edit, message):
    path = tmp_path / "initial.safetensors"
    safetensors(path, {"state": [1.5, -2]})
    assert read_tensors(path)["state"].tolist() == [1.5, -2]
    path.write_bytes(edit(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        read_tensors(path)

"""Two hundred seeded single mistakes in the contracts of real policies, against samples of real motion."""

import collections
import copy
import dataclasses

import numpy as np
import onnx
from support.trainers import REAL, import_real, real_rows, write_samples

from sim2real_ros.inputs.typed import parse
from sim2real_ros.inputs.yaml_file import read_yaml
from sim2real_ros.lab.checking.diagnosis import diagnose
from sim2real_ros.lab.importing.deployment_file import resolved_contract
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.onnx_file import read_onnx
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.policy.samples import read_samples
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep

VECTORS = ("base_lin_vel", "base_ang_vel", "projected_gravity")
FIELDS = ("orientation", "angular_velocity", "linear_velocity")

POLICIES = [
    name for name in REAL if not name.endswith(("_go2", "holosoma_g1"))
]  # the eight of the figure in the docs


def states_in_motion(deployment, rng):
    loop = Lockstep(deployment)
    states = []
    loop.start(Mode.POWERED)
    for step in range(60):
        if step % 10 == 0:
            goal = rng.uniform([0.35, -0.2, 0.15], [0.6, 0.2, 0.2])
            turn = np.array([0.7, 0, 0.7, 0]) + rng.uniform(-0.2, 0.2, 4)
            loop.goal = goal if deployment.robot.floating else np.r_[goal, turn / np.linalg.norm(turn)]
        loop.wait(deployment.limits.policy_period)
        state = {key: getattr(loop.state, key).copy() for key in FIELDS if deployment.robot.floating}
        for key in ("position", "velocity"):
            state[key] = dict(zip(deployment.joints, getattr(loop.state, key), strict=True))
        states.append({**state, "goal": loop.goal})
    return states


def without_normalizer(model, path):
    graph = onnx.load(model)
    raw = "obs"
    for node in graph.graph.node:
        if raw in node.input and node.op_type in ("Sub", "Mul", "Div"):
            node.op_type, raw, node.input[:] = "Identity", node.output[0], [raw]
    onnx.save(graph, path)
    return path


class Planter:
    """Each method makes one mistake in `policy`, and returns a term and joint that the diagnosis must name."""

    def __init__(self, deployment, folder, rng):
        self.deployment = deployment
        self.folder = folder
        self.rng = rng
        self.clean = read_yaml(deployment.path)["policy"]
        resolved = resolved_contract(deployment)
        self.clean.update({key: resolved[key] for key in ("default_pose", "kp", "kd")})
        self.clean["action"]["scale"] = resolved["action_scale"]
        terms = self.clean["observations"] = [
            {"term": t} if isinstance(t, str) else t for t in self.clean["observations"]
        ]
        for term, width in zip(terms, deployment.builder.widths, strict=True):
            term["scale"] = np.broadcast_to(term.get("scale", 1.0), width).tolist()
        self.kinds = {
            "permutation": [self.swap_joints, self.swap_terms],
            "scale": [self.scale_term, self.scale_action],
            "offset": [self.move_default, self.move_action],
            "sign": [self.flip_value, self.flip_action],
        }
        if deployment.robot.floating:
            self.kinds["frame"] = [self.turn_axes, self.use_world]
        if max(deployment.builder.lengths) > 1:
            self.kinds["history order"] = [self.reorder_history]
        if read_onnx(deployment.settings.policy.model).normalizes:
            self.kinds["missing normalizer"] = [self.strip_normalizer]

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def joint(self, policy):
        index = self.rng.integers(len(policy["joints"]))
        return index, policy["joints"][index]

    def swap_joints(self, policy):
        joints = policy["joints"]
        i, j = self.rng.choice(len(joints), 2, replace=False)
        joints[i], joints[j] = joints[j], joints[i]
        return "joint_vel", joints[i]

    def swap_terms(self, policy):
        terms = policy["observations"]
        i = self.rng.integers(len(policy["observations"]) - 1)
        terms[i], terms[i + 1] = terms[i + 1], terms[i]
        return terms[i]["term"], None

    def scale_term(self, policy):
        term = self.pick(policy["observations"])
        term["scale"] = (np.array(term["scale"]) * self.pick([0.05, 0.25, 0.5, 1.2, 2, 57.3])).tolist()
        return term["term"], None

    def scale_action(self, policy):
        index, name = self.joint(policy)
        policy["action"]["scale"][index] *= self.pick([0.5, 0.8, 1.25, 2])
        return "target", name

    def move_default(self, policy):
        index, name = self.joint(policy)
        policy["default_pose"][index] += self.pick([-0.2, -0.05, 0.02, 0.1])
        return "joint_pos_rel", name

    def move_action(self, policy):
        index, name = self.joint(policy)
        policy["action"]["offset"] = {name: policy["default_pose"][index] + self.pick([-0.1, 0.02, 0.3])}
        return "target", name

    def flip_value(self, policy):
        term = self.pick(policy["observations"])
        term["scale"][self.rng.integers(len(term["scale"]))] *= -1
        return term["term"], None

    def flip_action(self, policy):
        index, name = self.joint(policy)
        policy["action"]["scale"][index] *= -1
        return "target", name

    def turn_axes(self, policy):
        term = self.pick([t for t in policy["observations"] if t["term"] in VECTORS])
        rpy = [0.0] * 3
        rpy[self.rng.integers(3)] = self.pick([0.2, np.pi / 2, -np.pi / 2, np.pi])
        term["params"] = {**term.get("params", {}), "rpy": rpy}
        return term["term"], None

    def use_world(self, policy):
        term = self.pick([t for t in policy["observations"] if t["term"] in VECTORS[:2]])
        if term.pop("params", None) is None:  # else the mistake is to forget where the sensor sits
            term["term"] = term["term"].replace("base", "world")
        return term["term"], None

    def reorder_history(self, policy):
        policy["history"] = self.pick(
            [{"order": "newest_first"}, {"layout": "frame_major"}, {"fill": "zero"}]
        )
        return "observation", None

    def strip_normalizer(self, policy):
        policy["model"] = str(
            without_normalizer(self.deployment.settings.policy.model, self.folder / "raw.onnx")
        )
        return "network", None

    def check(self, policy, samples):
        setup = self.deployment.setup
        settings = parse(PolicySettings, policy, setup.where)
        pose = settings.default_pose.resolve(settings.joints)
        setup = dataclasses.replace(setup, joints=settings.joints, default_pose=pose)
        runner = PolicyRunner(
            settings, setup, self.deployment.settings.runtime.inference, RobotState(len(pose))
        )
        return diagnose(runner, settings, setup, samples).mistakes


def test_check_catches_every_planted_mistake_and_names_the_kind_of_nine_in_ten(data, tmp_path):
    rng = np.random.default_rng(5)
    planted = collections.Counter()
    named = collections.Counter()
    placed = 0
    for name in POLICIES:
        deployment = import_real(data, name, tmp_path / name)
        rows = list(real_rows(data, name, states_in_motion(deployment, rng)))
        samples = read_samples(write_samples(tmp_path / name / "samples.jsonl", rows))
        planter = Planter(deployment, tmp_path / name, rng)
        assert planter.check(planter.clean, samples) == []
        for _ in range(25):
            policy = copy.deepcopy(planter.clean)
            kind = planter.pick(list(planter.kinds))
            plant = planter.pick(planter.kinds[kind])
            term, joint = plant(policy)
            found = planter.check(policy, samples)
            assert found, f"{name}: {plant.__name__} on {term} passed"
            planted[kind] += 1
            named[kind] += (right := {mistake.kind for mistake in found} == {kind})
            placed += any(m.term == term and joint in (None, *m.entries) for m in found)
            if not right:
                print(name, plant.__name__, term, *found, sep="\n  ")
    print({kind: f"{named[kind]}/{count}" for kind, count in planted.items()}, f"placed {placed}")
    assert planted.total() == 200
    assert len(planted) == 7
    assert named.total() >= 180
    assert placed >= 180

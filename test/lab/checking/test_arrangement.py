"""Reference samples name a wrong history layout and a wrong quaternion order."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.policies import deployment_of, linear
from support.trainers import joint_values, random_states, row, write_samples

from sim2real_ros.lab.checking.against_samples import against_samples, untested_warning

GUIDE = Path(__file__).parents[3] / "docs/how-to/check-against-training.md"
ZERO = np.zeros(3)


def diagnosis_of(folder, size, **policy):
    linear(folder / "policy.onnx", np.zeros((size, 3)))
    return against_samples(deployment_of(folder, action={"offset": 0}, **policy), folder / "samples.jsonl")


def record_history(folder, transposed):
    """Three steps of positions and of velocities. Each is (step, joint), unless it is transposed."""
    rows = []
    past = []
    for state in random_states("abc", ZERO):
        now = list(joint_values(state, "abc"))
        past = [*(past or [now] * 3)[1:], now]
        terms = np.swapaxes(past, 0, 1)
        blocks = [term.T if flag else term for term, flag in zip(terms, transposed, strict=True)]
        rows.append(row(state, np.ravel(blocks), ZERO, "abc", ZERO))
    write_samples(folder / "samples.jsonl", rows)


@pytest.mark.parametrize(
    ("transposed", "whole", "own", "expected"),
    [
        ((True, True), "joint_major", None, []),
        ((False, True), "term_major", "joint_major", []),
        ((True, True), "term_major", None, [("observation", "joint_major")]),
        ((True, True), "frame_major", None, [("observation", "joint_major")]),
        ((False, False), "joint_major", None, [("observation", "term_major")]),
        ((False, True), "term_major", None, [("joint_vel", "joint_major")]),
        ((False, False), "term_major", "joint_major", [("joint_vel", "term_major")]),
    ],
)
def test_a_wrong_layout_is_named_with_the_right_one(tmp_path, transposed, whole, own, expected):
    record_history(tmp_path, transposed)
    terms = ["joint_pos", {"term": "joint_vel", "layout": own}]
    mistakes = diagnosis_of(tmp_path, 18, observations=terms, history={"length": 3, "layout": whole}).mistakes
    assert [(mistake.term, mistake.text.split("layout: ")[1]) for mistake in mistakes] == expected
    assert all(mistake.kind == "history order" for mistake in mistakes)


class Trainer:
    """As much of an Isaac Lab environment as the guide's recipe reads. Isaac Lab itself cannot be installed here.

    It observes gravity, the base's quaternion and a pose goal. Version 3 has x, y, z, w, and wraps its tensors.
    """

    def __init__(self, version, yaw):
        self.version = version
        self.yaw = yaw
        self.rng = np.random.default_rng(0)
        self.unwrapped = self
        self.step_dt = 0.02
        self.robot = SimpleNamespace(joint_names=["a", "b", "c"])
        self.scene = {"robot": self.robot}
        self.command_manager = SimpleNamespace(active_terms=["ee"], get_command=lambda name: self.goal[None])

    def quaternion(self, roll, pitch, yaw):
        xyzw = Rotation.from_euler("xyz", np.ravel([roll, pitch, yaw])).as_quat()
        return np.roll(xyzw, 0 if self.version == 3 else 1)[None]

    def reset(self):
        angles = self.rng.uniform(-1, 1, 3) * [1, 1, self.yaw]
        base = self.quaternion(*angles)[0]
        self.goal = np.r_[self.rng.uniform(-1, 1, 3), self.quaternion(*self.rng.uniform(-3, 3, 3))[0]]
        names = ("joint_pos", "joint_vel", "joint_pos_target", "root_ang_vel_b", "root_link_lin_vel_b")
        data = {
            name: value[None] for name, value in {**dict.fromkeys(names, ZERO), "root_quat_w": base}.items()
        }
        if self.version == 3:
            data = {name: SimpleNamespace(torch=value) for name, value in data.items()}
        self.robot.data = SimpleNamespace(**data)
        gravity = Rotation.from_euler("xyz", angles).inv().apply([0, 0, -1])
        return {"policy": np.r_[gravity, base, self.goal][None]}, {}

    def step(self, action):
        return self.reset()[0], 0, [False], {}


@pytest.fixture
def follow_guide(tmp_path, monkeypatch):
    def record(version, yaw=1.0):
        env = Trainer(version, yaw)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setitem(
            sys.modules, "isaaclab.utils.math", SimpleNamespace(quat_from_euler_xyz=env.quaternion)
        )
        recipe = re.search(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]
        recipe = recipe.replace("import torch\n", "").replace("range(500)", "range(40)")
        exec(recipe, {"env": env, "policy": lambda obs: ZERO[None], "torch": np})
        return tmp_path / "samples.jsonl"

    return record


def quaternion_diagnosis(folder, base, goal):
    terms = [
        "projected_gravity",
        {"term": "base_orientation", "params": {"quaternion": base}},
        {"term": "goal", "params": {"quaternion": goal}},
    ]
    return diagnosis_of(folder, 14, observations=terms, goal="pose")


@pytest.mark.parametrize(("version", "right", "wrong"), [(2, "wxyz", "xyzw"), (3, "xyzw", "wxyz")])
def test_samples_recorded_as_the_guide_says_name_a_wrong_order(tmp_path, follow_guide, version, right, wrong):
    follow_guide(version)
    true = quaternion_diagnosis(tmp_path, right, right)
    assert (true.mistakes, untested_warning(true)) == ([], [])
    for orders, term in (((wrong, right), "base_orientation"), ((right, wrong), "goal")):
        (mistake,) = quaternion_diagnosis(tmp_path, *orders).mistakes
        assert (mistake.kind, mistake.term) == ("quaternion order", term)
        assert f"{{quaternion: {right}}}" in mistake.text


def test_a_wrong_order_is_named_even_where_the_trainers_w_is_negative(tmp_path, follow_guide):
    follow_guide(3, yaw=6.0)
    mistakes = quaternion_diagnosis(tmp_path, "wxyz", "xyzw").mistakes
    assert [mistake.kind for mistake in mistakes] == ["quaternion order", "sign"]
    assert "w ≥ 0" in mistakes[1].text


def without_order(path):
    path.write_text(
        path.read_text().replace(', "quaternion": "xyzw"', "").replace(', "quaternion": "wxyz"', "")
    )


def test_samples_that_do_not_say_their_order_pass_with_a_warning_and_never_blame_the_contract(
    tmp_path, follow_guide
):
    without_order(follow_guide(2))
    passed = quaternion_diagnosis(tmp_path, "wxyz", "wxyz")
    assert passed.mistakes == []
    assert "wrong order in base_orientation and goal could pass" in untested_warning(passed)[0]
    (mistake,) = quaternion_diagnosis(tmp_path, "wxyz", "xyzw").mistakes
    assert "either may be wrong" in mistake.text


def test_gravity_gives_away_the_order_of_samples_that_do_not_say_it(tmp_path, follow_guide):
    without_order(follow_guide(3))
    gravity, goal = quaternion_diagnosis(tmp_path, "xyzw", "wxyz").mistakes
    assert (gravity.term, gravity.kind) == ("projected_gravity", "frame")
    assert '"quaternion": "xyzw"' in gravity.text
    assert (goal.term, goal.kind) == ("goal", "quaternion order")

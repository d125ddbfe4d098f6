"""The quick story, from end to end, with the real commands and real ROS nodes."""

import json
import re

import pytest
from support.command_line import sim2real

from sim2real_ros.lab.tours.stand_in import perturbed_arm
from sim2real_ros.robot.calibration import load_calibration

pytest.importorskip("rclpy")
pytest.importorskip("sklearn")

pytestmark = [pytest.mark.long, pytest.mark.timeout(1500), pytest.mark.xdist_group("story")]


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    return tmp_path_factory.mktemp("story")


@pytest.fixture(scope="module")
def output(parent):
    """What the story printed. It runs once."""
    code, text = sim2real("story", "--quick", "--output", parent)
    assert code == 0, text
    return text


@pytest.fixture(scope="module")
def folder(parent, output):
    [made] = parent.iterdir()
    return made


def read_json(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


def test_the_models_error_falls_by_four_fifths_and_the_tasks_by_half(folder):
    record = read_json(folder, "story")
    model_before, model_after = record["model"]
    task_before, task_after = record["task"]
    assert record["passed"] is True
    assert model_after <= 0.2 * model_before
    assert task_after <= 0.5 * task_before
    assert task_after < 0.01 < task_before  # m, the task's tolerance


def test_each_step_is_a_real_command(output):
    commands = re.findall(r"^  \$ sim2real (\w+)", output, re.MULTILINE)
    recording = ["excite", "rollout"] * 2
    assert commands == [*recording, "gap", "identify", "randomize", "train", "check", "stress", "drill"]


def test_gap_ranks_the_hidden_gripper_first(folder):
    assert read_json(folder, "gap")["causes"][0]["mechanism"] == "mass"


def test_the_twin_has_the_hidden_mass_and_the_large_joints_gains(folder):
    twin = load_calibration(folder / "twin.yaml")
    truth = perturbed_arm(seed=0)
    assert twin.bodies["wrist_3_link"].mass == pytest.approx(truth.bodies["wrist_3_link"].mass, rel=0.1)
    for name in ("shoulder_pan", "shoulder_lift", "elbow"):
        assert twin.joints[name].gain == pytest.approx(truth.joints[name].gain, rel=0.1)


def test_training_makes_every_held_out_robot_pass(folder):
    scores = read_json(folder, "train")
    assert scores["before"]["success"] == 0
    assert scores["after"]["success"] == 1


def test_the_trained_policy_passes_each_gate_and_its_ledger_passes_an_audit(folder, output):
    assert re.findall(r"2 (\w+) runs passed", output) == ["shadow", "tethered", "powered"]
    code, text = sim2real("audit", folder / "home")
    assert code == 0, text


def test_the_story_leaves_its_three_pages(folder):
    assert sorted(page.name for page in folder.glob("*.html")) == ["gap.html", "stress.html", "twin.html"]

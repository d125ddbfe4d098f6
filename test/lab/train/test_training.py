"""Bases, the teacher, and an adapter from its training to its log."""

import shutil

import numpy as np
import pytest

pytest.importorskip("sklearn")

from support.studies import arm_rig, command

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.lab.tours.stand_in import StandIn
from sim2real_ros.lab.train.recipe import Recipe
from sim2real_ros.lab.train.teacher import Teacher, penalized
from sim2real_ros.lab.train.training import Score, Training, train
from sim2real_ros.lab.trials.cases import Case
from sim2real_ros.record.reader import read_run
from sim2real_ros.sim.rollout import rollout

pytestmark = pytest.mark.xdist_group("training")
GOAL = (0.45, 0.1, 0.35)


@pytest.fixture(scope="module")
def adapter(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    result = train(arm_rig(3.2), Recipe(latent=6, rounds=2, episodes=16, epochs=16, trials=6), folder)
    assert result.after.error < result.before.error / 2
    assert result.after.missing_effort < result.before.missing_effort
    return folder / "deployment.yaml"


def test_after_a_payload_swap_the_latent_moves_and_tracking_recovers(adapter, tmp_path, capsys):
    case = Case(0, (), {"payload_swap.tool": 0.8})
    base = arm_rig(4.0, goal=GOAL).run(case)
    adapted = arm_rig(4.0, adapter, GOAL).run(case, tmp_path / "run.mcap")
    assert (base.passed, adapted.passed) == (False, True)
    assert adapted.error < base.error / 2

    log = read_run(tmp_path / "run.mcap").policy
    latent = log["part.adaptation.latent"]
    residual = log["part.residual"]
    before = latent[75:95]
    after = latent[175:195]
    assert np.linalg.norm(after.mean(axis=0) - before.mean(axis=0)) > 5 * np.linalg.norm(before.std(axis=0))
    assert np.abs(latent).max() <= 4
    limit = 0.25 * np.array([60, 80, 50, 15, 15, 10]) / [200, 300, 200, 60, 40, 20]
    assert (np.abs(residual) <= limit * 1.001).all()
    assert (np.abs(np.diff(residual, axis=0)) <= limit * 0.2 * 1.001).all()
    assert log["part.base.position"] + residual == pytest.approx(log["requested.position"], abs=1e-12)
    assert command(capsys, "replay", tmp_path / "run.mcap", "--json")[1]["identical"]


def test_the_exported_networks_match_the_trainers_samples_until_the_contract_is_changed(
    adapter, tmp_path, capsys
):
    copy = shutil.copytree(adapter.parent, tmp_path / "moved") / adapter.name
    assert command(capsys, "check", copy, "--home", tmp_path)[0] == 0
    copy.write_text(copy.read_text().replace("bound: 4.0", "bound: 0.1"))
    code, text = command(capsys, "check", copy, "--home", tmp_path)
    assert (code, "The residual's input" in text) == (1, True), text


def test_the_teacher_finds_the_torque_that_carries_a_payload(adapter):
    rig = arm_rig(3.0, adapter, GOAL)
    loop = rig.episode(Case(0, (), {"payload.tool": 1.0, "observation_delay": 0.0}))
    missing = Teacher(rig.study.deployment).watch(loop, None, None)["missing"][-20:-2].mean(axis=0)
    height = rig.study.deployment.task_chain().point
    pose = loop.robot.physics.position
    slopes = [(height(pose + step)[2] - height(pose - step)[2]) / 2e-5 for step in 1e-5 * np.eye(6)]
    assert missing == pytest.approx(9.81 * np.array(slopes), abs=0.1)  # of up to 4.5 N·m


def test_the_penalties_shrink_and_smooth_the_labels():
    assert penalized(np.ones((3, 1)), 1.0, 5.0) == pytest.approx(0.5)
    assert penalized(np.array([[0.0], [3.0]]), 0.0, 1.0).ravel() == pytest.approx([1, 2])


@pytest.mark.parametrize(
    ("after", "helps"), [((0.5, 0.01), True), ((0.4, 0.01), False), ((0.9, 0.03), False)]
)
def test_a_residual_helps_only_with_less_error_and_no_more_failures(after, helps):
    assert Training(Score(0.5, 0.02, 0.1), Score(*after, 0.05), 100).helps is helps


def test_the_command_trains_an_effort_residual_on_a_pd_base(capsys, tmp_path):
    assert command(capsys, "base", ARM, "-o", tmp_path / "pd")[0] == 0
    (tmp_path / "r.yaml").write_text("{version: 1, ranges: {payload.tool: {low: 0.9, high: 1.1}}}")
    words = ["--type=effort", "--rounds=2", "--episodes=8", "--trials=4", "--seconds=2", "--json"]
    words += ["--ranges", tmp_path / "r.yaml", "--home", tmp_path, "-o", tmp_path / "out"]
    code, found = command(capsys, "train", "residual", tmp_path / "pd/deployment.yaml", *words)
    assert code == 0
    assert found["after"]["missing_effort"] < found["before"]["missing_effort"] / 2
    assert load_deployment(found["deployment"]).settings.policy.residual.type == "effort"
    assert "already exists" in command(capsys, "train", "residual", ARM, *words[:4], *words[6:])[1]


@pytest.mark.parametrize(("flags", "least", "most"), [([], 0, 1e-3), (["--no-gravity"], 0.02, 0.1)])
def test_a_pd_base_sags_only_without_its_gravity_compensation(capsys, tmp_path, flags, least, most):
    assert command(capsys, "base", ARM, "-o", tmp_path, *flags)[0] == 0
    goal = (0.2, 0.6, 1.1, 0.7, 0.1, -0.2)
    loop = arm_rig(2.0, tmp_path / "deployment.yaml", goal).episode(Case(0, ()))
    while not loop.over:
        loop.tick()
    assert loop.stops == []
    assert least <= np.abs(loop.robot.physics.position - goal).max() < most


def test_a_trajectory_base_follows_its_log_and_refuses_one_that_leaves_the_range(capsys, tmp_path):
    joints = load_deployment(ARM).joints
    pose = np.array([0, 0.4, 1.3, 0.8, 0, 0])
    for name, start in (("fine", pose), ("far", pose + 2)):
        rows = [",".join(map(str, [time, *(start + 0.2 * time)])) for time in np.linspace(0, 1, 51)]
        header = ",".join(["time", *(f"{joint}.position" for joint in joints)])
        (tmp_path / f"{name}.csv").write_text("\n".join([header, *rows]))
    code, text = command(capsys, "base", ARM, "--trajectory", tmp_path / "far.csv", "-o", tmp_path / "far")
    assert (code, "shoulder_lift" in text, "leaves its range" in text) == (2, True, True), text
    assert (
        command(capsys, "base", ARM, "--trajectory", tmp_path / "fine.csv", "-o", tmp_path / "fine")[0] == 0
    )
    loop = arm_rig(6.0, tmp_path / "fine/deployment.yaml").episode(Case(0, ()))
    while not loop.over:
        loop.tick()
    assert loop.robot.physics.position == pytest.approx(pose + 0.2, abs=1e-3)


def test_the_stand_ins_parameters_exist_only_while_it_runs(tmp_path):
    with StandIn(tmp_path, 0).running(ARM, "base") as file:
        perturbed = rollout(load_deployment(file), 2.0, GOAL).final_goal_error
    assert perturbed > 0.01 > rollout(load_deployment(ARM), 2.0, GOAL).final_goal_error
    assert [path.name for path in tmp_path.iterdir()] == ["base.yaml"]
    assert "coulomb_friction" not in file.read_text()

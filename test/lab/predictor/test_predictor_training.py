"""`train predictor`, and the way of its deployment through the other commands."""

import json
import shutil

import numpy as np
import pytest
import yaml
from support.command_line import go1_arguments
from support.quadruped_files import quadruped_file
from support.studies import command

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.deployment.policies import load_policies
from sim2real_ros.gates.verdict import judge
from sim2real_ros.lab.predictor.contract import PredictorRecipe
from sim2real_ros.lab.predictor.training import train_predictor
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.lab.stress.selection import choose_axes
from sim2real_ros.lab.trials.cases import Case, CaseRunner, Study
from sim2real_ros.record.reader import read_run
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep

pytestmark = pytest.mark.xdist_group("predictor")
GOAL = (0.4, 0.0, 0.0)
BRIEFLY = ("--episodes", 3, "--seconds", 1, "--trials", 5)


def runner_of(deployment, seconds):
    return CaseRunner(Study(deployment, derive_ranges(deployment), seconds, GOAL))


def with_twin(folder, delay):
    joints = load_deployment(quadruped_file(folder)).joints
    twin = {"version": 1, "joints": {joint: {"delay": delay} for joint in joints}}
    return quadruped_file(folder, simulation={"calibration": twin})


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The bundled quadruped, whose twin has 10 ms of its own, with a predictor for 40 ms."""
    folder = tmp_path_factory.mktemp("predictor")
    base = runner_of(load_deployment(with_twin(folder, 0.01)), 2.0)
    train_predictor(base, PredictorRecipe(0.04, episodes=21, trials=1), folder / "trained", keep=True)
    return folder / "trained/deployment.yaml"


def late_run(trained, log, observation=0.0, command=0.0):
    deployment = load_deployment(trained)
    fixed = {"observation_delay": observation} | {
        f"delay.{joint}": 0.01 + command for joint in deployment.joints
    }
    assert runner_of(deployment, 2.5).run(Case(0, (), fixed), log).passed
    return read_run(log)


def test_the_record_shows_that_the_prediction_is_nearer_the_truth_than_the_late_state(trained):
    record = json.loads(trained.with_name("training.json").read_text())
    error = record["error"]
    assert (record["version"], record["kind"], record["recipe"]["delay"]) == (1, "predictor", 0.04)
    assert (record["delayed"]["delay"], record["undelayed"]["delay"]) == (0.04, 0.01)
    assert error["predicted"]["position"] < 0.7 * error["late"]["position"]
    assert error["delay"] < 0.01


@pytest.mark.parametrize("where", ["observation", "command"])
def test_it_infers_the_whole_delay_wherever_that_is_and_the_run_replays(trained, tmp_path, capsys, where):
    log = late_run(trained, tmp_path / "run.mcap", **{where: 0.02})
    verdict = judge(log)
    assert np.nanmedian(log.policy["part.predictor.delay"]) == pytest.approx(0.03, abs=0.006)
    assert verdict.latency == pytest.approx(0.02, abs=0.006)
    assert [failure for failure in verdict.failures if "delay" in failure] == []
    assert command(capsys, "replay", log.path, "--json")[1]["identical"]


def test_a_run_with_more_delay_than_it_was_trained_for_fails_though_no_stamp_shows_it(trained, tmp_path):
    failures = judge(late_run(trained, tmp_path / "run.mcap", command=0.05)).failures
    assert [text.partition(":")[0] for text in failures if "delay" in text] == [
        "delay that the predictor inferred"
    ]


def test_check_fails_once_the_twin_is_slower_than_the_predictor_covers(trained, tmp_path, capsys):
    copy = shutil.copytree(trained.parent, tmp_path / "moved") / trained.name
    assert command(capsys, "check", copy, "--home", tmp_path)[0] == 0
    settings = yaml.safe_load(copy.read_text())
    settings["simulation"]["calibration"]["joints"]["FL_calf_joint"]["delay"] = 0.05
    copy.write_text(yaml.safe_dump(settings, sort_keys=False))
    code, text = command(capsys, "check", copy, "--home", tmp_path)
    assert code == 1
    assert "take 50 ms, and the predictor was trained for up to 40 ms" in text


def test_an_archive_replays_without_the_predictors_folder(trained, tmp_path, capsys):
    copy = shutil.copytree(trained.parent, tmp_path / "gone") / trained.name
    log = copy.with_name("run.mcap")
    assert command(capsys, "rollout", copy, "--goal", "0.4,0,0", "--seconds", 0.5, "--log", log)[0] == 0
    packed = tmp_path / "all.zip"
    assert command(capsys, "archive", "pack", copy, "--home", copy.parent, "--add", log, "-o", packed)[0] == 0
    shutil.rmtree(copy.parent)
    code, text = command(capsys, "archive", "replay", packed)
    assert code == 0, text


def test_stress_sweeps_to_twice_a_predictors_delay_or_as_far_as_it_is_told(trained):
    def ends(deployment, *more):
        axes = choose_axes(runner_of(deployment, 1.0), ["observation_delay", "command_delay"], *more)
        return [axis.end for axis in axes]

    deployment = load_deployment(trained)
    base = deployment.without_predictor()
    assert ends(base, 0.0) == [0.04, 0.04]
    assert ends(deployment, 0.0) == [0.08, 0.08]
    assert ends(base, 0.0, 0.15) == [0.15, 0.15]
    assert ends(base, 0.1, 0.15) == [0.2, 0.15]


def test_a_delay_past_the_state_timeout_is_swept_and_is_no_stale_state(capsys, tmp_path):
    words = (
        "--axis",
        "observation_delay",
        "--max-delay",
        0.15,
        "--trials",
        1,
        "--seconds",
        0.5,
        "--workers",
        1,
    )
    _, result = command(
        capsys, "stress", "example:quadruped", "--goal", "0,0,0", *words, "--home", tmp_path, "--json"
    )
    assert result["axes"]["observation_delay"]["survived"] == 0.15


def test_after_a_switch_the_predictor_starts_from_the_new_runs_states_alone(trained, tmp_path):
    main = quadruped_file(tmp_path, policies={"late": {"file": str(trained)}})
    deployment = load_deployment(main)
    loop = Lockstep(deployment, logged=True, policies=load_policies(deployment))
    loop.goal = (0.0, 0.0, 0.0)
    assert loop.start(Mode.POWERED)
    loop.wait(0.5)
    assert loop.switch("late", tmp_path / "run.mcap") == []
    loop.goal = GOAL
    loop.wait(2.0)
    assert loop.armed
    loop.finish()
    log = read_run(tmp_path / "run.mcap")
    changed = log.policy["part.predictor.change"].any(axis=1)
    assert changed[:6].tolist() == [False] * 5 + [True]
    assert np.nanmedian(log.policy["part.predictor.delay"]) < 0.006


def test_a_predictor_that_does_not_help_is_not_written(tmp_path, capsys):
    output = tmp_path / "out"
    code, text = command(
        capsys, "train", "predictor", "example:arm", "--delay", 0.004, *BRIEFLY, "-o", output
    )
    assert code == 1
    assert "does not help at 4 ms by more than chance, so nothing is written" in text
    assert list(output.iterdir()) == []


def test_what_cannot_be_trained_is_refused_before_any_run(trained, tmp_path, capsys):
    quadruped = ("predictor", with_twin(tmp_path, 0.03))
    for words, error in [
        (quadruped, "needs --delay"),
        ((*quadruped, "--delay", 0.02), "must cover the 0.03 s"),
        ((*quadruped, "--delay", 0.04, "--inference-time", 0.015), "must cover the 0.045 s"),
        ((*quadruped, "--delay", 0.04, "--trials", 4), "--trials must be at least 5"),
        ((*quadruped, "--delay", 0.04, "--epochs", 3), "takes no --epochs"),
        ((*quadruped, "--delay", 0.04, "-o", trained.parent), "already exists"),
        (("predictor", trained, "--delay", 0.04), "policy.predictor: is there already"),
        (("residual", trained), "policy.predictor: must be trained last"),
        (("residual", "example:arm", "--delay", 0.04), "takes no --delay"),
    ]:
        code, text = command(capsys, "train", "-o", tmp_path / "out", *words)
        assert (code, error in text) == (2, True), text


@pytest.mark.long
def test_the_go1_survives_60_ms_on_its_estimator_and_passes_the_gates(data, tmp_path, capsys):
    pytest.importorskip("rclpy")
    from support.qualifying import qualify_and_approve

    from sim2real_ros.nodes.bringup.processes import Bringup
    from sim2real_ros.nodes.bringup.sandbox import sandbox

    home = ("--home", tmp_path)
    words = (
        *go1_arguments(data),
        "--no-odometry",
        "--delay",
        0.06,
        "--trials",
        8,
        "-o",
        tmp_path / "trained",
    )
    code, result = command(capsys, "train", "predictor", *words, *home, "--json")
    assert (code, result["delayed"]["verdict"]) == (0, "better")
    file = tmp_path / "trained/deployment.yaml"
    assert load_deployment(file).limits.estimator is not None
    axes = ("--axis", "observation_delay", "--axis", "command_delay", "--max-delay", 0.06, "--seconds", 5)
    _, result = command(capsys, "stress", file, "--goal", "0.5,0,0", *axes, *home, "--workers", 1, "--json")
    assert [axis["survived"] for axis in result["axes"].values()] == [0.06, 0.06]
    code, text = command(capsys, "drill", file, *home)
    assert code == 0, text

    with sandbox(Bringup(file, home=tmp_path, lockstep=True)) as box:
        box.operator.heartbeat = True
        qualify_and_approve(box, "tethered")
        qualify_and_approve(box, "powered", attempts=4)
    last_log = max(tmp_path.rglob("*.mcap"), key=lambda path: path.stat().st_mtime)
    assert np.nanmedian(read_run(last_log).policy["part.predictor.delay"]) < 0.006
    assert command(capsys, "replay", last_log, "--json")[1]["identical"]

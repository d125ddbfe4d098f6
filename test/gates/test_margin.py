"""The latency margin, as a rule over runs and stress evidence."""

import shlex
import shutil

import pytest
from support.gate_keeper import POWERED, TETHERED

from sim2real_ros.deployment.fingerprint import Fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.examples import ARM
from sim2real_ros.gates.checks import Check, check_path, write_check
from sim2real_ros.gates.margin import margin_checks, stress_command
from sim2real_ros.policy.terms import PLUGINS_VARIABLE

MARK = Fingerprint({"policy": "a", "backend": "b"})


@pytest.fixture
def storage(tmp_path):
    return Storage.of(tmp_path, "robot", "hardware")


def runs(*latencies):
    return [{"run": number, "latency": latency} for number, latency in enumerate(latencies, 1)]


def swept(storage, survived, failed=None, mark=MARK):
    details = {"survived_delay": survived, "failed_delay": failed}
    write_check(storage.checks, Check("stress", mark.portable, True, "", details))


@pytest.mark.parametrize(("found", "factor"), [(runs(0.0, 1e-9), 2.0), ([], 2.0), (runs(0.02), None)])
def test_lockstep_runs_no_runs_and_a_margin_that_is_off_need_no_evidence(storage, found, factor):
    assert margin_checks(found, factor, MARK, storage) == []


def test_a_measured_latency_with_no_sweep_is_refused_with_the_command_to_run(storage):
    (check,) = margin_checks(runs(0.001, 0.00312), 2.0, MARK, storage)
    assert not check.passed
    assert "run 2 measured 3.12 ms" in check.summary
    assert "sim2real stress DEPLOYMENT --axis observation_delay --latency 0.0032" in check.summary


@pytest.mark.parametrize(("latency", "passed"), [(0.009, True), (0.01, True), (0.0101, False)])
def test_the_policy_must_survive_twice_the_worst_run(storage, latency, passed):
    swept(storage, 0.02, 0.024)
    (check,) = margin_checks(runs(0.001, latency, 0.002), 2.0, MARK, storage)
    assert check.passed is passed
    assert passed or "survives 20 ms and fails at 24 ms. Bring the latency to 10 ms" in check.summary


def test_a_sweep_that_never_failed_covers_only_what_it_tried(storage):
    swept(storage, 0.04)
    (check,) = margin_checks(runs(0.03), 2.0, MARK, storage)
    assert not check.passed
    assert "tested only up to 40 ms" in check.summary


def test_a_policy_that_fails_with_no_delay_has_no_margin(storage):
    swept(storage, None, 0.0)
    (check,) = margin_checks(runs(0.001), 2.0, MARK, storage)
    assert not check.passed
    assert "no delay at all" in check.summary


@pytest.mark.parametrize("survived", ["1", True, [1], -1, float("inf"), float("nan")])
def test_evidence_that_is_no_delay_covers_nothing(storage, survived):
    swept(storage, survived)
    assert not margin_checks(runs(0.001), 2.0, MARK, storage)[0].passed


def test_a_sweep_of_another_policy_covers_nothing(storage):
    swept(storage, 0.04, mark=Fingerprint({"policy": "other"}))
    assert not margin_checks(runs(0.001), 2.0, MARK, storage)[0].passed


def test_damaged_evidence_is_named(storage):
    swept(storage, 0.04)
    check_path(storage.checks, "stress", MARK.portable).write_text("{")
    (check,) = margin_checks(runs(0.001), 2.0, MARK, storage)
    assert not check.passed
    assert "is not JSON" in check.summary


def test_a_run_whose_latency_is_unknown_is_refused(storage):
    swept(storage, 0.04)
    (check,) = margin_checks(runs(0.0, None), 2.0, MARK, storage)
    assert (check.passed, check.summary) == (False, "run 2 has no measured latency.")


@pytest.mark.parametrize("backend", ["mujoco", "hardware"])
def test_the_suggested_command_names_the_deployment_and_the_home(storage, tmp_path, monkeypatch, backend):
    monkeypatch.delenv(PLUGINS_VARIABLE, raising=False)
    command = stress_command(load_deployment(ARM, backend=backend), storage)
    assert shlex.split(command) == ["sim2real", "stress", str(ARM.resolve()), "--home", str(tmp_path)]


def test_the_suggested_command_repeats_all_that_replaced_the_files_own(storage, tmp_path, monkeypatch):
    folder = shutil.copytree(ARM.parent, tmp_path / "a b")
    policy = folder / "policy.onnx"
    robot = folder / "arm.urdf"
    plugin = folder / "terms.py"
    deployment = load_deployment(ARM, policy, robot, "gazebo")
    monkeypatch.setenv(PLUGINS_VARIABLE, str(plugin))
    flags = [
        "--policy",
        policy,
        "--robot",
        robot,
        "--plugin",
        plugin,
        "--home",
        tmp_path,
        "--backend",
        "gazebo",
    ]
    assert shlex.split(stress_command(deployment, storage))[3:] == list(map(str, flags))


def test_a_latency_of_ten_microseconds_is_the_most_that_counts_as_none(storage):
    assert [len(margin_checks(runs(latency), 2.0, MARK, storage)) for latency in (1e-5, 1.1e-5)] == [0, 1]


@pytest.mark.parametrize(
    ("delays", "finding"),
    [
        (None, "That has not been tested. Run `{}`."),
        ((None, 0.004), "That has not been tested. Run `{}`."),
        ((0.0, None), "It was tested only up to 0 ms. Run `{}`."),
        ((0.0, 0.004), "It survives 0 ms and fails at 4 ms. Bring the latency to 0 ms or less, or train"),
    ],
)
def test_a_refusal_says_just_what_is_known(storage, delays, finding):
    if delays:
        swept(storage, *delays)
    (check,) = margin_checks(runs(0.499), 2.0, MARK, storage, "stress")
    said = check.summary.removesuffix(" the policy with more delay.")
    demand = "run 1 measured 499 ms from sensor to command, so the policy must survive 998 ms."
    assert said == f"{demand} {finding.format('stress --axis observation_delay --latency 0.499')}"


def test_each_promotion_needs_the_margin_and_the_last_gate_does_not_ask(desk):
    for mode in (TETHERED, POWERED):
        desk.run(latency=0.01), desk.run(latency=0.001)
        assert "latency margin: run" in desk.approve().text
        desk.promote(mode)
    desk.run(latency=0.01)
    assert desk.keeper.review().checks == []

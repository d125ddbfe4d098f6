"""Boundaries, their replay, and what the gates make of them."""

import dataclasses
import functools
import re
import shlex

import numpy as np
import pytest
from support.command_line import go1_arguments
from support.studies import arm_rig, command
from support.trainers import import_real

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.checks import Check, write_check
from sim2real_ros.gates.keeper import Keeper
from sim2real_ros.gates.outcome import outcome
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.randomize.latency import measured_latency
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.lab.stress.axes import StressAxis, stress_axes
from sim2real_ros.lab.stress.boundaries import stress
from sim2real_ros.lab.trials.batches import Batches
from sim2real_ros.lab.trials.cases import Case, CaseResult, CaseRunner, Study
from sim2real_ros.lab.trials.episode import RandomizedRun
from sim2real_ros.record.reader import read_run
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep_logs import LockstepLogs

WALK = ("--goal", "0.5,0,0", "--seconds", 5, "--workers", 1)


def shadow_runs(deployment, home, latency):
    """The gate keeper, after real shadow runs whose readings each came `latency` late."""
    storage = Storage.of(home, "go1", "mujoco")
    mark = fingerprint(deployment)
    keeper = Keeper(deployment.settings.gates, mark, storage, lambda: 1000.0)
    rig = CaseRunner(Study(deployment, derive_ranges(deployment), 2.1, (0.5, 0, 0)))
    write_check(storage.checks, Check("drill", mark.portable, True, "not the subject here"))
    keeper.update_ledger()

    def open_gated(logs, path, deployment, lease, physics):
        LockstepLogs.open(logs, path, deployment, dataclasses.replace(lease, ledger=started["hash"]), physics)

    class Gated(RandomizedRun):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.logs.open = functools.partial(open_gated, self.logs)

    for run in range(1, deployment.settings.gates.runs + 1):
        started = keeper.record({"kind": "run_started", "run": run, "mode": "shadow", "operator": "a tester"})
        log = storage.log(run, "shadow")
        log.parent.mkdir(parents=True, exist_ok=True)
        loop = rig.episode(Case(run, (), {"observation_delay": latency}), Gated, log, Mode.SHADOW)
        while not loop.over:
            loop.tick()
        loop.finish()
        assert keeper.record({"kind": "run_finished", **outcome(started, storage)})["failures"] == []
    return keeper


@pytest.mark.parametrize(("latency", "cleared"), [(0.02, False), (0.008, True)])
def test_the_go1_walks_at_20_ms_and_falls_at_40_so_the_gate_refuses_a_20_ms_link(
    capsys, tmp_path, data, latency, cleared
):
    words = go1_arguments(data)
    deployment = load_deployment(*words[::2])
    keeper = shadow_runs(deployment, tmp_path, latency)
    assert measured_latency(deployment, tmp_path) == pytest.approx(latency)
    assert "That has not been tested. Run `sim2real stress" in keeper.review().unmet[0]

    code, found = command(
        capsys, "stress", *words, *WALK, "--axis=observation_delay", "--home", tmp_path, "--json"
    )
    axis = found["axes"]["observation_delay"]
    assert 0.02 <= found["boundaries"]["observation_delay"] < 0.04
    assert axis["failed"] - axis["survived"] == pytest.approx(0.004)  # one physics step
    assert all(run["failure"] for run in axis["runs"] if run["value"] == 0.04)
    assert (code, found["margin_met"]) == (int(not cleared), cleared)
    assert axis["measured"] == pytest.approx(latency)

    reply = keeper.approve(Mode.TETHERED, "a tester", keeper.review().evidence)
    assert reply.ok is cleared, reply.text
    if not cleared:
        assert "20 ms from sensor to command, so the policy must survive 40 ms. It survives 2" in reply.text
        assert "Bring the latency to" in reply.text


def test_the_go1_is_on_its_feet_at_20_ms_and_tips_over_at_40(capsys, tmp_path, data):
    words = ["stress", *go1_arguments(data), *WALK, "--home", tmp_path, "--json", "--replay", 0]
    walks, falls = (command(capsys, *words, "--axis=observation_delay", "--value", x) for x in (0.02, 0.04))
    assert (walks[0], walks[1]["seconds"]) == (0, 5.0)
    assert (falls[0], falls[1]["seconds"] < 5) == (1, True)


def test_each_failure_comes_with_a_command_that_replays_it_into_a_log(capsys, tmp_path):
    words = ["--axis=payload", "--draws=3", "--trials=1", "--seconds=2", "--workers=1", "--home", tmp_path]
    code, found = command(capsys, "stress", "example:arm", *words, "--html", tmp_path / "s.html", "--json")
    assert (code, found["success"]["draws"]) == (0, 3)
    page = (tmp_path / "s.html").read_text()
    assert "Replay a failure" in page
    assert "banner doubtful" in page  # the command passes, but some robots failed
    assert "Swept, one at a time: payload 0 to" in page
    for name in ("payload", None):
        failure = next(f for f in found["failures"] if f["axis"] == name)
        log = tmp_path / f"{name}.mcap"
        code, again = command(capsys, *shlex.split(failure["replay"])[1:], "--log", log, "--json")
        assert (code, again["error"], again["failure"]) == (1, failure["error"], failure["failure"])
        assert command(capsys, "replay", log, "--json")[1]["identical"]


def test_a_short_sweep_is_no_evidence_and_too_few_successes_fail(capsys, tmp_path):
    words = ["--axis=observation_delay", "--trials=1", "--seconds=2", "--draws=3", "--min-success=1"]
    code, text = command(capsys, "stress", "example:arm", *words, "--workers=1", "--home", tmp_path)
    assert (code, list(tmp_path.rglob("*.json"))) == (1, [])
    assert "no evidence for the gates" in text
    assert "of the randomized models pass, under 100%" in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--axis delay", "is not an axis of this robot"),
        ("--mode shadow", "Nothing moves in shadow"),
        ("--value 1", "name it with --replay"),
        ("--replay 0 --axis payload", "one --axis with its --value"),
        ("--replay 0 --axis payload --value -1", "which no robot has"),
        ("--axis none --draws 0", "need --draws above 0"),
        ("--frame toool", "Did you mean 'tool'"),
        ("--ranges r.yaml --payload 1", "settles the payload already"),
    ],
)
def test_bad_arguments_are_named(capsys, tmp_path, words, message):
    code, text = command(capsys, "stress", "example:arm", "--home", tmp_path, *words.split())
    assert (code, message in text) == (2, True), text


class Cliffs:
    """Batches whose robot fails beyond a known value of each key, and with seed 1 a step sooner."""

    def __init__(self, **cliffs):
        self.cliffs = cliffs

    def run(self, cases, title):
        over = [any(x + case.seed > self.cliffs[key] for key, x in case.fixed.items()) for case in cases]
        return [CaseResult(1.0, 0.0, "fell" * failed) for failed in over]


def test_the_search_finds_each_cliff_to_one_step_for_the_worst_seed_and_ranks_them():
    axes = [StressAxis(name, "", "", 0, 40, 1, {name: (0.0, 1.0)}, None, 10) for name in "abcd"]
    found = stress(Cliffs(a=99, b=20, c=5, d=-1), axes, trials=2, draws=0).sweeps
    assert {name: sweep.boundary for name, sweep in found.items()} == {"a": None, "b": 19, "c": 4, "d": 0}
    assert [(name, sweep.sensitivity) for name, sweep in found.items()] == [
        ("d", np.inf), ("c", 2.0), ("b", 0.5), ("a", 0.0),
    ]  # fmt: skip


def test_axes_that_start_at_the_nominal_robot_share_its_run_and_find_the_same(monkeypatch):
    rig = arm_rig(0.3)
    names = ("observation_delay", "weak_motors", "mass", "backlash", "payload_swap")
    axes = [
        dataclasses.replace(axis, end=axis.start) for name, axis in stress_axes(rig).items() if name in names
    ]
    runs = []
    run = rig.run
    monkeypatch.setattr(rig, "run", lambda case: runs.append(case) or run(case))
    apart = stress(Batches(rig), axes, trials=1, draws=0)
    assert len(runs) == 5
    runs.clear()
    nominal = rig.twin.values | rig.study.randomization.nominal
    assert stress(Batches(rig), axes, trials=1, draws=0, nominal_values=nominal) == apart
    assert len(runs) == 2  # the delay's axis starts at none, and this robot has 5 ms


def test_every_axis_changes_the_run(data):
    deployment = load_deployment(*go1_arguments(data)[::2])
    rig = CaseRunner(Study(deployment, derive_ranges(deployment), 2.4, (0.5, 0, 0)))
    axes = stress_axes(rig)
    nominal = rig.run(Case(0, ()))
    assert {"observation_delay", "action_hold", "dropout", "push", "payload_swap", "friction_swap"} < set(
        axes
    )
    for name, axis in axes.items():
        assert rig.run(Case(0, (), axis.values(axis.at(axis.count)))) != nominal, name


@pytest.mark.parametrize("delay", [0.0, 0.006, 0.03])
def test_a_reading_is_as_old_as_the_delay(tmp_path, delay):
    arm_rig(0.5).run(Case(0, (), {"observation_delay": delay}), tmp_path / "run.mcap")
    cycles = read_run(tmp_path / "run.mcap").policy
    assert cycles.column("time") - cycles["state.stamp"][:, 0] == pytest.approx(delay, abs=1e-9)


def test_a_payload_is_swapped_at_half_time():
    loop = arm_rig(1.0).episode(Case(0, (), {"payload.tool": 0.5, "payload_swap.tool": 0.25}))
    masses = []
    while not loop.over:
        loop.tick()
        masses.append(loop.robot.physics.mass)
    half = len(masses) // 2
    assert masses == pytest.approx([10.0] * half + [10.25] * half)  # the URDF's links add up to 9.5 kg


@pytest.mark.parametrize(("goal", "kept"), [("0,0,0", 0), ("0.2,0.1,0", 0), ("0,0,-0.3", 1)])
def test_a_sweep_of_a_robot_that_hardly_moves_is_no_evidence(capsys, tmp_path, data, goal, kept):
    words = [*go1_arguments(data), "--axis=observation_delay", "--seconds=5", "--workers=1"]
    text = command(capsys, "stress", *words, f"--goal={goal}", "--home", tmp_path)[1]
    assert (len(list(tmp_path.rglob("stress-*.json"))), "no evidence" in text) == (kept, not kept)


def test_with_no_axis_a_failing_nominal_robot_still_fails_and_a_clipped_goal_is_named(capsys, tmp_path):
    words = ["--axis=none", "--draws=1", "--seconds=0.5", "--goal=400,200,400", "--workers=1"]
    code, text = command(capsys, "stress", "example:arm", *words, "--home", tmp_path)
    assert (code, "The nominal robot fails already" in text) == (1, True)
    assert "so 0.55,0.3,0.5 was used" in text
    assert "so 0.55,0.3,0.5 was used" in command(capsys, "rollout", "example:arm", *words[2:4])[1]


def test_an_imported_pose_goal_is_drawn_with_its_trained_orientation(data, tmp_path):
    deployment = import_real(data, "ur10", tmp_path)
    rig = CaseRunner(Study(deployment, derive_ranges(deployment), 4.0))
    assert rig.run(Case(0, ())).error < 0.03
    assert rig.episode(Case(0, ())).goal[3:] == pytest.approx([0.5**0.5, 0, 0.5**0.5, 0])  # pitched by 90°
    bare = load_deployment(deployment.path, text=re.sub(r",\s+rpy: \[.*?\]", "", deployment.text))
    with pytest.raises(InputError, match="needs min, max and rpy"):
        CaseRunner(Study(bare, derive_ranges(bare))).run(Case(0))

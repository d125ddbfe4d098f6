import dataclasses
import functools
import shutil

import pytest

from sim2real_ros.cli import main
from sim2real_ros.control.lease import Lease
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.examples import ARM
from sim2real_ros.gates.ledger import Ledger
from sim2real_ros.gates.review import review
from sim2real_ros.gates.standing import Standing
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.gap.figures import gap_figures
from sim2real_ros.lab.gap.gate_check import GapCheck
from sim2real_ros.logs import read_recording
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.rollout import run_once


class Bench:
    """The arm, asked for a gap check before powered runs. Its "hardware" is the simulator by that name."""

    def __init__(self, folder, targets="{}"):
        self.home = folder / "home"
        self.file = shutil.copytree(ARM.parent, folder / "arm") / ARM.name
        gates = (
            f"gates:\n  checks: {{powered: [gap]}}\n  evidence: {{tethered_task: false}}\n  gap: {targets}"
        )
        self.file.write_text(ARM.read_text().replace("gates:", gates))

    def run(self, backend, mode=Mode.TETHERED, text=None):
        robot = SimulatedRobot(load_deployment(self.file, text=text))
        loop = Lockstep(dataclasses.replace(load_deployment(self.file), backend=backend), robot, logged=True)
        log = Storage.of(self.home, "arm", backend).log(1, mode.label)
        run_once(loop, 2.2, None, mode, log)
        return log

    def check(self, log, *flags):
        return main(
            ["gap", str(log), "--deployment", str(self.file), "--check", "--home", str(self.home), *flags]
        )

    def record(self, log):
        """The check of a run whose replay is perfect."""
        deployment = load_deployment(self.file)
        run = read_recording(log)
        figures = gap_figures(run, run, deployment.robot, targets=deployment.settings.gates.gap)
        return GapCheck.of(deployment, log, self.home).record(figures)

    def objections(self, backend):
        deployment = load_deployment(self.file, backend=backend)
        standing = Standing()
        standing.progress.clearance = Mode.TETHERED
        storage = Storage.of(self.home, "arm", backend)
        found = review(standing, deployment.settings.gates, fingerprint(deployment), storage, [])
        return " ".join(reason for reason in found.unmet if reason.startswith("gap"))


def test_a_gap_met_in_simulation_does_not_clear_hardware(tmp_path):
    bench = Bench(tmp_path)
    assert "not run" in bench.objections("mujoco")
    assert bench.check(bench.run("mujoco")) == 0
    assert bench.objections("mujoco") == ""
    assert "not run" in bench.objections("hardware")


def test_a_missed_or_unmeasured_target_bars_the_gate(tmp_path):
    bench = Bench(tmp_path)
    floats = bench.file.read_text().replace("simulation:", "simulation:\n  gravity_compensation: true")
    assert bench.check(bench.run("hardware", text=floats)) == 1
    objections = bench.objections("hardware")
    assert "final_positioning is" in objections
    assert "success_gap was not measured" in objections


@pytest.mark.parametrize(
    "flags", [["--target", "timing_difference=1"], ["--end", "1"], ["--kp", "9"], ["--rename", "a=b"]]
)
def test_the_check_cannot_be_eased_by_flags(tmp_path, capsys, flags):
    assert Bench(tmp_path).check("any.mcap", *flags) == 2
    assert "by its deployment alone" in capsys.readouterr().err


def test_only_a_driven_run_of_this_deployment_is_evidence(tmp_path, capsys):
    bench = Bench(tmp_path)
    log = bench.run("mujoco", Mode.SHADOW)
    assert bench.check(log) == 2
    assert "a shadow run" in capsys.readouterr().err
    bench.file.write_text(bench.file.read_text().replace("gap: {}", "gap: {final_positioning: 1}"))
    assert bench.check(log) == 2
    assert "These differ: gates" in capsys.readouterr().err


def test_a_success_gap_names_the_logs_that_are_too_damaged_to_count(tmp_path, capsys):
    bench = Bench(tmp_path, "{success_gap: 0.1}")
    log = bench.run("mujoco")
    data = log.read_bytes()
    for run, size in ((2, 200), (3, data.index(b"zstd"))):
        log.with_name(f"run-00000{run}-tethered.mcap").write_bytes(data[:size])
    bench.check(log)
    assert "leaves out 2 damaged log(s)" in capsys.readouterr().err


def test_a_run_that_misses_its_task_counts_as_a_failure_without_a_ledger(tmp_path, capsys):
    bench = Bench(tmp_path, "{success_gap: 0.1}")
    text = bench.file.read_text().replace("  evidence: {tethered_task: false}\n", "")
    bench.file.write_text(text.replace("tolerance: 0.01", "tolerance: 0.05"))
    floats = bench.file.read_text().replace("simulation:", "simulation:\n  payloads: {tool: 3}")
    missed = bench.run("hardware", text=floats)
    assert bench.check(missed) == 2
    assert "is no evidence for a gate: distance from the goal" in capsys.readouterr().err
    missed.rename(missed.with_name("run-000002-tethered.mcap"))
    bench.run("mujoco")
    assert "success_gap is 0.5," in bench.record(bench.run("hardware")).summary


def test_runs_that_nobody_judged_give_no_success_gap_until_the_ledger_has_their_judgement(
    tmp_path, monkeypatch
):
    bench = Bench(tmp_path, "{success_gap: 0.1}")
    text = bench.file.read_text().replace("  evidence: {tethered_task: false}\n", "")
    bench.file.write_text(text.replace("{type: reach, frame: tool, tolerance: 0.01}", "{type: operator}"))
    finished = {"mode": "tethered", "passed": False, "trip": "", "failures": [], "log": "", "log_sha256": ""}
    signed = {"operator": "ann", "note": ""}
    ledgers = {}
    logs = {}
    for backend in ("mujoco", "hardware"):
        ledgers[backend] = Ledger(Storage.of(bench.home, "arm", backend).ledger, 0.0)
        started = ledgers[backend].append("run_started", 0.0, run=1, mode="tethered", operator="ann")
        monkeypatch.setattr(
            "sim2real_ros.sim.lockstep.Lease", functools.partial(Lease, ledger=started["hash"])
        )
        logs[backend] = bench.run(backend)
        ledgers[backend].append("run_finished", 1.0, run=1, **finished)
    with pytest.raises(InputError, match="no one has judged it"):
        bench.record(logs["hardware"])
    ledgers["hardware"].append("judgement", 2.0, run=1, success=True, **signed)
    assert "success_gap was not measured (1 run(s) wait for" in bench.record(logs["hardware"]).summary
    ledgers["mujoco"].append("judgement", 2.0, run=1, success=True, **signed)
    assert bench.record(logs["hardware"]).passed
    ledgers["hardware"].append("judgement", 3.0, run=1, success=False, **signed)
    with pytest.raises(InputError, match="an operator judged it a failure"):
        bench.record(logs["hardware"])
    for ledger in ledgers.values():
        ledger.close()


def test_a_guessed_end_effector_bars_the_gate(tmp_path):
    bench = Bench(tmp_path, "{success_gap: null}")
    urdf = bench.file.with_name("arm.urdf")
    urdf.write_text(urdf.read_text().replace('"tool"', '"camera"'))
    text = bench.file.read_text().replace("  task: {type: reach, frame: tool, tolerance: 0.01}", "")
    bench.file.write_text(text.replace("frame: tool", "frame: camera"))
    check = bench.record(bench.run("mujoco"))
    assert not check.passed
    assert "end_effector_rmse was not judged (camera: the frame is a guess" in check.summary

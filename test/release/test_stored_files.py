"""What release 5c1e1dc stored still opens, audits and replays. README.md says what each file is."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from mcap.stream_reader import StreamReader

from sim2real_ros.cli import main
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.audit import audit
from sim2real_ros.gates.checks import read_check
from sim2real_ros.gates.keeper import Keeper
from sim2real_ros.gates.verdict import judge
from sim2real_ros.lab.export.episodes import read_episode
from sim2real_ros.lab.randomize.randomization import load_randomization
from sim2real_ros.lab.trials.batches import _read_finished
from sim2real_ros.logs import read_recording
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay
from sim2real_ros.robot.calibration import load_calibration
from sim2real_ros.safety.authority import Mode

FILES = Path(__file__).parent / "5c1e1dc"
MADE_IN = "/srv/robot"

# As the release computed them: on MuJoCo, and on hardware.
FINGERPRINTS = {
    "arm/deployment.yaml": ("4f3bbda9639771c2", "b7d15734a16b4940"),
    "arm/forward_controller.yaml": ("39125b60a78d031b", "0e96ef2cb1084b8b"),
    "arm/gated.yaml": ("a6118e921a1c9d49", "f2fa70d1968124a4"),
    "arm/margin.yaml": ("be3cde03e2eb013a", "496c32a80d9f2f69"),
    "arm/unitree_hg.yaml": ("4e066955199e809d", "c0d0f32dadd265be"),
    "excitation/deployment.yaml": ("3bda1facedfe589f", "fce201715d3319ef"),
    "pendulum/base.yaml": ("310b79fcef56bbfd", "1e5158b6d54bb2c0"),
    "pendulum/gated.yaml": ("906ee083e04bc178", "a39c24770357dddd"),
    "pendulum/stand_in.yaml": ("2e0bc173d87d800a", "1e5158b6d54bb2c0"),
    "pendulum/velocity.yaml": ("b9c12334c5e8ed17", "1602cab5315d6b60"),
    "pendulum/wide.yaml": ("e4710e028769efc5", "32824c920635aecb"),
    "sled/deployment.yaml": ("41357215ad289600", "e279efcbf3315c2c"),
    "trained/deployment.yaml": ("54fbd6999393156d", "3570eabcd9fa24a7"),
}
ESTOP_LOG = "home/arm/mujoco/logs/run-000004-powered.mcap"
# The policy's cycles and the supervisor's steps in each.
LOGS = {
    "home/arm/mujoco/logs/run-000001-shadow.mcap": (25, 56),
    "home/arm/mujoco/logs/run-000002-tethered.mcap": (30, 61),
    "home/arm/mujoco/logs/run-000003-powered.mcap": (45, 76),
    ESTOP_LOG: (20, 42),
    "home/arm/mujoco/logs/run-000005-shadow.mcap": (25, 56),
    "home/arm/mujoco/logs/run-000006-tethered.mcap": (25, 56),
    "home/pendulum/mujoco/logs/run-000001-shadow.mcap": (19, 46),
    "home/pendulum/mujoco/logs/run-000002-tethered.mcap": (55, 81),
    "logs/damp.mcap": (101, 128),
    "logs/kept-hold-arm.mcap": (31, 49),
    "logs/kept-hold-velocity.mcap": (31, 43),
    "logs/outside-margin.mcap": (21, 38),
    "logs/target-past-range.mcap": (51, 64),
    "logs/trained.mcap": (21, 34),
    "logs/velocity-hold.mcap": (21, 34),
}


def here(path):
    return FILES / Path(path).relative_to(MADE_IN)


def stored_deployment(name, backend="mujoco"):
    text = (FILES / name).read_text().replace(MADE_IN, str(FILES))
    return load_deployment(FILES / name, backend=backend, text=text)


def steps_of(name):
    return read_run(FILES / name).supervisor


def sim2real(*words):
    return main([str(word) for word in words])


@pytest.fixture
def home(tmp_path):
    return shutil.copytree(FILES / "home", tmp_path / "home")


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_a_deployment_keeps_its_fingerprints(name):
    found = [fingerprint(stored_deployment(name, backend)).value for backend in ("mujoco", "hardware")]
    assert tuple(found) == FINGERPRINTS[name]


@pytest.mark.parametrize("name", LOGS)
def test_a_log_opens_whole_and_replays_bit_for_bit_over_every_step(name):
    log = read_run(FILES / name)
    assert log.complete
    assert not log.losses
    files = {key: here(path) for key, path in log.header["files"].items()}
    deployment = load_deployment(
        files["deployment"], files["policy"], files["robot"], text=log.deployment_text
    )
    assert fingerprint(deployment).value == log.header["fingerprint"]
    result = replay(log, deployment)
    assert result.identical, result
    assert (result.action.compared, result.applied.compared) == LOGS[name]


def test_the_commands_replay_and_report_a_log_whose_files_have_moved(tmp_path):
    log = FILES / "home/arm/mujoco/logs/run-000003-powered.mcap"
    moved = ["--policy", FILES / "arm/policy.onnx", "--robot", FILES / "arm/arm.urdf"]
    assert sim2real("replay", log, *moved) == 0
    assert sim2real("report", log, "-o", tmp_path / "report.html") == 0
    assert "shoulder_pan" in (tmp_path / "report.html").read_text()


def test_a_log_reads_as_a_recording_for_analysis():
    recording = read_recording(FILES / "logs/target-past-range.mcap")
    assert list(recording.joints) == ["pivot"]


def test_only_the_estop_log_has_a_trip():
    trips = {name: judge(read_run(FILES / name)).trips for name in LOGS}
    assert {name: found for name, found in trips.items() if found} == {ESTOP_LOG: ["The e-stop is pressed."]}


@pytest.mark.parametrize("name", ["logs/kept-hold-arm.mcap", "logs/kept-hold-velocity.mcap"])
def test_a_kept_hold_log_arms_on_the_earlier_target_and_not_on_the_position(name):
    steps = steps_of(name)
    assert np.abs(steps["applied.position"][0] - steps["state.position"][0]).max() > 0.03


@pytest.mark.parametrize("name", ["home/arm/mujoco/logs/run-000002-tethered.mcap", "logs/velocity-hold.mcap"])
def test_these_logs_stop_a_robot_that_still_moves(name):
    steps = steps_of(name)
    stopping = steps.rows(steps.column("activity") == 2)
    assert np.abs(stopping["state.velocity"][0]).max() > 0.8


def test_the_margin_log_starts_outside_its_margin():
    steps = steps_of("logs/outside-margin.mcap")
    assert steps["state.position"][0, -1] == pytest.approx(2.44)
    assert steps["applied.position"][0, -1] == pytest.approx(2.9 - 0.5)


@pytest.mark.parametrize(
    ("name", "clearance", "latch"),
    [("arm", Mode.POWERED, ""), ("pendulum", Mode.TETHERED, "The e-stop is pressed.")],
)
def test_a_ledger_audits_and_a_gate_manager_takes_it_up_as_it_stood(name, clearance, latch, home):
    storage = Storage.of(home, name, "mujoco")
    found = audit(storage.ledger)
    assert found.problems == []
    assert found.standing.clearance == clearance

    deployment = stored_deployment(f"{name}/gated.yaml")
    later = found.entries[-1]["time"] + 3600
    keeper = Keeper(deployment.settings.gates, fingerprint(deployment), storage, lambda: later)
    keeper.ledger.close()
    assert keeper.ledger.entries == found.entries
    assert keeper.standing.clearance == clearance
    assert keeper.standing.latch == latch


def test_the_arms_ledger_has_signed_approvals_a_latch_a_reset_and_a_demotion():
    entries = audit(FILES / "home/arm/mujoco/ledger.jsonl").entries
    assert {"latch", "reset", "demotion"} <= {entry["kind"] for entry in entries}
    signed = [entry["mode"] for entry in entries if entry["kind"] == "approval" and entry["signature"]]
    assert signed == ["tethered", "powered", "tethered", "powered"]


@pytest.mark.parametrize(("name", "runs"), [("arm", 6), ("pendulum", 2)])
def test_each_gated_run_gets_the_verdict_that_its_ledger_holds(name, runs):
    folder = FILES / "home" / name / "mujoco"
    finished = [entry for entry in audit(folder / "ledger.jsonl").entries if entry["kind"] == "run_finished"]
    assert len(finished) == runs
    for entry in finished:
        assert judge(read_run(folder / entry["log"])).passed == entry["passed"], entry["log"]


@pytest.mark.parametrize(
    ("name", "check"), [("arm", "drill"), ("arm", "gap"), ("pendulum", "check"), ("pendulum", "stress")]
)
def test_a_check_is_found_for_its_deployment(name, check):
    mark = fingerprint(stored_deployment(f"{name}/gated.yaml"))
    found = read_check(
        FILES / "home" / name / "checks", check, mark.value if check == "gap" else mark.portable
    )
    assert found.passed, found.summary


def test_reference_samples_still_agree_with_their_deployment(tmp_path):
    assert sim2real("check", FILES / "pendulum/gated.yaml", "--home", tmp_path) == 0
    mark = fingerprint(stored_deployment("pendulum/gated.yaml")).portable
    assert read_check(tmp_path / "pendulum/checks", "check", mark).passed


def test_a_trained_residual_still_agrees_with_its_own_samples(tmp_path, capsys):
    moved = ["--policy", FILES / "pendulum/policy.onnx", "--robot", FILES / "pendulum/pendulum.urdf"]
    assert sim2real("check", FILES / "trained/deployment.yaml", *moved, "--home", tmp_path) == 0
    assert "The residual agrees" in capsys.readouterr().out


def test_a_calibration_opens_with_its_values_and_intervals():
    robot = stored_deployment("pendulum/base.yaml").robot
    pivot = load_calibration(FILES / "pendulum/twin.yaml", robot).joints["pivot"]
    assert pivot.gain == 0.799723
    assert pivot.intervals["gain"] == (0.795268, 0.804179)


@pytest.mark.parametrize("name", ["pendulum/ranges.yaml", "trained/ranges.yaml"])
def test_ranges_open_with_their_calibration(name, tmp_path):
    shutil.copy(FILES / "pendulum/twin.yaml", tmp_path)
    (tmp_path / "ranges.yaml").write_text((FILES / name).read_text().replace(MADE_IN, str(FILES)))
    found = load_randomization(tmp_path / "ranges.yaml")
    assert found.calibration.name == "twin.yaml"
    assert len(found.ranges) == 23
    assert found.ranges["observation_delay"].high == 0.04


def test_a_training_record_still_names_its_base():
    record = json.loads((FILES / "trained/training.json").read_text())
    assert record["base"] == fingerprint(stored_deployment("pendulum/base.yaml")).portable


def test_an_interrupted_stress_batch_keeps_its_finished_runs():
    """Its name depends on the libraries' versions, so the test reads it and does not resume it."""
    (batch,) = (FILES / "home/pendulum/stress").iterdir()
    assert [result.passed for result in _read_finished(batch).values()] == [True, True, True]


def test_an_archive_verifies_replays_and_unpacks(tmp_path, capsys):
    archive = FILES / "campaign.zip"
    seal = "fa24af6dbf6ea86c1374b0c836a2629eee8ed2131485bc1a4e479918d087c852"
    assert sim2real("archive", "verify", archive, "--sha256", seal) == 0
    assert sim2real("archive", "unpack", archive, tmp_path / "campaign") == 0
    assert sim2real("audit", tmp_path / "campaign/home") == 0
    capsys.readouterr()
    assert sim2real("archive", "replay", archive, "--json") == 0
    assert [run["identical"] for run in json.loads(capsys.readouterr().out)["replays"]] == [True, True]


def test_an_exported_episode_has_what_its_log_gives_today():
    episode = read_episode(read_run(FILES / "home/pendulum/mujoco/logs/run-000002-tethered.mcap"))
    with np.load(FILES / "episodes/arrays/episode-000000.npz") as stored:
        assert "applied.position" in stored
        for name in stored:
            np.testing.assert_array_equal(episode.arrays[name], stored[name], name)


def test_an_exported_lerobot_data_set_reads_as_a_recording():
    assert list(read_recording(FILES / "episodes/lerobot").joints) == ["pivot"]


def contents(name, data):
    """A file's bytes, and those of all that is packed or compressed in it."""
    yield name, data
    if name.endswith((".zip", ".npz")):
        with zipfile.ZipFile(io.BytesIO(data)) as members:
            for member in members.namelist():
                yield from contents(f"{name}:{member}", members.read(member))
    elif name.endswith(".mcap"):
        for record in StreamReader(io.BytesIO(data)).records:
            yield f"{name}:record", repr(record).encode()
    elif name.endswith(".parquet"):
        table = pyarrow.parquet.read_table(io.BytesIO(data))
        yield f"{name}:table", repr([table.schema.metadata, table.to_pydict()]).encode()
    elif name.endswith(".npy"):  # NumPy keeps text in four bytes to a letter
        yield f"{name}:array", repr(np.load(io.BytesIO(data)).tolist()).encode()


def test_no_file_holds_a_path_or_the_name_of_the_machine_that_made_it():
    private = (b"/work", b"/tmp", b"/root", b"/srv/release", b"/srv/scratch", b"makers-host", b"PRIVATE KEY")
    searched = set()
    for path in FILES.rglob("*.*"):
        for name, data in contents(str(path.relative_to(FILES)), path.read_bytes()):
            assert [word for word in private if word in data] == [], name
            if b"The time was up." in data:
                searched.add(name)
    # An event is only in a compressed chunk, so the search reached the inside of a log in an archive.
    assert "campaign.zip:home/pendulum/mujoco/logs/run-000001-shadow.mcap:record" in searched

import json
import shutil

import numpy as np
import pyarrow.parquet as parquet
import pytest
from support.arm_demonstrations import Session, arm_file, rescue

from sim2real_ros.cli import main
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.logs import ColumnMap, read_recording
from sim2real_ros.record.reader import read_run
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.rollout import rollout


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """A rescue; a run of the plain example; one in shadow; one cut short; an operator against the slew limit."""
    folder = tmp_path_factory.mktemp("logs")
    rescue(arm_file(folder / "arm"), folder / "a.mcap")
    rollout(load_deployment(ARM), 2.2, log=folder / "b.mcap")
    rollout(load_deployment(ARM), 0.1, mode=Mode.SHADOW, log=folder / "c.mcap")
    (folder / "d.mcap").write_bytes((folder / "a.mcap").read_bytes()[:-30_000])
    session = Session(arm_file(folder / "fast", "teleop: {speed: 2}\n"))
    session.act("take_over")
    session.start(Mode.TETHERED, folder / "e.mcap")
    session.wait(0.4)
    session.velocities = {"shoulder_pan": 2.0}
    session.wait(0.2)
    session.act("failure")
    session.finish()
    return folder


@pytest.fixture(scope="module")
def data_set(logs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "set"
    assert main(["export", str(logs), "-o", str(folder), "--task", "reach the point"]) == 0
    return folder


def export(capsys, *words):
    assert main(["export", *map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_arrays_hold_the_logs_own_numbers(logs, tmp_path, capsys):
    export(capsys, logs / "a.mcap", "-o", tmp_path / "out", "--format", "arrays")
    arrays = np.load(tmp_path / "out/episode-000000.npz")
    log = read_run(logs / "a.mcap")
    for name in ("state.position", "observation", "requested.position", "proposed.position"):
        assert (arrays[name] == log.policy[name][arrays["cycle"]]).all()
    assert (arrays["intervention"].sum(), arrays["recovery"].sum()) == (65, 25)
    driving = arrays["operator_share"] == 1
    assert np.diff(arrays["requested.position"][driving, 0])[:-1] == pytest.approx(0.5 * 0.02)
    assert (arrays["requested.position"] == arrays["proposed.position"])[~arrays["intervention"]].all()
    assert np.isfinite(arrays["state.temperature"]).all()


def test_the_action_is_what_was_applied_and_the_request_stands_beside_it(data_set):
    frames = parquet.read_table(data_set / "data/chunk-000/file-002.parquet").to_pydict()
    action, requested = (np.array(frames[key])[-8:-1, 0] for key in ("action", "command.requested"))
    assert np.diff(requested) == pytest.approx(2.0 * 0.02, abs=1e-6)
    assert np.diff(action) == pytest.approx(1.0 * 0.02, abs=1e-6)  # the tethered slew limit
    assert frames["limits"][-2][0] == 8
    assert all(frames["intervention"])
    assert [frames[key][-2:] for key in ("next.done", "next.failure")] == [[False, True]] * 2
    assert not any(frames["next.success"])


def test_the_data_sets_index_agrees_with_its_frames(data_set):
    info, stats = (json.loads((data_set / f"meta/{name}.json").read_text()) for name in ("info", "stats"))
    episodes = parquet.read_table(data_set / "meta/episodes/chunk-000/file-000.parquet").to_pylist()
    frames = parquet.read_table(data_set / "data").to_pydict()
    assert (info["fps"], info["total_episodes"]) == (50, 3)
    assert frames["index"] == list(range(info["total_frames"]))
    assert list(frames) == list(info["features"]) == list(stats)
    for episode in episodes:
        own = slice(episode["dataset_from_index"], episode["dataset_to_index"])
        assert frames["episode_index"][own] == [episode["episode_index"]] * episode["length"]
        assert frames["timestamp"][own] == pytest.approx(np.arange(episode["length"]) / 50, abs=1e-6)
    assert stats["action"]["mean"] == pytest.approx(np.mean(frames["action"], axis=0))


def test_the_data_set_reads_back_as_a_recording(logs, data_set):
    recording = read_recording(data_set, ColumnMap(episode=1))
    log = read_run(logs / "b.mcap")
    position = recording.series("elbow", "position").values
    assert position == pytest.approx(log.policy["state.position"][: len(position), 2], abs=1e-6)
    assert len(position) >= 110 and recording.get("elbow", "command") is not None


def test_lerobot_itself_opens_the_data_set(data_set, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    lerobot = pytest.importorskip(
        "lerobot.datasets.lerobot_dataset", reason="LeRobot, which needs PyTorch, is absent"
    )
    frames = lerobot.LeRobotDataset("local/arm", root=data_set, delta_timestamps={"action": [0, 0.02]})
    assert (frames.num_episodes, frames[40]["task"]) == (3, "reach the point")
    assert frames[40]["intervention"] and frames[40]["action"].shape == (2, 6)


def test_what_is_left_out_is_named_with_its_cause(logs, tmp_path, capsys):
    shutil.copy(logs / "a.mcap", tmp_path / "copy.mcap")
    result = export(capsys, logs, tmp_path / "copy.mcap", "-o", tmp_path / "out", "--only", "success")
    assert [row["log"] for row in result["episodes"]] == [str(logs / "a.mcap")]
    causes = [
        "b.mcap: --only success",
        "c.mcap: it ran in shadow",
        "d.mcap: it",
        "e.mcap: --only",
        "same log",
    ]
    assert all(cause in text for cause, text in zip(causes, result["left_out"], strict=True))


def test_bad_requests_write_nothing(logs, tmp_path, capsys):
    slower = arm_file(tmp_path / "slow", "", [("period: 0.02", "period: 0.04")])
    rollout(load_deployment(slower), 0.2, log=tmp_path / "slow/run.mcap")
    cases = {
        "policy_period: differs": [logs / "a.mcap", tmp_path / "slow", "-o", tmp_path / "out"],
        "no episode": [logs / "c.mcap", "-o", tmp_path / "out"],
        "not a sim2real run log": [slower, "-o", tmp_path / "out"],
        "already exists": [logs, "-o", tmp_path / "slow"],
    }
    for cause, words in cases.items():
        assert main(["export", *map(str, words)]) == 2
        assert cause in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["slow"]

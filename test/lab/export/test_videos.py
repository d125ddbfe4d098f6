"""The cameras of an exported episode. Frame n is exposed at n / 25 s, and arrives 10 ms later."""

import json
import subprocess

import numpy as np
import pyarrow.parquet as parquet
import pytest
from support.filmed_runs import COLOR, DEPTH, filmed_run, scene

from sim2real_ros.cli import main
from sim2real_ros.sim.viewing.ffmpeg import find_ffmpeg

BOTH = {"eye": COLOR, "range": DEPTH}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Its cycles are at 0.1 s and then every 30 ms."""
    folder = tmp_path_factory.mktemp("run")
    return filmed_run(folder, BOTH, 0.5, chunk=4, policy={"period": 0.03})[0]


@pytest.fixture(scope="module")
def data_set(log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "set"
    assert main(["export", str(log.path), "-o", str(folder), "--align", "arrival"]) == 0
    return folder


def export(capsys, *words):
    assert main(["export", *map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def decoded(folder, name, pixel_format, value_type):
    video = folder / f"videos/observation.images.{name}/chunk-000/file-000.mp4"
    command = [find_ffmpeg(), "-v", "error", "-i", video, "-sws_flags", "accurate_rnd+full_chroma_int"]
    command += ["-f", "rawvideo", "-pix_fmt", pixel_format, "-"]
    return np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, value_type)


def seen(log, name, rows):
    """Return the frames that the policy had at its first cycles."""
    return np.array([scene(BOTH[name], int(n)) for n in log.policy.column(f"camera.{name}.number")[:rows]])


@pytest.mark.parametrize(
    ("align", "rows", "numbers", "ages"),
    [
        ("exposure", [1, 2, 3], [3, 4, 5], [0.01, 0, -0.01]),
        ("arrival", [1, 2, 3], [3, 3, 4], [0.01, 0.04, 0.03]),
    ],
)
def test_a_row_has_the_nearest_exposure_or_the_last_arrival(
    log, tmp_path, capsys, align, rows, numbers, ages
):
    result = export(capsys, log.path, "-o", tmp_path / "out", "--format", "arrays", "--align", align)
    assert result["notes"] == []
    arrays = np.load(tmp_path / "out/episode-000000.npz")
    images = np.load(tmp_path / "out/episode-000000.range.npy")[arrays["image_index.range"]]
    assert arrays["image_age.range"][rows] == pytest.approx(ages, abs=1e-6)
    assert images[rows] == pytest.approx(np.array([scene(DEPTH, number) for number in numbers]), abs=0.000501)
    assert np.load(tmp_path / "out/episode-000000.eye.npy").shape[1:] == (24, 32, 3)


def test_a_colour_video_has_each_rows_image_and_its_statistics(log, data_set):
    info, stats = (json.loads((data_set / f"meta/{name}.json").read_text()) for name in ("info", "stats"))
    expected = seen(log, "eye", info["total_frames"])
    frames = decoded(data_set, "eye", "rgb24", np.uint8).reshape(expected.shape)
    assert frames.mean(axis=(1, 2)) == pytest.approx(expected.mean(axis=(1, 2)), abs=1)  # frames are 2 apart
    assert info["features"]["observation.images.eye"]["shape"] == [24, 32, 3]
    for name in ("mean", "std"):
        by_channel = getattr(expected / 255, name)(axis=(0, 1, 2)).reshape(3, 1, 1)
        assert stats["observation.images.eye"][name] == pytest.approx(by_channel, abs=0.003)
    [episode] = parquet.read_table(data_set / "meta/episodes/chunk-000/file-000.parquet").to_pylist()
    assert episode["videos/observation.images.eye/to_timestamp"] == pytest.approx(0.03 * len(expected))


def test_a_depth_video_holds_lerobots_logarithmic_code(log, data_set):
    codes = decoded(data_set, "range", "gray12le", "<u2").reshape(-1, 24, 32)
    depths = 3.51 * (13.5 / 3.51) ** (codes / 4095) - 3.5
    assert depths == pytest.approx(seen(log, "range", len(codes)), abs=0.0013)


def test_lerobot_itself_reads_the_videos(log, data_set, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    lerobot = pytest.importorskip("lerobot.datasets.lerobot_dataset", reason="LeRobot is absent")
    rows = lerobot.LeRobotDataset("local/eye", root=data_set, video_backend="pyav", depth_output_unit="m")
    assert rows[7]["observation.images.range"][0].numpy() == pytest.approx(
        seen(log, "range", 8)[7], abs=0.0013
    )


def test_what_cannot_be_a_video_and_what_the_log_left_out_are_noted(log, tmp_path, capsys):
    cameras = {"eye": {**COLOR, "size": [33, 25]}, "range": {**DEPTH, "size": [8, 6]}}
    options = {"chunk": 4, "policy": {"period": 0.03}, "runtime": {"preview_budget": 0}}
    other, _ = filmed_run(tmp_path, cameras, 0.5, **options)
    notes = "\n".join(export(capsys, other.path, "-o", tmp_path / "odd")["notes"])
    assert "another image of eye than their own" in notes
    assert "observation.images.range is left out: a depth video needs 16 pixels" in notes
    assert decoded(tmp_path / "odd", "eye", "rgb24", np.uint8).size % (33 * 25 * 3) == 0
    notes = "\n".join(export(capsys, log.path, other.path, "-o", tmp_path / "mixed")["notes"])
    assert "observation.images.eye is left out" in notes
    assert not (tmp_path / "mixed/videos").exists()

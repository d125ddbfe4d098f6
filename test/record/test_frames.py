"""The frames in a run's log: which are exact, what they cost, and what a replay makes of them."""

import json
import threading
import tracemalloc

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from support.filmed_runs import COLOR, DEPTH, Filmed, filmed_run, scene, write_filmed

from sim2real_ros.cli import main
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.gates.verdict import judge
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.checking.run_replay import replay_with
from sim2real_ros.record import recorder
from sim2real_ros.record.frame_messages import read_tag
from sim2real_ros.record.frames import read_frames
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay
from sim2real_ros.record.writer import RunWriter
from sim2real_ros.safety.authority import Mode

BOTH = {"eye": COLOR, "range": DEPTH}


@pytest.fixture(scope="module")
def chunked(tmp_path_factory):
    """A network that runs at every tenth cycle of 20 ms, and so reads every fifth frame of 40 ms."""
    return filmed_run(tmp_path_factory.mktemp("chunked"), BOTH, chunk=10)


@pytest.mark.parametrize("name", BOTH)
def test_each_frame_is_logged_once_with_its_exposure_and_exactly_if_a_network_read_it(chunked, name):
    log, _ = chunked
    frames = list(read_frames(log.path, name))
    assert [frame.number for frame in frames] == list(range(2, 28))  # the run began at 0.1 s
    assert [frame.number for frame in frames if frame.exact] == [2, 7, 12, 17, 22, 27]
    for frame in frames:
        assert frame.stamp == pytest.approx(frame.number / 25)
        error = np.abs(frame.pixels - scene(BOTH[name], frame.number).astype(float)).max()
        assert error == 0 if frame.exact else 0 < error < {"eye": 8, "range": 0.000501}[name]
    assert (log.frames[name].exact, log.frames[name].previews, log.losses) == (6, 20, {})


def test_a_cycle_names_its_frame_and_the_run_replays(chunked):
    log, deployment = chunked
    first = [log.policy.column(f"camera.eye.{field}")[0] for field in ("number", "stamp", "received")]
    assert first == pytest.approx([2, 0.08, 0.09])
    result = replay(log, deployment)
    assert result.identical
    assert result.frames.compared == len(log.policy) > 50


def test_a_replay_with_darker_frames_gives_other_actions(chunked):
    result = replay(*chunked, alter=lambda name, pixels: pixels * 0 if name == "eye" else pixels)
    assert result.action.largest == pytest.approx(0.001 * scene(COLOR, 27).mean(), rel=1e-4)


def test_an_independent_reader_shows_the_frames(chunked):
    with chunked[0].path.open("rb") as stream:
        reader = make_reader(stream, decoder_factories=[DecoderFactory()])
        topics = ["/cameras/eye/image/compressed", "/cameras/range/image"]
        messages = [message for *_, message in reader.iter_decoded_messages(topics)]
    kinds = {getattr(message, "format", None) or message.encoding for message in messages}
    assert kinds == {"rgb8; png compressed bgr8", "rgb8; jpeg compressed bgr8", "32FC1", "16UC1"}


@pytest.mark.parametrize("chunk", [1, 7])
@pytest.mark.parametrize("rate", [10, 100])
def test_a_history_replays_though_its_older_frames_are_read_long_after_they_arrive(tmp_path, chunk, rate):
    history = {"length": 3, "every": 5}
    camera = {**COLOR, "rate": rate, "history": history, "steps": [{"resize": [8, 6]}]}
    log, deployment = filmed_run(tmp_path, {"eye": camera}, chunk=chunk)
    assert replay(log, deployment).identical
    frames = list(read_frames(log.path))
    assert np.diff([frame.number for frame in frames]).tolist() == [1] * (len(frames) - 1)
    assert frames[0].pixels.shape == (6, 8, 3)
    newest = log.policy.column("camera.eye.number")
    read = {newest[max(cycle - lag, 0)] for cycle in range(0, len(newest), chunk) for lag in (0, 5, 10)}
    assert {frame.number for frame in frames if frame.exact} == read


@pytest.mark.parametrize("background", [False, True])
def test_chunks_replay_and_a_camera_that_no_network_reads_has_only_previews(tmp_path, background):
    options = {"background": background, "unseen": ["range"], "policy": {"inference_time": 0.07 * background}}
    log, deployment = filmed_run(tmp_path, BOTH, chunk=20, **options)
    assert replay(log, deployment).identical
    assert log.frames["eye"].exact == (6 if background else 3)  # in 52 cycles, one for each 10 or 20
    assert (log.frames["range"].exact, log.frames["range"].previews) == (0, 26)


def test_an_archive_replays_its_frames(chunked, tmp_path, capsys):
    log, deployment = chunked
    words = [deployment.path, "--home", tmp_path, "--add", log.path, "-o", tmp_path / "all.zip"]
    assert main(["archive", "pack", *map(str, words)]) == 0
    capsys.readouterr()
    assert main(["archive", "replay", str(tmp_path / "all.zip"), "--json"]) == 0
    assert [run["identical"] for run in json.loads(capsys.readouterr().out)["replays"]] == [True]


def test_frames_do_not_pile_up_while_the_policy_waits_for_a_goal(tmp_path, monkeypatch):
    goal = {"goal": {"type": "array", "size": 1, "timeout": 0.1}}
    deployment = load_deployment(write_filmed(tmp_path, {"eye": COLOR}, chunk=10, policy=goal))
    loop = Filmed(deployment, {"eye": COLOR})
    sent = []
    monkeypatch.setattr(RunWriter, "frame", lambda _, data: sent.append(data))
    loop.goal = [0]
    assert loop.start(Mode.SHADOW, tmp_path / "run.mcap")
    loop.goal = None
    loop.wait(2)
    assert len(sent) >= 50 - 10
    loop.finish()


@pytest.mark.parametrize(("budget", "previews"), [(0, 0), (0.6, 19)])
def test_previews_stay_within_their_budget_and_exact_frames_are_never_left_out(tmp_path, budget, previews):
    # 0.6 MB a minute is 10,000 bytes a second, and a preview takes about 1,630. The first comes at 0.13 s and
    # the last at 2.05 s, so with one second saved up, 29,200 bytes pay for 17.9 of them, and one may overdraw.
    log, deployment = filmed_run(tmp_path, {"eye": DEPTH}, 2, chunk=10, runtime={"preview_budget": budget})
    assert log.frames["eye"].previews == pytest.approx(previews, abs=1 if budget else 0)
    assert (log.frames["eye"].exact, log.losses) == (11, {})
    assert replay(log, deployment).identical


def test_a_lost_frame_fails_the_run_and_the_replay_names_its_cycle(tmp_path, monkeypatch):
    write = RunWriter.frame
    monkeypatch.setattr(
        RunWriter, "frame", lambda self, data: read_tag(data).number == 7 or write(self, data)
    )
    log, deployment = filmed_run(tmp_path, {"eye": COLOR}, chunk=10)
    assert log.losses == {"eye frames": 1}
    assert any("1 eye frames" in text for text in judge(log).failures)
    result, notes = replay_with(log, deployment)
    assert (result.identical, result.frames.first) == (False, 10)
    assert "At cycle 10, a network first reads a frame that the log does not hold exactly" in notes[0]


def test_a_policy_that_reads_other_frames_is_given_their_previews_and_the_replay_says_so(chunked, tmp_path):
    result = replay(chunked[0], load_deployment(write_filmed(tmp_path, BOTH)))
    assert (result.frames.first, result.identical) == (2, False)


@pytest.mark.parametrize(
    ("cameras", "cause"),
    [
        ({"nose": COLOR}, "has no frames of the camera nose"),
        ({"eye": {**COLOR, "steps": [{"resize": [8, 6]}]}}, "as its own run cropped and resized them"),
    ],
)
def test_a_deployment_that_needs_other_frames_than_the_log_holds_is_refused(
    chunked, tmp_path, cameras, cause
):
    with pytest.raises(InputError, match=cause):
        replay(chunked[0], load_deployment(write_filmed(tmp_path, cameras)))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """51 exact frames of 0.3 MB."""
    return filmed_run(tmp_path_factory.mktemp("large"), {"eye": {**DEPTH, "size": [320, 240]}}, 2)


def test_neither_reading_a_log_nor_replaying_it_holds_its_frames(large):
    log, deployment = large
    assert log.frames["eye"].size > 15e6
    tracemalloc.start()
    try:
        assert replay(read_run(log.path), deployment).identical
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10e6


def test_a_log_that_is_cut_short_replays_as_far_as_its_frames_go(large, tmp_path):
    log, deployment = large
    data = log.path.read_bytes()
    (tmp_path / "cut.mcap").write_bytes(data[: len(data) // 2])
    result = replay(read_run(tmp_path / "cut.mcap"), deployment)
    assert result.identical
    assert 30 < result.action.compared < 60
    assert 15 < len(list(read_frames(tmp_path / "cut.mcap"))) < 30


def test_the_frames_of_a_damaged_log_are_refused(large, tmp_path):
    data = bytearray(large[0].path.read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "damaged.mcap").write_bytes(data)
    with pytest.raises(InputError, match=r"damaged\.mcap: is damaged"):
        list(read_frames(tmp_path / "damaged.mcap"))


def test_a_stalled_disk_loses_frames_and_counts_them_before_they_fill_the_memory(chunked, tmp_path):
    disk = threading.Event()

    def open_writer():
        disk.wait()
        return RunWriter(tmp_path / "run.mcap", chunked[0].header, "")

    keeper = recorder.Recorder(open_writer)
    message = bytes(recorder.BYTE_CAPACITY // 20)
    for _ in range(25):
        keeper.put("message", "/cameras/range/image", message, 0)
    assert keeper.losses == {"messages that the disk could not keep up with": 5}
    disk.set()
    keeper.catch_up()
    keeper.put("message", "/cameras/range/image", message, 0)
    keeper.finish()
    keeper.wait()
    assert sum(keeper.losses.values()) == 5


def test_a_long_logs_index_takes_no_memory_and_finds_every_message(chunked, tmp_path):
    writer = RunWriter(tmp_path / "long.mcap", chunked[0].header, "")
    tracemalloc.start()
    try:
        for second in range(2000):  # a list of their chunks would take 1 MB
            writer.message("/events", b"text", second)
            writer.flush()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    writer.close({})
    assert held < 100_000
    with writer.path.open("rb") as stream:
        reader = make_reader(stream)
        assert len(reader.get_summary().chunk_indexes) == 2000
        assert len(list(reader.iter_messages(None, 1990 * 10**9))) == 10

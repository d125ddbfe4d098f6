"""Real frames replayed as a simulated camera's source, and that such a run is no evidence."""

import numpy as np
import pytest
from PIL import Image
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from support.studies import command
from support.watchers import COLOR, DEPTH, frames_of, watch, watcher, write_watcher

from sim2real_ros.camera.steps import shrink
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.gates.verdict import judge
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.reports.campaign_trial import why_no_trial
from sim2real_ros.record.frames import read_frames
from sim2real_ros.record.reader import read_run
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.rollout import rollout
from sim2real_ros.wire.images import IMAGE, encode_image

PHOTOS = np.random.default_rng(0).integers(256, size=(3, 24, 32, 3), dtype=np.uint8)
REPLAY = {"replay": "photos"}


def save(folder, images=PHOTOS):
    (folder / "photos").mkdir()
    for number, pixels in zip((8, 9, 10), images, strict=False):
        Image.fromarray(pixels).save(folder / "photos" / f"{number}.png")


def test_a_folder_is_sent_exactly_in_order_round_and_round_and_anew_for_each_run(tmp_path):
    save(tmp_path)
    robot = SimulatedRobot(watcher(tmp_path, COLOR, REPLAY, inside=""))
    for _ in range(2):
        assert np.array_equal([frame.pixels for _, frame in watch(robot, 20)], PHOTOS[[0, 1, 2, 0, 1]])
        robot.reset(tethered=False)


def test_one_photograph_is_not_a_frozen_camera(tmp_path):
    save(tmp_path, PHOTOS[:1])
    first, second = (frame.pixels for _, frame in frames_of(watcher(tmp_path, COLOR, REPLAY), 8))
    assert np.array_equal(first, PHOTOS[0])
    assert np.abs(second.astype(int) - first).max() == 1


def test_recorded_depths_keep_their_holes(tmp_path):
    millimetres = np.full((1, 24, 32), 1500, np.uint16)
    millimetres[0, 3, 4] = 0
    save(tmp_path, millimetres)
    for _, frame in frames_of(watcher(tmp_path, DEPTH, REPLAY), 12):
        assert np.argwhere(np.isnan(frame.pixels)).tolist() == [[3, 4]]
        assert np.nanmax(np.abs(frame.pixels - 1.5)) < 1e-4


def test_larger_images_are_resized_with_a_warning(tmp_path):
    save(tmp_path, PHOTOS.repeat(2, axis=1).repeat(2, axis=2))
    robot = SimulatedRobot(watcher(tmp_path, COLOR, REPLAY))
    assert np.array_equal(watch(robot, 1)[0][1].pixels, PHOTOS[0])
    assert robot.flaws()[-1].text == "The camera eye resizes the images of photos from 64×48 to 32×24."


@pytest.mark.parametrize(
    ("camera", "simulated", "error"),
    [
        ({**COLOR, "size": [32, 32]}, REPLAY, r"eye.replay.*8.png: is 32×24, which is not the shape of"),
        (DEPTH, REPLAY, r"eye.replay.*photos.*depth"),
        (COLOR, {"replay": "fotos"}, r"eye.replay.*fotos"),
        (COLOR, {**REPLAY, "mount_error": {"rpy": [0, 0.1, 0]}}, "cannot move the frames"),
    ],
)
def test_a_recording_that_does_not_fit_is_refused(tmp_path, camera, simulated, error):
    save(tmp_path)
    with pytest.raises(InputError, match=error):
        frames_of(watcher(tmp_path, camera, simulated))


def test_a_run_on_recorded_frames_drives_the_robot_and_passes_nothing(tmp_path, capsys):
    save(tmp_path)
    deployment = write_watcher(tmp_path, COLOR, REPLAY, gates={"powered": {"min_duration": 1}})
    code, result = command(
        capsys, "rollout", deployment, "--seconds", 2, "--log", tmp_path / "run.mcap", "--json"
    )
    assert (code, result["faults"], result["faithful"]) == (1, [], False)
    assert "Its frames do not follow the robot" in result["findings"][0]

    log = read_run(tmp_path / "run.mcap")
    assert log.supervisor["state.position"].max() == pytest.approx(0.002 * 127.5, abs=0.02)
    assert judge(log).failures == [
        "cameras that replayed a recording: 1, needs at most 0 (the recorded frames of eye did not follow the robot)"
    ]
    assert "replayed a recording" in why_no_trial(log)

    (tmp_path / "photos").rename(tmp_path / "moved")
    assert command(capsys, "replay", tmp_path / "run.mcap")[0] == 0


@pytest.mark.parametrize("name", ["stress", "drill"])
def test_commands_that_give_evidence_refuse_a_recording(tmp_path, capsys, name):
    save(tmp_path)
    code, text = command(capsys, name, write_watcher(tmp_path, COLOR, REPLAY), "--home", tmp_path / "home")
    assert code == 2
    assert "simulation.cameras.eye.replay: recorded frames do not follow the robot" in text
    assert not list(tmp_path.glob("home/**/*.json"))


def test_a_clearance_does_not_pass_between_a_recording_and_the_scene(tmp_path):
    assert fingerprint(watcher(tmp_path, COLOR, REPLAY)).value != fingerprint(watcher(tmp_path, COLOR)).value


def test_a_run_logs_frames_reach_the_policy_again_as_they_did_then(tmp_path):
    steps = [{"crop": {"left": 4, "top": 10, "width": 24, "height": 12}}, {"resize": [12, 6]}]
    camera = {**DEPTH, "steps": steps}
    rollout(watcher(tmp_path, camera, {"noise": 0.01}), 0.3, log=tmp_path / "run.mcap")
    logged = [frame.pixels for frame in read_frames(tmp_path / "run.mcap")][:5]
    deployment = watcher(tmp_path, camera, {"replay": "run.mcap"})
    contract = deployment.settings.policy.cameras["eye"]
    again = [shrink(contract, frame.pixels) for _, frame in frames_of(deployment, 20)]
    assert np.array(again) == pytest.approx(np.array(logged), rel=1e-6)


def test_a_bags_topic_plays_at_the_pace_of_its_stamps(tmp_path):
    store = get_typestore(Stores.ROS2_JAZZY)
    with Writer(tmp_path / "bag", version=8) as bag:
        for topic, photos in {"/left": PHOTOS[::-1], "/right": PHOTOS}.items():
            connection = bag.add_connection(topic, IMAGE, typestore=store)
            for stamp, pixels in zip((50.0, 50.08, 50.12), photos, strict=True):
                bag.write(connection, round(stamp * 1e9), encode_image(stamp, pixels))
    frames = frames_of(watcher(tmp_path, COLOR, {"replay": {"path": "bag", "camera": "/right"}}), 20)
    sent = np.array([frame.pixels for _, frame in frames], int)
    assert np.abs(sent - PHOTOS[[0, 0, 1, 2, 0]]).max() == 1  # the one that is repeated flickers

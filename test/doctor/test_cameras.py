"""One injected fault at a time, in two seconds of a camera's messages."""

import dataclasses

import numpy as np
import pytest
from support.camera_scenes import room, stairs, with_noise
from support.policies import deployment_of, linear
from support.vendor_messages import encode, header

from sim2real_ros.doctor.camera_sighting import CameraSighting
from sim2real_ros.doctor.cameras import check_cameras
from sim2real_ros.doctor.needs import start_needs
from sim2real_ros.doctor.survey import Diagnosis, Endpoint, Survey
from sim2real_ros.wire.camera_info import CameraInfo, encode_camera_info
from sim2real_ros.wire.cameras import encode_frame, frame_type

START = 1_800_000_000.0
IMAGE = "sensor_msgs/msg/Image"
TOPIC = "/left/eye/image_raw"
CAMERA = {"topic": "eye/image_raw", "size": [64, 48], "rate": 30, "vertical_fov": 90}
LENS = CameraInfo((64, 48), 24, 24, 31.5, 23.5)  # 24 pixels from the centre to the top edge: 45°
ROOM = room()
RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def same_noise_whatever_ran_before():
    RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state


@pytest.fixture
def examine(tmp_path):
    linear(tmp_path / "policy.onnx", np.zeros((3, 3)))

    def run(
        camera=(),
        pixels=lambda: with_noise(ROOM, 2, RANDOM),
        times=None,
        stamp=lambda time: START + time - 0.03,
        message=None,
        lens=LENS,
        publishers=None,
        simulator=False,
    ):
        cameras = {"eye": CAMERA | dict(camera)}
        deployment = deployment_of(tmp_path, backend="hardware", observations=["joint_pos"], cameras=cameras)
        settings = deployment.settings.policy.cameras["eye"]
        survey = Survey("left", 2.0, started=START, cameras={"eye": CameraSighting(settings)})
        survey.publishers[TOPIC] = (
            [Endpoint("/cam", frame_type(settings))] if publishers is None else publishers
        )
        if simulator:
            survey.publishers["/left/clock"] = [Endpoint("/robot", "rosgraph_msgs/msg/Clock")]
        for time in np.arange(0, 2, 1 / 30) if times is None else times:
            data = message(stamp(time)) if message else encode_frame(settings, stamp(time), pixels())
            survey.cameras["eye"].hear(time, data)
        if lens is not None:
            survey.messages["/left/eye/camera_info"].append((0.0, encode_camera_info(START, lens)))
        diagnosis = Diagnosis()
        check_cameras(deployment, survey, diagnosis)
        return diagnosis

    return run


def image_in(encoding, pixels):
    def message(stamp):
        fields = {"height": 48, "width": 64, "encoding": encoding, "step": 64, "data": pixels().ravel()}
        return encode(IMAGE, header=header(stamp), **fields)

    return message


def lens(**changes):
    return {"lens": dataclasses.replace(LENS, **changes)}


def grey():
    return with_noise(ROOM, 2, RANDOM)[..., 0]


def depths(scale=1):
    return lambda: scale * np.where(stairs() > 0, with_noise(stairs(), 0.01, RANDOM), 0)


@pytest.mark.parametrize(
    "healthy",
    [
        {},
        {"camera": {"compressed": True}},
        {"camera": {"type": "depth"}, "pixels": depths()},
        {"camera": {"channels": "gray"}, "message": image_in("mono8", grey)},
        {"times": np.delete(np.arange(0, 2, 1 / 30), 20)},
        lens(fx=24.3, fy=24.5, cx=32.2, distortion=(-0.01, 0.002, 0.001, 0, 0)),
    ],
)
def test_a_healthy_camera_has_no_finding(examine, healthy):
    found = examine(**healthy)
    assert (found.findings, found.unchecked) == ([], [])
    assert found.rates[TOPIC] == pytest.approx(30, abs=0.6)


@pytest.mark.parametrize(
    ("fault", "check", "words"),
    [
        ({"times": [], "publishers": []}, "missing topic", "or set policy.cameras.eye.topic"),
        ({"times": []}, "silent topic", "/cam advertises"),
        (
            {"times": [], "publishers": [Endpoint("/cam", "sensor_msgs/msg/CompressedImage")]},
            "wrong type",
            "Set policy.cameras.eye.compressed to true",
        ),
        ({"publishers": [Endpoint("/a", IMAGE), Endpoint("/b", IMAGE)]}, "competing publisher", "/a, /b"),
        ({"message": image_in("h264", grey)}, "encoding", "h264"),
        ({"message": image_in("mono8", grey)}, "encoding", "are grey (mono8)"),
        ({"pixels": depths()}, "encoding", "hold depth (32FC1), and the policy takes color"),
        ({"pixels": lambda: ROOM[:36]}, "frame size", "are 64×36, and not 64×48"),
        ({"times": np.arange(0, 2, 1 / 15)}, "low rate", "comes at 15.0 Hz"),
        (
            {"times": np.arange(0, 2, 0.1), "publishers": [Endpoint("/cam", IMAGE, reliable=False)]},
            "low rate",
            "Have it publish reliably",
        ),
        ({"times": np.arange(0, 2, 1 / 60)}, "high rate", "comes at 60.0 Hz"),
        ({"times": np.arange(0, 1, 1 / 30)}, "gap", "paused for 1.03 s"),
        ({"stamp": lambda time: START + time - 0.3}, "old frames", "are 0.300 s old"),
        ({"stamp": lambda time: START + time + 0.5}, "stamps", "0.50 s in the future"),
        ({"stamp": lambda time: 5000 + time}, "stamps", "is on another clock"),
        ({"stamp": lambda time: 0}, "stamps", "does not stamp"),
        ({"stamp": lambda time: START}, "stamps", "59 of 60 stamps"),
        ({"pixels": lambda: with_noise(0 * ROOM, 2, RANDOM)}, "black camera", "the camera eye is black"),
        ({"pixels": lambda: with_noise(0 * ROOM + 30, 2, RANDOM)}, "covered camera", "dim, at 30 of 255"),
        ({"pixels": lambda: ROOM}, "frozen camera", "without even a sensor's noise"),
        ({"camera": {"type": "depth"}, "pixels": depths(1000)}, "depth units", "not in metres"),
        (lens(fx=0, fy=0), "uncalibrated", "has no focal length"),
        (lens(size=(128, 96)), "intrinsics", "for frames of 128×96, and not 64×48"),
        (lens(fx=12, fy=12), "field of view", "crop: {left: 16, top: 12, width: 32, height: 24}"),
        (lens(fx=41.57, fy=41.57), "field of view", "sees 60.0° vertically, and training's saw 90°"),
        (lens(cx=35.5), "principal point", "9.5° from"),  # atan(4 / 24)
        (lens(fx=32), "intrinsics", "not square"),
        (lens(distortion=(-0.036, 0, 0, 0, 0)), "distortion", "by 10%"),  # a corner's radius is 5/3
        (lens(distortion=(0,) * 4, distortion_model="equidistant"), "distortion", "by 38%"),
    ],
)
def test_each_fault_is_one_finding(examine, fault, check, words):
    [finding] = examine(**fault).findings
    assert finding.check == check
    assert words in f"{finding.problem} {finding.fix}"


@pytest.mark.parametrize(
    ("doubt", "words"),
    [
        ({"lens": None}, "no CameraInfo came on /left/eye/camera_info"),
        ({"camera": {"vertical_fov": None}}, "Whether the 90.0° vertical field of view"),
        ({"camera": {"vertical_fov": None}, **lens(fx=0, fy=0)}, "it is not calibrated"),
        ({"camera": {"compressed": True}, "pixels": lambda: ROOM}, "is frozen or sees a still scene"),
        (lens(distortion=(1.0,), distortion_model="fov"), "whose model is fov"),
    ],
)
def test_what_cannot_be_told_is_a_note(examine, doubt, words):
    found = examine(**doubt)
    assert found.findings == []
    assert [words in note for note in found.unchecked] == [True]


@pytest.mark.parametrize("speed", [0.5, 3])
def test_a_simulators_camera_is_timed_on_the_simulators_clock(examine, speed):
    def findings(rate):
        times = np.arange(0, 2, 1 / (rate * speed))
        found = examine(times=times, stamp=lambda time: 5 + time * speed, simulator=True)
        assert found.rates[TOPIC] == pytest.approx(rate)
        return [finding.check for finding in found.findings]

    assert findings(30) == []
    assert findings(15) == ["low rate"]


def test_a_start_on_hardware_needs_a_node_that_publishes_the_frames(tmp_path):
    linear(tmp_path / "policy.onnx", np.zeros((3, 3)))
    deployment = deployment_of(
        tmp_path, backend="hardware", observations=["joint_pos"], cameras={"eye": CAMERA}
    )
    assert ("eye/image_raw", None) in [(need.topic, need.publisher) for need in start_needs(deployment)]

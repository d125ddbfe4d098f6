"""Which frames are withheld, and what fault that becomes. Frames come at 30 Hz, so the timeout is 0.2 s."""

import math

import cv2
import numpy as np
import pytest
from support.camera_scenes import room, stairs, with_noise

from sim2real_ros.camera.feed import CameraFeed
from sim2real_ros.camera.keeper import CameraKeeper
from sim2real_ros.camera.picture import look_at
from sim2real_ros.camera.repeats import RobotMotion
from sim2real_ros.camera.settings import CameraHealth, CameraSettings
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.logs.image_files import read_image
from sim2real_ros.robot.state import RobotState

RANDOM = np.random.default_rng(0)
ROOM = room()
STAIRS = stairs()
FLOOR = np.tile(np.round(1 / np.linspace(0.2, 1.4, 48), 3)[:, None], (1, 64)).astype(np.float32)
OPEN_SPACE = np.full((48, 64), np.inf, np.float32)
SIZES = [(640, 480), (224, 224), (64, 48)]


@pytest.fixture(autouse=True)
def same_noise_whatever_ran_before():
    RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state


class Watched:
    """A camera on a robot with a hinge and a slide."""

    def __init__(self, like=ROOM, joints=(0, 1), **keys):
        kind = "color" if like.ndim == 3 else "depth"
        data = {"topic": "eye", "size": [64, 48], "rate": 30, "type": kind, **keys}
        self.feed = CameraFeed(parse(CameraSettings, data, Where()))
        self.state = RobotState(2)
        self.state.position[:] = 0
        self.state.orientation[:] = 1, 0, 0, 0
        motion = RobotMotion(self.state, joints, np.array([1, 0.1]))
        self.keeper = CameraKeeper({"eye": self.feed}, {"eye": motion})
        self.now = 100.0

    def send(self, pixels, frames=1, stamp=lambda now: now - 0.02, speed=(0, 0)):
        """The labels of the faults meanwhile. `pixels` is a frame, a function that makes one, or None."""
        labels = set()
        for _ in range(frames):
            self.now += 1 / 30
            self.state.position += np.divide(speed, 30)
            if pixels is not None:
                self.keeper.hear("eye", pixels() if callable(pixels) else pixels, stamp(self.now), self.now)
            if fault := self.fault:
                labels.add(fault.label)
        return labels

    @property
    def fault(self):
        return next(iter(self.keeper.faults(self.now, self.now)), None)


def live(scene=ROOM, sigma=2):
    return lambda: with_noise(scene, sigma, RANDOM)


def plain(size, color, sigma=0, falloff=0.0):
    """One colour, darker by `falloff` in the corners."""
    x, y = np.meshgrid(np.linspace(-1, 1, size[0]), np.linspace(-1, 1, size[1]))
    return with_noise((1 - falloff * (x**2 + y**2) / 2)[..., None] * color, sigma, RANDOM)


def as_jpeg(pixels):
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], cv2.IMREAD_COLOR)


def label(pixels, **health):
    defect = look_at(pixels, CameraHealth(**health)).defect
    return defect and defect.label


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("sent", [np.asarray, as_jpeg])
@pytest.mark.parametrize(
    ("color", "sigma", "falloff", "expected"),
    [
        ((0, 0, 0), 0, 0, "black_camera"),
        ((3, 3, 3), 3, 0, "black_camera"),
        ((16, 16, 16), 0, 0, "covered_camera"),  # video's black
        ((30, 30, 30), 8, 0, "covered_camera"),  # a cap, at a high gain
        ((110, 40, 30), 3, 0.6, "covered_camera"),  # a hand, with light behind it
        ((120, 120, 120), 8, 0, "covered_camera"),  # tape, lifted to mid-grey
        ((120, 120, 120), 0, 0, None),  # a simulator's plain wall
        ((140, 125, 100), 2, 0.25, None),  # a plain table, through a real lens
        ((210, 210, 210), 3, 0, None),  # a white one
    ],
)
def test_a_plain_picture_is_judged_by_its_brightness_its_shading_and_its_noise(
    size, sent, color, sigma, falloff, expected
):
    assert label(sent(plain(size, color, sigma, falloff))) == expected


@pytest.mark.parametrize("size", SIZES)
def test_one_small_object_or_any_texture_shows_that_a_dim_scene_is_seen(size):
    table = plain(size, (40, 40, 40), 2)
    side = size[0] // 20
    table[side : 2 * side, side : 2 * side] = 90
    gravel = cv2.resize(RANDOM.uniform(30, 220, (24, 32, 3)), size, interpolation=cv2.INTER_CUBIC)
    speckles = RANDOM.integers(0, 256, (*size[::-1], 3), np.uint8)
    assert [label(scene) for scene in (table, with_noise(gravel, 2, RANDOM), speckles)] == [None] * 3


def test_a_simulators_plain_floor_may_be_dim_unless_it_is_noisy_too():
    floors = [plain((64, 48), (40, 40, 40), sigma) for sigma in (0, 4)]
    assert [look_at(floor, CameraHealth(), is_rendered=True).defect is None for floor in floors] == [
        True,
        False,
    ]


def test_hot_pixels_do_not_hide_a_cap():
    capped = plain((640, 480), (2, 2, 2), 1)
    capped[::40, ::40] = 255
    assert label(capped) == "black_camera"


def test_no_real_photograph_is_faulted_nor_its_bare_table_nor_the_same_in_an_eighth_of_the_light(data):
    files = sorted((data.parent / "images/domrand/real").glob("*.jpg"))
    assert len(files) > 20
    for file in files:
        photograph = read_image(file).pixels
        table = cv2.resize(photograph[340:400, 200:280], (640, 480))
        assert [label(each) for each in (photograph, table, photograph // 8)] == [None] * 3, file.name


@pytest.mark.parametrize(
    ("depth", "share", "expected"),
    [
        (0, 1, "black_camera"),
        (math.nan, 0.9, "covered_camera"),
        (0, 0.9, "covered_camera"),
        (0.04, 1, "covered_camera"),
        (-math.inf, 1, "covered_camera"),
        (0, 0.7, None),  # the sky, in an encoding that has no infinity
        (math.inf, 1, None),
        (0.15, 1, None),
    ],
)
def test_depth_is_covered_if_most_of_it_is_holes_or_too_near(depth, share, expected):
    depths = FLOOR.copy()
    depths[: round(share * 48)] = depth
    assert label(depths) == expected


def test_each_threshold_is_a_setting():
    assert label(plain((64, 48), (30, 30, 30)), dim=25) is None
    assert label(plain((64, 48), (30, 30, 30), 4), detail=0) is None
    assert label(plain((64, 48), (5, 5, 5)), black=0, dim=0) is None
    assert label(0 * FLOOR + 0.04, near=0.03) is None
    assert label(0 * FLOOR, holes=1) is None


def test_a_camera_is_stale_before_its_first_frame_and_after_its_timeout_but_not_for_dropped_frames():
    camera = Watched()
    assert camera.fault.text == "The camera eye is silent: no frame has arrived on eye. Start its driver."
    assert camera.send(live()) | camera.send(None, 5) | camera.send(live()) == set()
    assert camera.send(None, 6) == {"stale_camera"}
    assert "its last frame on eye is over 0.2 s old" in camera.fault.text


@pytest.mark.parametrize("rate", [5, 10, 15, 30, 60])
def test_the_usual_timeout_allows_a_usb_cameras_latency_and_a_dropped_frame(rate):
    assert Watched(rate=rate).feed.settings.max_age > 0.1 + 2 / rate


@pytest.mark.parametrize(
    ("pixels", "stamp", "expected", "words"),
    [
        (0 * ROOM, None, "black_camera", "its brightest part is 0 of 255"),
        (live(0 * ROOM + 30), None, "covered_camera", "Clear its lens"),
        (ROOM[:36], None, "bad_frame", "they are 64×36, and its `size` is 64×48"),
        (STAIRS, None, "bad_frame", "they are depth, and its `type` is color"),
        (live(), lambda now: now + 0.3, "camera_clock", "0.30 s in the future"),
        (live(), lambda now: now - 60, "camera_clock", "stamped 60 s ago"),
        (live(), lambda now: 0.0, "camera_clock", "does not stamp"),
        (live(), lambda now: 100 + 1 / 30 - 0.02, "frozen_camera", "repeats one stamp"),
    ],
)
def test_an_unsound_frame_never_reaches_the_network_and_is_a_fault_if_it_lasts(
    pixels, stamp, expected, words
):
    camera = Watched()
    camera.send(live())
    sound = camera.feed.newest
    stamps = {"stamp": stamp} if stamp else {}
    assert camera.send(pixels, 3, **stamps) == set()
    assert camera.send(pixels, 400, **stamps) == {expected}
    assert words in camera.fault.text
    assert camera.feed.newest is sound
    assert camera.send(live()) == set()


def test_frames_that_come_too_late_are_stale_and_the_sentence_says_by_how_much():
    camera = Watched()
    assert camera.send(live(), 10, stamp=lambda now: now - 0.35) == {"stale_camera"}
    assert "its frames are 0.35 s old when they arrive" in camera.fault.text


def test_a_message_that_cannot_be_decoded_is_named():
    camera = Watched()
    camera.keeper.refuse("eye", "its encoding is h264", camera.now)
    assert camera.fault[:2] == (
        "bad_frame",
        "The camera eye sends frames that cannot be used: its encoding is h264.",
    )


def test_an_overtaken_frame_is_dropped_and_a_clock_that_went_back_is_followed():
    camera = Watched()
    camera.send(live())
    assert camera.send(live(), stamp=lambda now: now - 0.1) == set()
    assert camera.feed.newest.number == 0
    camera.now = 1.0
    assert camera.send(live(), 10) == set()


def test_a_camera_with_patience_may_be_covered_for_that_long_but_not_from_the_start():
    camera = Watched(health={"patience": 1})
    assert camera.send(0 * ROOM) == {"black_camera"}
    assert camera.send(live()) | camera.send(0 * ROOM, 29) == set()
    assert not camera.feed.newest.pixels.any()
    assert camera.send(0 * ROOM, 8) == {"black_camera"}


def test_with_its_health_off_only_a_cameras_stamps_and_size_are_checked():
    camera = Watched(health=False)
    assert camera.send(0 * ROOM, 30, speed=(1, 0)) == set()
    assert camera.send(ROOM[:36], 7) == {"bad_frame"}


@pytest.mark.parametrize(("scene", "sigma"), [(ROOM, 2), (ROOM, 0.8), (STAIRS, 0.002), (FLOOR, 0.002)])
def test_a_camera_whose_noise_stops_is_frozen_though_the_robot_is_at_rest(scene, sigma):
    camera = Watched(scene)
    assert camera.send(live(scene, sigma), 30) == set()
    assert camera.send(live(scene, sigma)(), 8) == {"frozen_camera"}
    assert "its noise used to change each frame" in camera.fault.text


def test_a_camera_that_sends_each_frame_twice_is_not_frozen():
    camera = Watched()
    assert not any(camera.send(live()(), 2, speed=(speed, 0)) for speed in [0] * 20 + [3] * 20)


@pytest.mark.parametrize("scene", [room, stairs])
def test_a_noiseless_camera_may_repeat_a_scene_that_has_come_to_rest(scene):
    camera = Watched(scene())
    for shift in range(20):  # something else moves it
        assert camera.send(scene(shift=shift)) == set()
    assert camera.send(scene(shift=20), 60) == set()
    for shift in range(20, 40):  # the robot does
        assert camera.send(scene(shift=shift), speed=(1, 0)) == set()
    assert camera.send(scene(shift=40), 60, speed=(0.01, 0)) == set()


def test_a_picture_may_lag_a_sudden_motion_by_the_cameras_latency():
    camera = Watched()
    late = {"stamp": lambda now: now - 0.12}
    assert camera.send(ROOM, 30, **late) | camera.send(ROOM, 4, speed=(6, 0), **late) == set()
    assert camera.send(room(shift=5), **late) == set()


@pytest.mark.parametrize("scene", [ROOM, STAIRS])
@pytest.mark.parametrize("speed", [(0.3, 0), (0, 0.03)])
def test_a_picture_that_a_tenth_of_a_radian_or_a_centimetre_does_not_change_is_frozen_until_it_does(
    scene, speed
):
    camera = Watched(scene)
    assert camera.send(scene, 15, speed=speed) == set()
    assert camera.send(scene, 5, speed=speed) == {"frozen_camera"}
    camera.state.position[:] = 0
    assert camera.send(scene) == {"frozen_camera"}
    assert camera.send(live(scene, 0.5 if scene.ndim == 3 else 0.001)) == set()


@pytest.mark.parametrize("keys", [{"joints": [1]}, {"health": {"motion": None}}])
def test_motion_that_cannot_change_the_picture_can_be_left_out(keys):
    assert Watched(**keys).send(ROOM, 60, speed=(1, 0)) == set()


@pytest.mark.parametrize("scene", [FLOOR, OPEN_SPACE, 0 * FLOOR + 2.5, 0 * ROOM + 180])
def test_a_flat_floor_open_space_and_a_plain_table_may_stay_the_same_while_the_robot_moves(scene):
    assert Watched(scene).send(scene, 60, speed=(1, 0)) == set()


@pytest.mark.parametrize(("scene", "expected"), [(FLOOR, {"frozen_camera"}), (OPEN_SPACE, set())])
def test_a_flat_floor_must_change_when_the_base_tilts(scene, expected):
    camera = Watched(scene)
    camera.send(scene)
    camera.state.orientation[:] = math.cos(0.5), 0, 0, math.sin(0.5)  # a turn alone changes nothing
    assert camera.send(scene, 10) == set()
    camera.state.orientation[:] = math.cos(0.01), 0, math.sin(0.01), 0
    assert camera.send(scene, 10) == expected


def test_a_noisy_camera_may_come_to_see_only_open_space():
    camera = Watched(STAIRS)
    assert camera.send(live(STAIRS, 0.01), 30) | camera.send(OPEN_SPACE, 30) == set()

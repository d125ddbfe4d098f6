"""Reference samples name a camera's wrong step. Each trainer here is written with the libraries' own calls."""

import json
import re

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image, ImageOps
from scipy import ndimage
from support.camera_scenes import room, stairs
from support.policies import deployment_of, linear, save_model
from support.watchers import watcher

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.checking.against_samples import against_samples, untested_warning
from sim2real_ros.lab.randomize.randomization import Randomization
from sim2real_ros.lab.train.training import train
from sim2real_ros.lab.trials.cases import CaseRunner, Study

ROWS = 21
MEAN = np.array([0.485, 0.456, 0.406])
STD = np.array([0.229, 0.224, 0.225])
COLOR_FRAMES = [room(shift=2 * row) for row in range(ROWS)]
DEPTH_FRAMES = [stairs(shift=2 * row) for row in range(ROWS)]
COLOR = {
    "topic": "color",
    "size": [64, 48],
    "rate": 30,
    "steps": [
        {"crop": {"left": 8, "top": 0, "width": 48, "height": 48}},
        {"resize": [20, 20]},
        {"normalize": {"divide": 255, "mean": MEAN.tolist(), "std": STD.tolist()}},
    ],
}
DEPTH = {
    "topic": "depth",
    "type": "depth",
    "size": [64, 48],
    "rate": 30,
    "steps": [
        {"crop": {"left": 24, "top": 20, "width": 16, "height": 24}},
        {"blur": {"size": 3, "sigma": 1}},
        {"clip": [0, 2.5]},
        {"normalize": {"divide": 2.5}},
    ],
    "history": {"length": 3, "every": 2},
}


def opencv(method):
    return lambda picture: cv2.resize(picture, (20, 20), interpolation=method)


def pillow(picture):
    return np.asarray(Image.fromarray(picture).resize((20, 20), Image.BILINEAR))


def letterbox(picture):
    return np.asarray(ImageOps.expand(Image.fromarray(cv2.resize(picture, (20, 15))), (0, 5, 0, 0)))


def color_inputs(
    cut=lambda picture: picture[:, 8:56],
    resize=lambda picture: cv2.resize(picture, (20, 20)),
    scale=lambda picture: (picture / 255 - MEAN) / STD,
    axes=(2, 0, 1),
    frames=COLOR_FRAMES,
):
    return [scale(resize(np.ascontiguousarray(cut(frame)))).transpose(axes) for frame in frames]


def depth_inputs(
    left=24,
    sigma=1,
    radius=1,
    ends=(0, 2.5),
    scale=lambda depths: depths / 2.5,
    holes=0,
    lags=(4, 2, 0),
    zeros=False,
):
    done = []
    for frame in DEPTH_FRAMES:
        depths = np.where(frame > 0, frame, holes)[20:44, left : left + 16].astype(float)
        blurred = ndimage.gaussian_filter(depths, sigma, mode="mirror", radius=radius)
        done.append(scale(blurred.clip(*ends)))
    before = 0 * done[0] if zeros else done[0]
    return [np.array([done[row - lag] if lag <= row else before for lag in lags]) for row in range(ROWS)]


class Trained:
    """A linear network on flat images, and the samples that its trainer wrote."""

    def __init__(self, folder, frames, inputs, recorded=True):
        """`frames` are by camera, and `inputs` are the network's, by row."""
        self.folder = folder
        flat = np.array(inputs, np.float32).reshape(ROWS, -1)
        weights = np.random.default_rng(0).normal(size=(flat.shape[1], 3)) / np.linalg.norm(flat[-1]) * 10
        nodes = [("MatMul", "pixels w", "actions")]
        save_model(
            folder / "policy.onnx", nodes, {"pixels": [1, len(weights)]}, {"actions": [1, 3]}, {"w": weights}
        )
        self.rows = []
        for row, action in enumerate(flat @ weights):
            sample = {
                "position": [0, 0, 0],
                "action": action.tolist(),
                "target": np.add(action, [0.1, 0.2, 0.3]).tolist(),
            }
            sample["frames"] = {name: self.saved(f"{name}-{row}", own[row]) for name, own in frames.items()}
            if recorded and row % 10 == 0:
                sample["images"] = {"pixels": self.saved(f"input-{row}", flat[row])}
            self.rows.append(sample)

    def saved(self, name, values):
        np.save(self.folder / name, values)
        return f"{name}.npy"

    def check(self, cameras, **policy):
        lines = [{"version": 1, "joints": ["a", "b", "c"]}, *self.rows]
        (self.folder / "samples.jsonl").write_text("\n".join(map(json.dumps, lines)))
        policy = policy or {"images": {"pixels": list(cameras)}}
        return against_samples(
            deployment_of(self.folder, cameras=cameras, **policy), self.folder / "samples.jsonl"
        )

    def named(self, camera):
        """The kinds of mistake that are named, once the settings that they give have been shown to pass."""
        mistakes = self.check({"eye": camera}).mistakes
        mended = dict(camera)
        for mistake in mistakes:
            for setting in re.findall(r"training has `([^`]*)`", mistake.text):
                mended |= yaml.safe_load(setting)
        assert self.check({"eye": mended}).mistakes == [], mistakes
        return sorted(mistake.kind for mistake in mistakes)


def as_is(picture):
    return picture


COLOR_MISTAKES = {
    "nothing": ({}, []),
    "bgr": ({"cut": lambda picture: picture[:, 8:56, ::-1]}, ["channel order"]),
    "pillow": ({"resize": pillow}, ["resize"]),
    "nearest": ({"resize": opencv(cv2.INTER_NEAREST)}, ["resize"]),
    "area": ({"resize": opencv(cv2.INTER_AREA)}, ["resize"]),
    "left": ({"cut": lambda picture: picture[:, :48]}, ["crop"]),
    "squeezed": ({"cut": as_is}, ["crop"]),
    "mirrored": ({"cut": lambda picture: picture[:, ::-1][:, 8:56]}, ["orientation"]),
    "letterbox": ({"cut": as_is, "resize": letterbox}, ["crop", "padding"]),
    "zero to one": ({"scale": lambda picture: picture / 255}, ["normalization"]),
    "minus one to one": ({"scale": lambda picture: picture / 127.5 - 1}, ["normalization"]),
    "channels last": ({"axes": (0, 1, 2)}, ["layout"]),
}
FITTED_COLOR_MISTAKES = {
    "any crop": ({"cut": lambda picture: picture[:, 13:61]}, ["crop"]),
    "smaller crop": ({"cut": lambda picture: picture[9:44, 5:40]}, ["crop"]),
    "own statistics": (
        {"scale": lambda p: (p / 255 - [0.31, 0.52, 0.44]) / [0.17, 0.2, 0.3]},
        ["normalization"],
    ),
    "three at once": (
        {
            "cut": lambda picture: picture[:, 8:56, ::-1],
            "resize": pillow,
            "scale": lambda picture: picture / 255,
        },
        ["channel order", "normalization", "resize"],
    ),
}
DEPTH_MISTAKES = {
    "nothing": ({}, []),
    "a pixel off": ({"left": 23}, ["crop"]),
    "no blur": ({"sigma": 0}, ["blur"]),
    "wider blur": ({"radius": 2}, ["blur"]),
    "nearer clip": ({"ends": (0, 2)}, ["clip"]),
    "another range": ({"ends": (0, 2), "scale": lambda depths: depths / 2}, ["clip", "normalization"]),
    "centred": ({"scale": lambda depths: depths / 2.5 - 0.5}, ["normalization"]),
    "millimetres": ({"scale": lambda depths: depths * 1000 / 2.5}, ["depth units"]),
    "far holes": ({"holes": 2.5}, ["depth of holes"]),
    "newest first": ({"lags": (0, 2, 4)}, ["frame order"]),
    "further apart": ({"lags": (10, 5, 0)}, ["frame spacing"]),
    "zeros first": ({"zeros": True}, ["frame fill"]),
}
FITTED_DEPTH_MISTAKES = {
    "any crop": ({"left": 7}, ["crop"]),
    "any blur": ({"sigma": 0.65}, ["blur"]),
    "any clip": ({"ends": (1.2, 2.2)}, ["clip"]),
    "any range": ({"ends": (0, 2.2), "scale": lambda depths: depths / 2.2}, ["clip", "normalization"]),
    "any holes": ({"holes": 1.3}, ["depth of holes"]),
}


def cases(usual, fitted):
    both = [(name, recorded) for name in usual for recorded in (True, False)]
    return [
        pytest.param(*(usual | fitted)[name], recorded, id=f"{name}, by {'input' if recorded else 'actions'}")
        for name, recorded in (*both, *((name, True) for name in fitted))
    ]


@pytest.mark.parametrize(("training", "kinds", "recorded"), cases(COLOR_MISTAKES, FITTED_COLOR_MISTAKES))
def test_a_wrong_step_of_a_colour_camera_is_named_with_the_setting_that_passes(
    tmp_path, training, kinds, recorded
):
    assert Trained(tmp_path, {"eye": COLOR_FRAMES}, color_inputs(**training), recorded).named(COLOR) == kinds


@pytest.mark.parametrize(("training", "kinds", "recorded"), cases(DEPTH_MISTAKES, FITTED_DEPTH_MISTAKES))
def test_a_wrong_step_of_a_depth_camera_is_named_with_the_setting_that_passes(
    tmp_path, training, kinds, recorded
):
    assert Trained(tmp_path, {"eye": DEPTH_FRAMES}, depth_inputs(**training), recorded).named(DEPTH) == kinds


def test_a_mistake_reads_as_a_sentence_with_the_key_to_write(tmp_path):
    trained = Trained(tmp_path, {"eye": DEPTH_FRAMES}, depth_inputs(lags=(10, 5, 0)))
    [mistake] = trained.check({"eye": DEPTH}).mistakes
    assert re.fullmatch(
        r"camera\[eye\] is off by up to [\d.]+\. Likely mistake: frame spacing\. "
        r"By the recorded input, training has `history: {length: 3, every: 5}`\.",
        str(mistake),
    )


def two_cameras(folder, recorded, swapped=False, **training):
    frames = {"top": COLOR_FRAMES, "wrist": [room(shift=row, seed=1) for row in range(ROWS)]}
    inputs = [color_inputs(frames=own, **training) for own in frames.values()]
    trained = Trained(folder, frames, np.stack(inputs[::-1] if swapped else inputs, axis=1), recorded)
    mistakes = trained.check({"top": COLOR, "wrist": {**COLOR, "topic": "wrist"}}).mistakes
    return [(mistake.kind, name) for mistake in mistakes for name in mistake.entries]


@pytest.mark.parametrize("recorded", [True, False])
def test_two_cameras_in_each_others_place_are_named(tmp_path, recorded):
    assert two_cameras(tmp_path, recorded, swapped=True) == [
        ("cameras swapped", "top"),
        ("cameras swapped", "wrist"),
    ]


@pytest.mark.parametrize("recorded", [True, False])
def test_a_mistake_that_two_cameras_share_is_named_for_both(tmp_path, recorded):
    assert two_cameras(tmp_path, recorded, resize=pillow) == [("resize", "top"), ("resize", "wrist")]


@pytest.mark.parametrize("recorded", [True, False])
def test_frames_that_were_recorded_a_step_late_are_named(tmp_path, recorded):
    inputs = color_inputs(frames=[COLOR_FRAMES[0], *COLOR_FRAMES[:-1]])
    [mistake] = Trained(tmp_path, {"eye": COLOR_FRAMES}, inputs, recorded).check({"eye": COLOR}).mistakes
    assert mistake.kind == "frame timing"


@pytest.mark.parametrize(("recorded", "term"), [(True, "camera"), (False, "network")])
def test_it_says_that_it_cannot_tell_a_step_that_no_setting_gives(tmp_path, recorded, term):
    inputs = color_inputs(scale=lambda picture: (np.sqrt(picture / 255) - MEAN) / STD)
    [mistake] = Trained(tmp_path, {"eye": COLOR_FRAMES}, inputs, recorded).check({"eye": COLOR}).mistakes
    assert (mistake.kind, mistake.term) == ("unexplained", term)
    assert mistake.text.startswith("I cannot tell")


def test_another_checkpoint_is_not_blamed_on_a_camera_whose_input_agrees(tmp_path):
    trained = Trained(tmp_path, {"eye": COLOR_FRAMES}, color_inputs())
    (tmp_path / "other").mkdir()
    Trained(tmp_path / "other", {"eye": COLOR_FRAMES}, color_inputs(scale=lambda picture: picture / 255))
    (tmp_path / "other/policy.onnx").replace(tmp_path / "policy.onnx")
    assert {mistake.term for mistake in trained.check({"eye": COLOR}).mistakes} == {"network"}


def test_two_explanations_that_the_samples_cannot_tell_apart_are_both_given(tmp_path):
    symmetric = [np.hstack([frame[:, :32], frame[:, 31::-1]]) for frame in COLOR_FRAMES]
    camera = {**COLOR, "steps": [{"crop": {"left": 0, "top": 0, "width": 20, "height": 20}}]}
    inputs = [frame[:20, 44:].transpose(2, 0, 1) for frame in symmetric]
    [mistake] = Trained(tmp_path, {"eye": symmetric}, inputs).check({"eye": camera}).mistakes
    assert mistake.kind == "crop or orientation"
    assert mistake.text.startswith("I cannot tell which")


def test_samples_that_would_hide_a_mistake_pass_with_a_warning(tmp_path):
    grey = [COLOR_FRAMES[0][..., [0, 0, 0]]] * ROWS
    found = Trained(tmp_path, {"eye": grey}, color_inputs(frames=grey), recorded=False).check({"eye": COLOR})
    assert found.mistakes == []
    hidden, unrecorded = untested_warning(found)
    assert "would pass with these mistakes too: channel order" in hidden
    assert "hold no image input of eye" in unrecorded


@pytest.mark.parametrize("through", ["term", "stage"])
def test_an_image_that_reaches_the_observation_is_judged_there(tmp_path, through):
    inputs = depth_inputs(lags=(0, 2, 4))
    trained = Trained(tmp_path, {"eye": DEPTH_FRAMES}, inputs, recorded=False)
    (tmp_path / "policy.onnx").replace(tmp_path / "encoder.onnx")
    policy = {"observations": [{"term": "image", "params": {"camera": "eye"}}]}
    if through == "stage":
        stage = {"model": "encoder.onnx", "outputs": {"actions": 3}, "images": {"pixels": "eye"}}
        policy = {
            "observations": [{"term": "stage_output", "params": {"stage": "code"}}],
            "stages": {"code": stage},
        }
    for sample, values in zip(trained.rows, inputs, strict=True):
        sample["observation"] = sample["action"] if through == "stage" else values.ravel().tolist()
        sample |= {"action": [0, 0, 0], "target": [0.1, 0.2, 0.3]}
    linear(tmp_path / "policy.onnx", np.zeros((len(trained.rows[0]["observation"]), 3)))
    assert [mistake.kind for mistake in trained.check({"eye": DEPTH}, **policy).mistakes] == ["frame order"]


def test_frames_read_the_same_as_pictures_and_as_a_simulator_gives_them(tmp_path):
    trained = Trained(tmp_path, {"eye": COLOR_FRAMES}, color_inputs())
    (tmp_path / "frames").mkdir()
    Image.fromarray(COLOR_FRAMES[0]).save(tmp_path / "frames/first.png")
    trained.rows[0]["frames"]["eye"] = "frames\\first.png"
    trained.saved("eye-10", np.dstack([COLOR_FRAMES[10], np.full((48, 64), 255, np.uint8)])[None])
    assert trained.check({"eye": COLOR}).mistakes == []

    trained = Trained(tmp_path, {"eye": DEPTH_FRAMES}, depth_inputs())
    trained.saved("eye-10", np.rint(DEPTH_FRAMES[10] * 1000).astype(np.uint16))
    trained.saved("eye-20", DEPTH_FRAMES[20][None, :, :, None].astype(">f8"))
    assert trained.check({"eye": DEPTH}).mistakes == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("eye-0", DEPTH_FRAMES[0][:24], "is 64×24, and the camera's `size` is 64×48"),
        ("eye-0", DEPTH_FRAMES[0] * 1000, "its depth units are not metres"),
        ("eye-0", COLOR_FRAMES[0], "holds color, and the camera's `type` is depth"),
        ("eye-0", COLOR_FRAMES[0].transpose(2, 0, 1) / 255, "A colour frame is uint8 RGB"),
        ("eye-0", np.array([{}]), "is not a whole array of numbers"),
        ("input-0", np.zeros(5), "the model's input takes 1152 values"),
        ("input-0", np.full(1152, np.nan), "not finite"),
    ],
)
def test_a_file_that_is_not_what_it_should_be_is_named(tmp_path, name, content, cause):
    trained = Trained(tmp_path, {"eye": DEPTH_FRAMES}, depth_inputs())
    trained.saved(name, content)
    with pytest.raises(InputError, match=f"{name}.npy: .*{re.escape(cause)}"):
        trained.check({"eye": DEPTH})


@pytest.mark.parametrize(
    ("rows", "keys", "cause"),
    [
        (slice(None), {"frames": {}}, "frames.eye: is missing from the samples"),
        (
            slice(None),
            {"frames": {"eyes": "a.npy"}},
            "frames.eyes: is not under policy.cameras. Did you mean 'eye'",
        ),
        (
            slice(3, 4),
            {"frames": {}},
            "line 5.frames: must name the cameras that the first sample names: eye",
        ),
        (slice(3, 4), {"images": {"pixel": "input-0.npy"}}, "images.pixel: is not an input under `images`"),
        (slice(3, 4), {"frames": {"eye": "gone.png"}}, "gone.png: cannot be read"),
    ],
)
def test_samples_that_lack_a_frame_or_misname_one_are_refused(tmp_path, rows, keys, cause):
    trained = Trained(tmp_path, {"eye": DEPTH_FRAMES}, depth_inputs())
    for sample in trained.rows[rows]:
        sample |= keys
    with pytest.raises(InputError, match=re.escape(cause)):
        trained.check({"eye": DEPTH})


def test_a_policy_that_sees_is_no_base_for_a_residual(tmp_path):
    runner = CaseRunner(Study(watcher(tmp_path), Randomization(1), seconds=1))
    with pytest.raises(
        InputError, match=r"policy.cameras: a residual cannot be trained on a policy that sees"
    ):
        train(runner, None, tmp_path / "trained")
    assert not (tmp_path / "trained").exists()

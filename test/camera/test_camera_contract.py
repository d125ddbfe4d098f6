"""What a network is given of a camera's frames. Each expected value is worked out by hand."""

import sys
from unittest import mock

import numpy as np
import pytest
from onnx import TensorProto
from support.policies import Rig, deployment_of, observer, save_model

from sim2real_ros.camera.steps import finish
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.inputs.errors import InputError

COLOR = {"topic": "image", "size": [4, 2], "rate": 30}
DEPTH = {**COLOR, "type": "depth"}
SEEN = {"term": "image", "params": {"camera": "eye"}}


def show(rig, pixels, topic="image"):
    for feed in rig.runner.inputs.cameras.values():
        if feed.settings.topic == topic:
            feed.hear(pixels, rig.time, rig.time)


def image_policy(folder, shape, cameras, images="eye", kind=TensorProto.FLOAT):
    """A rig whose network takes `pixels`, and gives the joints' positions back."""
    inputs = {"obs": [1, 3], "pixels": (shape, kind)}
    save_model(folder / "policy.onnx", [("Identity", "obs", "actions")], inputs, {"actions": [1, 3]})
    return Rig(deployment_of(folder, observations=["joint_pos"], cameras=cameras, images={"pixels": images}))


def test_depth_is_cropped_clipped_and_divided_and_a_hole_takes_the_stated_depth(tmp_path):
    steps = [
        {"crop": {"left": 1, "top": 1, "width": 3, "height": 1}},
        {"clip": [0, 2.5]},
        {"normalize": {"divide": 2.5}},
    ]
    rig = observer(tmp_path, 3, SEEN, cameras={"eye": {**DEPTH, "missing": 2, "steps": steps}})
    show(rig, np.array([[9, 9, 9, 9], [9, 0.5, np.nan, 7]], np.float32))
    assert rig.observe() == pytest.approx([0.2, 0.8, 1])


def test_colour_is_resized_reordered_and_then_normalized_by_channel(tmp_path):
    steps = [
        {"resize": {"size": [1, 1], "method": "area"}},
        {"normalize": {"divide": 200, "mean": [0.5, 0, 0], "std": [1, 1, 0.5]}},
    ]
    rig = observer(tmp_path, 3, SEEN, cameras={"eye": {**COLOR, "channels": "bgr", "steps": steps}})
    pixels = np.zeros((2, 4, 3), np.uint8)
    pixels[0] = [40, 100, 200]  # so the mean is 20, 50, 100
    show(rig, pixels)
    assert rig.observe() == pytest.approx([0, 0.25, 0.2])


@pytest.mark.parametrize(
    ("history", "second", "fifth"),
    [
        ({"length": 3, "every": 2}, [1, 1, 2], [1, 3, 5]),
        ({"length": 3, "every": 2, "order": "newest_first", "fill": "zero"}, [2, 0, 0], [5, 3, 1]),
    ],
)
def test_the_history_counts_policy_steps(tmp_path, history, second, fifth):
    rig = observer(tmp_path, 3, SEEN, cameras={"eye": {**DEPTH, "size": [1, 1], "history": history}})
    seen = []
    for depth in range(1, 6):
        show(rig, np.full((1, 1), depth, np.float32))
        seen.append(rig.observe())
    assert seen[1] == second
    assert seen[4] == fifth


def test_several_cameras_follow_one_another_in_one_input(tmp_path):
    cameras = {"left": {**COLOR, "topic": "left"}, "right": {**COLOR, "topic": "right"}}
    rig = image_policy(tmp_path, ["batch", 2, 3, 2, 4], cameras, ["right", "left"], TensorProto.UINT8)
    show(rig, np.full((2, 4, 3), [1, 2, 3], np.uint8), "left")
    show(rig, np.full((2, 4, 3), [4, 5, 6], np.uint8), "right")
    rig.observe()
    assert rig.runner.network.feed["pixels"][0, :, :, 1, 3].tolist() == [[4, 5, 6], [1, 2, 3]]


@pytest.mark.parametrize("shape", [[1, 2, 4, 3], [1, 3, 4, 2]])
def test_an_input_with_as_many_values_in_another_order_is_refused(tmp_path, shape):
    with pytest.raises(InputError, match=r"images.pixels.*is given \[1, 3, 2, 4\] in the layout tchw"):
        image_policy(tmp_path, shape, {"eye": COLOR})


def test_a_crop_outside_the_frame_is_refused(tmp_path):
    steps = [{"resize": [2, 2]}, {"crop": {"left": 1, "top": 0, "width": 2, "height": 2}}]
    with pytest.raises(InputError, match=r"steps\[1\].crop.*outside the frame, which is 2×2"):
        observer(tmp_path, 3, SEEN, cameras={"eye": {**COLOR, "steps": steps}})


def test_a_policy_may_have_a_large_image_as_its_only_input(tmp_path):
    nodes = [("GlobalAveragePool", "pixels", "means"), ("Flatten", "means", "actions")]
    save_model(tmp_path / "policy.onnx", nodes, {"pixels": [1, 3, 224, 224]}, {"actions": [1, 3]})
    camera = {**COLOR, "size": [224, 224], "steps": [{"normalize": {"divide": 100}}]}
    rig = Rig(deployment_of(tmp_path, cameras={"eye": camera}, images={"pixels": "eye"}))
    show(rig, np.full((224, 224, 3), [25, 50, 100], np.uint8))
    assert rig.observe() == []
    assert rig.act()[0] == pytest.approx([0.35, 0.7, 1.3])


def test_a_policy_of_images_alone_leaves_no_other_input_at_zero(tmp_path):
    inputs = {"obs": [1, 3], "pixels": [1, 3, 2, 4]}
    save_model(tmp_path / "policy.onnx", [("Identity", "obs", "actions")], inputs, {"actions": [1, 3]})
    with pytest.raises(InputError, match="nothing says what feeds the inputs obs"):
        Rig(deployment_of(tmp_path, cameras={"eye": COLOR}, images={"pixels": "eye"}))


def test_a_stage_takes_the_image_and_the_policy_its_output(tmp_path):
    save_model(
        tmp_path / "encoder.onnx", [("Flatten", "depth", "code")], {"depth": [1, 1, 1, 2]}, {"code": [1, 2]}
    )
    stage = {"model": "encoder.onnx", "outputs": {"code": 2}, "images": {"depth": "eye"}}
    term = {"term": "stage_output", "params": {"stage": "encoder", "output": "code"}}
    rig = observer(tmp_path, 2, term, cameras={"eye": {**DEPTH, "size": [2, 1]}}, stages={"encoder": stage})
    show(rig, np.array([[1.5, 2.5]], np.float32))
    assert rig.observe() == [1.5, 2.5]


def test_a_frame_is_finished_once_however_many_places_of_the_history_it_takes(tmp_path):
    rig = observer(tmp_path, 3, SEEN, cameras={"eye": {**DEPTH, "size": [1, 1], "history": 3}})
    with mock.patch("sim2real_ros.camera.feed.finish", wraps=finish) as counted:
        for depth in (1, 2):
            show(rig, np.full((1, 1), depth, np.float32))
            rig.observe()
            rig.observe()
    assert counted.call_count == 2


def test_a_missing_extra_is_named_when_the_deployment_loads_but_only_if_it_has_a_camera(
    tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert observer(tmp_path, 3, "joint_pos").observe() == [0, 0, 0]
    with pytest.raises(InputError, match=r"policy.cameras: needs OpenCV.*sim2real_ros\[camera\]"):
        deployment_of(tmp_path, observations=["joint_pos"], cameras={"eye": COLOR})


@pytest.mark.parametrize(
    "change",
    [{"rate": 15}, {"channels": "bgr"}, {"steps": [{"flip": "vertical"}]}, {"health": False}, {"topic": "b"}],
)
def test_a_change_to_a_camera_changes_the_contracts_fingerprint(tmp_path, change):
    observer(tmp_path, 3, "joint_pos")
    before = fingerprint(deployment_of(tmp_path, observations=["joint_pos"], cameras={"eye": COLOR}))
    after = fingerprint(
        deployment_of(tmp_path, observations=["joint_pos"], cameras={"eye": {**COLOR, **change}})
    )
    assert before.differences(after.parts) == ["contract"]


@pytest.mark.parametrize(
    ("cameras", "cause"),
    [
        ({"eye": {**COLOR, "health": {"joints": ["d"]}}}, "health.joints: 'd' is not among"),
        ({"eye": COLOR, "other": DEPTH}, "shares its topic with other"),
        (
            {"eye": {**COLOR, "size": [640, 480], "history": {"length": 2, "every": 900}}},
            "history: would keep over",
        ),
        ({"eye": {**COLOR, "steps": [{"pad": {"left": 4096}}]}}, "pad: makes a side of over 4096"),
    ],
)
def test_cameras_that_cannot_work_are_refused(tmp_path, cameras, cause):
    with pytest.raises(InputError, match=cause):
        observer(tmp_path, 3, "joint_pos", cameras=cameras)


def test_an_array_as_large_as_an_image_is_pointed_to_the_cameras(tmp_path):
    with pytest.raises(InputError, match=r"is 150528, over the limit of 100000. .* policy.cameras"):
        observer(tmp_path, 3, "joint_pos", arrays={"pixels": 224 * 224 * 3})

"""A render's labels are true of its pixels, and a scene that cannot work is refused before training."""

import dataclasses

import numpy as np
import pytest
from support.vision import table_task
from support.watchers import needs_opengl

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.vision.renders import render
from sim2real_ros.lab.vision.scene import TrainingScene
from sim2real_ros.lab.vision.sight import check_sight
from sim2real_ros.lab.vision.task import NO_RANDOMIZATION, CameraRanges, VisionRanges, read_ranges


def warnings_of(task):
    scene = TrainingScene(task, VisionRanges())
    return scene.notes + check_sight(scene, (128, 96))


@needs_opengl
def test_the_labels_say_where_the_target_is_drawn_and_where_the_stated_camera_would_see_it(tmp_path):
    ranges = dataclasses.replace(NO_RANDOMIZATION, camera=CameraRanges(), target_yaw=3.0)
    renders = render(table_task(tmp_path), ranges, (128, 96), 60, [0])
    assert 0 < (~renders["visible"]).sum() < 12
    for each in renders:
        rows, columns = np.nonzero(each["image"][..., 0] > 2 * each["image"][..., 1].astype(int))
        assert bool(len(rows)) == each["visible"]
        if each["visible"]:
            drawn = (np.array([columns.mean(), rows.mean()]) + 0.5 - [64, 48]) / 48
            assert drawn == pytest.approx(each["point"], abs=1 / 48)
            x, y, _ = each["position"]
            u, v, scale = each["homography"] @ [*each["point"], 1]
            assert [u / scale, v / scale] == pytest.approx([2 * (x - 0.5) / 0.96, -2 * y / 0.96], abs=1e-5)


def test_a_target_under_a_cover_or_outside_the_picture_is_not_visible_and_a_sliver_is(tmp_path):
    cover = '<geom type="box" pos="1 2.5 0.2" size="0.1 0.1 0.01"/>'
    scene = TrainingScene(table_task(tmp_path, cover), NO_RANDOMIZATION)
    # The picture ends at y = 0.48.
    seen = [scene.place_target(np.array([0.5, y, 0.04]), 0, scene.camera) for y in (0, 0.3, 0.49, 0.6)]
    assert seen == [False, True, True, False]


def test_a_body_whose_mesh_is_absent_shows_its_collision_shape(tmp_path):
    task = table_task(tmp_path)
    body = '<body name="arm"><geom type="mesh" mesh="lost"/><geom name="solid" size="0.01" group="3"/></body>'
    more = f'<asset><mesh name="lost" file="lost.stl"/></asset><worldbody>{body}</worldbody></mujoco>'
    task.scene.write_text(task.scene.read_text().replace("</mujoco>", more))
    assert TrainingScene(task, NO_RANDOMIZATION).model.geom("solid").group < 3


def test_the_joints_take_the_tasks_pose(tmp_path):
    task = table_task(tmp_path, camera="wrist", pose={"pan": np.pi / 2})
    assert TrainingScene(task, NO_RANDOMIZATION).camera.position == pytest.approx([0, 0.5, 1])


def test_a_stated_pose_mounts_a_camera_that_the_scene_lacks(tmp_path):
    task = table_task(
        tmp_path, camera="new", camera_position=(-0.5, 0, 1), look_at=(0.5, 0, 0), vertical_fov=90
    )
    camera = TrainingScene(task, NO_RANDOMIZATION).camera
    points = camera.project(np.array([[0.5, 0, 0], [0.5, -(2**0.5), 0], [0.5, 0, 1]]))
    assert points == pytest.approx(np.array([[0, 0], [1, 0], [0, -1]]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"camera": "eyes"}, r"table.xml: has no camera named 'eyes'. Did you mean 'eye'"),
        ({"target": "cub"}, "has no body named 'cub'"),
        ({"keyframe": "home"}, "has no key named 'home'"),
        ({"target": "base"}, "the frame moves with the target base"),
        ({"frame": "world"}, r"sees cube in 0% of the region.*is at 1,2.5,1 and looks along 0,0,-1"),
        (
            {"camera_position": (-0.5, 0, 0.08), "look_at": (0.5, 0, 0.04)},
            "too nearly level with the region in z",
        ),
    ],
)
def test_a_task_that_cannot_work_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        warnings_of(table_task(tmp_path, **changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"high": (0.75, 1.3, 0.04)}, "learns only that part"),
        ({"camera_position": (0.5, 0, 5)}, "3 pixels across"),
        ({"camera": "wrist"}, "holds only in this one pose"),
    ],
)
def test_a_doubtful_task_gets_a_warning(tmp_path, changes, message):
    assert warnings_of(table_task(tmp_path)) == []
    [warning] = warnings_of(table_task(tmp_path, **changes))
    assert message in warning


def test_a_ranges_file_changes_only_what_it_names(tmp_path):
    (tmp_path / "ranges.yaml").write_text("appearance: {texture: 0.1}\ncamera: {zoom: 0}")
    assert read_ranges(tmp_path / "ranges.yaml") == VisionRanges(
        dataclasses.replace(VisionRanges.appearance, texture=0.1), CameraRanges(zoom=0)
    )

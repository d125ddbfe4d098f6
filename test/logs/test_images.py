"""The images in bags and run logs. The bags are written by rosbags, and their pictures by Pillow."""

import io

import numpy as np
import pytest
from PIL import Image
from support.filmed_runs import COLOR, DEPTH, filmed_run, scene

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.logs.images import open_images

typesys = pytest.importorskip("rosbags.typesys", reason="bags need the analysis extra")
rosbag1 = pytest.importorskip("rosbags.rosbag1")
rosbag2 = pytest.importorskip("rosbags.rosbag2")


def write_bag(folder, form):
    """Three frames on each of three topics. The second compressed one is broken."""
    old = form == "ros1"
    store = typesys.get_typestore(typesys.Stores.ROS1_NOETIC if old else typesys.Stores.ROS2_JAZZY)
    path = folder / ("run.bag" if old else "bag")

    def message(kind, *fields):
        return store.types[kind.replace("/", "/msg/")](*fields)

    def frames(k):
        stamp = message("builtin_interfaces/Time", 5 + k, 0)
        head = message("std_msgs/Header", *([k] if old else []), stamp, "eye")
        bgr = np.tile(np.uint8([30, 20, k]), 8)
        yield "/wrist/image_raw", message("sensor_msgs/Image", head, 2, 4, "bgr8", 0, 12, bgr)
        depths = np.full(8, 1500 + k, "<u2").view(np.uint8)
        yield "/top/depth/image_raw", message("sensor_msgs/Image", head, 2, 4, "16UC1", 0, 8, depths)
        png = io.BytesIO()
        Image.new("RGB", (4, 2), (k, 50, 60)).save(png, "PNG")
        data = np.frombuffer(png.getvalue()[: 40 if k == 1 else None], np.uint8)
        yield "/top/color/image_raw/compressed", message("sensor_msgs/CompressedImage", head, "png", data)
        matrices = np.zeros(5), np.array([1.0, 0, 2, 0, 1, 1, 0, 0, 1]), np.zeros(9), np.zeros(12)
        region = message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        yield (
            "/top/color/camera_info",
            message("sensor_msgs/CameraInfo", head, 2, 4, "", *matrices, 0, 0, region),
        )

    serialize = store.serialize_ros1 if old else store.serialize_cdr
    if old:
        writer = rosbag1.Writer(path)
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[form])
    with writer:
        links = {
            topic: writer.add_connection(topic, m.__msgtype__, typestore=store) for topic, m in frames(0)
        }
        for k in range(3):
            for topic, each in frames(k):
                writer.write(links[topic], (6 + k) * 10**9, serialize(each, each.__msgtype__))
    return path


@pytest.mark.parametrize("form", ["ros1", "SQLITE3", "MCAP"])
def test_a_bag_gives_each_cameras_pixels_stamps_and_field_of_view(tmp_path, form):
    path = write_bag(tmp_path, form)
    wrist = list(open_images(path, "wrist").pictures([0, 2]))
    assert [(each.stamp, each.pixels[1, 3].tolist()) for each in wrist] == [
        (5, [0, 20, 30]),
        (7, [2, 20, 30]),
    ]
    assert wrist[0].vertical_fov is None
    assert [each.pixels[0, 0] for each in open_images(path, "depth")] == pytest.approx([1.5, 1.501, 1.502])
    top = open_images(path, "/top/color/image_raw")
    assert [each.pixels[0, 0].tolist() for each in top] == [[0, 50, 60], [2, 50, 60]]
    assert next(iter(top)).vertical_fov == pytest.approx(90)
    assert len(top.notes) == 1
    assert "left out frame 1 of /top/color/image_raw/compressed" in top.notes[0]


@pytest.mark.parametrize(
    ("camera", "cause"),
    [
        (None, "has 3 cameras"),
        ("top", "2 cameras that fit 'top'"),
        ("color", "2 cameras"),
        ("x", "no camera 'x'"),
    ],
)
def test_a_camera_is_never_guessed(tmp_path, camera, cause):
    with pytest.raises(InputError, match=rf"{cause}.*Choose one of: .*/wrist/image_raw \(color\)"):
        open_images(write_bag(tmp_path, "MCAP"), camera)


def test_a_bag_with_no_images_lists_its_topics(data):
    bag = next((data / "formats").rglob("metadata.yaml"))
    with pytest.raises(InputError, match=r"has no images\. Its topics are: /"):
        open_images(bag)


def test_a_run_log_gives_its_frames_by_name_topic_or_kind_and_marks_its_previews(tmp_path):
    log, deployment = filmed_run(tmp_path, {"eye": COLOR, "range": DEPTH}, seconds=0.4, chunk=10)
    assert [open_images(log.path, wish).camera for wish in ("eye", "/eye/depth", "color")] == [
        "eye",
        "range",
        "eye",
    ]
    images = open_images(log.path, "range")
    assert images.shrunk_by == deployment.settings.policy.cameras["range"]
    first, sixth = images.pictures(set(range(7)) - images.previews)
    assert (first.name, sixth.name) == ("frame 2", "frame 7")
    assert np.array_equal(sixth.pixels, scene(DEPTH, 7))
    with pytest.raises(InputError, match=r"holds run logs\. Name one, such as run\.mcap"):
        open_images(tmp_path)

"""Images, compressed images and camera info, held against ROS's own serializer."""

import contextlib
import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Pillow

pytest.importorskip("rclpy")

from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs import msg

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.nodes.process.introspection import installed_definition
from sim2real_ros.wire.camera_info import CameraInfo, decode_camera_info, encode_camera_info, info_topic
from sim2real_ros.wire.cameras import decode_frame
from sim2real_ros.wire.cdr import Malformed
from sim2real_ros.wire.compressed_images import COMPRESSED_IMAGE, encode_compressed, read_compressed
from sim2real_ros.wire.definitions import definition
from sim2real_ros.wire.images import IMAGE, decode_image, encode_image

ORANGE = [200, 100, 30]
RGB = np.full((16, 16, 3), ORANGE, np.uint8)
BGR = RGB[..., ::-1].copy()


def image(encoding, data, width=2, height=1, step=None, frame="", **more):
    step = len(data) // height if step is None else step
    message = msg.Image(height=height, width=width, encoding=encoding, step=step, data=bytes(data), **more)
    message.header.frame_id = frame
    message.header.stamp.sec = 7
    message.header.stamp.nanosec = 250_000_000
    return serialize_message(message)


def file_of(suffix, values):
    return cv2.imencode(suffix, values)[1].tobytes()


def compressed(description, data):
    return serialize_message(msg.CompressedImage(format=description, data=data))


@pytest.mark.parametrize(
    ("encoding", "data", "expected"),
    [
        ("rgb8", [1, 2, 3, 4, 5, 6], [[1, 2, 3], [4, 5, 6]]),
        ("bgr8", [1, 2, 3, 4, 5, 6], [[3, 2, 1], [6, 5, 4]]),
        ("rgba8", [1, 2, 3, 0, 4, 5, 6, 255], [[1, 2, 3], [4, 5, 6]]),
        ("bgra8", [1, 2, 3, 0, 4, 5, 6, 255], [[3, 2, 1], [6, 5, 4]]),
        ("mono8", [1, 2], [[1, 1, 1], [2, 2, 2]]),
        ("16UC1", struct.pack("<2H", 1500, 0), [1.5, 0]),
        ("mono16", struct.pack("<2H", 250, 65000), [0.25, 65]),
        ("32FC1", struct.pack("<2f", 1.5, np.inf), [1.5, np.inf]),
    ],
)
@pytest.mark.parametrize("padding", [0, 3])
def test_each_encoding_reads_as_rgb_or_metres_whatever_pads_its_rows(encoding, data, expected, padding):
    row = bytes(data) + b"\xff" * padding
    stamp, pixels = decode_image(image(encoding, row * 2, height=2, frame="x" * padding))
    assert stamp == 7.25
    assert pixels.tolist() == [expected, expected]
    assert pixels.dtype == (np.uint8 if pixels.ndim == 3 else np.float32)


@pytest.mark.parametrize(("encoding", "data"), [("16UC1", (">2H", 1500, 250)), ("32FC1", (">2f", 1.5, 0.25))])
def test_big_endian_depth_reads_the_same(encoding, data):
    _, pixels = decode_image(image(encoding, struct.pack(*data), is_bigendian=1))
    assert (pixels.tolist(), pixels.dtype) == ([[1.5, 0.25]], np.float32)


@pytest.mark.parametrize(
    ("encoding", "order"), [("yuv422", "uyvy"), ("uyvy", "uyvy"), ("yuv422_yuy2", "yuyv"), ("yuyv", "yuyv")]
)
def test_yuv_red_reads_as_red(encoding, order):
    red = {"y": 81, "u": 90, "v": 240}  # in ITU-R BT.601
    _, pixels = decode_image(image(encoding, [red[letter] for letter in order]))
    assert pixels == pytest.approx(np.full((1, 2, 3), [255, 0, 0]), abs=1)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_a_bayer_mosaic_of_one_colour_reads_as_that_colour(pattern):
    cell = np.array([ORANGE["rgb".index(letter)] for letter in pattern], np.uint8).reshape(2, 2)
    mosaic = np.tile(cell, (3, 3))
    encoding = f"bayer_{pattern}8"
    assert (decode_image(image(encoding, mosaic.tobytes(), 6, 6))[1] == ORANGE).all()
    packed = compressed(f"{encoding}; png compressed ", file_of(".png", mosaic))
    assert (read_compressed(packed).pixels() == ORANGE).all()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (image("nv24", bytes(6)), "'nv24', and not one of rgb8, bgr8"),
        (image("8UC3", bytes(6)), "does not give the order of the colours"),
        (image("rgb8", bytes(6), step=2), "its step is 2 bytes, and a row of 2 pixels in rgb8 takes 6"),
        (image("rgb8", bytes(6), height=2, step=6), "it has 6 bytes of data, and not 2 rows of 6"),
        (image("rgb8", b"", width=0), "its size is 0×1"),
        (image("mono8", bytes(5000), width=5000), "a side must be 1 to 4096 pixels"),
        (image("yuyv", bytes(6), width=3), "cannot have the size 3×1"),
        (image("rgb8", bytes(600), width=200)[:-50], "runs past the message's end"),
    ],
    ids=range(8),
)
def test_a_bad_image_is_refused_with_its_cause(data, cause):
    with pytest.raises(Malformed, match=cause):
        decode_image(data)


def test_ros_reads_our_images():
    colour = deserialize_message(encode_image(1.5, RGB[:1, :2], "eye", "bgr8"), msg.Image)
    assert (colour.header.stamp.nanosec, colour.header.frame_id) == (500_000_000, "eye")
    assert (colour.width, colour.height, colour.step, list(colour.data)) == (2, 1, 6, [30, 100, 200] * 2)
    depths = np.array([[1.2344, np.nan, 70, -1]])
    millimetres = deserialize_message(encode_image(0, depths, encoding="16UC1"), msg.Image)
    assert struct.unpack("<4H", millimetres.data) == (1234, 0, 0, 0)
    metres = deserialize_message(encode_image(0, depths[:, 2:]), msg.Image)
    assert (metres.encoding, struct.unpack("<2f", metres.data)) == ("32FC1", (70, -1))


# image_transport hands OpenCV the channels in the order that the format's last word names.
@pytest.mark.parametrize(
    ("description", "suffix", "given"),
    [
        ("rgb8; jpeg compressed bgr8", ".jpg", BGR),
        ("bgra8; png compressed bgr8", ".png", BGR),
        ("bgr8; jpeg compressed rgb8", ".jpg", RGB),
        ("rgb16; png compressed bgr16", ".png", BGR.astype(np.uint16) * 257),
        ("rgb8; tiff compressed ", ".tiff", RGB),
        ("bgr8; tiff compressed ", ".tiff", BGR),
        ("jpeg", ".jpg", BGR),
        ("", ".png", BGR),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_compressed_colour_image_reads_as_rgb(description, suffix, given):
    message = read_compressed(compressed(description, file_of(suffix, given)))
    assert (message.size, message.kind) == ((16, 16), "color")
    assert message.pixels().astype(int) == pytest.approx(RGB, abs=2)


@pytest.mark.parametrize("codec", ["compressedDepth png", "compressedDepth"])
def test_compressed_depth_is_millimetres_or_inverse_depth_after_its_header(codec):
    # With depth_quantization 100 and depth_max 10, A is 100 × 101 and B is 1 − A / 10. 2 m is A / 2 + B.
    header = struct.pack("<iff", 0, 10100, -1009)
    file = file_of(".png", np.array([[4041, 0]], np.uint16))
    inverse = read_compressed(compressed(f"32FC1; {codec}", header + file)).pixels()
    np.testing.assert_array_equal(inverse, [[2, np.nan]])
    millimetres = read_compressed(compressed(f"16UC1; {codec}", header + file)).pixels()
    assert millimetres == pytest.approx(np.array([[4.041, 0]]))


def test_ros_and_pillow_read_our_compressed_images():
    noise = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
    png = deserialize_message(encode_compressed(0, noise, quality=None), msg.CompressedImage)
    assert png.format == "rgb8; png compressed bgr8"
    assert (np.asarray(Pillow.open(io.BytesIO(png.data))) == noise).all()
    jpeg = deserialize_message(encode_compressed(0, RGB), msg.CompressedImage)
    assert Pillow.open(io.BytesIO(jpeg.data)).getpixel((3, 3)) == pytest.approx(ORANGE, abs=2)
    depth = deserialize_message(encode_compressed(0, np.array([[1.5, np.nan]])), msg.CompressedImage)
    assert np.asarray(Pillow.open(io.BytesIO(depth.data[12:]))).tolist() == [[1500, 0]]


def png_that_claims(side):
    file = file_of(".png", BGR)
    header = b"IHDR" + struct.pack(">II", side, side) + file[24:29]
    return file[:12] + header + struct.pack(">I", zlib.crc32(header)) + file[33:]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (compressed("h264", bytes(50)), "'h264', and its 50 bytes of data are no JPEG"),
        (compressed("16UC1; compressedDepth rvl", bytes(50)), "format to png"),
        (compressed("png", png_that_claims(5000)), "its size is 5000×5000"),
        (compressed("png", png_that_claims(60000)), "of a usable size"),
        (compressed("jpeg", file_of(".jpg", BGR)[:-8]), "its JPEG data is damaged"),
        (compressed("jpeg", file_of(".jpg", BGR[:8])), "its size is 16×8, and the camera's `size` is 16×16"),
        (encode_compressed(0, np.ones((16, 16))), "it holds depth .*, and the camera's `type` is color"),
    ],
    ids=range(7),
)
def test_a_compressed_image_that_is_bad_or_does_not_fit_is_refused_with_its_cause(data, cause):
    with pytest.raises(Malformed, match=cause):
        decode_frame(CameraSettings("image", (16, 16), 30, compressed=True), data)


def test_depth_that_was_sent_as_a_jpeg_is_not_taken_for_depth():
    data = compressed("16UC1; jpeg compressed mono8", file_of(".jpg", BGR[..., 0]))
    with pytest.raises(Malformed, match="it holds gray"):
        decode_frame(CameraSettings("image", (16, 16), 30, "depth", compressed=True), data)


SOUND = [
    (CameraSettings("image", (16, 16), 30), encode_image(0, RGB, encoding="bgr8")),
    (CameraSettings("image", (16, 16), 30, compressed=True), encode_compressed(0, RGB)),
    (CameraSettings("image", (16, 16), 30, "depth", True), encode_compressed(0, np.ones((16, 16)))),
]


@given(st.sampled_from(SOUND), st.integers(0, 250), st.binary(max_size=4), st.booleans())
def test_a_damaged_frame_is_refused_or_has_the_cameras_size(sound, at, junk, cut):
    settings, data = sound
    damaged = data[:at] + junk + (b"" if cut else data[at + len(junk) :])
    with contextlib.suppress(Malformed):
        assert decode_frame(settings, damaged)[1].shape[:2] == (16, 16)


def test_ros_reads_our_camera_info():
    data = encode_camera_info(1.5, CameraInfo.pinhole((640, 480), 90), "eye")
    message = deserialize_message(data, msg.CameraInfo)
    assert (message.width, message.height, list(message.d)) == (640, 480, [0] * 5)
    assert message.k == pytest.approx([240, 0, 319.5, 0, 240, 239.5, 0, 0, 1])
    assert message.p == pytest.approx([240, 0, 319.5, 0, 0, 240, 239.5, 0, 0, 0, 1, 0])
    assert message.r.tolist() == [1, 0, 0, 0, 1, 0, 0, 0, 1]


def test_camera_info_reads_as_the_intrinsics_of_the_frames_that_are_sent():
    message = msg.CameraInfo(width=1280, height=960, k=[500.0, 0, 640, 0, 400, 480, 0, 0, 1], d=[0.1, 0.2])
    message.binning_x = message.binning_y = 2
    message.roi = msg.RegionOfInterest(x_offset=140, y_offset=80, width=1000, height=800)
    info = decode_camera_info(serialize_message(message))
    assert info == CameraInfo((500, 400), 250, 200, 250, 200, (0.1, 0.2), "")
    assert (info.vertical_fov, info.horizontal_fov) == pytest.approx((90, 90))
    assert decode_camera_info(serialize_message(msg.CameraInfo(width=4, height=3))).vertical_fov is None


def test_the_info_topic_is_beside_the_image_whatever_its_transport():
    assert info_topic("/d435/color/image_raw/compressed") == "/d435/color/camera_info"
    assert info_topic("depth/image_rect_raw/compressedDepth") == "depth/camera_info"
    assert info_topic("image") == "camera_info"


@pytest.mark.parametrize("kind", [IMAGE, COMPRESSED_IMAGE])
def test_the_definitions_in_a_log_are_those_of_ros(kind):
    assert definition(kind) == installed_definition(kind)

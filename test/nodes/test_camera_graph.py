"""Frames through real ROS processes: from a driver with default settings to the policy, and on into the log."""

import time
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from support.filmed_runs import COLOR, DEPTH, write_filmed
from support.watchers import needs_opengl

from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox
from sim2real_ros.nodes.process.graph import best_effort, reliable
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay
from sim2real_ros.wire.compressed_images import COMPRESSED_IMAGE
from sim2real_ros.wire.images import IMAGE, encode_image


@needs_opengl
def test_a_run_with_two_cameras_replays_and_only_the_policy_and_the_logger_get_images(tmp_path):
    cameras = {"eye": {**COLOR, "compressed": True}, "range": DEPTH}
    bringup = Bringup(write_filmed(tmp_path, cameras, chunk=5), home=tmp_path, lockstep=True)
    with sandbox(bringup) as box:
        operator = box.operator
        assert operator.start("shadow", 0.5).ok
        log = read_run(Path(operator.wait_for_verdict(1)["log"]))
        node = operator.graph.node
        readers = {
            (reader.node_name, topic)
            for topic, kinds in node.get_topic_names_and_types()
            if kinds[0] in (IMAGE, COMPRESSED_IMAGE)
            for reader in node.get_subscriptions_info_by_topic(topic)
        }
    assert readers == {
        ("policy", "/eye/color"),
        ("policy", "/eye/depth"),
        ("logger", "/policy/frames/color"),
        ("logger", "/policy/frames/depth"),
    }
    assert (log.losses, log.damage) == ({}, None)
    [counted] = log.events_of("frames")
    for name, held in log.frames.items():
        assert held.exact + held.previews == counted["cameras"][name]["heard"] > held.exact >= 5
    assert replay(log, bringup.load()).identical


def test_large_frames_of_a_default_driver_arrive_and_bad_ones_are_named(tmp_path):
    """This process's shared memory is Fast DDS's default, which a best-effort frame of 0.9 MB overflows."""
    camera = {**COLOR, "size": [640, 480], "timeout": 1.0, "steps": [{"resize": [8, 6]}]}
    path = write_filmed(tmp_path, {"eye": camera})
    pixels = np.zeros((480, 640, 3), np.uint8)
    remap = ("--ros-args", "-r", "eye/color:=/usb_cam/image_raw")
    bringup = Bringup(path, "hardware", home=tmp_path, namespace="left", ros_args=remap)
    with sandbox(bringup, start=False) as box:
        operator = box.operator
        graph = operator.graph

        def send_until(problem, message, kind=IMAGE, qos=best_effort(5)):  # noqa: B008
            """Be the camera's driver until the policy's problem has this text, or with '' has none."""
            publisher = operator.in_thread(lambda: graph.advertise("/usb_cam/image_raw", kind, qos))
            timer = operator.in_thread(lambda: graph.repeat(0.04, lambda: publisher.publish(message())))

            def is_so(status):
                found = status["problems"].get("policy", "")
                readers = graph.node.get_subscriptions_info_by_topic("/usb_cam/image_raw")
                matches = [reader.qos_profile.reliability for reader in readers] == [qos.reliability]
                return matches and (problem in found if problem else not found)

            operator.wait_for(is_so, limit=30)
            operator.in_thread(lambda: graph.node.destroy_timer(timer))
            operator.in_thread(lambda: graph.node.destroy_publisher(publisher))

        box.stack.start()
        operator.wait_for(lambda status: "is silent" in status["problems"].get("policy", ""), limit=60)
        send_until("", lambda: encode_image(time.time(), pixels))
        send_until("its size is 64×48", lambda: encode_image(time.time(), pixels[:48, :64]))
        send_until("", lambda: encode_image(time.time(), pixels), qos=reliable(5))
        send_until("'nv24'", lambda: encode_image(time.time(), pixels[:2]).replace(b"rgb8", b"nv24"))
        send_until("setting `compressed`", lambda: bytes([0, 1, 0, 0]) + bytes(24), COMPRESSED_IMAGE)

"""Simulated cameras on a real graph."""

from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo
from support.watchers import COLOR, DEPTH, needs_opengl, write_watcher

from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.simulation.disturbances import CAMERA
from sim2real_ros.record.frames import read_frames
from sim2real_ros.record.reader import read_run
from sim2real_ros.wire.camera_info import CAMERA_INFO

LARGE = {**COLOR, "size": [640, 480], "steps": [{"resize": [32, 24]}], "timeout": 5}
PACKED = {**DEPTH, "topic": "range/image/compressedDepth", "compressed": True, "timeout": 5}


def bringup(folder, lockstep, eye):
    simulated = {"range": {"camera": "eye", "latency": 0.05}}
    policy = {"cameras": {"eye": eye, "range": PACKED}}
    path = write_watcher(folder, eye, policy=policy, simulation={"cameras": simulated})
    return Bringup(path, home=folder, lockstep=lockstep)


@needs_opengl
def test_in_lockstep_each_large_frame_arrives_in_its_tick_and_a_service_makes_a_camera_fail(tmp_path):
    with sandbox(bringup(tmp_path, True, {**LARGE, "timeout": 0.2})) as box:
        operator = box.operator
        assert operator.start("shadow", 1.2).ok
        log = read_run(Path(operator.wait_for_verdict(1)["log"]))
        assert "No camera 'eyes'" in operator.call(CAMERA, {"camera": "eyes", "fault": "black"}).text
        assert operator.call(CAMERA, {"camera": "eye", "fault": "black"}).ok
        operator.wait_for(lambda status: "eye is black" in status["problems"].get("policy", ""), limit=60)
    cycles = log.policy
    for name, latency in (("eye", 0), ("range", 0.05)):
        stamps = cycles.column(f"camera.{name}.stamp")
        assert np.diff(np.unique(stamps)) == pytest.approx(0.04)
        assert cycles.column(f"camera.{name}.received") - stamps == pytest.approx(latency, abs=1e-6)
    assert next(read_frames(log.path, "range")).pixels[11, 15] == pytest.approx(3, abs=0.002)


@needs_opengl
@pytest.mark.long
def test_in_real_time_frames_come_with_their_camera_info(tmp_path):
    infos = []
    with sandbox(
        bringup(tmp_path, False, {**COLOR, "timeout": 5})
    ) as box:  # the policy is ready, so it has frames
        operator = box.operator
        graph = operator.graph
        operator.in_thread(
            lambda: graph.subscribe("range/camera_info", CAMERA_INFO, infos.append, reliable())
        )
        operator.wait_for(lambda _: len(infos) > 1, limit=60)
    first, second = (deserialize_message(data, CameraInfo) for data in infos[:2])
    assert (first.width, first.height, first.header.frame_id) == (32, 24, "range_optical_frame")
    assert first.k == pytest.approx([12, 0, 15.5, 0, 12, 11.5, 0, 0, 1])
    assert first.header.stamp != second.header.stamp

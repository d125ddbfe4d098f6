"""A camera's fault, and the doctor's look at a camera, through real ROS processes."""

import json
import subprocess
import time

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from support.camera_scenes import room, with_noise
from support.command_line import SIM2REAL, on_domain
from support.quadruped_files import SHORT_GATES, quadruped_file
from support.watchers import COLOR, DEPTH, write_watcher

from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import private_domain, sandbox
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph, latching, reliable
from sim2real_ros.nodes.simulation.disturbances import CAMERA
from sim2real_ros.wire.camera_info import CAMERA_INFO, CameraInfo, encode_camera_info
from sim2real_ros.wire.images import IMAGE, encode_image

COVERED = "The camera eye is covered: something blocks its view."


def test_a_walker_halts_and_stays_down_until_its_camera_is_clear_and_the_stop_is_reset(tmp_path):
    policy = {"cameras": {"eye": {**DEPTH, "size": [16, 12], "vertical_fov": 60}}}
    mount = {"frame": "trunk", "position": [0.3, 0, 0], "rpy": [0, 0.7, 0]}
    path = quadruped_file(tmp_path, policy=policy, simulation={"cameras": {"eye": mount}}, gates=SHORT_GATES)
    with sandbox(Bringup(path, home=tmp_path, lockstep=True)) as box:
        operator = box.operator
        operator.goal = (0.3, 0, 0)
        operator.heartbeat = True
        assert operator.start("shadow", 0.5).ok
        assert operator.wait_for_verdict(1)["passed"]
        assert operator.approve("tethered", "a tester", operator.review()["evidence"]).ok
        assert operator.start("tethered", support_confirmed=True).ok
        operator.wait_for(lambda status: status["supervisor"]["activity"] == "armed", limit=60)

        assert operator.call(CAMERA, {"camera": "eye", "fault": "covered"}).ok
        verdict = operator.wait_for_verdict(2)
        assert "The camera eye is covered" in " ".join(verdict["failures"])
        status = operator.wait_for(lambda status: "holes" in status["problems"].get("policy", ""), limit=60)
        assert (status["supervisor"]["latched"], status["latch"]) == ([COVERED], COVERED)
        assert COVERED in operator.call(names.RESET).text

        assert operator.call(CAMERA, {"camera": "eye", "fault": "none"}).ok
        status = operator.wait_for(lambda status: not status["supervisor"]["faults"], limit=60)
        assert status["supervisor"]["activity"] == "off"
        assert "needs a reset" in operator.start("shadow", 0.5).text
        assert operator.call(names.RESET).ok


def test_the_doctor_hears_large_frames_and_a_camera_info_that_was_published_once(tmp_path):
    camera = {**COLOR, "size": [640, 480], "rate": 10, "vertical_fov": 60, "steps": [{"resize": [32, 24]}]}
    scene = room((640, 480))
    frames = [with_noise(scene, 2, np.random.default_rng(seed)) for seed in range(3)]
    with private_domain() as domain:
        graph = Graph("camera", domain=domain, waits=True)
        try:
            images = graph.advertise("eye/color", IMAGE, reliable())
            infos = graph.advertise("eye/camera_info", CAMERA_INFO, latching())
            infos.publish(encode_camera_info(time.time(), CameraInfo.pinhole((640, 480), 42.5)))
            words = ["doctor", str(write_watcher(tmp_path, camera)), "--seconds=1.5", "--json"]
            with subprocess.Popen(
                [*SIM2REAL, *words], env=on_domain(domain), stdout=subprocess.PIPE
            ) as doctor:
                while doctor.poll() is None:
                    frames.append(frames.pop(0))
                    images.publish(encode_image(time.time(), frames[0], encoding="bgr8"))
                    graph.executor.spin_once(0.1)
                found = json.load(doctor.stdout)
        finally:
            graph.close()
    problems = {finding["check"]: finding["problem"] for finding in found["findings"]}
    assert problems["field of view"] == "The camera eye sees 42.5° vertically, and training's saw 60°."
    assert found["rates"]["/eye/color"] > 0
    assert not problems.keys() & {"encoding", "frame size", "silent topic", "black camera", "covered camera"}

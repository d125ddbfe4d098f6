"""Background chunks through the real processes, in lockstep."""

from pathlib import Path

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from support.chunk_policies import ramp

from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay


def test_the_status_and_the_verdict_show_the_played_inference_and_the_empty_queue(tmp_path):
    deployment = ramp(tmp_path, inference_time=0.24)  # its chunks cover 0.2 s
    with sandbox(Bringup(deployment.path, home=tmp_path, lockstep=True)) as box:
        assert box.operator.start("shadow", 2.5).ok
        verdict = box.operator.wait_for_verdict(1)
        supervisor = box.operator.status()["supervisor"]
    assert "queue of actions is empty" in verdict["failures"][0]
    assert supervisor["latched_faults"] == ["empty_queue"]
    assert supervisor["observation_age"] >= 0.4 - 1e-6
    log = read_run(Path(verdict["log"]))
    assert log.policy.column("chunk.taken").argmax() == 12
    assert replay(log, deployment).identical

"""An array and a pose goal, through real ROS processes in lockstep."""

from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from rclpy.serialization import serialize_message
from std_msgs.msg import Float32MultiArray
from support.policies import deployment_of, linear

from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay


def test_a_run_waits_for_its_array_and_replays_with_it(tmp_path):
    linear(tmp_path / "policy.onnx", np.full((9, 3), 0.01))
    terms = [{"term": "array", "params": {"topic": "scan"}}, "goal"]
    arrays = {"scan": {"size": 2, "type": "float32", "timeout": 0.5}}
    deployment = deployment_of(tmp_path, observations=terms, arrays=arrays, goal="pose")
    scan = []

    def publish_scan(host, status):
        send, _ = host.publisher("scan", "std_msgs/msg/Float32MultiArray")
        host.every(0.1, lambda: scan and send(serialize_message(Float32MultiArray(data=scan))))

    with sandbox(Bringup(deployment.path, home=tmp_path, lockstep=True), start=False) as box:
        operator = box.operator
        operator.on_join = publish_scan
        operator.goal = (1, 2, 3, 0, 0, 1, 0)
        box.stack.start()
        operator.wait_for(lambda status: "topic scan" in status["problems"].get("policy", ""), limit=60)
        assert "topic scan" in operator.start("shadow", 0.5).text
        operator.join()
        scan += [0.5, -2.0]
        operator.wait_until_ready()
        assert operator.start("shadow", 0.5).ok
        log = read_run(Path(operator.wait_for_verdict(1)["log"]))
    assert log.policy["observation"][-1].tolist() == [0.5, -2, 1, 2, 3, 0, 0, 1, 0]
    assert replay(log, deployment).identical

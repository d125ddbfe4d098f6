"""Stamped goals from other ROS nodes, through real processes in lockstep. The deployment is of version 1."""

import math
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from geometry_msgs.msg import TwistStamped
from rclpy.serialization import serialize_message
from support.policies import deployment_of, linear

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import PATIENCE, sandbox
from sim2real_ros.nodes.process.graph import Graph, reliable
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay

TOPICS = f"""
topics:
  goal: cmd_vel
  goal_stamped: true
  goal_frames: {{mast: {{xyz: [1, 0, 0], rpy: [0, 0, {math.pi / 2}]}}}}
"""


def twist_in(frame):
    message = TwistStamped()
    message.header.frame_id = frame
    message.twist.linear.x = 0.5
    message.twist.angular.z = 0.2
    return serialize_message(message)


def test_a_stamped_twist_is_used_transformed_or_refused_and_a_plain_one_is_named(tmp_path):
    linear(tmp_path / "policy.onnx", np.full((3, 3), 0.01))
    path = deployment_of(tmp_path, observations=["goal"], goal="velocity", safety={"halt_time": 0}).path
    path.write_text(path.read_text() + TOPICS)
    sending = {}

    def publish_twists(host, status):
        send, _ = host.publisher("cmd_vel", "geometry_msgs/msg/TwistStamped")
        host.every(0.02, lambda: [send(message) for message in list(sending.values())])

    with sandbox(Bringup(path, home=tmp_path, lockstep=True), start=False) as box:
        operator = box.operator
        operator.on_join = publish_twists
        box.stack.start()
        operator.wait_until_ready()
        operator.join()

        def run(number):
            assert operator.start("shadow", 0.3).ok
            return read_run(Path(operator.wait_for_verdict(number)["log"]))

        def warned(words):
            status = operator.wait_for(lambda now: words in " ".join(now["warnings"]), words, PATIENCE)
            return next(text for text in status["warnings"] if words in text)

        operator.goal = (0.1, 0.2, 0.3)
        assert run(1).policy["goal"][-1].tolist() == [0.1, 0.2, 0.3]
        operator.goal = None

        sending["twist"] = twist_in("map")
        refusal = warned("'map' was refused")
        planner = Graph("planner", domain=box.domain)
        try:
            planner.advertise("cmd_vel", "geometry_msgs/msg/Twist", reliable())
            misfit = warned("/planner publishes /cmd_vel as geometry_msgs/msg/Twist,")
            refused = run(2)
        finally:
            planner.close()

        sending["twist"] = twist_in("mast")
        operator.wait_for(lambda now: not now["warnings"], "the warnings to end", PATIENCE)
        turned = run(3)

    assert "base frame, 'base'" in refusal
    assert "topics.goal_stamped: false" in misfit
    assert not refused.policy["observation"].any()
    assert sorted(event["text"] for event in refused.events_of("goal_refused")) == [misfit, refusal]
    assert turned.policy["observation"][-1] == pytest.approx([0, 0.3, 0.2])
    assert not turned.events_of("goal_refused")
    assert b"geometry_msgs/msg/TwistStamped" in turned.path.read_bytes()
    assert replay(turned, load_deployment(path)).identical

"""A topic's array as an observation: on record, and never stale."""

import math

import numpy as np
import pytest
from support.policies import deployment_of, linear

from sim2real_ros.policy.arrays import ArrayKeeper
from sim2real_ros.policy.contract import ArraySettings
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.rollout import rollout
from sim2real_ros.wire.plain import decode_array, decode_goal, encode_goal


def scanning(folder, **array):
    linear(folder / "policy.onnx", np.full((2, 3), 0.1))
    terms = [{"term": "array", "params": {"topic": "scan"}}]
    return deployment_of(folder, observations=terms, arrays={"scan": {"size": 2, **array}})


def test_a_run_replays_exactly_and_stops_when_the_array_goes_stale(tmp_path):
    deployment = scanning(tmp_path)
    loop = Lockstep(deployment, logged=True)
    loop.policy.arrays.hear("scan", [0, 0], loop.now() + 0.1)
    assert loop.start(Mode.POWERED, tmp_path / "run.mcap")
    for step in range(10):
        loop.policy.arrays.hear("scan", [step / 7, 1], loop.now())
        loop.tick()
    loop.wait(0.1 + deployment.limits.command_timeout + 0.04)
    assert list(loop.supervisor.latched) == ["stale_command"]
    assert any(
        "without the topic scan: its last message is over 0.1 s old" in e.get("text", "") for e in loop.events
    )
    loop.finish()
    log = read_run(tmp_path / "run.mcap")
    assert log.policy["array.scan"][-1].tolist() == [9 / 7, 1]
    assert replay(log, deployment).identical


def test_with_no_array_the_supervisor_refuses_to_arm_unless_a_simulator_may_stand_in(tmp_path):
    assert rollout(scanning(tmp_path), 0.1).seconds == 0
    assert rollout(scanning(tmp_path, simulated=0.5), 0.1).faults == []
    keeper = ArrayKeeper({"scan": ArraySettings(2, simulated=0.5)}, {"scan": np.zeros(2)}, simulated=False)
    assert "no message has arrived" in keeper.obstacle(0.0)


@pytest.mark.parametrize(("values", "cause"), [([1], "had 1 values, not 2"), ([1, math.inf], "not finite")])
def test_a_bad_message_voids_the_last(values, cause):
    keeper = ArrayKeeper({"scan": ArraySettings(2)}, {"scan": np.zeros(2)}, simulated=False)
    assert keeper.hear("scan", [1, 2], 0.0)
    assert keeper.obstacle(0.0) == ""
    assert not keeper.hear("scan", values, 0.0)
    assert cause in keeper.obstacle(0.0)


def test_poses_and_single_precision_arrays_are_the_bytes_that_rclpy_makes():
    wire = pytest.importorskip("rclpy.serialization", reason="needs ROS 2")
    from geometry_msgs.msg import PoseStamped
    from std_msgs.msg import Float32MultiArray, MultiArrayDimension

    pose = wire.deserialize_message(encode_goal("pose", [1, 2, 3, 4, 5, 6, 7]), PoseStamped)
    assert (pose.pose.position.z, pose.pose.orientation.w, pose.pose.orientation.x) == (3, 4, 5)
    pose.header.frame_id = "base"
    assert decode_goal("pose", wire.serialize_message(pose)).tolist() == [1, 2, 3, 4, 5, 6, 7]
    array = Float32MultiArray(data=[9.0, 0.5, -2.0])
    array.layout.dim = [MultiArrayDimension(label="ray", size=2)]
    array.layout.data_offset = 1
    assert decode_array(wire.serialize_message(array), "float32")[1].tolist() == [0.5, -2]

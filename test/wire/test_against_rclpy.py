"""Our byte-level messages, held against ROS's own serializer."""

import contextlib
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("rclpy")

from geometry_msgs.msg import PointStamped, PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import BatteryState, Imu, JointState
from std_msgs.msg import Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from sim2real_ros.nodes.process.introspection import installed_definition
from sim2real_ros.robot.layout import Layout
from sim2real_ros.wire import plain, sensors
from sim2real_ros.wire.cdr import MALFORMED
from sim2real_ros.wire.commands import CommandDecoder, CommandEncoder, Tag
from sim2real_ros.wire.definitions import definition

# Names of every length move the doubles after them through every alignment.
NAMES = st.lists(st.text("abcé_1", min_size=1, max_size=9), min_size=1, max_size=5, unique=True)
FIELDS = ("position", "velocity", "effort")


def xyz(vector):
    return vector.x, vector.y, vector.z


@given(NAMES, st.text("xy", max_size=8), st.sets(st.sampled_from(FIELDS)))
def test_a_joint_state_reads_as_ros_wrote_it(names, frame, present):
    values = {field: [10.0 * FIELDS.index(field) + i for i in range(len(names))] for field in present}
    message = JointState(name=names, **values)
    message.header.frame_id = frame
    message.header.stamp.sec = 7
    message.header.stamp.nanosec = 250_000_000
    found, *arrays, stamp = sensors.JointStateDecoder().decode(serialize_message(message))
    assert (list(found), stamp) == (names, 7.25)
    assert [array.tolist() for array in arrays] == [values.get(field, []) for field in FIELDS]


@given(NAMES)
def test_ros_reads_our_joint_state_and_our_command(names):
    rows = np.arange(5.0 * len(names)).reshape(5, -1)
    state = deserialize_message(sensors.JointStateEncoder(names, FIELDS).encode(1.5, rows[:3]), JointState)
    assert (state.name, state.header.stamp.sec, state.header.stamp.nanosec) == (names, 1, 500_000_000)
    assert [list(getattr(state, field)) for field in FIELDS] == rows[:3].tolist()

    message = deserialize_message(CommandEncoder(names, "abc").encode(2, Tag(3, 4), rows), JointTrajectory)
    targets, gains = message.points
    assert message.header.frame_id == "run=000003 cycle=0000000004 outside=-00001 no_goal=0 for=abc"
    found = targets.positions, targets.velocities, targets.effort, gains.positions, gains.velocities
    assert (message.joint_names, [list(row) for row in found]) == (names, rows.tolist())


def command(names, effort=(5.0, 6.0), points=2, frame=""):
    targets = JointTrajectoryPoint(positions=[1.0, 2.0], velocities=[3.0, 4.0], effort=effort)
    gains = JointTrajectoryPoint(positions=[7.0, 8.0], velocities=[9.0, 10.0])
    message = JointTrajectory(joint_names=names, points=[targets, gains][:points])
    message.header.frame_id = frame
    return serialize_message(message)


def test_a_command_goes_by_name():
    found = CommandDecoder(["a", "b"]).decode(command(["b", "a"]))[2]
    assert found.tolist() == [[2, 1], [4, 3], [6, 5], [8, 7], [10, 9]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"names": ["a", "a"]}, "names the joints"),
        ({"names": ["a", "c"]}, "names the joints"),
        ({"effort": []}, "one value per joint"),
        ({"points": 1}, "two points"),
        ({"frame": " for=theirs"}, "another deployment"),
    ],
)
def test_a_command_that_is_not_whole_or_not_ours_is_refused(changes, cause):
    with pytest.raises(ValueError, match=cause):
        CommandDecoder(["a", "b"], "ours").decode(
            command(**{"names": ["a", "b"], "frame": " for=ours", **changes})
        )


def test_quaternions_change_order_at_the_boundary_and_an_absent_field_is_nan():
    imu = deserialize_message(sensors.ImuEncoder("i").encode(1, (1, 2, 3, 4), (5, 6, 7), (8, 9, 10)), Imu)
    assert (imu.orientation.w, xyz(imu.orientation)) == (1, (2, 3, 4))
    assert (xyz(imu.angular_velocity), xyz(imu.linear_acceleration)) == ((5, 6, 7), (8, 9, 10))
    assert sensors.decode_imu(serialize_message(imu)) == ((1, 2, 3, 4), [5, 6, 7], [8, 9, 10], 1)
    imu.orientation_covariance[0] = -1
    assert all(map(math.isnan, sensors.decode_imu(serialize_message(imu))[0]))

    data = sensors.OdometryEncoder("odom", "b").encode(1, (1, 2, 3), (4, 5, 6, 7), (8, 9, 10), (11, 12, 13))
    odometry = deserialize_message(data, Odometry)
    pose = odometry.pose.pose
    twist = odometry.twist.twist
    assert (xyz(pose.position), pose.orientation.w, xyz(pose.orientation)) == ((1, 2, 3), 4, (5, 6, 7))
    assert (xyz(twist.linear), xyz(twist.angular)) == ((8, 9, 10), (11, 12, 13))
    found = sensors.decode_odometry(serialize_message(odometry))[:3]
    assert [list(part) for part in found] == [[1, 2, 3], [4, 5, 6, 7], [8, 9, 10]]


def test_the_battery_and_each_kind_of_goal_agree_with_ros():
    assert deserialize_message(sensors.encode_battery(1, 24.5), BatteryState).voltage == 24.5
    assert sensors.decode_battery(serialize_message(BatteryState(voltage=22.25)))[0] == 22.25
    goals = {"velocity": (Twist, 3), "point": (PointStamped, 3), "pose": (PoseStamped, 7)}
    goals["stamped_velocity"] = (TwistStamped, 3)
    read = {}
    for kind, (message, size) in {**goals, "array": (Float64MultiArray, 2)}.items():
        values = list(range(1, size + 1))
        read[kind] = deserialize_message(plain.encode_goal(kind, values), message)
        assert plain.decode_goal(kind, serialize_message(read[kind])).tolist() == values
    assert (xyz(read["velocity"].linear), xyz(read["velocity"].angular)) == ((1, 2, 0), (0, 0, 3))
    assert read["stamped_velocity"].twist == read["velocity"]
    for frame in ("", "m", "odom", "base_link"):  # each leaves another padding before the numbers
        read["stamped_velocity"].header.frame_id = frame
        found, twist = plain.decode_framed_goal(
            "stamped_velocity", serialize_message(read["stamped_velocity"])
        )
        assert (found, twist.tolist()) == (frame, [1, 2, 0, 0, 0, 3])
    assert xyz(read["point"].point) == xyz(read["pose"].pose.position) == (1, 2, 3)
    assert (read["pose"].pose.orientation.w, xyz(read["pose"].pose.orientation)) == (4, (5, 6, 7))


def test_a_record_names_its_stretches_for_any_reader():
    encoder = plain.ArrayEncoder(Layout({"time": 1, "q": 2}))
    encoder.values[:] = 1, 2, 3
    message = deserialize_message(encoder.encode(), Float64MultiArray)
    assert [(d.label, d.size, d.stride) for d in message.layout.dim] == [("time", 1, 0), ("q", 2, 1)]
    assert list(message.data) == [1, 2, 3]
    assert deserialize_message(plain.encode_json({"a": "é"}), String).data == '{"a":"\\u00e9"}'


@pytest.mark.parametrize(
    "kind", ["std_msgs/msg/String", "std_msgs/msg/Float64MultiArray", "sensor_msgs/msg/JointState"]
)
def test_the_definitions_that_a_log_embeds_are_those_of_ros(kind):
    assert definition(kind) == installed_definition(kind)


def test_a_message_cut_anywhere_in_its_values_is_malformed():
    data = serialize_message(JointState(name=["a", "b"], position=[1.0, 2.0], effort=[3.0, 4.0]))
    for length in range(data.index(np.float64(4).tobytes()) + 8):
        with pytest.raises(MALFORMED):
            sensors.JointStateDecoder().decode(data[:length])


@given(st.integers(0, 200), st.binary(min_size=1, max_size=4))
def test_a_damaged_command_is_malformed_or_has_the_right_shape(place, damage):
    data = command(["a", "b"])
    with contextlib.suppress(*MALFORMED):
        found = CommandDecoder(["a", "b"]).decode(data[:place] + damage + data[place + len(damage) :])
        assert found[2].shape == (5, 2)


def test_a_request_carries_its_ages_only_when_asked_to():
    tag = Tag(3, 4, -1, 0, queue=2, age=1.25, frame_age=0.03, latency=0.15)
    for with_ages, expected in ((True, tag), (False, Tag(3, 4))):
        data = CommandEncoder(["a"], with_ages=with_ages).encode(2, tag, np.zeros((5, 1)))
        assert CommandDecoder(["a"]).decode(data)[1] == expected
    frame_id = deserialize_message(data, JointTrajectory).header.frame_id
    assert frame_id == "run=000003 cycle=0000000004 outside=-00001 no_goal=0"

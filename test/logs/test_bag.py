"""Bags here are written by other libraries: mcap-ros2-support's encoder and rosbags' writers."""

import shutil

import numpy as np
import pytest
import yaml
from mcap_ros2.writer import Writer

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.logs import ColumnMap, read_recording

typesys = pytest.importorskip("rosbags.typesys", reason="bags need the analysis extra")
rosbag1 = pytest.importorskip("rosbags.rosbag1")
rosbag2 = pytest.importorskip("rosbags.rosbag2")

STORE = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)
CUSTOM = {
    "control_msgs/msg/InterfaceValue": "string[] interface_names\nfloat64[] values",
    "control_msgs/msg/DynamicJointState": "std_msgs/Header header\nstring[] joint_names\n"
    "InterfaceValue[] interface_values",
    "control_msgs/msg/JointTrajectoryControllerState": "std_msgs/Header header\nstring[] joint_names\n"
    "trajectory_msgs/JointTrajectoryPoint reference\ntrajectory_msgs/JointTrajectoryPoint feedback",
    "unitree_go/msg/MotorState": "float32 q\nfloat32 dq\nfloat32 tau_est\nint8 temperature",
    "unitree_go/msg/LowState": "MotorState[3] motor_state",
}
for kind, text in CUSTOM.items():
    STORE.register(typesys.get_types_from_msg(text, kind))
STATE = "sensor_msgs/msg/JointState"
ARRAY = "std_msgs/msg/Float64MultiArray"


def header(time):
    return {"header": {"stamp": {"sec": int(time), "nanosec": round(time % 1 * 1e9)}}}


def state(topic, time, stamp=None, **position):
    fields = {"name": list(position), "position": [float(value) for value in position.values()]}
    return topic, STATE, time, header(time if stamp is None else stamp) | fields


@pytest.fixture
def read(tmp_path):
    def read(messages, **layout):
        with Writer(str(tmp_path / "bag.mcap"), chunk_size=500) as writer:
            kinds = {kind for _, kind, _, _ in messages}
            schemas = {
                k: writer.register_msgdef(k, STORE.generate_msgdef(k, ros_version=2)[0]) for k in kinds
            }
            for topic, kind, time, fields in messages:
                writer.write_message(topic, schemas[kind], fields, round(time * 1e9))
        return read_recording(tmp_path / "bag.mcap", ColumnMap(**layout))

    return read


def test_joints_go_by_name_when_shuffled_or_split(read):
    log = read(
        [
            state("/joint_states", 1, a=1, b=10),
            state("/joint_states", 2, b=20, a=2),
            state("/joint_states", 3, a=3),
            state("/joint_states", 4, a=4, b=40),
            state("/joint_commands", 1.5, a=7),
            ("/imu", "sensor_msgs/msg/Imu", 1, header(1) | {"angular_velocity": {"x": 0.5}}),
        ]
    )
    assert log.series("a", "position").values.tolist() == [1, 2, 3, 4]
    assert log.series("b", "position").values.tolist() == [10, 20, 40]
    assert log.series("a", "command").time.tolist() == [1.5]
    assert log.column("/imu/angular_velocity/x").values.tolist() == [0.5]


def test_latency_is_kept_but_another_clock_is_brought_onto_the_states(read):
    states = [state("/joint_states", t + 0.03125, t, a=0) for t in (100, 101)]
    late = read(states + [state("/cmd", t + 0.0625, t, a=1) for t in (100, 101)])
    assert late.series("a", "command").time.tolist() == [100, 101]
    offset = read(states + [state("/cmd", t, t + 37, a=1) for t in (100, 101)])
    assert offset.series("a", "command").time.tolist() == [100, 101]
    assert "moved -37.000 s" in offset.notes[0]
    assert read(states, stamps="received").start == 100.03125


def test_commands_without_a_header_follow_simulated_time(read):
    messages = [state("/joint_states", 1000 + 2 * t, t, a=0, b=0) for t in (1, 2, 3)]
    messages.append(("/arm/commands", ARRAY, 1003, {"data": [5.0, 6.0]}))
    assert "--command-topic" in read(messages).notes[0]
    command = read(messages, command_topic="/arm/commands", joints=("b", "a")).series("a", "command")
    assert (command.time.tolist(), command.values.tolist()) == ([1.5], [6])
    with pytest.raises(InputError, match="does not name its joints"):
        read(messages, command_topic="/arm/commands")
    with pytest.raises(InputError, match="has 2 values for 1 joints"):
        read(messages, command_topic="/arm/commands", joints=("a",))


def test_two_robots_in_one_bag_need_a_choice(read):
    messages = [state("/left/joint_states", 1, a=1), state("/right/joint_states", 1, a=2)]
    with pytest.raises(InputError, match="Choose with --state-topic"):
        read(messages)
    assert read(messages, state_topic="/right/joint_states").series("a", "position").values[0] == 2
    with pytest.raises(InputError, match="Did you mean '/left/joint_states'"):
        read(messages, state_topic="/lft/joint_states")


def test_ros2_control_and_unitree_messages_become_joint_channels(read):
    named = header(1) | {"joint_names": ["a"]}
    interfaces = [{"interface_names": ["current", "position"], "values": [2.5, 9.0]}]
    points = {"reference": {"positions": [0.5]}, "feedback": {"positions": [0.25]}}
    motors = [{"q": float(k), "temperature": 40 + k} for k in range(3)]
    plan = {"points": [{"positions": [1.0], "time_from_start": {"sec": 1}}] * 2}
    log = read(
        [
            ("/dynamic", "control_msgs/msg/DynamicJointState", 1, named | {"interface_values": interfaces}),
            ("/jtc/state", "control_msgs/msg/JointTrajectoryControllerState", 1, named | points),
            ("/jtc/plan", "trajectory_msgs/msg/JointTrajectory", 1, named | plan),
            ("/lowstate", "unitree_go/msg/LowState", 1, {"motor_state": motors}),
        ],
        joints=("hip", "knee"),
    )
    names = ("a.current", "a.command", "a.position", "knee.position", "knee.temperature")
    assert [log.column(name).values[0] for name in names] == [2.5, 0.5, 0.25, 1, 41]
    assert "1 trajectories that are not single points" in log.notes[0]


def test_a_bag_of_our_own_stack_gives_applied_commands_gains_and_currents(read):
    def command(topic, target):
        points = [{"positions": [target]}, {"positions": [30.0], "velocities": [0.5]}]
        return (
            topic,
            "trajectory_msgs/msg/JointTrajectory",
            1,
            header(1) | {"joint_names": ["a"], "points": points},
        )

    currents = "/joint_currents", STATE, 1, header(1) | {"name": ["a"], "effort": [4.0]}
    log = read([command("/policy/request", 9.0), command("/joint_commands", 1.0), currents])
    values = {name: series.values[0] for name, series in log.columns.items()}
    assert values == {"a.command": 1, "a.kp": 30, "a.kd": 0.5, "a.current": 4}


def test_a_bag_cut_short_is_read_as_far_as_it_goes(read, tmp_path):
    read([state("/joint_states", t + 1, a=t) for t in range(100)])
    whole = (tmp_path / "bag.mcap").read_bytes()
    (tmp_path / "bag.mcap").write_bytes(whole[: len(whole) // 2])
    log = read_recording(tmp_path / "bag.mcap")
    values = log.series("a", "position").values
    assert 10 < len(values) < 100
    assert values.tolist() == list(range(len(values)))
    assert "cut short" in log.notes[0]


def test_damage_inside_a_bag_is_refused(read, tmp_path):
    read([state("/joint_states", t + 1, a=t) for t in range(100)])
    whole = (tmp_path / "bag.mcap").read_bytes()
    (tmp_path / "bag.mcap").write_bytes(whole[:200] + bytes(20) + whole[220:])
    with pytest.raises(InputError, match="is damaged"):
        read_recording(tmp_path / "bag.mcap")


@pytest.mark.parametrize("form", ["ros1", "sqlite3", "FILE", "MESSAGE"])
def test_ros1_sqlite3_and_compressed_bags_give_the_same_values(tmp_path, form):
    store = STORE
    path = tmp_path / "bag"
    if form == "ros1":
        store = typesys.get_typestore(typesys.Stores.ROS1_NOETIC)
        path = tmp_path / "run.bag"
    writer = rosbag1.Writer(path) if form == "ros1" else rosbag2.Writer(path, version=8)
    if form.isupper():
        writer.set_compression(rosbag2.CompressionMode[form], rosbag2.CompressionFormat.ZSTD)
    with writer:
        link = writer.add_connection("/joint_states", STATE, typestore=store)
        for k in range(3):
            stamp = store.types["builtin_interfaces/msg/Time"](5 + k, 500_000_000)
            head = store.types["std_msgs/msg/Header"](*([k] if form == "ros1" else []), stamp, "")
            message = store.types[STATE](head, ["a"], np.array([k / 4]), np.array([]), np.array([-1.0]))
            serialize = store.serialize_ros1 if form == "ros1" else store.serialize_cdr
            writer.write(link, round((5.501 + k) * 1e9), serialize(message, STATE))
    log = read_recording(path)
    assert list(log.columns) == ["a.position", "a.effort"]
    assert log.series("a", "position").values.tolist() == [0, 0.25, 0.5]
    assert log.series("a", "position").time.tolist() == [5.5, 6.5, 7.5]


def test_every_one_of_rosbag2s_own_bags_yields_every_message(data):
    files = sorted((data / "formats/rosbag2").rglob("metadata.yaml"))
    assert len(files) == 9
    for file in files:
        listed = yaml.safe_load(file.read_text())["rosbag2_bagfile_information"]["message_count"]
        assert sum(read_recording(file.parent).metadata["messages"].values()) == listed, file
    for storage in ("mcap", "sqlite3"):
        log = read_recording(data / "formats/rosbag2" / storage / "cdr_test")
        assert len(log.column("/test_topic/int32_value")) == 3


def test_a_bag_with_fewer_messages_than_it_lists_is_refused(data, tmp_path):
    bag = shutil.copytree(
        data / "formats/rosbag2/sqlite3/talker", tmp_path / "bag", copy_function=shutil.copyfile
    )
    bag.chmod(0o755)
    text = (bag / "metadata.yaml").read_text()
    (bag / "metadata.yaml").write_text(text.replace("message_count: 10", "message_count: 11"))
    with pytest.raises(InputError, match=r"lists 11 messages on .*, but the bag holds 10"):
        read_recording(bag)

"""One planted fault at a time, in a survey of a robot that someone rocks by hand."""

import math

import numpy as np
import pytest
from support.protocol_robots import ARM_JOINTS, ARRAY, CONTROLLER_ORDER, JOINT_STATE, arm_settings, hardware
from support.vendor_messages import encode, header
from transforms3d.euler import euler2mat, euler2quat

from sim2real_ros.doctor.diagnosis import diagnose
from sim2real_ros.doctor.survey import Endpoint, Survey

IMU = "sensor_msgs/msg/Imu"
CLOCK = "rosgraph_msgs/msg/Clock"
START = 1_800_000_000.0
POSE = np.array([0, 0.4, 1.3, 0.8, 0, 0])


def deployment(use_sim_time=False, **robot):
    settings = arm_settings()
    settings["runtime"] = {"use_sim_time": use_sim_time}
    settings["robot"].update(joint_calibration={}, **robot)
    settings["robot"]["driver"].pop("temperature")
    settings["safety"].update(tilt=1.0, temperature=None)
    settings["topics"] = {}
    return hardware(settings)


def survey(
    joints=lambda m: m,
    imu=lambda m: m,
    rate=100,
    stamp=lambda t: START + t - 0.002,
    swing=0.2,
    roll=0.4,
    yaw=1.0,
):
    found = Survey("left", 2.0, started=START)
    noise = np.random.default_rng(0)
    found.publishers["/left/joint_states"].append(Endpoint("/left/broadcaster", JOINT_STATE, reliable=False))
    found.publishers["/left/imu"].append(Endpoint("/left/imu_driver", IMU))
    found.subscribers["/left/controller/commands"].append(Endpoint("/left/controller", ARRAY))
    found.controllers.parameters["controller/commands"] = {"joints": CONTROLLER_ORDER}
    for t in np.arange(0, 2, 1 / rate):
        angle = swing * math.sin(5 * t)
        speed = 5 * swing * math.cos(5 * t)
        state = {
            "name": list(ARM_JOINTS),
            "position": POSE + angle + noise.normal(0, 1e-3, 6),
            "effort": np.ones(6),
        }
        state["velocity"] = speed + noise.normal(0, 0.05, 6)
        found.messages["/left/joint_states"].append(
            (t, encode(JOINT_STATE, header=header(stamp(t)), **joints(state)))
        )
        sample = imu(
            {
                "orientation": euler2quat(roll + angle, 0, yaw)[[1, 2, 3, 0]],
                "angular_velocity": noise.normal([speed, 0, 0], 0.02),
                "linear_acceleration": euler2mat(roll + angle, 0, yaw).T @ [0, 0, 9.81]
                + noise.normal(0, 0.3, 3),
            }
        )
        fields = {name: dict(zip("xyzw", values, strict=False)) for name, values in sample.items()}
        found.messages["/left/imu"].append((t, encode(IMU, header=header(START + t), **fields)))
    return found


def change(field, how):
    return lambda message: {**message, field: how(message[field])}


def only_finding(found, check, text, **robot):
    findings = diagnose(deployment(**robot), found).findings
    assert {finding.check for finding in findings} == {check}
    assert text in " ".join(f"{finding.problem} {finding.fix}" for finding in findings)


def test_a_healthy_graph_has_no_finding_and_its_true_rates():
    diagnosis = diagnose(deployment(), survey())
    assert diagnosis.findings == []
    assert diagnosis.rates == pytest.approx({"/left/joint_states": 100, "/left/imu": 100})
    assert [line for line in diagnosis.unchecked if "heartbeat" not in line] == []


def test_a_robot_at_rest_has_no_finding_and_is_told_what_needs_motion():
    diagnosis = diagnose(deployment(), survey(swing=0, joints=change("velocity", np.negative)))
    assert diagnosis.findings == []
    assert sum("by hand" in line for line in diagnosis.unchecked) == 2


@pytest.mark.parametrize(
    ("planted", "check", "text"),
    [
        ({"rate": 20}, "low rate", "comes at 20.0 Hz, and the policy runs at 50 Hz"),
        ({"stamp": lambda t: START + t - 0.5}, "stamp skew", "0.500 s behind"),
        ({"stamp": lambda t: START + t + 37}, "stamp skew", "37.000 s ahead of"),
        ({"stamp": lambda t: 0}, "stamps", "has no stamps"),
        ({"stamp": lambda t: START}, "stamps", "stand still"),
        ({"joints": change("name", lambda n: [*n[:2], "elbow_joint", *n[3:]])}, "joint names", "{elbow: elbow_joint}"),
        ({"joints": change("position", np.degrees), "swing": 0}, "degrees", "would fit as degrees"),
        ({"joints": change("position", np.degrees)}, "degrees", "The positions are in degrees"),
        ({"joints": change("velocity", np.degrees)}, "degrees", "The velocities are in °/s"),
        ({"joints": change("position", lambda q: q + 2 * np.eye(6)[1])}, "out of range", "shoulder_lift (2.6)"),
        ({"joints": change("velocity", lambda v: v * [1, 1, -1, 1, 1, 1])}, "velocity sign", "position: elbow (-"),
        ({"joints": change("velocity", lambda v: v * 9)}, "velocity scale", "same side of the gearbox"),
        ({"joints": change("velocity", lambda v: v * 0)}, "velocity scale", "elbow (0×)"),
        ({"joints": change("velocity", lambda v: [])}, "missing values", "The velocity of shoulder_pan"),
        ({"imu": change("orientation", lambda q: np.roll(q, 1))}, "gravity", "order w, x, y, z"),
        ({"imu": change("orientation", lambda q: q * [-1, -1, -1, 1])}, "gravity", "is inverted"),
        ({"imu": change("orientation", lambda q: q * 0)}, "orientation", "not of length 1"),
        ({"imu": change("linear_acceleration", np.negative)}, "gravity", "is negated"),
        ({"imu": change("linear_acceleration", lambda a: a / 9.81)}, "gravity", "It is in g"),
        ({"imu": change("angular_velocity", np.degrees)}, "degrees", "gyroscope of /left/imu is in °/s"),
        ({"imu": change("angular_velocity", lambda w: w[[1, 0, 2]])}, "gyroscope", "own axes"),
        ({"roll": math.pi}, "mounting", "robot.imu.rpy"),
    ],
)  # fmt: skip
def test_a_fault_in_the_readings_is_named_and_nothing_else_is(planted, check, text):
    only_finding(survey(**planted), check, text)


@pytest.mark.parametrize(("yaw", "roll"), [(0, 0), (0.1, 0.03), (math.pi / 2, 0), (3, 0.03), (-2, 0.4)])
@pytest.mark.parametrize(("shift", "order"), [(1, "order w, x, y, z."), (-1, "order x, y, z, w,")])
def test_a_quaternion_in_the_wrong_order_is_named_at_any_heading_and_tilt(yaw, roll, shift, order):
    found = survey(imu=change("orientation", lambda q: np.roll(q, shift)), roll=roll, yaw=yaw, rate=50)
    (finding,) = diagnose(deployment(), found).findings
    assert order in finding.fix


def on_a_simulators_clock(speed):
    """The same two seconds of the robot's time, heard at `speed` times real time."""
    found = survey(rate=60)
    found.seconds /= speed
    found.publishers["/clock"].append(Endpoint("/simulator", CLOCK))
    found.messages["/clock"] = [(t, encode(CLOCK, clock=header(t)["stamp"])) for t in np.arange(0, 2, 0.01)]
    for messages in found.messages.values():
        messages[:] = [(t / speed, data) for t, data in messages]
    return found


@pytest.mark.parametrize("speed", [0.1, 4])
def test_with_use_sim_time_rates_count_in_the_simulators_time(speed):
    diagnosis = diagnose(deployment(use_sim_time=True), on_a_simulators_clock(speed))
    assert diagnosis.findings == []
    assert diagnosis.rates["/left/joint_states"] == pytest.approx(60)


def test_a_clock_that_is_not_followed_or_is_absent_is_named():
    diagnosis = diagnose(deployment(), on_a_simulators_clock(0.1))
    assert {finding.check for finding in diagnosis.findings} == {"low rate"}
    assert "runtime.use_sim_time: true" in " ".join(diagnosis.unchecked)
    only_finding(survey(), "clock", "the time on /clock is absent", use_sim_time=True)


def test_a_declared_mounting_is_no_finding():
    assert diagnose(deployment(imu={"rpy": [math.pi, 0, 0]}), survey(roll=math.pi)).findings == []


def test_a_topic_under_another_name_is_offered():
    found = survey()
    found.publishers["/imu/data"], _ = found.publishers.pop("/left/imu"), found.messages.pop("/left/imu")
    only_finding(found, "missing topic", "set topics.imu. These have the right type: /imu/data")


def test_a_publisher_that_says_nothing_or_pauses_is_named():
    found = survey()
    del found.messages["/left/imu"][100:115]
    only_finding(found, "gap", "/left/imu paused for 0.16 s")
    found.messages["/left/imu"].clear()
    only_finding(found, "silent topic", "/left/imu_driver advertises /left/imu")


@pytest.mark.parametrize(
    ("side", "topic", "endpoint", "check", "text"),
    [
        ("subscribers", "joint_states", Endpoint("/viewer", JOINT_STATE), "QoS mismatch", "asks for reliable"),
        ("subscribers", "controller/commands", Endpoint("/c", ARRAY, durable=True), "QoS mismatch", "transient local"),
        ("publishers", "controller/commands", Endpoint("/servo", ARRAY), "competing publisher", "/servo publishes"),
        ("publishers", "joint_commands", Endpoint("/supervisor", "x"), "competing publisher", "/supervisor publishes"),
        ("publishers", "joint_states", Endpoint("/jsp", JOINT_STATE), "competing publisher", "/left/broadcaster, /jsp"),
        ("publishers", "goal", Endpoint("/teleop", "geometry_msgs/msg/Point"), "wrong type", "msg/PointStamped"),
    ],
)  # fmt: skip
def test_a_stranger_on_the_graph_is_named(side, topic, endpoint, check, text):
    found = survey()
    getattr(found, side)[f"/left/{topic}"].append(endpoint)
    only_finding(found, check, text)


def test_a_grippers_own_publisher_is_no_competitor():
    found = survey()
    found.publishers["/left/joint_states"].append(Endpoint("/gripper", JOINT_STATE))
    found.messages["/left/joint_states"].append((1.0, encode(JOINT_STATE, name=["finger"], position=[90.0])))
    assert diagnose(deployment(), found).findings == []


def test_a_controller_that_is_absent_or_counts_joints_otherwise_is_named():
    found = survey()
    found.controllers.parameters["controller/commands"] = {"joints": ARM_JOINTS}
    only_finding(found, "joint order", "another order: shoulder_pan, shoulder_lift, elbow")
    found.subscribers.clear(), found.controllers.parameters.clear()
    only_finding(found, "missing topic", "Nothing listens for motor commands on /left/controller/commands")

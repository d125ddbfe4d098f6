"""The player's messages, read back by `rosbags`, which shares nothing with our layout."""

import numpy as np
import pytest
from support.paths import ROOT
from support.vendor_messages import STORE

from sim2real_ros.examples import ARM
from sim2real_ros.lab.bench.wire.tapes import Motion, breaches, encode
from sim2real_ros.lab.bench.wire.variant import MODE, Wired
from sim2real_ros.safety.faults import Fault
from sim2real_ros.safety.state_checks import StateChecks

IMU = [1.0, 0, 0, 0, 0.1, 0.2, 0.3, 0, 0, 9.81]


def ramp(joints):
    """Two states, 4 ms apart, in which each joint goes from 0 to its own number."""
    position = np.array([np.zeros(joints), np.arange(joints)], dtype=float)
    return Motion(0.004, position, position + 10, position + 20, np.array([IMU, IMU]))


@pytest.mark.parametrize(
    ("file", "family"),
    [(ARM, "unitree_go"), (ROOT / "test/release/5c1e1dc/arm/unitree_hg.yaml", "unitree_hg")],
)
def test_each_reading_is_where_the_vendor_has_it(file, family):
    deployment = Wired(file, robot_domain=42).load()
    message = encode(ramp(6), deployment)[1].tobytes()
    state = STORE.deserialize_cdr(message, f"{family}/msg/LowState")
    motor = state.motor_state[deployment.settings.robot.driver.slots[deployment.joints[4]]]
    assert (motor.q, motor.dq, motor.tau_est) == pytest.approx((4, 14, 24), abs=2e-4)
    assert np.all(motor.temperature == 25)
    imu = state.imu_state
    assert [*imu.quaternion, *imu.gyroscope, *imu.accelerometer] == pytest.approx(IMU, abs=2e-4)


def test_a_motion_is_resampled_along_straight_lines():
    assert ramp(3).resampled(0.001).position[:, 2].tolist() == pytest.approx([0, 0.5, 1, 1.5])


def test_no_two_states_of_a_robot_at_rest_are_alike():
    messages = encode(ramp(6).at_rest(), Wired(ARM, robot_domain=42).load())
    assert len(np.unique(messages, axis=0)) == len(messages)


def test_each_breach_breaks_its_own_limit():
    deployment = Wired(ARM, robot_domain=42).load()
    found = breaches(deployment)
    assert [each.fault for each in found] == [Fault.POSITION, Fault.OVERSPEED, Fault.PEAK_CURRENT] * 6
    for breach in found:
        readings = {
            "position": deployment.setup.default_pose.copy(),
            "velocity": np.zeros(6),
            "effort": np.zeros(6),
        }
        readings[breach.reading][breach.joint] = breach.value
        assembler = deployment.new_assembler()
        assembler.joints(deployment.joints, *readings.values(), 1.0, 1.0)
        findings = StateChecks(deployment.limits, MODE).check(1.0, assembler.state)
        assert (breach.fault, deployment.joints[breach.joint]) in [
            (each.fault, each.subject) for each in findings
        ]

"""Each mechanism against a hand calculation."""

import math

import numpy as np
import pytest

from sim2real_ros.robot.calibration import JointTwin
from sim2real_ros.sim.twin.actuators import TwinActuators

DT = 0.001


def motors(limit=100.0, **twin):
    actuators = TwinActuators(np.array([limit]))
    actuators.tune([JointTwin(**twin)], np.array([0.1]), DT)
    return actuators


def torques(actuators, steps, target=1.0, kp=10.0, kd=0.0, push=0.0, q=0.0, v=0.0):
    command = np.array([[target], [0.0], [push], [kp], [kd]])
    return np.array([actuators.step(command, np.array([q]), np.array([v]))[0] for _ in range(steps)])


def slide(actuators, push, steps=1000):
    """Where a free inertia of 0.1 kg·m² ends up."""
    q = v = 0.0
    for _ in range(steps):
        v += DT * torques(actuators, 1, kp=0.0, push=push, q=q, v=v)[0] / 0.1
        q += DT * v
    return q


def test_a_delay_finer_than_the_step_is_kept():
    missing = (10 - torques(motors(delay=0.0123), 30)).sum() / 10 * DT
    assert missing == pytest.approx(0.0123 + DT / 2)  # the half step makes up for the engine's integrator


def test_a_joint_without_a_twin_gets_the_plain_law_at_once():
    assert torques(TwinActuators(np.array([100.0])), 1, kd=2.0, v=1.0)[0] == 8.0


def test_jitter_spreads_the_delay_evenly_and_repeats_with_its_seed():
    def delays(actuators):
        for _ in range(100):
            actuators.reset()
            actuators.new_command()
            yield (10 - torques(actuators, 20)).sum() / 10 * DT - DT / 2

    found = list(delays(motors(delay=0.01, jitter=0.004)))
    assert 0.006 <= min(found) < 0.0065 and 0.0135 < max(found) <= 0.014
    assert found == list(delays(motors(delay=0.01, jitter=0.004)))


def test_a_longer_delay_in_mid_run_keeps_the_commands_in_flight():
    actuators = motors(limit=200.0, delay=0.0025)
    for target in range(1, 12):
        torques(actuators, 1, target=target)
    actuators.tune([JointTwin(delay=0.0045)], np.array([0.1]), DT)
    assert torques(actuators, 6, target=12.0) == pytest.approx([70, 80, 90, 100, 110, 120])


def test_a_lag_reaches_63_percent_after_its_time_constant():
    assert torques(motors(lag=0.05), 51)[-1] == pytest.approx(10 * (1 - math.exp(-1)), rel=1e-3)


@pytest.mark.parametrize(
    ("twin", "state", "expected"),
    [
        ({"gain": 0.8}, {"kd": 1.0, "v": 2.0}, 6.4),
        ({"effort_limit": 4.0}, {}, 4.0),
        ({"effort_limit": 8.0, "no_load_speed": 10.0}, {"v": 7.5}, 2.0),
        ({"effort_limit": 8.0, "no_load_speed": 10.0}, {"v": -7.5}, 8.0),  # braking is not limited by speed
        ({"effort_limit": 8.0, "stall_effort": 20.0, "no_load_speed": 10.0}, {"v": 7.5}, 5.0),
        ({"back_emf": 0.5}, {"v": 2.0}, 9.0),
        ({"back_emf": 0.5}, {"v": 2.0, "kp": 0.0}, 0.0),
        ({"compliance": 0.1}, {}, 5.0),  # two springs of 10 N·m/rad in series
        ({"backlash": 0.2, "backlash_form": "load"}, {}, 9.0),
        ({"encoder_bias": 0.1}, {}, 9.0),
        ({"encoder_bias": 0.1, "encoder_in_loop": False}, {}, 10.0),
        ({"coulomb_friction": 1.0, "load_friction": 0.2}, {"v": 1.0}, 7.0),
        ({"static_friction": 1.0, "stribeck_speed": 0.5}, {"v": 0.5}, 10 - 1 / math.e),
        ({"command_rate_limit": 10.0}, {}, 2.0),
        ({"upper_stop": 0.4, "stop_stiffness": 200.0}, {"q": 0.5}, -15.0),
    ],
)
def test_the_torque_after_20_ms(twin, state, expected):
    assert torques(motors(**twin), 20, **state)[-1] == pytest.approx(expected)


def test_a_hot_motor_settles_where_its_torque_and_its_heat_agree():
    # τ = 10 / (1 + 0.04·τ²) at τ = 5.
    found = torques(motors(thermal_derating=0.04, thermal_time_constant=0.1), 1000)
    assert (found[1], found[-1]) == pytest.approx((10, 5), rel=0.01)


def test_friction_holds_without_creeping_and_then_lets_go():
    assert abs(slide(motors(coulomb_friction=1.0), 0.9)) < 2e-4
    assert slide(motors(coulomb_friction=1.0), 1.5) == pytest.approx(0.5 * 0.5 / 0.1, rel=0.01)


def test_backlash_swallows_its_width_at_a_reversal():
    actuators = motors(backlash=0.1, encoder_bias=0.01)
    torques(actuators, 1)
    shown = [actuators.read(np.array([q]))[0] for q in (0.04, 0.5, 0.41, 0.2)]
    assert shown == pytest.approx([0.01, 0.46, 0.46, 0.26])

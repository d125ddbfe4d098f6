"""The mechanisms that act through a whole engine: against hand calculations, and one engine against the other."""

import contextlib
import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import brentq
from support.gazebo import needs_gazebo
from support.pendulums import INERTIA, KD, KP, WEIGHT, drive, pendulums

from sim2real_ros.lab.trials.link import LinkedRobot
from sim2real_ros.robot.calibration import BodyTwin, Calibration, JointTwin
from sim2real_ros.sim.robot import SimulatedRobot

TARGET = 0.5
PITCH = 0.2  # of the base. It lowers each pendulum as its own angle does.
TWINS = {
    "plain": JointTwin(),
    "integral": JointTwin(integral_gain=60.0),
    "compensated": JointTwin(gravity_compensation=0.8),
    "spring": JointTwin(spring=5.0, spring_preload=-1.0),
    "cogging": JointTwin(cogging=0.5, cogging_cycles=12.0, cogging_phase=1.0),
    "geared": JointTwin(gear_ratio=1.25),
    "stribeck": JointTwin(coulomb_friction=0.2, static_friction=1.0, stribeck_speed=0.3),
}
TWIN = Calibration(1, TWINS, {"compensated_arm": BodyTwin(mass=1.5)}, base_tilt=(0.0, PITCH))
ENGINES = ["mujoco", pytest.param("gazebo", marks=needs_gazebo())]


def gravity(q):
    return WEIGHT * math.cos(q + PITCH)


@pytest.fixture(scope="module")
def step_response(tmp_path_factory):
    runs = {}

    def run(engine):
        if engine not in runs:
            deployment = pendulums(tmp_path_factory.mktemp(engine), TWINS, engine)
            with contextlib.closing(SimulatedRobot(deployment, TWIN)) as robot:
                runs[engine] = drive(robot, 2.5, TARGET)
        return runs[engine]

    return run


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("joint", "balance"),
    [
        ("plain", lambda q: KP * (TARGET - q) + gravity(q)),
        ("integral", lambda q: TARGET - q),
        # The controller knows neither the heavier link nor the tilt.
        ("compensated", lambda q: KP * (TARGET - q) + 1.5 * gravity(q) - 0.8 * WEIGHT * math.cos(q)),
        ("spring", lambda q: KP * (TARGET - q) + gravity(q) - 1 - 5 * q),
        ("cogging", lambda q: KP * (TARGET - q) + gravity(q) + 0.5 * math.sin(12 * q + 1)),
        ("geared", lambda q: 1.25 * KP * (TARGET - q) + gravity(q / 1.25)),
    ],
)
def test_a_pendulum_comes_to_rest_where_its_torques_balance(step_response, engine, joint, balance):
    position = step_response(engine)[-1, 0, list(TWINS).index(joint)]
    assert position == pytest.approx(brentq(balance, 0, 1), abs=1e-4)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_wrong_ratio_does_not_show_in_the_drivers_own_signals(step_response, engine):
    position, velocity, effort = step_response(engine)[20:, :, list(TWINS).index("geared")].T
    assert np.gradient(position, 0.005)[1:] == pytest.approx(velocity[1:], abs=0.02)
    assert effort == pytest.approx(KP * (TARGET - position) - KD * velocity, abs=0.02)


@pytest.mark.parametrize("engine", ENGINES)
def test_stribeck_friction_stops_a_slowing_joint_short(step_response, engine):
    def slopes(t, state):
        q, v = state
        friction = 0.2 + math.exp(-((v / 0.3) ** 2))
        return v, (KP * (TARGET - q) - KD * v + gravity(q) - friction) / INERTIA

    def stops(t, state):
        return state[1] - 1e-3

    stops.terminal = True
    stops.direction = -1
    stuck = solve_ivp(slopes, (0, 2), [0, 0], events=stops, rtol=1e-8).y[0, -1]
    with_coulomb_alone = brentq(lambda q: KP * (TARGET - q) + gravity(q) - 0.2, 0, 1)
    assert with_coulomb_alone - stuck > 0.01
    assert step_response(engine)[-1, 0, list(TWINS).index("stribeck")] == pytest.approx(stuck, abs=2e-3)


@pytest.mark.parametrize("engine", ENGINES[1:])
def test_the_two_engines_agree_all_along_the_way(step_response, engine):
    # Gazebo damps explicitly, which takes kd × step / 2 off the inertia: up to 3% here.
    assert step_response(engine)[:, 0] == pytest.approx(step_response("mujoco")[:, 0], abs=3e-3)


@pytest.mark.parametrize("left_out", ["plain", "compensated"])
def test_the_compiled_motors_of_a_trial_move_as_the_plain_ones_do(tmp_path, left_out):
    deployment = pendulums(tmp_path, TWINS)
    twin = Calibration(1, {name: TWINS[name] for name in TWINS if name != left_out}, base_tilt=(0.1, PITCH))
    linked = LinkedRobot(deployment, twin)
    linked.renew(twin, 0)
    linked.reset(tethered=False)
    expected = drive(SimulatedRobot(deployment, twin), 0.3, TARGET)
    assert drive(linked, 0.3, TARGET) == pytest.approx(expected, abs=1e-9)


def test_a_level_calibration_takes_a_tilt_away_again(tmp_path):
    robot = SimulatedRobot(pendulums(tmp_path, ["plain"]), Calibration(1, base_tilt=(math.pi / 3, 0.0)))
    position, _, effort = drive(robot, 1.5)[-1, :, 0]
    assert effort == pytest.approx(-0.5 * WEIGHT * math.cos(position), rel=1e-4)
    robot.recalibrate(Calibration(1))
    position, _, effort = drive(robot, 1.5)[-1, :, 0]
    assert effort == pytest.approx(-WEIGHT * math.cos(position), rel=1e-4)


def test_gravity_that_the_deployment_compensates_is_not_compensated_twice(tmp_path):
    deployment = pendulums(tmp_path, ["plain"], gravity_compensation=True)
    robot = SimulatedRobot(deployment, Calibration(1, {"plain": JointTwin(gravity_compensation=1.0)}))
    assert drive(robot, 1.5, TARGET)[-1, 0, 0] == pytest.approx(TARGET, abs=1e-5)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_payload_picked_up_or_dropped_and_a_push_act_from_their_moment(tmp_path, engine):
    deployment = pendulums(tmp_path, ["picks", "drops", "pushed"], engine, payloads={"drops_tip": 0.5})
    with contextlib.closing(SimulatedRobot(deployment)) as robot:
        before = drive(robot, 0.2)[-1]
        robot.physics.set_payload("picks_tip", 2.0)  # which has six times the pendulum's own inertia
        robot.physics.set_payload("drops_tip", 0.0)
        robot.push("pushed_tip", np.array([0.0, 0.0, 5.0]))
        after = drive(robot, 0.6)[:, 0]
    for joint, (mass, lift) in enumerate([(2.0, 0.0), (0.0, 0.0), (0.0, 5.0)]):

        def slopes(t, state, mass=mass, lift=lift):
            q, v = state
            outside = (WEIGHT + 0.4 * (9.81 * mass - lift)) * math.cos(q)
            return v, (outside - KP * q - KD * v) / (INERTIA + mass * 0.4**2)

        time = 0.005 * np.arange(1, len(after) + 1)
        expected = solve_ivp(slopes, (0, time[-1]), before[:2, joint], t_eval=time, rtol=1e-8).y[0]
        assert np.ptp(expected) > 0.05
        assert after[:, joint] == pytest.approx(expected, abs=3e-3)

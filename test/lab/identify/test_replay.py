"""A replay through a twin, against a pendulum that SciPy integrates."""

from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from support.pendulums import INERTIA, KD, KP, WEIGHT, pendulums

from sim2real_ros.lab.identify.bench import Drive, make_bench
from sim2real_ros.lab.identify.replay import replay
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.calibration import Calibration, JointTwin

TIME = np.arange(0, 4, 0.002)
RATIO = 1.2
TWIN = JointTwin(
    gain=0.9,
    integral_gain=15.0,
    gravity_compensation=0.3,
    spring=2.0,
    spring_preload=0.5,
    cogging=0.1,
    cogging_cycles=20.0,
    gear_ratio=RATIO,
)


def target(t):
    return 0.4 * (1 - np.cos(3 * t))


def motor(t, q, v, integral):
    asked = RATIO * (KP * (target(t) - RATIO * q) - KD * RATIO * v)
    return 0.9 * (asked + integral - 0.3 * WEIGHT * np.cos(q))


def slopes(t, state):
    q, v, integral = state
    others = WEIGHT * np.cos(q + 0.1) + 0.5 - 2 * q + 0.1 * np.sin(20 * q)
    return v, (motor(t, q, v, integral) + others) / INERTIA, 15 * (target(t) / RATIO - q)


@pytest.mark.parametrize("start", [0.0, 2.3])
def test_a_replay_follows_every_new_mechanism_from_any_start(tmp_path, start):
    q, v, integral = solve_ivp(slopes, (0, 4), [0, 0, 0], t_eval=TIME, rtol=1e-8, atol=1e-10).y
    columns = {"axle.position": Series(TIME, RATIO * q), "axle.command": Series(TIME, target(TIME))}
    log = Recording(Path("pendulum"), "csv", columns, {}).between(start, 4)
    deployment = pendulums(tmp_path, ["axle"])
    bench = make_bench(deployment.robot, [log], Drive(deployment=deployment, commands="ramped"))
    run = replay(bench, Calibration(1, {"axle": TWIN}, base_tilt=(0.0, 0.1)), log)
    # The first velocity is only estimated, and takes 0.2 s to be forgotten.
    late = slice(100 - len(run.series("axle", "position")), None)
    assert run.series("axle", "position").values[late] == pytest.approx(RATIO * q[late], abs=1e-3)
    assert run.series("axle", "velocity").values[late] == pytest.approx(RATIO * v[late], abs=0.02)
    effort = motor(TIME, q, v, integral) / RATIO
    assert run.series("axle", "effort").values[late] == pytest.approx(effort[late], abs=0.03)

import math

import numpy as np
import pytest

from sim2real_ros.lab.reports import campaign_metrics as metrics
from sim2real_ros.lab.reports.campaign_energy import energy

TIME = np.arange(201) * 0.01


def steady(effort, velocity, current, resistance):
    command = np.zeros((5, 201, len(effort)))
    state = TIME[:, None] * velocity, *(np.tile(row, (201, 1)) for row in (velocity, effort, current))
    return tuple(vars(energy(TIME, state, command, resistance, math.nan)).values())


def test_one_joints_braking_does_not_pay_for_anothers_work():
    # 6 W + 0.5 W into the first motor; the second's 2 W of braking covers its 0.5 W of heat.
    assert steady([3, -1], [2, 2], [1, 1], 0.5) == pytest.approx((13, 12, 4))


def test_holding_a_load_costs_energy_and_does_no_work():
    assert steady([10], [0], [2], 1.5) == pytest.approx((12, 0, 0))
    assert math.isnan(steady([10], [0], [2], math.nan)[0])


def test_jerk_is_exact_for_a_cubic_path_and_names_its_filter():
    jerk = metrics.jerk(TIME, 3 * TIME[:, None] ** 2, 0.01)
    assert (jerk.rms, jerk.peak, jerk.rate) == pytest.approx((6, 6, 100))
    assert jerk.filter == "Savitzky–Golay, cubic, 11 samples"


def test_two_steps_close_together_are_not_a_fast_slew():
    time = np.array([0, 0.02, 0.039, 0.04, 0.06])
    target = np.array([[0], [0.02], [0.02], [0.04], [0.06]])
    assert metrics.slew(time, target, 0.02) == pytest.approx(1)


def test_the_largest_single_blow_is_the_impulse():
    felt = np.tile([0, 0, 9.81], (201, 1))
    effort = np.full((201, 1), 20.0)
    felt[50:53, 2] += 100
    felt[150:152, 2] += 100
    effort[80:84] -= 5
    assert metrics.base_impulse(TIME, felt) == pytest.approx(3)
    assert metrics.joint_impulse(TIME, effort, 0.01) == pytest.approx(0.2)


def test_interventions_close_together_are_one_spell():
    acting = np.zeros(201, dtype=bool)
    acting[[10, 11, 40, 120]] = True
    assert metrics.recoveries(TIME, acting) == (pytest.approx([0.31, 0.01]), False)
    acting[199] = True
    assert metrics.recoveries(TIME, acting)[1]

"""The fairness of the benchmark rows on the spatial arm: their integrator, and how they judge a cause."""

import dataclasses

import mujoco
import numpy as np
import pytest
from support.injected_faults import halves, lacking, mechanisms, spatial_arm, table, unknown_faults

from sim2real_ros.lab.gap.causes import Attribution, Cause
from sim2real_ros.lab.identify.intervals import Estimate


def test_the_benchmarks_own_integrator_agrees_with_plain_mujoco():
    random = np.random.default_rng(1)
    arm = spatial_arm.draw_arm(random)
    arm["coulomb_friction"] = 0.0  # MuJoCo's dry friction is soft, and creeps
    commands = spatial_arm.draw_commands(random, seconds=3)
    ours, _, _ = spatial_arm.run(arm, commands, 0.005)
    model = mujoco.MjModel.from_xml_string(spatial_arm.mjcf(arm))
    model.opt.timestep = 1e-4
    data = mujoco.MjData(model)
    data.qpos[:] = commands[0]
    theirs = []
    for step in range(30_000):
        theirs.append(data.qpos.copy())
        data.qfrc_applied[:] = arm["kp"] * (commands[step // 200] - data.qpos) - arm["kd"] * data.qvel
        mujoco.mj_step(model, data)
    assert np.ptp(ours, axis=0).min() > 0.3
    assert np.abs(ours - theirs[::50]).max() < 2e-4


def test_a_cause_is_false_unless_it_is_there_or_lists_the_truth_as_a_rival(tmp_path):
    case = unknown_faults.draw_case(0, lacking.KINDS[0], tmp_path)  # a longer upper arm
    alone = Cause("center_of_mass", "shoulder", 0.9, 0.02, 0.0, "m", 50.0, (), "")
    with_rival = dataclasses.replace(alone, rivals=("link_length",))
    assert case.false_causes(Attribution((alone, with_rival), 0.0, 0.0)) == [alone]


def test_a_true_mechanism_at_another_joint_is_false(tmp_path):
    case = mechanisms.draw_case(0, "spring", tmp_path)
    causes = [Cause("spring", joint, 0.3, 1.0, 0.0, "", 9.0, (), "") for joint in spatial_arm.JOINTS]
    false = case.false_causes(Attribution(tuple(causes), 0.0, 0.0))
    assert {cause.joint for cause in false} == set(spatial_arm.JOINTS) - set(case.faults[0].joints)


def test_two_halves_agree_only_if_their_intervals_meet():
    def interval(low, high):
        return Estimate(low, low, high, True, True, "", None)

    assert not halves.overlap(interval(1.0, 2.3), interval(0.77, 0.83))
    assert halves.overlap(interval(0.8, 2.3), interval(0.77, 0.83))


@pytest.mark.parametrize(
    "words", [["go2", "--seeds", "0:2"], ["three", "--seeds", "5"], ["three", "--seeds", "5:5"]]
)
def test_seeds_need_a_range_and_a_simulated_row(words):
    with pytest.raises(SystemExit, match="2"):
        table(words)

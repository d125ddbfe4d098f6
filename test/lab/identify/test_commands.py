import numpy as np
import pytest
from support.injected_faults import JOINTS, Rig, multisine, record, with_columns

from sim2real_ros.lab.gap.attribution import measure_gap
from sim2real_ros.lab.identify.bench import Drive
from sim2real_ros.lab.identify.commands import RAMPED_NOTE, held_mean, ramped_mean
from sim2real_ros.lab.identify.fit import identify
from sim2real_ros.logs.recording import Series


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


def sampled(rig, **faults):
    """A loop at 5 kHz, logged at 100 Hz."""
    commands = multisine(rig.random, 6, 2e-4)
    log = record(rig.arm.changed(1, **faults), commands, rig.random, 0.01, 3e-4, command_period=2e-4)
    return with_columns(log, {f"{joint}.command": commands[::50, k].copy() for k, joint in enumerate(JOINTS)})


def test_a_command_that_changes_inside_a_step_is_averaged():
    series = Series(1e9 + np.array([0.0, 0.25, 1.5]), np.array([4.0, 8.0, 0.0]))
    assert held_mean(series, 1e9 - 1, 4, 1.0) == pytest.approx([4, 7, 4, 0])


def test_a_ramp_runs_between_samples_and_holds_beyond_them():
    series = Series(1e9 + np.array([0.0, 2.0]), np.array([4.0, 8.0]))
    assert ramped_mean(series, 1e9 - 1, 4, 1.0) == pytest.approx([4, 5, 7, 8])


def test_samples_of_a_faster_loop_are_no_cause_of_a_gap(rig):
    log = sampled(rig)
    gap = measure_gap(log, rig.robot, rig.drive)
    assert not gap.attribution.causes and RAMPED_NOTE in gap.notes
    held = measure_gap(log, rig.robot, Drive(rig.drive.kp, rig.drive.kd, commands="held"))
    assert held.attribution.causes[0].value == pytest.approx(-0.005, abs=5e-4)


def test_samples_of_a_faster_loop_do_not_bias_the_fit(rig):
    result = identify([sampled(rig, viscous_damping=0.5)], rig.robot, rig.drive)
    assert result.joints["elbow"]["viscous_damping"].value == pytest.approx(0.5, rel=0.05)
    assert RAMPED_NOTE in result.notes


def test_told_of_ramps_the_fit_finds_the_whole_delay(rig):
    rig.arm = rig.arm.changed(0, delay=0.02)
    drive = Drive(rig.drive.kp, rig.drive.kd, commands="ramped")
    result = identify([sampled(rig, delay=0.02)], rig.robot, drive, only=["delay"])
    assert [result.joints[joint]["delay"].value for joint in JOINTS] == pytest.approx([0.02, 0.02], abs=5e-4)

import math

import numpy as np
import pytest
from support.injected_faults import Rig, with_columns
from support.spoilt_logs import changed, exchanged, named, scaled

from sim2real_ros.lab.identify.data_faults.inspection import inspect_log
from sim2real_ros.robot.loading import load_robot

BOTH = ("elbow.position", "elbow.command")


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, seconds=5)


def assert_same_motion(mended, sound, tolerance=1e-9):
    for name, series in sound.columns.items():
        assert mended.columns[name].values == pytest.approx(series.values, abs=tolerance), name


@pytest.mark.parametrize(("channel", "side"), [("position", "reading"), ("command", "command")])
def test_the_model_tells_which_side_is_reversed(rig, channel, side):
    log = rig.log(0, delay=0.03, coulomb_friction=0.5)
    spoilt = scaled(log, f"elbow.{channel}", -1)
    assert [fault.side for fault in inspect_log(spoilt).faults] == ["either"]
    found = inspect_log(spoilt, rig.robot, rig.drive)
    assert [(f.kind, f.joint, f.side, f.rests_on_model) for f in found.faults] == [
        ("sign", "elbow", side, False)
    ]
    assert_same_motion(found.log, log)


@pytest.mark.parametrize(
    ("channels", "side"),
    [(["position"], "reading"), (["command"], "command"), (["position", "command"], "both")],
)
def test_swapped_joints_are_put_back(rig, channels, side):
    log = rig.log(1, gain=0.8, backlash=0.02)
    found = inspect_log(exchanged(log, *channels), rig.robot, rig.drive)
    (fault,) = found.faults
    assert (fault.kind, {fault.joint, fault.other_joint}, fault.side) == ("swap", {"shoulder", "elbow"}, side)
    assert fault.rests_on_model == (side == "both")
    assert_same_motion(found.log, log)


@pytest.mark.parametrize(
    ("ending", "side", "ratio"),
    [
        ("elbow.position", "reading", 1.06),
        ("elbow.position", "reading", 1 / math.tau),
        ("elbow.command", "command", 180 / math.pi),
        (BOTH, "both", 1.3),
        (BOTH, "both", 4096 / math.tau),
    ],
)
def test_a_ratio_is_measured_on_the_side_that_has_it(rig, ending, side, ratio):
    log = rig.log(0, lag=0.02, viscous_damping=0.5)
    found = inspect_log(scaled(log, ending, ratio), rig.robot, rig.drive)
    assert [(f.kind, f.joint, f.side) for f in found.faults] == [("gear_ratio", "elbow", side)]
    assert found.faults[0].value == pytest.approx(ratio, rel=0.01)
    assert_same_motion(found.log, log, 0.015)


def test_ticks_that_count_from_half_a_turn_are_named_and_zeroed_without_a_model(rig):
    log = rig.log()
    found = inspect_log(changed(log, "elbow.position", values=lambda values: 2048 + values * 4096 / math.tau))
    assert named(found) == [("gear_ratio", "elbow")] and "12-bit" in found.faults[0].seen
    assert_same_motion(found.log, log, 0.1)  # the sag under gravity goes into the zero


def test_a_planar_arm_cannot_show_which_of_its_axes_is_reversed(rig):
    (fault,) = inspect_log(scaled(rig.log(), BOTH, -1), rig.robot, rig.drive).faults
    other = {"shoulder": "elbow", "elbow": "shoulder"}[fault.joint]
    assert (fault.kind, fault.side, fault.rests_on_model) == ("sign", "both", True)
    assert fault.rivals == (f"sign of {other}",)


def test_a_joints_range_shows_which_axis_is_reversed(rig):
    rig.path.write_text(rig.arm.mjcf().replace('range="-3 3"', 'range="-0.5 3"'))
    found = inspect_log(scaled(rig.log(), BOTH, -1), load_robot(rig.path), rig.drive)
    assert [(f.kind, f.joint, f.rivals) for f in found.faults] == [("sign", "elbow", ())]


def test_a_sign_and_a_clock_are_found_together(rig):
    log = changed(scaled(rig.log(), "shoulder.position", -1), "position", time=lambda time: time + 1.0)
    assert named(inspect_log(log)) == [("clock_offset", None), ("sign", "shoulder")]


def with_velocity_and_effort(rig):
    log = rig.log(noise=0.0)
    _, torques = rig.arm.run(rig.commands, 0.02, 0.005)
    velocity = np.gradient(log.series("elbow", "position").values, 0.005)
    return with_columns(log, {"elbow.velocity": velocity, "elbow.effort": torques[:, 1]})


@pytest.mark.parametrize(
    ("channel", "factor"), [("velocity", -1), ("velocity", 60 / math.tau), ("effort", -1), ("effort", 1000)]
)
def test_a_velocity_or_an_effort_that_disagrees_with_the_positions_is_a_fault(rig, channel, factor):
    found = inspect_log(
        scaled(with_velocity_and_effort(rig), f"elbow.{channel}", factor), rig.robot, rig.drive
    )
    assert named(found) == [(f"{channel}_scale", "elbow")]
    assert found.faults[0].value == pytest.approx(factor, rel=0.05)


def test_a_joint_that_is_reversed_in_every_reading_is_one_fault(rig):
    log = with_velocity_and_effort(rig)
    found = inspect_log(
        scaled(log, ("elbow.position", "elbow.velocity", "elbow.effort"), -1), rig.robot, rig.drive
    )
    assert named(found) == [("sign", "elbow")]
    assert_same_motion(found.log, log)

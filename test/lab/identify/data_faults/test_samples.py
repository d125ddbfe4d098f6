import numpy as np
import pytest
from support.injected_faults import Rig, record
from support.spoilt_logs import changed, held, named

from sim2real_ros.lab.identify.data_faults.inspection import inspect_log

TIME = np.arange(2000) * 0.005
NUMBER = np.arange(2000)


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


@pytest.mark.parametrize(
    ("fresh", "share"), [(NUMBER % 4 == 0, 0.75), (np.random.default_rng(0).random(2000) > 0.2, 0.2)]
)
def test_stale_readings_are_counted_and_left_out(rig, fresh, share):
    log = rig.log()
    found = inspect_log(held(log, "elbow.position", fresh))
    assert named(found) == [("repeated_samples", "elbow")]
    assert found.faults[0].value == pytest.approx(share, abs=0.06)
    kept = found.log.series("elbow", "position")
    assert np.abs(kept.values - log.series("elbow", "position").at(kept.time)).max() < 1e-3


@pytest.mark.parametrize("end", [5.0, 10.0])
def test_a_frozen_stretch_is_dated_and_cut_out(rig, end):
    found = inspect_log(held(rig.log(), "elbow.position", (TIME < 4) | (end < TIME)))
    assert named(found) == [("repeated_samples", "elbow")]
    assert found.faults[0].time == pytest.approx(4.0, abs=0.02)
    time = found.log.series("elbow", "position").time
    assert found.mendable and not np.any((time > 4.01) & (time < end))


def test_a_sensor_that_never_changes_leaves_nothing_to_fit(rig):
    log = changed(rig.log(), "elbow.position", values=lambda values: np.full(len(values), values.mean()))
    found = inspect_log(log, rig.robot, rig.drive)
    assert named(found) == [("repeated_samples", "elbow")] and "a jammed joint" in found.faults[0].rivals
    assert not found.mendable and found.log is log


@pytest.mark.parametrize(("bits", "noise"), [(8, 0.0), (12, 0.0), (12, 1e-3), (30, 0.0)])
def test_a_coarse_encoder_and_a_joint_at_rest_repeat_no_samples(rig, bits, noise):
    steps = np.repeat(rig.commands[::50], 50, axis=0)
    for commands in (rig.commands, steps):
        log = record(rig.arm.changed(1, coulomb_friction=1.0), commands, rig.random, noise=noise, bits=bits)
        assert inspect_log(log).log is log


@pytest.mark.parametrize(
    ("kind", "stamps"),
    [
        ("jittered_stamps", np.sort(TIME + np.random.default_rng(0).normal(0, 0.002, 2000))),
        ("bunched_stamps", (NUMBER // 8 * 8 + 7) * 0.005),
    ],
)
def test_even_samples_with_uneven_stamps_get_their_true_stamps(rig, kind, stamps):
    found = inspect_log(changed(rig.log(), "position", time=lambda time: stamps))
    assert named(found) == [(kind, None)]
    assert np.abs(found.log.series("elbow", "position").time - TIME)[100:-100].max() < 1e-3


def test_uneven_samples_with_even_stamps_are_stretched(rig):
    taken = TIME + rig.random.normal(0, 0.003, 2000)
    found = inspect_log(changed(rig.log(), "position", values=lambda values: np.interp(taken, TIME, values)))
    assert named(found) == [("stretched_samples", None)]
    assert found.faults[0].value == pytest.approx(0.003, rel=0.2)
    assert np.std(found.log.series("elbow", "position").time - taken) < 0.002


def test_uneven_samples_with_their_own_stamps_are_sound(rig):
    kept = rig.random.random(2000) > 0.3
    log = changed(rig.log(), "position", time=lambda time: time[kept], values=lambda values: values[kept])
    assert not inspect_log(log).faults

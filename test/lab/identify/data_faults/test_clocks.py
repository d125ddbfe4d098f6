import numpy as np
import pytest
from support.injected_faults import Rig, with_columns
from support.spoilt_logs import changed, named

from sim2real_ros.lab.gap.attribution import measure_gap
from sim2real_ros.lab.identify.data_faults.inspection import inspect_log


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


def late_after(log, seconds, since):
    time = log.series("elbow", "position").time
    return changed(
        log, "position", values=lambda values: np.interp(time - seconds * (time > since), time, values)
    )


@pytest.mark.parametrize("rate", [0.9, 1.03, 2.0])
def test_a_clock_that_runs_at_another_rate_shows_without_a_model(rig, rate):
    found = inspect_log(changed(rig.log(), "position", time=lambda time: rate * time))
    assert named(found) == [("clock_rate", None)]
    assert found.faults[0].value == pytest.approx(rate, rel=0.005)


@pytest.mark.parametrize("offset", [-1.5, -0.2, 0.8])
def test_a_clock_that_is_set_apart_shows_without_a_model(rig, offset):
    found = inspect_log(changed(rig.log(), "position", time=lambda time: time + offset))
    assert named(found) == [("clock_offset", None)] and found.hides_delay
    assert found.faults[0].value == pytest.approx(offset, abs=0.04)


@pytest.mark.parametrize("offset", [-0.04, 0.35])
def test_the_model_shows_an_offset_just_outside_what_a_delay_can_be(rig, offset):
    found = inspect_log(changed(rig.log(), "position", time=lambda time: time + offset), rig.robot, rig.drive)
    assert named(found) == [("clock_offset", None)]
    assert found.faults[0].value == pytest.approx(offset, abs=0.002)


def test_a_long_delay_is_left_to_the_fit(rig):
    rig.arm = rig.arm.changed(0, delay=0.26)
    assert not inspect_log(rig.log(1, delay=0.26), rig.robot, rig.drive).faults


@pytest.mark.parametrize("seconds", [0.04, 1.0])
def test_a_jump_of_a_clock_is_measured_and_dated(rig, seconds):
    found = inspect_log(
        late_after(rig.log().between(0, 10 if seconds > 0.3 else 6), seconds, 4.0), rig.robot, rig.drive
    )
    assert named(found) == [("clock_offset", None)]
    assert found.faults[0].value == pytest.approx(seconds, abs=0.003)
    assert found.faults[0].time == pytest.approx(4.0, abs=1.0)


def test_a_slight_drift_is_not_fitted_as_delay(rig):
    log = changed(rig.log(1, coulomb_friction=0.5).between(0, 6), "position", time=lambda time: 1.002 * time)
    found = inspect_log(log, rig.robot, rig.drive)
    assert named(found) == [("clock_rate", None)]
    assert found.faults[0].value == pytest.approx(1.002, abs=1e-4)
    causes = measure_gap(found.log, rig.robot, rig.drive).attribution.causes
    assert [cause.mechanism for cause in causes] == ["coulomb_friction"]


def test_a_log_at_the_wrong_rate_is_not_fitted_as_inertia(rig):
    found = inspect_log(
        changed(rig.log().between(0, 5), "", time=lambda time: 1.25 * time), rig.robot, rig.drive
    )
    assert named(found) == [("clock_rate", None)] and found.faults[0].rests_on_model
    assert found.log.end == pytest.approx(5.0, rel=0.01)


def test_velocities_show_a_log_at_the_wrong_rate_without_a_model(rig):
    log = rig.log(noise=0.0)
    rates = {
        f"{joint}.velocity": np.gradient(log.series(joint, "position").values, 0.005) for joint in log.joints
    }
    found = inspect_log(changed(with_columns(log, rates), "", time=lambda time: 2.5 * time))
    assert named(found) == [("clock_rate", None)]
    assert found.faults[0].value == pytest.approx(2.5, rel=0.01)

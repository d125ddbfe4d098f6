"""What the supervisor does when the policy's process names a camera's fault."""

import dataclasses

import pytest
from support.two_link_robot import Bench

from sim2real_ros.safety.arming import OFF, STOPPING
from sim2real_ros.safety.camera_faults import (
    CAMERA_FAULTS,
    NO_CAMERA_FAULT,
    camera_fault_code,
    camera_finding,
)
from sim2real_ros.safety.faults import Fault, Finding


def bench_with_cameras():
    bench = Bench()
    bench.supervisor.limits = dataclasses.replace(bench.supervisor.limits, camera_names=("head", "wrist"))
    return bench


@pytest.mark.parametrize("fault", CAMERA_FAULTS)
def test_a_number_stands_for_one_fault_of_one_camera(fault):
    assert camera_finding(camera_fault_code(fault, 1), ("head", "wrist")) == Finding(fault, "wrist")


def test_an_unknown_number_is_still_a_fault():
    assert camera_finding(26, ("head", "wrist")) == Finding(Fault.BAD_FRAME, "2")


def test_a_camera_stops_a_run_which_stays_stopped_when_the_picture_is_back():
    bench = bench_with_cameras().running()
    bench.signals.camera_fault = 11
    assert bench.step() == STOPPING
    assert bench.wait(2) == OFF
    assert bench.supervisor.reset() == ["The camera wrist is frozen: it repeats one frame."]
    bench.signals.camera_fault = NO_CAMERA_FAULT
    assert bench.wait(1) == OFF
    assert list(bench.supervisor.latched) == ["frozen_camera"]
    assert (bench.supervisor.reset(), bench.wait(1)) == ([], OFF)


def test_no_run_arms_while_a_camera_has_a_fault():
    bench = bench_with_cameras()
    bench.signals.camera_fault = 0
    assert bench.start() == OFF
    assert bench.supervisor.obstacles() == ["The camera head is stale: it gives no frame in time."]

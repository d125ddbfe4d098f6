"""Run all of the doctor's checks."""

from __future__ import annotations

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.doctor.cameras import check_cameras
from sim2real_ros.doctor.controllers import check_controllers
from sim2real_ros.doctor.imu import check_imu
from sim2real_ros.doctor.joints import check_joints
from sim2real_ros.doctor.survey import Diagnosis, Survey
from sim2real_ros.doctor.timing import check_timing
from sim2real_ros.doctor.unitree import check_unitree
from sim2real_ros.doctor.wiring import check_wiring
from sim2real_ros.wire.cdr import MALFORMED

_CHECKS = (
    check_wiring,
    check_controllers,
    check_timing,
    check_joints,
    check_imu,
    check_unitree,
    check_cameras,
)


def diagnose(deployment: Deployment, survey: Survey) -> Diagnosis:
    """Run every check on a survey, and return the findings with no repeats."""
    diagnosis = Diagnosis()
    for check in _CHECKS:
        try:
            check(deployment, survey, diagnosis)
        except MALFORMED as error:
            fix = "See that every node uses the same ROS distribution's message definitions."
            diagnosis.add("malformed message", f"A message cannot be read ({error}).", fix)
    diagnosis.findings = list(dict.fromkeys(diagnosis.findings))
    diagnosis.unchecked = list(dict.fromkeys(diagnosis.unchecked))
    return diagnosis

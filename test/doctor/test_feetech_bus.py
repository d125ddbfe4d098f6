"""What `check` and `doctor` say of an SO-101."""

import json
import sys

import pytest

pytest.importorskip("scservo_sdk", reason="the extra `feetech` is not installed")

from support.feetech_servos import So101
from support.protocol_robots import hardware, lenient

from sim2real_ros.doctor.feetech import diagnose_feetech
from sim2real_ros.doctor.survey import JOINT_STATE, Endpoint, Survey
from sim2real_ros.lab.checking.preflight import preflight


@pytest.fixture
def arm(tmp_path, data):
    arm = So101(tmp_path, data)
    yield arm
    arm.unplug()


def examine(arm, survey=None):
    settings = lenient(arm.settings())
    settings["robot"]["driver"]["feetech"]["reply_timeout"] = 0.3
    with arm.in_real_time():
        diagnosis = diagnose_feetech(hardware(settings), survey or Survey(seconds=0.5, started=1000.0))
    assert arm.writes == []
    # The rate measures the machine that runs the test.
    found = {finding.check: finding.problem for finding in diagnosis.findings if finding.check != "low rate"}
    return found, " ".join(diagnosis.unchecked)


def test_the_doctor_finds_nothing_on_a_healthy_arm_and_says_where_each_joint_is(arm):
    arm.position[0] = -0.5236
    found, notes = examine(arm)
    assert found == {}
    assert "shoulder_pan (servo 1) is at -30.0°, 31 °C and 5.2 V, with torque off. STS3215" in notes
    assert "wrist_roll has no calibrated ends" in notes


def test_the_doctor_names_a_wrong_servo_and_no_missing_topic(arm):
    arm.servos[3].memory[33] = 1
    found, _ = examine(arm)
    assert list(found) == ["servo bus"]
    assert "wrist_flex (servo 4) is in operating mode 1" in found["servo bus"]


def test_the_doctor_names_a_servo_whose_replies_are_damaged(arm):
    arm.damage = lambda number, reply: reply[:-1] + b"\0" if (number, len(reply)) == (2, 37) else reply
    found, _ = examine(arm)
    assert "replies of shoulder_lift (servo 2) were damaged or late" in found["lost replies"]


def test_the_doctor_leaves_the_port_to_a_running_driver(arm):
    survey = Survey(seconds=0.5)
    survey.publishers["/joint_states"] = [Endpoint("/driver", JOINT_STATE)]
    found, notes = examine(arm, survey)
    assert "servo bus" not in found
    assert "The running driver has the serial port." in notes


def test_check_warns_of_a_missing_extra_and_port_and_fails_a_bad_calibration(arm, tmp_path, monkeypatch):
    arm.unplug()
    monkeypatch.setitem(sys.modules, "scservo_sdk", None)
    found = preflight(hardware(arm.settings()), tmp_path)
    assert found.failures == []
    assert "pip install 'sim2real_ros[feetech]'" in " ".join(found.warnings)
    assert f"until the arm is plugged in as {arm.port}" in " ".join(found.warnings)

    entries = json.loads(arm.calibration.read_text())
    entries["elbow_flex"].update(range_min=0, range_max=4094)
    arm.calibration.write_text(json.dumps(entries))
    [failure] = preflight(hardware(arm.settings()), tmp_path).failures
    assert "elbow_flex: was calibrated over 6.28 rad" in failure

"""LeRobot's calibration file, and where it puts each joint's zero. Expected angles are worked by hand."""

import json
import math

import pytest
from support.feetech_servos import So101
from support.protocol_robots import hardware

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.drivers.feetech_calibration import plan_servos, read_calibration
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.archive.named_files import paths_in

ENTRY = {"id": 1, "drive_mode": 0, "homing_offset": -5, "range_min": 700, "range_max": 3300}


@pytest.fixture
def arm(tmp_path, data):
    arm = So101(tmp_path, data)
    arm.unplug()
    return arm


def recalibrate(arm, name, low, high):
    entries = json.loads(arm.calibration.read_text())
    entries[name].update(range_min=low, range_max=high)
    arm.calibration.write_text(json.dumps(entries))


def planned(settings):
    return {servo.name: servo for servo in plan_servos(hardware(settings))}


def test_zero_is_the_middle_of_the_range_the_homed_pose_or_ten_degrees_from_closed(arm):
    recalibrate(arm, "shoulder_pan", 700, 3300)
    recalibrate(arm, "gripper", 2000, 3500)
    servos = planned(arm.settings())
    assert servos["shoulder_pan"].zero == pytest.approx(2000)
    assert servos["wrist_roll"].zero == 2047
    assert servos["gripper"].zero == pytest.approx(2000 + 4096 * 10 / 360, abs=0.01)
    assert [name for name, servo in servos.items() if servo.doubt] == ["wrist_roll"]


def test_a_range_that_the_deployment_narrows_does_not_move_the_zero(arm):
    settings = arm.settings()
    before = planned(settings)
    settings["robot"]["limits"] = {"lower": -0.4, "upper": 0.9}
    assert planned(settings) == before


def test_a_reversed_gripper_is_closed_at_its_higher_reading(arm):
    recalibrate(arm, "gripper", 600, 2100)
    settings = arm.settings()
    settings["robot"]["joint_calibration"] = {"sign": {"gripper": -1}}
    assert planned(settings)["gripper"].zero == pytest.approx(2100 - 4096 * 10 / 360, abs=0.01)


def test_the_old_description_is_placed_by_its_own_ranges_with_a_doubt(arm):
    recalibrate(arm, "shoulder_lift", 800, 3200)
    settings = arm.settings()
    settings["robot"]["description"] = str(arm.description.with_name("so101_old_calib.xml"))
    servo = planned(settings)["shoulder_lift"]
    assert (2000 - servo.zero) * math.tau / 4096 == pytest.approx(-math.pi / 2)  # the middle of −190° to 10°
    assert "use so101_new_calib" in servo.doubt


@pytest.mark.parametrize(("low", "high"), [(7, 4091), (1700, 2400)])
def test_a_sweep_that_wrapped_or_was_cut_short_is_refused_unless_the_zero_is_given(arm, low, high):
    recalibrate(arm, "shoulder_lift", low, high)
    settings = arm.settings()
    with pytest.raises(InputError, match=r"follower\.json: shoulder_lift: was calibrated over .* 3\.49 rad"):
        planned(settings)
    settings["robot"]["driver"]["feetech"]["zero"] = {"shoulder_lift": 2060}
    assert planned(settings)["shoulder_lift"].zero == 2060


def test_a_sweep_a_little_short_says_how_wrong_the_zero_may_be(arm):
    recalibrate(arm, "shoulder_lift", 1000, 3145)  # 3.29 rad of 3.49
    assert "Its zero may be off by 0.10 rad." in planned(arm.settings())["shoulder_lift"].doubt


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"names": {"gripper": "left_gripper"}}, "has no servo 'left_gripper'"),
        ({"zero": {"griper": 5}}, "zero: cannot name 'griper'. Did you mean 'gripper'"),
        ({"unused": ["gripper"]}, "unused: cannot name 'gripper'"),
        ({"port": "ttyACM0"}, "port: must be a device's full path"),
        ({"calibration": "absent.json"}, "absent.json: cannot be read"),
    ],
)
def test_settings_that_do_not_fit_the_file_are_named(arm, change, words):
    settings = arm.settings()
    driver = settings["robot"]["driver"]
    (driver if "names" in change else driver["feetech"]).update(change)
    with pytest.raises(InputError, match=words):
        planned(settings)


def test_no_servo_goes_without_a_command_unless_the_deployment_says_so(arm):
    arm.calibration.write_text(
        json.dumps({**json.loads(arm.calibration.read_text()), "rail": {**ENTRY, "id": 7}})
    )
    with pytest.raises(InputError, match="unused: must list rail"):
        planned(arm.settings())


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"a": ENTRY, "b": ENTRY}, "b.id: 1 is also the id of a"),
        ({"a": {**ENTRY, "range_max": 700}}, "a.range_max: must be above range_min"),
        ({"a": {**ENTRY, "range_max": 4096}}, "a.range_max: must be at most 4095"),
        ({"a": {**ENTRY, "homing_offset": 2048}}, "a.homing_offset: must be at most 2047"),
        ({"a": {**ENTRY, "drive_mode": 1}}, "cannot tell which way"),
        ({"a": {"id": 1}}, "a.drive_mode: is required"),
        ({"motor_names": ["a"], "homing_offset": [0]}, "LeRobot's old format"),
        ([ENTRY], "must be a map, not a list"),
    ],
)
def test_a_bad_file_is_refused_with_its_field(tmp_path, content, words):
    (tmp_path / "arm.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=words):
        read_calibration(tmp_path / "arm.json")


def test_the_file_is_archived_and_a_new_calibration_voids_the_clearance(arm):
    deployment = hardware(arm.settings())
    before = fingerprint(deployment)
    recalibrate(arm, "shoulder_pan", 701, 3300)
    assert fingerprint(deployment).differences(before.parts) == ["calibration"]
    assert paths_in(deployment.settings)["robot.driver.feetech.calibration"] == arm.calibration

"""Everyday faults of the bundled arm, simulated in plain MuJoCo, through `gap` and `identify`."""

import json

import pytest
from support import faulty_arm

from sim2real_ros.cli import main


@pytest.fixture
def gap(tmp_path, capsys):
    def run(fault, seconds=6, flags=()):
        log = faulty_arm.write_log(tmp_path / "log.csv", fault, seconds)
        code = main(["gap", log, "example:arm", "--json", *flags])
        result = json.loads(capsys.readouterr().out)
        assert code == 1 if fault in ("swapped", "reversed") else code in (0, 1)
        assert all(cause["remedy"] for cause in result["causes"])
        assert not any("remedy" in candidate for candidate in result["candidates"])
        return result

    return run


def named(result):
    return {cause["mechanism"] for cause in result["causes"]}


def test_a_sound_arm_is_explained_and_has_no_cause(gap):
    result = gap(None)
    assert result["diagnosis"] == "explained"
    assert result["causes"] == []
    assert result["data_faults"] == []


def test_a_payload_that_is_picked_up_halfway_is_weighed_and_timed(gap):
    (cause,) = gap("payload")["causes"]
    assert cause["mechanism"] == "payload_change"
    assert cause["value"] == pytest.approx(faulty_arm.PAYLOAD, rel=0.15)
    assert cause["time"] == pytest.approx(3.0, abs=0.3)


def test_a_payload_that_is_picked_up_halfway_determines_no_false_value(tmp_path, capsys):
    log = faulty_arm.write_log(tmp_path / "log.csv", "payload")
    main(["identify", log, "--deployment", "example:arm", "--json"])
    result = json.loads(capsys.readouterr().out)
    for joint, damping in zip(faulty_arm.JOINTS, (0.4, 0.4, 0.3, 0.1, 0.1, 0.05), strict=True):
        truth = {"gain": 1.0, "viscous_damping": damping}
        for name, estimate in result["joints"][joint].items():
            if estimate["identifiable"] and estimate["changed"]:
                assert estimate["low"] <= truth.get(name, 0.0) <= estimate["high"], (joint, name)
    forearm = result["bodies"]["forearm_link"]["mass"]
    assert not forearm["identifiable"] or forearm["low"] <= 1.3 <= forearm["high"]


def test_a_reversed_axis_is_a_sign_and_not_an_encoder_bias(gap):
    result = gap("reversed")
    assert [(cause["mechanism"], cause["joint"]) for cause in result["causes"]] == [("sign", "elbow")]
    assert [fault["kind"] for fault in result["data_faults"]] == ["sign"]


def test_a_servos_integrator_is_not_a_gain_or_a_negative_delay(gap):
    result = gap("integrator")
    assert named(result) == {"integral_gain"}
    for cause in result["causes"]:
        truth = faulty_arm.INTEGRAL_GAIN[faulty_arm.JOINTS.index(cause["joint"])]
        assert cause["value"] == pytest.approx(truth, rel=0.15)


def test_gravity_compensation_is_not_a_gain(gap):
    result = gap("compensated")
    assert named(result) == {"gravity_compensation"}
    assert result["causes"][0]["value"] == pytest.approx(1.0, abs=0.1)


def test_a_longer_link_is_not_a_centre_of_mass_without_a_rival(gap):
    result = gap("longer")
    assert result["causes"] or result["diagnosis"] != "explained"
    for cause in result["causes"]:
        assert "link_length" in (cause["mechanism"], *cause["rivals"])


def test_a_cables_spring_is_named_and_measured(gap):
    (cause,) = gap("spring")["causes"]
    assert (cause["mechanism"], cause["joint"]) == ("spring", "elbow")
    assert cause["value"] == pytest.approx(faulty_arm.SPRING, rel=0.15)


def test_two_swapped_joints_are_both_named_and_fail_whatever_the_figures(gap):
    loose = ("end_effector_rmse=10", "final_positioning=10", "timing_difference=null")
    (cause,) = gap("swapped", flags=[f"--target={target}" for target in loose])["causes"]
    assert cause["mechanism"] == "swap"
    assert {cause["joint"], cause["other_joint"]} == {"wrist_yaw", "wrist_roll"}


def test_an_unrecorded_push_is_a_contact_and_is_timed(gap):
    (cause,) = gap("contact", seconds=12)["causes"]
    assert cause["mechanism"] == "contact"
    assert 5.5 <= cause["time"] <= 7.5

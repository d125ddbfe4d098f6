import dataclasses

import numpy as np
import pytest
from support.injected_faults import JOINTS, Rig, planted, real, sysid, with_columns, xl330

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.identify.bench import Drive
from sim2real_ros.lab.identify.fit import identify
from sim2real_ros.lab.identify.mechanisms import COMMON
from sim2real_ros.logs.recording import Series
from sim2real_ros.robot.calibration import inertia_matrix
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.robot.quantities import PerJoint


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


def test_planted_parameters_are_measured_and_covered():
    result = planted.parameters(count=10, first_seed=0)
    assert result["met"], result


def test_eight_faults_in_one_joint_are_told_apart(rig):
    truth = {"delay": 0.012, "lag": 0.02, "gain": 0.85, "coulomb_friction": 0.3, "viscous_damping": 0.5}
    truth |= {"armature": 0.04, "backlash": 0.01, "encoder_bias": 0.03}
    result = identify([rig.log(1, noise=1e-4, **truth)], rig.robot, rig.drive)
    found = result.joints["elbow"]
    assert {name: found[name].value for name in truth} == pytest.approx(truth, rel=0.1)
    assert sum(found[name].low <= value <= found[name].high for name, value in truth.items()) >= 7  # at 95%
    assert result.validation.twin_rmse < 0.03 * result.validation.stock_rmse


def test_a_slow_motion_leaves_armature_open_and_names_a_chirp(rig):
    slow = 0.5 + 0.3 * np.sin(0.3 * np.arange(1000) * 0.02)[:, None] * np.ones(2)
    found = identify([rig.log(commands=slow, armature=0.03).between(6, 20)], rig.robot, rig.drive).joints[
        "shoulder"
    ]["armature"]
    assert not found.identifiable and "chirp" in found.advice and found.low <= 0.03 <= found.high


def test_nothing_is_known_of_a_joint_that_never_moves(rig):
    result = identify([rig.log(commands=np.zeros((300, 2)))], rig.robot, rig.drive)
    assert not [name for name in COMMON if result.joints["elbow"][name].identifiable]
    assert result.calibration.joints["elbow"].intervals == {}


def test_held_out_data_has_no_say_in_the_fit(rig):
    log = rig.log(delay=0.02)
    position = log.series("shoulder", "position")
    spoilt = with_columns(log, {"shoulder.position": position.values + 0.1 * (position.time > 5.1)})
    first, second = (identify([each], rig.robot, rig.drive, holdout=0.5) for each in (log, spoilt))
    assert first.calibration.joints == second.calibration.joints
    assert first.validation.twin["shoulder"] < 0.002 < 0.09 < second.validation.twin["shoulder"]


def test_uneven_stamps_repeats_a_hole_and_an_epoch_clock_are_ordinary(rig):
    log = rig.log(1, delay=0.015)
    columns = {}
    for name, series in log.columns.items():
        keep = np.arange(len(series))
        if name.endswith("position"):
            keep = np.sort(rig.random.choice(keep, len(keep)))  # drops a third, and repeats others
            keep = keep[(series.time[keep] < 4) | (series.time[keep] > 5)]
        columns[name] = Series(series.time[keep] + 1.7e9, series.values[keep])
    result = identify([dataclasses.replace(log, columns=columns)], rig.robot, rig.drive)
    assert result.joints["elbow"]["delay"].value == pytest.approx(0.015, abs=1e-3)
    assert result.validation.twin_rmse < 0.3 * result.validation.stock_rmse


def test_an_encoder_that_wraps_reads_as_one_that_does_not(rig):
    rig.path.write_text(rig.arm.mjcf().replace('range="-3 3"', ""))
    log = rig.log(1, commands=rig.commands + np.array([0, 2.6]), delay=0.015)
    names = ("elbow.position", "elbow.command")
    wrapped = {
        n: Series(log.columns[n].time, (log.columns[n].values + np.pi) % (2 * np.pi) - np.pi) for n in names
    }
    assert wrapped["elbow.position"].values.min() < -3
    result = identify([with_columns(log, wrapped)], load_robot(rig.path), rig.drive)
    assert result.joints["elbow"]["delay"].value == pytest.approx(0.015, abs=1e-3)


def test_a_heavier_link_keeps_a_physical_inertia(rig):
    mass = rig.arm.values["mass"][1] + 0.5
    link = identify([rig.log(1, mass=mass)], rig.robot, rig.drive).calibration.bodies["link2"]
    small, middle, large = np.linalg.eigvalsh(inertia_matrix(link.inertia))
    assert link.mass == pytest.approx(mass, rel=0.02) and small > 0 and large <= small + middle


def test_noise_and_quantization_go_into_the_calibration(rig):
    twin = identify([rig.log(noise=1e-3)], rig.robot, rig.drive).calibration.joints["elbow"]
    assert twin.quantization == pytest.approx(2 * np.pi / 2**14, rel=1e-3)
    assert twin.position_noise == pytest.approx(1e-3, rel=0.15)


def test_a_late_command_clock_is_pointed_out(rig):
    log = rig.log()
    late = {
        f"{j}.command": Series(s.time + 0.015, s.values) for j in JOINTS for s in [log.series(j, "command")]
    }
    result = identify([with_columns(log, late)], rig.robot, rig.drive)
    assert "respond before they are commanded" in " ".join(result.notes)
    assert result.joints["elbow"]["delay"].value == 0


def test_torques_alone_give_friction(rig):
    arm = rig.arm.changed(0, coulomb_friction=0.6, viscous_damping=0.5)
    smooth = (
        0.5
        + 0.4 * np.sin(np.arange(5000)[:, None] * 0.002 * [2.0, 3.1])
        + 0.1 * np.sin(np.arange(5000)[:, None] * 0.016)
    )
    positions, torques = arm.run(smooth, 0.002, 0.005)
    columns = {
        f"{j}.{c}": x[:, k].copy()
        for k, j in enumerate(JOINTS)
        for c, x in (("position", positions), ("effort", torques))
    }
    log = with_columns(rig.log(), columns)
    found = identify(
        [dataclasses.replace(log, columns={n: log.columns[n] for n in columns})], rig.robot
    ).joints["shoulder"]
    assert (found["coulomb_friction"].value, found["viscous_damping"].value) == pytest.approx(
        (0.6, 0.5), rel=0.1
    )
    assert not found["delay"].identifiable


def test_degrees_are_refused(rig):
    log = rig.log()
    with pytest.raises(InputError, match=r"elbow\.position: runs from .* radians"):
        identify(
            [with_columns(log, {"elbow.position": np.degrees(log.series("elbow", "position").values)})],
            rig.robot,
            rig.drive,
        )


def test_a_real_go2_leg_is_within_20_mrad_and_its_stop_is_found(data):
    result = identify(
        [real.go2_log(data, "RR_")], load_robot(data / "robots/go2_mujoco/go2.xml"), holdout=0.5
    )
    calf = result.joints["RR_calf_joint"]
    assert result.validation.twin_rmse <= 0.02 < result.validation.stock_rmse
    assert calf["upper_stop"].changed and 0.015 <= calf["armature"].value <= 0.025  # its authors' range


@pytest.mark.long
def test_the_real_xl330_is_no_worse_than_bam(data):
    assert xl330.xl330(data, gains=[400])["met"]


def test_the_error_is_no_worse_than_that_of_mujoco_sysid():
    pytest.importorskip("mujoco.sysid", reason="needs the sysid extra of mujoco")
    result = sysid.planted_arm(seconds=10)
    assert result["error"] <= result["sysid_error"]


def test_a_bias_that_the_fit_took_for_a_turned_centre_of_mass_is_not_called_determined(tmp_path):
    case = planted.draw_case(20087, "encoder_bias", tmp_path)
    result = identify([case.log], case.robot, case.drive)
    bias = result.joints["elbow"]["encoder_bias"]
    centre = result.bodies["link2"]["center_of_mass_x"]
    assert centre.changed
    assert bias.low <= case.truth.values["encoder_bias"][1] <= bias.high
    assert centre.low <= 0 <= centre.high
    assert (bias.identifiable, centre.identifiable) == (False, False)


@pytest.mark.parametrize("seed", [0, 3])
def test_a_payload_on_weak_motors_is_not_taken_for_weaker_motors_or_a_lighter_arm(tmp_path, seed):
    random = np.random.default_rng(seed)
    arm = planted.Arm.drawn(random)
    mass = arm.values["mass"][1] + 0.5
    truth = arm.changed(0, gain=0.85, coulomb_friction=0.5, delay=0.01)
    truth = truth.changed(1, gain=0.8, coulomb_friction=0.3, delay=0.01, mass=mass)
    commands = planted.multisine(random, 10, 0.02)
    log = planted.record(truth, commands, random, sample_period=0.005, noise=3e-4, memory=0.0, bits=14)
    (tmp_path / "arm.xml").write_text(arm.mjcf())
    drive = Drive(PerJoint(arm.values["kp"][0]), PerJoint(arm.values["kd"][0]))
    result = identify([log], load_robot(tmp_path / "arm.xml"), drive)
    found = [*(result.joints[joint]["gain"].value for joint in JOINTS), result.bodies["link2"]["mass"].value]
    assert found == pytest.approx([0.85, 0.8, mass], rel=0.1)
    assert "only the ratios" in " ".join(result.notes)

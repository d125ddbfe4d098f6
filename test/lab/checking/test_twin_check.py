"""A calibration holds only for the gains and the model that it was fitted with."""

import dataclasses
import json
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from support.feetech_servos import JOINTS, START
from support.injected_faults import Rig, real, write_csv
from support.policies import linear

from sim2real_ros.cli import main
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.lab.checking.preflight import preflight
from sim2real_ros.lab.checking.twin_check import twin_problems
from sim2real_ros.lab.identify.bench import make_bench
from sim2real_ros.lab.identify.export import export_model
from sim2real_ros.lab.identify.fit import identify
from sim2real_ros.lab.identify.provenance import logged_gains, with_provenance
from sim2real_ros.lab.randomize.exports import TRAINERS, export
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.lab.randomize.twin_values import TwinValues
from sim2real_ros.logs import load_map, read_recording
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.calibration import BodyTwin, Calibration, JointTwin, save_calibration
from sim2real_ros.robot.fitted_model import read_mark
from sim2real_ros.robot.fitted_with import FittedGains
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.sim.calibration_match import deployed_gains

URDF = ARM.with_name("arm.urdf").read_text()


class Arm:
    """The bundled arm, with a calibration that records it and its gains."""

    def __init__(self, folder, gain=0.9, **record):
        self.folder = folder
        self.twin = folder / "twin.yaml"
        arm = load_deployment(ARM)
        joints = dict.fromkeys(arm.joints, JointTwin(gain=gain))
        twin = Calibration(1, joints, {"wrist_1_link": BodyTwin(mass=1.0)})
        twin = with_provenance(twin, arm.robot, arm.joints, deployed_gains(arm))
        fitted = dataclasses.replace(twin.fitted_with, **record)
        save_calibration(dataclasses.replace(twin, fitted_with=fitted), self.twin)

    def deploy(self, urdf=URDF, old="", new=""):
        (self.folder / "moved.urdf").write_bytes(urdf.encode())
        text = ARM.read_text().replace("arm.urdf", "moved.urdf").replace(old, new)
        text = text.replace("policy.onnx", str(ARM.with_name("policy.onnx")))
        file = self.folder / "arm.yaml"
        file.write_text(f"{text}  calibration: twin.yaml\n")
        return file

    def problems(self, *changes, **named):
        return twin_problems(load_deployment(self.deploy(*changes, **named)))


def test_a_copy_with_another_name_comments_and_line_endings_is_the_same_model(tmp_path):
    copy = URDF.replace("<link", "<!-- a remark -->\n<link").replace("\n", "\r\n")
    assert Arm(tmp_path).problems(copy) == ([], [])


@pytest.mark.parametrize(
    ("path", "key", "change"),
    [
        ("link[@name='wrist_1_link']/inertial/mass", "value", lambda text: f"{1.02 * float(text)}"),
        ("link[@name='wrist_3_link']/inertial/origin", "xyz", lambda text: "0.01 0 0.03"),
        ("link[@name='wrist_3_link']/inertial/inertia", "izz", lambda text: f"{0.9 * float(text)}"),
        ("joint[@name='elbow']/origin", "xyz", lambda text: "0 0 0.5"),
        ("joint[@name='elbow']/axis", "xyz", lambda text: "0 -1 0"),
        ("joint[@name='elbow']/dynamics", "damping", lambda text: "7"),
    ],
)
def test_a_change_of_physics_is_another_model(tmp_path, path, key, change):
    root = ElementTree.fromstring(URDF)
    element = root.find(path)
    element.set(key, change(element.get(key)))
    (failure,), _ = Arm(tmp_path).problems(ElementTree.tostring(root, encoding="unicode"))
    assert "twin.yaml was fitted on arm.urdf" in failure
    assert "moved.urdf has other physics" in failure


@pytest.mark.parametrize(
    ("command", "status"), [("check", 1), ("rollout", 2), ("randomize", 2), ("stress", 2)]
)
def test_no_command_uses_a_calibration_with_other_gains(tmp_path, capsys, command, status):
    file = Arm(tmp_path).deploy(old="kp: [200, 300, 200", new="kp: [200, 300, 150")
    home = [] if command == "rollout" else ["--home", str(tmp_path)]
    assert main([command, str(file), *home]) == status
    said = " ".join("".join(capsys.readouterr()).split())
    assert "twin.yaml was fitted with kp 200 and kd 15 at elbow, which here has kp 150 and kd 15" in said
    assert "fit again with these" in said


def test_other_gains_may_be_allowed_only_for_a_drive_that_applies_what_it_is_sent(tmp_path):
    softer = {"old": "kd: [18", "new": "kd: [9"}
    assert Arm(tmp_path, any_gains=True).problems(**softer) == ([], [])
    (failure,), _ = Arm(tmp_path, gain=0.02, any_gains=True).problems(**softer)
    assert "Its gain of 0.02 there is relative to the old gains" in failure


def test_a_calibration_that_records_nothing_passes_with_a_warning(tmp_path):
    arm = Arm(tmp_path)
    arm.twin.write_text("{version: 1, joints: {elbow: {gain: 0.02}}}")
    failures, (warning,) = arm.problems()
    assert not failures
    assert "cannot be checked" in warning
    assert "turns the kp of elbow from 200 into 4" in warning


@pytest.mark.parametrize(
    ("frame", "load", "warned"),
    [("wrist_1_link", 0.5, True), ("wrist_1_link", 2, False), ("tool", 0.5, False)],
)
def test_a_payload_that_the_fit_took_into_its_link_is_warned_of(tmp_path, frame, load, warned):
    failures, warnings = Arm(tmp_path).problems(
        old="simulation:", new=f"simulation:\n  payloads: {{{frame}: {load}}}"
    )
    assert not failures
    assert ["counts twice" in warning for warning in warnings] == [True] * warned


def test_a_check_for_hardware_warns_of_a_calibration_that_the_drill_would_refuse(tmp_path):
    arm = Arm(tmp_path)
    file = arm.deploy(old="kp: [200, 300, 200", new="kp: [200, 300, 150")

    def said():
        found = preflight(load_deployment(file, backend="hardware"), tmp_path)
        assert not any("twin.yaml" in failure for failure in found.failures)
        return " ".join(found.warnings)

    assert "twin.yaml was fitted with kp 200" in said()
    arm.twin.unlink()
    assert "twin.yaml" in said()


def test_a_blend_and_a_limp_ending_are_not_gains_of_the_fit():
    time = np.arange(1000.0)
    kp = np.concatenate([np.linspace(1, 40, 20), np.full(280, 40.0), np.zeros(700)])
    channels = {"position": 0 * time, "command": 0 * time, "kp": kp, "kd": np.where(kp > 0, 1.0, 5.0)}
    log = Recording(Path("log"), "csv", {f"elbow.{name}": Series(time, v) for name, v in channels.items()})
    bench = make_bench(load_deployment(ARM).robot, [log])
    assert logged_gains(bench, [log]) == {"elbow": FittedGains((40, 40), (1, 1))}


def test_gap_and_identify_refuse_a_calibration_from_other_gains(tmp_path, capsys):
    rig = Rig(tmp_path, seconds=3)
    log = write_csv(rig.log(gain=0.8), tmp_path / "log.csv")
    twin = str(tmp_path / "twin.yaml")
    assert main(["identify", log, *rig.flags, "--only", "gain", "-o", twin]) == 0
    for command in ("gap", "identify"):
        assert main([command, log, *rig.flags, "--kp", "7", "--calibration", twin]) == 2
        assert f"was fitted with kp {rig.kp:.4g}" in capsys.readouterr().err


@pytest.fixture(scope="module")
def so101(data):
    """A fit of the real arm, with the gains of its model, since the log has none."""
    log = read_recording(data / "logs/so101_sage/multisine", load_map(real.MAPS / "so101.yaml"))
    robot = load_robot(data / "robots/so101/so101_new_calib.xml")
    return identify([log.between(log.start, log.start + 6)], robot, only=["gain", "delay"])


def check_so101(folder, capsys, description, gains=None, **simulation):
    policy = {"model": str(linear(folder / "policy.onnx", np.zeros((6, 6)), np.zeros(6))), "period": 0.02}
    policy |= {"joints": JOINTS, "default_pose": START.tolist(), "observations": ["joint_pos_rel"]}
    bus = {"port": str(folder / "no-port"), "calibration": "follower.json"}  # a simulation reads neither
    settings = {
        "version": 2,
        "name": "so101",
        "robot": {"description": str(description), "driver": {"profile": "so101", "feetech": bus}},
        "policy": {**policy, "action": {"type": "position", "scale": 1}, **(gains or {})},
        "safety": {"safe_state": "hold", "collisions": False},
        "simulation": simulation,
    }
    (folder / "follower.json").write_text("{}")
    (folder / "so101.yaml").write_text(json.dumps(settings))
    status = main(["check", str(folder / "so101.yaml"), "--home", str(folder), "--json"])
    printed = capsys.readouterr()
    assert status != 2, printed.err
    return status, json.loads(printed.out)


def test_the_real_so101s_twin_is_refused_with_the_profiles_kp(so101, tmp_path, capsys):
    assert so101.calibration.joints["shoulder_lift"].gain < 0.1  # of 998, so at 17.8 the arm would collapse
    save_calibration(so101.calibration, tmp_path / "twin.yaml")
    status, found = check_so101(tmp_path, capsys, so101.bench.robot.path, calibration="twin.yaml")
    (failure,) = found["failures"]
    assert status == 1
    assert "kp 998.2 and kd 2.731 at shoulder_pan, which here has kp 17.8 and kd 0.1" in failure
    assert "any_gains" not in failure


def test_a_fitted_copy_of_a_model_is_held_to_its_gains_too(so101, tmp_path, capsys):
    copy = tmp_path / "fitted.xml"
    assert "delay" in export_model(so101, copy)
    status, found = check_so101(tmp_path, capsys, copy)
    assert status == 1
    assert "fitted.xml was fitted with kp 998.2" in found["failures"][0]
    delivered = {joint: twin.gain * so101.gains[joint] for joint, twin in so101.calibration.joints.items()}
    gains = {
        name: {joint: pair[k] for joint, pair in delivered.items()} for k, name in enumerate(("kp", "kd"))
    }
    _, found = check_so101(tmp_path, capsys, copy, gains)
    assert not [text for text in found["failures"] if "fitted" in text]
    assert [text for text in found["warnings"] if "a fitted copy that lacks the twin's delay" in text]


def test_an_export_names_the_mechanisms_that_it_leaves_out(so101, tmp_path):
    elbow = JointTwin(integral_gain=1.0, gravity_compensation=1.0, spring=1.0, cogging=1.0, gear_ratio=2.0)
    new = ["integral_gain", "gravity_compensation", "spring", "cogging", "gear_ratio", "base_tilt"]
    twin = Calibration(1, {"elbow": dataclasses.replace(elbow, cogging_cycles=9.0)}, base_tilt=(0.1, 0.0))
    arm = load_deployment(ARM)
    result = dataclasses.replace(
        so101, bench=dataclasses.replace(so101.bench, robot=arm.robot), calibration=twin
    )
    assert export_model(result, tmp_path / "fitted.urdf") == new
    assert read_mark(load_robot(tmp_path / "fitted.urdf")).left_out == tuple(new)
    assert mujoco.MjModel.from_xml_path(str(tmp_path / "fitted.urdf")).njnt == 6
    save_calibration(twin, tmp_path / "twin.yaml")
    ranges = derive_ranges(arm, tmp_path / "twin.yaml")
    for trainer in TRAINERS:
        assert set(new) <= set(export(ranges, TwinValues(arm, ranges), trainer).left_out)

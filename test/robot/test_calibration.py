import pytest

from sim2real_ros.examples import example_path
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.calibration import (
    BodyTwin,
    Calibration,
    ContactTwin,
    JointTwin,
    load_calibration,
    save_calibration,
)
from sim2real_ros.robot.loading import load_robot


def test_a_saved_calibration_reads_back_the_same(tmp_path):
    knee = JointTwin(delay=1e-5, coulomb_friction=0.0, encoder_in_loop=False, intervals={"delay": (0.0, 0.1)})
    shin = BodyTwin(2.0, (0.0, 0.1, 0.2), (1.0, 1.0, 1.0, 0.1, 0.0, 0.0))
    twin = Calibration(1, {"no": knee, "hip": JointTwin()}, {"shin": shin}, ContactTwin(0.4), notes=("a: b",))
    save_calibration(twin, tmp_path / "twin.yaml")
    assert load_calibration(tmp_path / "twin.yaml") == twin


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{version: 2, wings: 2}", "is 2, and this release reads version 1. Upgrade"),
        ("{joints: {}}", "version: is required"),
        ("{version: 1, joints: {elbow: {dealy: 1}}}", "Did you mean 'delay'"),
        ("{version: 1, joints: {elbow: {delay: 20}}}", "joints.elbow.delay: must be at most 1"),
        ("{version: 1, joints: {elbow: {gain: .nan}}}", "must be finite"),
        ("{version: 1, joints: {elbow: {upper_stop: 1}}}", "stop_stiffness: is required"),
        ("{version: 1, joints: {elbow: {intervals: {gain: [2, 1]}}}}", "low end 2 is above"),
        ("{version: 1, joints: {elbo: {}}}", "has no joint 'elbo'"),
        ("{version: 1, bodies: {wing: {mass: 1}}}", "has no link 'wing'"),
        ("{version: 1, bodies: {tool: {inertia: [1, 1, 3, 0, 0, 0]}}}", "no real body"),
    ],
)
def test_a_wrong_calibration_is_refused_with_its_place(tmp_path, text, message):
    (tmp_path / "twin.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_calibration(tmp_path / "twin.yaml", load_robot(example_path("example:arm").parent / "arm.urdf"))

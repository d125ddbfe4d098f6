"""The deployment file: what is refused, and what does and does not void a clearance."""

import shutil

import pytest
import yaml

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.inputs.errors import InputError

TEXT = ARM.read_text()
MARK = fingerprint(load_deployment(ARM))


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(ARM.parent, tmp_path / "bras é 腕") / ARM.name


def edited(old, new):
    assert old in TEXT
    return load_deployment(ARM, text=TEXT.replace(old, new, 1))


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        yaml.safe_dump(yaml.safe_load(TEXT), sort_keys=True).encode(),
        TEXT.replace("period: 0.02", "period: 2e-2").replace("kp: [200,", "kp: [200.0,").encode(),
        (TEXT + "runtime: {scheduling: {policy: {cpus: [0]}}}\n").encode(),
        (TEXT + "topics: {extra: {wrench: geometry_msgs/msg/WrenchStamped}}\n").encode(),
        TEXT.replace("gates:\n", "gates:\n  runs: 5\n").encode(),
    ],
    ids=["windows", "utf-16", "order", "numbers", "scheduling", "extra topic", "a default"],
)
def test_another_spelling_in_another_folder_keeps_the_fingerprint(copy, content):
    copy.write_bytes(content)
    assert fingerprint(load_deployment(copy)) == MARK


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ("version: 2", "version: 1", "version"),
        ("scale: 16", "scale: 17", "contract"),
        ("[shoulder_pan, shoulder_lift,", "[shoulder_lift, shoulder_pan,", "contract"),
        ("trip: 80", "trip: 81", "limits"),
        ("robot:\n", "robot:\n  limits: {effort: {elbow: 45}}\n", "limits"),
        ("robot:\n", "robot:\n  serial: B\n", "robot"),
        ("robot:\n", "robot:\n  imu: {rpy: [0, 0, 1]}\n", "calibration"),
        ("resistance: 1.2", "resistance: 1.3", "calibration"),
        ("gates:\n", "gates:\n  runs: 1\n", "gates"),
        ("gates:\n", "topics: {joint_states: other}\ngates:\n", "topics"),
    ],
)
def test_a_changed_value_changes_its_part_of_the_fingerprint(old, new, part):
    mark = fingerprint(edited(old, new))
    assert part in mark.differences(MARK.parts)
    assert (mark.value != MARK.value, mark.portable != MARK.portable) == (True, True)


def test_the_files_count_by_their_content(copy):
    policy = copy.with_name("policy.onnx")
    robot = copy.with_name("arm.urdf")
    policy.write_bytes(policy.read_bytes() + b"\x32\x01x")  # the model's doc_string
    robot.write_text(robot.read_text() + "<!-- a comment -->")
    assert fingerprint(load_deployment(copy)).differences(MARK.parts) == ["policy"]
    robot.write_text(robot.read_text().replace('effort="50"', 'effort="55"'))
    assert fingerprint(load_deployment(copy)).differences(MARK.parts) == ["limits", "policy"]


def test_clearance_is_for_one_back_end_and_a_drill_for_all():
    mark = fingerprint(load_deployment(ARM, backend="gazebo"))
    assert (mark.differences(MARK.parts), mark.portable) == (["backend"], MARK.portable)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version: 2", "version: 3", "version: is 3, and this release reads versions 1 to 2"),
        ("version: 2", "version: 0", "version: is 0, and this release reads versions 1 to 2"),
        ("name: arm", "name: ../arm", "name: names a folder"),
        ("safe_state:", "safe_stat:", "safety.safe_stat: unknown key. Did you mean 'safe_state'"),
        ("  safe_state: hold\n", "", "safety.safe_state: is required"),
        ("period: 0.02", "period: 0,02", "policy.period: must be a number, not '0,02'"),
        ("period: 0.02", "period: .nan", "policy.period: must be finite"),
        ("kp: [200, 300,", "kp: [300,", "policy.kp: .*5"),
        ("kd: [18,", "kd: [-18,", "policy.kd: must be at least 0"),
        ("elbow,", "elbo,", "policy.joints.*Did you mean 'elbow'"),
        ("elbow,", "shoulder_pan,", "policy.joints.*shoulder_pan"),
        ("- joint_pos_rel", "- joint_pos_rl", r"policy.observations\[0\].*Did you mean 'joint_pos_rel'"),
        ("model: policy.onnx", "model: absent.onnx", "policy.model: .*does not exist"),
        ("min: 20, max: 28", "min: 28, max: 20", "safety.voltage"),
        ("tethered: {scale: 0.6,", "tethered: {scale: 1.6,", "safety.envelopes.tethered"),
        ("type: reach, frame: tool", "type: velocity", "gates.task: a velocity task needs"),
        ("gates:\n", "gates:\n  runs: 0\n", "gates.runs: must be at least 1"),
    ],
)
def test_a_mistake_is_refused_with_its_file_field_and_cause(old, new, message):
    with pytest.raises(InputError, match=rf"deployment\.yaml: {message}"):
        edited(old, new)

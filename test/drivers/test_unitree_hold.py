"""From a `deploy_real` file of unitree_rl_gym to the bytes that the waist and arms get."""

import numpy as np
import pytest
import yaml
from support.policies import linear
from support.protocol_robots import LowCmdTap, hardware
from support.trainers import run_import
from support.unitree_skeletons import skeleton, skeleton_settings, write_skeleton

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.command import KP

ARMS = slice(12, 29)
TARGET = np.linspace(-0.4, 0.4, 17)
STIFFNESS = 20.0 + 10 * np.arange(17)
DAMPING = 1 + np.arange(17) / 8
HANGING = 1.0  # rad, where every motor stands
HOLDING = np.array([np.ones(17), TARGET, STIFFNESS, DAMPING])
DAMPED = np.array([np.ones(17), np.zeros(17), np.full(17, 8)])
WAIST = {"position": 0, "kp": 300, "kd": 3}


def import_real_file(folder, description, *flags, legs=range(12), arms=range(12, 29), **changed):
    """Returns the exit code."""
    size = len(legs)
    file = {
        "control_dt": 0.02,
        "msg_type": "hg",
        "leg_joint2motor_idx": list(legs),
        "kps": [100 + joint for joint in range(size)],
        "kds": 2,
        "default_angles": 0,
        "arm_waist_joint2motor_idx": list(arms),
        "arm_waist_kps": STIFFNESS[: len(arms)].tolist(),
        "arm_waist_kds": DAMPING[: len(arms)].tolist(),
        "arm_waist_target": TARGET[: len(arms)].tolist(),
        **dict.fromkeys(("ang_vel_scale", "dof_pos_scale", "dof_vel_scale", "action_scale", "cmd_scale"), 1),
        "num_actions": size,
        "num_obs": 9 + 3 * size,
    }
    (folder / "real.yaml").write_text(yaml.safe_dump(file | changed))
    model = linear(folder / "legs.onnx", np.zeros((9 + 3 * size, size)))
    return run_import(folder / "real.yaml", description, folder / "out", "--policy", model, *flags)


class Run(LowCmdTap):
    def __init__(self, deployment):
        super().__init__(deployment, HANGING)
        self.limits = deployment.limits
        self.request = deployment.new_runner(deployment.new_assembler().state).actions.rest

    def drive(self, seconds, run=1):
        for _ in range(round(seconds / 0.05)):
            self.bridge.command(run, self.request)
            self.advance(0.05)

    def arms(self, *fields, index=-1):
        return self.motors(*fields, index=index)[:, ARMS]


def imported(folder):
    return load_deployment(folder / "out/deployment.yaml", backend="hardware")


@pytest.fixture(scope="module")
def g1(tmp_path_factory):
    folder = tmp_path_factory.mktemp("g1")
    assert import_real_file(folder, write_skeleton(folder, "g1 legs", "g1")[0]) == 0
    return imported(folder)


def test_the_import_says_that_the_driver_holds_the_waist_and_arms(data, tmp_path, capsys):
    assert import_real_file(tmp_path, data / "robots/unitree_rl_gym/g1_12dof.xml") == 0
    assert "note: 17 motors of the waist and arms are not among" in "".join(capsys.readouterr())
    run = Run(imported(tmp_path))
    run.drive(2.1)
    assert run.arms("mode", "q", "kp", "kd") == pytest.approx(HOLDING)


def test_they_hear_nothing_before_a_run_and_then_go_from_where_they_hang_to_their_target(g1):
    run = Run(g1)
    assert run.sent == []
    run.drive(1.0)
    assert run.arms("q", "kp", index=0) == pytest.approx(np.array([np.full(17, HANGING), STIFFNESS]))
    assert run.arms("q")[0] == pytest.approx((HANGING + TARGET) / 2, abs=1e-6)
    run.drive(1.0)
    assert run.arms("mode", "q", "kp", "kd") == pytest.approx(HOLDING, abs=1e-6)
    assert not run.arms("dq", "tau").any()
    targets = [run.arms("q", index=index)[0, 0] for index in range(len(run.sent))]
    assert np.abs(np.diff(targets)).max() < 1.5 * 1.4 / 2 * 0.05  # a smoothstep's peak, for 1.4 rad in 2 s


def test_on_a_stop_they_fade_with_the_legs_and_then_damp(g1):
    run = Run(g1)
    run.drive(2.1)
    fading = run.request.copy()
    fading[KP] /= 4
    run.bridge.command(1, fading)
    assert run.arms("q", "kp", "kd") == pytest.approx(np.array([TARGET, STIFFNESS / 4, 6 + DAMPING / 4]))
    run.bridge.command(1, run.limits.safe_command(np.zeros(12)))
    assert run.arms("mode", "kp", "kd") == pytest.approx(DAMPED)


def test_under_the_deadman_they_damp_and_the_next_run_starts_from_where_they_sank(g1):
    run = Run(g1)
    run.drive(2.1)
    run.position[:] = -0.7
    run.advance(0.2)
    assert run.arms("mode", "kp", "kd") == pytest.approx(DAMPED)
    run.bridge.command(2, run.request)
    assert run.arms("q", "kp") == pytest.approx(np.array([np.full(17, -0.7), STIFFNESS]))


def test_a_backstop_that_takes_over_damps_them(g1):
    run = Run(g1)
    run.bridge.take_over(np.zeros(len(run.request[0])))
    assert run.arms("mode", "kp", "kd") == pytest.approx(DAMPED)


def test_they_damp_until_their_positions_are_known(g1):
    run = Run(g1)
    run.position[20] = np.nan
    run.advance(0.02)
    run.drive(0.1)
    assert run.arms("mode", "kp", "kd") == pytest.approx(DAMPED)
    assert np.isfinite(run.arms("q")).all()


@pytest.mark.parametrize(
    ("kind", "ordered", "supervised"),
    [("g1 of 23", 0, 23), ("g1 of 23", 23, 23), ("g1", 0, 29), ("g1", 12, 29), ("r1 legs", 12, 12)],
)
def test_every_motor_of_the_file_holds_whichever_of_them_are_described(tmp_path, kind, ordered, supervised):
    description, joints = write_skeleton(tmp_path, kind)
    flags = ["--joint-order", ",".join(joints[:ordered])] if ordered else []
    assert import_real_file(tmp_path, description, *flags) == 0
    settings = yaml.safe_load((tmp_path / "out/deployment.yaml").read_text())
    settings["robot"].setdefault("driver", "unitree_hg")
    deployment = hardware(settings, tmp_path / "out/deployment.yaml")
    assert len(deployment.joints) == supervised
    run = Run(deployment)
    run.drive(2.1)
    assert run.arms("mode", "q", "kp", "kd") == pytest.approx(HOLDING, abs=1e-6)
    assert run.motors("kp")[0, :12].tolist() == list(range(100, 112))


def test_an_h1s_file_reaches_its_scattered_motors_in_their_modes(tmp_path):
    legs = [7, 3, 4, 5, 10, 8, 0, 1, 2, 11]
    arms = [6, 16, 17, 18, 19, 12, 13, 14, 15]
    description, joints = write_skeleton(tmp_path, "h1 legs")
    assert import_real_file(tmp_path, description, legs=legs, arms=arms, msg_type="go") == 0
    assert list(imported(tmp_path).joints) == joints
    run = Run(imported(tmp_path))
    run.drive(0.1)
    modes, kp = run.motors("mode", "kp")
    assert kp[legs + arms].tolist() == [*range(100, 110), *STIFFNESS[:9]]
    assert modes.tolist() == [0x0A] * 10 + [1] * 10


def test_a_changed_g1_that_is_called_so_imports_with_its_described_arms(tmp_path):
    description, joints = write_skeleton(tmp_path, "g1", "g1")
    description.write_text(description.read_text().replace("0 0 -0.", "0 0 -1."))
    assert import_real_file(tmp_path, description) == 0
    assert list(imported(tmp_path).joints) == joints


def test_an_h1_2_that_is_called_g1_imports_in_its_own_joint_order(tmp_path):
    description, joints = write_skeleton(tmp_path, "h1_2 legs", "g1")
    assert import_real_file(tmp_path, description, arms=range(12, 27)) == 0
    assert list(imported(tmp_path).joints) == joints


@pytest.mark.parametrize(
    ("changed", "refusal"),
    [
        ({"arms": range(11, 28)}, "must name each motor once"),
        ({"arm_waist_kps": [1, 2]}, "arm_waist_kps: has 2 values, and needs 17"),
        ({"num_actions": 10}, "leg_joint2motor_idx: has 12 motors, and num_actions is 10"),
        ({"msg_type": "h1"}, "msg_type"),
    ],
)
def test_a_file_whose_motors_do_not_add_up_is_refused(tmp_path, capsys, changed, refusal):
    assert import_real_file(tmp_path, write_skeleton(tmp_path, "g1 legs")[0], **changed) == 2
    assert refusal in capsys.readouterr().err


def test_a_held_motor_goes_by_its_name_beside_limp_ones(tmp_path):
    driver = {"type": "unitree_hg", "hold": {"waist_roll_joint": WAIST | {"stop_kd": 5}}, "limp": ["*"]}
    run = Run(skeleton(tmp_path, "g1 legs", driver))
    run.drive(0.1)
    assert run.arms("kp")[0].tolist() == [0, 300] + [0] * 15
    run.advance(0.2)
    assert run.arms("kd")[0].tolist() == [0, 5] + [0] * 15


@pytest.mark.parametrize(
    ("hold", "safe_state", "refusal"),
    [
        ({"waist_yaw_joint": WAIST}, "hold", "hold: needs safety.safe_state: damp"),
        ({"neck": WAIST}, "damp", "hold.neck.slot: neck needs a motor number of its own"),
        ({"neck": WAIST | {"slot": 3}}, "damp", "hold.neck.slot: neck needs a motor number of its own"),
        ({"left_knee_joint": WAIST}, "damp", "hold.left_knee_joint: is one of policy.joints"),
        ({"waist_yaw_joint": WAIST | {"position": 30}}, "damp", "hold.waist_yaw_joint.position"),
    ],
)
def test_a_hold_that_cannot_be_kept_is_refused(tmp_path, hold, safe_state, refusal):
    driver = {"type": "unitree_hg", "hold": hold, "limp": ["*"]}
    settings = skeleton_settings(tmp_path, *write_skeleton(tmp_path, "g1 legs"), driver)
    settings["safety"]["safe_state"] = safe_state
    with pytest.raises(InputError, match=f"hardware.yaml: robot.driver.{refusal}"):
        LowCmdTap(hardware(settings))

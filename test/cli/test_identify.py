import dataclasses
import json

import mujoco
import pytest
from support.injected_faults import Rig, write_csv

from sim2real_ros.cli import main
from sim2real_ros.examples import example_path
from sim2real_ros.lab.identify.bench import make_bench
from sim2real_ros.lab.identify.export import export_model
from sim2real_ros.lab.identify.fit import identify
from sim2real_ros.robot.calibration import BodyTwin, Calibration, JointTwin, load_calibration
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.sim.mujoco.model import load_spec


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, seconds=6)


def test_it_prints_estimates_and_writes_a_calibration_that_closes_the_gap(rig, tmp_path, capsys):
    log = write_csv(rig.log(1, delay=0.03, coulomb_friction=0.4), tmp_path / "<b>log.csv")
    twin, model, page = (tmp_path / "out" / name for name in ("twin.yaml", "arm.xml", "page.html"))
    assert (
        main(
            [
                "identify",
                log,
                *rig.flags,
                "--json",
                "-o",
                str(twin),
                "--model",
                str(model),
                "--html",
                str(page),
            ]
        )
        == 0
    )
    printed = capsys.readouterr()
    elbow = json.loads(printed.out)["joints"]["elbow"]
    for name in (
        "delay",
        "lag",
        "gain",
        "coulomb_friction",
        "viscous_damping",
        "armature",
        "backlash",
        "encoder_bias",
    ):
        assert elbow[name]["low"] <= elbow[name]["value"] <= elbow[name]["high"]
        assert isinstance(elbow[name]["identifiable"], bool)
    assert load_calibration(twin, rig.robot).joints["elbow"].delay == pytest.approx(0.03, abs=1e-3)
    assert mujoco.MjModel.from_xml_path(str(model)).joint("elbow").frictionloss == pytest.approx(0.4, rel=0.1)
    assert "cannot hold: delay" in printed.err
    assert "&lt;b&gt;log.csv" in page.read_text() and "<b>" not in page.read_text()
    assert main(["gap", log, *rig.flags, "--calibration", str(twin), "--json"]) in (0, 1)
    after = json.loads(capsys.readouterr().out)
    assert after["causes"] == [] and after["figures"]["position_rmse"]["value"] < 1.5e-3


def test_a_twin_that_fails_validation_is_not_written(rig, tmp_path, capsys):
    logs = [write_csv(rig.log(delay=delay), tmp_path / f"{delay}.csv") for delay in (0.03, 0.0)]
    assert (
        main(["identify", logs[0], "--validate", logs[1], *rig.flags, "-o", str(tmp_path / "twin.yaml")]) == 1
    )
    assert "worse than the model" in capsys.readouterr().err and not (tmp_path / "twin.yaml").exists()


def test_a_models_own_servo_gains_are_used_and_updated(rig, tmp_path):
    servos = "".join(
        f'<position joint="{name}" kp="{rig.kp}" kv="{rig.kd}"/>' for name in ("shoulder", "elbow")
    )
    rig.path.write_text(rig.arm.mjcf().replace("</mujoco>", f"<actuator>{servos}</actuator></mujoco>"))
    log = write_csv(rig.log(gain=0.7), tmp_path / "log.csv")
    assert main(["identify", log, "--robot", str(rig.path), "--model", str(tmp_path / "new.xml")]) == 0
    gains = mujoco.MjModel.from_xml_path(str(tmp_path / "new.xml")).actuator_gainprm[:, 0]
    assert gains == pytest.approx([0.7 * rig.kp, rig.kp], rel=0.01)


def test_an_updated_urdf_has_the_twins_friction_and_inertia(rig, tmp_path):
    robot = load_robot(example_path("example:arm").parent / "arm.urdf")
    log = rig.log()
    link = BodyTwin(2.5, (0.01, 0.02, 0.1), (0.03, 0.04, 0.02, 0.001, 0.0, 0.0))
    twin = Calibration(
        1,
        {"elbow": JointTwin(coulomb_friction=0.7, viscous_damping=0.3, armature=0.1)},
        {"wrist_1_link": link},
    )
    result = dataclasses.replace(
        identify([log], rig.robot, rig.drive), bench=make_bench(robot, [log]), calibration=twin
    )
    assert export_model(result, tmp_path / "new.urdf") == ["armature"]
    model = load_spec(tmp_path / "new.urdf").compile()
    assert (model.joint("elbow").frictionloss[0], model.joint("elbow").damping[0]) == (0.7, 0.3)
    body = model.body("wrist_1_link")
    assert (body.mass[0], *body.ipos, body.inertia.sum()) == pytest.approx((2.5, 0.01, 0.02, 0.1, 0.09))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Say which robot"),
        (["--robot", "MODEL"], "has no kp"),
        (["--robot", "MODEL", "--kp", "20"], "as --kd"),
        (["--robot", "MODEL", "--kp", "stiff", "--kd", "1"], "--kp: must be a number"),
        (["--robot", "MODEL", "--kp", "-3", "--kd", "1"], "must be at least 0"),
        (["--robot", "MODEL", "--kp", "1,2,3", "--kd", "1"], "has 3 values for 2 joints"),
        (["--robot", "MODEL", "--kp", "elbo=1", "--kd", "1"], "Did you mean 'elbow'"),
        (["--robot", "MODEL", "--kp", "1e12", "--kd", "0"], "too small to simulate"),
        (["FLAGS", "--only", "dealy"], "Did you mean 'delay'"),
        (["FLAGS", "--holdout", "1.5"], "between 0 and 1"),
        (["FLAGS", "--validate", "LOG"], "both fitted and"),
        (["FLAGS", "--model", "MODEL"], "is also an input"),
        (["FLAGS", "--end", "0.5"], "is too short"),
        (["FLAGS", "--rename", "elbow=a", "--rename", "shoulder=b"], "Use --rename"),
    ],
)
def test_bad_input_exits_2_with_its_cause(rig, tmp_path, capsys, flags, message):
    log = write_csv(rig.log(), tmp_path / "log.csv")
    words = {"MODEL": [str(rig.path)], "LOG": [log], "FLAGS": rig.flags}
    assert main(["identify", log, *(word for flag in flags for word in words.get(flag, [flag]))]) == 2
    assert message in capsys.readouterr().err

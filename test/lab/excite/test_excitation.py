import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sim2real_ros.cli import main
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM, QUADRUPED
from sim2real_ros.lab.excite.motion import PARTS, Room, design
from sim2real_ros.lab.gap.figures import gap_figures
from sim2real_ros.logs import read_recording
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox

pytest.importorskip("onnx", reason="writing an excitation needs the analysis extra")
SHORT = ["--parts", "chirp", "--seconds", "2"]


def pairs(low, high):
    return st.tuples(*[st.floats(low, high)] * 2).map(np.array)


@pytest.fixture
def excite(tmp_path, capsys):
    def excite(*flags, edits=(), urdf=()):
        arm = shutil.copytree(ARM.parent, tmp_path / "arm", dirs_exist_ok=True)
        for name, changes in (("deployment.yaml", edits), ("arm.urdf", urdf)):
            for old, new in changes:
                assert old in (arm / name).read_text()
                (arm / name).write_text((arm / name).read_text().replace(old, new))
        code = main(["excite", str(arm / "deployment.yaml"), "-o", str(tmp_path / "out"), "--json", *flags])
        printed = capsys.readouterr()
        return code, json.loads(printed.out) if printed.out else printed.err

    return excite


@settings(max_examples=40)
@given(st.builds(Room, pairs(0, 1), pairs(0, 1), pairs(0.2, 20), pairs(0.5, 500)), st.floats(1, 10))
def test_the_motion_keeps_to_its_room_and_ends_where_it_began(room, seconds):
    offsets = design(room, 0.02, PARTS, seconds, 5.0, 0).offsets
    assert (offsets >= -room.below - 1e-9).all() and (offsets <= room.above + 1e-9).all()
    assert (np.abs(np.diff(offsets, axis=0)) / 0.02 <= room.velocity * 1.001).all()
    assert (np.abs(np.diff(offsets, 2, axis=0)) / 0.02**2 <= room.acceleration * 1.001).all()
    assert not offsets[[0, -1]].any()


def test_multisines_of_different_joints_are_not_alike():
    room = Room(*np.ones((2, 6)), np.full(6, 5.0), np.full(6, 100.0))
    offsets = design(room, 0.02, ["multisine"], 60, 5.0, 0).offsets
    assert np.abs(np.corrcoef(offsets.T) - np.eye(6)).max() < 0.3


def test_the_excitation_is_a_deployment_that_moves_only_the_chosen_joints(excite, tmp_path):
    code, result = excite(
        "--joints", "wrist_*", "--parts", "bias,sweeps", "--seconds", "1", "--amplitude", "0.05"
    )
    assert (code, result["problems"], result["saturation"]) == (0, [], 0)
    log = read_recording(result["log"])
    sweeps = log.between(log.start + result["parts"][1]["start"], log.start + result["parts"][1]["end"] - 0.1)
    assert np.ptp(sweeps.series("wrist_yaw", "command").values) == pytest.approx(0.1, abs=1e-6)
    assert np.ptp(sweeps.series("elbow", "command").values) == 0
    written = load_deployment(result["deployment"])
    source = load_deployment(ARM)
    assert written.settings.safety.zones == source.settings.safety.zones
    assert written.settings.gates.runs == source.settings.gates.runs
    assert excite(*SHORT) == (
        2,
        f"error: {tmp_path / 'out'}: already exists. Name a new or empty folder with -o.\n",
    )


def test_it_stops_where_the_deployment_would_only_derate(excite, tmp_path):
    hot = [("thermal_resistance: 2.0", "thermal_resistance: 40"), ("constant: 120", "constant: 2")]
    code, result = excite(*SHORT, edits=hot)
    assert code == 1
    assert "over its 70 °C limit" in result["problems"][0]
    assert result["seconds"] < result["parts"][0]["end"]
    assert not (tmp_path / "out/deployment.yaml").exists()


def test_it_stops_when_the_battery_sags_out_of_its_band(excite):
    code, result = excite(
        *SHORT, "--voltage", "23.9,99", edits=[("simulation:", "simulation:\n  battery_resistance: 2")]
    )
    assert code == 1
    assert "under its 23.9 V limit" in result["problems"][0]
    assert result["seconds"] > 0


def test_a_joysticks_estop_is_kept_and_its_sticks_are_not(excite):
    _, result = excite(*SHORT, edits=[("gates:", "joystick: {estop_button: 2, axes: [0, 1, 2]}\ngates:")])
    joystick = load_deployment(result["deployment"]).settings.joystick
    assert (joystick.estop_button, joystick.axes) == (2, ())


def test_a_walker_is_excited_on_a_stand_without_its_postures_or_other_policies(tmp_path, capsys):
    folder = shutil.copytree(QUADRUPED.parent, tmp_path / "dog")
    walker = yaml.safe_load(QUADRUPED.read_text())
    walker["robot"]["odometry"] = {"source": "estimate"}
    walker["simulation"]["start"] = "lying"
    walker["policies"] = {"trot": "deployment.yaml"}
    walker["joystick"] = {"preset": "rl_sar", "layout": "game_controller", "policies": {"trot": "R1+left"}}
    (folder / "walker.yaml").write_text(yaml.safe_dump(walker))
    flags = ["-o", str(tmp_path / "out"), "--joints", "FL_*", "--json", *SHORT]
    assert main(["excite", str(folder / "walker.yaml"), *flags]) == 0
    result = json.loads(capsys.readouterr().out)
    settings = load_deployment(result["deployment"]).settings
    assert (settings.postures, settings.policies, settings.joystick.preset) == (None, {}, "rl_sar")
    log = read_recording(Path(result["log"]))
    log = log.between(log.start, log.start + result["parts"][0]["end"] - 0.1)  # after which the legs go limp
    assert np.ptp(log.series("FL_thigh_joint", "position").values) > 0.1
    assert np.ptp(log.series("RR_thigh_joint", "position").values) < 0.02


def test_flags_never_widen_a_band(excite):
    _, result = excite(*SHORT, "--voltage", "1,99", "--max-temperature", "200")
    written = load_deployment(result["deployment"])
    assert vars(written.settings.safety.voltage) == {"min": 20, "max": 28}
    assert (written.limits.temperature.trip == 70).all()


def test_a_motion_that_would_hit_something_is_not_written(excite):
    shape = '<collision><origin xyz="{}"/><geometry><box size="{}"/></geometry></collision>'
    wall = shape.format("0.4 0.1 0", "0.4 0.02 2")
    hand = shape.format("0 0 0", "0.04 0.04 0.04")
    links = {'<link name="base_link">': wall, '<link name="wrist_3_link">': hand}
    flags = "--joints", "shoulder_pan", "--parts", "sweeps", "--seconds", "1"
    code, result = excite(*flags, urdf=[(link, link + added) for link, added in links.items()])
    assert code == 1
    assert result["problems"][0] == "base_link would touch wrist_3_link."


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--joints", "elbw"], "Did you mean 'elbow'"),
        (["--parts", "chrip"], "Did you mean 'chirp'"),
        (["--max-frequency", "20"], "at most a quarter"),
        (["--seconds", "5000"], "at most 3600 s"),
        (["--voltage", "24"], "lowest and the highest"),
        (["--voltage", "30,40"], "min must be under max"),
    ],
)
def test_a_bad_plan_is_refused_and_leaves_nothing(excite, tmp_path, flags, message):
    code, error = excite(*flags)
    assert (code, message in error) == (2, True)
    assert not list(tmp_path.glob("out/*"))


def test_on_the_ros_graph_it_moves_only_once_the_gates_allow(excite, tmp_path):
    pytest.importorskip("rclpy", reason="the graph needs ROS 2")
    _, result = excite(*SHORT, edits=[("gates:", "gates:\n  runs: 1\n  checks: {tethered: []}")])
    with sandbox(Bringup(Path(result["deployment"]), home=tmp_path / "home", lockstep=True)) as box:
        operator = box.operator
        assert "The clearance is shadow" in operator.start("tethered", None, True).text
        assert operator.start().ok
        assert operator.wait_for_verdict(1)["failures"] == []
        assert operator.approve("tethered", "tester", operator.review()["evidence"]).ok
        assert operator.start(None, None, True).ok
        verdict = operator.wait_for_verdict(2)
    assert verdict["failures"] == []
    gap = gap_figures(read_recording(result["log"]), read_recording(verdict["log"]))
    assert gap.duration > result["parts"][0]["end"] - 0.1
    assert gap.figures["position_rmse"].value < 1e-3

import json

import numpy as np
import pytest
import yaml
from support.protocol_robots import arm_settings

from sim2real_ros.cli import main
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.logs import ColumnMap, read_recording

UR = [f"{name}_joint" for name in ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")]
# A wheel of 0.5 kg·m² about its axle, which gravity does not turn.
WHEEL = """<robot name="wheel"><link name="base"/><link name="wheel"><inertial><mass value="1"/>
<inertia ixx="0.3" iyy="0.3" izz="0.5" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="axle" type="revolute"><parent link="base"/><child link="wheel"/><axis xyz="0 0 1"/>
<limit lower="-3" upper="3" effort="50" velocity="20"/></joint></robot>"""


@pytest.fixture
def read(tmp_path):
    def read(text, **layout):
        (tmp_path / "log.csv").write_text(text)
        return read_recording(tmp_path / "log.csv", parse(ColumnMap, layout, Where()))

    return read


def ur_text(unit=""):
    headings = [f"{joint}.{channel}" for joint in UR for channel in ("position", "effort" + unit)]
    return f"time,{','.join(headings)}\n0{',0.5' * 12}\n1{',-0.5' * 12}\n"


@pytest.mark.parametrize(
    ("heading", "layout", "current"),
    [
        ("a.current", {}, 2),
        ("a.effort (A)", {}, 2),
        ("a.effort [mA]", {}, 0.002),
        ("a.effort", {"effort_unit": "A"}, 2),
        ("a.effort", {"effort_unit": "mA"}, 0.002),
        ("I", {"columns": {"a.effort": {"column": "I", "unit": "mA"}}}, 0.002),
        ("Current_J0", {"columns": {"a.effort": "Current_J0"}}, 2),
        ("Current_J0", {"columns": {"a.effort": {"column": "Current_J0", "scale": -1}}}, -2),
    ],
)
def test_amperes_become_an_effort_only_by_a_torque_constant(read, heading, layout, current):
    text = f"time,{heading}\n0,2\n1,-2\n"
    assert list(read(text, **layout).columns) == ["a.current"]
    log = read(text, torque_constant=10, **layout)
    assert log.series("a", "current").values.tolist() == [current, -current]
    assert log.series("a", "effort").values.tolist() == [10 * current, -10 * current]
    assert "by the given torque constants in N·m/A: a 10" in log.notes[-1]


@pytest.mark.parametrize(
    ("heading", "source", "effort"),
    [("current", {"column": "current", "scale": 3}, 6), ("current_torque", "current_torque", 2)],
)
def test_a_maps_own_conversion_and_a_present_torque_stay_efforts(read, heading, source, effort):
    assert read(f"time,{heading}\n0,2\n", columns={"a.effort": source}).series("a", "effort").values == [
        effort
    ]


def test_constants_go_by_the_robots_names_and_a_logged_effort_is_kept(read):
    log = read(
        "time,m.position,m.current,b.current,b.effort,c.current\n0,0,2,2,7,2\n",
        rename={"m": {"to": "a", "scale": -1}},
        torque_constant={"a": 3, "b": 5},
    )
    assert log.series("a", "effort").values == [-6]
    assert log.series("b", "effort").values == [7]
    assert log.get("c", "effort") is None


def test_currents_without_a_sign_and_an_unused_constant_are_noted(read):
    assert "only magnitudes" in read("time,a.current\n0,1\n1,2\n", torque_constant=2).notes[-1]
    assert "was not used" in read("time,a.effort\n0,1\n", torque_constant=2).notes[-1]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"torque_constant": 0}, "must be above 0"),
        ({"torque_constant": [1, 2]}, "has 2 values for 1 joints"),
        ({"torque_constant": {"b": 1}}, "matches no joint"),
        (
            {"columns": {"a.effort": {"column": "a.current", "unit": "A", "scale": 9}}},
            "Give a torque_constant",
        ),
    ],
)
def test_a_bad_constant_is_refused(read, layout, message):
    with pytest.raises(InputError, match=message):
        read("time,a.current\n0,1\n", **layout)


def test_the_efforts_of_a_ur_are_in_doubt_until_their_unit_is_stated(read):
    assert "--effort-unit A" in read(ur_text()).notes[0]
    assert read(ur_text(), effort_unit="Nm").notes == ()
    assert read(ur_text(" (Nm)")).notes == ()
    assert read(ur_text(), effort_unit="A", torque_constant=8).series(UR[2], "effort").values.tolist() == [
        4,
        -4,
    ]


def test_identify_does_not_fit_a_urs_doubtful_efforts(data, tmp_path, capsys):
    (tmp_path / "ur.csv").write_text(ur_text())
    robot = data / "robots/example_robot_data/ur10_robot.urdf"
    assert main(["identify", str(tmp_path / "ur.csv"), "--robot", str(robot)]) == 2
    assert "its efforts are needed, but its joints are named as a Universal" in capsys.readouterr().err


def test_identify_asks_for_a_constant_and_then_finds_the_damping_in_newton_metres(tmp_path, capsys):
    time = np.arange(0, 12, 0.005)
    position = np.sin(2 * time) + 0.2 * np.sin(5 * time)
    velocity = 2 * np.cos(2 * time) + np.cos(5 * time)
    acceleration = -4 * np.sin(2 * time) - 5 * np.sin(5 * time)
    current = (0.5 * acceleration + 0.8 * velocity) / 4
    rows = np.column_stack([time, position, current])
    np.savetxt(tmp_path / "log.csv", rows, header="time axle.position axle.current")
    (tmp_path / "wheel.urdf").write_text(WHEEL)
    command = ["identify", str(tmp_path / "log.csv"), "--robot", str(tmp_path / "wheel.urdf")]
    assert main(command) == 2
    assert "needed, but it has currents but no efforts for axle; to convert" in capsys.readouterr().err
    twin = tmp_path / "twin.yaml"
    assert main([*command, "--torque-constant", "4", "--only", "viscous_damping", "-o", str(twin)]) == 0
    fitted = yaml.safe_load(twin.read_text())["joints"]["axle"]
    assert fitted["viscous_damping"] == pytest.approx(0.8, rel=0.02)


def test_gap_converts_by_the_deployments_constant_or_says_that_it_needs_one(tmp_path, capsys):
    time = np.arange(0, 2, 0.01)
    wave = 0.1 * np.sin(3 * time)
    for name, channel in (("real", "current"), ("sim", "effort")):
        heading = f"time elbow.command elbow.position elbow.{channel}"
        np.savetxt(tmp_path / f"{name}.csv", np.column_stack([time, wave, wave, wave]), header=heading)
    settings = arm_settings()
    settings["robot"]["motors"]["torque_constant"] = 2.5
    (tmp_path / "arm.yaml").write_text(yaml.safe_dump(settings))
    command = ["gap", str(tmp_path / "real.csv"), str(tmp_path / "sim.csv"), "--json"]
    main(command)
    assert "needs --torque-constant" in capsys.readouterr().out
    main([*command, "--deployment", str(tmp_path / "arm.yaml")])
    printed = capsys.readouterr()
    assert "the deployment's torque constants in N·m/A: elbow 2.5" in printed.err
    figures = json.loads(printed.out)["figures"]
    assert figures["force_correlation"]["value"] == pytest.approx(1)

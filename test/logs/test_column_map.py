import json
import math

import pytest

from sim2real_ros.cli import main
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.logs import load_map, read_recording


@pytest.fixture
def read(tmp_path):
    def read(text, csv="time,q0,q1,u\n0,10,90,1\n1,20,180,2\n"):
        (tmp_path / "map.yaml").write_text(text)
        (tmp_path / "log.csv").write_text(csv)
        return read_recording(tmp_path / "log.csv", load_map(tmp_path / "map.yaml"))

    return read


def test_a_pattern_covers_every_joint_and_one_joint_overrides_it(read):
    log = read("""
        joints: [a, b]
        columns:
          b.position: {column: q1, unit: deg, clock_offset: -0.5}
          position: {column: "q{index}", scale: [0.1, 1], offset: 1}
          a.effort: {sum: {q0: 2, u: -1}}
    """)
    assert log.series("a", "position").values.tolist() == [2, 3]
    assert log.series("b", "position").values.tolist() == [math.pi / 2, math.pi]
    assert log.series("b", "position").time.tolist() == [-0.5, 0.5]
    assert log.series("a", "effort").values.tolist() == [19, 38]


def test_a_reversed_joint_turns_its_velocity_and_effort_too(read):
    csv = "time,m.position,m.velocity,m.effort,m.temperature\n0,1,2,3,40\n"
    log = read("rename: {m: {to: knee, scale: -2, offset: 0.5}}", csv)
    assert log.joints == ("knee",)
    assert [series.values[0] for series in log.columns.values()] == [-1.5, -4, -3, 40]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("colums: {}", "Did you mean 'columns'"),
        ("version: 2", "version: 2 is not allowed"),
        ("columns: {position: 'q{index}'}", "joints must be listed"),
        ("{joints: [a], columns: {positon: 'q{index}'}}", "Did you mean 'position'"),
        ("{joints: [a, b, c], columns: {position: 'q{index}'}}", "no column 'q2'"),
        ("{joints: [a, b], columns: {position: {column: u, scale: [1]}}}", "1 values for 2"),
        ("joints: [a, a]", "lists 'a' twice"),
        ("rename: {hip: knee}", "no joint 'hip' to rename"),
        ("rate: 0", "must be at least"),
    ],
)
def test_a_wrong_map_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_the_go2_log_opens_with_flags_alone(data, capsys):
    log = data / "logs/go2_genesis/20250617_motor_response_real_200Hz.csv"
    flags = ["--rate", "200", "--joints", "hip,thigh", "--column", "command=jpos{index}_des", "--end", "0"]
    assert main(["columns", str(log), *flags]) == 2
    assert main(["columns", str(log), *flags[:-1], "0.005", "--json"]) == 0
    thigh = json.loads(capsys.readouterr().out)["columns"]["thigh.command"]
    assert (thigh["samples"], thigh["rate"], thigh["highest"]) == (2, 200, 0.8)


def test_the_tx40s_two_motor_side_files_become_one_joint_side_log(data, tmp_path):
    (tmp_path / "map.yaml").write_text("""
        rate: 5000
        columns:
          joint_1.position: {column: pos_read_data/Joint_1, scale: 0.03125}
          joint_1.effort: {column: curr_data/Joint_1, scale: 32}
    """)
    log = read_recording(data / "logs/staubli_tx40", load_map(tmp_path / "map.yaml"))
    assert log.series("joint_1", "effort").values[0] == 32 * -0.0029698
    assert log.end == 44_999 / 5000


def test_a_folder_of_separate_runs_is_not_merged(tmp_path):
    for name in ("one", "two"):
        (tmp_path / f"{name}.csv").write_text("time,a.position\n0,1\n")
    with pytest.raises(InputError, match=r"in both one\.csv and two\.csv"):
        read_recording(tmp_path)

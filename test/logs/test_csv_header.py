import json

import numpy as np
import pytest

from sim2real_ros.cli import main
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.logs import ColumnMap, read_recording
from sim2real_ros.logs.column_map import ColumnSource

ROWS = "0.0,0.5,-0.25\n0.01,1.5,0.125\n0.02,2.5,0.75\n"
BY_NUMBER = {"knee.command": ColumnSource(2), "knee.position": ColumnSource(3)}


@pytest.fixture
def read(tmp_path):
    def read(text, **layout):
        (tmp_path / "log.csv").write_text(text, encoding="utf-8")
        return read_recording(tmp_path / "log.csv", ColumnMap(**layout))

    return read


def assert_is_the_knee(log):
    assert log.series("knee", "command").time.tolist() == [0, 0.01, 0.02]
    assert log.series("knee", "command").values.tolist() == [0.5, 1.5, 2.5]
    assert log.series("knee", "position").values.tolist() == [-0.25, 0.125, 0.75]


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "\ufeff" + ROWS.rstrip(),
        ROWS.replace(",", " "),
        ROWS.replace(",", "\t"),
        ROWS.replace(",", ", "),
        ROWS.replace("\n", ",\n"),
        ROWS.replace("\n", ",idle\n"),
        ROWS.replace(",", ";").replace(".", ","),
        ROWS.replace(",", " ").replace(".", ","),
        "Run 3\n\n" + ROWS,
        "rate,100\n" + ROWS,
        "Left knee test\n" + ROWS.replace(",", ", "),
        "# a prose comment\n" + ROWS.replace(",", " "),
        "% from MATLAB\n" + ROWS,
        ROWS.replace(",", " ").replace("0.02", "# the second phase\n0.02"),
        "t,a,b\n" + ROWS,
    ],
)
def test_a_map_takes_columns_by_number_and_no_row_is_lost(read, text):
    assert_is_the_knee(read(text, time=1, columns=BY_NUMBER))


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize(
    "header",
    [
        "time knee.command knee.position",
        "time,knee.command,knee.position",
        "time, knee.command, knee.position",
        "time (s) knee.command (rad) knee.position [rad]",
        "Bench 3, at 100 Hz\ntime knee.command knee.position",
    ],
)
def test_the_header_of_numpy_names_the_columns_however_it_divides_them(tmp_path, delimiter, header):
    rows = np.loadtxt(ROWS.splitlines(), delimiter=",")
    np.savetxt(tmp_path / "log.txt", rows, delimiter=delimiter, header=header)
    assert_is_the_knee(read_recording(tmp_path / "log.txt"))


@pytest.mark.parametrize("heading", ["", "a,b\n"])
def test_a_first_row_of_nan_keeps_its_place_in_time(read, heading):
    log = read(heading + "nan,nan\n5.5,6.5\nnan,nan\n7.5,8.5\n", rate=10, columns={"x": ColumnSource(1)})
    assert log.column("x").time.tolist() == [0.1, 0.3]


def test_a_row_that_repeats_the_first_is_kept(read):
    assert read("5;1,5\n5;1,5\n6;-\n", rate=1).column("1").values.tolist() == [5, 5, 6]


def test_without_a_map_the_columns_are_numbered_and_a_note_says_what_is_needed(read):
    log = read("1,2\n3,4\n", rate=1)
    assert {name: series.values.tolist() for name, series in log.columns.items()} == {
        "1": [1, 3],
        "2": [2, 4],
    }
    assert "--headings yes" in log.notes[0]
    assert "--column knee.position=2" in log.notes[1]


def test_a_row_of_too_few_names_is_noted(read):
    assert "'time,a', was taken for a title" in read("time,a\n" + ROWS, rate=1).notes[0]


@pytest.mark.parametrize(
    ("text", "layout", "message"),
    [
        (ROWS, {}, "numbered from 1 to 3. Give the time column's number with --time, or the sampling --rate"),
        (ROWS, {"time": 0}, "has no column 0: its columns are numbered from 1 to 3"),
        (ROWS, {"rate": 1, "columns": {"x": ColumnSource(4)}}, "has no column 4"),
        (ROWS, {"rate": 1, "joints": ("a",), "columns": {"position": ColumnSource("{index}")}}, "column 0"),
        ("1.5\n" + ROWS, {"rate": 1}, "line 1: has 1 values, where the other rows have 3"),
        ("0,1,2\n" + ROWS, {"rate": 1}, "line 1: '0,1,2' may or may not be a heading row"),
        (",0,1\n0,0.5,0.25\n1,0.5,0.75\n", {"rate": 1}, "may or may not be a heading row"),
        ("oops,7,9\n" + ROWS, {"rate": 1}, "may or may not be a heading row"),
        (ROWS + "t,a,b\n" + ROWS, {"rate": 1}, "line 4: looks like a heading row, but 3 rows of numbers"),
    ],
)
def test_what_is_missing_or_ambiguous_is_named(read, text, layout, message):
    with pytest.raises(InputError, match=message):
        read(text, **layout)


def test_the_user_settles_whether_a_row_of_numbers_is_a_heading(read):
    assert read("0,1,2\n" + ROWS, rate=1, headings=True).column("1").values.tolist() == [0.5, 1.5, 2.5]
    assert read("0,1,2\n" + ROWS, rate=1, headings=False).column("2").values.tolist() == [1, 0.5, 1.5, 2.5]


def test_a_word_and_counting_numbers_are_a_heading(read):
    assert read("time,1,2\n" + ROWS).column("1").values.tolist() == [0.5, 1.5, 2.5]


def test_a_map_file_and_flags_take_numbers_and_a_pattern_may_start_further_on(tmp_path, capsys):
    np.savetxt(tmp_path / "run.csv", [[10, 20, 30, 40], [11, 21, 31, 41]], delimiter=",")
    (tmp_path / "map.yaml").write_text(
        "joints: [a, b]\ncolumns: {a.position: 1, b.position: {sum: {1: 1, 2: 1}}}"
    )
    flags = ["--rate", "500", "--map", str(tmp_path / "map.yaml"), "--column", "velocity={number+2}"]
    assert main(["columns", str(tmp_path / "run.csv"), *flags, "--headings", "no", "--json"]) == 0
    columns = json.loads(capsys.readouterr().out)["columns"]
    lowest = {name: figures["lowest"] for name, figures in columns.items()}
    assert lowest == {"a.position": 10, "b.position": 30, "a.velocity": 30, "b.velocity": 40}


def test_files_in_a_folder_are_numbered_each_for_itself(tmp_path):
    np.savetxt(tmp_path / "q.csv", [[0.5, 1.5], [2.5, 3.5]])
    np.savetxt(tmp_path / "dq.csv", [[4.5, 5.5], [6.5, 7.5]])
    columns = {"position": ColumnSource("q/{number}"), "velocity": ColumnSource("dq/{number}")}
    log = read_recording(tmp_path, ColumnMap(rate=1, joints=("a", "b"), columns=columns))
    assert log.series("b", "position").values.tolist() == [1.5, 3.5]
    assert log.series("a", "velocity").values.tolist() == [4.5, 6.5]

import math
import tracemalloc

import numpy as np
import pytest

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.logs import ColumnMap, read_recording, table

CLEAN = "time,knee.command,knee.position\n0.0,0.5,-0.25\n0.01,1.5,0.125\n0.025,1250.5,0.75\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".0", ",0").replace(".5", ",5").replace("0.", "0,")


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **layout):
        (tmp_path / "log.csv").write_bytes(text.encode(encoding))
        return read_recording(tmp_path / "log.csv", ColumnMap(**layout))

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", " "), "utf-8"),
        (CLEAN.replace(",", " , "), "utf-8"),
        (CLEAN.replace("\n", ",,\n\n"), "utf-8"),
        (CLEAN.rstrip(), "utf-8"),
        (CLEAN + "\0" * 500, "utf-8"),
        (CLEAN.replace("-", "−"), "utf-8"),
        (CLEAN.replace("1250.5", '"1,250.5"'), "utf-8"),
        (CLEAN.replace("time", "Time (s)").replace("position", "Position"), "utf-8"),
        (CLEAN.replace("\n", "\ns,rad,rad\n", 1), "utf-8"),
        (CLEAN.replace("0.01,", "time,knee.command,knee.position\n# paused\n0.01,"), "utf-8"),
        (CLEAN.replace("\n", "\n-,-,-\n", 1) + "End of test\n", "utf-8"),
        ("# " + CLEAN, "utf-8"),
        ("Prüfstand 3, left leg\nrate,100\n\n" + CLEAN, "cp1252"),
        (SEMICOLONS, "utf-8"),
        ("sep=;\nBench;;\n" + SEMICOLONS.replace("1250,5", "1.250,5"), "utf-8"),
        ("\n".join(",".join(f'"{c}"' for c in r.split(";")) for r in SEMICOLONS.splitlines()), "utf-8"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, text, encoding):
    log = read(text, encoding)
    assert list(log.columns) == ["knee.command", "knee.position"]
    assert log.series("knee", "command").time.tolist() == [0, 0.01, 0.025]
    assert log.series("knee", "command").values.tolist() == [0.5, 1.5, 1250.5]
    assert log.series("knee", "position").values.tolist() == [-0.25, 0.125, 0.75]


def test_units_in_headings_become_si(read):
    log = read("time_ms,a.position [deg],a.velocity (rpm),gyro (deg/s)\n1500,180,60,7\n")
    assert [(s.time[0], s.values[0]) for s in log.columns.values()] == [
        (1.5, math.pi),
        (1.5, math.tau),
        (1.5, 7),
    ]


def test_dates_become_seconds_in_their_zone(read):
    log = read("time,x\n1970-01-01T01:00:01.5+01:00,1\n1970-01-01 00:00:02Z,2\n")
    assert log.column("x").time.tolist() == [1.5, 2]


def test_blanks_leave_a_gap_in_their_own_column_only(read):
    log = read("time,a,b,mode\n0,1,,idle\n1,nan,5,run\n1,3,6,run\n2,4")
    assert log.column("a").values.tolist() == [1, 3]
    assert log.column("b").time.tolist() == [1, 1]
    assert all(word in " ".join(log.notes) for word in ("cut short", "mode", "blank"))


def test_a_late_row_is_sorted_and_noted(read):
    log = read("time,a\n0,0\n2,20\n1,10\n3,30\n")
    assert log.column("a").values.tolist() == [0, 10, 20, 30]
    assert "out of time order" in log.notes[0]


def test_a_clock_that_restarts_is_refused_rather_than_shuffled(read):
    text = "time,a\n" + "".join(f"{k % 20},{k}\n" for k in range(40))
    with pytest.raises(InputError, match="steps back from 19 s to 0 s at sample 21"):
        read(text)
    assert read(text, rate=10).end == 3.9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row of column names"),
        ("time,a\n", "no row of column names"),
        ("a,b\n1,2\n", "no 'time' column"),
        ("time,a,a\n1,2,3\n", "columns 2 and 3 are both named 'a'"),
        ("time,a\n0,1\n1,oops\n", "line 3: column 'a': 'oops' is not a number"),
        ("time,a,b\n0,1,2\n1,2\n2,3,4\n", "line 3: has 2 values under 3"),
        ("time,a\n0,1\n1,2,5\n", "line 3: has 3 values under 2"),
        ("time;a\n0,5;1.250\n0,6;2,5\n", "'1.250' may be a fraction or thousands"),
        ("time,a\n1700000000000,1\n", "Give its --time-unit"),
        ("time,a.position (rpm)\n0,1\n", "'rpm' is not a unit of position"),
        ("time,a.position\n0,(0.5)\n", r"'\(0.5\)' is not a number"),
        ("PK\x03\x04", "workbook"),
    ],
)
def test_bad_input_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_an_enormous_cell_is_refused_at_once(read):
    with pytest.raises(InputError, match="is not a number"):
        read("time,a.position\n0," + "1" * 500_000 + "x\n")


def test_a_long_log_is_exact_and_stays_out_of_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_IN_MEMORY", 1 << 16)
    monkeypatch.setattr(table, "_MAPPED", 1 << 16)
    rows = np.arange(60_000 * 8).reshape(-1, 8)
    np.savetxt(tmp_path / "log.csv", rows, "%d", ",", header="time,a,b,c,d,e,f,g", comments="")
    tracemalloc.start()
    log = read_recording(tmp_path / "log.csv")
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert np.array_equal(log.column("g").values, rows[:, 7])
    assert held < rows.nbytes / 10


def test_the_ur_recorder_needs_no_map(data):
    log = read_recording(data / "logs/ur_rtde/robot_data.csv")
    assert log.joints[1] == "shoulder_lift_joint"
    assert log.series("shoulder_lift_joint", "position").values[0] == -1.5707534360957034
    assert log.end - log.start == pytest.approx(25.5)


def test_the_cobotops_file_has_semicolons_decimal_commas_dates_and_holes(data):
    log = read_recording(data / "logs/ur3_cobotops/dataset_02052023.csv")
    assert log.column("Speed_J0").values[:2].tolist() == [0.295565099, -7.39e-30]
    assert np.diff(log.column("Num").time[:2]) == pytest.approx(1.005, abs=1e-6)
    assert (len(log.column("Num")), len(log.column("Current_J0"))) == (7409, 7363)

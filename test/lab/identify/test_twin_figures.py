import json
import re

import pytest
from support.injected_faults import Results, table
from support.paths import ROOT


def test_a_row_is_kept_until_the_code_changes(tmp_path):
    (tmp_path / "code.py").write_text("a = 1")
    Results(tmp_path / "rows", [tmp_path]).measure("go2", lambda: {"met": True})
    assert Results(tmp_path / "rows", [tmp_path]).kept("go2")["met"]
    (tmp_path / "code.py").write_text("a = 2")
    assert Results(tmp_path / "rows", [tmp_path]).kept("go2") is None


def test_a_row_that_was_cut_short_is_measured_again(tmp_path):
    (tmp_path / "go2.json").write_text('{"met": tr')
    assert Results(tmp_path).kept("go2") is None


@pytest.mark.parametrize(("met", "cell", "code"), [(True, "| met |", 0), (False, "| **missed** |", 1)])
def test_a_kept_row_is_printed_and_decides_the_exit_code(tmp_path, capsys, met, cell, code):
    Results(tmp_path).measure("go2", lambda: {"met": met, "measured": "12 mrad"})
    assert table(["go2", "--results", str(tmp_path), "--data", str(tmp_path)]) == code
    assert f"| 12 mrad {cell}" in capsys.readouterr().out


def test_the_benchmarks_page_has_the_rows_that_make_figures_prints(tmp_path, capsys):
    page = (ROOT / "docs/reference/benchmarks.md").read_text()
    page_table = page.split("| Row | Test | Result |")[1].split("\n\n")[0]
    rows = re.findall(r"^\| `(\w+)` \|", page_table, re.MULTILINE)
    results = Results(tmp_path)
    for row in rows:
        results.measure(row, lambda row=row: {"met": True, "measured": f"<{row}>"})
    assert table(["--results", str(tmp_path), "--data", str(tmp_path / "absent")]) == 0
    assert re.findall(r"<(\w+)>", capsys.readouterr().out) == rows


def test_a_row_without_its_logs_is_not_met(tmp_path, capsys):
    assert table(["go2", "--results", str(tmp_path), "--data", str(tmp_path / "absent")]) == 1
    assert "**not measured**" in capsys.readouterr().out


def test_the_real_tx40_has_its_published_friction(data, tmp_path):
    assert table(["tx40", "--results", str(tmp_path), "--data", str(data)]) == 0
    assert json.loads((tmp_path / "tx40.json").read_text())["cpu_seconds"] > 0

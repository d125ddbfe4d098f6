"""The command reference, held against the parsers that it is written from."""

import re
import runpy
from pathlib import Path

import pytest
from support.paths import ROOT

from sim2real_ros.cli import _commands

PAGE = (ROOT / "docs/reference/commands.md").read_text(encoding="utf-8")
render_page = runpy.run_path(str(ROOT / "tools/command_reference.py"))["render_page"]


def section(name):
    return PAGE.split(f"\n## sim2real {name}\n")[1].split("\n#")[0]


@pytest.mark.parametrize("columns", ["40", "200"])
def test_the_page_is_up_to_date_in_a_terminal_of_any_width(columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", columns)
    assert render_page() == PAGE, "Run `python tools/command_reference.py`."


def test_each_listed_command_has_a_heading_and_no_internal_one_has():
    assert tuple(re.findall(r"^## sim2real (\S+)$", PAGE, re.MULTILINE)) == _commands.LISTED
    assert "sim2real node" not in PAGE


@pytest.mark.parametrize("name", _commands.LISTED)
def test_a_section_has_exactly_the_flags_of_its_commands_usage(name):
    usage = _commands.parser_of(name).format_usage()
    in_usage = set(re.findall(r"[\[( ](--?[a-z][\w-]*)", usage)) - {"-h"}
    in_tables = set(re.findall(r"^\| `(--?[\w-]+)", section(name), re.MULTILINE))
    assert in_tables == in_usage


def test_a_subcommand_has_a_section_with_its_own_arguments():
    jog = PAGE.split("\n### sim2real teleop jog\n")[1].split("\n#")[0]
    assert "sim2real teleop jog JOINT=VELOCITY [JOINT=VELOCITY …] --seconds SECONDS [FLAGS]" in jog
    assert "| `--seconds SECONDS` | Move for this many seconds. Required. |" in jog


def test_a_row_gives_the_default_and_the_choices():
    row = "| `--backend BACKEND` | Use this back end (default: mujoco). One of `mujoco`, `gazebo`. |"
    assert row in section("rollout")


def test_the_page_holds_no_path_of_the_computer_that_wrote_it():
    assert f"{ROOT}/" not in PAGE
    assert f"{Path.home()}/" not in PAGE

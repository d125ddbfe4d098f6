"""Every command, flag, source file and `make` target that the manual names exists."""

import argparse
import re

import pytest
from support.paths import ROOT

from sim2real_ros.cli import _commands

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")
COMMAND_LINE = re.compile(r"(?:^ *(?:\$ )?|`|do )sim2real ([a-z]+)([^`#;\n]*)", re.MULTILINE)

FLAGS_OF_OTHER_PROGRAMS = {
    "--from-paths",
    "--ignore-src",
    "--packages-select",
    "--system-site-packages",
    "--editable",
    "--seeds",
    "--images",
    "--more",
    "--local-dir",
}
FILES_OF_THE_READER = {
    "my_board.py",
    "test_board.py",
    "my_terms.py",
    "events.py",
    "play.py",
    "to_onnx.py",
    "export_act.py",
}


def flags_in(parser):
    """Return the flags of a command, with those of its subcommands."""
    flags = set()
    for action in parser._actions:
        flags.update(action.option_strings)
        if isinstance(action, argparse._SubParsersAction):
            for subcommand in action.choices.values():
                flags |= flags_in(subcommand)
    return flags


@pytest.fixture(scope="module")
def flags_of():
    return {name: flags_in(_commands.parser_of(name)) for name in _commands.LISTED}


def test_each_command_line_uses_a_real_command_and_its_own_flags(flags_of):
    lines = COMMAND_LINE.findall(TEXT)
    assert {command for command, _ in lines} == set(flags_of)
    used = {(command, flag) for command, arguments in lines for flag in FLAG.findall(arguments)}
    assert [(command, flag) for command, flag in used if flag not in flags_of[command]] == []


def test_each_flag_belongs_to_some_command(flags_of):
    known = FLAGS_OF_OTHER_PROGRAMS.union({"--version"}, *flags_of.values())
    assert set(FLAG.findall(TEXT)) - known == set()


def test_each_make_target_exists():
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    named = re.findall(r"(?:^|`|\$ )make (\w+)", TEXT, re.MULTILINE)
    assert "demo" in named
    assert set(named) - set(targets) == set()


def test_each_path_in_the_repository_exists():
    named = re.findall(r"(?<![\w/])(?:sim2real_ros|test|tools|config|benchmarks)/[\w./]*\w", TEXT)
    assert "tools/mutant_survivors.yaml" in named
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_each_python_file_exists():
    folders = [ROOT, ROOT / "sim2real_ros", ROOT / "launch", ROOT / "test/safety"]
    named = set(re.findall(r"[\w./]+\.py\b", TEXT)) - FILES_OF_THE_READER
    assert "safety/supervisor.py" in named
    assert [file for file in named if not any((folder / file).exists() for folder in folders)] == []

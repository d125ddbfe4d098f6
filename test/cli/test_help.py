"""`sim2real --help`, and the flags that every command spells alike."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from sim2real_ros import cli
from sim2real_ros.cli import _commands, main

TAKE_A_GOAL = {
    "bench": ["example:arm"],
    "drill": ["example:arm"],
    "randomize": ["example:arm"],
    "rollout": ["example:arm"],
    "start": [],
    "stress": ["example:arm"],
    "train": ["adapter", "example:arm"],
}


def test_every_command_is_in_one_group_or_internal():
    files = [file.stem.rstrip("_") for file in Path(cli.__file__).parent.glob("[a-z]*.py")]
    assert sorted([*_commands.LISTED, *_commands.INTERNAL]) == sorted(files)


def test_the_help_begins_with_everyday_commands_and_leaves_out_internal_ones(capsys):
    assert main(["--help"]) == 0
    text = capsys.readouterr().out
    listed = re.findall(r"^  (\S+) +\S", text, re.MULTILINE)
    assert "\nGet started:\n  demo " in text
    assert listed.index("estop") < listed.index("train")
    assert "node" not in listed


def test_an_internal_command_still_has_its_own_help(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["node", "--help"])
    assert "usage: sim2real node" in capsys.readouterr().out


def test_the_help_imports_no_command():
    script = "import sys; from sim2real_ros.cli import main; main(['--help']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    modules = done.stdout.splitlines()[-1].split()
    assert [name for name in modules if name.startswith("sim2real_ros.cli.")] == [
        "sim2real_ros.cli._commands"
    ]
    assert "numpy" not in modules


@pytest.mark.parametrize(("name", "words"), TAKE_A_GOAL.items())
def test_a_goal_is_called_goal_and_its_older_name_still_works(name, words):
    parser = _commands.parser_of(name)
    for flag in ("--goal", "--command"):
        assert parser.parse_args([*words, flag, "0.5,0,0"]).goal == (0.5, 0.0, 0.0)
    assert parser.parse_args(words).goal is None
    assert "--goal" in parser.format_help()
    assert "--command" not in parser.format_help()


@pytest.mark.parametrize("flag", ["--goal", "--command"])
def test_a_goal_may_begin_with_a_minus_sign(flag, capsys):
    assert main(["rollout", "example:arm", flag, "-0.5,0"]) == 2
    assert "The goal has 2 values" in capsys.readouterr().err

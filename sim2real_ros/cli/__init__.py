"""The `sim2real` command.

Each public module here is one command: its docstring is the help, `add_arguments(parser)` declares its
flags, and `run(args)` returns 0 for a pass or 1 for a failed check. Bad input exits 2. Only the chosen
command is imported, so a stop never waits for another command's libraries. `_commands.py` lists them all.
"""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Sequence

from sim2real_ros import __version__
from sim2real_ros.cli import _commands
from sim2real_ros.inputs.errors import InputError, suggest
from sim2real_ros.inputs.text import one_line, printable
from sim2real_ros.nodes.process import ros_arguments

_NEGATIVE_NUMBER = re.compile(r"-[0-9.]")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command that `argv` names, by default from the command line, and return its exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # a path may hold bytes that are not UTF-8
    try:
        return _dispatch(words)
    except InputError as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        print(one_line(f"error: {error.filename or 'sim2real'}: {error.strerror or error}"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130


def _dispatch(words: list[str]) -> int:
    if not words:
        print(_commands.overview())
        return 2
    name = words[0]
    if name in ("-h", "--help", "help"):
        print(_commands.overview())
        return 0
    if name == "--version":
        print(f"sim2real {__version__}")
        return 0
    if name not in (*_commands.LISTED, *_commands.INTERNAL):
        raise InputError(f"'{name}' is not a command. {suggest(name, sorted(_commands.LISTED))}")
    own_words, ros_args = ros_arguments.split(words[1:])
    args = _commands.parser_of(name).parse_args(_join_negative_values(own_words))
    if "ros_args" in args:
        args.ros_args = ros_args
        args.namespace = ros_arguments.namespace(ros_args, args.namespace, getattr(args, "role", ""))
    elif ros_args:
        raise InputError(f"`sim2real {name}` does not join your ROS graph, so it takes no --ros-args.")
    return int(_commands.load(name).run(args))


def _join_negative_values(words: list[str]) -> list[str]:
    """Turn `--goal -0.5,0,0` into `--goal=-0.5,0,0`, since argparse would take the value for a flag."""
    joined: list[str] = []
    for word in words:
        previous = joined[-1] if joined else ""
        follows_flag = previous.startswith("--") and "=" not in previous
        if follows_flag and _NEGATIVE_NUMBER.match(word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined

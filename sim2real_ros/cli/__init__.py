"""The `sim2real` command.

Each public module here is one command: its docstring is the help, `add_arguments(parser)` declares its
flags, and `run(args)` returns 0 for a pass or 1 for a failed check. Bad input exits 2. Only the chosen
command is imported, so a stop never waits for another command's libraries.
"""

from __future__ import annotations

import argparse
import ast
import importlib
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from sim2real_ros import __version__
from sim2real_ros.inputs.errors import InputError, suggest
from sim2real_ros.inputs.text import one_line, printable


def main(argv: Sequence[str] | None = None) -> int:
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
    files = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    commands = {file.stem.rstrip("_").replace("_", "-"): file for file in files}
    if words[:1] == ["--version"]:
        print(f"sim2real {__version__}")
        return 0
    if not words or words[0] in ("-h", "--help", "help"):
        print("usage: sim2real COMMAND [-h] …\n")
        for name, file in commands.items():
            summary = ast.get_docstring(ast.parse(file.read_text(encoding="utf-8"))) or ""
            print(f"  {name:<10} {summary.splitlines()[0]}")
        return 0 if words else 2
    if words[0] not in commands:
        raise InputError(f"'{words[0]}' is not a command. {suggest(words[0], commands)}")
    command = importlib.import_module(f"{__name__}.{commands[words[0]].stem}")
    parser = argparse.ArgumentParser(
        prog=f"sim2real {words[0]}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    return int(command.run(parser.parse_args(_join_negative_values(words[1:]))))


def _join_negative_values(words: list[str]) -> list[str]:
    """argparse takes the value in `--command -0.5,0,0` for a flag."""
    joined: list[str] = []
    for word in words:
        after_flag = bool(joined) and joined[-1].startswith("--") and "=" not in joined[-1]
        if after_flag and word[:1] == "-" and word[1:2] in set("0123456789."):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined

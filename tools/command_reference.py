"""Write docs/reference/commands.md from the commands' own parsers.

It reads each argument's fields and never argparse's formatted help, whose layout changes with the terminal's
width and the version of Python.
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable
from pathlib import Path

from sim2real_ros.cli import _commands

PAGE = Path(__file__).resolve().parents[1] / "docs/reference/commands.md"

INTRODUCTION = """\
<!-- Do not edit. `python tools/command_reference.py` writes this page from sim2real_ros/cli/. -->

# Commands

`sim2real --help` lists the commands, and `sim2real COMMAND --help` describes one as this page does.
`sim2real --version` prints the version. Flags cannot be abbreviated. Wherever `--goal` sets the policy's goal,
`--command` is accepted as another name for it.

| Exit code | Meaning |
|---|---|
| 0 | The command did its work, and any check passed |
| 1 | A check failed, or the stack refused the request |
| 2 | The input was bad. The message is on standard error |
| 130 | Ctrl-C interrupted the work |"""

_CODE_OR_FLAG = re.compile(r"(`[^`]*`|(?<![\w-])--[a-z][a-z0-9-]*)")
_MARKUP = re.compile(r"[*<]")
_BUILT_IN_GROUPS = 2  # argparse's own groups, of positional arguments and of options, come first


def render_page() -> str:
    """Return the page's Markdown."""
    blocks = [INTRODUCTION]
    for task, names in _commands.GROUPS.items():
        rows = [(f"[`{name}`](#sim2real-{name})", _prose(_commands.summary(name))) for name in names]
        blocks.append(_table((task, "What it does"), rows))
    for name in _commands.LISTED:
        blocks += command_blocks(_commands.parser_of(name), ["sim2real", name])
    return "\n\n".join(blocks) + "\n"


def command_blocks(parser: argparse.ArgumentParser, words: list[str]) -> list[str]:
    """Return the Markdown blocks of the command that `words` name, and then those of its subcommands."""
    command = " ".join(words)
    blocks = [
        f"{'#' * len(words)} {command}",
        f"```text\n{command} {_usage(parser)}\n```",
        _prose((parser.description or "").strip()),
    ]
    tables: dict[str, list[argparse.Action]] = {"Argument": []}
    for index, group in enumerate(parser._action_groups):
        title = "Argument" if index < _BUILT_IN_GROUPS else _capitalize(group.title or "")
        tables.setdefault(title, []).extend(_shown(group._group_actions))
    for title, actions in tables.items():
        if actions:
            blocks.append(_table((title, "Meaning"), map(_row, actions)))
    for exclusive in parser._mutually_exclusive_groups:
        flags = [f"`{action.option_strings[-1]}`" for action in _shown(exclusive._group_actions)]
        amount = "exactly" if exclusive.required else "at most"
        blocks.append(f"Give {amount} one of {' and '.join(flags)}.")
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, subcommand in action.choices.items():
                blocks += command_blocks(subcommand, [*words, name])
    return blocks


def _shown(actions: Iterable[argparse.Action]) -> list[argparse.Action]:
    return [action for action in actions if action.dest != "help" and action.help != argparse.SUPPRESS]


def _usage(parser: argparse.ArgumentParser) -> str:
    """Return what follows a command's name: its positional arguments and required flags."""
    actions = _shown(parser._actions)
    flags = [action for action in actions if action.option_strings]
    words = [_values(action) for action in actions if not action.option_strings]
    words += [f"{flag.option_strings[0]} {_values(flag)}" for flag in flags if flag.required]
    if not all(flag.required for flag in flags):
        words.append("[FLAGS]")
    return " ".join(words)


def _values(action: argparse.Action) -> str:
    """Return the placeholders of an argument's values, such as `LOG [LOG …]`, or '' if it takes none."""
    if action.nargs == 0:
        return ""
    if isinstance(action.metavar, tuple):
        return " ".join(action.metavar)
    name = action.metavar or action.dest.upper()
    if action.nargs == argparse.OPTIONAL:
        return f"[{name}]"
    if action.nargs == argparse.ZERO_OR_MORE:
        return f"[{name} …]"
    if action.nargs == argparse.ONE_OR_MORE:
        return f"{name} [{name} …]"
    if action.nargs == argparse.PARSER:
        return f"{name} …"
    count = action.nargs if isinstance(action.nargs, int) else 1
    return " ".join([name] * count)


def _row(action: argparse.Action) -> tuple[str, str]:
    spelling = f"{', '.join(action.option_strings)} {_values(action)}".strip()
    sentences = [_prose((action.help or "") % vars(action))]
    if action.choices:
        sentences.append(f"One of {', '.join(f'`{choice}`' for choice in action.choices)}.")
    if action.option_strings and action.required:
        sentences.append("Required.")
    return f"`{spelling}`", " ".join(sentences).strip()


def _prose(text: str) -> str:
    """Return help text as Markdown, with flags set as code and other markup escaped."""
    pieces = []
    for piece in _CODE_OR_FLAG.split(text):
        if _CODE_OR_FLAG.fullmatch(piece):
            pieces.append(f"`{piece.strip('`')}`")
        else:
            pieces.append(_MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", piece))
    return "".join(pieces)


def _capitalize(text: str) -> str:
    return text[:1].upper() + text[1:]


def _table(heading: tuple[str, str], rows: Iterable[tuple[str, str]]) -> str:
    lines = [_table_line(heading), "|---|---|", *map(_table_line, rows)]
    return "\n".join(lines)


def _table_line(cells: tuple[str, str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    PAGE.write_text(render_page(), encoding="utf-8")
    print(f"Wrote {PAGE}")

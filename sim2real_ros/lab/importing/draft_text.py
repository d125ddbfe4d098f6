"""A draft as YAML that a person will read: each value under the note on where it came from."""

from __future__ import annotations

import json
import os
import re
import textwrap
from pathlib import Path
from typing import Any

from sim2real_ros.lab.importing.draft import Draft, Hole

WIDTH = 110
_SECTIONS = ("version", "name", "robot", "policy", "postures", "safety", "gates", "topics", "simulation")
_PLAIN = re.compile(r"[A-Za-z_][\w./-]*", re.ASCII)
_YAML_WORDS = ("null", "true", "false", "yes", "no", "on", "off", "y", "n")


def draft_text(draft: Draft, folder: Path, heading: list[str]) -> str:
    """Return the draft as YAML for a file in `folder`, under the comments in `heading`."""
    tree: dict[str, Any] = {name: {} for name in _SECTIONS}
    for key in draft.values:
        *parents, last = key.split(".")
        branch = tree
        for name in parents:
            branch = branch.setdefault(name, {})
        branch[last] = key
    lines = [line for paragraph in heading for line in _comment(paragraph, "")]
    for name, branch in tree.items():
        if not branch:
            continue
        if isinstance(branch, dict):
            lines.append("")
        lines += _lines(draft, folder, name, branch, name, "")
    if draft.not_used:
        lines += [
            "",
            "# NOT USED. These may bear on the contract or the physics, and had no effect on this file:",
        ]
        lines += [line for entry in draft.not_used for line in _comment(f"- {entry}", "")]
    return "\n".join(lines) + "\n"


def _lines(draft: Draft, folder: Path, name: str, branch: Any, key: str, indent: str) -> list[str]:
    lines = _comment(draft.notes.get(key, ""), indent)
    inner = indent + "  "
    if isinstance(branch, dict):
        lines.append(f"{indent}{name}:")
        for child, below in branch.items():
            lines += _lines(draft, folder, child, below, f"{key}.{child}", inner)
        return lines
    value = draft.values[key]
    if isinstance(value, Hole):
        return [*lines, f"{indent}{name}:"]
    if key.endswith((".observations", ".action.ik", ".action.binary", ".steps")) and value:
        lines.append(f"{indent}{name}:")
        for entry in value:
            shortest = entry["term"] if entry.keys() == {"term"} else entry
            lines += _wrapped(_flow(shortest, folder), f"{inner}- ")
        return lines
    text = _flow(_merged(value, draft.joints) if isinstance(value, dict) else value, folder)
    if len(f"{indent}{name}: {text}") <= WIDTH or not isinstance(value, list | dict):
        return [*lines, f"{indent}{name}: {text}"]
    return [*lines, f"{indent}{name}:", *_wrapped(text, inner)]


def _merged(values: dict[str, Any], joints: list[str]) -> dict[str, Any]:
    """Return the values with joints merged into patterns.

    Joints that differ only in their first word, as left and right do, share a pattern if they share a value.
    """
    merged = {}
    for name, value in values.items():
        ending = "_" + name.partition("_")[2]
        similar = [joint for joint in joints if joint.endswith(ending)]
        # `*_yaw_joint`, from waist_yaw_joint, would also override an edit to `*_hip_yaw_joint`.
        alike = all("_" not in joint.removesuffix(ending) for joint in similar)
        in_a_group = name in similar and len(similar) > 1 and alike
        same_value = all(values.get(joint) == value for joint in similar)
        if in_a_group and same_value and ending.isidentifier():
            merged[f"*{ending}"] = value
        else:
            merged[name] = value
    return merged


def _flow(value: Any, folder: Path) -> str:
    """Return a value in YAML's one-line style. Paths near `folder` become relative to it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(k, folder)}: {_flow(v, folder)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(_flow(item, folder) for item in value) + "]"
    if isinstance(value, Path):
        # A file close by moves with the deployment. Any other stays where it is.
        whole = value.parent.resolve() / value.name
        near = os.path.relpath(whole, folder.resolve())
        value = str(whole) if near.startswith("../../../") else near
    if isinstance(value, float):
        return repr(value + 0.0).removesuffix(".0")
    if not isinstance(value, str):
        return json.dumps(value)
    if _PLAIN.fullmatch(value) and value.lower() not in _YAML_WORDS:
        return value
    escaped = "".join(c if c.isprintable() and c not in '"\\,' else f"\\U{ord(c):08x}" for c in value)
    return f'"{escaped}"'


def _wrapped(text: str, first: str) -> list[str]:
    """Wrap `text` after the prefix `first`.

    Lines break only after commas. No comma stands inside a string, where it is escaped.
    """
    lines = [first]
    for piece in re.split(r"(?<=,) ", text):
        if lines[-1] == first:
            lines[-1] += piece
        elif len(lines[-1]) + len(piece) < WIDTH:
            lines[-1] += f" {piece}"
        else:
            lines.append(" " * (len(first) + 1) + piece)
    return lines


def _comment(text: str, indent: str) -> list[str]:
    """Return `text` as comment lines, with nothing in it that could end the comment."""
    safe = "".join(c if c.isprintable() else " " for c in text)
    prefix = f"{indent}# "
    return textwrap.wrap(
        safe,
        WIDTH,
        initial_indent=prefix,
        subsequent_indent=prefix,
        break_long_words=False,
        break_on_hyphens=False,
    )

"""Expand a xacro file with the xacro program. It evaluates the file's expressions, as it does in any launch."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from sim2real_ros.inputs.errors import InputError, Where, require, suggest
from sim2real_ros.inputs.files import check_file
from sim2real_ros.inputs.xml_file import MAX_BYTES, read_xml

TIMEOUT = 30.0  # s
XacroArguments = Mapping[str, str | bool | int | float]
_PROCESS = Path(__file__).with_name("xacro_process.py")
_HOW = "in robot.xacro_arguments, or with --xacro-arg {name}=VALUE where there is no deployment"


def is_xacro(path: Path) -> bool:
    """Return whether `.xacro` is among the file's suffixes."""
    return ".xacro" in map(str.lower, path.suffixes)


def expand_xacro(path: Path, arguments: XacroArguments | None = None) -> Element:
    """Return the XML that a xacro file expands to. An argument that is not given takes the file's default."""
    text = _run(path, arguments or {})["xml"]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "expanded.urdf")
        output.write_text(text, encoding="utf-8")
        try:
            return read_xml(output)
        except InputError as error:
            raise Where(path).error(str(error).replace(str(output), "once expanded")) from error


def xacro_includes(path: Path, arguments: XacroArguments | None = None) -> list[Path]:
    """Return the files that a xacro file includes or loads."""
    return [Path(name) for name in _run(path, arguments or {})["includes"]]


def _run(path: Path, arguments: XacroArguments) -> dict[str, Any]:
    """Run xacro in a process of its own, so that a macro that never ends can be timed out."""
    check_file(path, MAX_BYTES)
    require("xacro", "xacro")
    where = Where(path)
    texts = {name: _as_text(value) for name, value in arguments.items()}
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "answer.json")
        command = [sys.executable, str(_PROCESS), str(path.resolve()), json.dumps(texts), str(output)]
        try:
            done = subprocess.run(command, capture_output=True, timeout=TIMEOUT, cwd=folder)
        except subprocess.TimeoutExpired as error:
            raise where.error(f"xacro was still expanding it after {TIMEOUT:g} s") from error
        if done.returncode:
            raise where.error(f"xacro cannot expand it: {_shortened(done.stderr.decode(errors='replace'))}")
        answer: dict[str, Any] = json.loads(output.read_text(encoding="utf-8"))
    if "error" in answer:
        raise where.error(_failure(answer, texts))
    for name in texts:
        if name not in answer["known"]:  # xacro itself would pass over a misspelt name
            raise where.error(f"has no xacro argument '{name}'. {suggest(name, answer['known'])}")
    return answer


def _failure(answer: dict[str, Any], given: Mapping[str, str]) -> str:
    """Say why xacro failed, and how to give the argument that may be the cause."""
    missing = answer["missing"]
    if missing:
        return f"needs the xacro argument '{missing}'. Give it {_HOW.format(name=missing)}."
    text = f"xacro cannot expand it: {_shortened(answer['error'])}"
    words = re.findall(r"\w+", answer["error"])
    for name, value in answer["used"].items():
        # Some files make an argument compulsory by giving it a default that cannot work.
        if name not in given and value in words:
            return f"{text}. '{value}' is the default of the argument '{name}'. Give it {_HOW.format(name=name)}."
    return text


def _as_text(value: str | bool | int | float) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _shortened(text: str) -> str:
    return " ".join(text.split())[:500]

"""Expand a xacro file with the xacro program. It evaluates the file's expressions, as it does in any launch."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree.ElementTree import Element

from sim2real_ros.inputs.errors import InputError, Where, require
from sim2real_ros.inputs.files import check_file
from sim2real_ros.inputs.xml_file import MAX_BYTES, read_xml

TIMEOUT = 30.0  # s


def expand_xacro(path: Path) -> Element:
    """Return the XML that a xacro file expands to, with its arguments at their defaults.

    It runs in a process of its own, so that a macro that never ends can be timed out.
    """
    check_file(path, MAX_BYTES)
    require("xacro", "xacro")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "expanded.urdf")
        command = [sys.executable, "-c", "import xacro; xacro.main()", "-o", str(output), str(path.resolve())]
        try:
            done = subprocess.run(command, capture_output=True, timeout=TIMEOUT, cwd=folder)
        except subprocess.TimeoutExpired as error:
            raise Where(path).error(f"xacro was still expanding it after {TIMEOUT:g} s") from error
        if done.returncode:
            cause = " ".join(done.stderr.decode(errors="replace").split())[:500]
            raise Where(path).error(f"xacro cannot expand it: {cause}")
        try:
            return read_xml(output)
        except InputError as error:
            raise Where(path).error(str(error).replace(str(output), "once expanded")) from error

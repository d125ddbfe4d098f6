"""Unitree's message classes for rclpy, which the usual script needs: the installed ones, or ones built here.

They are built as colcon would build them, by ROS's own generators and a C++ compiler, once, into a cache.
Run as a module, this builds the package and into the folder that its two arguments name.
"""

from __future__ import annotations

import hashlib
import importlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sim2real_ros.drivers.unitree_types import FIELDS
from sim2real_ros.lab.bench.figure import Unmeasurable

_SERIALIZER = "rosidl_typesupport_fastrtps_c"
_INTROSPECTION = "rosidl_typesupport_introspection_c"
_TYPE_SUPPORTS = [_SERIALIZER, _INTROSPECTION]
_DISPATCHER = "rosidl_typesupport_c"
_GENERATORS = ("rosidl_generator_type_description", "rosidl_generator_c", "rosidl_generator_py")
_HEADERS = (
    "rcutils",
    "rmw",
    "rosidl_runtime_c",
    "rosidl_runtime_cpp",
    "rosidl_typesupport_interface",
    "rosidl_typesupport_fastrtps_cpp",
    _DISPATCHER,
    *_TYPE_SUPPORTS,
)
_LIBRARIES = ("rcutils", "rosidl_runtime_c", "fastcdr", "stdc++", _DISPATCHER, *_TYPE_SUPPORTS)
_SHOWN_OUTPUT = 300  # characters from the end of a failed build's output


def message_environment(package: str, say: Callable[[str], None]) -> dict[str, str]:
    """Return the variables with which a process can import `package`, such as unitree_go.

    Raise Unmeasurable, with what to install, if it is not installed and cannot be built.
    """
    if importlib.util.find_spec(package) is not None:
        return {}
    folder = _cache_folder(package)
    if not folder.exists():
        say(f"Building the message package {package} for the usual script, once, in {folder}.")
        _build_in_child(package, folder)
    return {
        variable: os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))
        for variable in ("PYTHONPATH", "LD_LIBRARY_PATH")
    }


def _cache_folder(package: str) -> Path:
    """Return a folder whose name changes with anything that the build depends on."""
    from_ros = importlib.util.find_spec("rclpy")
    assert from_ros is not None and from_ros.origin is not None
    ros_installed_at = Path(from_ros.origin).stat().st_mtime
    inputs = (
        _definitions(package),
        _TYPE_SUPPORTS,
        sys.version,
        np.__version__,
        from_ros.origin,
        ros_installed_at,
    )
    digest = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "sim2real" / f"{package}-{digest}"


def _build_in_child(package: str, folder: Path) -> None:
    """Build `package` so that `folder` appears whole or not at all. The generators take over a process's output."""

    def unavailable(cause: str) -> Unmeasurable:
        return Unmeasurable(
            f"The usual script needs the ROS message package {package}, which is not installed and cannot be "
            f"built here: {cause}. Build and source unitree_ros2, or with ROS 2 Jazzy install gcc, g++ and "
            "Python's headers."
        )

    if missing := [compiler for compiler in ("gcc", "g++") if shutil.which(compiler) is None]:
        raise unavailable(f"there is no {' or '.join(missing)}")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            command = [sys.executable, "-m", __name__, package, scratch]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                raise unavailable(" ".join(done.stderr.split())[-_SHOWN_OUTPUT:])
            (Path(scratch) / "python").rename(folder)
    except OSError as error:
        if not folder.exists():  # or else another bench has just built it
            raise unavailable(str(error)) from error


def _definitions(package: str) -> dict[str, str]:
    """Return the text of each of the package's .msg files, by the message's name."""
    return {
        kind.rpartition("/")[2]: fields.replace("byte", "uint8").replace(", ", "\n")
        for kind, fields in FIELDS.items()
        if kind.startswith(f"{package}/")
    }


def _prefix_of(ros_package: str) -> Path:
    """Return where a ROS package is installed. ROS's wheels go into Python's own prefix."""
    prefixes = [*filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)), sys.prefix]
    for prefix in map(Path, prefixes):
        if (prefix / "share" / ros_package).is_dir():
            return prefix
    raise SystemExit(f"ROS's package {ros_package} is not installed")


def _templates_of(ros_package: str) -> Path:
    return _prefix_of(ros_package) / "share" / ros_package / "resource"


def _generate(package: str, scratch: Path) -> None:
    """Write the package's Python to `scratch`/python, and its C and C++ there and to `scratch`/c."""
    adapter = importlib.import_module("rosidl_adapter")
    sources = scratch / "c" / package
    (scratch / "msg").mkdir()
    definitions = _definitions(package)
    for name, text in definitions.items():
        (scratch / "msg" / f"{name}.msg").write_text(text)
        adapter.convert_to_idl(scratch, package, Path("msg") / f"{name}.msg", scratch / "idl")

    def arguments(generator: str, output: Path) -> str:
        values = {
            "package_name": package,
            "output_dir": str(output),
            "template_dir": str(_templates_of(generator)),
            "idl_tuples": [f"{scratch / 'idl'}:msg/{name}.idl" for name in definitions],
            "type_description_tuples": [f"msg/{name}.idl:{sources}/msg/{name}.json" for name in definitions],
            "target_dependencies": [],
        }
        path = scratch / f"{generator}.json"
        path.write_text(json.dumps(values))
        return str(path)

    hashes, structs, classes = map(importlib.import_module, _GENERATORS)
    hashes.generate_type_hash(arguments(hashes.__name__, sources))
    structs.generate_c(arguments(structs.__name__, sources))
    importlib.import_module(_SERIALIZER).generate_typesupport_fastrtps_c(arguments(_SERIALIZER, sources))
    importlib.import_module(_INTROSPECTION).generate_c(arguments(_INTROSPECTION, sources / "introspection"))
    importlib.import_module(_DISPATCHER).generate_c(arguments(_DISPATCHER, sources), _TYPE_SUPPORTS)
    for path in (sources / "introspection").rglob("*.h"):  # its sources have the names of others
        path.rename(sources / "msg" / "detail" / path.name)
    classes.generate_py(arguments(classes.__name__, scratch / "python" / package), [_DISPATCHER])
    (scratch / "python" / package / "__init__.py").touch()
    for owner in (structs.__name__, *_TYPE_SUPPORTS):
        header = f"{owner}__visibility_control.h"
        text = (_templates_of(owner) / f"{header}.in").read_text()
        text = text.replace("@PROJECT_NAME@", package).replace("@PROJECT_NAME_UPPER@", package.upper())
        (sources / "msg" / header).write_text(text)


def _compile(package: str, scratch: Path) -> None:
    """Compile everything that was generated into the one extension module that rclpy looks for."""
    prefix = _prefix_of("rosidl_runtime_c")
    includes = [scratch / "c", sysconfig.get_paths()["include"], np.get_include(), prefix / "include"]
    includes += [_prefix_of(name) / "include" / name for name in _HEADERS]
    includes.append(prefix / "include" / "fastcdr")
    sources = [path for path in sorted(scratch.rglob("*")) if path.suffix in (".c", ".cpp")]
    module = scratch / "python" / package / f"{package}_s__{_DISPATCHER}.so"
    command = ["gcc", "-O2", "-w", "-shared", "-fPIC", "-o", module, *sources, f"-L{prefix / 'lib'}"]
    command += [f"-I{folder}" for folder in includes]
    command += [f"-l{library}" for library in _LIBRARIES]
    if subprocess.run(list(map(str, command)), check=False).returncode:
        raise SystemExit(1)
    for name in _TYPE_SUPPORTS:  # ROS opens each as a library of its own
        (scratch / "python" / f"lib{package}__{name}.so").symlink_to(Path(package) / module.name)


if __name__ == "__main__":
    _generate(sys.argv[1], Path(sys.argv[2]))
    _compile(sys.argv[1], Path(sys.argv[2]))

"""Find a Python that has Gazebo's modules."""

from __future__ import annotations

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from sim2real_ros.inputs.errors import InputError

GAZEBO_VARIABLE = "SIM2REAL_GAZEBO"
SERVER = Path(__file__).with_name("server.py")
CAMERA_SERVER = SERVER.with_name("camera_server.py")
_CHECKOUT = Path(__file__).resolve().parents[3]
# A copy that colcon or pip installed does not know where the checkout is.
_THEN = (
    "" if (_CHECKOUT / "Makefile").exists() else f" and set {GAZEBO_VARIABLE} to the .gazebo that it makes"
)
_HOW = (
    f"Run `make gazebo` in the checkout{_THEN}, or install Gazebo Harmonic or later with its Python modules "
    f"(apt: gz-harmonic, from the Gazebo project's repository). With conda: `conda env create -p DIR -f "
    f"{SERVER.with_name('environment.yml')}`, then set {GAZEBO_VARIABLE}=DIR."
)


def find_gazebo() -> Path:
    """Return the first Python with Gazebo: the one that the variable names, the checkout's, ours, the system's."""
    named = os.environ.get(GAZEBO_VARIABLE)
    if named:
        python = Path(named).absolute()
        if python.is_dir():
            python = python / "bin" / "python3"
        if not _has_gazebo(python):
            raise InputError(
                f"{GAZEBO_VARIABLE} is {named}, which has no Python with Gazebo's modules. {_HOW}"
            )
        return python
    for python in (_CHECKOUT / ".gazebo/bin/python3", Path(sys.executable), Path("/usr/bin/python3")):
        if _has_gazebo(python):
            return python
    raise InputError(f"Gazebo is not installed. {_HOW}")


def has_display() -> bool:
    """Return whether an X or Wayland display is set, on which Gazebo's window could open."""
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def environment_for(python: Path) -> dict[str, str]:
    """Return the environment variables with which to run this Python.

    A conda environment brings every library, and ROS's copies must not come before them.
    """
    environment = dict(os.environ)
    prefix = python.parents[1]
    if (prefix / "conda-meta").is_dir() and python != Path(sys.executable):
        for name in ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "GZ_CONFIG_PATH"):
            environment.pop(name, None)
        environment.update(
            PATH=os.pathsep.join([str(python.parent), environment.get("PATH", os.defpath)]),
            CONDA_PREFIX=str(prefix),
            OGRE2_RESOURCE_PATH=str(prefix / "lib" / "OGRE-Next"),
            PYTHONNOUSERSITE="1",
        )
        # It brings no graphics driver, and its EGL does not look for the system's.
        environment.setdefault(
            "__EGL_VENDOR_LIBRARY_DIRS", "/etc/glvnd/egl_vendor.d:/usr/share/glvnd/egl_vendor.d"
        )
    return environment


@cache
def _has_gazebo(python: Path) -> bool:
    try:
        command = [str(python), str(SERVER), "--probe"]
        done = subprocess.run(command, env=environment_for(python), capture_output=True, timeout=60)
        return done.returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False

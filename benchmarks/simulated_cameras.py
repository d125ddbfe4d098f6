"""Reproduce the figures of the simulated cameras in docs/reference/benchmarks.md, as JSON.

Run `python -m benchmarks.simulated_cameras mujoco gazebo` from the repository's root. The bundled quadruped
carries a camera that looks back at its own body and the floor. Each way of making a picture is timed, and its
depths are compared with those that rays give.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import time
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.deployment.simulated_cameras import CameraFlaws, MountError
from sim2real_ros.examples import QUADRUPED
from sim2real_ros.sim.robot import SimulatedRobot

FRAMES = 20
CLOSE = 0.002  # m
MOUNT = {"frame": "trunk", "position": [0.7, 0.1, 0.1], "rpy": [0, 0.4, 3.0], "vertical_fov": 58}
BASELINE = "depth 64×36 by rays"
# The back end, the camera's type and size, and its further settings.
CASES: dict[str, tuple[str, str, list[int], dict[str, str]]] = {
    BASELINE: ("mujoco", "depth", [64, 36], {}),
    "depth 640×480 by rays": ("mujoco", "depth", [640, 480], {}),
    "depth 640×480 by OpenGL": ("mujoco", "depth", [640, 480], {"depth_from": "opengl"}),
    "colour 224×224": ("mujoco", "color", [224, 224], {}),
    "colour 640×480": ("mujoco", "color", [640, 480], {}),
    "depth 640×480 in Gazebo": ("gazebo", "depth", [640, 480], {}),
    "colour 224×224 in Gazebo": ("gazebo", "color", [224, 224], {}),
}


def cpu_time() -> float:
    """Return the CPU time of this process and of its living children, in s."""
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    threads = [file for child in children for file in Path(f"/proc/{child}/task").glob("*/schedstat")]
    return time.process_time() + 1e-9 * sum(int(file.read_text().split()[0]) for file in threads)


def measure(backend: str, kind: str, size: list[int], more: dict[str, str]) -> tuple[float, Any]:
    """Return the CPU time that a frame takes, in s, and the last frame."""
    settings = yaml.safe_load(QUADRUPED.read_text())
    settings["policy"]["cameras"] = {"eye": {"topic": "eye", "type": kind, "size": size, "rate": 1}}
    settings["simulation"] |= {"cameras": {"eye": MOUNT | more}, "start_height": 0.4}
    deployment = load_deployment(QUADRUPED, backend=backend, text=yaml.safe_dump(settings))
    with contextlib.closing(SimulatedRobot(deployment)) as robot:
        robot.cameras.read(0, 0)  # the first picture compiles shaders
        began = cpu_time()
        for second in range(1, FRAMES + 1):
            # A picture of a scene that has not changed is not made again.
            robot.cameras.by_name["eye"].flaws = CameraFlaws(
                mount_error=MountError(rpy=(0, 0, 0.01 * second))
            )
            [frame] = robot.cameras.read(second, second)
        return (cpu_time() - began) / FRAMES, frame.pixels


def main() -> None:
    """Measure the cases of the back ends that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="+", choices=["mujoco", "gazebo"])
    backends = parser.parse_args().backends
    results = {name: measure(*case) for name, case in CASES.items() if case[0] in backends or "rays" in name}
    baseline, _ = results[BASELINE]
    _, by_rays = results["depth 640×480 by rays"]
    near = by_rays < 5
    figures = {}
    for name, (seconds, pixels) in results.items():
        figures[name] = {"ms": round(1e3 * seconds, 2), "ratio": round(seconds / baseline, 1)}
        if pixels.shape == by_rays.shape and pixels is not by_rays:
            figures[name]["agrees"] = round(float(np.mean(np.abs(pixels[near] - by_rays[near]) < CLOSE)), 4)
    print(json.dumps(figures, indent=2, ensure_ascii=False))


if __name__ == "__main__":
    main()

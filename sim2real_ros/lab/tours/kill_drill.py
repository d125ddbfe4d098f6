"""Kill each of a deployment's processes in turn, from a child process and on a graph of its own.

A stack in lockstep keeps only about one core busy, so this can run beside another.
"""

from __future__ import annotations

import dataclasses
import json
import signal
import subprocess
import sys
from pathlib import Path

from sim2real_ros.lab.drill.catalogue import drill_goal
from sim2real_ros.lab.drill.processes import lost_processes
from sim2real_ros.lab.drill.result import DrillResult
from sim2real_ros.lab.drill.scene import open_scene
from sim2real_ros.lab.tours.climbing import TourFailed
from sim2real_ros.nodes.bringup.processes import Bringup

_ERROR_TAIL = 1000  # characters of the child's standard error that are shown


class KillDrill:
    """A context manager. The drill starts at once, and is interrupted on exit if it is still running."""

    def __init__(self, deployment: Path) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-m", __name__, str(deployment)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,  # the terminal's Ctrl-C is ours to pass on, and only once
        )

    def __enter__(self) -> KillDrill:
        return self

    def __exit__(self, *_: object) -> None:
        if self._child.returncode is None:
            self._child.terminate()
            self._child.communicate()

    def results(self) -> list[DrillResult]:
        """Wait for the drill's end, and return one result for each process."""
        output, errors = self._child.communicate()
        if self._child.returncode != 0:
            raise TourFailed(f"the drills on the graph did not run to their end.\n{errors[-_ERROR_TAIL:]}")
        last_line = output.splitlines()[-1]  # a middleware may print too
        return [DrillResult(**fields) for fields in json.loads(last_line)]


def _play(deployment: Path) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the stack is stopped in order
    bringup = Bringup(deployment)
    with open_scene(bringup, drill_goal(bringup.load(), None)) as scene:
        results = list(lost_processes(scene, (signal.SIGKILL,)))
    print(json.dumps([dataclasses.asdict(result) for result in results]))


if __name__ == "__main__":
    _play(Path(sys.argv[1]))

"""The folder that a tour works in, and the copy of the bundled arm that a short tour uses."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.lab.train.derived import as_text, source_data


def new_tour_folder(parent: Path, tour: str) -> Path:
    """Make a new folder in `parent`, named after the tour and the time, and return its absolute path."""
    parent.mkdir(parents=True, exist_ok=True)
    prefix = time.strftime(f"{tour}-%Y%m%d-%H%M%S-")
    return Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).resolve()


def write_arm_with_short_gates(file: Path, runs: int, checks: Sequence[str]) -> None:
    """Write the bundled arm's deployment, with gates that need only `runs` runs each.

    Leaving shadow needs `checks` in place of the whole drill. The fingerprint differs from the bundled arm's,
    so nothing that this copy earns counts for the original.
    """
    data = source_data(load_deployment(ARM))
    data["gates"]["runs"] = runs
    data["gates"]["checks"] = {"tethered": list(checks)}
    write_whole(
        file, as_text(data, "The bundled arm, with shorter gates for a tour. Do not copy them to a robot.")
    )

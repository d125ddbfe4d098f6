"""The files that a trained residual leaves beside its networks, whichever method trained it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.lab.randomize.randomization import save_randomization
from sim2real_ros.lab.train.derived import FILE, as_text
from sim2real_ros.lab.train.recipe import RANGES, RECORD, SAMPLES, Recipe, composed_data
from sim2real_ros.lab.trials.cases import Study


def refuse_cameras(base: Deployment) -> None:
    """Raise if the networks of `base` take a camera's frames."""
    if base.settings.policy.seen_cameras:
        raise (base.where / "policy.cameras").error(
            "a residual cannot be trained on a policy that sees: its reference samples would lack the frames"
        )


def composed_text(base: Deployment, recipe: Recipe) -> str:
    """Return the file of the deployment that adds the recipe's residual to `base`."""
    heading = f"{base.settings.name} with a trained residual, written by `sim2real train`."
    return as_text(composed_data(base, recipe), heading)


def export(folder: Path, base: Study, text: str, samples: str, version: int, record: dict[str, Any]) -> None:
    """Write the reference samples, the ranges, the training record of this `version`, and last the deployment."""
    write_whole(folder / SAMPLES, samples)
    save_randomization(base.randomization, folder / RANGES)
    header = {"version": version, "base": fingerprint(base.deployment).portable}
    write_whole(folder / RECORD, json.dumps(header | record, indent=1) + "\n")
    write_whole(folder / FILE, text)

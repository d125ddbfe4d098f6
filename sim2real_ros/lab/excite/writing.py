"""Write an excitation into a new folder as a deployment, once its rehearsal has passed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.inputs.outputs import is_new_or_empty
from sim2real_ros.lab.excite import excitation
from sim2real_ros.lab.excite.preview import ExcitationPreview, rehearse


@dataclass(frozen=True)
class WrittenExcitation:
    """An excitation's files, and how its rehearsal went."""

    preview: ExcitationPreview
    warnings: list[str]  # the rehearsal's, and what nothing will watch on the robot
    parts: list[tuple[str, float, float]]  # each one's name, start and end, in s
    deployment: Path | None  # None if the rehearsal failed
    log: Path


def write_excitation(
    source: Deployment, plan: excitation.ExcitationPlan, folder: Path, progress: Callable[[str], None]
) -> WrittenExcitation:
    """Plan the motion for `source`'s robot, rehearse it in simulation, and write it into the new `folder`."""
    if not is_new_or_empty(folder):
        raise Where(folder).error("already exists. Name a new or empty folder with -o.")
    motion = excitation.plan_motion(source, plan)
    text = excitation.deployment_text(source, plan, motion)
    model = excitation.motion_model(motion)
    deployment_file = folder / "deployment.yaml"
    model_file = folder / excitation.MODEL
    log = folder / "rehearsal.mcap"
    folder.mkdir(parents=True, exist_ok=True)
    model_file.write_bytes(model)
    try:
        deployment = load_deployment(deployment_file, backend=source.backend, text=text)
        progress(f"Rehearsing {motion.duration:.0f} s of motion in {source.backend}…")
        preview = rehearse(deployment, motion, log)
    except BaseException:
        model_file.unlink(missing_ok=True)
        log.unlink(missing_ok=True)
        raise
    if not preview.problems:  # what failed in simulation must not be there to start
        write_whole(deployment_file, text)
    return WrittenExcitation(
        preview,
        warnings=preview.warnings + _cautions(source, deployment),
        parts=excitation.timetable(source, motion),
        deployment=None if preview.problems else deployment_file,
        log=log,
    )


def _cautions(source: Deployment, deployment: Deployment) -> list[str]:
    safety = deployment.settings.safety
    cautions = []
    if source.robot.floating:
        cautions.append(
            "Nothing balances the robot. Fix its base on a stand, with its feet clear of the floor."
        )
    if not safety.temperature:
        cautions.append("Heat is not watched: the deployment sets no temperature. Give --max-temperature.")
    if not safety.voltage:
        cautions.append("Voltage is not watched: the deployment sets no band. Give --voltage.")
    return cautions

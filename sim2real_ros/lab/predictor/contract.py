"""What to train, and the deployment file that runs the result."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.train.derived import as_text, source_data
from sim2real_ros.policy.contract import PREDICTABLE

MODEL = "predictor.onnx"


@dataclass(frozen=True)
class PredictorRecipe:
    """The settings of one training of a predictor."""

    delay: float  # s from a reading to the motors' answer, at the longest, the twin's own delay included
    episodes: int = 50  # with the predictor running. A third as many come first, without it.
    trials: int = 24  # held-out robots
    seed: int = 0


def refuse_unfit(deployment: Deployment) -> None:
    """Raise InputError if no predictor can be trained for this deployment."""
    policy = deployment.settings.policy
    where = deployment.where / "policy"
    if deployment.backend != "mujoco":
        raise InputError("Training needs MuJoCo. Leave out --backend.")
    if policy.predictor is not None:
        raise (where / "predictor").error("is there already. Start from the base's deployment.")
    if policy.action.chunk.background:
        raise (where / "action.chunk.background").error(
            "a predictor cannot serve such chunks, which already skip their late actions"
        )
    for joint in deployment.joints:
        if deployment.robot.joints[joint].kind == "continuous":
            raise (where / "joints").error(
                f"{joint} turns without end, and a predictor is linear in each joint's position"
            )


def predicted_fields(deployment: Deployment) -> tuple[str, ...]:
    """Return the joints' motion, and as much of the base's as the policy observes."""
    observed = deployment.builder.needs if deployment.robot.floating else frozenset()
    return tuple(name for name in PREDICTABLE if name in observed | {"position", "velocity"})


def deployment_text(source: Deployment, predictor: dict[str, Any]) -> str:
    """Return the file of `source` with this predictor, and with what flags changed in it."""
    settings = source.settings
    data = source_data(source)
    if settings.robot.odometry.source is not None:
        odometry = data["robot"].get("odometry") or {}
        data["robot"]["odometry"] = {**odometry, "source": settings.robot.odometry.source}
    data["policy"].pop("inference_time", None)
    if settings.policy.inference_time:
        data["policy"]["inference_time"] = settings.policy.inference_time
    data["policy"]["predictor"] = {"model": MODEL, **predictor}
    return as_text(data, f"{settings.name} with a delay predictor, written by `sim2real train predictor`.")

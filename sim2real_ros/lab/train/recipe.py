"""What to train, and the contract that the result runs under."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.train.derived import source_data
from sim2real_ros.robot.quantities import Array

RESIDUAL = "residual.onnx"
ENCODER = "encoder.onnx"
SAMPLES = "samples.jsonl"
RECORD = "training.json"
RANGES = "ranges.yaml"
FILES = (RESIDUAL, ENCODER, SAMPLES, RECORD, RANGES)
STAGE = "adaptation"
LATENT = "latent"
LATENT_BOUND = 4.0  # standard deviations of the training data
LIMIT_SHARE = 0.25  # of the effort limit
RISE_TIME = 0.1  # s from zero to the residual's limit
_BODY_TERMS = {"angular_velocity": "base_ang_vel", "orientation": "projected_gravity"}


@dataclass(frozen=True)
class Recipe:
    """The settings of one training of a residual."""

    latent: int = 0  # its size; 0 trains no encoder
    history: int = 10  # policy steps that the encoder sees
    type: str | None = None  # default: position if every joint has a kp, since every driver passes that on
    limit: float = LIMIT_SHARE
    rise_time: float = RISE_TIME
    effort_penalty: float = 0.02
    slew_penalty: float = 0.5
    rounds: int = 4
    episodes: int = 50  # in each round
    seconds: float = 4.8  # of each episode
    epochs: int = 20  # in each round
    trials: int = 24  # held-out robots
    seed: int = 0
    observations: tuple[Any, ...] | None = None  # the residual's terms as a file has them, before any latent


def residual_limits(deployment: Deployment, kind: str | None, share: float) -> tuple[str, Array]:
    """Return the residual's type, and the residual on each joint that makes this `share` of its effort limit."""
    policy = deployment.settings.policy
    joints = deployment.joints
    if policy.residual is not None:
        raise (deployment.where / "policy.residual").error(
            "is there already. Start from the base's deployment."
        )
    kp = policy.kp.resolve(joints)
    kd = policy.kd.resolve(joints)
    kind = kind or ("position" if kp.all() else "effort")
    stiffness = {"position": kp, "velocity": kd, "effort": np.ones_like(kp)}[kind]
    if not stiffness.all():
        raise InputError(f"A {kind} residual cannot move {joints[stiffness.argmin()]}, whose gain is 0.")
    return kind, share * deployment.limits.powered.effort / stiffness


def composed_data(deployment: Deployment, recipe: Recipe) -> dict[str, Any]:
    """Return the deployment's own file as data, with the residual and its encoder added."""
    kind, limit = residual_limits(deployment, recipe.type, recipe.limit)
    data = source_data(deployment)
    policy = data["policy"]
    body = []
    if deployment.robot.floating:
        measured = deployment.limits.needs | deployment.limits.task_needs
        body = [term for field, term in _BODY_TERMS.items() if field in measured]
    terms: list[Any] = ["joint_pos_rel", "joint_vel", *body, {"term": "base_effort", "history": 2}]
    if recipe.observations is not None:
        terms = list(recipe.observations)
    if recipe.latent:
        if STAGE in deployment.settings.policy.stages:
            raise (deployment.where / "policy.stages" / STAGE).error("is the encoder's name. Rename it.")
        recent = [{"term": term, "history": recipe.history} for term in ("joint_vel", "last_effort")]
        encoder = {
            "model": ENCODER,
            "outputs": {LATENT: recipe.latent},
            "bound": LATENT_BOUND,
            "observations": ["joint_pos_rel", *body, *recent],
        }
        policy["stages"] = {**(policy.get("stages") or {}), STAGE: encoder}
        terms.append({"term": "stage_output", "params": {"stage": STAGE}})
    policy["residual"] = {
        "model": RESIDUAL,
        "type": kind,
        "limit": [float(f"{x:.4g}") for x in limit],
        "slew": [float(f"{x:.4g}") for x in limit / recipe.rise_time],
        "observations": terms,
        "samples": SAMPLES,
    }
    return data

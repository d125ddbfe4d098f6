"""What to train, and the contract that the result runs under."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.train.derived import source_data
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode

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
IMITATION_ONLY = (
    "latent",
    "history",
    "rounds",
    "episodes",
    "epochs",
)  # the fields of a recipe that PPO lacks
_CASES = 1 << 24  # for each training seed; `stress` counts up from 0, far under all of them
_TETHERED_EVERY = 4  # one episode in so many is tethered, since the residual must pass that gate too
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

    @property
    def cases(self) -> range:
        """Return the seeds of the cases that belong to this training's seed. Training counts up from the first."""
        return range((self.seed + 1) * _CASES, (self.seed + 2) * _CASES)

    @property
    def held_out(self) -> range:
        """Return the seeds of the cases that score the result."""
        return self.cases[-self.trials :]


def training_mode(case: int) -> Mode:
    """Return the mode in which the case with this seed is trained on."""
    is_tethered = case % _TETHERED_EVERY == _TETHERED_EVERY - 1
    return Mode.TETHERED if is_tethered else Mode.POWERED


def residual_limits(deployment: Deployment, kind: str | None, share: float) -> tuple[str, Array]:
    """Return the residual's type, and the residual on each joint that makes this `share` of its effort limit."""
    policy = deployment.settings.policy
    joints = deployment.joints
    if policy.residual is not None:
        raise (deployment.where / "policy.residual").error(
            "is there already. Start from the base's deployment."
        )
    if policy.predictor is not None:
        raise (deployment.where / "policy.predictor").error(
            "must be trained last. Start from the base's deployment, and train a predictor on the result."
        )
    kp = policy.kp.resolve(joints)
    kd = policy.kd.resolve(joints)
    kind = kind or ("position" if kp.all() else "effort")
    stiffness = {"position": kp, "velocity": kd, "effort": np.ones_like(kp)}[kind]
    if not stiffness.all():
        raise InputError(f"A {kind} residual cannot move {joints[stiffness.argmin()]}, whose gain is 0.")
    return kind, share * deployment.limits.powered.effort / stiffness


def body_terms(deployment: Deployment) -> list[str]:
    """Return the terms of a floating base's motion that the deployment measures already."""
    if not deployment.robot.floating:
        return []
    measured = deployment.limits.needs | deployment.limits.task_needs
    return [term for field, term in _BODY_TERMS.items() if field in measured]


def composed_data(deployment: Deployment, recipe: Recipe) -> dict[str, Any]:
    """Return the deployment's own file as data, with the residual and its encoder added."""
    kind, limit = residual_limits(deployment, recipe.type, recipe.limit)
    data = source_data(deployment)
    policy = data["policy"]
    body = body_terms(deployment)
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

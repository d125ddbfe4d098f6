"""Train a residual, and an encoder for it, by imitating the teacher on the states that the pupil reaches.

Each round runs the latest networks behind the supervisor on new drawn robots, has the teacher label every
step, and fits again on all rounds so far (DAgger). See docs/how-to/train.md.
"""

from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.inputs.errors import InputError, Where, require
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.lab.randomize.randomization import save_randomization
from sim2real_ros.lab.train import recipe as files
from sim2real_ros.lab.train.derived import FILE, as_text, new_folder
from sim2real_ros.lab.train.recipe import LATENT, LATENT_BOUND, STAGE, Recipe, composed_data
from sim2real_ros.lab.train.reference import reference_samples
from sim2real_ros.lab.train.regressor import Regressor
from sim2real_ros.lab.train.teacher import Lesson, Teacher, attainable, penalized
from sim2real_ros.lab.trials.cases import Case, CaseResult, CaseRunner
from sim2real_ros.policy.actions import ActionMapper
from sim2real_ros.policy.residual import ResidualBounds
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode

VERSION = 1
LATENT_TIME = 0.1  # s over which the latent averages the missing effort
_SEEDS = 1 << 24  # for each training seed; `stress` counts up from 0, far under all of them


@dataclass(frozen=True)
class Score:
    """On held-out robots."""

    success: float
    error: float | None  # the task's mean, over the runs that have one
    missing_effort: float  # RMS, as a share of the effort limit

    @classmethod
    def of(cls, results: list[CaseResult], missing: Array) -> Score:
        errors = [result.error for result in results if result.error is not None]
        success = sum(result.passed for result in results) / len(results)
        return cls(success, float(np.mean(errors)) if errors else None, float(np.sqrt(np.mean(missing**2))))


@dataclass(frozen=True)
class Training:
    before: Score
    after: Score
    steps: int

    @property
    def helps(self) -> bool:
        before = self.before
        after = self.after
        if before.error is None:
            return after.success >= before.success and after.missing_effort < before.missing_effort
        return after.success >= before.success and after.error is not None and after.error < before.error


class Pupil:
    """The residual's network and the encoder, which it writes where the composed deployment reads them."""

    def __init__(self, deployment: Deployment, recipe: Recipe) -> None:
        policy = deployment.settings.policy
        builder = deployment.builder
        assert policy.residual is not None and builder.residual is not None
        self._recipe = recipe
        self._folder = deployment.path.parent
        self._period = policy.period
        self.bounds = ResidualBounds.of(policy.residual, deployment.joints, policy.period)
        self.stiffness = self.bounds.stiffness(ActionMapper(policy, deployment.setup).rest)
        self._head = Regressor(builder.residual.size, len(deployment.joints), recipe.seed)
        self._encoder = (
            Regressor(builder.stages[STAGE].size, recipe.latent, recipe.seed) if recipe.latent else None
        )
        self._summary: Any = None  # from the slow part of the missing effort to the latent
        self._seen = Lesson()
        self._write()

    def take(self, lesson: Lesson, envelope: Any) -> None:
        recipe = self._recipe
        wanted = lesson["missing"] / self.stiffness
        smooth = penalized(wanted, recipe.effort_penalty, recipe.slew_penalty)
        label = attainable(smooth, lesson, self.bounds, envelope, self._period)
        self._seen.add(observation=lesson["observation"], label=label)
        if self._encoder is not None:
            slow = penalized(wanted, 0.0, (LATENT_TIME / self._period) ** 2) / self.bounds.limit
            self._seen.add(history=lesson["history"], slow=np.clip(slow, -1, 1))

    def learn(self, rate: float) -> None:
        seen = {name: np.concatenate(rows) for name, rows in self._seen.rows.items()}
        if self._encoder is not None:
            if self._summary is None:
                self._summary = require("sklearn.decomposition", "train").PCA(
                    self._recipe.latent, whiten=True, svd_solver="full"
                )
                self._summary.fit(seen["slow"])
            self._encoder.fit(
                seen["history"], self._summary.transform(seen["slow"]), self._recipe.epochs, rate
            )
        self._head.fit(
            self.observed(seen["observation"], seen.get("history")), seen["label"], self._recipe.epochs, rate
        )
        self._write()

    def observed(self, observation: Array, history: Array | None) -> Array:
        """With the present encoder's latent, in place of the one that was there."""
        if self._encoder is None or history is None:
            return observation
        latent = np.clip(self._encoder.predict(history), -LATENT_BOUND, LATENT_BOUND)
        return np.hstack([observation[:, : -latent.shape[1]], latent])

    def act(self, observation: Array) -> Array:
        return self._head.predict(observation)

    def _write(self) -> None:
        (self._folder / files.RESIDUAL).write_bytes(self._head.onnx("residual"))
        if self._encoder is not None:
            (self._folder / files.ENCODER).write_bytes(self._encoder.onnx(LATENT))


def train(
    base: CaseRunner,
    recipe: Recipe,
    folder: Path,
    progress: Callable[[str], None] = lambda text: None,
    keep: bool = False,
) -> Training:
    """Writes a deployment into a new `folder`, but only if it beats the base, or is to be kept anyway."""
    study = base.study
    source = base.study.deployment
    if source.backend != "mujoco":
        raise InputError("Training needs MuJoCo, whose state the teacher reads. Leave out --backend.")
    if recipe.latent > len(source.joints):
        raise Where("--latent").error(f"must be at most the number of joints, {len(source.joints)}")
    heading = f"{source.settings.name} with a trained residual, written by `sim2real train`."
    text = as_text(composed_data(source, recipe), heading)
    with new_folder(folder, files.FILES):
        deployment = load_deployment(folder / FILE, text=text)
        pupil = Pupil(deployment, recipe)
        teacher = Teacher(deployment)
        rig = CaseRunner(dataclasses.replace(study, deployment=deployment))
        first = (recipe.seed + 1) * _SEEDS
        steps = 0
        for turn in range(recipe.rounds):
            for seed in range(first + turn * recipe.episodes, first + (turn + 1) * recipe.episodes):
                mode = Mode.TETHERED if seed % 4 == 3 else Mode.POWERED  # it must pass that gate too
                lesson = _lesson(rig, teacher, recipe, seed, mode)
                if len(lesson) > 1:
                    pupil.take(lesson, deployment.limits.envelope(mode))
                    steps += len(lesson)
            if steps < 50:
                raise InputError(
                    "The supervisor stops the base at once on these robots. See `sim2real stress`."
                )
            pupil.learn(3e-3 * 0.6**turn)
            progress(f"round {turn + 1} of {recipe.rounds}: fitted to {steps} steps")
        progress(f"trying {recipe.trials} held-out robots")
        held_out = range(first + _SEEDS - recipe.trials, first + _SEEDS)
        result = Training(*_scores(base, rig, teacher, pupil, recipe, held_out), steps)
        if result.helps or keep:
            write_whole(folder / files.SAMPLES, reference_samples(rig, pupil.observed, pupil.act, held_out))
            save_randomization(study.randomization, folder / files.RANGES)
            record = {"version": VERSION, "base": fingerprint(source).portable, "recipe": vars(recipe)}
            write_whole(
                folder / files.RECORD, json.dumps(record | dataclasses.asdict(result), indent=1) + "\n"
            )
            write_whole(folder / FILE, text)
    return result


def _lesson(rig: CaseRunner, teacher: Teacher, recipe: Recipe, seed: int, mode: Mode) -> Lesson:
    goals = np.random.default_rng([seed, 6]) if rig.study.goal is None else None
    return teacher.watch(rig.episode(Case(seed), mode=mode), STAGE if recipe.latent else None, goals)


def _scores(
    base: CaseRunner, rig: CaseRunner, teacher: Teacher, pupil: Pupil, recipe: Recipe, seeds: range
) -> tuple[Score, Score]:
    lessons = [
        _lesson(rig, teacher, recipe, seed, Mode.POWERED) for seed in seeds[: math.ceil(len(seeds) / 4)]
    ]
    missing, residual = (
        np.concatenate([lesson[name] for lesson in lessons if len(lesson)] or [np.full(1, np.nan)])
        for name in ("missing", "residual")
    )
    effort = rig.study.deployment.limits.powered.effort
    return (
        Score.of([base.run(Case(seed)) for seed in seeds], missing / effort),
        Score.of([rig.run(Case(seed)) for seed in seeds], (missing - residual * pupil.stiffness) / effort),
    )

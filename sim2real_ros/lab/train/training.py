"""Train a residual, and an encoder for it, by imitating the teacher on the states that the pupil reaches.

Each round runs the latest networks behind the supervisor on new randomized models, has the teacher label
every step, and fits again on all rounds so far (DAgger). See docs/how-to/train.md.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.inputs.errors import InputError, Where, require
from sim2real_ros.lab.train import recipe as files
from sim2real_ros.lab.train.derived import FILE, new_folder
from sim2real_ros.lab.train.export import composed_text, export, refuse_cameras
from sim2real_ros.lab.train.recipe import LATENT, LATENT_BOUND, STAGE, Recipe, training_mode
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
_GOAL_STREAM = 6  # each use of a case's seed has its own random stream
_LEAST_STEPS = 50  # to fit to
_FIRST_RATE = 3e-3
_RATE_DECAY = 0.6  # from round to round


@dataclass(frozen=True)
class Score:
    """How a policy does on held-out randomized models."""

    success: float
    error: float | None  # the task's mean, over the runs that have one
    missing_effort: float  # RMS, as a share of the effort limit

    @classmethod
    def of(cls, results: list[CaseResult], missing: Array) -> Score:
        """Return the score of these runs. `missing` is the effort that they lacked, as a share of its limit."""
        errors = [result.error for result in results if result.error is not None]
        success = sum(result.passed for result in results) / len(results)
        error = float(np.mean(errors)) if errors else None
        return cls(success, error, float(np.sqrt(np.mean(missing**2))))


@dataclass(frozen=True)
class Training:
    """The scores without and with the residual, and the number of steps that it was fitted to."""

    before: Score
    after: Score
    steps: int

    @property
    def helps(self) -> bool:
        """Whether the residual lowers the task's error, or with no task the missing effort, at no loss of success."""
        before = self.before
        after = self.after
        if after.success < before.success:
            return False
        if before.error is None:
            return after.missing_effort < before.missing_effort
        return after.error is not None and after.error < before.error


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
        self._encoder = None
        if recipe.latent:
            self._encoder = Regressor(builder.stages[STAGE].size, recipe.latent, recipe.seed)
        self._pca: Any = None  # from the slow part of the missing effort to the latent
        self._dataset = Lesson()
        self._write()

    def take(self, lesson: Lesson, envelope: Any) -> None:
        """Add a lesson to the training data, with labels that are smoothed and that `envelope` would let through."""
        recipe = self._recipe
        wanted = lesson["missing"] / self.stiffness
        smooth = penalized(wanted, recipe.effort_penalty, recipe.slew_penalty)
        label = attainable(smooth, lesson, self.bounds, envelope, self._period)
        self._dataset.add(observation=lesson["observation"], label=label)
        if self._encoder is not None:
            slow = penalized(wanted, 0.0, (LATENT_TIME / self._period) ** 2) / self.bounds.limit
            self._dataset.add(history=lesson["history"], slow=np.clip(slow, -1, 1))

    def learn(self, rate: float) -> None:
        """Fit the networks to all lessons so far at the learning rate `rate`, and write their ONNX files."""
        data = {name: np.concatenate(rows) for name, rows in self._dataset.rows.items()}
        if self._encoder is not None:
            if self._pca is None:
                self._pca = require("sklearn.decomposition", "train").PCA(
                    self._recipe.latent, whiten=True, svd_solver="full"
                )
                self._pca.fit(data["slow"])
            latent = self._pca.transform(data["slow"])
            self._encoder.fit(data["history"], latent, self._recipe.epochs, rate)
        observation = self.observed(data["observation"], data.get("history"))
        self._head.fit(observation, data["label"], self._recipe.epochs, rate)
        self._write()

    def observed(self, observation: Array, history: Array | None) -> Array:
        """Return the observations with the present encoder's latent in place of the one that was there."""
        if self._encoder is None or history is None:
            return observation
        latent = np.clip(self._encoder.predict(history), -LATENT_BOUND, LATENT_BOUND)
        return np.hstack([observation[:, : -latent.shape[1]], latent])

    def act(self, observation: Array) -> Array:
        """Return the residual for each row of `observation`, before its bounds."""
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
    """Train a residual on the base's study, and return its scores.

    A deployment is written into the new `folder` only if it beats the base, or if `keep` is set.
    """
    study = base.study
    source = base.study.deployment
    if source.backend != "mujoco":
        raise InputError("Training needs MuJoCo, whose state the teacher reads. Leave out --backend.")
    refuse_cameras(source)
    if recipe.latent > len(source.joints):
        raise Where("--latent").error(f"must be at most the number of joints, {len(source.joints)}")
    text = composed_text(source, recipe)
    with new_folder(folder, files.FILES):
        deployment = load_deployment(folder / FILE, text=text)
        pupil = Pupil(deployment, recipe)
        teacher = Teacher(deployment)
        composed = CaseRunner(dataclasses.replace(study, deployment=deployment))
        first = recipe.cases.start
        steps = 0
        for round_index in range(recipe.rounds):
            for seed in range(
                first + round_index * recipe.episodes, first + (round_index + 1) * recipe.episodes
            ):
                mode = training_mode(seed)
                lesson = _lesson(composed, teacher, recipe, seed, mode)
                if len(lesson) > 1:
                    pupil.take(lesson, deployment.limits.envelope(mode))
                    steps += len(lesson)
            if steps < _LEAST_STEPS:
                raise InputError(
                    "The supervisor stops the base at once on these robots. See `sim2real stress`."
                )
            pupil.learn(_FIRST_RATE * _RATE_DECAY**round_index)
            progress(f"round {round_index + 1} of {recipe.rounds}: fitted to {steps} steps")
        progress(f"trying {recipe.trials} held-out robots")
        held_out = recipe.held_out
        before, after = _scores(base, composed, teacher, pupil, recipe, held_out)
        result = Training(before, after, steps)
        if result.helps or keep:
            samples = reference_samples(composed, pupil.observed, pupil.act, held_out)
            record = {"recipe": vars(recipe), **dataclasses.asdict(result)}
            export(folder, study, text, samples, VERSION, record)
    return result


def _lesson(composed: CaseRunner, teacher: Teacher, recipe: Recipe, seed: int, mode: Mode) -> Lesson:
    goals = np.random.default_rng([seed, _GOAL_STREAM]) if composed.study.goal is None else None
    encoder = STAGE if recipe.latent else None
    return teacher.watch(composed.episode(Case(seed), mode=mode), encoder, goals)


def _scores(
    base: CaseRunner, composed: CaseRunner, teacher: Teacher, pupil: Pupil, recipe: Recipe, seeds: range
) -> tuple[Score, Score]:
    """Return the scores of the base and of the composed policy. A quarter of the seeds measure the effort."""
    watched = seeds[: math.ceil(len(seeds) / 4)]
    lessons = [_lesson(composed, teacher, recipe, seed, Mode.POWERED) for seed in watched]
    missing = _joined(lessons, "missing")
    still_missing = missing - _joined(lessons, "residual") * pupil.stiffness
    effort = composed.study.deployment.limits.powered.effort
    before = Score.of([base.run(Case(seed)) for seed in seeds], missing / effort)
    after = Score.of([composed.run(Case(seed)) for seed in seeds], still_missing / effort)
    return before, after


def _joined(lessons: list[Lesson], column: str) -> Array:
    """Return one column of all lessons, or NaN if none has a step."""
    parts = [lesson[column] for lesson in lessons if len(lesson)]
    return np.concatenate(parts) if parts else np.full(1, np.nan)

"""Train a residual by PPO on the twin's Gymnasium environment. See docs/how-to/train.md.

Three sets of robots are kept apart. PPO learns on the first, the second chooses among its checkpoints, and the
held-out ones decide whether that checkpoint beats the base.
"""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.train import recipe as files
from sim2real_ros.lab.train.derived import FILE, new_folder
from sim2real_ros.lab.train.export import composed_text, export, refuse_cameras
from sim2real_ros.lab.train.ppo.budget import Budget
from sim2real_ros.lab.train.ppo.episodes import TrainingEpisodes, with_task_terms
from sim2real_ros.lab.train.ppo.learner import Learner, own_random_state, zero_model
from sim2real_ros.lab.train.ppo.scores import Comparison, OutcomeRunner, TaskScore
from sim2real_ros.lab.train.recipe import IMITATION_ONLY, Recipe
from sim2real_ros.lab.train.reference import reference_samples
from sim2real_ros.lab.trials.cases import Study
from sim2real_ros.policy.residual import ResidualBounds

VERSION = 2  # of the training record. Imitation's is version 1.
CHECKPOINTS = 5  # evenly spaced over the budget
_REPORTS = 20  # lines of progress over the budget


@dataclass(frozen=True)
class Checkpoint:
    """How the policy did on the validation robots after so many steps. At 0 it is the base."""

    steps: int
    score: TaskScore


@dataclass(frozen=True)
class PpoTraining(Comparison):
    """The chosen checkpoint against the base, on the held-out robots."""

    steps: int  # that PPO learned from in all
    chosen: int  # the steps of the chosen checkpoint
    checkpoints: tuple[Checkpoint, ...]

    @property
    def shortfall(self) -> str:
        """Return why the residual does not beat the base, or ''."""
        if not self.chosen:
            return "No checkpoint did better than the base on the validation robots."
        return super().shortfall

    @property
    def helps(self) -> bool:
        """Whether the residual surely lowers the task's error, with no more trips, falls or failures."""
        return not self.shortfall


def validation_cases(recipe: Recipe) -> range:
    """Return the seeds of the robots that choose the checkpoint. They lie just before the held-out ones."""
    return recipe.cases[-2 * recipe.trials : -recipe.trials]


def train_ppo(
    study: Study,
    recipe: Recipe,
    budget: Budget,
    folder: Path,
    progress: Callable[[str], None] = lambda text: None,
    keep: bool = False,
) -> PpoTraining:
    """Train a residual for the study's deployment, and return its scores.

    A deployment is written into the new `folder` only if it beats the base, or if `keep` is set.
    """
    source = study.deployment
    if source.backend != "mujoco":
        raise InputError("PPO needs MuJoCo, which runs many robots in one process. Leave out --backend.")
    if recipe.latent:
        raise InputError("PPO trains no adapter, whose latent comes from the teacher. Use `train residual`.")
    refuse_cameras(source)
    recipe = with_task_terms(recipe, source)
    text = composed_text(source, recipe)
    with new_folder(folder, files.FILES), own_random_state(), contextlib.ExitStack() as simulators:
        deployment = load_deployment(folder / FILE, text=text)
        with_residual = dataclasses.replace(study, deployment=deployment)
        base = simulators.enter_context(contextlib.closing(OutcomeRunner(study)))
        composed = simulators.enter_context(contextlib.closing(OutcomeRunner(with_residual)))
        progress("running the base, to scale the observations")
        learner = _new_learner(with_residual, recipe, simulators)
        progress(f"trying the base on {recipe.trials} validation robots")
        chooser = _Chooser(base, composed, learner, validation_cases(recipe))
        _learn(learner, chooser, budget, progress)
        chosen = chooser.restore_best()
        progress(f"trying {recipe.trials} held-out robots")
        comparison = Comparison.of(base.outcomes(recipe.held_out), composed.outcomes(recipe.held_out))
        result = PpoTraining(
            **vars(comparison), steps=learner.timesteps, chosen=chosen, checkpoints=tuple(chooser.checkpoints)
        )
        if result.helps or keep:
            samples = reference_samples(composed, lambda seen, _: seen, learner.act, recipe.held_out)
            export(folder, study, text, samples, VERSION, _record(recipe, budget, result))
    return result


class _Chooser:
    """Tries checkpoints on the validation robots, as ONNX files in the real deployment, and keeps the best."""

    def __init__(self, base: OutcomeRunner, composed: OutcomeRunner, learner: Learner, cases: range) -> None:
        self._composed = composed
        self._learner = learner
        self._cases = cases
        self._base_outcomes = base.outcomes(cases)
        self._best = Comparison.of(self._base_outcomes, self._base_outcomes)
        self._best_steps = 0
        self._best_weights = learner.weights()
        self.checkpoints = [Checkpoint(0, self._best.before)]

    def try_present_weights(self) -> Comparison:
        """Return how the learner's policy does beside the base."""
        self._write_model()
        found = Comparison.of(self._base_outcomes, self._composed.outcomes(self._cases))
        self.checkpoints.append(Checkpoint(self._learner.timesteps, found.after))
        if found.rank < self._best.rank:
            self._best = found
            self._best_steps = self._learner.timesteps
            self._best_weights = self._learner.weights()
        return found

    def restore_best(self) -> int:
        """Put the best checkpoint in the learner and in the deployment, and return its steps."""
        self._learner.restore(self._best_weights)
        self._write_model()
        return self._best_steps

    def _write_model(self) -> None:
        folder = self._composed.study.deployment.path.parent
        (folder / files.RESIDUAL).write_bytes(self._learner.onnx())


def _new_learner(study: Study, recipe: Recipe, simulators: contextlib.ExitStack) -> Learner:
    deployment = study.deployment
    settings = deployment.settings.policy.residual
    assert settings is not None and deployment.builder.residual is not None
    zero = zero_model(deployment.builder.residual.size, len(deployment.joints))
    settings.model.write_bytes(zero)  # no episode can begin without a model
    cases = iter(range(recipe.cases.start, validation_cases(recipe).start))

    def new_environment() -> TrainingEpisodes:
        return simulators.enter_context(TrainingEpisodes(study, recipe, cases))

    period = deployment.setup.period
    limit = ResidualBounds.of(settings, deployment.joints, period).limit
    return Learner(new_environment, limit, period, recipe.seed)


def _learn(learner: Learner, chooser: _Chooser, budget: Budget, progress: Callable[[str], None]) -> None:
    """Update the policy until the budget is used, and try a checkpoint at each even share of it."""
    start = time.monotonic()
    used = 0.0
    while used < 1:
        learner.update(used)
        used_before = used
        used = budget.share_used(learner.timesteps, time.monotonic() - start)
        text = f"{used:.0%}: {learner.timesteps} steps"
        if int(used * CHECKPOINTS) > int(used_before * CHECKPOINTS):
            found = chooser.try_present_weights()
            progress(
                f"{text}. On the validation robots: {_summary(found.after)} (base: {_summary(found.before)})"
            )
        elif int(used * _REPORTS) > int(used_before * _REPORTS):
            progress(text)


def _summary(score: TaskScore) -> str:
    error = "unknown" if score.error is None else f"{score.error:.3g}"
    return f"error {error}, trips {score.trips}, falls {score.falls}"


def _record(recipe: Recipe, budget: Budget, result: PpoTraining) -> dict[str, Any]:
    settings = {name: value for name, value in vars(recipe).items() if name not in IMITATION_ONLY}
    return {"method": "ppo", "recipe": settings | vars(budget), **dataclasses.asdict(result)}

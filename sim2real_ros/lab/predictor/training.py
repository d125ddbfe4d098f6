"""Train a predictor on the randomized twin, and write its deployment. See docs/how-to/predict-delay.md.

The first fit is to runs with under a period of delay, which the base survives, as they would have looked with
more. That predictor then runs with each real delay, and the second fit is to both sets of runs.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.lab.predictor.candidates import Candidates, link_values, motor_delay
from sim2real_ros.lab.predictor.contract import (
    MODEL,
    PredictorRecipe,
    deployment_text,
    predicted_fields,
    refuse_unfit,
)
from sim2real_ros.lab.predictor.episodes import Episode, ShakenRun, made_later, record_episode
from sim2real_ros.lab.predictor.fitting import Weights, blank_weights, change_limits, fit
from sim2real_ros.lab.predictor.graph import predictor_onnx
from sim2real_ros.lab.predictor.scores import Comparison, HeldOutError
from sim2real_ros.lab.randomize.randomization import save_randomization
from sim2real_ros.lab.randomize.twin_values import described_physics
from sim2real_ros.lab.train.derived import FILE, new_folder
from sim2real_ros.lab.train.recipe import RANGES, RECORD
from sim2real_ros.lab.trials.cases import Case, CaseRunner
from sim2real_ros.lab.trials.episode import RandomizedRun
from sim2real_ros.policy.predictor import change_layout, frame_layout, trained_for

VERSION = 1  # of the training record
_SEEDS = 1 << 24  # for each training seed; `stress` counts up from 0, far under all of them
_GOAL_STREAM = 6  # each use of a case's seed has its own random stream
_LEAST_STEPS = 20  # to fit each candidate to


@dataclass(frozen=True)
class PredictorTraining:
    """What a predictor does on held-out robots, and the number of steps that it was fitted to."""

    delayed: Comparison  # at the longest delay
    undelayed: Comparison  # with only the twin's own
    error: HeldOutError
    steps: int

    @property
    def helps(self) -> bool:
        """Whether the robot does better with it at the longest delay, and no worse without that delay."""
        return self.delayed.verdict == "better" and self.undelayed.verdict != "worse"


class _Trainee:
    """The predictor in training. It is kept where its deployment reads it, so that each run uses the newest."""

    def __init__(self, base: CaseRunner, recipe: PredictorRecipe, folder: Path) -> None:
        source = base.study.deployment
        policy = source.settings.policy
        self._base = base
        self._folder = folder
        self.twin_delay = round(motor_delay(base.twin) + policy.inference_time, 9)
        if recipe.delay < self.twin_delay:
            raise Where("--delay").error(
                f"must cover the {self.twin_delay:g} s that the twin's motors and the inference take by themselves"
            )
        step = described_physics(source.with_inference_time(0.0)).step_size  # as in `record`
        self.candidates = Candidates.up_to(recipe.delay, policy.period, step)
        fields = predicted_fields(source)
        self.frame = frame_layout(fields, len(source.joints))
        self.changes = change_layout(fields, len(source.joints))
        self._settings = {"delay": recipe.delay, "history": self.candidates.history}
        if self.twin_delay:
            self._settings["twin_delay"] = self.twin_delay
        self.steps = 0
        self._write(blank_weights(self.candidates, self.frame), dict.fromkeys(fields, 1.0))

    def learn(self, episodes: Sequence[Episode]) -> None:
        """Fit to these episodes, and run the result from now on."""
        for delay in self.candidates.delays:
            steps = sum(len(each.change) for each in episodes if math.isclose(each.delay, delay))
            if steps < _LEAST_STEPS:
                raise InputError(
                    "The supervisor stops the base at once on these robots, with under a period of delay. "
                    "See `sim2real stress`, or give more --episodes or --seconds."
                )
        self.steps = sum(len(each.change) for each in episodes)
        self._write(fit(episodes, self.candidates, self.frame), change_limits(episodes, self.changes))

    def record(self, seeds: range, delays: Sequence[float], kind: type[RandomizedRun]) -> list[Episode]:
        """Run an episode for each seed, with the `delays` in turn. The whole of each is put in the state's way."""
        episodes = []
        with self.case_runner(self.deployment.with_inference_time(0.0)) as runner:
            for index, seed in enumerate(seeds):
                delay = delays[index % len(delays)]
                loop = runner.episode(Case(seed, fixed=link_values(runner.twin, delay, motors=0.0)), kind)
                goals = np.random.default_rng([seed, _GOAL_STREAM])
                episodes.append(record_episode(loop, delay, goals))
        return episodes

    def case_runner(self, deployment: Deployment) -> contextlib.closing[CaseRunner]:
        """Return a runner of the base's study with this deployment, to use as a context manager."""
        return contextlib.closing(CaseRunner(dataclasses.replace(self._base.study, deployment=deployment)))

    def _write(self, weights: Weights, limits: dict[str, float]) -> None:
        self.text = deployment_text(self._base.study.deployment, {**self._settings, "limits": limits})
        self.deployment = load_deployment(self._folder / FILE, text=self.text)
        model = predictor_onnx(weights, trained_for(self.deployment.settings.policy))
        (self._folder / MODEL).write_bytes(model)


def train_predictor(
    base: CaseRunner,
    recipe: PredictorRecipe,
    folder: Path,
    progress: Callable[[str], None] = lambda text: None,
    keep: bool = False,
) -> PredictorTraining:
    """Train a predictor on the base's study, and return its scores.

    A deployment is written into the new `folder` only if the predictor helps, or if `keep` is set.
    """
    source = base.study.deployment
    refuse_unfit(source)
    first = (recipe.seed + 1) * _SEEDS
    with new_folder(folder, (MODEL, RECORD, RANGES)):
        trainee = _Trainee(base, recipe, folder)
        _fit_twice(trainee, recipe.episodes, first, progress)
        held_out = range(first + _SEEDS - recipe.trials, first + _SEEDS)
        progress(f"trying {recipe.trials} held-out robots with {1e3 * recipe.delay:g} ms of delay")
        delayed = _compare(base, trainee, held_out, recipe.delay)
        progress(f"trying them with {1e3 * trainee.twin_delay:g} ms")
        undelayed = _compare(base, trainee, held_out, trainee.twin_delay)
        covered = [delay for delay in trainee.candidates.delays if delay <= recipe.delay]
        seeds = range(held_out.start - 2 * len(covered), held_out.start)
        error = HeldOutError.of(trainee.record(seeds, covered, RandomizedRun), trainee.changes)
        result = PredictorTraining(delayed, undelayed, error, trainee.steps)
        if result.helps or keep:
            save_randomization(base.study.randomization, folder / RANGES)
            record = {
                "version": VERSION,
                "kind": "predictor",
                "base": fingerprint(source).portable,
                "recipe": {**vars(recipe), "seconds": base.study.seconds, "goal": base.study.goal},
                **dataclasses.asdict(result),
            }
            write_whole(folder / RECORD, json.dumps(record, indent=1) + "\n")
            write_whole(folder / FILE, trainee.text)
    return result


def _fit_twice(trainee: _Trainee, count: int, first_seed: int, progress: Callable[[str], None]) -> None:
    candidates = trainee.candidates
    shortest = candidates.under_a_period
    seeds = range(first_seed, first_seed + max(count // 3, len(shortest)))
    progress(f"running {len(seeds)} episodes with under a period of delay")
    episodes = [
        made_later(episode, periods, candidates.period, trainee.frame)
        for episode in trainee.record(seeds, shortest, ShakenRun)
        for periods in range(candidates.whole_periods(candidates.delays[-1] - episode.delay) + 1)
    ]
    trainee.learn(episodes)
    progress(f"running {count} episodes with the predictor, and up to {1e3 * candidates.delays[-1]:g} ms")
    episodes += trainee.record(range(seeds.stop, seeds.stop + count), candidates.delays, ShakenRun)
    trainee.learn(episodes)
    progress(f"fitted to {trainee.steps} steps")


def _compare(base: CaseRunner, trainee: _Trainee, seeds: range, delay: float) -> Comparison:
    """Run the same robots without the predictor and with it. The twin keeps its own share of the `delay`."""
    link = link_values(base.twin, delay - trainee.twin_delay, motors=motor_delay(base.twin))
    cases = [Case(seed, fixed=link) for seed in seeds]
    with trainee.case_runner(trainee.deployment) as runner:
        after = [runner.run(case) for case in cases]
    before = [base.run(case) for case in cases]
    return Comparison.of(delay, before, after, base.study.seconds)

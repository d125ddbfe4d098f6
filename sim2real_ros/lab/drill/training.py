"""Drills of a contract that differs from training's: would reference samples show it, for this policy?"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.camera.steps import plain_frame
from sim2real_ros.lab.checking.diagnosis import Mistake, diagnose
from sim2real_ros.lab.checking.residual_check import base_alone
from sim2real_ros.lab.checking.sample_playback import Playback
from sim2real_ros.lab.drill.result import DrillResult, judge_condition, judge_response, not_applicable
from sim2real_ros.lab.drill.rig import Stage
from sim2real_ros.policy.contract import HistorySettings, TermSettings
from sim2real_ros.policy.observation import ObservationBuilder
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.policy.samples import VERSION, SampleHeader, Samples
from sim2real_ros.policy.terms import TermInputs
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import SOURCE_OF, RobotState

ROWS = 30


def _same_frame(frame: Pixels, row: int) -> Pixels:
    return frame


class _Trainer:
    """A stand-in trainer that agrees with the contract, on states scattered about the robot's own."""

    def __init__(self, stage: Stage) -> None:
        deployment = stage.deployment
        live = stage.running().policy.runner
        rng = np.random.default_rng(0)
        self._deployment = deployment
        self.contract = base_alone(deployment.settings.policy)
        inference = deployment.settings.runtime.inference
        state = RobotState(len(deployment.joints))
        runner = PolicyRunner(self.contract, deployment.setup, inference, state)
        self.runner = runner
        given = {name: getattr(live.inputs.state, name) for name in SOURCE_OF} | {"goal": live.inputs.goal}
        given |= {f"arrays.{topic}": values for topic, values in live.inputs.arrays.items()}
        self._frames = {
            name: functools.partial(_same_frame, plain_frame(self.contract.cameras[name]))
            for name in self.contract.seen_cameras
        }
        self.columns = {name: np.tile(values, (ROWS, 1)) for name, values in given.items()}
        for name in ("position", "velocity"):
            self.columns[name] += rng.uniform(-0.1, 0.1, self.columns[name].shape)
        self.columns["action"] = rng.uniform(-0.5, 0.5, (ROWS, runner.actions.size))
        self.columns["observation"] = np.zeros((ROWS, runner.builder.size))
        self.columns["target"] = np.zeros((ROWS, len(deployment.joints)))
        self.driven = [deployment.joints.index(joint) for joint in self.contract.driven]
        for _ in range(ROWS):  # an increment builds on the target before it
            target, _ = self.playback().our_target()
            self.columns["target"][:, self.driven] = target
        self.columns["observation"] = self.playback().our_observation(runner.builder)

    def samples(self, **changed: Array) -> Samples:
        header = SampleHeader(VERSION, self._deployment.joints)
        resets = (True, *[False] * (ROWS - 1))
        return Samples(self._deployment.path, header, resets, self.columns | changed, frames=self._frames)

    def playback(self, **changed: Array) -> Playback:
        return Playback(self.runner, self.contract, self.samples(**changed))

    def mistakes(self, term: str, **changed: Array) -> list[Mistake]:
        found = diagnose(self.runner, self.contract, self._deployment.setup, self.samples(**changed))
        return [mistake for mistake in found.mistakes if mistake.term == term]


def samples(stage: Stage) -> Iterator[DrillResult]:
    """Check that reference samples would show a wrong action scale, default pose or normalizer."""
    trainer = _Trainer(stage)
    joint = trainer.contract.driven[-1]
    column = trainer.driven[-1]
    stronger = trainer.columns["action"][:, -1] * trainer.runner.actions.scale[-1] / 2
    for name, change in (("action scale", stronger), ("default pose", 0.05)):
        target = trainer.columns["target"].copy()
        target[:, column] += change
        named = [entry for mistake in trainer.mistakes("target", target=target) for entry in mistake.entries]
        yield judge_response(
            f"one joint's {name} differs from training",
            f"samples fail on {joint}",
            f"samples fail on {', '.join(named)}" if named else "samples pass",
        )
    seen = trainer.columns["observation"]
    normalized = (seen - seen.mean(axis=0)) / (seen.std(axis=0) + 0.01)
    action = trainer.playback(observation=normalized).our_action()
    name = "the exported graph lacks its normalizer"
    if np.array_equal(action, trainer.playback().our_action()):
        yield not_applicable(
            name, "the network ignores its input" if seen.size else "the network takes only images"
        )
    else:
        yield judge_condition(
            name, "samples fail", trainer.mistakes("network", action=action), "samples pass"
        )


def history(stage: Stage) -> Iterator[DrillResult]:
    """Check each layout, order and fill of the history, on terms that are 1, 2, 3 and 10, 20, 30 over three ticks."""
    deployment = stage.deployment
    state = RobotState(len(stage.deployment.joints))
    first = {"joints": [deployment.joints[0]]}
    terms = tuple(TermSettings(name, params=first) for name in ("joint_pos", "joint_vel"))
    cases: list[tuple[dict[str, Any], int, list[int]]] = [
        ({}, 3, [1, 2, 3, 10, 20, 30]),
        ({"order": "newest_first"}, 3, [3, 2, 1, 30, 20, 10]),
        ({"layout": "frame_major"}, 3, [1, 10, 2, 20, 3, 30]),
        ({"layout": "frame_major", "order": "newest_first"}, 3, [3, 30, 2, 20, 1, 10]),
        ({}, 1, [1, 1, 1, 10, 10, 10]),
        ({"fill": "zero"}, 1, [0, 0, 1, 0, 0, 10]),
    ]
    wrong = []
    built = np.zeros(6)
    for options, ticks, expected in cases:
        contract = dataclasses.replace(
            deployment.settings.policy, observations=terms, history=HistorySettings(3, **options)
        )
        builder = ObservationBuilder(contract, deployment.setup, deployment.joints)
        for tick in range(1, ticks + 1):
            state.position[0] = tick
            state.velocity[0] = 10 * tick
            builder.write(TermInputs(state, 0, 0), built)
        if built.tolist() != expected:
            wrong.append(f"{built.tolist()} for {expected}")
    yield judge_condition(
        "history in each layout, order and fill", "as specified", not wrong, "; ".join(wrong)
    )


DRILLS = (samples, history)

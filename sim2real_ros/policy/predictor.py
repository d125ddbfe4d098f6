"""Carry a late state forward through the requests already sent. See docs/how-to/predict-delay.md.

The model is given no stamp and no age, since most of a real robot's delay shows in neither. It infers the delay
from how the joints have answered the requests. Only the policy reads its prediction, and never the supervisor.
"""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np
from transforms3d.quaternions import qmult

from sim2real_ros.inputs.errors import Where
from sim2real_ros.policy.contract import MAX_SIZE, PolicySettings
from sim2real_ros.policy.network import InferenceSettings, open_session
from sim2real_ros.policy.residual import ComposedRunner
from sim2real_ros.policy.terms import TermSetup
from sim2real_ros.robot.band import all_finite, clip
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, VELOCITY
from sim2real_ros.robot.layout import Layout
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.rotations import gravity_direction
from sim2real_ros.robot.state import RobotState

VERSION = 1  # of the model's inputs, outputs and metadata
METADATA_KEY = "sim2real.predictor"
INPUTS = ("history", "memory")
OUTPUTS = ("change", "delay", "certainty", "next_memory")
DRIVE = "drive"  # the last part of a frame: kp × position + kd × velocity + effort, of the request before it
INFERRED_DELAY = "predictor.delay"  # the logged part, in s. It is NaN until the motion has shown it.
_LEAST_CERTAINTY = 0.5  # from 0 to 1, at which a delay counts as inferred


def change_layout(fields: tuple[str, ...], joints: int) -> Layout:
    """Return the layout of the model's `change`. That of the orientation is a turn in the base frame, in rad."""
    return Layout({name: joints if name in ("position", "velocity") else 3 for name in fields})


def frame_layout(fields: tuple[str, ...], joints: int) -> Layout:
    """Return the layout of one step of the model's `history`. The orientation is the direction of gravity."""
    return Layout({**change_layout(fields, joints).sizes, DRIVE: joints})


def trained_for(policy: PolicySettings) -> dict[str, Any]:
    """Return what a predictor's model must say of itself to serve this contract."""
    assert policy.predictor is not None
    return {
        "version": VERSION,
        "joints": list(policy.joints),
        "period": policy.period,
        "kp": policy.kp.resolve(policy.joints).tolist(),
        "kd": policy.kd.resolve(policy.joints).tolist(),
        "predictor.delay": policy.predictor.delay,
        "predictor.twin_delay": policy.predictor.twin_delay,
        "predictor.history": policy.predictor.history,
        "predictor.limits": list(policy.predictor.fields),
    }


class Predictor:
    """Writes into `predicted` the state that the robot will have when the next request reaches its motors."""

    def __init__(
        self, policy: PolicySettings, setup: TermSetup, inference: InferenceSettings, measured: RobotState
    ) -> None:
        settings = policy.predictor
        assert settings is not None
        where = setup.where / "predictor"
        joints = len(setup.joints)
        self._measured = measured
        self.predicted = RobotState(joints, measured.foot_force.size)
        frame = frame_layout(settings.fields, joints)
        changes = change_layout(settings.fields, joints)
        self.history = np.zeros((settings.history, frame.size), np.float32)  # newest first
        self.change = np.zeros(changes.size)  # after its limits
        self.delay = np.full(1, math.nan)
        self._limit = np.concatenate([np.full(n, settings.limits[name]) for name, n in changes.sizes.items()])
        self._newest = frame.split(self.history[0])
        change_of = changes.split(self.change)
        self._turn = change_of.pop("orientation", None)
        self._vectors = [
            (getattr(measured, name), self._newest[name], change, getattr(self.predicted, name))
            for name, change in change_of.items()
        ]
        self._session = open_session(settings.model, inference, Where(where.file, "runtime.inference"))
        _check_trained_for(self._session, policy, setup.where)
        self._memory = np.zeros(_memory_shape(self._session, where / "model"), np.float32)
        self._feed: dict[str, Any] = dict(
            zip(INPUTS, (self.history.reshape(1, -1), self._memory), strict=True)
        )
        self._check_model(where)
        self.reset()

    def reset(self) -> None:
        """Forget the history and the delay, ready for a new run."""
        self.history[:] = 0
        self._memory[:] = 0
        self.change[:] = 0
        self.delay[:] = math.nan
        self._frames = 0

    @property
    def is_ready(self) -> bool:
        """Return whether the history holds only this run's states and requests."""
        return self._frames > len(self.history)

    def step(self, last_request: Array) -> bool:
        """Add the measured state and the request before it to the history, and predict. Return whether all was finite.

        Until the history is full, and if anything is not finite, `predicted` is the measured state.
        """
        self.predicted.values[:] = self._measured.values
        self._remember(last_request)
        if not self.is_ready:
            return True
        results = self._session.run(OUTPUTS, self._feed)
        change, delay, certainty, memory = results
        self._memory[:] = memory
        self.delay[:] = delay.item() if certainty.item() >= _LEAST_CERTAINTY else math.nan
        # A clip in the graph can swallow an infinite input, and our limits an infinite output.
        if not all(map(all_finite, (self._feed["history"], *results))):
            self.change[:] = math.nan
            return False
        self.change[:] = clip(change[0], -self._limit, self._limit)
        for measured, _, own_change, predicted in self._vectors:
            np.add(measured, own_change, out=predicted)
        if self._turn is not None:
            self.predicted.orientation[:] = _turned(self._measured.orientation, self._turn)
        return True

    def _remember(self, request: Array) -> None:
        self.history[1:] = self.history[:-1]
        for measured, newest, _, _ in self._vectors:
            newest[:] = measured
        if self._turn is not None:
            self._newest["orientation"][:] = gravity_direction(*self._measured.orientation.tolist())
        spring = request[KP] * request[POSITION]
        damper = request[KD] * request[VELOCITY]
        self._newest[DRIVE][:] = spring + damper + request[EFFORT]
        self._frames += 1

    def _check_model(self, where: Where) -> None:
        """Run the model once, which also warms it up, and refuse one of other sizes than the settings give."""
        try:
            results = self._session.run(OUTPUTS, self._feed)
        except Exception as error:  # ONNX Runtime's exceptions share no base class
            steps, width = self.history.shape
            raise where.error(
                f"`history` and `limits` give {steps} steps of {width} values, and the model does not run on "
                f"those: {' '.join(str(error).split())}"
            ) from error
        for name, result, size in zip(
            OUTPUTS, results, (self.change.size, 1, 1, self._memory.size), strict=True
        ):
            if np.shape(result) != (1, size):
                raise (where / "model").error(
                    f"gives `{name}` the shape {np.shape(result)}, and these settings need (1, {size})"
                )


class PredictingRunner(ComposedRunner):
    """A runner whose terms, stages, increments and residual all read the predicted state."""

    def __init__(
        self, settings: PolicySettings, setup: TermSetup, inference: InferenceSettings, state: RobotState
    ) -> None:
        self.predictor = Predictor(settings, setup, inference, state)
        super().__init__(settings, setup, inference, self.predictor.predicted)
        self.measured = state
        self.parts |= {"predictor.change": self.predictor.change, INFERRED_DELAY: self.predictor.delay}

    def reset(self) -> None:
        """Clear the state of the policy and of the predictor, ready for a new run."""
        super().reset()
        self.predictor.reset()

    def step(self, goal: Array | None) -> None:
        """Predict the state, and step the policy on it. A prediction that is not finite makes the request NaN."""
        finite = self.predictor.step(self.request)
        super().step(goal)
        if not finite:
            self.request[POSITION] = math.nan


def _check_trained_for(session: Any, policy: PolicySettings, where: Where) -> None:
    """Refuse a model that was fitted to other joints, gains, period or delay, since it would mislead the policy."""
    try:
        stated = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        version = stated["version"]
    except (KeyError, TypeError, ValueError, RecursionError):
        version = None
    if version != VERSION:
        raise (where / "predictor.model").error(
            f"is not a predictor of version {VERSION}. `sim2real train predictor` writes one."
        )
    for key, value in trained_for(policy).items():
        if stated.get(key) != value:
            raise (where / key).error(
                f"is not what the predictor was trained for, which is {stated.get(key)!s:.200}. Train it again."
            )


def _memory_shape(session: Any, where: Where) -> tuple[int, int]:
    shapes = {port.name: port.shape for port in session.get_inputs()}
    if set(shapes) != set(INPUTS):
        raise where.error(f"has the inputs {', '.join(shapes)}, and a predictor has {' and '.join(INPUTS)}")
    shape = shapes["memory"]
    if len(shape) != 2 or not isinstance(shape[1], int) or not 0 < shape[1] <= MAX_SIZE:
        raise where.error(f"gives `memory` the shape {shape}, and it must be (1, N) with N up to {MAX_SIZE}")
    return 1, shape[1]


def _turned(orientation: Array, turn: Array) -> Array:
    """Return the orientation after a small turn, which is a rotation vector in the base frame, in rad."""
    x, y, z = (turn / 2).tolist()
    length = math.sqrt(1 + x * x + y * y + z * z)
    return np.asarray(qmult(orientation.tolist(), (1 / length, x / length, y / length, z / length)))

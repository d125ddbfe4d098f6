"""A base controller, plus gravity compensation, plus a learned and bounded residual. Each is logged apart."""

from __future__ import annotations

import dataclasses

import numpy as np
from numpy.typing import ArrayLike

from sim2real_ros.inputs.errors import Where
from sim2real_ros.policy.contract import PolicySettings, ResidualSettings
from sim2real_ros.policy.gravity import Gravity
from sim2real_ros.policy.network import InferenceSettings, Network, open_session
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.policy.terms import TermSetup
from sim2real_ros.robot.command import EFFORT, KD, KP, POSITION, ROWS, VELOCITY, pd_effort
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState


@dataclasses.dataclass(frozen=True)
class ResidualBounds:
    """The limits on a residual's size and rate of change, for each joint."""

    row: int  # of the command that the residual is added to
    limit: Array
    step: Array  # the most that it changes in one policy period

    @classmethod
    def of(cls, settings: ResidualSettings, joints: tuple[str, ...], period: float) -> ResidualBounds:
        """Resolve the settings for these joints and this policy period, in s."""
        row = ROWS.index(settings.type)
        limit = settings.limit.resolve(joints)
        step = settings.slew.resolve(joints) * period
        return cls(row, limit, step)

    def apply(self, wanted: ArrayLike, previous: Array) -> Array:
        """Return `wanted`, within the limit and within one step of `previous`.

        A value that is not finite becomes NaN, never a bound, and the supervisor takes that as a fault.
        """
        low = np.maximum(previous - self.step, -self.limit)
        high = np.minimum(previous + self.step, self.limit)
        return np.where(np.isfinite(wanted), np.minimum(np.maximum(wanted, low), high), np.nan)

    def stiffness(self, command: Array) -> Array:
        """Return the effort that one unit of residual makes under the command's gains."""
        gains = {POSITION: command[KP], VELOCITY: command[KD]}
        return gains.get(self.row, np.ones_like(command[KP]))


class ComposedRunner(PolicyRunner):
    """A runner that adds gravity compensation and a residual to the base policy's request.

    `request` is the sum. The base keeps its own in `actions.request`, so increments never add up a residual.
    """

    def __init__(
        self, settings: PolicySettings, setup: TermSetup, inference: InferenceSettings, state: RobotState
    ) -> None:
        self._motion = np.zeros_like(state.motion)  # at the last step
        self.wanted = np.zeros(len(setup.joints))  # the residual before its bounds
        self._residual_before = np.zeros(len(setup.joints))  # that of the step before the last
        self._gravity_effort = np.zeros(len(setup.joints))
        self.residual: Network | None = None
        super().__init__(settings, setup, inference, state)
        self.request = self.actions.request.copy()
        self.parts |= {f"base.{ROWS[row]}": self.actions.request[row] for row in (POSITION, VELOCITY, EFFORT)}
        self._gravity: Gravity | None = None
        if settings.gravity is not None:
            self._gravity = Gravity(settings.gravity, setup)
            self.parts["gravity"] = self._gravity_effort
        if settings.residual is not None:
            if self.queue is not None:  # a pool's threads would have the worker's low priority
                inference = dataclasses.replace(inference, threads=1)
            self._open_residual(settings.residual, setup, inference)

    def reset(self) -> None:
        """Clear the state of the base and of the residual, ready for a new run."""
        super().reset()
        self.actions.request[...] = self.actions.rest
        self.inputs.base_effort[:] = 0
        self.inputs.last_effort[:] = 0
        self.inputs.last_residual[:] = 0
        self.wanted[:] = 0
        if self.residual is not None:
            self._builder.reset()
            self.residual.reset()

    def step(self, goal: Array | None) -> None:
        """Step the base, then add gravity compensation and the residual to `request`.

        While the base holds still for want of a goal, so does the residual.
        """
        inputs = self.inputs
        request = self.request
        motion = self.inputs.state.motion
        if self.cycle >= 0:
            mean_motion = (self._motion + motion) / 2
            inputs.last_effort[:] = pd_effort(request, *mean_motion)
        self._motion[...] = motion
        super().step(goal)
        request[...] = self.actions.request
        if self._gravity:
            self._gravity_effort[:] = self._gravity.effort(inputs.state.position)
            request[EFFORT] += self._gravity_effort
        if self.residual is None:
            return
        if self.inferred:
            inputs.base_effort[:] = pd_effort(request, *motion)
            self._builder.write(inputs, self.residual.observation)
            self.residual.run(inputs.tick - 1)  # the base has already counted this step
            finite = np.isfinite(self.residual.observation).all()  # a ReLU in the graph can swallow NaN
            self.wanted[:] = self._output if finite and self.residual.sound else np.nan
            self._residual_before[:] = inputs.last_residual
            inputs.last_residual[:] = self.bounds.apply(self.wanted, self._residual_before)
        request[self.bounds.row] += inputs.last_residual

    def revise_residual(self, wanted: Array) -> None:
        """Change the last step to what it would have been if the network had given `wanted`. For a trainer."""
        applied = self.inputs.last_residual
        self.request[self.bounds.row] -= applied
        self.wanted[:] = wanted
        applied[:] = self.bounds.apply(wanted, self._residual_before)
        self.request[self.bounds.row] += applied

    def _open_residual(
        self, settings: ResidualSettings, setup: TermSetup, inference: InferenceSettings
    ) -> None:
        where = setup.where / "residual"
        joints = setup.joints
        assert self.builder.residual is not None
        self._builder = self.builder.residual
        self.bounds = ResidualBounds.of(settings, joints, setup.period)
        idle = (self.bounds.stiffness(self.actions.rest) == 0) & (self.bounds.limit > 0)
        if idle.any():
            raise (where / "type").error(
                f"a {settings.type} residual cannot move {joints[idle.argmax()]}, whose gain is 0"
            )
        session = open_session(settings.model, inference, Where(where.file, "runtime.inference"))
        self.residual = Network(session, settings, self._builder, [settings.output], where)
        (self._output,) = self.residual.results.values()
        if self._output.size != len(joints):
            raise (where / "model").error(
                f"{settings.model.name} gives {self._output.size} values, and the policy has {len(joints)} joints"
            )
        self.parts |= {"residual": self.inputs.last_residual, "residual.wanted": self.wanted}


def new_runner(
    settings: PolicySettings, setup: TermSetup, inference: InferenceSettings, state: RobotState
) -> PolicyRunner:
    """Return the runner that the contract calls for: a composed one if it has gravity or a residual."""
    kind = ComposedRunner if settings.residual or settings.gravity else PolicyRunner
    return kind(settings, setup, inference, state)

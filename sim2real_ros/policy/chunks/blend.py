"""The passage from one chunk to the next, with no step at the edge larger than those within a chunk."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sim2real_ros.policy.actions import ActionMapper
from sim2real_ros.policy.binary_action import BinaryAction
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.terms import TermSetup
from sim2real_ros.robot.quantities import Array

FADE_TIME = 0.25  # s over which the old chunk fades into the new, or half a chunk if that is shorter


class Playing(NamedTuple):
    """What a new chunk takes over from."""

    last: Array  # the action that was played at the last step
    rest: Array  # (steps, values): those that would be played from this step on; it may be empty
    largest_step: Array  # of each value, within the network's last chunk
    when_asked: Array  # the action that had been played last when the new chunk's observation was made


def largest_steps(actions: Array) -> Array:
    """Return the largest change of each value from one action of a chunk to the next."""
    return np.abs(np.diff(actions, axis=0)).max(axis=0)


def _fade_in(steps: int) -> Array:
    """Return the new chunk's weight at each step of a fade, as a column. It follows a smoothstep."""
    progress = np.arange(1, steps + 1) / (steps + 1)
    return (progress**2 * (3 - 2 * progress))[:, None]


class ChunkBlend:
    """Turns a new chunk into the actions to play.

    The old actions fade into the new ones. A value that is a place, such as a joint's target or a tool's pose,
    also moves no faster than it does within the two chunks, unless it would take over half a chunk to cover
    their disagreement. A rate, such as an increment, only fades, since a limit would delay its braking.
    A gripper's choice is never mixed.
    """

    def __init__(self, settings: PolicySettings, setup: TermSetup, actions: ActionMapper) -> None:
        self._actions = actions
        self._catch_up_steps = settings.action.chunk.cover
        fade_steps = min(max(round(FADE_TIME / settings.period), 1), self._catch_up_steps)
        self._weights = _fade_in(fade_steps)

        # The driven joints whose position target is one value of the action.
        self._targets = np.flatnonzero(
            (actions.types == "position") & ~actions.grouped & (actions.scale != 0)
        )
        self._is_place = np.zeros(actions.size, dtype=bool)
        self._is_place[actions.sources[self._targets]] = True
        self._turns = {  # how much of a continuous joint's value makes one turn
            int(actions.sources[row]): math.tau / abs(actions.scale[row])
            for row in self._targets
            if setup.robot.joints[actions.joints[row]].kind == "continuous"
        }
        self._quaternions = []
        for ik in settings.action.ik:
            first = actions.labels.index(ik.labels[0])
            end = first + len(ik.labels)
            self._is_place[first:end] = not ik.relative
            is_shifted = np.broadcast_to(ik.shift, len(ik.labels))[3:].any()
            if ik.command == "pose" and not ik.relative and not is_shifted:
                self._quaternions.append(slice(first + 3, end))
        self._grippers = {
            actions.labels.index(binary.labels[0]): BinaryAction(binary) for binary in settings.action.binary
        }

    def start(self, chunk: Array, skipped: int) -> Array:
        """Return the actions to play from a chunk's step number `skipped` on, for a robot that has been holding.

        Over half a chunk, a joint's target fades in from the present request, and a tool's pose from the chunk's
        first action. That makes up for the time that was lost, so no limit on the speed applies.
        """
        actions = self._actions
        rows = self._targets
        held = chunk[0].copy()
        targets = actions.request.take(actions.places)
        held[actions.sources[rows]] = (targets[rows] - actions.offset[rows]) / actions.scale[rows]
        played = chunk[skipped:].copy()
        weights = _fade_in(min(self._catch_up_steps, len(played)))
        new = played[: len(weights)]
        before = np.tile(held, (len(new), 1))
        self._turn_towards(before, new)
        new[...] = np.where(self._is_place, (1 - weights) * before + weights * new, new)
        return played

    def join(self, old: Playing, chunk: Array, skipped: int) -> Array:
        """Return the actions to play from this step on, which is the chunk's step number `skipped`, from 1 up."""
        new = chunk[skipped:]
        weights = self._weights[: len(new)]
        fading = len(weights)
        before = self._through_fade(old, chunk[skipped - 1 : skipped + fading])
        last = before[0]

        played = new.copy()
        played[:fading] = (1 - weights) * before[1:] + weights * new[:fading]

        edge_limit = np.max([largest_steps(chunk), old.largest_step, np.abs(before[1] - last)], axis=0)
        catching_up = np.abs(new[0] - before[1]) / self._catch_up_steps
        limit = np.where(self._is_place, np.maximum(edge_limit, catching_up), math.inf)
        played[0] = np.clip(played[0], last - edge_limit, last + edge_limit)
        for step in range(1, len(played)):
            wanted = played[step].copy()
            played[step] = np.clip(wanted, played[step - 1] - limit, played[step - 1] + limit)
            if step >= fading and np.array_equal(played[step], wanted):  # the rest is the chunk's own
                break

        for column, gripper in self._grippers.items():
            played[:, column] = self._choices(gripper, old, new[:, column], column)
        return played

    def _through_fade(self, old: Playing, new: Array) -> Array:
        """Return the old actions for the steps of `new`, which are the last step and then those of the fade.

        Where they run out, they go on as the new ones move, so that chunks that agree make no pause.
        """
        known = np.vstack([old.last, old.rest[: len(new) - 1]])
        self._turn_towards(known, new[: len(known)])
        end = known[-1]
        further = end + new[len(known) :] - new[len(known) - 1]
        span = np.vstack([end, new])
        return np.vstack([known, np.clip(further, span.min(axis=0), span.max(axis=0))])

    def _turn_towards(self, old: Array, new: Array) -> None:
        """Rewrite the angles and quaternions in `old` as their equivalents nearest to `new`, row by row."""
        for column, turn in self._turns.items():
            old[:, column] += turn * np.round((new[:, column] - old[:, column]) / turn)
        for columns in self._quaternions:
            opposed = (old[:, columns] * new[:, columns]).sum(axis=1) < 0
            old[opposed, columns] *= -1

    def _choices(self, gripper: BinaryAction, old: Playing, new: Array, column: int) -> Array:
        """Return a gripper's values: the new ones, unless they would undo a move only to repeat it soon after.

        A chunk knows nothing of a move that was made after its observation.
        """
        is_open = gripper.opens(old.last[column])
        moved_unseen = is_open != gripper.opens(old.when_asked[column])
        agrees = [gripper.opens(value) == is_open for value in new[: self._catch_up_steps + 1]]
        choices = new.copy()
        if moved_unseen and any(agrees):
            choices[: agrees.index(True)] = old.last[column]
        return choices

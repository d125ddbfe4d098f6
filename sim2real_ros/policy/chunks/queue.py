"""The actions that wait to be played, and when the next chunk is asked for."""

from __future__ import annotations

import functools
import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from sim2real_ros.policy.chunks.blend import ChunkBlend, Playing, largest_steps
from sim2real_ros.policy.chunks.marks import ChunkMarks
from sim2real_ros.policy.chunks.planner import Chunk, Planner, Snapshot
from sim2real_ros.policy.chunks.worker import Worker
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.terms import TermInputs
from sim2real_ros.robot.command import Queue
from sim2real_ros.robot.quantities import Array


@dataclass
class _Order:
    """A chunk that has been asked for."""

    cycle: int
    step: int
    last_action: Array | None  # that had been played before its observation
    result: Callable[[], Chunk]  # waits for it, or computes it
    future: Future[Chunk] | None  # None without a worker
    is_wanted: bool = True


class ChunkQueue:
    """Plays one chunk while the next is computed. At each cycle, call `collect`, and then `play` or `drop`.

    It reads no clock. `marks` tells it when a chunk has come and how many periods had no cycle, so a log that
    holds them replays exactly. Without a `worker`, a chunk is computed in the cycle that takes it.
    """

    def __init__(
        self, settings: PolicySettings, planner: Planner, blend: ChunkBlend, marks: ChunkMarks
    ) -> None:
        self.worker: Worker | None = None
        self._planner = planner
        self._blend = blend
        self._marks = marks
        self._length = settings.action.chunk.length
        self._interval = settings.action.chunk.interval
        # Carried state keeps the pace that it was trained at.
        self._hurries_for_goal = not settings.recurrent
        # Steps that the models have not seen. Only a queue that ran empty long ago has more than this.
        self._unseen: deque[Snapshot] = deque(maxlen=2 * self._length)
        self._order: _Order | None = None
        self.reset()

    def reset(self) -> None:
        """Forget the run. A chunk that is still being computed is given up, and never played."""
        self._cancel()
        self._unseen.clear()
        self._is_first = True
        self._step = -1  # periods since the run began, with or without a cycle
        self._asked_goal: Array | None = None
        self._asked_step = 0
        self.drop()

    def close(self) -> None:
        """Give up any chunk that is being computed, and end the worker."""
        self._cancel()
        if self.worker is not None:
            self.worker.close()

    def drop(self, ease_in: bool = True) -> None:
        """Discard the waiting actions and the chunk that is being computed. `play` then waits for a fresh one.

        Without `ease_in`, that one is played as it is, and the caller must bring the robot to it.
        """
        if self._order is not None:
            self._order.is_wanted = False
        self.state = Queue.WAITING
        self.chunk: Chunk | None = None  # the one that is playing
        self._source = -1  # the cycle of its observation
        self._eases_in = ease_in
        self._plan = np.zeros((0, 0))  # the actions from the step `_plan_step` on
        self._plan_step = 0
        self._last_action: Array | None = None
        self._empty_at = math.inf  # the first step with no action

    @property
    def is_computing(self) -> bool:
        """Return whether a chunk has been asked for, and not yet taken."""
        return self._order is not None

    @property
    def is_done(self) -> bool:
        """Return whether the worker has finished the chunk that was asked for, or has failed at it."""
        return self._order is not None and self._order.future is not None and self._order.future.done()

    def collect(self) -> None:
        """Advance to this cycle, and take the next chunk if it has come. An error of the models is raised here."""
        self._step += 1 + int(self._marks.missed[0])
        order = self._order
        if order is None or not self._marks.taken[0]:
            return
        self._order = None
        chunk = order.result()
        self._marks.seconds[0] = chunk.seconds
        skipped = self._step - order.step
        if order.is_wanted and self.state != Queue.EMPTY and skipped < self._length:
            self._take(chunk, order, skipped)

    def play(self, inputs: TermInputs, cycle: int) -> Array | None:
        """Return this cycle's action, or None if there is none, and ask for the next chunk if that is due.

        An empty queue stays empty until `drop` or `reset`, so that the supervisor cannot miss it.
        """
        if self._empty_at == math.inf:  # a first chunk is of no use once all of its time has passed
            self._empty_at = self._step + self._length
        if self._step >= self._empty_at:
            self.state = Queue.EMPTY

        asks = self._order is None and self._is_due(inputs.goal)
        self._unseen.append(self._planner.snapshot(inputs, is_last=asks))
        if asks:
            self._ask(inputs.goal, cycle)

        if self.chunk is not None:
            self._marks.source[0] = self._source
        elif self._order is not None and self._order.is_wanted:
            self._marks.source[0] = self._order.cycle
        if self.state != Queue.PLAYING:
            return None
        self._last_action = self._plan[self._step - self._plan_step]
        return self._last_action

    def _is_due(self, goal: Array) -> bool:
        if self.state != Queue.PLAYING:
            return self.state == Queue.WAITING
        goal_changed = self._asked_goal is not None and not np.array_equal(goal, self._asked_goal)
        return self._step - self._asked_step >= self._interval or (goal_changed and self._hurries_for_goal)

    def _ask(self, goal: Array, cycle: int) -> None:
        compute = functools.partial(self._planner.compute, tuple(self._unseen), self._is_first)
        future = None if self.worker is None else self.worker.submit(compute)
        result = compute if future is None else future.result
        self._order = _Order(cycle, self._step, self._last_action, result, future)
        self._unseen.clear()
        self._is_first = False
        self._asked_goal = goal.copy()
        self._asked_step = self._step
        self._marks.asked[0] = 1

    def _take(self, chunk: Chunk, order: _Order, skipped: int) -> None:
        """Make `chunk` the one that plays, less its first `skipped` actions."""
        self._plan = self._blended(chunk, order, skipped)
        self._plan_step = self._step
        self._empty_at = order.step + self._length
        self._source = order.cycle
        self.chunk = chunk
        self.state = Queue.PLAYING

    def _blended(self, chunk: Chunk, order: _Order, skipped: int) -> Array:
        """Return the actions that lead from those in play to the chunk's own."""
        old = self.chunk
        last = self._last_action
        if chunk.sound and old is None and self._eases_in:
            return self._blend.start(chunk.actions, skipped)
        if not chunk.sound or old is None or not old.sound or last is None:
            return chunk.actions[skipped:]
        rest = self._plan[self._step - self._plan_step :]
        when_asked = last if order.last_action is None else order.last_action
        playing = Playing(last, rest, largest_steps(old.actions), when_asked)
        return self._blend.join(playing, chunk.actions, skipped)

    def _cancel(self) -> None:
        order = self._order
        self._order = None
        if order is not None and order.future is not None and not order.future.cancel():
            self._planner.models.cancel()

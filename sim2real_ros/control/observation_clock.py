"""How old the observation behind each request is, for a policy with chunks or cameras."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.wire.commands import Tag

_ROUNDING = 1e-9  # s


class _Observation(NamedTuple):
    cycle: int
    time: float  # s: the start of its cycle
    frame_age: float  # s from the exposure of its oldest camera's frame to that time


def needs_clock(settings: PolicySettings) -> bool:
    """Return whether a request of this policy can rest on anything older than the state of its own cycle."""
    return settings.action.chunk.length > 1 or bool(settings.cameras)


class ObservationClock:
    """Tells a runner what time has done to its chunks before each step, and dates each request after it.

    Times are in s on the steady clock, unless they are called stamps.
    """

    def __init__(self, settings: PolicySettings, runner: PolicyRunner) -> None:
        self._runner = runner
        self._period = settings.period
        self._lifetime = settings.action.chunk.lifetime * settings.period
        self.played_time = settings.inference_time  # that a background chunk takes in lockstep
        self._frame_age = np.zeros(1)
        self.logged = dict(runner.marks.logged) if runner.marks else {}  # for each cycle's record
        if settings.cameras:
            self.logged["frame_age"] = self._frame_age
        self.begin_run()

    def begin_run(self) -> None:
        """Forget the last run."""
        self._first_slot = math.nan
        self._step = -1  # periods since the run's first cycle
        self._asked = _Observation(-1, -math.inf, 0.0)  # of the newest chunk
        self._playing = self._asked
        self._latency = 0.0  # from the playing chunk's observation to its first request
        self._came_late = False  # the last chunk of the foreground

    def before_step(self, now: float, slot: float) -> None:
        """Write the inputs among the runner's marks. `slot` is the time at which this cycle was due."""
        marks = self._runner.marks
        queue = self._runner.queue
        if marks is None:
            return
        if queue is None:
            is_too_old = now - self._asked.time > self._lifetime + _ROUNDING
            marks.restart[0] = self._came_late or is_too_old
            return
        if self._step < 0:
            self._first_slot = slot
        step = max(round((slot - self._first_slot) / self._period), self._step + 1)
        marks.missed[0] = step - self._step - 1
        self._step = step
        if queue.worker is not None:
            marks.taken[0] = queue.is_done
        else:
            marks.taken[0] = queue.is_computing and now >= self._asked.time + self.played_time - _ROUNDING

    def after_step(self, tag: Tag, now: float, stamp_now: float, duration: float, timely: bool) -> Tag:
        """Return `tag` with the ages of the request that the runner has just made, in `duration` seconds."""
        runner = self._runner
        frames = [feed.newest for feed in runner.inputs.cameras.values() if feed.newest is not None]
        ages = [max(stamp_now - frame.stamp, now - frame.received) for frame in frames]
        self._frame_age[0] = max([0.0, *ages])
        own = _Observation(runner.cycle, now, float(self._frame_age[0]))
        marks = runner.marks
        if marks is None:
            return tag._replace(frame_age=own.frame_age)

        source_cycle = int(marks.source[0])
        if runner.inferred and source_cycle == self._asked.cycle != self._playing.cycle:
            self._playing = self._asked
            if runner.queue is not None:
                self._latency = now - self._asked.time
        if marks.asked[0]:
            self._asked = own
            if runner.queue is None:
                self._came_late = not timely
                self._latency = duration
        if runner.queue is not None and runner.queue.worker is None:  # the wall clock has no say in lockstep
            marks.seconds[0] = self.played_time if marks.taken[0] else 0.0

        known = {each.cycle: each for each in (self._playing, self._asked, own)}
        source = known[source_cycle]
        age = now - source.time
        latency = self._latency if runner.inferred and source is not own else 0.0
        return tag._replace(queue=runner.queue_state, age=age, frame_age=source.frame_age, latency=latency)

"""Which of the cameras' frames a run logs exactly, and when."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping

from sim2real_ros.camera.feed import CameraFeed
from sim2real_ros.camera.frame import Frame
from sim2real_ros.control.journal import Journal
from sim2real_ros.record.events import FrameCounts
from sim2real_ros.record.frame_messages import FRAMES, FrameToLog

_SPARE_FRAMES = 8  # that may wait, beyond those that arrive within one history


class _CameraQueue:
    """One camera's frames, which wait until a network has read them or no longer can."""

    def __init__(self, feed: CameraFeed, period: float) -> None:
        self.feed = feed
        self.counts = FrameCounts(heard=0, exact=0)
        self._waiting: deque[Frame] = deque()
        self._last: Frame | None = None
        history_time = (max(feed.settings.history.lags) + 1) * period
        self._capacity = math.ceil(history_time * feed.settings.rate) + _SPARE_FRAMES

    def settled(self, run_is_over: bool) -> list[tuple[Frame, bool]]:
        """Take in the newest frame. Return those whose turn has come, each with whether it must be exact."""
        feed = self.feed
        if feed.newest is not None and feed.newest is not self._last:
            self._last = feed.newest
            self._waiting.append(feed.newest)
            self.counts["heard"] += 1
        settled = []
        while self._waiting:
            frame = self._waiting[0]
            exact = frame in feed.read
            if not exact and not run_is_over and feed.holds(frame):
                if len(self._waiting) <= self._capacity:
                    break
                exact = True  # the policy is not stepping, and may yet read it when it does
            self.counts["exact"] += exact
            settled.append((self._waiting.popleft(), exact))
        return settled


class FrameJournal:
    """Sends each frame that a policy is given to the run's log, once and in order."""

    def __init__(self, feeds: Mapping[str, CameraFeed], period: float, journal: Journal) -> None:
        """`period` is the policy's, in s."""
        self._feeds = feeds
        self._period = period
        self._journal = journal
        self._queues: dict[str, _CameraQueue] = {}  # of the present run

    def update(self) -> None:
        """Log what can be logged. Call it after each new frame and after each cycle."""
        if not self._journal.wants_frames:
            return
        if not self._queues:
            self._queues = {name: _CameraQueue(feed, self._period) for name, feed in self._feeds.items()}
        self._send(run_is_over=False)

    def end(self, now: float) -> None:
        """Log the frames that still wait, and how many there were, so that a loss can be counted."""
        if not self._queues:
            return
        self._send(run_is_over=True)
        self._journal.event(FRAMES, now, cameras={name: queue.counts for name, queue in self._queues.items()})
        self._queues = {}

    def _send(self, run_is_over: bool) -> None:
        for name, queue in self._queues.items():
            for frame, exact in queue.settled(run_is_over):
                # A frame may wait for the log, and need not keep the networks' larger inputs alive meanwhile.
                bare = Frame(frame.number, frame.stamp, frame.received, frame.pixels)
                self._journal.frame(FrameToLog(self._journal.run, name, bare, exact))

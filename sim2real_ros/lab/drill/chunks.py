"""Drills of chunks that are computed in the background, by a model that hangs."""

from __future__ import annotations

import math
from collections.abc import Iterator

from sim2real_ros.lab.drill.result import DrillResult
from sim2real_ros.lab.drill.rig import Rig, Stage
from sim2real_ros.robot.command import Queue
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.faults import Fault


def _hang(rig: Rig) -> None:
    assert rig.policy.ages is not None
    rig.policy.ages.played_time = math.inf


def empty_queue(stage: Stage) -> Iterator[DrillResult]:
    """Check that a model that hangs stops the robot, whether in the middle of a run or at its first chunk."""
    if not stage.deployment.settings.policy.action.chunk.background:
        return
    limits = stage.deployment.limits
    detection = limits.chunk_lifetime + limits.policy_period

    rig = stage.running()
    _hang(rig)
    yield rig.expect_stop(
        "the model hangs, and the queue of actions runs empty", Fault.EMPTY_QUEUE, detection
    )

    rig = stage.fresh()
    _hang(rig)
    rig.start(Mode.POWERED)
    while rig.armed and rig.policy.runner.queue_state != Queue.WAITING:  # through any start delay
        rig.tick()
    yield rig.expect_stop("the first chunk never comes", Fault.EMPTY_QUEUE, detection)


DRILLS = (empty_queue,)

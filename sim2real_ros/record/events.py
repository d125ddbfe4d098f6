"""The events of a run's log, as they are sent and stored. Each is one JSON object."""

from __future__ import annotations

from typing import Any, TypedDict


class FrameCounts(TypedDict):
    """How many of a camera's frames a policy was given in a run, and how many of them a replay needs."""

    heard: int
    exact: int


class EventDetails(TypedDict, total=False):
    """What an event may hold besides its origin and kind. The kinds that use each field are in brackets."""

    text: str  # a sentence for people
    fault: str  # the fault's label (fault)
    response: str  # the label of the supervisor's response (fault)
    memory: dict[str, Any]  # what a process carried into the run (begin, estimator)
    step: int  # the supervisor's step before which it happened (reset)
    cycle: int  # the policy cycle from which it holds (intervention, goal_bounded, goal_bounded_end)
    action: str  # what the operator did (intervention)
    posture: str  # the whole job of a run that has no policy (start)
    asked: list[float]  # the goal before it was bounded (goal_bounded)
    cameras: dict[str, FrameCounts]  # by name (frames)
    records: int  # how many the source made in the run (end)


class Event(EventDetails):
    """Something that happened in a run."""

    source: str  # the process
    run: int
    number: int  # counts from 0 for each source and run, so that a loss shows
    time: float  # s, on the steady clock
    kind: str

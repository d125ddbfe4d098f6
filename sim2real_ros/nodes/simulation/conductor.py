"""Gives out the turns of lockstep, from the simulated robot's process."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.lockstep_host import (
    QUEUE_DEPTH,
    ROBOT,
    ROLL_CALL_TICK,
    TURN_TOPICS,
    LockstepHost,
    SentMessage,
    decode_sent,
)
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.plain import decode_json, encode_json

TURN_TIMEOUT = 10.0  # s of real time. Then time moves on without a process, and the watchdogs see it.
ROLL_CALL_PERIOD = 0.1  # s of real time
_DEPARTURE_DELAY = 0.5  # s of real time for which a turn is unanswered, before the graph is asked why
_UNKNOWN_NODE = "_NODE_NAME_UNKNOWN_"  # rmw's name for a publisher's node that it has not discovered yet
_BETWEEN_TICKS = 0  # in place of a stage, and lower than any
_ROUNDING = 1e-6  # s


@decoder
def _decode_answer(data: bytes) -> dict[str, Any]:
    answer = decode_json(data)
    if answer.get("left"):
        return {"node": str(answer["node"]), "left": True}
    if answer["stage"] not in TURN_TOPICS:
        raise ValueError("no such stage")
    return {
        "node": str(answer["node"]),
        "stage": int(answer["stage"]),
        "tick": int(answer["tick"]),
        "time": float(answer["time"]),
        "sent": decode_sent(answer["sent"]),
        "hurry": bool(answer["hurry"]),
    }


class Conductor:
    """Gives each stage its turn, tick after tick, and waits for all of its processes to answer."""

    def __init__(
        self, host: LockstepHost, clock: Callable[[], float], period: float, idle: Callable[[], bool]
    ) -> None:
        """`clock` gives the simulator's time, which a tick advances by `period` seconds.

        Ticks follow each other as fast as they can, except that they keep to real time while `idle()` and
        no process `hurries`.
        """
        self._host = host
        self._clock = clock
        self._idle = idle
        self._stages = {host.name: ROBOT}  # of each process that has joined
        self._unannounced: dict[int, list[SentMessage]] = {ROBOT: []}  # for each stage's next turn to list
        self._tick = 0
        self._stage = _BETWEEN_TICKS  # whose turn it is
        self._awaited: set[str] = set()  # the processes that have yet to answer this turn
        self._hurried = False  # a process has asked, in this tick, for the next to follow at once
        self._turn_given_at = 0.0  # s of real time
        self._offset = 0.0  # s: a restarted simulator counts from zero, and watchdogs need time to run on

        self._turns = {
            stage: host.graph.advertise(topic, names.STRING, reliable(QUEUE_DEPTH))
            for stage, topic in TURN_TOPICS.items()
        }
        host.report = self._on_answer
        receive = host.guarded(names.DONE, lambda data: self._on_answer(_decode_answer(data)))
        host.graph.subscribe(names.DONE, names.STRING, receive, reliable(QUEUE_DEPTH))
        host.graph.repeat(period, self._keep_going)
        host.graph.repeat(ROLL_CALL_PERIOD, self._call_roll)

    @property
    def members(self) -> set[str]:
        """Return the names of the nodes that have joined the lockstep."""
        return set(self._stages)

    def _call_roll(self) -> None:
        """Ask every process for an answer, by which a new one joins."""
        for publisher in self._turns.values():
            publisher.publish(encode_json({"tick": ROLL_CALL_TICK}))

    def _on_answer(self, answer: dict[str, Any]) -> None:
        name = answer["node"]
        if answer.get("left"):
            self._stages.pop(name, None)
            ends_its_turn = True
        else:
            self._stages[name] = answer["stage"]
            if answer["time"] > self._clock() + self._offset + _ROUNDING:
                self._offset = answer["time"] - self._clock()
            self._unannounced.setdefault(answer["stage"], [])
            for stage in set(self._stages.values()):
                self._unannounced[stage] += answer["sent"]
            self._hurried = self._hurried or answer["hurry"]
            ends_its_turn = answer["tick"] == self._tick
        if ends_its_turn and name in self._awaited:
            self._awaited.remove(name)
            if not self._awaited:
                self._give_next_turn()

    def _keep_going(self) -> None:
        """Begin a tick if none is in progress, or drop the processes that hold one up and will not answer."""
        waited = time.monotonic() - self._turn_given_at
        if self._stage == _BETWEEN_TICKS:
            self._give_next_turn()
        elif waited > TURN_TIMEOUT:
            for name in self._awaited - {self._host.name}:
                del self._stages[name]
            self._give_next_turn()
        elif waited > _DEPARTURE_DELAY:
            for name in self._departed():
                self._on_answer({"node": name, "left": True})

    def _departed(self) -> set[str]:
        """Return the awaited processes that have left the graph. DDS can lose the last message of one that does.

        A process that was killed or suspended stays on the graph.
        """
        present = {info.node_name for info in self._host.node.get_publishers_info_by_topic(names.DONE)}
        if _UNKNOWN_NODE in present:
            return set()
        return self._awaited - present - {self._host.name}

    def _give_next_turn(self) -> None:
        if self._stage == ROBOT:  # the last stage, so the tick is over
            self._tick += 1
            self._stage = _BETWEEN_TICKS
            self._awaited = set()
            is_alone = len(self._stages) == 1
            keeps_real_time = self._idle() and not self._hurried
            self._hurried = False
            if keeps_real_time or is_alone:  # the timer begins the next one
                return
        self._stage = min(stage for stage in self._stages.values() if stage > self._stage)
        self._awaited = {name for name, stage in self._stages.items() if stage == self._stage}
        sent = self._unannounced[self._stage]
        self._unannounced[self._stage] = []
        turn = {
            "tick": self._tick,
            "time": self._clock() + self._offset,
            "stamp": self._clock(),
            "nodes": list(self._awaited),
            "sent": sent,
        }
        self._turn_given_at = time.monotonic()
        if self._stage == ROBOT:
            self._host.give_turn(turn)
        else:
            self._turns[self._stage].publish(encode_json(turn))

"""Gives out the turns of lockstep, from the simulated robot's process."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.lockstep_host import ROBOT, LockstepHost, decode_sent
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.plain import decode_json, encode_json

PATIENCE = 10.0  # s of real time. Then time moves on without a process, and the watchdogs see it.
ROLL_CALL_PERIOD = 0.1  # s of real time


@decoder
def _decode_done(data: bytes) -> dict[str, Any]:
    done = decode_json(data)
    if done.get("left"):
        return {"node": str(done["node"]), "left": True}
    return {
        "node": str(done["node"]),
        "stage": int(done["stage"]),
        "tick": int(done["tick"]),
        "time": float(done["time"]),
        "sent": decode_sent(done["sent"]),
    }


class Conductor:
    """Runs as fast as it can, except that it keeps to real time while `idle()`."""

    def __init__(
        self, host: LockstepHost, clock: Callable[[], float], period: float, idle: Callable[[], bool]
    ) -> None:
        self._host = host
        self._clock = clock
        self._idle = idle
        self._stages = {host.name: ROBOT}
        self._unannounced: dict[int, list[Any]] = {ROBOT: []}  # what each stage has not been told was sent
        self._tick, self._stage = 0, 0  # stage 0: between ticks
        self._awaited: set[str] = set()
        self._asked_at = 0.0
        self._offset = 0.0  # a restarted simulator counts from zero, and watchdogs need time to run on
        self._turns = host.graph.advertise(names.TURN, names.STRING, reliable(100))
        host.report = self._hear
        receive = host.guarded(names.DONE, lambda data: self._hear(_decode_done(data)))
        host.graph.subscribe(names.DONE, names.STRING, receive, reliable(100))
        host.graph.repeat(period, self._nudge)
        host.graph.repeat(
            ROLL_CALL_PERIOD, lambda: self._turns.publish(encode_json({"stage": None, "tick": -1}))
        )

    @property
    def members(self) -> set[str]:
        return set(self._stages)

    def _hear(self, done: dict[str, Any]) -> None:
        name = done["node"]
        if done.get("left"):
            self._stages.pop(name, None)
        else:
            self._stages[name] = done["stage"]
            if done["time"] > self._clock() + self._offset + 1e-6:
                self._offset = done["time"] - self._clock()
            self._unannounced.setdefault(done["stage"], [])
            for stage in set(self._stages.values()):
                self._unannounced[stage] += done["sent"]
        if name in self._awaited and (done.get("left") or done["tick"] == self._tick):
            self._awaited.remove(name)
            if not self._awaited:
                self._next()

    def _nudge(self) -> None:
        if not self._stage:
            self._next()
        elif time.monotonic() - self._asked_at > PATIENCE:
            for name in self._awaited - {self._host.name}:
                del self._stages[name]
            self._next()

    def _next(self) -> None:
        if self._stage == ROBOT:
            self._tick, self._stage, self._awaited = self._tick + 1, 0, set()
            if self._idle() or len(self._stages) == 1:
                return
        self._stage = min(stage for stage in self._stages.values() if stage > self._stage)
        self._awaited = {name for name, stage in self._stages.items() if stage == self._stage}
        sent = self._unannounced[self._stage]
        self._unannounced[self._stage] = []
        turn = {
            "stage": self._stage,
            "tick": self._tick,
            "time": self._clock() + self._offset,
            "stamp": self._clock(),
            "nodes": list(self._awaited),
            "sent": sent,
        }
        self._asked_at = time.monotonic()
        if self._stage == ROBOT:
            self._host.give_turn(turn)
        else:
            self._turns.publish(encode_json(turn))

"""The process that plays the robot. It sends LowState, and notes when each leaves and when each LowCmd arrives.

It does nothing else, on one thread, so that both ends of every interval are read promptly from one clock.
"""

from __future__ import annotations

import bisect
import contextlib
import gc
import itertools
import multiprocessing
import select
import signal
import struct
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from sim2real_ros.lab.bench.figure import Spoiled
from sim2real_ros.lab.bench.wire.layout import Messages, command_type, layout_of, state_type

clock = time.monotonic
# A robot has a crystal of its own. On ours, a timer would meet the states at one phase for a whole turn, and
# that luck would decide its latency. With the states this much slower, it meets every phase about once a second.
DRIFT = 0.0023
STATES = "lowstate"
COMMANDS = "lowcmd"
_DEPTH = 16  # commands that may wait
_LOOK_PERIOD = 0.01  # s between looks for an order


@dataclass(frozen=True)
class Order:
    """Play `once`, and then `repeated` until the next order, on the topics that begin with `prefix`.

    With no `once`, it begins with the motion that the player has for this rate.
    """

    prefix: str
    rate: float  # Hz
    repeated: Messages
    once: Messages | None


@dataclass
class Trace:
    """What passed on the wire during one order. Times are in s, by `clock`."""

    first_tick: int  # of the first state; each later one has the next
    sent: list[float] = field(default_factory=list)  # when each state left
    received: list[float] = field(default_factory=list)  # when each of `commands` arrived
    commands: list[bytes] = field(default_factory=list)

    def followed_by(self, later: Trace) -> Trace:
        """Return this trace and the next order's as one."""
        return Trace(
            self.first_tick,
            self.sent + later.sent,
            self.received + later.received,
            self.commands + later.commands,
        )

    def since(self, moment: float) -> Trace:
        """Return the trace with only the commands that arrived after `moment`."""
        first = bisect.bisect_right(self.received, moment)
        return Trace(self.first_tick, self.sent, self.received[first:], self.commands[first:])


class Player:
    """Gives orders to the player's process."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe

    def play(self, order: Order) -> Trace:
        """Begin `order`, and return the trace of the one that it ends."""
        try:
            self._pipe.send(order)
            trace: Trace = self._pipe.recv()
        except (EOFError, OSError) as error:
            raise Spoiled("The process that plays the robot has ended.") from error
        return trace


@contextlib.contextmanager
def open_player(
    family: str, domain: int, prefixes: Sequence[str], motions: Mapping[float, Messages]
) -> Iterator[Player]:
    """Start the player in a private DDS domain, with a pair of topics for each of `prefixes`.

    It is given its `motions`, by rate, beforehand: to receive one during a run would be a gap in the states.
    """
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, family, domain, prefixes, motions), daemon=True)
    process.start()
    theirs.close()
    try:
        yield Player(ours)
    finally:
        process.kill()
        process.join()
        ours.close()


def _serve(
    pipe: Connection, family: str, domain: int, prefixes: Sequence[str], motions: Mapping[float, Messages]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the stack needs states until it has stopped
    robot = _Robot(pipe, family, domain, prefixes)
    gc.disable()
    trace = Trace(first_tick=1)
    with contextlib.suppress(EOFError, OSError):  # the benchmark has gone
        while True:
            order = pipe.recv()
            pipe.send(trace)
            once = motions[order.rate] if order.once is None else order.once
            states = itertools.chain(once, itertools.cycle(order.repeated))
            trace = robot.play(states, order.prefix, order.rate, trace.first_tick + len(trace.sent))


class _Robot:
    def __init__(self, pipe: Connection, family: str, domain: int, prefixes: Sequence[str]) -> None:
        from sim2real_ros.lab.bench.wire.link import Link  # only this process needs Cyclone DDS

        self._link = Link(domain)
        self._pipe = pipe
        self._tick_at = layout_of(state_type(family)).offset("tick")
        self._writers = {each: self._link.writer(each + STATES, state_type(family)) for each in prefixes}
        self._inboxes = {
            each: self._link.inbox(each + COMMANDS, command_type(family), _DEPTH) for each in prefixes
        }

    def play(self, states: Iterable[Messages], prefix: str, rate: float, first_tick: int) -> Trace:
        """Send `states` until there is another order."""
        write = self._writers[prefix]
        inbox = self._inboxes[prefix]
        period = (1 + DRIFT) / rate
        states_per_look = max(round(_LOOK_PERIOD / period), 1)
        trace = Trace(first_tick)
        due = clock()
        for count, state in enumerate(states):
            struct.pack_into("<I", state.data, self._tick_at, first_tick + count)
            data = state.tobytes()
            now = clock()
            write(data)
            trace.sent.append(now)
            due = max(due + period, now + period / 2)  # after a stall, no burst makes up for it
            while True:
                commands = inbox.take(due - clock())
                now = clock()
                trace.commands += commands
                trace.received += [now] * len(commands)
                if now >= due:
                    break
            if count % states_per_look == 0 and select.select([self._pipe], [], [], 0)[0]:
                break
        return trace

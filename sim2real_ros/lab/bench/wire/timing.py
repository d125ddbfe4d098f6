"""Time the stack, the usual script and the floor from wire to wire, in turns, and then the stack's trips."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError, require
from sim2real_ros.lab.bench.figure import Measurement, Spoiled, Unmeasurable
from sim2real_ros.lab.bench.wire.arena import RATES, STACK, WARM_UP, Arena
from sim2real_ros.lab.bench.wire.baselines import FLOOR, SCRIPT
from sim2real_ros.lab.bench.wire.results import WireResults
from sim2real_ros.lab.bench.wire.ros_messages import message_environment
from sim2real_ros.lab.bench.wire.tally import Turn, WireFigures, tally
from sim2real_ros.lab.bench.wire.tapes import breaches, simulate
from sim2real_ros.lab.bench.wire.variant import Wired
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import private_domain
from sim2real_ros.record.timings import percentile

# In s. The baselines' turns together must end within the 10 s after which DDS forgets the suspended stack.
LONGEST_TURN = 4.0
_SHORTEST_TURN = 10  # policy periods
_SPARE_MOTION = 1.5  # s, for the end of a turn and its stop
_TRIPS_A_SECOND = 5  # of the time that is asked for


def time_the_wire(
    deployment: Deployment,
    bringup: Bringup,
    goal: Sequence[float] | None,
    seconds: float,
    with_trips: bool,
    say: Callable[[str], None],
) -> WireResults:
    """Time the stack and the script for `seconds` each at 500 Hz, and all else for about half of that.

    What cannot be measured is left out, and the results say why.
    """
    results = WireResults()
    try:
        require("cyclonedds", "unitree")
        with contextlib.ExitStack() as undo:
            wired = Wired(**vars(bringup), robot_domain=_claim_domain(deployment, undo))
            _measure(wired, goal, seconds, with_trips, say, results)
    except (InputError, Spoiled, Unmeasurable) as cause:
        results.unmeasured["trip" if results.contenders else "wire"] = str(cause)
    return results


def _claim_domain(deployment: Deployment, undo: contextlib.ExitStack) -> int:
    """Return a private domain that is not the user's driver's either, where a simulator may be on loopback."""
    driver = deployment.settings.robot.driver
    domain = undo.enter_context(private_domain())
    if driver is not None and domain == driver.domain:
        domain = undo.enter_context(private_domain())
    return domain


def _measure(
    wired: Wired,
    goal: Sequence[float] | None,
    seconds: float,
    with_trips: bool,
    say: Callable[[str], None],
    results: WireResults,
) -> None:
    deployment = wired.load()
    driver = deployment.settings.robot.driver
    assert driver is not None
    baselines: dict[str, dict[str, str]] = {}
    try:
        baselines[SCRIPT] = message_environment(driver.type, say)
    except Unmeasurable as cause:
        results.unmeasured[SCRIPT] = str(cause)
    baselines[FLOOR] = {}

    rounds = math.ceil(seconds / LONGEST_TURN)
    turn_time = max(seconds / rounds, _SHORTEST_TURN * deployment.limits.policy_period)
    played_time = WARM_UP + deployment.settings.safety.blend_time + turn_time + _SPARE_MOTION
    motion = simulate(wired.simulated(), goal, played_time)
    with Arena.open(wired, goal, motion, baselines) as arena:
        results.contenders += _take_turns(arena, [STACK, *baselines], rounds, turn_time, say)
        at_first_rate = {each.contender: each for each in results.contenders if each.rate == RATES[0]}
        if SCRIPT in at_first_rate:
            results.figures += _against_the_script(at_first_rate[STACK], at_first_rate[SCRIPT])
        if with_trips:
            results.trips |= _trip(arena, math.ceil(_TRIPS_A_SECOND * seconds), say)
            results.figures.append(_against_the_wire(results.trips, at_first_rate[STACK]))


def _take_turns(
    arena: Arena, contenders: Sequence[str], rounds: int, turn_time: float, say: Callable[[str], None]
) -> list[WireFigures]:
    """Give every contender a turn in each round, so that changes in the machine's load affect them all."""
    turns: dict[tuple[float, str], list[Turn]] = defaultdict(list)
    period = arena.deployment.limits.policy_period
    for number in range(rounds):
        say(f"  round {number + 1} of {rounds}")
        for rate, contender in itertools.product(RATES, contenders):
            is_in_a_ratio = rate == RATES[0] and contender != FLOOR
            seconds = turn_time if is_in_a_ratio else max(turn_time / 2, _SHORTEST_TURN * period)
            turns[rate, contender].append(arena.turn(contender, rate, seconds))
    return [tally(contender, rate, own, period) for (rate, contender), own in turns.items()]


def _trip(arena: Arena, count: int, say: Callable[[str], None]) -> dict[str, list[float]]:
    """Return the time of each trip, in s, by the label of its fault."""
    times = defaultdict(list)
    for number, breach in zip(range(count), itertools.cycle(breaches(arena.deployment))):
        if number % 20 == 0:
            say(f"  trip {number + 1} of {count}")
        times[breach.fault.label].append(arena.trip(breach))
    return times


def _against_the_script(ours: WireFigures, script: WireFigures) -> list[Measurement]:
    what = f"LowState at {ours.rate:g} Hz to LowCmd"
    baseline = "the usual script"
    cpu = "CPU time of all processes, in each second"
    return [
        Measurement(
            "wire_median", f"{what}, median", ours.median, baseline, script.median, 0.7, ours.samples
        ),
        Measurement("wire_p99", f"{what}, p99", ours.p99, baseline, script.p99, 1.0, ours.samples),
        Measurement("cpu", cpu, ours.cpu, baseline, script.cpu, 2.0, ours.samples),
    ]


def _against_the_wire(trips: dict[str, list[float]], ours: WireFigures) -> Measurement:
    times = np.concatenate(list(trips.values()))
    what = "LowState past a limit to safe LowCmd, p99"
    return Measurement("trip_p99", what, percentile(times, 0.99), "the wire's p99", ours.p99, 2.0, len(times))

"""Time the stack, the usual script and the floor from wire to wire, in turns, and then the stack's trips."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError, require
from sim2real_ros.lab.bench.figure import Measurement, Spoiled, Unmeasurable
from sim2real_ros.lab.bench.wire.attempts import Attempts
from sim2real_ros.lab.bench.wire.baselines import FLOOR, SCRIPT, TUNED_SCRIPT, topic_prefix
from sim2real_ros.lab.bench.wire.contenders import STACK_PREFIX, RunningBaseline, RunningStack
from sim2real_ros.lab.bench.wire.results import WireResults
from sim2real_ros.lab.bench.wire.ros_messages import message_environment
from sim2real_ros.lab.bench.wire.stage import RATES, Stage, warm_up
from sim2real_ros.lab.bench.wire.tally import Turn, WireFigures, tally
from sim2real_ros.lab.bench.wire.tapes import breaches, simulate
from sim2real_ros.lab.bench.wire.variant import Wired, driver_of
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import private_domain
from sim2real_ros.nodes.simulation.usual_script import can_be_tuned
from sim2real_ros.record.timings import percentile

STACK = "stack"
_IN_THE_RATIOS = ((RATES[0], STACK), (RATES[0], SCRIPT))
_LONGEST_TURN = 5.0  # s
_SHORTEST_TURN = 10  # policy periods
_SPARE_MOTION = 1.5  # s, for the end of a turn and its stop
_TRIPS_A_SECOND = 5  # of the time that is asked for
_TRIPS_TO_A_LINE = 20  # of progress
_CYCLES_BEFORE_BREACH = 2
_LEAST_SHARE = 0.95  # of the states that were due
_Opener = Callable[[], contextlib.AbstractContextManager[RunningStack | RunningBaseline]]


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
    rounds = math.ceil(seconds / _LONGEST_TURN)
    turn_time = max(seconds / rounds, _SHORTEST_TURN * deployment.limits.policy_period)
    motion = simulate(wired.simulated(), goal, warm_up(deployment) + turn_time + _SPARE_MOTION)
    environments = _baseline_environments(deployment, say, results.unmeasured)
    with Stage.open(deployment, motion, [STACK_PREFIX, *map(topic_prefix, environments)]) as stage:
        start_stack = functools.partial(RunningStack.open, stage, wired, goal)
        openers: dict[str, _Opener] = {STACK: start_stack}
        for name, environment in environments.items():
            openers[name] = functools.partial(RunningBaseline.open, stage, wired, name, environment)
        results.contenders += _take_turns(openers, rounds, turn_time, deployment.limits.policy_period, say)
        _warn_of_slow_states(results.contenders, say)

        at_first_rate = {each.contender: each for each in results.contenders if each.rate == RATES[0]}
        if SCRIPT in at_first_rate:
            results.figures += _against_the_script(at_first_rate[STACK], at_first_rate[SCRIPT])
        if with_trips:
            count = math.ceil(_TRIPS_A_SECOND * seconds) + 1  # the p99 of only 100 would be the worst
            with Attempts(start_stack, say) as attempts:
                results.trips |= _trip(attempts, deployment, count, say)
            results.figures.append(_against_the_wire(results.trips, at_first_rate[STACK]))


def _baseline_environments(
    deployment: Deployment, say: Callable[[str], None], unmeasured: dict[str, str]
) -> dict[str, dict[str, str]]:
    """Return the variables of each baseline that can run here, by name, and put why not in `unmeasured`."""
    try:
        with_messages = message_environment(driver_of(deployment).type, say)
    except Unmeasurable as cause:
        unmeasured[SCRIPT] = str(cause)
        return {FLOOR: {}}
    if not can_be_tuned():
        unmeasured[TUNED_SCRIPT] = "This rclpy has no events executor."
        return {SCRIPT: with_messages, FLOOR: {}}
    return {SCRIPT: with_messages, TUNED_SCRIPT: with_messages, FLOOR: {}}


def _take_turns(
    openers: Mapping[str, _Opener], rounds: int, turn_time: float, period: float, say: Callable[[str], None]
) -> list[WireFigures]:
    """Let the contenders take turns, so that changes in the machine's load affect them all.

    What is in no ratio has a turn only in every second round.
    """
    turns: dict[tuple[float, str], list[Turn]] = {key: [] for key in itertools.product(RATES, openers)}
    for number, (name, opener) in itertools.product(range(rounds), openers.items()):
        rates = [rate for rate in RATES if number % 2 == 0 or (rate, name) in _IN_THE_RATIOS]
        if not rates:
            continue
        say(f"  round {number + 1} of {rounds}: the {name}")
        with Attempts(opener, say) as attempts:
            for rate in rates:
                turns[rate, name].append(
                    attempts.measure(lambda contender, at: contender.turn(at, turn_time), rate)
                )
    return [tally(name, rate, own, period) for (rate, name), own in turns.items()]


def _trip(
    attempts: Attempts[RunningStack], deployment: Deployment, count: int, say: Callable[[str], None]
) -> dict[str, list[float]]:
    """Return the time of each trip, in s, by the label of its fault. Each comes at a random moment of a period."""
    times = defaultdict(list)
    phases = random.Random(0)
    for number, breach in zip(range(count), itertools.cycle(breaches(deployment))):
        if number % _TRIPS_TO_A_LINE == 0:
            say(f"  trip {number + 1} of {count}")
        lead_time = (_CYCLES_BEFORE_BREACH + phases.random()) * deployment.limits.policy_period
        times[breach.fault.label].append(attempts.measure(RunningStack.trip, breach, lead_time))
    return times


def _warn_of_slow_states(contenders: list[WireFigures], say: Callable[[str], None]) -> None:
    worst = min(contenders, key=lambda each: each.played_rate / each.rate)
    if worst.played_rate < _LEAST_SHARE * worst.rate:
        say(
            f"warning: the {worst.contender} got {worst.played_rate:.0f} states a second, not {worst.rate:g}. "
            "The machine is too busy for these figures to mean much."
        )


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

"""For any state, request and limits. Hypothesis picks seeds and magnitudes, and NumPy makes many joints of each."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.two_link_robot import DAMP, INF, NAN, ON_WHEELS, PERIOD, POWERED, SHADOW, TETHERED, Bench

from sim2real_ros.robot.command import pd_effort
from sim2real_ros.safety.arming import OFF
from sim2real_ros.safety.authority import Phase
from sim2real_ros.safety.saturation import Envelope, Limit, saturate
from sim2real_ros.safety.screen import Screen

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
JOINTS = 1000
ODD = [0.0, -0.0, 1.0, -1.0, 5e-324, 1e-300, 1e300, -1e300, 1.7e308, -1.7e308, NAN, INF, -INF]
ROBOTS = [
    {},
    {"safe_state": DAMP},
    {"joints": ("hip", "wheel")},
    {"joints": ("hip", "wheel"), "safe_state": DAMP},
    {"joints": ("hip", "slide")},
    ON_WHEELS,
]
seeds = st.integers(0, 2**32 - 1)


def numbers(random, shape, decades, odd):
    plain = random.normal(size=shape) * 10 ** random.uniform(-decades, decades, shape)
    return np.where(random.random(shape) < odd, random.choice(ODD, shape), plain)


def recipes(decades=(0, 1, 6, 100), odd=(0, 0.05, 0.3)):
    choices = (decades, odd, (0.0, 0.001, 0.02, 10.0), (0.0, 0.02, "per joint"), (0.0, 5.0), (False, True))
    return st.tuples(seeds, *map(st.sampled_from, choices))


def case_of(seed, decades, odd, dt, latency, overreach, loaded):
    """The arguments of `saturate`: values spread over `decades`, with a share of `odd` ones."""
    random = np.random.default_rng(seed)

    def sometimes(value, values):
        return np.where(random.random(JOINTS) < 0.1, value, values)

    lower, upper = np.sort(numbers(random, (2, JOINTS), min(decades, 6), 0), axis=0) * 4
    velocity, effort, slew, kp, kd, deceleration = (
        np.abs(numbers(random, (6, JOINTS), min(decades, 6), 0)) * 8
    )
    kd = sometimes(0, kd)
    envelope = Envelope(
        *(sometimes(-INF, lower), sometimes(INF, sometimes(lower, upper)), velocity, effort, slew),
        *(sometimes(0, kp), kd, sometimes(INF, deceleration), kd * random.random(JOINTS)),
        latency=sometimes(0, 0.2 * random.random(JOINTS)) if latency == "per joint" else latency,
        overreach=sometimes(0, overreach),
    )
    *request, position, velocity, previous = numbers(random, (8, JOINTS), decades, odd)
    request[2:] = sometimes(0, request[2:])  # limp
    request[2] = sometimes(0, request[2])  # no feedforward
    request[3:] = np.where(random.random(JOINTS) < 0.9, np.abs(request[3:]), request[3:])
    load = sometimes(0, effort * random.uniform(-1.2, 1.2, JOINTS)) if loaded else None
    return np.array(request), position, velocity, previous, dt, envelope, load


def assert_bounded(command, envelope):
    """Every row but the position target, which may still be on its way into the range."""
    low = [-envelope.velocity, -envelope.effort, 0, 0]
    high = [envelope.velocity, envelope.effort, envelope.kp, envelope.kd]
    assert np.isfinite(command).all()
    for row, least, most in zip(command[1:], low, high, strict=True):
        assert ((least <= row) & (row <= most)).all()


@settings(max_examples=100)
@given(recipes())
def test_a_saturated_command_is_finite_and_inside_the_envelope(recipe):
    case = case_of(*recipe)
    request, position, velocity, previous, _, envelope, _ = case
    command, flags = saturate(*case)
    assert_bounded(command, envelope)
    effort = pd_effort(command, position, velocity)
    assert ((np.abs(effort) <= envelope.effort) | ~command[2:].any(axis=0)).all()
    sound = np.isfinite([*request, position, velocity, previous]).all(axis=0)
    assert ((flags & Limit.NON_FINITE == 0) == sound).all()
    changed = (command[1:] != request[1:]).any(axis=0) | ((command[0] != request[0]) & (command[3] > 0))
    assert flags[changed].all()


@settings(max_examples=100)
@given(recipes())
def test_a_target_keeps_to_its_slew_and_one_outside_the_range_only_moves_toward_it(recipe):
    case = case_of(*recipe)
    _, position, velocity, previous, dt, envelope, _ = case
    target = saturate(*case)[0][0]
    position = np.where(np.isfinite(position) & np.isfinite(velocity), position, 0)
    previous = np.where(np.isfinite(previous), previous, 0)
    lowest = previous - envelope.slew * dt
    highest = previous + envelope.slew * dt
    assert ((lowest <= target) & (target <= highest)).all()

    free = envelope.overreach > 0
    least = envelope.lower - np.where(free, envelope.overreach * np.maximum(position - envelope.lower, 0), 0)
    most = envelope.upper + np.where(free, envelope.overreach * np.maximum(envelope.upper - position, 0), 0)
    assert (target >= np.minimum(least, highest)).all()
    assert (target <= np.maximum(most, lowest)).all()


@settings(max_examples=100)
@given(recipes())
def test_saturation_is_idempotent(recipe):
    request, *case, envelope, load = case_of(*recipe)
    once, _ = saturate(request, *case, envelope, load)
    twice, _ = saturate(once, *case, envelope, load)
    np.testing.assert_array_equal(twice, once)


@settings(max_examples=30)
@given(recipes(decades=(0,), odd=(0, 0.02)))
def test_what_the_screen_passes_saturation_would_not_touch(recipe):
    request, position, velocity, previous, _, envelope, load = case_of(*recipe)
    case = position, velocity, previous, 1.0, envelope, load
    # A saturated command lies on the limits, which is where the two could disagree.
    request = np.where(np.arange(JOINTS) % 2, request, saturate(request, *case)[0])
    command, flags = saturate(request, *case)
    motion = np.array([position, velocity])
    passed = []
    for joint in range(200):
        own = slice(joint, joint + 1)
        alone = Envelope(
            **{name: value[own] if np.ndim(value) else value for name, value in vars(envelope).items()}
        )
        own_load = None if load is None else load[own]
        if Screen(alone).passes(request[:, own], motion[:, own], previous[own], 1.0, own_load):
            passed.append(joint)
    assert passed and (command == request)[:, passed].all() and not flags[passed].any()


@settings(max_examples=60)
@given(seeds, st.sampled_from(ROBOTS), *map(st.sampled_from, ((1, 2), (0, 0.125), (0.002, 0.02))))
def test_whatever_a_supervisor_hears_it_sends_only_what_its_envelope_allows(seed, robot, version, blend, odd):
    random = np.random.default_rng(seed)
    bench = Bench(**robot, version=version, blend_time=blend, ramp_time=0.125)
    supervisor = bench.supervisor
    state = bench.state
    limits = supervisor.limits
    for mode in random.choice([SHADOW, TETHERED, POWERED], 5):
        state.readings[:] = 0
        bench.step(), supervisor.reset()
        assert bench.start(mode) != OFF
        for _ in range(16):
            state.readings[:] = numbers(random, (3, 2), 0, odd) * [
                0.4 * limits.length_scale,
                [0.3] * 2,
                [5] * 2,
            ]
            supervisor.request[:] = numbers(random, (5, 2), 0, odd) * [[0.5], [2], [10], [20], [2]]
            bench.silent = {"policy"} if random.random() < 0.5 else set()
            bench.signals.phase = Phase.STOP if random.random() < 0.05 else bench.signals.phase
            activity = bench.step(random.choice([-PERIOD, 0, PERIOD / 4, PERIOD, PERIOD]))
            assert bench.sent == (mode != SHADOW)
            envelope = limits.envelope(POWERED if activity == OFF else mode)
            assert_bounded(bench.applied, envelope)
            inside = limits.plausible(bench.applied[0], np.zeros(2))  # a joint may stop just past its range
            assert inside[limits.hold_inside].all()
            trusted = limits.plausible(*state.motion)
            assert (np.abs(pd_effort(bench.applied, *state.motion)) <= envelope.effort)[trusted].all()
            assert trusted.all() or activity == OFF
        bench.silent = set()
        bench.signals.estop = 1
        assert bench.step() == OFF
        bench.signals.estop = 0

"""For any state, request and limits. Hypothesis picks seeds and magnitudes, and NumPy makes many joints of each."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safety_support import DAMP, INF, NAN, PERIOD, POWERED, SHADOW, TETHERED, Bench

from sim2real_ros.robot.command import pd_effort
from sim2real_ros.safety.arming import OFF
from sim2real_ros.safety.authority import Phase
from sim2real_ros.safety.saturation import Envelope, Limit, saturate
from sim2real_ros.safety.screen import Screen

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
JOINTS = 1000
ODD = [0.0, -0.0, 1.0, -1.0, 5e-324, 1e-300, 1e300, -1e300, 1.7e308, -1.7e308, NAN, INF, -INF]
seeds = st.integers(0, 2**32 - 1)


def numbers(random, shape, decades, odd):
    plain = random.normal(size=shape) * 10 ** random.uniform(-decades, decades, shape)
    return np.where(random.random(shape) < odd, random.choice(ODD, shape), plain)


def recipes(decades=(0, 1, 6, 100), odd=(0, 0.05, 0.3)):
    return st.tuples(seeds, *map(st.sampled_from, (decades, odd, (0.0, 0.001, 0.02, 10.0), (0.0, 0.02))))


def case_of(seed, decades, odd, dt, latency):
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
        latency=latency,
    )
    *request, position, velocity, previous = numbers(random, (8, JOINTS), decades, odd)
    request[2:] = sometimes(0, request[2:])  # limp
    request[3:] = np.where(random.random(JOINTS) < 0.9, np.abs(request[3:]), request[3:])
    return np.array(request), position, velocity, previous, dt, envelope


def assert_inside(command, envelope):
    low = [envelope.lower, -envelope.velocity, -envelope.effort, 0, 0]
    high = [envelope.upper, envelope.velocity, envelope.effort, envelope.kp, envelope.kd]
    assert np.isfinite(command).all()
    for row, least, most in zip(command, low, high, strict=True):
        assert ((least <= row) & (row <= most)).all()


@settings(max_examples=100)
@given(recipes())
def test_a_saturated_command_is_finite_and_inside_the_envelope(recipe):
    case = case_of(*recipe)
    request, position, velocity, previous, dt, envelope = case
    command, flags = saturate(*case)
    assert_inside(command, envelope)
    effort = pd_effort(command, position, velocity)
    assert ((np.abs(effort) <= envelope.effort) | ~command[2:].any(axis=0)).all()
    started_inside, reach = (envelope.lower <= previous) & (previous <= envelope.upper), envelope.slew * dt
    within_reach = (previous - reach <= command[0]) & (command[0] <= previous + reach)
    assert within_reach[started_inside & np.isfinite(previous)].all()
    sound = np.isfinite([*request, position, velocity, previous]).all(axis=0)
    assert ((flags & Limit.NON_FINITE == 0) == sound).all()
    changed = (command[1:] != request[1:]).any(axis=0) | ((command[0] != request[0]) & (command[3] > 0))
    assert flags[changed].all()


@settings(max_examples=100)
@given(recipes())
def test_saturation_is_idempotent(recipe):
    case = case_of(*recipe)
    once, _ = saturate(*case)
    np.testing.assert_array_equal(saturate(once, *case[1:])[0], once)


@settings(max_examples=20)
@given(recipes(decades=(0,), odd=(0, 0.02)))
def test_what_the_screen_passes_saturation_would_not_touch(recipe):
    case = case_of(*recipe)
    request, position, velocity, previous, _, envelope = case
    case = position, velocity, previous, 1.0, envelope
    # A saturated command lies on the limits, which is where the two could disagree.
    request = np.where(np.arange(JOINTS) % 2, request, saturate(request, *case)[0])
    command, flags = saturate(request, *case)
    motion, passed = np.array([position, velocity]), []
    for joint in range(200):
        own = slice(joint, joint + 1)
        alone = Envelope(**{k: v if k == "latency" else v[own] for k, v in vars(envelope).items()})
        if Screen(alone).passes(request[:, own], motion[:, own], previous[own], 1.0):
            passed.append(joint)
    assert passed and (command == request)[:, passed].all() and not flags[passed].any()


@settings(max_examples=40)
@given(seeds, st.booleans(), st.booleans(), st.sampled_from([0, 0.125]), st.sampled_from([0.002, 0.02]))
def test_whatever_a_supervisor_hears_it_sends_only_what_its_envelope_allows(seed, damp, wheel, blend, odd):
    random = np.random.default_rng(seed)
    chosen = {"safe_state": DAMP} if damp else {}
    bench = Bench(joints=("hip", "wheel" if wheel else "knee"), blend_time=blend, ramp_time=0.125, **chosen)
    supervisor, state = bench.supervisor, bench.state
    for mode in random.choice([SHADOW, TETHERED, POWERED], 5):
        state.motion[:] = 0
        bench.step(), supervisor.reset()
        assert bench.start(mode) != OFF
        for _ in range(16):
            state.motion[:] = numbers(random, (2, 2), 0, odd) * [[0.4], [1]]
            supervisor.request[:] = numbers(random, (5, 2), 0, odd) * [[1], [4], [10], [20], [2]]
            bench.silent = {"policy"} if random.random() < 0.5 else set()
            bench.signals.phase = Phase.STOP if random.random() < 0.05 else bench.signals.phase
            activity = bench.step(random.choice([0, PERIOD / 4, PERIOD]))
            assert bench.sent == (mode != SHADOW)
            envelope = supervisor.limits.envelope(POWERED if activity == OFF else mode)
            assert_inside(bench.applied, envelope)
            if activity != OFF:
                assert (np.abs(pd_effort(bench.applied, *state.motion)) <= envelope.effort).all()
            assert np.isfinite(state.motion).all() or activity == OFF
        bench.silent, bench.signals.estop = set(), 1
        assert bench.step() == OFF
        bench.signals.estop = 0

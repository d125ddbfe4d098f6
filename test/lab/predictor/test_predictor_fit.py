"""The fit and its ONNX model, on a made-up joint whose answer to each request is known, and the verdict's rule."""

import numpy as np
import onnxruntime
import pytest

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.predictor.candidates import Candidates
from sim2real_ros.lab.predictor.episodes import Episode, made_later
from sim2real_ros.lab.predictor.fitting import fit
from sim2real_ros.lab.predictor.graph import predictor_onnx
from sim2real_ros.lab.predictor.scores import Comparison
from sim2real_ros.lab.trials.cases import FELL, CaseResult
from sim2real_ros.policy.predictor import frame_layout

PERIOD = 0.02
CANDIDATES = Candidates((0.0, 0.02, 0.04, 0.06), PERIOD)
FRAME = frame_layout(("position", "velocity"), 1)


def episode(periods, requests, seed=0):
    """A damped spring that is read, with a little noise, so many periods late."""
    states = np.zeros((len(requests), 2))
    for step in range(1, len(requests)):
        position, velocity = states[step - 1]
        velocity = 0.6 * velocity + 10 * (requests[step - 1] - position)
        states[step] = position + PERIOD * velocity, velocity
    read = states + np.random.default_rng(seed).normal(0, [0.001, 0.05], states.shape)
    frames = np.column_stack([np.roll(read, periods, axis=0), np.roll(requests, 1)])
    steps = np.arange(10, len(requests))
    history = frames[steps[:, None] - np.arange(CANDIDATES.history)]
    change = states[steps] - frames[steps, :2]
    return Episode(periods * PERIOD, history, change, 0 * change, 0 * steps)


def shaken(seed, steps=400):
    return np.random.default_rng(seed).normal(0, 0.2, steps)


@pytest.fixture(scope="module")
def play():
    weights = fit([episode(periods, shaken(periods)) for periods in range(4)], CANDIDATES, FRAME)
    session = onnxruntime.InferenceSession(predictor_onnx(weights, {}))

    def play(run):
        memory = np.zeros((1, 5), np.float32)
        rows = []
        for history in run.history.astype(np.float32):
            *results, memory = session.run(None, {"history": history.reshape(1, -1), "memory": memory})
            rows.append(np.hstack(results)[0])
        return np.split(np.array(rows), [2, 3], axis=1)  # the change, the delay and the certainty

    return play


@pytest.mark.parametrize("periods", [1, 2, 3])
def test_it_infers_the_delay_and_removes_most_of_what_that_hides(play, periods):
    run = episode(periods, shaken(9), seed=9)
    change, delay, certainty = play(run)
    assert delay[20:] == pytest.approx(periods * PERIOD, abs=1e-4)
    assert certainty[-1] > 0.99
    assert ((change - run.change)[20:].std(axis=0) < 0.1 * run.change.std(axis=0)).all()


def test_a_state_that_is_not_late_is_left_alone(play):
    change, delay, _ = play(episode(0, shaken(9), seed=9))
    assert np.abs(change[20:]).max() < 1e-6
    assert delay.max() < 0.001


def test_a_still_robot_is_taken_to_have_no_delay_until_it_has_moved_and_then_keeps_the_one_it_showed(play):
    _, delay, certainty = play(episode(2, np.concatenate([np.zeros(200), shaken(9, 100), np.zeros(500)])))
    assert (delay[180] < 0.001, certainty[180]) == (True, 0)
    assert delay[-1] == pytest.approx(0.04, abs=1e-4)


def test_the_inferred_delay_follows_one_that_changes_within_two_seconds(play):
    first = episode(3, shaken(8))
    second = episode(1, shaken(9))
    _, delay, _ = play(Episode(0, np.concatenate([first.history, second.history[:100]]), None, None, None))
    assert delay[[-101, -1], 0] == pytest.approx([0.06, 0.02], abs=1e-4)


def test_a_run_made_later_is_the_run_that_was_read_later():
    made = made_later(episode(0, shaken(1)), 2, PERIOD, FRAME)
    real = episode(2, shaken(1))
    assert made.delay == real.delay
    assert made.history == pytest.approx(real.history[2:])
    assert made.change == pytest.approx(real.change[2:])


@pytest.mark.parametrize(
    ("longest", "period", "step", "milliseconds", "history"),
    [
        (0.06, 0.02, 0.004, [0, 12, 20, 32, 40, 52, 60, 72, 80], 6),
        (0.008, 0.02, 0.004, [0, 4, 8, 12, 16], 3),
        (0.02, 0.1, 0.005, [0, 5, 10, 15, 20, 25, 30], 3),
        (0.01, 0.005, 0.005, [0, 5, 10, 15, 20], 6),
    ],
)
def test_the_candidates_are_whole_steps_and_reach_past_the_delay(
    longest, period, step, milliseconds, history
):
    candidates = Candidates.up_to(longest, period, step)
    assert [1e3 * delay for delay in candidates.delays] == pytest.approx(milliseconds)
    assert candidates.history == history


@pytest.mark.parametrize(("longest", "error"), [(0.001, "the simulator's step"), (0.11, "10 periods")])
def test_a_delay_that_is_too_short_or_too_long_is_refused(longest, error):
    with pytest.raises(InputError, match=error):
        Candidates.up_to(longest, 0.01, 0.002)


def runs(*errors):
    """None is a run that was stopped, and an error over 2 misses the task."""
    stopped = CaseResult(0.5, 0.1, "It is tilted.")
    return [
        stopped if error is None else CaseResult(1.0, error, "Missed." if error > 2 else "")
        for error in errors
    ]


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (runs(*[None] * 5), runs(*[1.0] * 5), "better"),  # by chance once in 32
        (runs(*[None] * 4), runs(*[1.0] * 4), "same"),  # once in 16
        (runs(*[1.0] * 5), runs(*[None] * 5), "worse"),
        (runs(*[None] * 5), runs(*[None] * 5), "same"),
        (runs(*[None] * 5), runs(*[3.0] * 5), "better"),  # it stays up, though it misses the task
        (runs(*[3.0] * 5), [CaseResult(1.0, 3.0, FELL)] * 5, "worse"),
        (runs(*[1.0] * 5), runs(*[0.8] * 5), "better"),
        (runs(*[1.0] * 5), runs(*[0.95] * 5), "same"),
        (runs(*[1.0] * 5), runs(*[1.2] * 5), "worse"),
        (runs(*[1.0] * 6), runs(None, *[0.5] * 5), "same"),  # a smaller error does not pay for a fall
    ],
)
def test_only_a_difference_that_is_large_and_beyond_chance_counts(before, after, verdict):
    assert Comparison.of(0.06, before, after, 1.0).verdict == verdict

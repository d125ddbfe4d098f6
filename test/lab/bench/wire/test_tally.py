"""The figures of made-up turns: a state every 0.25 s, and a command due every second."""

import pytest

from sim2real_ros.lab.bench.figure import Spoiled
from sim2real_ros.lab.bench.wire.tally import ProcessUse, Turn, Window, tally

SENT = [number / 4 for number in range(48)]


def turn(latencies, cpu=(1.0, 2.0), memory=(10.0, 20.0)):
    """It is timed from 1 s to 9 s. `latencies` are by the time at which their states left."""
    used = (dict(zip(("driver", "policy"), values, strict=True)) for values in (cpu, memory))
    answers = {SENT.index(sent): sent + latency for sent, latency in latencies.items()}
    return Turn(Window(1.0, 9.0, *used), SENT, answers)


def test_only_the_states_of_the_windows_count_and_every_process_adds_to_the_cpu():
    first = turn({0.5: 64, 1: 0.125, 2: 0.25, 9: 64})
    second = turn({8.75: 0.5}, cpu=(3.0, 6.0), memory=(15.0, 5.0))
    found = tally("stack", 4.0, [first, second], period=1.0)
    assert (found.samples, found.median, found.p99) == (3, 0.25, 0.5)
    assert (found.seconds, found.played_rate) == (16, 4)
    assert found.processes == {"driver": ProcessUse(0.25, 15), "policy": ProcessUse(0.5, 20)}
    assert (found.cpu, found.memory) == (0.75, 35)


@pytest.mark.parametrize(
    ("answered", "missed"),
    [
        ([1, 2, 3, 4, 5, 6, 7, 8], 0),
        ([2, 3.25, 4, 5, 5.75, 7, 8], 0),
        ([1.5, 2.5, 5.5, 6.5, 7.5, 8.5], 2),
        ([4.5, 5.5], 6),
    ],
)
def test_a_period_with_no_answer_is_missed_and_jitter_is_not(answered, missed):
    assert turn(dict.fromkeys(answered, 0.125)).missed(1.0) == missed


def test_a_turn_with_no_answer_gives_no_figures():
    with pytest.raises(Spoiled, match="No state was answered"):
        turn({0.5: 0.125})


def test_a_stall_of_the_states_spoils_a_turn_only_inside_its_window():
    window = Window(1.0, 2.0, {}, {})
    assert Turn(window, [0, 1, 1.5, 2, 9], {1: 1.25}).latencies() == [0.25]
    with pytest.raises(Spoiled, match=r"no state left for 0\.8 s"):
        Turn(window, [0, 1, 1.5, 2.3], {1: 1.25})

"""A spoiled measurement is made again with a new contender, but not for ever."""

import contextlib

import pytest

pytest.importorskip("rclpy")

from sim2real_ros.lab.bench.figure import Spoiled
from sim2real_ros.lab.bench.wire.attempts import Attempts


def numbered(happened):
    @contextlib.contextmanager
    def start():
        number = happened.count("start") + 1
        happened.append("start")
        yield number
        happened.append("end")

    return start


def sound_from(contender, first):
    if contender < first:
        raise Spoiled(f"Number {contender} stalled.")
    return contender


def test_a_contender_is_kept_until_it_spoils_a_measurement():
    happened = []
    with Attempts(numbered(happened), happened.append) as attempts:
        assert [attempts.measure(sound_from, first) for first in (1, 1, 2, 1)] == [1, 1, 2, 2]
    assert happened == ["start", "  trying again: Number 1 stalled.", "end", "start", "end"]


def test_the_third_failure_is_raised():
    with Attempts(numbered([]), print) as attempts, pytest.raises(Spoiled, match="Number 3"):
        attempts.measure(sound_from, 4)

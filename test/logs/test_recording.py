from pathlib import Path

import numpy as np
import pytest

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.logs.recording import Recording, Series

SERIES = Series(np.array([1.0, 2.0, 2.0, 4.0]), np.array([10.0, 20.0, 21.0, 41.0]))


def test_a_command_is_held_and_a_measurement_is_interpolated():
    assert SERIES.held(np.array([0.0, 1.9, 2.0, 3.0])).tolist() == [10, 10, 21, 21]
    assert SERIES.at(np.array([0.0, 1.5, 3.0, 9.0])).tolist() == [10, 15, 31, 41]


def test_repeated_stamps_do_not_shorten_the_period():
    assert SERIES.period == 1.5
    assert SERIES.distinct().values.tolist() == [10, 21, 41]


def test_only_things_that_move_are_joints():
    log = Recording(Path("x"), "csv", dict.fromkeys(("arm.1.position", "imu.temperature", "effort"), SERIES))
    assert log.joints == ("arm.1",)
    with pytest.raises(InputError, match=r"Did you mean 'arm\.1\.position'"):
        log.series("arm.2", "position")


def test_a_span_keeps_both_ends_and_an_empty_one_is_refused():
    log = Recording(Path("x"), "csv", {"a": SERIES})
    assert log.between(2, 4).column("a").values.tolist() == [20, 21, 41]
    with pytest.raises(InputError, match="it lasts 3 s"):
        log.between(5, 6)


@pytest.mark.parametrize("name", ["knee.kp", "knee.kd", "knee.enabled", "knee.command", "goal[0]"])
def test_a_span_begins_with_the_settings_that_were_in_force(name):
    position = Series(np.arange(100) / 10, np.zeros(100))
    setting = Series(np.array([0.0, 1.0, 6.0]), np.array([10.0, 20.0, 40.0]))
    log = Recording(Path("x"), "csv", {name: setting, "knee.position": position, "knee.temperature": setting})
    assert log.between(2, 8).column(name).held(np.array([2.0, 5.9, 6.0])).tolist() == [20, 20, 40]
    assert log.between(2, 8).start == 2
    assert list(log.between(7, 9).columns) == [name, "knee.position"]  # a measurement is not carried over
    assert log.between(7, 9).column(name).values.tolist() == [40]

"""The driver's guard against a silent supervisor."""

import numpy as np
import pytest
from safety_support import INF, NAN, command_of, limits_of, past

from sim2real_ros.safety.deadman import Deadman

HERE = np.array([0.5, -0.5])


@pytest.fixture
def deadman():
    deadman = Deadman(limits_of())
    assert (deadman.command(9.0, HERE), deadman.tripped) == (None, False)
    command = command_of(1.0, velocity=2.0)
    deadman.feed(command, 1.0)
    command[:] = 0  # the caller's buffer is used again
    return deadman


def test_a_command_stands_to_its_timeout_and_then_the_robot_is_held_where_it_was(deadman):
    assert (deadman.command(1.25, HERE) == command_of(1.0, velocity=2.0)).all() and not deadman.tripped
    held = command_of(HERE, kp=8, kd=0.5)
    assert (deadman.command(past(1.25), HERE) == held).all() and deadman.tripped
    assert (deadman.command(2.0, HERE - 0.25) == held).all()


@pytest.mark.parametrize("bad", [NAN, INF])
def test_a_command_that_is_not_finite_counts_as_silence(deadman, bad):
    deadman.feed(command_of(kd=[1, bad]), 1.25)
    assert (deadman.command(1.375, HERE) == command_of(HERE, kp=8, kd=0.5)).all()


def test_a_joint_whose_position_is_unknown_is_held_at_its_last_target(deadman):
    assert deadman.command(2.0, np.array([NAN, 0.25]))[0].tolist() == [1.0, 0.25]


def test_a_clock_that_is_no_number_trips_it(deadman):
    deadman.command(NAN, HERE)
    assert deadman.tripped


def test_a_new_command_ends_a_trip_and_a_release_forgets_everything(deadman):
    deadman.command(2.0, HERE)
    deadman.feed(command_of(0.25), 2.0)
    assert (deadman.command(2.0, HERE) == command_of(0.25)).all() and not deadman.tripped
    deadman.command(3.0, HERE)
    deadman.release()
    assert (deadman.command(3.0, HERE), deadman.tripped) == (None, False)

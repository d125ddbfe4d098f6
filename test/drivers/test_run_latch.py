import pytest

from sim2real_ros.control.lease import Lease
from sim2real_ros.drivers.run_latch import RunLatch
from sim2real_ros.safety.authority import Mode, Phase

LATE = "Its deadman has tripped: commands came too late."
SEEN = "It has already seen run 3. Restart it with the new ledger."


@pytest.mark.parametrize(
    ("run", "mode", "phase", "problem"),
    [
        (3, Mode.TETHERED, Phase.RUN, LATE),
        (3, Mode.POWERED, Phase.STOP, LATE),
        (3, Mode.TETHERED, Phase.CLOSE, ""),
        (3, Mode.TETHERED, Phase.IDLE, ""),
        (4, Mode.TETHERED, Phase.PREPARE, ""),
        (4, Mode.TETHERED, Phase.RUN, ""),
        (1, Mode.SHADOW, Phase.RUN, ""),
        (2, Mode.TETHERED, Phase.PREPARE, SEEN),
        (3, Mode.TETHERED, Phase.PREPARE, SEEN),
    ],
)
def test_a_trip_fails_its_own_run_and_bars_only_numbers_that_are_spent(run, mode, phase, problem):
    latch = RunLatch()
    assert latch.admits(3)
    latch.trip()
    latch.trip()
    assert latch.problem(Lease(run, mode, phase)) == problem


def test_a_command_that_outruns_its_lease_is_no_problem():
    latch = RunLatch()
    assert latch.admits(3)
    assert latch.problem(Lease(3, Mode.TETHERED, Phase.PREPARE)) == ""


def test_a_robot_that_was_put_in_place_for_a_run_takes_nothing_earlier():
    latch = RunLatch(5)
    assert [latch.admits(run) for run in (4, 5, 5, 7, 6)] == [False, True, True, True, False]

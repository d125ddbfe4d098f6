"""What the supervisor does while a policy waits for a chunk of actions, and when its queue is empty."""

import pytest
from support.two_link_robot import PERIOD, Bench

from sim2real_ros.robot.command import EFFORT, KP, POSITION, Queue
from sim2real_ros.safety.arming import ARMED, OFF, STOPPING
from sim2real_ros.safety.authority import Phase


def test_an_empty_queue_is_a_controlled_stop_that_a_late_chunk_does_not_undo():
    bench = Bench().running()
    bench.signals.queue = Queue.EMPTY
    assert bench.step() == STOPPING
    bench.signals.queue = Queue.PLAYING
    assert bench.wait(2) == OFF
    assert list(bench.supervisor.latched) == ["empty_queue"]


def test_the_last_runs_empty_queue_does_not_stop_the_next():
    bench = Bench()
    bench.signals.queue = Queue.EMPTY
    assert bench.start() == ARMED


def test_the_blend_begins_with_the_first_chunk_and_a_later_wait_is_an_ordinary_request():
    bench = Bench(blend_time=4 * PERIOD)
    bench.ask(effort=1)
    bench.signals.queue = Queue.WAITING
    bench.start()
    assert bench.wait(8 * PERIOD) == ARMED
    assert not bench.applied[EFFORT].any()

    bench.signals.queue = Queue.PLAYING
    bench.wait(2 * PERIOD)
    assert bench.applied[EFFORT].tolist() == [0.5, 0.5]
    bench.signals.queue = Queue.WAITING
    bench.wait(2 * PERIOD)
    assert bench.applied[EFFORT].tolist() == [1, 1]


def test_a_second_run_waits_for_its_own_first_chunk():
    bench = Bench(blend_time=0).running()
    bench.lease(Phase.STOP)
    assert bench.wait(2) == OFF
    bench.ask(effort=1)
    bench.signals.queue = Queue.WAITING
    bench.start()
    assert bench.wait(4 * PERIOD) == ARMED
    assert not bench.applied[EFFORT].any()


def test_a_joint_that_is_pushed_before_the_first_chunk_stays_within_its_effort():
    bench = Bench(envelopes={"powered": {"slew": 1000}})
    bench.signals.queue = Queue.WAITING
    bench.start()
    bench.state.position[0] = 1.5  # a spring of 8 N·m/rad would give 12 N·m, and 10 are allowed
    assert bench.step() == ARMED
    assert bench.applied[[POSITION, KP, EFFORT], 0] == pytest.approx([0.25, 8, 0])

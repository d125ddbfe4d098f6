"""Chunks on a real thread. The test holds the model back, so nothing depends on how long it takes."""

import os
import subprocess
import sys
import threading
from concurrent.futures import wait

import numpy as np
import pytest
from support.chunk_policies import logged_run, ramp

from sim2real_ros.control.policy_loops import PolicyLoops
from sim2real_ros.policy.chunks.worker import NICENESS, Worker
from sim2real_ros.record.replay import replay
from sim2real_ros.sim.lockstep import Lockstep


class Threaded(Lockstep):
    """Each chunk takes the next of `delays` in cycles, or for ever once they have run out."""

    def __init__(self, deployment, delays):
        super().__init__(deployment, logged=True)
        journal = self._new_loop_journal("policy", True)
        self.policy_loops = PolicyLoops(
            self.policies,
            self.state,
            self.leases,
            journal,
            self.request,
            self.now,
            self.stamp,
            real_time=True,
        )
        self.queue = self.policy.runner.queue
        self.delays = list(delays)
        self.error = None
        self.permits = threading.Semaphore(0)
        self._is_held = threading.Event()
        self._waited = 0
        network = self.policy.runner.network
        run = network.run

        def held_back(tick):
            self._is_held.set()
            self.permits.acquire()
            self._is_held.clear()
            if self.error is not None:
                raise self.error
            run(tick)

        network.run = held_back

    def decide(self):
        if self.queue.is_computing:  # a job that has not begun could be cancelled, and leave its permit over
            assert self._is_held.wait(60)
        if self.queue.is_computing and self.delays:
            self._waited += 1
            if self._waited == self.delays[0]:
                self._waited = 0
                self.delays.pop(0)
                self.permits.release()
                wait([self.queue.worker.submit(lambda: None)])
        super().decide()

    def close(self):
        self.permits.release(10)
        self.policy_loops.close()


@pytest.fixture
def threaded(tmp_path):
    loops = []

    def make(delays):
        loops.append(Threaded(ramp(tmp_path), delays))
        return loops[-1]

    yield make
    for loop in loops:
        loop.close()
    assert "inference" not in [thread.name for thread in threading.enumerate()]


def test_the_log_says_when_each_chunk_was_asked_for_and_taken_and_replay_follows_it(threaded):
    loop = threaded([3, 9, 1, 6])
    _, log = logged_run(loop.deployment, 0.76, loop=loop)
    assert np.flatnonzero(log.policy.column("chunk.asked")).tolist() == [0, 10, 20, 30]
    assert np.flatnonzero(log.policy.column("chunk.taken")).tolist() == [3, 19, 21, 36]
    assert replay(log, loop.deployment).identical


def test_a_hung_model_empties_the_queue_and_its_chunk_never_reaches_the_next_run(threaded):
    loop = threaded([2])
    _, log = logged_run(loop.deployment, 2, loop=loop)
    assert list(loop.supervisor.latched) == ["empty_queue"]
    assert log.policy.column("inferred").sum() == 18
    assert replay(log, loop.deployment).identical

    loop.guard.reset(loop.now())
    loop.permits.release()
    loop.delays = [4]
    _, log = logged_run(loop.deployment, 0.15, name="next.mcap", loop=loop)
    assert log.policy.column("inferred").tolist()[:6] == [0, 0, 0, 0, 1, 1]
    assert log.policy["observation"][4] == pytest.approx(log.policy["state.position"][0])
    assert replay(log, loop.deployment).identical


def test_an_error_in_the_worker_is_raised_in_the_cycle_that_would_take_the_chunk(threaded):
    loop = threaded([2])
    loop.error = KeyError("a user's term")
    with pytest.raises(KeyError, match="a user's term"):
        logged_run(loop.deployment, 1, loop=loop)
    assert loop.policy.runner.cycle == 2


def test_only_the_workers_thread_has_a_lower_priority():
    worker = Worker()
    before = os.nice(0)
    assert worker.submit(lambda: os.nice(0)).result() == min(before + NICENESS, 19)
    assert os.nice(0) == before
    worker.close()


def test_a_job_that_never_ends_does_not_keep_the_process_alive():
    program = (
        "import threading; from sim2real_ros.policy.chunks import worker; worker.CLOSING_TIME = 0;"
        "w = worker.Worker(); w.submit(threading.Event().wait); w.close()"
    )
    assert subprocess.run([sys.executable, "-c", program], timeout=60, check=False).returncode == 0

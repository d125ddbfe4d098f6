"""The thread of a process's sockets and timers."""

import contextlib
import math
import queue
import socket
import threading
import time

import pytest

from sim2real_ros.nodes.process.control_thread import ControlThread

PATIENCE = 60  # s


@pytest.fixture
def thread():
    with contextlib.closing(ControlThread()) as made:
        yield made


def test_a_timer_that_is_always_due_lets_a_waiting_callback_in_before_its_next_call(thread):
    calls = []
    in_call = threading.Event()

    def call():
        calls.append("timer")
        in_call.set()
        while len(calls) == 1 and not thread.lock._next_in_line.locked():  # until the other thread waits
            time.sleep(0.001)

    thread.every(1e-9, call)
    thread.start()
    assert in_call.wait(PATIENCE)
    with thread.lock:
        assert calls == ["timer"]


def test_a_socket_that_is_ignored_is_read_once_it_no_longer_is(thread):
    ours, theirs = socket.socketpair()
    heard = queue.SimpleQueue()
    ticks = threading.Semaphore(0)
    with ours, theirs:
        thread.add_reader(ours, lambda: heard.put(ours.recv(10)))
        thread.ignore_until(ours, math.inf)
        thread.every(0.001, ticks.release)
        theirs.send(b"x")
        thread.start()
        assert all(ticks.acquire(timeout=PATIENCE) for _ in range(3))
        assert heard.empty()
        with thread.lock:
            thread.ignore_until(ours, time.monotonic() + 0.001)
        assert heard.get(timeout=PATIENCE) == b"x"
        with thread.lock:
            thread.remove_reader(ours)
        assert all(ticks.acquire(timeout=PATIENCE) for _ in range(3))
        thread.close()


def test_after_an_error_on_one_thread_no_callback_runs_on_any():
    thread = ControlThread()
    failed = threading.Event()
    late_calls = []

    def fail():
        failed.set()
        raise RuntimeError("the robot's own")

    thread.watch(lambda: None, fail)
    thread.every(1e-9, lambda: failed.is_set() and late_calls.append("timer"))
    thread.start()
    assert failed.wait(PATIENCE)
    thread.close()
    assert (str(thread.error), late_calls) == ("the robot's own", [])

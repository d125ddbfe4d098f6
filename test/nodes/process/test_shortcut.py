"""Messages over a Unix socket, with both ends on one thread."""

import contextlib
import os
import secrets

import pytest

from sim2real_ros.nodes.process import shortcut
from sim2real_ros.nodes.process.shortcut import Inlet, Outlet, channel_of

NOBODY = 65534


@pytest.fixture
def address():
    return f"\0shortcut test {secrets.token_hex(8)}"


@pytest.fixture
def outlet(address):
    with contextlib.closing(Outlet(address)) as made:
        yield made


@pytest.fixture
def join(address, outlet):
    with contextlib.ExitStack() as undo:

        def connect(*channels):
            inlet = undo.enter_context(contextlib.closing(Inlet(address)))
            inlet.connect(channels)
            outlet.admit()
            return inlet

        yield connect


def test_each_subscriber_gets_its_own_channels_in_order_with_their_times(outlet, join):
    first = join(1, 2, 2)
    second = join(2)
    for channel, data in ((1, b"a"), (2, b""), (3, b"c"), (1, b"d")):
        outlet.put(channel, channel / 4, data)
    assert first.take() == []
    outlet.flush()
    assert first.take() == [(1, 0.25, b"a"), (2, 0.5, b""), (1, 0.25, b"d")]
    assert second.take() == [(2, 0.5, b"")]
    assert [outlet.subscriptions(channel) for channel in (1, 2, 3)] == [1, 3, 0]


def test_a_channel_is_of_one_name_and_one_type():
    assert len({channel_of("/a", "x"), channel_of("/b/a", "x"), channel_of("/a", "y")}) == 3


def test_a_stalled_subscriber_holds_nobody_up_and_then_misses_nothing(outlet, join):
    stalled = join(1)
    prompt = join(1)
    messages = [bytes([number % 251]) * 997 for number in range(3000)]  # many times a socket's buffer
    for data in messages:
        outlet.put(1, 0.0, data)
        outlet.flush()
        assert prompt.take() == [(1, 0.0, data)]
    heard = []
    while frames := stalled.take():
        heard += [data for _, _, data in frames]
        outlet.flush()
    assert heard == messages


def test_a_subscriber_that_is_too_far_behind_is_dropped_and_gets_no_part_of_a_message(
    outlet, join, monkeypatch
):
    monkeypatch.setattr(shortcut, "MOST_BACKLOG", 1_000_000)
    inlet = join(1)
    data = b"x" * 100_001
    for _ in range(200):
        outlet.put(1, 0.0, data)
        outlet.flush()
    assert outlet.subscriptions(1) == 0
    while inlet.is_open:
        assert all(frame == (1, 0.0, data) for frame in inlet.take())
    inlet.connect([1])
    outlet.admit()
    outlet.put(1, 1.0, b"next")
    outlet.flush()
    assert inlet.take() == [(1, 1.0, b"next")]


def test_each_end_notices_that_the_other_has_gone(outlet, join):
    join(1).close()
    staying = join(1)
    outlet.put(1, 0.0, b"last")
    outlet.flush()
    assert outlet.subscriptions(1) == 1
    outlet.close()
    assert staying.take() == [(1, 0.0, b"last")]
    assert (staying.take(), staying.is_open) == ([], False)
    staying.connect([1])
    assert not staying.is_open


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_users_process_is_neither_heard_nor_served(address):
    @contextlib.contextmanager
    def as_nobody():
        try:
            os.seteuid(NOBODY)
        except OSError:
            pytest.skip("this user namespace has no other user")
        try:
            yield
        finally:
            os.seteuid(0)

    with as_nobody():
        theirs = Outlet(address)
    with contextlib.closing(theirs), contextlib.closing(Inlet(address)) as inlet:
        inlet.connect([1])
        assert not inlet.is_open
        with as_nobody():
            inlet.connect([1])
        assert inlet.is_open
        theirs.admit()  # as root, for a subscriber that is not
        assert theirs.subscriptions(1) == 0

"""The doctor's waits for discovery, on an injected clock."""

import pytest

from sim2real_ros.nodes.clients.discovery import await_delivery, await_discovery


class Timeline:
    """A clock that moves only while it is spun, and counts the events that have passed."""

    def __init__(self, *events):
        self.events = events
        self.time = 100.0

    def now(self):
        return self.time

    def spin(self, seconds):
        self.time += seconds

    def count(self):
        return sum(self.time - 100 >= event for event in self.events)


@pytest.mark.parametrize(
    ("nodes_found_at", "ends_at"),
    [
        ((), 4.0),
        ((0.1, 0.2), 4.0),
        ((3.0,), 4.5),  # its first announcement was missed, and Fast DDS repeats it after 3 s
        ((0.1, 3.4), 4.9),
        ((3.0, 4.0, 5.0), 6.5),
    ],
)
def test_discovery_outlasts_a_missed_announcement_and_then_waits_for_quiet(nodes_found_at, ends_at):
    graph = Timeline(*nodes_found_at)
    await_discovery(graph.spin, graph.count, graph.now)
    assert graph.count() == len(nodes_found_at)
    assert graph.time - 100 == pytest.approx(ends_at, abs=0.25)


def test_discovery_ends_on_a_graph_that_never_settles():
    graph = Timeline(*range(60))
    await_discovery(graph.spin, graph.count, graph.now)
    assert graph.time - 100 == pytest.approx(10, abs=0.15)


@pytest.mark.parametrize(("comes_at", "ends_at"), [(0, 0), (0.2, 0.2), (3.1, 3.1), (60, 4)])
def test_a_first_message_is_awaited_until_its_sender_has_tried_again(comes_at, ends_at):
    graph = Timeline(comes_at)
    await_delivery(graph.spin, graph.count, graph.now)
    assert graph.time - 100 == pytest.approx(ends_at, abs=0.15)

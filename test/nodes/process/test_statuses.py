"""How the gate manager dates the statuses that have waited for it, over real DDS and on an injected clock."""

import pytest

pytest.importorskip("rclpy")

from sim2real_ros.gates.peers import Peers
from sim2real_ros.nodes.bringup.sandbox import PATIENCE, private_domain
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.nodes.process.mailbox import wait_for_mail
from sim2real_ros.nodes.process.statuses import StatusInbox
from sim2real_ros.wire.plain import encode_json

LOGGER = {"node": "logger", "instance": "a", "fingerprint": "f", "problem": "", "run": 0}


@pytest.fixture
def host():
    with private_domain() as domain:
        graph = Graph("gates", domain=domain)
        yield Host(graph)
        graph.close()


@pytest.mark.parametrize(("read_at", "dated"), [(10.05, 10.0), (15.0, 14.9)])
def test_a_status_is_as_old_as_the_last_read_unless_the_reader_has_stalled(host, read_at, dated):
    clock = [10.0]
    host.now = lambda: clock[0]
    peers = Peers(["logger"], "f")
    inbox = StatusInbox(host, peers)
    publish, _ = host.publisher(names.STATUS, names.STRING)
    publish(encode_json(LOGGER))
    assert wait_for_mail(host.graph, [inbox._mailbox], PATIENCE)

    clock[0] = read_at
    inbox.read()
    assert peers.problems(dated + 0.99) == {}
    assert peers.problems(dated + 1.01) == {"logger": "The logger process is silent."}


def test_a_status_that_cannot_be_read_is_ignored(host):
    peers = Peers(["logger"], "f")
    inbox = StatusInbox(host, peers)
    publish, _ = host.publisher(names.STATUS, names.STRING)
    publish(encode_json({"node": "logger"}))
    assert wait_for_mail(host.graph, [inbox._mailbox], PATIENCE)
    inbox.read()
    assert names.STATUS in host.malformed
    assert peers.living("logger", host.now()) == []

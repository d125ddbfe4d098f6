"""The SROS 2 policy and the Foxglove layout, held against the graph and the log that they describe."""

import json
import re
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytest.importorskip("rclpy")

from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

from sim2real_ros.examples import ARM
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox


@pytest.fixture
def allows(request):
    root = ElementTree.parse(request.config.rootpath / "config/sros2_policy.xml")

    def check(enclave, act, name, node=""):
        rules = root.findall(f".//enclave[@path='{enclave}']//*[@{act}='ALLOW']/*")
        return any(fnmatchcase(name, "/" + rule.text.replace("~", node).lstrip("/")) for rule in rules)

    return check


def test_only_its_owner_may_publish_what_moves_the_robot(allows):
    roles = ("supervisor", "gates", "policy", "logger", "robot", "operator", "observer")
    owners = {"/joint_commands": "supervisor", "/gates/lease": "gates", "/policy/request": "policy"}
    for topic, owner in {**owners, "/joint_states": "robot", "/estop": "operator"}.items():
        assert [role for role in roles if allows(f"/sim2real/{role}", "publish", topic)] == [owner]
    assert [role for role in roles if allows(f"/sim2real/{role}", "request", "/gates/approve")] == [
        "operator"
    ]
    assert allows("/sim2real/observer", "request", "/supervisor/estop")
    releasers = [
        role for role in roles if allows(f"/sim2real/{role}", "request", "/supervisor/release_estop")
    ]
    assert releasers == ["operator"]


def test_no_comment_stands_between_enclaves_where_sros2_would_take_it_for_one(request):
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    policy = ElementTree.parse(request.config.rootpath / "config/sros2_policy.xml", parser)
    assert [child.tag for child in policy.find("enclaves")] == ["enclave"] * 7


def test_the_policy_allows_all_that_the_real_processes_do(tmp_path, allows):
    with sandbox(Bringup(ARM, home=tmp_path)) as box:
        node = box.operator.graph.node
        listings = {
            "publish": node.get_publisher_names_and_types_by_node,
            "subscribe": node.get_subscriber_names_and_types_by_node,
            "reply": node.get_service_names_and_types_by_node,
            "request": node.get_client_names_and_types_by_node,
        }
        box.operator.wait_for(lambda _: set(box.stack.commands) <= set(node.get_node_names()))
        acts = [
            (enclave, act, used, name)
            for name, namespace, enclave in node.get_node_names_and_namespaces_with_enclaves()
            if name in box.stack.commands
            for act, listing in listings.items()
            for used, _ in listing(name, namespace)
        ]
    assert ("/sim2real/supervisor", "publish", "/joint_commands", "supervisor") in acts
    assert [act for act in acts if not allows(*act)] == []


def test_every_path_in_the_layout_is_in_a_log(tmp_path, request):
    with sandbox(Bringup(ARM, home=tmp_path, lockstep=True)) as box:
        assert box.operator.start(seconds=0.3).ok
        path = box.operator.wait_for_verdict(1)["log"]
    with Path(path).open("rb") as stream:
        reader = make_reader(stream, decoder_factories=[DecoderFactory()])
        last = {channel.topic: message for _, channel, _, message in reader.iter_decoded_messages()}
    text = (request.config.rootpath / "config/foxglove_layout.json").read_text()
    paths = re.findall(r'"(/[\w/]+)\.(\w+)', text)
    assert len(paths) == 13
    assert all(len(getattr(last[topic], field)) >= 6 for topic, field in paths)
    layout = json.loads(text)
    assert set(re.findall(r"\w+!\w+", json.dumps(layout["layout"]))) == layout["configById"].keys()

"""The third-party Go1 policy, with the shipped deployment as it is, from a new checkpoint to a powered run."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy")

from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rosbags.highlevel import AnyReader
from support.command_line import go1_arguments, sim2real
from support.qualifying import approve_as_printed, qualify

from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox
from sim2real_ros.nodes.clients.operator import Operator
from sim2real_ros.nodes.process import names
from sim2real_ros.record.reader import read_run

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("go1 course"), pytest.mark.timeout(1500)]


class Listener(Operator):
    """In lockstep, so nothing that is published can pass it by."""

    def on_join(self, host, status):
        self.heard = {"joint_commands": [], names.REQUEST: []}
        for topic, messages in self.heard.items():
            host.subscribe(topic, names.COMMAND, messages.append)


@pytest.fixture(scope="module")
def course(tmp_path_factory, data):
    home = tmp_path_factory.mktemp("go1")
    words = go1_arguments(data)
    found = {"printed": {}}
    deployment, policy, robot = map(Path, words[::2])
    with sandbox(Bringup(deployment, "mujoco", policy, robot, home, lockstep=True), hands=Listener) as box:
        operator = box.operator
        operator.heartbeat = True
        for mode in ("shadow", "tethered"):
            code, text = qualify(box.domain, *words, "--seconds", 3, answers="y\n" * 6)
            assert code == 0, text
            approve_as_printed(box.domain, text)
            found["printed"][mode] = text
            found[mode] = {topic: len(messages) for topic, messages in operator.heard.items()}
        operator.goal = (0.5, 0, 0)
        assert operator.start("powered", 2.1).ok
        operator.wait_for_verdict(operator.status()["run"])
        folder = Path(operator.status()["folder"])
        found["runs"] = [{**run, "log": folder / run["log"]} for run in operator.review()["history"]]
        found["clearance"] = operator.status()["clearance"]
    (drill,) = home.glob("*/checks/drill-*.json")
    found["drills"] = json.loads(drill.read_text())["details"]["results"]
    return found


def test_after_up_it_takes_four_commands_and_each_qualify_gathers_only_what_its_gate_lacks(course):
    commands = {
        mode: re.findall(r"^\$ sim2real (\w+)", text, re.M) for mode, text in course["printed"].items()
    }
    assert commands == {"shadow": ["check", "drill"], "tethered": []}
    assert [text.count("THE ROBOT WILL MOVE") for text in course["printed"].values()] == [0, 6]


def test_every_drill_ends_in_the_safe_state_within_its_bound(course):
    drills = course["drills"]
    assert [drill for drill in drills if drill["status"] == "FAIL"] == []
    assert sum(drill["name"].startswith("SIG") and drill["status"] == "pass" for drill in drills) == 10


def test_it_passes_all_three_gates_with_no_false_trip(course):
    assert [run["failures"] for run in course["runs"]] == [[]] * 13
    assert course["clearance"] == "powered"


def test_in_shadow_the_motor_topic_is_silent_while_the_policy_asks(course):
    assert course["shadow"][names.REQUEST] > 5 * 100
    assert course["shadow"]["joint_commands"] == 0
    assert course["tethered"]["joint_commands"] > 5 * 100


@pytest.mark.parametrize("run", [0, 6, 12])
def test_a_run_on_the_graph_replays_bit_for_bit(course, run):
    code, text = sim2real("replay", course["runs"][run]["log"], "--json")
    found = json.loads(text)
    assert (code, found["identical"]) == (0, True)
    assert min(found[part]["compared"] for part in ("observation", "action", "applied")) >= 100


def test_two_independent_readers_decode_every_message(course):
    path = Path(course["runs"][-1]["log"])
    ours = read_run(path)
    with path.open("rb") as stream:
        reader = make_reader(stream, decoder_factories=[DecoderFactory()], validate_crcs=True)
        decoded = [(channel.topic, message) for _, channel, _, message in reader.iter_decoded_messages()]
    assert len(decoded) == sum(ours.messages.values())
    applied = [message.position for topic, message in decoded if topic == "/cycle/applied"]
    assert np.array_equal(applied, ours.supervisor["applied.position"])
    with AnyReader([path]) as bag:
        assert len([bag.deserialize(data, link.msgtype) for link, _, data in bag.messages()]) == len(decoded)

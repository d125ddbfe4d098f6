"""A legged robot's day on the ROS graph, in lockstep. What the robot did is read from its simulator."""

import signal

import numpy as np
import pytest
import yaml

pytest.importorskip("rclpy")

from mcap.reader import make_reader
from support.quadruped_files import SHORT_GATES, quadruped_file, reordered_walker, written
from support.trainers import import_real
from support.vendor_messages import decode

from sim2real_ros.cli import main
from sim2real_ros.gates.audit import audit
from sim2real_ros.gates.signing import make_key
from sim2real_ros.lab.drill.scene import open_scene
from sim2real_ros.lab.export.episodes import why_no_episode
from sim2real_ros.lab.reports.campaign_trial import why_no_trial
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import logged_deployment, replay

LYING_HEIGHT = 0.12  # m: the trunk is lower than this on the floor
STANDING_HEIGHT = 0.25  # m: and higher than this on its feet


def heights(path):
    with path.open("rb") as stream:
        messages = make_reader(stream).iter_messages(["/odom"])
        return np.array(
            [decode("nav_msgs/msg/Odometry", m.data).pose.pose.position.z for _, _, m in messages]
        )


def stages(path):
    return [event["text"] for event in read_run(path).events_of("activity")]


def log_of(home, run):
    (path,) = home.glob(f"*/mujoco/logs/run-{run:06d}-*.mcap")
    return path


class Day:
    def __init__(self, operator, key):
        self.operator = operator
        self.signed = {"operator": "ann", "key": key, "support_confirmed": True}

    def start(self, **more):
        reply = self.operator.start(**self.signed, **more)
        assert reply.ok, reply.text
        return self.operator.status()["run"]

    def run(self, **more):
        number = self.start(**more)
        assert self.operator.wait_for_verdict(number)["failures"] == []
        return number

    def approve(self, mode, policy):
        evidence = self.operator.review(policy)["evidence"]
        reply = self.operator.approve(mode, "ann", evidence, self.signed["key"], policy=policy)
        assert reply.ok, reply.text

    def wait(self, seconds):
        until = self.operator.status()["time"] + seconds
        return self.operator.wait_for(lambda status: status["time"] >= until)

    def activity(self):
        return self.operator.status()["supervisor"]["activity"]


def test_a_quadruped_gets_up_walks_switches_stands_and_lies_down_on_signed_starts(tmp_path, capsys):
    key = tmp_path / "ann.key"
    deployment = quadruped_file(
        tmp_path,
        robot={"odometry": {"source": "estimate"}},
        simulation={"start": "lying"},
        gates={**SHORT_GATES, "approval": {"keys": {"ann": make_key(key)}}},
        policies={"trick": {"file": reordered_walker(tmp_path, gates=SHORT_GATES), "seconds": 1.0}},
    )
    with sandbox(Bringup(deployment, home=tmp_path, lockstep=True)) as box:
        operator = box.operator
        operator.heartbeat = True
        operator.goal = (0, 0, 0)
        day = Day(operator, key)

        assert "Nothing stands up in shadow" in operator.start(stand=True).text
        shadow = day.run(seconds=0.4)
        day.run(seconds=0.4, policy="trick")
        day.approve("tethered", "main")
        assert "signed" in operator.start(stand=True, support_confirmed=True).text

        stand = day.run(stand=True)
        assert (day.activity(), operator.status()["passes"]) == ("standing", 0)
        assert "would let go" in operator.start("shadow").text

        walk = day.start()
        day.wait(0.5)
        assert "Qualify the policy" in operator.switch("trick", **day.signed).text
        day.approve("tethered", "trick")
        assert "signed" in operator.switch("trick", support_confirmed=True).text
        operator.goal = (0.6, 0, 0)
        day.wait(1.0)
        assert "The base moves at" in operator.switch("trick", **day.signed).text
        operator.goal = (0, 0, 0)
        status = day.wait(0.5)
        assert (status["policy"], status["active_run"]) == ("main", walk)
        assert status["run"] == walk + 2  # each of the two signed switches that were refused used a number

        reply = operator.switch("trick", **day.signed)
        assert reply.ok, reply.text
        trick = operator.status()["run"]
        operator.wait_for(lambda status: status["policy"] == "main")
        day.wait(0.5)
        reply = operator.stop()
        assert (reply.ok, day.activity()) == (True, "standing")
        assert f"Run {trick + 1} has stopped, and passed" in reply.text

        assert operator.stop(lie_down=True).ok
        status = operator.status()
        assert (day.activity(), status["latch"]) == ("off", "")
        assert (status["passes"], status["policies"]["trick"]["passes"]) == (2, 1)

    back, lie = trick + 1, trick + 2
    logs = {run: log_of(tmp_path, run) for run in (shadow, stand, walk, trick, back, lie)}
    assert [stages(logs[run]) for run in (stand, walk, trick, back, lie)] == [
        ["standing_up", "standing"],
        ["armed"],
        ["armed"],
        ["armed", "settling", "standing"],
        ["lying_down", "stopping", "off"],
    ]
    assert heights(logs[shadow]).max() < LYING_HEIGHT
    assert heights(logs[stand])[-1] > STANDING_HEIGHT
    assert min(heights(logs[run]).min() for run in (walk, trick, back)) > STANDING_HEIGHT
    assert heights(logs[lie])[-1] < LYING_HEIGHT
    for path in logs.values():
        log = read_run(path)
        assert (log.damage, log.losses) == (None, {})
        assert replay(log, logged_deployment(log)).identical, path
    for ledger in tmp_path.glob("*/mujoco/ledger.jsonl"):
        assert audit(ledger).problems == []
    check_a_log_with_no_policy(logs[stand])
    assert "5 of 5 runs replayed" in archived_and_replayed(str(deployment), tmp_path, "main.zip", capsys)
    trick_archive = archived_and_replayed(f"{deployment}:trick", tmp_path, "trick.zip", capsys)
    assert "2 of 3 runs replayed" in trick_archive  # the switch that was refused never began


def check_a_log_with_no_policy(path):
    page = path.parents[3] / "stand.html"
    assert main(["replay", str(path)]) == 0
    assert main(["report", str(path), "-o", str(page)]) == 0
    assert "Requested, applied and measured" in page.read_text()
    assert why_no_trial(read_run(path)) == "no policy ran: it only left the robot standing"
    assert why_no_episode(read_run(path)) == "no policy ran: it only left the robot standing"


def archived_and_replayed(deployment, home, name, capsys):
    assert main(["archive", "pack", deployment, "--home", str(home), "-o", str(home / name)]) == 0
    capsys.readouterr()
    assert main(["archive", "replay", str(home / name)]) == 0
    return capsys.readouterr().out


def test_shutting_the_stack_down_lays_a_standing_robot_down_first(tmp_path):
    path = quadruped_file(tmp_path, gates=SHORT_GATES)
    with sandbox(Bringup(path, home=tmp_path, lockstep=True)) as box:
        box.operator.goal = (0, 0, 0)
        day = Day(box.operator, None)
        day.run(seconds=0.4)
        day.approve("tethered", "main")
        walk = day.start()
        day.wait(0.5)
    assert stages(log_of(tmp_path, walk)) == ["armed", "settling", "lying_down", "stopping", "off"]
    assert heights(log_of(tmp_path, walk))[-1] < LYING_HEIGHT


def test_a_drill_brings_a_process_back_in_a_deployment_with_further_policies(tmp_path):
    path = quadruped_file(tmp_path, policies={"trick": reordered_walker(tmp_path)})
    with open_scene(Bringup(path), (0, 0, 0)) as scene:
        scene.down("logger", signal.SIGSTOP)
        scene.recover()
        assert scene.relay.status()["problems"] == {}


@pytest.mark.long
def test_a_humanoid_keeps_its_policy_until_the_gantry_has_its_weight(data, tmp_path):
    path = import_real(data, "rl_lab_g1", tmp_path).path
    settings = yaml.safe_load(path.read_text())
    settings["gates"] |= {**SHORT_GATES, "task": None}
    settings["simulation"] = settings.get("simulation", {}) | {"start": "hanging"}
    written(path, settings)
    with sandbox(Bringup(path, home=tmp_path, lockstep=True)) as box:
        operator = box.operator
        operator.heartbeat = True
        operator.goal = (0, 0, 0)
        day = Day(operator, None)
        day.run(seconds=0.4)
        day.approve("tethered", "main")
        day.run(stand=True)
        for mode in ("tethered", "powered"):
            walk = day.start()
            day.wait(1.0)
            assert "Support the robot" in operator.stop().text
            assert day.wait(2.0)["supervisor"]["activity"] == "armed"
            assert (
                "passed.\nThe robot stands. It does not balance" in operator.stop(support_confirmed=True).text
            )
            status = day.wait(3.0)
            assert (status["supervisor"]["activity"], status["latch"]) == ("standing", "")
            assert heights(log_of(tmp_path, walk)).min() > 0.7
            if mode == "tethered":
                day.approve("powered", "main")

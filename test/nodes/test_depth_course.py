"""The third-party depth policy on the ROS graph, with its frames as Image messages: the gates, then its stairs."""

from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy")

from support.qualifying import qualify_and_approve

from benchmarks import stairs
from sim2real_ros.cli import main
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.lab.drill.catalogue import drill_goal, in_process, keep
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox
from sim2real_ros.nodes.simulation.disturbances import CAMERA
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay

CROSSING = 12.0  # s


def start(operator, mode):
    operator.goal = stairs.WALK
    reply = operator.start(mode, CROSSING, True)
    assert reply.ok, reply.text
    return operator.status()["run"]


@pytest.mark.long
def test_it_passes_the_gates_crosses_is_stopped_by_a_frozen_camera_and_every_log_replays(data, tmp_path):
    path = stairs.import_policy(data, tmp_path)
    deployment = load_deployment(path)
    assert main(["check", str(path), "--home", str(tmp_path)]) == 0
    results = list(in_process(deployment, drill_goal(deployment, None)))
    assert [result for result in results if result.status == "FAIL"] == []
    keep(deployment, tmp_path, results)

    with sandbox(Bringup(path, home=tmp_path, lockstep=True)) as box:
        operator = box.operator
        operator.heartbeat = True
        qualify_and_approve(box, "tethered")
        assert operator.wait_for_verdict(start(operator, "tethered"))["failures"] == []
        qualify_and_approve(box, "powered")
        crossing = operator.wait_for_verdict(start(operator, "powered"))
        assert crossing["failures"] == []
        assert operator.status()["clearance"] == "powered"

        number = start(operator, "powered")
        began = operator.status()["time"]
        operator.wait_for(lambda status: status["time"] > began + 1)
        assert operator.call(CAMERA, {"fault": "frozen"}).ok
        frozen = operator.wait_for_verdict(number)

    places = read_run(Path(crossing["log"])).supervisor["state.base_position"]
    assert np.nanmax(places[:, 2]) > stairs.ON_LANDING
    assert np.nanmax(places[:, 0]) > stairs.BEYOND
    assert "depth_image is frozen" in " ".join(frozen["failures"])
    run = read_run(Path(frozen["log"]))
    (frozen_at,) = (event["time"] for event in run.events_of("camera"))
    noticed_at = next(event["time"] for event in run.events_of("fault") if event["fault"] == "frozen_camera")
    assert noticed_at - frozen_at < 0.25
    logs = sorted(tmp_path.rglob("run-*.mcap"))
    assert len(logs) == number
    for log in logs:
        run = read_run(log)
        assert run.frames["depth_image"].exact > 0
        assert replay(run, deployment).identical, log

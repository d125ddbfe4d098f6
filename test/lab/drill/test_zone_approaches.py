"""What the drill tells a user whose zone is too late, or out of reach."""

import contextlib
import json
import re

import pytest
import yaml

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.lab.drill.catalogue import keep, warnings_of
from sim2real_ros.lab.drill.rig import Stage
from sim2real_ros.lab.drill.stopping import zone_approaches
from sim2real_ros.sim.robot import SimulatedRobot


def loaded_arm(**zone):
    """With its rated payload. The zone watches the tool alone, since the links' margin would stop it sooner."""
    settings = yaml.safe_load(ARM.read_text())
    settings["safety"]["zones"][0].update(zone, links=[])
    settings["simulation"]["payloads"] = {"tool": 4}
    return load_deployment(ARM, text=json.dumps(settings))


def approaches(deployment):
    with contextlib.closing(SimulatedRobot(deployment)) as robot:
        return list(zone_approaches(Stage(deployment, robot, (0.4, 0.2, 0.4))))


def test_an_overshoot_is_kept_in_the_evidence_and_the_advised_lookahead_ends_it(tmp_path):
    results = approaches(loaded_arm(lookahead=0.01))
    warnings = " ".join(warnings_of(results))
    assert re.search(r"the arm goes [\d.]+ mm past the boundary of 'table'", warnings)
    assert warnings in json.loads(keep(loaded_arm(), tmp_path, results).read_text())["summary"]

    advised = max(map(float, re.findall(r"lookahead from 0.01 to ([\d.]+) s", warnings)))
    results = approaches(loaded_arm(lookahead=advised))
    assert [(result.status, result.warning) for result in results] == [("pass", "")] * 2


@pytest.mark.parametrize("corner", [3.0, -4.0])
def test_a_zone_that_the_arm_cannot_reach_is_said_to_guard_nothing(corner):
    results = approaches(loaded_arm(min=[corner] * 3, max=[corner + 1] * 3))
    assert warnings_of(results) == [
        "The zone 'table' guards nothing: no pose within the joints' limits crosses it."
    ]

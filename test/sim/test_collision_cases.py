"""The collision guard, judged by what MuJoCo's own shapes did. `make witness` plays many more seeds."""

import contextlib
import json

import numpy as np
import pytest
import yaml
from support.collision_cases import (
    deployment_of,
    follow,
    healthy_runs,
    hostile,
    new_rig,
    run_for,
    shapes_of,
    touches,
)

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.lab.drill.collisions import link_approaches
from sim2real_ros.lab.drill.rig import Stage
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.robot import SimulatedRobot

# The forearm points straight down, from an elbow at 0.18 + 0.32 · cos(lift), and the wrist turns the tool up.
WRIST_DOWN = np.array([0, 1.3, np.pi - 1.3, -2.0, 0, 0])
LOW = np.array([0, 0.9, np.pi - 0.9, -2.0, 0, 0])


def test_the_witness_sees_the_forearm_under_the_table_while_the_tool_is_over_it():
    assert deployment_of("arm").task_chain().point(WRIST_DOWN)[2] > 0.03
    found = shapes_of("arm").deepest([WRIST_DOWN])
    assert found["forearm_link", "'table'"] == pytest.approx(
        0.03 - (0.18 + 0.32 * np.cos(1.3) - 0.28), abs=1e-4
    )


@pytest.mark.parametrize(("arm", "seed"), [("arm", 0), ("arm", 2), ("ur5e", 4), ("servo", 0)])
def test_a_hostile_policy_touches_nothing_and_does_without_the_guard(arm, seed, request):
    if arm == "ur5e":
        request.getfixturevalue("data")
    found, faults = hostile(arm, seed)
    assert not found and faults == ["collision" if seed < 4 else "zone"]
    assert hostile(arm, seed, guarded=False)[0]


def test_a_healthy_run_does_not_trip():
    assert healthy_runs("arm", 0, 2) == ({}, {})


@pytest.mark.parametrize("arm", ["arm", "servo"])
def test_repeated_runs_do_not_creep_into_the_table_and_the_next_can_leave(arm):
    rig = new_rig(arm, pose=LOW - [0, 0.1, 0, 0, 0, 0])
    rig.stays = True
    down = np.array([0, 1.0, 0, 0, 0, 0])

    def run(speed, seconds):
        here = rig.robot.physics.position.copy()
        follow(rig, lambda time: here + speed * max(time - 0.4, 0) * down)
        rig.guard.reset(rig.now())
        assert rig.start(Mode.POWERED), rig.why_stopped()
        run_for(rig, seconds)
        tripped = not rig.armed
        rig.finish()
        rig.wait(0.4)
        return tripped

    assert all(run(speed, 4) for speed in (0.3, 0.1, 3, 0.1))
    assert not touches(arm, rig, zones_grown_by=0.005)
    assert not run(-0.5, 1)
    assert not shapes_of(arm, 0.05).deepest([rig.robot.physics.position]).get(("wrist_1_link", "'table'"))


def drilled(**safety):
    settings = yaml.safe_load(ARM.read_text())
    settings["safety"].update(safety)
    deployment = load_deployment(ARM, text=json.dumps(settings))
    with contextlib.closing(SimulatedRobot(deployment)) as robot:
        return list(link_approaches(Stage(deployment, robot, (0.4, 0.2, 0.4))))


def test_the_drill_passes_the_arm_and_fails_capsules_that_are_smaller_than_its_links():
    assert [result.status for result in drilled()] == ["pass", "pass"]
    table = {"name": "table", "keep": "outside", "links": "*", "min": [-1, -1, -1], "max": [1, 1, 0.03]}
    capsules = {"wrist_1_link": [{"radius": 0.001}], "wrist_2_link": [], "wrist_3_link": []}
    late = drilled(
        collisions={"capsules": capsules, "lookahead": 0, "margin": 0.002}, zones=[{**table, "lookahead": 0}]
    )
    assert late[1].status == "FAIL" and "mm into 'table'" in late[1].actual
    assert "stops the arm too late" in late[1].warning
    assert [result.status for result in drilled(collisions=False)] == ["n/a"]

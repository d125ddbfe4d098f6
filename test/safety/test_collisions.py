"""The collision guard, on a gantry whose gap is 0.8 + x. The margin is 20 mm, and so the slack is 4 mm."""

import json
import math

import numpy as np
import pytest
from support.capsule_robots import deployed

from sim2real_ros.deployment.collision_model import sampled_poses
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.record.memory import restore_memory, save_memory
from sim2real_ros.robot.command import POSITION
from sim2real_ros.safety.arming import ARMED
from sim2real_ros.safety.authority import Mode, Phase
from sim2real_ros.safety.collisions import CollisionGuard
from sim2real_ros.safety.supervisor import Supervisor

PLATE = {"name": "plate", "keep": "outside", "links": "*", "min": [2, -9, -9], "max": [2.001, 9, 9]}


class Gantry:
    def __init__(self, folder, **safety):
        deployment = deployed(folder, **safety)
        self.state = deployment.new_state()
        self.state.values[:] = 0
        self.supervisor = Supervisor(deployment.limits, self.state)
        self.now = 0.0

    def step(self, gap, speed=0.0):
        """Return whether the policy still has the motors."""
        self.now += 0.02
        self.state.position[:] = gap - 0.8, 1e-9 * self.now
        self.state.velocity[0] = speed
        self.state.received[:] = self.now
        signals = self.supervisor.signals
        signals.lease_time = signals.policy_time = signals.heartbeat_time = self.now
        self.supervisor.step(self.now)
        return self.supervisor.arming.activity == ARMED

    def start(self, gap):
        self.step(gap)
        self.supervisor.reset()
        signals = self.supervisor.signals
        signals.run += 1
        signals.mode = Mode.POWERED
        signals.phase = Phase.PREPARE
        self.step(gap)
        signals.phase = Phase.RUN
        return self.step(gap)

    @property
    def said(self):
        return " ".join(map(str, self.supervisor.findings))


@pytest.fixture
def gantry(tmp_path):
    gantry = Gantry(tmp_path, zones=[PLATE])
    assert gantry.start(0.8)
    return gantry


@pytest.mark.parametrize(
    ("speed", "needed"), [(0, 0.02), (-1, 0.02 + 0.1 + 0.1), (-2, 0.02 + 0.2 + 0.4), (1, 0.02)]
)
def test_it_trips_at_the_margin_plus_the_way_to_rest(gantry, speed, needed):
    assert gantry.step(needed + 1e-4, speed)
    assert not gantry.step(needed - 1e-4, speed)
    assert list(gantry.supervisor.latched) == ["collision"]


def test_the_fault_names_both_links_or_the_link_and_the_zone(gantry, tmp_path):
    gantry.step(0.015)
    assert gantry.said == "Two links may collide, base and head: the gap is 15 mm, and the least is 20 mm."
    gantry.start(0.8)
    gantry.step(1.5, 1.0)
    assert gantry.said == (
        "head is entering 'plate': the gap is 200 mm, and at this speed it may not stop before the least gap of 20 mm."
    )
    caged = Gantry(tmp_path, zones=[{**PLATE, "keep": "inside", "min": [0, -1, -1], "max": [2, 1, 1]}])
    caged.start(0.8), caged.step(1.69)
    assert caged.said.startswith("head is leaving 'plate': the gap is 10 mm")


@pytest.mark.parametrize(("gap", "speed"), [(0.3, -3), (1.4, 3)])
def test_a_fast_link_cannot_step_over_what_is_in_its_way(gantry, gap, speed):
    assert not gantry.step(gap, speed)  # it would come to rest 1.2 m on, which is clear again


def test_a_zones_longer_lookahead_counts_for_the_links(tmp_path):
    gantry = Gantry(tmp_path, zones=[{**PLATE, "lookahead": 0.25}])
    assert gantry.start(0.8) and gantry.step(0.421, -1) and not gantry.step(0.419, -1)


@pytest.mark.parametrize("gap", [0.019, 0.0, -0.03])
def test_a_robot_that_rests_too_close_may_start_and_leave_and_then_has_its_margin_again(tmp_path, gap):
    gantry = Gantry(tmp_path)
    assert gantry.start(gap)
    assert gantry.step(gap - 0.0039) and gantry.step(gap, 0.5) and gantry.step(0.0239) and gantry.step(gap)
    assert gantry.step(0.0241)
    assert not gantry.step(0.0199)


def test_repeated_runs_share_one_slack_and_so_does_a_restored_supervisor(gantry, tmp_path):
    assert not gantry.step(0.018)
    assert gantry.start(0.018) and not gantry.step(0.0139)
    assert gantry.start(0.0141) and not gantry.step(0.0139)
    restored = Gantry(tmp_path, zones=[PLATE])
    restore_memory(restored.supervisor, json.loads(json.dumps(save_memory(gantry.supervisor))))
    restored.now = gantry.now
    restored.supervisor.signals.run = gantry.supervisor.signals.run
    for each in (gantry, restored):
        assert not each.start(0.0139)
        assert "closer than when the last runs began. Move it clear" in each.said
        assert each.start(0.015)


@pytest.mark.parametrize(("gap", "held_at"), [(0.0215, 0.024), (0.019, 0.022)])
def test_the_hold_backs_off_until_the_gap_has_its_slack_but_by_3_mm_at_most(gantry, gap, held_at):
    guard = CollisionGuard(gantry.supervisor.limits.collisions, gantry.supervisor.limits.powered)
    move = guard.back_off(np.array([gap - 0.8, 0]), gantry.supervisor.limits.length_scale)
    assert gap + move == pytest.approx([held_at, gap], abs=5e-5)


def test_the_supervisor_holds_a_creeping_robot_back_from_where_it_tripped(tmp_path):
    gantry = Gantry(tmp_path)
    gantry.start(0.0235)
    gantry.supervisor.request[POSITION, 0] = 0.0196 - 0.8
    gantry.supervisor.signals.request_run = 1
    assert all(gantry.step(0.0196) for _ in range(60))  # long enough for the hold to see it stand
    assert not gantry.step(0.0194)
    assert gantry.supervisor.applied[POSITION, 0] + 0.8 == pytest.approx(0.0224, abs=5e-4)


def test_the_terms_that_a_clearance_is_tied_to_are_the_lookahead_and_each_gaps_margin(tmp_path):
    model = deployed(tmp_path, collisions={"margin": 0.45}).limits.collisions
    assert model.terms() == {"lookahead": 0.05, "base 0, head 0": 0.4}  # half of the default pose's gap


def test_a_state_that_is_not_known_trips_for_that_alone(gantry):
    assert not gantry.step(math.nan)
    assert list(gantry.supervisor.latched) == ["non_finite_state"]


def test_links_are_not_judged_by_a_stale_state(gantry):
    gantry.state.position[0] = -0.8  # no gap
    gantry.state.received[:] = gantry.now - 10
    gantry.supervisor.step(gantry.now + 0.02)
    assert list(gantry.supervisor.latched) == ["stale_state"]


def test_skipping_the_gaps_that_cannot_have_closed_never_changes_a_finding():
    deployment = load_deployment(ARM)
    limits = deployment.limits
    state = deployment.new_state()
    guard = CollisionGuard(limits.collisions, limits.powered)
    random = np.random.default_rng(0)
    outcomes = set()
    for pose in sampled_poses(deployment.robot, deployment.joints, 40):
        state.position[:] = pose
        state.velocity[:] = random.uniform(-1, 1, 6) * random.choice([0.02, 0.3, 2])
        for _ in range(25):
            state.position[:] += 0.05 * state.velocity
            found = guard.check(state, in_run=True)
            assert found == CollisionGuard(limits.collisions, limits.powered).check(state, in_run=True)
            outcomes.update([finding.fault.label for finding in found] or ["clear"])
    assert outcomes == {"clear", "zone", "collision"}

"""The drills of postures and switches: that they pass on the bundled quadruped, and fail when it misbehaves."""

import contextlib
import json

import numpy as np
import pytest
from support.quadruped_files import quadruped_settings

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM, QUADRUPED
from sim2real_ros.lab.drill import estimate, posture_faults, postures, recovery, switching
from sim2real_ros.lab.drill.family import find_family
from sim2real_ros.lab.drill.moments import MOMENTS
from sim2real_ros.lab.drill.rig import Stage
from sim2real_ros.safety import supervisor
from sim2real_ros.safety.arming import Activity, Arming
from sim2real_ros.safety.authority import Phase, Posture
from sim2real_ros.safety.faults import Response
from sim2real_ros.safety.posture_arming import PostureArming
from sim2real_ros.safety.posture_moves import PostureMoves
from sim2real_ros.safety.shaping import Shaper
from sim2real_ros.safety.start_checks import StartChecks
from sim2real_ros.sim.robot import SimulatedRobot

STILL = (0.0, 0.0, 0.0)


@contextlib.contextmanager
def stage_of(deployment, policies=None):
    with contextlib.closing(SimulatedRobot(deployment)) as robot:
        yield Stage(deployment, robot, STILL, policies)


@pytest.fixture(scope="module")
def stage():
    with stage_of(load_deployment(QUADRUPED, no_odometry=True)) as opened:
        yield opened


@pytest.fixture(scope="module")
def main_file(tmp_path_factory):
    """The quadruped, with its own policy twice more: as a motion, and as a recovery that cannot get up."""
    folder = tmp_path_factory.mktemp("policies")
    settings = quadruped_settings()
    (folder / "other.yaml").write_text(json.dumps(settings))
    settings["policies"] = {
        "trot": {"file": "other.yaml", "seconds": 2},
        "getup": {"file": "other.yaml", "recovery": True, "seconds": 0.5},
    }
    (folder / "main.yaml").write_text(json.dumps(settings))
    return folder / "main.yaml"


def play_among(main_file, name, drills):
    path = main_file.with_name(f"main.yaml:{name}")
    family = find_family(path, load_deployment(path))
    with stage_of(family.main, family.policies) as stage:
        return [result for drill in drills for result in drill(stage, family)]


def first_failure(results):
    return next(result for result in results if result.status == "FAIL")


def strike(stage, fault, moment):
    _, reach = MOMENTS[moment]
    return fault(reach(stage), moment)


def test_the_quadruped_passes_the_drills_of_its_postures_and_its_estimate(stage):
    results = [result for drill in (*postures.DRILLS, *estimate.DRILLS) for result in drill(stage)]
    assert [result for result in results if result.status != "pass"] == []
    assert len(results) == 12


def test_an_arm_has_none_of_these_drills():
    with stage_of(load_deployment(ARM)) as stage:
        drills = (*postures.DRILLS, *posture_faults.DRILLS, *estimate.DRILLS)
        assert [result for drill in drills for result in drill(stage)] == []


def test_a_stand_up_that_is_too_fast_fails():
    settings = quadruped_settings(postures={"rise_time": 0.3, "speed": 10})
    with stage_of(load_deployment(QUADRUPED, text=json.dumps(settings))) as stage:
        assert "rad/s while standing up, over 3" in next(postures.up_and_down(stage)).actual


def test_an_ordinary_stop_that_damps_a_quadruped_fails(stage, monkeypatch):
    monkeypatch.setattr(PostureArming, "_stop_policy", Arming._stop_policy)
    failed = first_failure(postures.up_and_down(stage))
    assert failed.name == "an ordinary stop at full speed"
    assert "its base sank to" in failed.actual


def test_a_robot_that_is_let_go_on_its_feet_fails_though_its_supervisor_says_that_it_lies_down(
    stage, monkeypatch
):
    monkeypatch.setattr(PostureMoves, "_parts", lambda self, _: [(self._postures.standing, 0.5)])
    result = strike(stage, posture_faults.lose_lease, "while it stands between runs")
    assert result.status == "FAIL"
    assert "rad from its lying pose" in result.actual


@pytest.mark.parametrize("moment", MOMENTS)
def test_the_estop_damps_in_each_posture_and_fails_if_the_motors_go_on(stage, moment, monkeypatch):
    assert strike(stage, posture_faults.press_estop, moment).status == "pass"
    monkeypatch.setattr(Shaper, "stay_safe", lambda *_: None)
    assert "still drove with" in strike(stage, posture_faults.press_estop, moment).actual


def test_a_robot_that_stands_up_again_after_a_reset_fails(stage, monkeypatch):
    advance = Arming.advance

    def rise_when_free(self, now, signals, response, latched):
        if self.activity == Activity.OFF and self.run and not latched and response < Response.REFUSE_TO_ARM:
            self._enter(Activity.STANDING_UP, now)
        else:
            advance(self, now, signals, response, latched)

    monkeypatch.setattr(Arming, "advance", rise_when_free)
    result = strike(stage, posture_faults.press_estop, "while it stands between runs")
    assert result.actual == "the motors drove again after a reset"


def test_a_robot_that_stands_up_with_no_start_fails(stage, monkeypatch):
    def without_preparation(self, signals):
        return signals.phase == Phase.RUN and signals.run > self.run

    monkeypatch.setattr(Arming, "would_arm", without_preparation)
    assert [result.status for result in postures.unasked(stage)] == ["pass", "FAIL"]


def test_a_robot_that_tries_to_stand_up_from_its_back_fails(stage, monkeypatch):
    monkeypatch.setattr(PostureMoves, "_tilt", lambda _: 0.0)
    monkeypatch.setattr(supervisor.StateChecks, "check", lambda *_: [])
    assert next(postures.on_its_back(stage)).actual.startswith("it moved")


def test_a_policy_that_is_given_a_robot_that_never_got_up_fails(stage, monkeypatch):
    monkeypatch.setattr(PostureMoves, "check", lambda *_: [])
    monkeypatch.setattr(StartChecks, "check", lambda *_, **__: [])
    assert "its policy was given a robot whose base was at" in first_failure(postures.unable(stage)).actual


def test_a_run_that_goes_on_with_a_bad_estimate_fails(stage, monkeypatch):
    monkeypatch.setattr(supervisor, "_check_estimate", lambda *_: [])
    assert next(estimate.bad_estimate(stage)).status == "FAIL"


def test_only_a_further_policy_has_the_drills_of_its_switches(main_file):
    for path in (main_file, main_file.with_name("main.yaml:main")):
        assert find_family(path, load_deployment(path)) is None
    results = play_among(main_file, "trot", switching.DRILLS)
    assert [result.status for result in results] == ["pass"] * 5
    assert [result.name for result in results[:2]] == [
        "a switch from main to trot",
        "a switch from trot to main",
    ]


def test_a_switch_that_drops_the_load_fails(main_file, monkeypatch):
    monkeypatch.setattr(Shaper, "_effort_in_force", lambda self, state: np.zeros_like(state.position))
    assert "jumped by" in first_failure(play_among(main_file, "trot", [switching.there_and_back])).actual


def test_a_switch_that_is_not_refused_fails(main_file, monkeypatch):
    monkeypatch.setattr(StartChecks, "check", lambda *_, **__: [])
    results = play_among(main_file, "trot", [switching.while_moving, switching.while_tilted])
    assert [result.actual for result in results] == ["trot took over"] * 2


def test_a_switch_that_overrides_the_estop_fails(main_file, monkeypatch):
    def take_over_regardless(self, now, signals, response, latched):
        if self.would_arm(signals):
            self.run = signals.run
            self.mode = signals.mode
            self._enter(Activity.ARMED, now)
        else:
            self._note_preparation(signals)

    monkeypatch.setattr(Arming, "advance", take_over_regardless)
    [result] = play_among(main_file, "trot", [switching.estop_in_a_switch])
    assert "still drove with" in result.actual


def test_a_recovery_waits_for_the_operator_and_one_that_cannot_get_up_is_a_warning(main_file):
    waited, started = play_among(main_file, "getup", recovery.DRILLS)
    assert waited.status == "pass"
    assert started.warning.startswith("getup did not get the fallen robot up for main")


def test_a_recovery_that_starts_by_itself_fails(main_file, monkeypatch):
    renew = recovery.Rig.renew

    def start_it_after_a_fall(rig):
        is_down = rig.run == 1 and rig.phase == Phase.RUN and rig.activity == Activity.OFF
        if is_down and rig.supervisor.arming.run == 1 and not rig.supervisor.latched:
            rig.stays = True
            rig.start(rig.mode, policy="getup")
            rig.posture = Posture.NONE
        renew(rig)

    monkeypatch.setattr(recovery.Rig, "renew", start_it_after_a_fall)
    waited, _ = play_among(main_file, "getup", recovery.DRILLS)
    assert "the motors drove again after a reset" in waited.actual

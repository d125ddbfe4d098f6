"""What a robot physically does when it is stopped. Every figure is the simulator's own, never a flag of ours."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import stopping_legged
from support.paths import ROOT
from support.stopping_cases import CAUSES, TABLE, Case, drawn, settle, violations
from support.stopping_rig import HARDWARE, Rig, arm_settings

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.safety.authority import Mode, Phase
from sim2real_ros.sim.lockstep import Lockstep

STRETCHED = (0.0, 1.2, 0.2, 0.1, 0.0, 0.0)
RELEASE = "5c1e1dc"
# Those that come nearest to a bound.
HARD_SEEDS = (41, 61, 111, 425, 580, 692, 888, 906, 972, 1040, 1495, 1588, 1631)


@pytest.mark.parametrize("seed", [*range(40), *HARD_SEEDS])
def test_a_drawn_stop_breaks_no_rule(seed):
    """`make witness` plays 2,000 of them."""
    assert violations(drawn(seed)) == {}, drawn(seed)


@pytest.mark.parametrize("seed", range(8))
def test_a_random_fault_in_a_quadrupeds_day_breaks_no_rule(seed):
    """`make witness` plays 500 of them."""
    assert stopping_legged.play(seed) == {}


def test_the_same_cases_find_the_faults_of_the_release(tmp_path):
    archive = subprocess.run(["git", "archive", RELEASE, "sim2real_ros"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks {RELEASE}")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    shutil.copy(ROOT / "sim2real_ros/sim/witness.py", tmp_path / "sim2real_ros/sim")
    lacking = {
        "safety/limits.py": "SafetyLimits.smoothing = None",
        "robot/description.py": "Robot.mimics = {}",
    }
    for module, line in lacking.items():  # what the witness reads, and the release did not have
        with (tmp_path / "sim2real_ros" / module).open("a") as source:
            print(line, file=source)
    played = subprocess.run(
        [sys.executable, "-m", "support.stopping_cases", "14", "18"],
        env={**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT / "test")])},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert played.stdout, played.stderr
    broken = {rule for found in json.loads(played.stdout).values() for rule in found}
    assert broken >= {"travel", "grip", "zone", "strain", "motion outside a run: moved"}


@pytest.mark.parametrize("cause", CAUSES)
def test_a_stretched_arm_with_its_rated_payload_stays_through_any_stop_and_the_deadman(cause):
    case = Case(cause=cause, aftermath="deadman", payload=4.0, pose=STRETCHED)
    assert violations(case) == {}


@pytest.mark.parametrize("payload", [0, 4])
@pytest.mark.parametrize("version", [1, 2])
def test_the_bundled_arm_stays_at_its_goal_through_a_stop_and_the_deadman(version, payload):
    text = ARM.read_text().replace("version: 2", f"version: {version}") + f"  payloads: {{tool: {payload}}}\n"
    loop = Lockstep(load_deployment(ARM, text=text))
    loop.goal = (0.55, 0, 0.15)
    loop.start(Mode.POWERED)
    loop.wait(3)
    before = loop.robot.physics.frame("tool").position
    loop.finish()
    for _ in range(100):  # no supervisor steps
        loop.advance()
    assert loop.robot.deadman.tripped
    assert np.linalg.norm(loop.robot.physics.frame("tool").position - before) < 0.0005


@pytest.mark.parametrize("speed", [0.08, 1.0, 3.0])
@pytest.mark.parametrize("payload", [0, 2, 4])
@pytest.mark.parametrize("version", [1, 2])
def test_a_stretched_arm_that_descends_into_a_zone_rests_outside_it(version, payload, speed):
    settings = arm_settings(payload=payload, version=version)
    settings["robot"]["limits"] = {}
    settings["safety"].update(zones=[TABLE], braking={})
    pose = np.array(STRETCHED) + (0.16 - 0.028 * payload) * np.eye(6)[1]  # some 5 cm over the zone
    rig = Rig(settings, "pd", pose)
    rig.start(Mode.POWERED)
    settle(rig)
    began = rig.time
    rig.path = lambda time: pose + np.eye(6)[1] * speed * (time - began)
    assert rig.until(lambda: not rig.armed, 5)
    assert "entering 'table'" in rig.stops[0]
    assert settle(rig)
    assert rig.physics.frame("tool").position[2] > 0.03


@pytest.mark.parametrize("hardware", ["pd", "effort", "velocity"])
def test_a_velocity_policy_stays_where_it_is_when_the_computer_pauses(hardware):
    far_from_its_default = (0.7, 1.0, 0.6, 0.1, 0.0, 0.0)
    case = Case(cause="computer pauses", action="velocity", hardware=hardware, pose=far_from_its_default)
    assert violations(case) == {}


@pytest.mark.parametrize("mode", [Mode.TETHERED, Mode.POWERED])
def test_a_joint_parked_outside_the_margin_is_walked_in_at_the_slew_limit(mode):
    settings = arm_settings()
    settings["robot"]["limits"] = {}
    settings["safety"]["envelopes"] = {"tethered": {"slew": 0.5}, "powered": {"slew": 1.0}}
    settings["safety"]["envelopes"][mode.label].update(position_margin=0.5)
    rig = Rig(settings, "pd", np.array([2.8, 0, 0, 0, 0, 0]))
    assert rig.start(mode)
    speeds = []
    for _ in range(75):
        rig.tick()
        speeds.append(abs(rig.physics.velocity[0]))
    assert rig.stops == []
    assert rig.physics.position[0] == pytest.approx(2.4, abs=0.001)
    assert max(speeds) < 1.1 * {Mode.TETHERED: 0.5, Mode.POWERED: 1.0}[mode]


def test_a_stop_outside_the_powered_margin_moves_nothing():
    settings = arm_settings()
    settings["robot"]["limits"] = {}
    settings["safety"]["envelopes"] = {"powered": {"position_margin": 0.5}}
    rig = Rig(settings, "pd", np.array([2.8, 0, 0, 0, 0, 0]))
    rig.start(Mode.POWERED)
    rig.guard.estops.press(rig.time)
    rig.wait(1)
    assert rig.physics.position[0] == pytest.approx(2.8, abs=1e-4)


def test_a_hold_that_is_pushed_with_only_the_battery_stale_keeps_its_effort_limit():
    assert violations(Case(aftermath="pushed")) == {}


@pytest.mark.parametrize("hardware", HARDWARE)
@pytest.mark.parametrize("cause", ["e-stop", "supervisor dies"])
def test_an_arm_that_another_controller_has_moved_is_not_pulled_back(hardware, cause):
    assert violations(Case(cause=cause, aftermath="moved", hardware=hardware, payload=2.0)) == {}


@pytest.mark.parametrize("cause", ["e-stop", "ordinary stop", "supervisor dies", "driver dies"])
@pytest.mark.parametrize("scene", ["blocked", "grip"])
def test_a_blocked_joint_is_relieved_and_a_grip_is_kept(scene, cause):
    assert violations(Case(scene=scene, cause=cause, action="velocity", payload=2.0)) == {}


def hot_hold(when_hot):
    """Four kilograms, outstretched, from an e-stop until the winding has passed its limit or is past caring."""
    settings = arm_settings(payload=4.0)
    settings["robot"]["limits"] = {}
    settings["robot"]["motors"]["thermal_time_constant"] = 30
    settings["safety"]["safe_state"]["when_hot"] = when_hot
    rig = Rig(settings, "pd", np.array([0, 1.4, 0.1, 0.1, 0, 0]))
    rig.start(Mode.POWERED)
    settle(rig)
    rig.guard.estops.press(rig.time)
    rig.wait(0.1)
    rig.phase = Phase.IDLE
    return rig


def test_the_alarm_of_a_hold_that_cannot_last_comes_at_once_with_the_right_time():
    rig = hot_hold("hold")
    alarms = [str(found) for found in rig.supervisor.findings if found.fault.label == "hot_hold"]
    assert alarms[0].startswith("shoulder_lift cannot keep up its hold: it will reach its 80 °C limit in ")
    began = rig.time
    assert rig.until(lambda: rig.hardware.winding[1] >= 80, 60)
    assert float(alarms[0].split(" in ")[1].split()[0]) == pytest.approx(rig.time - began, abs=2)


def test_a_hot_hold_can_lower_the_arm_slowly_and_so_save_the_winding():
    rig = hot_hold("lower")
    hottest = 0.0
    fastest = 0.0
    while rig.time < 50:
        rig.tick()
        hottest = max(hottest, rig.hardware.winding[1])
        fastest = max(fastest, np.abs(rig.physics.velocity).max())
    assert 80 < hottest < 85
    assert fastest < 0.15
    assert rig.hardware.winding[1] < 70


@pytest.mark.parametrize("scale", [0, 1 / 8], ids=["zeros", "amperes"])
def test_an_arm_whose_motors_report_no_true_effort_still_holds_a_load_that_is_put_on(scale):
    rig = Rig(arm_settings(), "pd", np.array(STRETCHED))
    rig.hardware.report_scale = scale
    rig.start(Mode.POWERED)
    settle(rig)
    rig.guard.estops.press(rig.time)
    rig.wait(2.5)
    before = rig.physics.position[1]
    weight = rig.hardware.weight[1]
    rig.hand_over(2.0)
    rig.wait(4)
    spring = (weight - rig.hardware.weight[1]) / 300
    assert rig.physics.position[1] - before == pytest.approx(spring, abs=0.002)
    assert 0.03 < spring < 0.07


def test_a_wrong_position_in_a_few_readings_does_not_move_a_held_arm():
    rig = Rig(arm_settings(), "pd", np.array(STRETCHED))
    rig.start(Mode.POWERED)
    settle(rig)
    rig.guard.estops.press(rig.time)
    rig.wait(2.5)
    rig.witness.mark_start()
    rig.hardware.misreading = 0.2 * np.eye(6)[0]
    rig.wait(0.06)
    rig.hardware.misreading = np.zeros(6)
    rig.wait(1)
    assert rig.witness.travel() < 0.0005

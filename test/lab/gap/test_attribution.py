import dataclasses
from pathlib import Path

import numpy as np
import pytest
from support.injected_faults import Rig, planted, with_columns
from support.paths import ROOT

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import example_path
from sim2real_ros.lab.gap.attribution import measure_gap
from sim2real_ros.lab.gap.layers import split_gap
from sim2real_ros.lab.gap.onset import find_onset
from sim2real_ros.lab.identify.bench import Drive, make_bench
from sim2real_ros.lab.identify.replay import replay
from sim2real_ros.logs import read_recording
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.calibration import Calibration, JointTwin
from sim2real_ros.robot.loading import load_robot
from sim2real_ros.sim.rollout import rollout


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


def named(gap):
    return [(cause.mechanism, cause.joint) for cause in gap.attribution.causes]


def test_planted_causes_come_first_and_clean_logs_have_none():
    result = planted.attribution(planted=10, clean=6, first_seed=100)
    assert not result["misses"] and not result["false_alarms"]


def test_two_causes_share_the_error_by_their_size(rig):
    arm = rig.arm.changed(0, bias_in_loop=0.0, encoder_bias=0.02).changed(1, bias_in_loop=0.0)
    rig.arm = arm
    gap = measure_gap(rig.log(1, encoder_bias=0.01), rig.robot, rig.drive)
    assert named(gap) == [("encoder_bias", "shoulder"), ("encoder_bias", "elbow")]
    shares = [cause.share for cause in gap.attribution.causes]
    assert shares == pytest.approx([0.8, 0.2], abs=0.04)  # 0.02² and 0.01² of their sum
    assert sum(shares) + gap.attribution.unexplained == pytest.approx(1)


def test_an_error_that_no_mechanism_makes_stays_unexplained(rig):
    log = rig.log()
    position = log.series("elbow", "position")
    shaken = with_columns(log, {"elbow.position": position.values + 0.005 * np.sin(70 * position.time)})
    gap = measure_gap(shaken, rig.robot, rig.drive)
    assert gap.attribution.unexplained > 0.95 and gap.attribution.noise < 0.1


def test_damping_says_that_back_emf_would_look_the_same(rig):
    cause = measure_gap(rig.log(1, viscous_damping=0.7), rig.robot, rig.drive).attribution.causes[0]
    assert (cause.mechanism, cause.rivals) == ("viscous_damping", ("back_emf",))


def test_two_logs_on_different_clocks_show_a_delay_without_a_model(rig):
    rig.arm = rig.arm.changed(0, delay=0.02)
    real = rig.log(1, delay=0.02)
    simulated = rig.log(0, delay=0.0)
    moved = {name: Series(series.time + 500, series.values) for name, series in simulated.columns.items()}
    gap = measure_gap(real, simulated=dataclasses.replace(simulated, columns=moved))
    assert gap.figures.alignment == "command by command"
    assert {(c.mechanism, round(c.value, 3)) for c in gap.attribution.causes[:2]} == {("delay", 0.02)}


def test_with_a_model_a_fault_that_both_logs_share_is_no_cause(rig):
    rig.arm = rig.arm.changed(0, delay=0.03)
    gap = measure_gap(rig.log(1, coulomb_friction=0.5), rig.robot, rig.drive, simulated=rig.log())
    assert named(gap) == [("coulomb_friction", "elbow")]


def test_a_push_that_the_log_reports_is_not_blamed_on_the_robot(rig):
    log = rig.log()
    position = log.series("elbow", "position")
    pushed = 1.0 * (position.time > 6)
    log = with_columns(log, {"elbow.position": position.values - 0.05 * pushed, "ft/force/z": 30 * pushed})
    gap = measure_gap(log, rig.robot, rig.drive)
    assert not named(gap)
    assert (gap.onsets["elbow"].kind, gap.onsets["elbow"].time) == ("at contact", pytest.approx(6, abs=0.1))


def test_a_floor_in_the_model_that_the_robot_lacked_shows_at_contact(rig):
    lengths = rig.arm.values["length"]
    tip = f'<geom size="0.01" mass="0" pos="0 0 {-lengths[1]}"/><site'
    floor = f'<worldbody><geom type="plane" size="2 2 1" pos="0 0 {-0.8 * lengths.sum()}"/>'
    rig.path.write_text(rig.arm.mjcf().replace("<site", tip).replace("<worldbody>", floor))
    lowering = np.linspace(1.5, 0.1, 500)[:, None] * [1, 0]
    gap = measure_gap(rig.log(commands=lowering), load_robot(rig.path), rig.drive)
    assert gap.as_json()["onset"]["kind"] == "at contact"


def test_our_own_simulation_has_no_gap_to_its_deployment(tmp_path):
    arm = load_deployment(example_path("example:arm"))
    rollout(arm, 3.0, log=tmp_path / "run.mcap")
    gap = measure_gap(read_recording(tmp_path / "run.mcap"), arm.robot, Drive(deployment=arm))
    assert gap.figures.figures["position_rmse"].value < 2e-4 and not named(gap)


def test_no_cause_is_named_for_a_robot_that_walks_as_its_model_does(data, tmp_path):
    robot = data / "robots/go1_playground/scene_mjx_feetonly_flat_terrain.xml"
    policy = next((data / "policies/playground").glob("go1*.onnx"))
    go1 = load_deployment(ROOT / "config/go1.yaml", policy, robot)
    rollout(go1, 4.0, [0.5, 0, 0], log=tmp_path / "run.mcap")
    gap = measure_gap(read_recording(tmp_path / "run.mcap"), go1.robot, Drive(deployment=go1))
    assert not named(gap) and gap.attribution.diagnosis == "explained" and gap.figures.passed


TIME = np.arange(4000) * 0.005
LOAD = np.maximum(np.sin(0.9 * TIME), 0) * 5


@pytest.mark.parametrize(
    ("kind", "error", "contact"),
    [
        ("none", 0 * TIME, []),
        ("at once", 0.01 * np.cos(7 * TIME), []),
        ("slowly growing", 0.001 * TIME, []),
        ("only under load", 0.004 * LOAD, []),
        ("at contact", 0.02 * (TIME > 12), [12, 20]),
        ("at once", 0.01 * np.cos(7 * TIME), [12, 20]),
    ],
)
def test_the_onset_of_an_error(kind, error, contact):
    noisy = error + np.random.default_rng(0).normal(0, 5e-4, len(TIME))
    assert find_onset(TIME, 0.3 * np.sin(7 * TIME), noisy, LOAD, np.array(contact, float)).kind == kind


def test_an_error_that_grows_with_the_motion_is_not_a_drift():
    motion = 0.03 * TIME * np.sin(9 * TIME)
    assert find_onset(TIME, motion, 0.05 * np.roll(motion, 30), None, np.zeros(0)).kind == "at once"


@pytest.mark.parametrize(("second", "total", "overlap"), [(0.04, 0.07, 24 / 49), (-0.04, 0.01, -24)])
def test_layers_add_or_cancel(second, total, overlap):
    def run(offset):
        return Recording(Path("run"), "made", {"knee.position": Series(TIME, np.sin(TIME) + offset)})

    layers, joints = split_gap(run(0.03 + second), run(0.03), run(0.0))
    assert dataclasses.astuple(layers) == pytest.approx((0.03, 0.04, total, overlap, np.sign(second)))
    assert joints == {"knee": layers}


@pytest.mark.parametrize(
    ("mechanism", "value", "others", "pace"),
    [
        ("static_friction", 0.5, {}, 0.1),
        ("load_friction", 0.2, {}, 1),
        ("compliance", 0.02, {}, 1),
        ("no_load_speed", 3.0, {"effort_limit": 8.0}, 1),
        ("command_rate_limit", 1.5, {}, 1),
        ("thermal_derating", 0.2, {}, 1),
        ("upper_stop", 0.7, {"stop_stiffness": 400.0}, 1),
        ("backlash", 0.03, {"backlash_form": "load"}, 1),
    ],
)
def test_a_rarer_mechanism_is_named_in_a_log_of_the_twin_itself(rig, mechanism, value, others, pace):
    commands = np.transpose([np.interp(pace * np.arange(500), np.arange(500), c) for c in rig.commands.T])
    known = JointTwin(coulomb_friction=0.05, **{k: v for k, v in others.items() if k == "effort_limit"})
    start = Calibration(1, {"shoulder": known, "elbow": JointTwin(coulomb_friction=0.05)})
    faulty = dataclasses.replace(known, **{mechanism: value, **others})
    source = rig.log(commands=commands)
    run = replay(
        make_bench(rig.robot, [source], rig.drive),
        Calibration(1, {**start.joints, "shoulder": faulty}),
        source,
    )
    noisy = {
        n: s.values + rig.random.normal(0, 2e-4, len(s))
        for n, s in run.columns.items()
        if n.endswith("position")
    }
    cause = measure_gap(
        with_columns(source, noisy), rig.robot, rig.drive, calibration=start
    ).attribution.causes[0]
    assert (cause.mechanism, cause.joint, cause.value) == (
        mechanism,
        "shoulder",
        pytest.approx(value, rel=0.15),
    )


@pytest.mark.filterwarnings("error")
def test_a_log_has_no_gap_to_itself(rig):
    log = rig.log(noise=0.0)
    gap = measure_gap(log, simulated=log, training=log)
    assert not named(gap) and gap.figures.passed and gap.layers[0].total == 0

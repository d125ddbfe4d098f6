"""Ranges, from priors and from a calibration, and the draws from them."""

import itertools

import numpy as np
import pytest
import yaml
from scipy import stats
from support.command_line import go1_arguments
from support.studies import arm_rig, command

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.lab.randomize.randomization import ParameterRange, Randomization, load_randomization
from sim2real_ros.lab.randomize.sampler import Sampler
from sim2real_ros.robot.calibration import Calibration, JointTwin, save_calibration


def draws(ranges, count=1500):
    sampler = Sampler(Randomization(1, ranges))
    rows = [sampler.episode(seed) for seed in range(count)]
    return {key: np.array([row[key] for row in rows]) for key in ranges}


def test_without_data_the_priors_are_wide(data):
    ranges = derive_ranges(load_deployment(*go1_arguments(data)[::2]), latency=0.007).ranges
    ends = {key: (span.low, span.high) for key, span in ranges.items()}
    assert ends["friction"][1] >= 3 * ends["friction"][0] > 0
    assert ends["observation_delay"] == (0, 0.014)
    assert ends["mass.trunk"] == pytest.approx((0.8 * 5.204, 1.2 * 5.204), rel=1e-3)
    assert ends["effort_limit.FR_calf_joint"] == pytest.approx((0.8 * 35.55, 35.55))
    for key in ("center_x.trunk", "gain.FR_hip_joint", "initial_pose.RL_calf_joint"):
        assert ranges[key].low < ranges[key].centre < ranges[key].high


def test_what_was_measured_is_a_gaussian_about_it_and_the_file_finds_its_calibration(capsys, tmp_path):
    intervals = {"gain": (0.79, 0.81), "coulomb_friction": (0.5, 1.6)}
    elbow = JointTwin(gain=0.8, coulomb_friction=1.0, intervals=intervals)
    save_calibration(Calibration(1, {"elbow": elbow}), tmp_path / "a/twin.yaml")
    words = ["--calibration", tmp_path / "a/twin.yaml", "-o", tmp_path / "a/ranges.yaml", "--home", tmp_path]
    assert command(capsys, "randomize", "example:arm", *words)[0] == 0
    found = load_randomization((tmp_path / "a").rename(tmp_path / "b") / "ranges.yaml")
    gain = found.ranges["gain.elbow"]
    friction = found.ranges["coulomb_friction.elbow"]
    assert (gain.low, gain.nominal, gain.high, gain.deviation) == (0.72, 0.8, 0.88, 0.04)  # 10% of drift
    assert (friction.low, friction.high, friction.source) == (0.5, 1.6, "measured")
    assert found.ranges["gain.wrist_yaw"].source == "prior"
    assert found.calibration.resolve() == tmp_path / "b/twin.yaml"


def test_draws_follow_their_distributions_whether_coupled_or_not():
    found = draws(
        {
            "friction": ParameterRange(0.3, 1.0, group="g", coupling=0.8),
            "gain.a": ParameterRange(0.5, 1.1, 1.0, deviation=0.2, group="g", coupling=-0.5),
            "delay.a": ParameterRange(0.0, 0.01, group="bus"),
            "delay.b": ParameterRange(0.0, 0.02, group="bus"),
            "action_hold": ParameterRange(0, 2),
        }
    )
    assert stats.kstest(found["friction"], stats.uniform(0.3, 0.7).cdf).pvalue > 0.01
    assert stats.kstest(found["gain.a"], stats.truncnorm(-2.5, 0.5, 1.0, 0.2).cdf).pvalue > 0.01
    assert 0.5 <= found["gain.a"].min() < found["gain.a"].max() <= 1.1
    rank = 6 / np.pi * np.arcsin(0.8 * -0.5 / 2)  # Spearman's, of a Gaussian copula
    assert stats.spearmanr(found["friction"], found["gain.a"]).statistic == pytest.approx(rank, abs=0.06)
    assert found["delay.b"] == pytest.approx(2 * found["delay.a"])
    assert np.bincount(found["action_hold"].astype(int)) == pytest.approx([500] * 3, abs=60)


def test_a_seed_settles_the_draw_whatever_the_order_and_a_step_draws_only_its_own():
    ranges = {
        "friction": ParameterRange(0.3, 1.0),
        "gain.a": ParameterRange(0.5, 1.5),
        "dropout": ParameterRange(0, 0.2, 0.0, per="step"),
    }
    one, other = (Sampler(Randomization(1, dict(order(ranges.items())))) for order in (iter, reversed))
    assert other.episode(8) != one.episode(7) == other.episode(7)
    assert one.episode(7)["dropout"] == 0
    steps, again = (list(itertools.islice(sampler.steps(7), 5)) for sampler in (one, other))
    assert steps == again
    assert len({step.pop("dropout") for step in steps}) == 5
    assert steps == [{}] * 5


def test_every_drawn_inertia_is_that_of_a_real_body():
    rig = arm_rig()
    sampler = Sampler(rig.study.randomization.widened(4))
    for seed in range(30):
        bodies = rig.twin.drawn(sampler.episode(seed)).bodies
        assert len(bodies) == 6
        for body in bodies.values():
            xx, yy, zz, xy, xz, yz = body.inertia
            least, middle, most = np.linalg.eigvalsh([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
            assert body.mass > 0
            assert least > 0
            assert least + middle >= most * (1 - 1e-6)


def test_widening_stops_each_parameter_where_it_begins_to_fail(capsys, tmp_path):
    # The base sags about 25 mm for each kg, against a tolerance of 10 mm, and hardly minds a little delay.
    ranges = {
        "payload.tool": {"low": 0, "high": 0.2, "nominal": 0},
        "observation_delay": {"low": 0, "high": 0.002},
    }
    (tmp_path / "r.yaml").write_text(yaml.safe_dump({"version": 1, "ranges": ranges}))
    words = ["--widen", "--trials=3", "--seconds=2", "--workers=1", "--home", tmp_path, "--json"]
    code, found = command(capsys, "randomize", ARM, "--ranges", tmp_path / "r.yaml", *words)
    payload = found["widened"]["payload"]
    assert (code, found["widened"]["observation_delay"]) == (0, {"factor": 4, "failures": 0})
    assert (payload["factor"] > 1, payload["failures"] > 0) == (True, True)
    assert found["ranges"]["payload.tool"]["high"] == pytest.approx(0.2 * payload["factor"])


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ("frction: {low: 0, high: 1}", "Did you mean 'friction'"),
        ("friction: {low: 2, high: 1}", "above its high end"),
        ("friction: {low: 0, high: .nan}", "friction.high"),
        ("friction: {low: 0, high: 1, nominal: 2}", "must lie from 0 to 1"),
        ("friction: {low: 0, high: 1, coupling: 0.5}", "needs a `group`"),
        ("gain: {low: 1, high: 2}", "must name its joint"),
        ("gain.knee: {low: 1, high: 2}", "has no joint in use 'knee'"),
        ("mass.wrist_3_link: {low: 0, high: 2}", "mass.wrist_3_link.low"),
        ("initial_pose.elbow: {low: 0, high: 1, per: step}", "happens once in an episode"),
        ("stall_effort.elbow: {low: 1, high: 2}", "needs no_load_speed"),
    ],
)
def test_a_bad_range_is_named_with_its_file(capsys, tmp_path, ranges, message):
    (tmp_path / "r.yaml").write_text(f"version: 1\nranges:\n  {ranges}\n")
    code, text = command(capsys, "randomize", ARM, "--ranges", tmp_path / "r.yaml", "--home", tmp_path)
    assert (code, "r.yaml" in text, message in text) == (2, True, True), text

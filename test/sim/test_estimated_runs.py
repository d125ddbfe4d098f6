import contextlib
import copy
import dataclasses

import numpy as np
import pytest
from support.estimating import quadruped
from support.gazebo import needs_gazebo

from benchmarks.estimator import icub, tracking
from sim2real_ros.gates.verdict import judge
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.checking.preflight import preflight
from sim2real_ros.lab.randomize.priors import derive_ranges
from sim2real_ros.lab.reports.run_report import write_run_report
from sim2real_ros.lab.stress.boundaries import Stress
from sim2real_ros.lab.stress.report import StressReport
from sim2real_ros.lab.trials.cases import Case, CaseResult, CaseRunner, Study
from sim2real_ros.record.estimate_error import estimate_error
from sim2real_ros.record.reader import Table, read_run
from sim2real_ros.record.replay import logged_deployment, replay
from sim2real_ros.robot.calibration import Calibration, NoiseTwin
from sim2real_ros.robot.layout import Layout
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.rollout import rollout, run_once
from sim2real_ros.sim.sensors import Sensors

GOAL = (0.5, 0.0, 0.0)


class NoOdometry(Lockstep):
    """As on a real robot, where not even a reference arrives."""

    def sense(self):
        readings = self.robot.read()
        readings.odometry = None
        readings.deliver(self.assembler, self.stamp(), self.now())


def logged_walk(kind, path):
    run_once(kind(quadruped(), logged=True), 2.0, GOAL, Mode.POWERED, path)
    return read_run(path)


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    return logged_walk(Lockstep, tmp_path_factory.mktemp("walk") / "run.mcap")


@pytest.fixture(scope="module")
def walk_without_reference(tmp_path_factory):
    return logged_walk(NoOdometry, tmp_path_factory.mktemp("walk") / "run.mcap")


def test_a_walk_on_the_estimate_is_near_the_truth_and_replays_exactly(walk):
    assert max(estimate_error(walk)) < 0.05
    assert replay(walk, logged_deployment(walk)).identical


@pytest.mark.parametrize(
    ("earlier", "error", "identical"), [(True, 1e-12, True), (True, 1e-6, False), (False, 1e-12, False)]
)
def test_only_an_earlier_releases_estimate_may_differ_and_only_by_rounding(walk, earlier, error, identical):
    log = copy.deepcopy(walk)
    log.events_of("estimator")[0]["memory"]["bias"][0] += error
    if earlier:
        sizes = {
            name.replace("overspeed_time", "other"): n for name, n in log.supervisor.layout.sizes.items()
        }
        log = dataclasses.replace(log, supervisor=Table(Layout(sizes), log.supervisor.values))
    assert replay(log, logged_deployment(log)).identical == identical


def test_a_walk_is_the_same_whether_or_not_the_truth_arrives(walk, walk_without_reference):
    np.testing.assert_array_equal(walk.policy["action"], walk_without_reference.policy["action"])
    assert estimate_error(walk_without_reference) is None


def test_the_verdict_waits_for_no_odometry_and_says_that_it_judged_an_estimate(walk_without_reference):
    figures = {figure.name: figure for figure in judge(walk_without_reference).figures}
    assert figures["state age"].passed
    assert figures["velocity error"].passed
    assert "judged on an estimate" in str(figures["velocity error"])


def test_the_report_gives_the_estimates_error(walk, tmp_path):
    write_run_report(walk, judge(walk), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "The task was judged on this estimate" in page
    assert "RMS error against the simulator" in page


def test_a_walk_with_foot_sensors_is_near_the_truth():
    result = rollout(quadruped(foot_sensors=True), 1.5, GOAL)
    assert result.faults == []
    assert max(result.estimate_error) < 0.05


@pytest.mark.parametrize("backend", [pytest.param("gazebo", marks=needs_gazebo())])
def test_a_walk_in_gazebo_is_near_the_truth(backend):
    result = rollout(quadruped(backend=backend), 1.0, GOAL)
    assert result.faults == []
    assert max(result.estimate_error) < 0.05


def test_foot_sensors_in_gazebo_need_their_links_among_the_contacts():
    robot = SimulatedRobot(quadruped())
    with pytest.raises(InputError, match=r"simulation\.contacts: .* Add one of FL_calf, FL_foot"):
        Sensors(quadruped(backend="gazebo", foot_sensors=True), robot.physics, robot.actuators)


def gyro_readings(calibration=None):
    robot = SimulatedRobot(quadruped(), calibration)
    return np.array([robot.read().imu[1] for _ in range(400)])


def test_the_sensors_of_a_robot_that_estimates_are_noisy_and_seeded():
    readings = gyro_readings()
    assert readings.std(axis=0) == pytest.approx([0.01] * 3, rel=0.15)
    np.testing.assert_array_equal(readings, gyro_readings())


def test_a_calibrations_noise_replaces_the_default():
    readings = gyro_readings(Calibration(1, noise=NoiseTwin(gyro=0.001)))
    assert readings.std(axis=0) == pytest.approx([0.001] * 3, rel=0.15)


def test_a_trial_is_judged_by_the_truth_and_not_by_an_estimate_that_misleads():
    results = []
    for radius in (0.022, 0.2):  # too large a foot makes the robot seem faster than it is
        deployment = quadruped(foot_radius=radius)
        with contextlib.closing(
            CaseRunner(Study(deployment, derive_ranges(deployment), 2.0, GOAL))
        ) as runner:
            results.append(runner.run(Case(0, drawn=())))
    sound, misled = results
    assert sound.estimate_error[0] < 0.04
    assert misled.estimate_error[0] > 0.1
    assert misled.error > sound.error


def test_stress_gives_the_estimates_error_over_all_the_time_walked():
    deployment = quadruped()
    draws = {0: CaseResult(3.0, 0.1, "", (0.01, 0, 0.02)), 1: CaseResult(1.0, 0.1, "", (0.03, 0, 0.02))}
    report = StressReport(Study(deployment, derive_ranges(deployment)), Stress({}, draws), "", None)
    assert report.as_json()["estimate_error"] == pytest.approx([0.0003**0.5, 0, 0.02])
    assert "off by 0.017 m/s RMS forward" in " ".join(report.summary)


def test_check_on_hardware_asks_for_no_odometry_and_says_what_rests_on_the_estimate(tmp_path):
    found = preflight(quadruped(backend="hardware", foot_sensors=True), tmp_path)
    needed = {need.what for need in found.needs}
    assert found.failures == []
    assert "odometry" not in needed
    assert needed >= {"imu", "foot forces"}
    assert any(warning.startswith("The task is judged on an estimate") for warning in found.warnings)


def test_on_the_real_icub_it_beats_leg_odometry(data):
    score = icub.score(data)
    assert score["problems"] == []
    assert score["estimator"][0] < 0.081
    assert score["estimator"][1] < 0.070


def test_randomized_quadrupeds_track_about_as_well_as_with_the_truth():
    score = tracking.compare(quadruped(source="topic"), models=3, seconds=3.0)
    assert score["finished_both"] == 3
    assert score["added"] < 0.03

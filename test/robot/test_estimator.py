import json
import math

import numpy as np
import pytest
from support.estimating import CARRYING, HEIGHT, POSE, Bench, stride

from sim2real_ros.record.memory import restore_part, save_part
from sim2real_ros.robot.estimator import VelocityEstimator

ONLY_THE_FIRST_LEG = np.repeat([1, 0, 0, 0], 3)


def test_feet_that_move_back_under_the_base_give_a_forward_velocity():
    bench = Bench()
    assert bench.run(3, velocity=stride(0.5)) == pytest.approx([0.5, 0, 0], abs=0.002)
    assert bench.estimator.problem == ""


def test_the_estimate_is_in_the_base_frame_whatever_the_heading():
    facing_left = (math.sqrt(0.5), 0, 0, math.sqrt(0.5))
    estimate = Bench().run(3, velocity=stride(0.5), orientation=facing_left)
    assert estimate == pytest.approx([0.5, 0, 0], abs=0.002)


def test_a_round_foot_adds_the_distance_that_it_rolls():
    estimate = Bench(foot_radius=0.02).run(3, velocity=stride(HEIGHT))  # each leg turns at 1 rad/s
    assert estimate[0] == pytest.approx(HEIGHT + 0.02, abs=0.002)


def test_the_efforts_give_each_foots_load():
    legs = Bench().deployment.limits.estimator.legs
    motion = legs.motion((1, 0, 0, 0), np.zeros(3), POSE, np.zeros(12))
    loads = legs.loads(motion, CARRYING * np.repeat([1, 0, 2, -1], 3), expected=np.zeros(4))
    assert loads == pytest.approx([30, 0, 60, -30], rel=0.03)


def test_a_leg_that_carries_nothing_is_ignored():
    swinging = np.where(ONLY_THE_FIRST_LEG, stride(0.5), stride(0.3))
    estimate = Bench().run(3, velocity=swinging, effort=4 * CARRYING * ONLY_THE_FIRST_LEG)
    assert estimate[0] == pytest.approx(0.5, abs=0.002)


def test_foot_sensors_decide_contact_in_place_of_the_efforts():
    swinging = np.where(ONLY_THE_FIRST_LEG, stride(0.5), stride(0.3))
    estimate = Bench(foot_sensors=True).run(3, velocity=swinging, effort=math.nan, feet=[120, 5, 5, 5])
    assert estimate[0] == pytest.approx(0.5, abs=0.002)


def test_foot_sensors_that_fall_silent_leave_no_estimate():
    bench = Bench(foot_sensors=True)
    bench.run(0.1, feet=[30] * 4)
    assert np.isnan(bench.run(0.12)).all()
    assert "topics.foot_forces" in bench.estimator.problem


def test_in_flight_the_accelerometer_alone_carries_the_estimate():
    bench = Bench()
    bench.run(0.5)
    assert bench.run(0.2, effort=0.0, force=(1, 0, 0)) == pytest.approx([0.2, 0, -1.962], abs=0.002)
    assert bench.estimator.problem == ""


def test_a_jolt_between_two_updates_is_not_missed():
    bench = Bench()
    bench.run(0.5)
    bench.feed(effort=0.0, force=(30, 0, 9.81))
    assert bench.run(0.01, effort=0.0)[0] == pytest.approx(0.3, abs=0.002)


def test_an_imu_away_from_the_origin_does_not_take_a_turn_for_travel():
    def on_a_hip(settings):
        settings["robot"]["imu"] = {"frame": "FL_hip"}

    bench = Bench(on_a_hip)
    bench.run(0.5)
    x, y, _ = bench.deployment.robot.frames["FL_hip"].position
    # The base spins up to 1 rad/s about its origin in one step, which moves the IMU at (−y, x).
    estimate = bench.run(0.01, effort=0.0, gyro=(0, 0, 1), force=(-100 * y, 100 * x, 9.81))
    assert estimate == pytest.approx([0, 0, 0], abs=0.002)


def test_a_bias_of_the_accelerometer_is_learned():
    estimate = Bench().run(10, velocity=stride(0.5), force=(0.5, 0, 9.81))
    assert estimate[0] == pytest.approx(0.5, abs=0.002)


@pytest.mark.parametrize(
    ("orientation", "force"),
    [((1, 0, 0, 0), (0, 0, 9.81)), ((0, 1, 0, 0), (0, 0, -9.81)), ((0.5, 0.5, 0.5, 0.5), (0, 9.81, 0))],
)
def test_a_limp_robot_at_rest_is_healthy_in_any_pose(orientation, force):
    bench = Bench()
    assert bench.run(2, effort=0.0, orientation=orientation, force=force) == pytest.approx([0, 0, 0])
    assert bench.estimator.problem == ""


def test_legs_that_move_under_a_still_base_with_no_load_give_no_velocity():
    bench = Bench()
    assert bench.run(2, velocity=stride(0.5), effort=0.0) == pytest.approx([0, 0, 0])
    assert bench.estimator.problem == ""


def carry(bench, seconds):
    for step in range(round(seconds / 0.01)):
        bench.run(0.01, effort=0.0, gyro=(0, 0, 0.5), force=(1 + 0.01 * (step % 2), 0, 9.81))


def test_a_robot_that_is_carried_is_distrusted_after_a_second_and_trusted_once_it_rests():
    bench = Bench()
    carry(bench, 0.9)
    assert bench.estimator.problem == ""
    carry(bench, 0.2)
    assert bench.estimator.problem.startswith("no foot has carried the robot")
    assert bench.run(0.01) == pytest.approx([0, 0, 0])
    assert bench.estimator.problem == ""


def test_a_robot_that_is_put_down_walking_forgets_its_drift_at_once():
    bench = Bench()
    carry(bench, 5)
    assert bench.run(0.1, velocity=stride(0.5))[0] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("reading", [0, -9.81, 1, 13])
def test_an_accelerometer_that_is_dead_or_has_the_wrong_sign_or_unit_is_distrusted(reading):
    bench = Bench()
    bench.run(1.1, force=(0, 0, reading))
    assert bench.estimator.problem.startswith("the accelerometer averages")


def test_an_accelerometer_that_repeats_itself_on_a_turning_base_is_distrusted():
    bench = Bench()
    bench.run(0.4, gyro=(0, 0, 0.5))
    assert bench.estimator.problem == "the accelerometer repeats one reading while the base turns"


def test_feet_that_keep_contradicting_the_imu_are_distrusted():
    bench = Bench()
    problems = set()
    for step in range(15):
        bench.run(0.1, velocity=stride((-1) ** step))
        problems.add(bench.estimator.problem[:29])
    assert problems == {"", "the feet and the IMU disagree"}


@pytest.mark.parametrize("bad", [math.nan, math.inf, 1e200])
@pytest.mark.parametrize("reading", ["velocity", "effort", "gyro", "force"])
def test_an_unusable_reading_gives_no_estimate_and_leaves_no_trace(reading, bad):
    bench = Bench()
    bench.run(3, velocity=stride(0.5))
    value = (bad, 0, 0) if reading in ("gyro", "force") else bad
    assert np.isnan(bench.run(0.02, **{reading: value})).all()
    assert bench.estimator.problem
    assert bench.run(0.01, velocity=stride(0.5))[0] == pytest.approx(0.5, abs=0.002)
    assert bench.estimator.problem == ""


def test_there_is_no_estimate_before_the_first_reading():
    bench = Bench()
    bench.estimator.update(0.0, bench.state)
    assert np.isnan(bench.state.linear_velocity).all()
    assert bench.estimator.problem.startswith("the IMU gives no")


def test_a_repeated_state_changes_nothing():
    bench = Bench()
    bench.run(0.05, velocity=stride(0.5), force=(1, 0, 9))
    before = save_part(bench.estimator)
    bench.estimator.update(bench.now + 0.004, bench.state)
    assert save_part(bench.estimator) == before


def test_a_restored_estimator_goes_on_bit_for_bit():
    bench = Bench()
    bench.run(0.3, velocity=stride(0.5), force=(1, 0.3, 9))
    carry(bench, 0.5)
    copy = VelocityEstimator(bench.deployment.limits.estimator)
    restore_part(copy, json.loads(json.dumps(save_part(bench.estimator), allow_nan=False)))
    for _ in range(20):
        expected = bench.run(0.01, velocity=stride(0.2), force=(0, 1, 10))
        copy.update(bench.now, bench.state)
        assert bench.state.linear_velocity.tobytes() == expected.tobytes()
    assert save_part(copy) == save_part(bench.estimator)


def test_odometry_is_kept_for_reports_and_never_reaches_the_estimate():
    bench = Bench()
    bench.assembler.odometry((0, 0, 0), (1, 0, 0, 0), (3, 2, 1), 0.0, 0.0)
    assert bench.run(0.1) == pytest.approx([0, 0, 0])
    assert bench.state.odometry_velocity.tolist() == [3, 2, 1]


def test_foot_forces_are_matched_by_name_and_are_as_old_as_the_oldest():
    bench = Bench(foot_sensors=True)
    bench.assembler.foot_forces(("RR_foot", "hand", "FL_foot"), np.array([4.0, 9, 1]), 1.0, 1.0)
    assert bench.state.foot_received[0] == -math.inf
    bench.assembler.foot_forces(("RL_foot", "FR_foot"), np.array([3.0, 2]), 2.0, 2.0)
    bench.assembler.foot_forces(("RL_foot", "FR_foot"), np.array([7.0, 7]), 1.9, 2.1)  # came late
    assert bench.state.foot_force.tolist() == [1, 2, 3, 4]
    assert bench.state.foot_received[0] == 1.0

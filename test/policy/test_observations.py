"""Terms, frames and history, against numbers worked out by hand."""

import math

import numpy as np
import pytest
from pytest import approx
from support.policies import NONE, Rig, deployment_of, linear, observer

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.command import POSITION

HALF = math.sqrt(0.5)
ROLLED_30 = (math.cos(math.pi / 12), math.sin(math.pi / 12), 0, 0)
A = {"term": "joint_pos", "params": {"joints": ["a"]}}
B = {"term": "joint_vel", "params": {"joints": ["a"]}}


def three_ticks(rig):
    seen = []
    for a, b in ((1, 10), (2, 20), (3, 30)):
        rig.joints([a, 0, 0], [b, 0, 0])
        seen.append(rig.observe())
    return seen


@pytest.mark.parametrize(
    ("history", "first", "third"),
    [
        ({"length": 3}, [1, 1, 1, 10, 10, 10], [1, 2, 3, 10, 20, 30]),
        ({"length": 3, "fill": "zero"}, [0, 0, 1, 0, 0, 10], [1, 2, 3, 10, 20, 30]),
        ({"length": 3, "order": "newest_first", "fill": "zero"}, [1, 0, 0, 10, 0, 0], [3, 2, 1, 30, 20, 10]),
        ({"length": 3, "layout": "frame_major"}, [1, 10, 1, 10, 1, 10], [1, 10, 2, 20, 3, 30]),
        ({"length": 3, "layout": "frame_major", "order": "newest_first"}, [1, 10] * 3, [3, 30, 2, 20, 1, 10]),
        ({"lags": [0, 2], "fill": "zero"}, [1, 0, 10, 0], [3, 1, 30, 10]),
        ({"lags": [2, 0, 0], "layout": "frame_major"}, [1, 10] * 3, [1, 10, 3, 30, 3, 30]),
        ({"lags": [1]}, [1, 10], [2, 20]),
    ],
)
def test_history_takes_each_layout_and_starts_afresh_at_each_run(tmp_path, history, first, third):
    rig = observer(tmp_path, len(first), A, B, history=history)
    for _ in range(2):
        seen = three_ticks(rig)
        assert (seen[0], seen[2]) == (first, third)
        rig.runner.reset()


@pytest.mark.parametrize(
    ("history", "layouts", "expected"),
    [
        ({"length": 2, "layout": "joint_major"}, [None] * 3, [1, 2, 3, 4, 10, 20, 30, 40, -1, -2]),
        ({"lags": [0, 1], "layout": "joint_major"}, [None] * 3, [2, 1, 4, 3, 20, 10, 40, 30, -2, -1]),
        ({"length": 2}, [None, "joint_major", None], [1, 3, 2, 4, 10, 20, 30, 40, -1, -2]),
        (
            {"length": 2, "layout": "frame_major"},
            ["joint_major", None, None],
            [1, 2, 3, 4, 10, 30, -1, 20, 40, -2],
        ),
        ({"length": 2}, ["frame_major", "frame_major", None], [1, 3, 10, 30, 2, 4, 20, 40, -1, -2]),
    ],
)
def test_each_values_past_may_be_adjacent_and_terms_may_mix_layouts(tmp_path, history, layouts, expected):
    picked = ("joint_pos", ["a", "b"]), ("joint_vel", ["a", "b"]), ("joint_pos", ["c"])
    terms = [
        {"term": term, "params": {"joints": joints}, "layout": layout}
        for (term, joints), layout in zip(picked, layouts, strict=True)
    ]
    rig = observer(tmp_path, 10, *terms, history=history)
    rig.joints([1, 3, -1], [10, 30, 0])
    rig.observe()
    rig.joints([2, 4, -2], [20, 40, 0])
    assert rig.observe() == expected
    assert rig.runner.builder.names[expected.index(30)] == "joint_vel[b] t−1"


def test_a_term_may_have_its_own_history_length(tmp_path):
    rig = observer(tmp_path, 4, {**A, "history": 3}, B)
    assert three_ticks(rig)[2] == [1, 2, 3, 30]
    assert rig.runner.builder.names == (
        "joint_pos[a] t−2",
        "joint_pos[a] t−1",
        "joint_pos[a]",
        "joint_vel[a]",
    )


@pytest.mark.parametrize(("scale_first", "expected"), [(False, [0.5, -1, 0.25]), (True, [1, -2, 0.25])])
def test_a_term_is_clipped_and_then_scaled_unless_told_otherwise(tmp_path, scale_first, expected):
    rig = observer(tmp_path, 3, {"term": "joint_vel", "scale": 0.5, "clip": [-2, 1]}, scale_first=scale_first)
    rig.joints([0, 0, 0], [8, -8, 0.5])
    assert rig.observe() == expected


def test_154_values_for_160_inputs_are_refused_with_each_terms_width(tmp_path):
    terms = {"term": "joint_pos", "history": 50}, "base_orientation"
    with pytest.raises(InputError, match=r"builds 154 values.*takes 160.*joint_pos 3×50, base_orientation 4"):
        observer(tmp_path, 160, *terms)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("joint_pso", "Did you mean 'joint_pos'"),
        ({"term": "joint_pos", "scale": [1, 2]}, "has 2 values, and joint_pos has 3"),
        ({"term": "joint_pos", "params": {"joint": ["a"]}}, "Did you mean 'joints'"),
        ({"term": "joint_pos", "params": {"joints": ["z"]}}, "'z' is not among"),
        ({"term": "joint_pos", "clip": [1, -1]}, "low end"),
        ("goal", "lack a `goal`"),
        ("gait_phase", "params.period: is required"),
        ("joint_pos_normalized", "finite `lower`"),
        ({"term": "goal_rotation", "params": {"frame": "tip"}}, "of the type pose"),
        ({"term": "array", "params": {"topic": "scan"}}, "not under policy.arrays"),
        ({"term": "stage_output", "params": {"stage": "x"}}, "not a stage that runs before"),
        (
            {"term": "motion_anchor_position", "params": {"stage": "x", "frame": "tip", "body": 0}},
            "not a stage that runs before",
        ),
    ],
)
def test_a_wrong_term_is_refused_and_never_skipped(tmp_path, term, message):
    with pytest.raises(InputError, match=message):
        observer(tmp_path, 3, term)


def test_joint_states_that_are_shuffled_padded_or_split_give_the_same_observation(tmp_path):
    rig = observer(tmp_path, 6, "joint_pos_rel", "joint_vel")
    expected = approx([0.9, 1.8, 2.7, 4, 5, 6])
    for messages in (["abc"], ["cab"], ["xbyac"], ["c", "ba"]):
        rig.joints([0, 0, 0.3])
        for names in messages:
            values = [{"a": 1, "b": 2, "c": 3}.get(name, 99) for name in names]
            rig.joints(values, np.add(values, 3), names)
        assert rig.observe() == expected


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_bad_number_is_accepted_where_unused_and_spoils_the_request_where_used(tmp_path, bad):
    rig = observer(tmp_path, 3, {"term": "joint_vel", "clip": 5})
    rig.joints([0, 0, 0], effort=[bad] * 3)
    rig.imu(gyro=[bad] * 3)
    assert np.isfinite(rig.act()).all()
    rig.joints([0, 0, 0], [0, bad, 0], effort=NONE)
    assert np.isnan(rig.act()[POSITION]).all()


def test_gravity_of_a_base_rolled_30_degrees(tmp_path):
    rig = observer(tmp_path, 3, "projected_gravity")
    rig.imu(ROLLED_30)
    assert rig.observe() == approx([0, -0.5, -0.866], abs=1e-4)


def test_the_gyro_is_already_in_the_base_frame(tmp_path):
    rig = observer(tmp_path, 6, "base_ang_vel", "world_ang_vel")
    rig.imu((HALF, 0, 0, HALF), (1, 0, 0))
    assert rig.observe() == approx([1, 0, 0, 0, 1, 0], abs=1e-6)


def test_a_world_velocity_is_turned_into_the_base_frame(tmp_path):
    rig = observer(tmp_path, 4, "base_lin_vel", "base_height", robot={"odometry": {"twist_frame": "world"}})
    rig.odometry((0, 0, 0, 1), (1, 0, 0), (5, 6, 0.25))
    assert rig.observe() == approx([-1, 0, 0, 0.25])


def test_a_point_off_the_axis_moves_with_the_spin(tmp_path):
    rig = observer(tmp_path, 3, {"term": "base_lin_vel", "params": {"offset": [0.5, 0, 0]}})
    rig.imu(gyro=(0, 0, 2))
    assert rig.observe() == [0, 1, 0]


def test_a_turned_imu_gives_base_frame_values(tmp_path):
    rig = observer(
        tmp_path,
        9,
        "base_ang_vel",
        "projected_gravity",
        "base_lin_acc",
        robot={"imu": {"rpy": [math.pi, 0, 0]}},
    )
    rig.imu((0, 1, 0, 0), (1, 2, 3), (0, 0, -9.81))  # upside down on a level base
    assert rig.observe() == approx([1, -2, -3, 0, 0, -1, 0, 0, 9.81], abs=1e-6)


def test_an_imu_on_the_torso_gives_the_pelvis_values(tmp_path):
    rig = observer(tmp_path, 7, "base_ang_vel", "base_orientation", robot={"imu": {"frame": "torso"}})
    rig.joints([math.pi / 2, 0, 0], [2, 0, 0])
    rig.imu((HALF, 0, 0, HALF), (1, 0, 2))
    assert rig.observe() == approx([0, 1, 0, 1, 0, 0, 0], abs=1e-6)


def test_a_policy_trained_on_a_torso_imu_gets_its_values(tmp_path):
    terms = ({"term": name, "params": {"frame": "torso"}} for name in ("base_ang_vel", "projected_gravity"))
    rig = observer(tmp_path, 6, *terms)
    rig.joints([math.pi / 2, 0, 0], [2, 0, 0])
    rig.imu(ROLLED_30, (0, 1, 0))
    assert rig.observe() == approx([1, 0, 2, -0.5, 0, -0.866], abs=1e-4)


def test_an_encoder_that_wraps_gives_no_jump_and_no_full_turn(tmp_path):
    linear(tmp_path / "policy.onnx", np.zeros((6, 3)), 0.1)
    action = {"type": "position_increment", "increment_from": "measured"}
    rig = Rig(deployment_of(tmp_path, observations=["joint_pos", "joint_vel"], action=action))
    for angle in (2, 3.1, 3.2 - math.tau):
        rig.joints([0, 0, angle], [0, 0, 5])
    assert rig.observe()[2::3] == approx([3.2, 5])
    assert rig.runner.request[POSITION, 2] == approx(3.3)


def test_positions_are_normalized_to_their_range(tmp_path):
    rig = observer(tmp_path, 2, {"term": "joint_pos_normalized", "params": {"joints": ["b", "a"]}})
    rig.joints([1.5, 0, 0])
    assert rig.observe() == [-0.5, 0.5]


def test_a_gait_clock_counts_steps_and_can_rest(tmp_path):
    params = {"period": 0.08, "offsets": [0, 0.5], "order": "cos_sin", "still_below": 0.1}
    timer = {"term": "progress", "params": {"duration": 0.04}}
    rig = observer(tmp_path, 5, {"term": "gait_phase", "params": params}, timer, goal="velocity")
    assert rig.observe([1, 0, 0]) == approx([1, -1, 0, 0, 0], abs=1e-6)
    assert rig.observe([1, 0, 0]) == approx([0, 0, 1, -1, 0.5], abs=1e-6)
    assert rig.observe([0.05, 0, 0]) == [0, 0, 0, 0, 1]
    assert rig.observe([1, 0, 0]) == approx([0, 0, -1, 1, 1], abs=1e-6)


def standing_clock(**params):
    """Return the cosine and sine terms of two legs that turn a quarter of a cycle at each step."""
    params |= {"period": 0.08, "offsets": [0, 0.5], "still_below": 0.01}
    params |= {"still_test": "speed_and_yaw", "still_phase": 0.5}
    return [{"term": "gait_phase", "params": {"order": order, **params}} for order in ("cos", "sin")]


@pytest.mark.parametrize(
    ("params", "quarters"),
    [({}, [0, 1, None, 3, 4]), ({"restart": True, "start": 0.02}, [1, 2, None, 0, 1])],
)
def test_a_gait_clock_stands_at_a_phase_and_then_runs_on_or_restarts(tmp_path, params, quarters):
    rig = observer(tmp_path, 4, *standing_clock(**params), goal="velocity")
    # The third goal is 0.0113 long, but its speed and its yaw rate are each under 0.01.
    goals = [[1, 0, 0], [0, 0, -1], [0.008, 0, 0.008], [0.008, 0.008, 0], [1, 0, 0]]
    at_quarter = [[1, -1, 0, 0], [0, 0, 1, -1], [-1, 1, 0, 0], [0, 0, -1, 1]]
    for _ in range(2):
        for goal, quarter in zip(goals, quarters, strict=True):
            expected = [-1, -1, 0, 0] if quarter is None else at_quarter[quarter % 4]
            assert rig.observe(goal) == approx(expected, abs=1e-6)
        rig.runner.reset()


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"quaternion": "xyzw"}, [1, 2, 3, 0.1, 0.7, 0.5, -0.5]),
        ({"quaternion": "xyzw", "positive_w": True}, [1, 2, 3, -0.1, -0.7, -0.5, 0.5]),
        ({"values": [2, 3]}, [3, -0.5]),
        ({"quaternion": "xyzw", "values": [3, 6]}, [0.1, -0.5]),
    ],
)
def test_a_goal_is_shown_in_trainings_order_whole_or_in_part(tmp_path, params, expected):
    rig = observer(tmp_path, len(expected), {"term": "goal", "params": params}, goal="pose")
    assert rig.observe([1, 2, 3, -0.5, 0.1, 0.7, 0.5]) == approx(expected)


def test_the_bases_quaternion_is_shown_in_trainings_order(tmp_path):
    rig = observer(tmp_path, 4, {"term": "base_orientation", "params": {"quaternion": "xyzw"}})
    rig.runner.inputs.state.orientation[:] = [-0.5, 0.1, 0.7, 0.5]
    assert rig.observe() == approx([-0.1, -0.7, -0.5, 0.5])


@pytest.mark.parametrize(
    ("term", "params", "message"),
    [
        ("goal", {"quaternion": "xyzw"}, "params.quaternion: needs a policy.goal of the type pose"),
        ("goal", {"values": [3]}, "has the index 3, and policy.goal has 3 values"),
        ("goal", {"values": []}, "at least one index"),
        ("gait_phase", {"period": 1, "restart": True}, "still_below: must be above 0"),
    ],
)
def test_params_that_cannot_apply_to_a_velocity_goal_are_refused(tmp_path, term, params, message):
    with pytest.raises(InputError, match=message):
        observer(tmp_path, 3, {"term": term, "params": params}, goal="velocity")


@pytest.mark.parametrize(
    ("term", "params", "expected"),
    [
        ("frame_orientation", {"quaternion": "xyzw"}, [0, 0, HALF, HALF]),
        ("frame_position", {"offset": [0.5, 0, 0]}, [0, 1.5, 0.5]),
        ("frame_position", {"axes": [0, 0, math.pi / 2]}, [1, 0, 0.5]),
        ("frame_orientation", {}, [HALF, 0, 0, HALF]),
        ("frame_lin_vel", {"offset": [0.5, 0, 0]}, [-3, 0, -1.5]),
        ("frame_ang_vel", {}, [-1, 0, 2]),
        ("goal_offset", {}, [1, 1, 2.5]),
        ("goal_rotation", {}, [0, 0, math.pi / 2]),
        ("goal_rotation", {"rpy": [0, 0, -math.pi / 4]}, [0, 0, 3 * math.pi / 4]),
    ],
)
def test_end_effector_terms_of_an_arm_turned_a_quarter(tmp_path, term, params, expected):
    rig = observer(tmp_path, len(expected), {"term": term, "params": {"frame": "tip", **params}}, goal="pose")
    rig.joints([math.pi / 2, 0, 0], [2, 1, 0])
    assert rig.observe([1, 2, 3, 0, 0, 0, -1]) == approx(expected, abs=1e-6)


def test_a_pose_goal_can_be_shown_with_a_positive_w(tmp_path):
    rig = observer(tmp_path, 7, {"term": "goal", "params": {"positive_w": True}}, goal="pose")
    assert rig.observe([1, 2, 3, -0.5, 0.5, 0.5, -0.5]) == [1, 2, 3, 0.5, -0.5, -0.5, 0.5]


def test_an_observation_outside_its_range_is_pointed_out(tmp_path):
    rig = observer(tmp_path, 3, "joint_vel", observation_range={"min": [-1] * 3, "max": [1] * 3})
    for velocity, outside in (([1, -1, 0], -1), ([0, 0, 1.5], 2)):
        rig.joints([0, 0, 0], velocity)
        rig.observe()
        assert rig.runner.outside == outside

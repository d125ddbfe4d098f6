"""The goals that are suggested for a gate's missing runs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.chunk_policies import ramp

from sim2real_ros.deployment.gate_settings import GateSettings
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.gates.coverage import coverage, goal_range
from sim2real_ros.gates.job import Job
from sim2real_ros.gates.suggestions import runs_to_cover, suggest_goals
from sim2real_ros.policy.contract import GoalSettings
from sim2real_ros.policy.goal import goal_problem
from sim2real_ros.safety.authority import Mode

TENTHS = st.integers(-20, 20).map(lambda tenths: tenths / 10)


def axes_of(goal, goals=(), span=0.5):
    runs = [{"goal_low": each[:3], "goal_high": each[:3]} for each in goals]
    return coverage(goal_range(goal), runs, span)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    kind=st.sampled_from(["velocity", "point", "pose", "array"]),
    bounds=st.lists(st.tuples(TENTHS, TENTHS).map(sorted), min_size=3, max_size=3),
    span=st.sampled_from([0, 0.5, 0.9, 1]),
    runs=st.integers(1, 6),
    modest=st.booleans(),
)
def test_taking_the_first_suggestion_each_time_covers_the_range_in_the_runs_promised(
    kind, bounds, span, runs, modest
):
    low, high = zip(*bounds, strict=True)
    goal = GoalSettings(kind, min=low, max=high, rpy=(0, 1, 0) if kind == "pose" else None)
    promised = max(runs, runs_to_cover(goal, axes_of(goal, span=span)))
    taken = []
    for done in range(promised):
        taken += suggest_goals(goal, axes_of(goal, taken, span), promised - done, done, modest)[:1]
    assert [goal_problem(goal, each) for each in taken] == [""] * promised
    assert all(axis["covered"] for axis in axes_of(goal, taken, span))


def test_a_walker_is_asked_for_one_end_at_a_time_and_turns_while_it_walks():
    goal = GoalSettings("velocity", min=(-1, -0.4, -2), max=(2, 0.4, 2))
    assert suggest_goals(goal, axes_of(goal), 6, seed=0) == [
        [1.1, 0, 0],
        [0.66, 0, 1.1],
        [0.66, 0, -1.1],
        [0.66, 0.22, 0],
        [0.66, -0.22, 0],
        [-0.55, 0, 0],
    ]


def test_the_goals_of_a_box_span_four_fifths_of_it():
    goal = GoalSettings("point", min=(0, 0, 0), max=(1, 2, 0))
    goals = np.array(suggest_goals(goal, axes_of(goal), 5, seed=3))
    assert (goals.min(axis=0).tolist(), goals.max(axis=0).tolist()) == ([0.1, 0.2, 0], [0.9, 1.8, 0])


@pytest.mark.parametrize(
    ("goal", "suggested"),
    [
        (None, []),
        (GoalSettings("point"), []),
        (GoalSettings("pose", min=(0, 0, 0), max=(1, 1, 1)), []),
        (GoalSettings("point", initial=(1, 2, 3)), [[1, 2, 3]]),
        (GoalSettings("velocity"), [[0.44, 0, 0]]),
    ],
)
def test_with_no_known_range_nothing_is_guessed_but_a_modest_walk(goal, suggested):
    assert suggest_goals(goal, axes_of(goal), 1, seed=0) == suggested


def test_a_run_is_long_enough_for_its_gate_and_for_its_policy_to_finish():
    arm = load_deployment(ARM)
    job = Job.of(arm)
    assert [job.run_seconds(arm.settings.gates, mode) for mode in Mode] == [2.25, 5, 5]
    assert job.run_seconds(GateSettings(run_seconds=30), Mode.TETHERED) == 30
    assert Job.of(arm, seconds=1).run_seconds(arm.settings.gates, Mode.TETHERED) == 2.25
    assert job.criteria[Mode.TETHERED]["min_travel"] == [0.05] * 6


@pytest.mark.parametrize(("background", "seconds"), [(False, 2.75), (True, 2.95)])
def test_a_run_is_longer_by_the_wait_for_its_first_action(tmp_path, background, seconds):
    """The gate counts 2 s and 0.25 s are spare. In the background, the first chunk may take 10 steps of 0.02 s."""
    job = Job.of(ramp(tmp_path, start_delay=0.5, chunk={"background": background}))
    assert job.run_seconds(load_deployment(ARM).settings.gates, Mode.SHADOW) == pytest.approx(seconds)

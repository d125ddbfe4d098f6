"""A goal outside its bounds: what is said of it, and what the log keeps."""

import numpy as np
import pytest

from sim2real_ros.cli import main
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.policy.contract import GoalSettings
from sim2real_ros.policy.goal import GoalKeeper, goal_problem
from sim2real_ros.record.goals import asked_goals
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep

BOX = {"min": (0.3, -0.3, 0.15), "max": (0.55, 0.3, 0.5)}


@pytest.mark.parametrize(
    ("settings", "goal", "ending"),
    [
        (GoalSettings("point", **BOX), (0.8, 0, 0.3), "x is 0.8, and must be from 0.3 to 0.55."),
        (GoalSettings("point", **BOX), (0.4, -1, 0), "to 0.3; z is 0, and must be from 0.15 to 0.5."),
        (GoalSettings("point", **BOX), (0.55001, 0, 0.3), "x is 0.55001, and must be from 0.3 to 0.55."),
        (
            GoalSettings("velocity", max=(1, 1, 1)),
            (-9, 0, 2),
            "the yaw rate is 2, and must be from -inf to 1.",
        ),
        (GoalSettings("array", 4, min=(0,) * 4), (9, 0, 0, -1), "value 4 is -1, and must be from 0 to inf."),
        (GoalSettings("pose", **BOX), (0.4, 0, 0.3, 0, 0, 0, 0), "a unit quaternion: w, x, y, z."),
    ],
)
def test_a_refusal_names_the_value_and_its_bounds(settings, goal, ending):
    assert goal_problem(settings, goal).endswith(ending)


def test_a_goal_on_its_bound_is_inside_even_as_a_float32():
    settings = GoalSettings("point", **BOX)
    goal = np.float32([0.55, -0.3, 0.5]).tolist()
    keeper = GoalKeeper(settings)
    keeper.hear(goal, 0.0)
    assert goal[0] > 0.55
    assert (goal_problem(settings, goal), keeper.warning(), keeper.current(0.0)[0]) == ("", "", 0.55)


def test_the_warning_outlasts_its_goal_until_the_next_goal_or_run():
    keeper = GoalKeeper(GoalSettings("point", **BOX))
    for forget in (lambda: keeper.hear((0.4, 0, 0.3), 9.0), lambda: keeper.begin_run(9.0)):
        keeper.hear((0.8, 0, 0.3), 0.0)
        keeper.begin_run(0.1)
        assert keeper.current(9.0) is None
        assert keeper.warning().endswith("It was bounded to 0.55,0,0.3.")
        forget()
        assert keeper.warning() == ""


def test_an_initial_goal_outside_the_bounds_is_named_too():
    keeper = GoalKeeper(GoalSettings("point", initial=(0.8, 0, 0.3), **BOX))
    keeper.begin_run(0.0)
    assert "x is 0.8" in keeper.warning()


def test_the_log_gives_back_what_was_asked_at_each_cycle_and_its_report_says_so(tmp_path):
    loop = Lockstep(load_deployment(ARM), logged=True)
    loop.goal = inside = (0.4, 0.0, 0.3)
    loop.start(Mode.POWERED, tmp_path / "run.mcap")
    asked = [inside]
    for loop.goal in [(0.8, 0, 0.3)] * 3 + [inside] + [(0.6 + n / 100, 0, 0.3) for n in range(8)]:
        cycle = loop.policy.runner.cycle
        while loop.policy.runner.cycle == cycle:
            loop.tick()
        asked.append(loop.goal)
    loop.finish()
    log = read_run(tmp_path / "run.mcap")
    assert np.array_equal(asked_goals(log, log.policy), asked)
    assert np.array_equal(asked_goals(log, log.policy.rows(slice(2, 6))), asked[2:6])
    assert log.policy["goal"][:, 0].tolist() == [0.4, *[0.55] * 3, 0.4, *[0.55] * 8]
    assert [event["cycle"] for event in log.events_of("goal_bounded")] == [1, *range(5, 13)]
    assert replay(log, loop.deployment).identical
    main(["report", str(log.path)])
    page = (tmp_path / "run.html").read_text()
    assert "In 11 of 13 cycles" in page and "x is 0.8" in page and "4 more are in the log" in page


def test_a_study_warns_before_it_starts(tmp_path, capsys):
    assert main(["randomize", "example:arm", "--goal", "0.8,0,0.3", "--home", str(tmp_path)]) == 0
    assert "0.55,0,0.3 was used" in capsys.readouterr().err


def test_a_run_s_cleared_goals_bound_a_goal_that_came_before_it_and_end_with_it():
    keeper = GoalKeeper(GoalSettings("point", **BOX))
    keeper.hear((0.5, 0.2, 0.9), 0.0)
    keeper.begin_run(0.1, ((0.3, -0.1, 0.15), (0.4, 0.3, 0.6)))
    assert keeper.current(0.1).tolist() == [0.4, 0.2, 0.5]
    keeper.hear((0.5, 0.2, 0.3), 0.2)
    assert keeper.warning() == (
        "The goal 0.5,0.2,0.3 is outside what the policy is cleared for: x is 0.5, and must be from 0.3 to 0.4. "
        "A tethered run that passes at this goal would clear it. It was bounded to 0.4,0.2,0.3."
    )
    keeper.end_run()
    keeper.begin_run(0.3)
    assert (keeper.current(0.3).tolist(), keeper.warning()) == ([0.5, 0.2, 0.3], "")


def test_a_repeated_goal_stays_fresh_and_takes_the_bounds_of_each_run():
    keeper = GoalKeeper(GoalSettings("velocity", max=(1, 1, 1), timeout=1.0))
    goal = np.array([0.8, 0, 0])
    keeper.hear(goal, 0.0)
    keeper.hear(goal, 5.0)
    assert keeper.current(5.5).tolist() == [0.8, 0, 0]
    keeper.begin_run(9.0, cleared=((0, 0, 0), (0.5, 0, 0)))
    for now in (9.0, 9.1):
        keeper.hear(goal, now)
        assert (keeper.current(now).tolist(), keeper.asked) == ([0.5, 0, 0], (0.8, 0, 0))
    keeper.end_run()
    keeper.hear(goal, 9.2)
    assert (keeper.current(9.2).tolist(), keeper.asked) == ([0.8, 0, 0], None)


def test_a_goal_that_comes_again_after_a_refusal_ends_the_refusal():
    keeper = GoalKeeper(GoalSettings("velocity"))
    keeper.hear((0.8, 0, 0), 0.0)
    keeper.refuse("Its frame is unknown.")
    keeper.hear((0.8, 0, 0), 0.1)
    assert (keeper.current(0.1).tolist(), keeper.refusal) == ([0.8, 0, 0], "")

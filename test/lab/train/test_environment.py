"""The twin and the supervisor behind Gymnasium's interface."""

import numpy as np
import pytest

pytest.importorskip("gymnasium")

import gymnasium
from gymnasium.utils.env_checker import check_env
from support.studies import arm_rig

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import example_path
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.randomize.randomization import ParameterRange, Randomization
from sim2real_ros.lab.train.derived import as_text, source_data
from sim2real_ros.lab.train.environment import TRIP_PENALTY, TwinEnv
from sim2real_ros.lab.trials.cases import Case


@pytest.mark.filterwarnings("ignore:.*(Box|box)")
@pytest.mark.filterwarnings("ignore:.*Twin-v1 is out of date")
@pytest.mark.parametrize(("control", "version"), [("policy", 1), ("residual", 1), ("residual", 2)])
def test_it_passes_gymnasiums_own_checker(control, version):
    name = f"sim2real_ros.lab.train.environment:Sim2Real/Twin-v{version}"
    with gymnasium.make(name, deployment="example:arm", control=control, seconds=1.0) as env:
        check_env(env.unwrapped, skip_render_check=True)
        assert env.action_space.shape == (6,)
        assert env.observation_space.shape == (9 + 18 * (control == "residual"),)


@pytest.mark.parametrize("control", ["policy", "residual"])
def test_the_policys_own_action_or_no_residual_repeats_a_stress_run(control):
    rig = arm_rig(2.0)
    env = TwinEnv("example:arm", rig.study.randomization, control, seconds=2.0)
    steps = 0
    over = False
    _, info = env.reset(options={"case": 3})
    while not over:
        _, _, tripped, over, info = env.step(info["policy_action"] * (control == "policy"))
        steps += 1
        assert not tripped
    assert steps == pytest.approx(100, abs=1)
    assert info["task_error"] == pytest.approx(rig.run(Case(3)).error, abs=1e-5)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(np.zeros(6))


@pytest.mark.parametrize("control", ["policy", "residual"])
def test_the_supervisor_ends_an_episode_on_an_action_that_is_not_finite(control):
    env = TwinEnv("example:arm", control=control)
    env.reset(seed=0)
    with pytest.raises(InputError, match="shape"):
        env.step(np.zeros(5))
    observation, reward, tripped, truncated, info = env.step(np.full(6, np.nan))
    assert (reward, tripped, truncated) == (-TRIP_PENALTY, True, False)
    assert info["faults"]
    assert np.isfinite(observation).all()


def test_thrashing_is_clamped_and_costs_more_than_holding_still():
    rewards = {}
    limited = {}
    for size in (0.0, 2.5):
        env = TwinEnv("example:arm", goal=(0.4, 0.2, 0.4))
        env.reset(options={"case": 0})
        steps = [env.step(np.full(6, size * (-1) ** step)) for step in range(4)]
        rewards[size], limited[size] = sum(s[1] for s in steps), any(s[4]["limits"].any() for s in steps)
    assert rewards[2.5] < rewards[0.0]
    assert limited[2.5]


def test_far_from_its_goal_a_step_earns_less_than_nothing_only_in_version_1():
    rewards = {}
    for positive in (False, True):
        env = TwinEnv("example:arm", goal=(0.3, -0.3, 0.15), effort_penalty=100.0, positive_reward=positive)
        env.reset(options={"case": 0})
        steps = [env.step(np.zeros(6)) for _ in range(20)]
        rewards[positive] = np.array([step[1] for step in steps])
    earned = 1 / (1 + np.array([step[4]["task_error"] for step in steps]) / 0.01)
    penalties = earned - rewards[False]
    assert rewards[False].sum() < 0 < rewards[True].min()
    assert rewards[True] == pytest.approx(earned / (1 + penalties))


def test_a_fall_that_trips_nothing_ends_the_episode_with_the_penalty(tmp_path):
    data = source_data(load_deployment(example_path("example:quadruped")))
    data["safety"]["tilt"] = 3.0
    (tmp_path / "lax.yaml").write_text(as_text(data, "It may lie on its side."))
    deployment = load_deployment(tmp_path / "lax.yaml")
    push = {f"push.{deployment.robot.base}": ParameterRange(300.0, 300.0)}
    env = TwinEnv(deployment, Randomization(1, push), "residual", seconds=10.0, positive_reward=True)
    env.reset(options={"case": 0})
    terminated = False
    while not terminated:
        _, reward, terminated, _, info = env.step(np.zeros(env.action_space.shape))
    assert (reward, info["faults"]) == (-TRIP_PENALTY, ["The robot fell."])
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(np.zeros(env.action_space.shape))


def test_an_episode_takes_its_own_mode_and_a_new_goal():
    env = TwinEnv("example:arm", goal=(0.4, 0.2, 0.4))
    with pytest.raises(InputError, match="tethered or powered, not 'shadow'"):
        env.reset(options={"mode": "shadow"})
    _, info = env.reset(options={"case": 0, "mode": "tethered"})
    with pytest.raises(InputError, match="The goal has 2 values"):
        env.set_goal((0.4, 0.2))
    env.set_goal((0.4, -0.3, 0.4))
    info_after = env.step(info["policy_action"])[4]
    assert info_after["task_error"] > info["task_error"] + 0.005

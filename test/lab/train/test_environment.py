"""The twin and the supervisor behind Gymnasium's interface."""

import numpy as np
import pytest

pytest.importorskip("gymnasium")

import gymnasium
from gymnasium.utils.env_checker import check_env
from support.studies import arm_rig

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.train.environment import TRIP_PENALTY, TwinEnv
from sim2real_ros.lab.trials.cases import Case


@pytest.mark.filterwarnings("ignore:.*(Box|box)")
@pytest.mark.parametrize("control", ["policy", "residual"])
def test_it_passes_gymnasiums_own_checker(control):
    name = "sim2real_ros.lab.train.environment:Sim2Real/Twin-v1"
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

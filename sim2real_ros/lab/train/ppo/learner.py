"""Stable-Baselines3's PPO on a residual, and the ONNX model of its deterministic policy."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv

from sim2real_ros.lab.train.onnx_graph import INPUT, OnnxGraph
from sim2real_ros.lab.train.regressor import HIDDEN, INPUT_LIMIT
from sim2real_ros.robot.quantities import Array

ENVIRONMENTS = 16  # stepped in turn, so that one pass of the network serves them all
ROLLOUT = 128  # steps of each environment between updates
HORIZON = 0.8  # s over which a reward's weight falls to 1/e
GAE_LAMBDA = 0.93
EPOCHS = 5
BATCH = 256
FIRST_RATE = 1e-3  # it falls to zero over the budget
EXPLORATION = 0.4  # the first standard deviation of the action, as a share of the residual's limit
_OUTPUT = "residual"
_LEAST_SPREAD = 1e-3  # of an observation
_IGNORED = 1e12  # the spread of an observation that never varied: nothing would train its weights


class _Standardize(BaseFeaturesExtractor):
    """The networks' first layer. Its scales are fixed before training, so a checkpoint is its weights alone."""

    def __init__(self, space: gymnasium.spaces.Box, mean: Array, spread: Array) -> None:
        super().__init__(space, len(mean))
        self._mean = torch.tensor(mean, dtype=torch.float32)
        self._spread = torch.tensor(spread, dtype=torch.float32)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return torch.clamp((observations - self._mean) / self._spread, -INPUT_LIMIT, INPUT_LIMIT)


@contextlib.contextmanager
def own_random_state() -> Iterator[None]:
    """Run on one thread, which makes a seed repeatable, and then restore the generators that PPO seeds."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng([]):
            yield
    finally:
        torch.set_num_threads(threads)
        np.random.set_state(numpy_state)
        random.setstate(python_state)


class Learner:
    """A Gaussian policy whose mean starts at zero, so that training starts from the base."""

    def __init__(
        self, new_environment: Callable[[], gymnasium.Env[Any, Any]], limit: Array, period: float, seed: int
    ) -> None:
        """`limit` is the residual that an action of 1 stands for, and `period` the policy's, in s."""
        self._limit = limit
        self._rate = FIRST_RATE
        discount = float(np.exp(-period / HORIZON))
        vector = DummyVecEnv([lambda: _with_unit_return(new_environment(), discount)] * ENVIRONMENTS)
        seen = _explore(vector, seed)
        self._mean = seen.mean(axis=0)
        self._spread = np.maximum(seen.std(axis=0), _LEAST_SPREAD)
        self._spread[np.ptp(seen, axis=0) == 0] = _IGNORED
        self._model = PPO(
            "MlpPolicy",
            vector,
            learning_rate=lambda _: self._rate,
            n_steps=ROLLOUT,
            batch_size=BATCH,
            n_epochs=EPOCHS,
            gamma=discount,
            gae_lambda=GAE_LAMBDA,
            policy_kwargs={
                "net_arch": list(HIDDEN),
                "activation_fn": torch.nn.Tanh,
                "log_std_init": float(np.log(EXPLORATION)),
                "features_extractor_class": _Standardize,
                "features_extractor_kwargs": {"mean": self._mean, "spread": self._spread},
            },
            seed=seed,
            device="cpu",
        )
        self._model.set_logger(Logger(None, []))  # its own would make a folder
        for weights in self._model.policy.action_net.parameters():
            torch.nn.init.zeros_(weights)

    @property
    def timesteps(self) -> int:
        """Return the number of policy steps that it has learned from."""
        return self._model.num_timesteps

    def update(self, share_used: float) -> None:
        """Collect one rollout and learn from it, at the rate for this share of the budget."""
        self._rate = FIRST_RATE * (1 - share_used)
        self._model.learn(ENVIRONMENTS * ROLLOUT, reset_num_timesteps=False)

    def weights(self) -> dict[str, torch.Tensor]:
        """Return a copy of the present weights, for `restore`."""
        return {name: values.clone() for name, values in self._model.policy.state_dict().items()}

    def restore(self, weights: dict[str, torch.Tensor]) -> None:
        """Go back to earlier weights."""
        self._model.policy.load_state_dict(weights)

    def act(self, observations: Array) -> Array:
        """Return the deterministic residual for each row of `observations`, by the library's own code."""
        actions, _ = self._model.predict(observations.astype(np.float32), deterministic=True)
        return actions * self._limit

    def onnx(self) -> bytes:
        """Return `act` as an ONNX model."""
        policy = self._model.policy
        graph = OnnxGraph()
        centred = graph.node("Sub", INPUT, self._mean)
        standard = graph.node("Div", centred, self._spread)
        values = graph.node("Clip", standard, -INPUT_LIMIT, INPUT_LIMIT)
        for layer in (*policy.mlp_extractor.policy_net, policy.action_net):
            if isinstance(layer, torch.nn.Linear):
                values = graph.node(
                    "Gemm", values, layer.weight.detach().numpy().T, layer.bias.detach().numpy()
                )
            else:
                assert isinstance(layer, torch.nn.Tanh)
                values = graph.node("Tanh", values)
        action = graph.node("Clip", values, -1.0, 1.0)
        graph.node("Mul", action, self._limit, name=_OUTPUT)
        return graph.model(len(self._mean), _OUTPUT, len(self._limit))


def zero_model(inputs: int, joints: int) -> bytes:
    """Return an ONNX model of a residual that is always zero."""
    graph = OnnxGraph()
    graph.node("MatMul", INPUT, np.zeros((inputs, joints)), name=_OUTPUT)
    return graph.model(inputs, _OUTPUT, joints)


def _with_unit_return(environment: gymnasium.Env[Any, Any], discount: float) -> gymnasium.Env[Any, Any]:
    """Return the environment with its rewards scaled, so that the critic's values lie under 1."""
    return gymnasium.wrappers.TransformReward(environment, lambda reward: (1 - discount) * float(reward))


def _explore(vector: DummyVecEnv, seed: int) -> Array:
    """Return the observations of two rollouts of the base under the first exploration noise."""
    noise = np.random.default_rng(seed)
    assert vector.action_space.shape is not None
    shape = (vector.num_envs, *vector.action_space.shape)
    rows = [vector.reset()]
    for _ in range(2 * ROLLOUT):
        actions = np.clip(noise.normal(0, EXPLORATION, shape), -1, 1)
        rows.append(vector.step(actions)[0])
    return np.concatenate(np.array(rows, dtype=float))

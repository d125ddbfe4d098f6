"""Reference samples of a trained residual. Their latents and outputs are the trainer's, not the ONNX files'."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from sim2real_ros.lab.train.recipe import STAGE
from sim2real_ros.lab.trials.cases import Case, CaseRunner
from sim2real_ros.policy.residual import ComposedRunner
from sim2real_ros.policy.samples import MIN_ROWS, VERSION
from sim2real_ros.robot.quantities import Array

STEPS = 40  # from each episode. With no robot to answer it, a played-back encoder drifts in a longer one.
_ENOUGH_ROWS = 6 * MIN_ROWS


def reference_samples(
    case_runner: CaseRunner,
    observed: Callable[[Array, Array | None], Array],
    act: Callable[[Array], Array],
    seeds: Iterable[int],
) -> str:
    """Run episodes, and return their first steps as the text of a samples file.

    `observed` puts the trainer's latent into observations, and `act` gives its outputs. Both take batches.
    """
    deployment = case_runner.study.deployment
    rows: list[dict[str, Any]] = []
    for seed in seeds:
        loop = case_runner.episode(Case(seed))
        runner = loop.policy.runner
        cycle = -1
        steps = 0
        assert isinstance(runner, ComposedRunner) and runner.residual is not None
        encoder = runner.stage_networks.get(STAGE)
        residual = np.zeros(len(deployment.joints))
        while steps < STEPS and not loop.over:
            if runner.cycle > cycle:
                observation = np.zeros(runner.residual.observation.size)
                wanted = residual * 0
                if runner.inferred:
                    history = None if encoder is None else encoder.observation[None]
                    observation = observed(runner.residual.observation[None], history)[0]
                    wanted = act(observation[None])[0]
                    steps += 1
                    residual = runner.bounds.apply(wanted, residual)
                state = loop.state.layout.split(loop.state.values)
                inputs = runner.inputs
                values = {name: state[name] for name in sorted(runner.builder.needs)}
                if inputs.goal.size:
                    values["goal"] = inputs.goal if loop.goal is None else np.asarray(loop.goal)
                values |= {"observation": observation, "action": wanted}
                values["target"] = runner.request[runner.bounds.row] - inputs.last_residual + residual
                arrays = {topic: array.tolist() for topic, array in inputs.arrays.items()}
                lists = {name: array.tolist() for name, array in values.items()}
                rows.append({"reset": cycle < 0, **lists, "arrays": arrays})
                cycle = runner.cycle
            loop.tick()
        if len(rows) >= _ENOUGH_ROWS:
            break
    header = {"version": VERSION, "joints": deployment.joints, "period": deployment.setup.period}
    return "".join(json.dumps(row) + "\n" for row in (header, *rows))

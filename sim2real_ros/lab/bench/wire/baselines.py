"""Start the usual script, the same on a quicker executor, or the floor, each with the deployment's own network."""

from __future__ import annotations

import signal
from collections.abc import Callable

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.nodes.bringup.lifetime import signal_when_parent_dies
from sim2real_ros.policy.network import open_session
from sim2real_ros.robot.quantities import Array

SCRIPT = "script"
TUNED_SCRIPT = "tuned_script"
FLOOR = "floor"
BASELINES = (SCRIPT, TUNED_SCRIPT, FLOOR)


def topic_prefix(baseline: str) -> str:
    """Return what a baseline's topics begin with. Each has its own, so that it hears only its own turns."""
    return f"{baseline}/"


def run_baseline(baseline: str, deployment: Deployment) -> None:
    """Run this process as one of BASELINES, until a signal ends it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal_when_parent_dies(signal.SIGKILL)
    prefix = topic_prefix(baseline)
    infer = _inference(deployment)
    if baseline == FLOOR:
        from sim2real_ros.lab.bench.wire.floor import run_floor  # needs Cyclone DDS

        run_floor(deployment, prefix, infer)
    else:
        from sim2real_ros.nodes.simulation.usual_script import run_usual_script

        run_usual_script(deployment, prefix, infer, tuned=baseline == TUNED_SCRIPT)


def _inference(deployment: Deployment) -> Callable[[Array], Array]:
    """Return a function from an observation to one action for each joint, by `InferenceSession.run`.

    The observation is cut to fit the network's widest input, so the work is the policy's and the actions are not.
    """
    settings = deployment.settings
    network = deployment.new_runner(deployment.new_state()).network
    session = open_session(settings.policy.model, settings.runtime.inference, deployment.where)
    feed = network.feed
    outputs = network.outputs
    widest = max(feed.values(), key=lambda values: (values.dtype.kind == "f", values.size)).reshape(-1)
    action = np.zeros(len(deployment.joints))

    def infer(observation: Array) -> Array:
        widest[: observation.size] = observation[: widest.size]
        result = session.run(outputs, feed)[0].reshape(-1)
        action[: result.size] = result[: action.size]
        return action.clip(-1.0, 1.0)

    return infer

"""Policies that give chunks of actions for the three-joint robot, and runs of them in lockstep."""

import numpy as np

from sim2real_ros.record.reader import read_run
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from support.policies import deployment_of, linear

PERIOD = 0.02
START = np.array([0.1, 0.2, 0.3])


def chunked(folder, weights, bias=0.0, length=20, observations=("joint_pos",), action=None, **settings):
    """A background policy whose chunk is obs @ weights + bias, with the earliest action first."""
    linear(folder / "policy.onnx", weights, np.ravel(bias))
    chunk = {"length": length, "background": True, **settings.pop("chunk", {})}
    settings.setdefault("safety", {"blend_time": 0})
    action = {"offset": 0, "chunk": chunk, **(action or {})}
    if "ik" in action:
        del action["offset"]
    return deployment_of(folder, observations=list(observations), action=action, **settings)


def ramp(folder, slope=0.01, length=20, **settings):
    """Each chunk leads on from the measured position, by `slope` rad a step."""
    steps = np.repeat(slope * np.arange(1, length + 1), 3)
    return chunked(folder, np.tile(np.eye(3), length), steps, length, **settings)


def logged_run(deployment, seconds, each_tick=None, name="run.mcap", loop=None):
    """Run until the time is up or the supervisor stops. Return the loop, and the log."""
    loop = loop or Lockstep(deployment, logged=True)
    path = deployment.path.parent / name
    assert loop.start(Mode.POWERED, path)
    end = loop.now() + seconds
    while loop.armed and loop.now() < end:
        if each_tick is not None:
            each_tick(loop)
        loop.tick()
    loop.finish()
    return loop, read_run(path)

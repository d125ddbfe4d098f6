"""Logged runs of the watcher's robot, whose camera is a script: frame n is known, whatever the robot does."""

import contextlib

import numpy as np
import yaml

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.record.reader import read_run
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from support.policies import save_model
from support.watchers import write_watcher

SIZE = [32, 24]
COLOR = {"topic": "eye/color", "size": SIZE, "rate": 25, "health": False}
DEPTH = {**COLOR, "topic": "eye/depth", "type": "depth"}


def scene(camera, number):
    """Return a frame: a ramp with noise, whose mean rises by 2 levels, or 2 cm, with each number."""
    width, height = camera["size"]
    noise = np.random.default_rng(number).uniform(0, 4, (height, width, 3))
    levels = np.linspace(0, 20, width)[:, None] + [30, 20, 10] + 2 * (number % 100) + noise
    return (
        (levels[..., 0] / 100).astype(np.float32)
        if camera.get("type") == "depth"
        else levels.astype(np.uint8)
    )


def write_filmed(folder, cameras, chunk=1, background=False, unseen=(), **sections):
    """Write a deployment whose policy turns the post by the mean of its cameras, but for the `unseen`."""
    seen = [name for name in cameras if name not in unseen]
    path = write_watcher(folder, DEPTH, **sections)
    settings = yaml.safe_load(path.read_text())
    settings["policy"] |= {"cameras": cameras, "images": {name: name for name in seen}}
    settings["simulation"]["cameras"] = {name: {"camera": "eye"} for name in cameras}
    if chunk > 1:
        settings["policy"]["action"] = {
            "chunk": {"length": chunk} | ({"background": True} if background else {})
        }
    path.write_text(yaml.safe_dump(settings, sort_keys=False))
    shapes = {
        name: list(camera.shape)
        for name, camera in load_deployment(path).settings.policy.cameras.items()
        if name in seen
    }
    nodes = [("ReduceMean", name, f"{name}_mean", {"keepdims": 0}.items()) for name in seen]
    nodes += [("Sum", " ".join(f"{name}_mean" for name in seen), "level"), ("Mul", "level k", "actions")]
    constants = {"k": np.full((1, chunk), 0.001)}
    save_model(folder / "policy.onnx", nodes, {"obs": [1, 1], **shapes}, {"actions": [1, chunk]}, constants)
    return path


class Filmed(Lockstep):
    """Sends each camera's `scene` at its rate, 10 ms after the exposure."""

    def __init__(self, deployment, cameras):
        super().__init__(deployment, logged=True)
        self._scripted = cameras
        self._sent = dict.fromkeys(cameras, 0)

    def look(self):
        for name, camera in self._scripted.items():
            stamp = self._sent[name] / camera["rate"]
            if self.now() >= stamp + 0.01 - 1e-9:
                self.see(camera["topic"], scene(camera, self._sent[name]), stamp)
                self._sent[name] += 1


def filmed_run(folder, cameras, seconds=1.0, **options):
    """Return the log of a tethered run, and its deployment."""
    deployment = load_deployment(write_filmed(folder, cameras, **options))
    loop = Filmed(deployment, cameras)
    with contextlib.closing(loop.robot):
        assert loop.start(Mode.TETHERED, folder / "run.mcap"), loop.stops
        loop.wait(seconds)
        loop.finish()
    return read_run(folder / "run.mcap"), deployment

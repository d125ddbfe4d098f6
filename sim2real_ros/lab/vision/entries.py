"""The entries of a deployment that run a trained stage."""

from __future__ import annotations

from typing import Any

import numpy as np
from transforms3d.euler import mat2euler

from sim2real_ros.camera.settings import CameraSettings, ImageStep, Normalize, Resize
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.train.derived import source_data
from sim2real_ros.lab.vision.geometry import Pinhole
from sim2real_ros.lab.vision.record import MODEL, Record
from sim2real_ros.lab.vision.stage import INPUT, OUTPUTS
from sim2real_ros.lab.vision.task import plain

_COARSEST_STRIDE = 16  # pixels: each side of the network's input is a multiple


def with_steps(sent: CameraSettings, width: int, vertical_fov: float) -> CameraSettings:
    """Return the stage's entry for a camera that sends as `sent` does. Its input is about `width` pixels wide."""
    sides = np.array(sent.size) * width / sent.size[0]
    columns, rows = np.maximum(np.rint(sides / _COARSEST_STRIDE), 2).astype(int).tolist()
    resize = Resize((columns * _COARSEST_STRIDE, rows * _COARSEST_STRIDE), "area")
    return CameraSettings(
        sent.topic,
        sent.size,
        sent.rate,
        compressed=sent.compressed,
        vertical_fov=round(vertical_fov, 2),
        timeout=sent.timeout,
        health=sent.health,
        steps=(ImageStep(resize=resize), ImageStep(normalize=Normalize(divide=255))),
    )


def entries(record: Record, stated: Pinhole) -> dict[str, Any]:
    """Return the sections to add to a deployment file. `stated` is the camera that the renders vary about."""
    camera = record.camera
    name = record.name
    entry = {
        "topic": camera.topic,
        "size": list(camera.size),
        "rate": camera.rate,
        "compressed": camera.compressed,
        "vertical_fov": camera.vertical_fov,
        "steps": [
            {"resize": {"size": list(camera.kept_size), "method": "area"}},
            {"normalize": {"divide": 255}},
        ],
    }
    if camera.timeout is not None:
        entry["timeout"] = camera.timeout
    if camera.health != CameraSettings.health:
        entry["health"] = plain(camera.health)
    stage = {"model": MODEL, "images": {INPUT: name}, "outputs": dict(OUTPUTS)}
    return {
        "policy": {"cameras": {name: entry}, "stages": {name: stage}},
        "simulation": {"cameras": {name: _simulated(record, stated)}},
    }


def composed_data(deployment: Deployment, added: dict[str, Any], name: str) -> dict[str, Any]:
    """Return a deployment's file as data, with the `entries` of the stage `name` added or replaced."""
    data = source_data(deployment)
    policy = data["policy"]
    policy["cameras"] = (policy.get("cameras") or {}) | added["policy"]["cameras"]
    others = {key: stage for key, stage in (policy.get("stages") or {}).items() if key != name}
    policy["stages"] = added["policy"]["stages"] | others  # first, so that any stage may read it
    topic = policy["cameras"][name]["topic"]
    if all(camera.topic != topic for camera in deployment.settings.policy.cameras.values()):
        simulation = data["simulation"] = data.get("simulation") or {}
        simulation["cameras"] = (simulation.get("cameras") or {}) | added["simulation"]["cameras"]
    return data


def _simulated(record: Record, stated: Pinhole) -> dict[str, Any]:
    task = record.task
    lens = {"vertical_fov": record.camera.vertical_fov}
    if task.camera_position is None and task.look_at is None:
        return {"camera": task.camera, **lens}
    right, up, backward = stated.rotation.T
    angles = mat2euler(np.column_stack([-backward, -right, up]))
    return {
        "frame": task.frame,
        "position": (stated.position.round(6) + 0.0).tolist(),
        "rpy": (np.round(angles, 6) + 0.0).tolist(),
        **lens,
    }

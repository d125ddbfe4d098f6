"""Run a trained stage on images, as the policy's process would. This needs no PyTorch."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2real_ros.camera.feed import image_values
from sim2real_ros.camera.frame import Frame, Pixels
from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.vision.real_images import RealSet
from sim2real_ros.lab.vision.record import Score
from sim2real_ros.lab.vision.task import Task
from sim2real_ros.logs.image_set import Picture
from sim2real_ros.policy.network import InferenceSettings, open_session
from sim2real_ros.robot.quantities import Array

INPUT = "image"
OUTPUTS = {"position": 3, "confidence": 1}
SURE = 0.5  # the least confidence


@dataclass(frozen=True)
class Prediction:
    """What the stage makes of one image."""

    image: str
    position: tuple[float, ...]  # m
    confidence: float
    error: float | None = None  # m, where the image has a label


class TrainedStage:
    """An exported stage, behind its camera's steps."""

    def __init__(self, model: Path, camera: CameraSettings, task: Task) -> None:
        self._session = open_session(model, InferenceSettings(), Where(model))
        self._camera = camera
        self._task = task
        if [(port.name, tuple(port.shape)) for port in self._session.get_inputs()] != [(INPUT, camera.shape)]:
            raise Where(model).error("is not the stage that its folder's record describes")

    def locate(self, image: Pixels) -> tuple[Array, float]:
        """Return the position and the confidence, for an image that has been through the shrinking steps."""
        values = image_values(self._camera, [Frame(0, 0.0, 0.0, image)])
        position, confidence = self._session.run(list(OUTPUTS), {INPUT: values})
        return position[0].astype(float), confidence.item()

    def predict(self, pictures: Iterable[Picture]) -> list[Prediction]:
        """Return the prediction for each picture."""
        predictions = []
        for picture in pictures:
            position, confidence = self.locate(picture.pixels)
            predictions.append(Prediction(picture.name, tuple(position.tolist()), confidence))
        return predictions

    def score_real(self, labelled: RealSet) -> tuple[Score, list[Prediction]]:
        """Return the score on labelled real images, and the prediction for each."""
        assert labelled.positions is not None
        return self.score(labelled.names, labelled.images, labelled.positions)

    def score(self, names: Iterable[str], images: Pixels, truth: Array) -> tuple[Score, list[Prediction]]:
        """Return the score on labelled images, and the prediction for each."""
        axes = self._task.free_axes
        predictions = self.predict(map(Picture, names, images))
        errors = np.linalg.norm(([each.position for each in predictions] - truth)[:, axes], axis=1)
        centre = np.add(self._task.low, self._task.high) / 2
        is_sure = np.array([each.confidence >= SURE for each in predictions])
        score = Score(
            images=len(errors),
            mean=float(errors.mean()),
            median=float(np.median(errors)),
            worst=float(errors.max()),
            centre=float(np.linalg.norm((truth - centre)[:, axes], axis=1).mean()),
            unsure=int((~is_sure).sum()),
            mean_if_sure=float(errors[is_sure].mean()) if is_sure.any() else None,
        )
        pairs = zip(predictions, errors.tolist(), strict=True)
        return score, [Prediction(each.image, each.position, each.confidence, error) for each, error in pairs]

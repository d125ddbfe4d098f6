"""Train a perception stage on renders, align it, fine-tune it, score it and write its folder.

See docs/how-to/train-vision.md.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.files import replacing, write_whole
from sim2real_ros.lab.figures.spread import spread_indices
from sim2real_ros.lab.train.derived import FILE, as_text, new_folder
from sim2real_ros.lab.vision import record as files
from sim2real_ros.lab.vision import weights
from sim2real_ros.lab.vision.alignment import DomainAdversary, MaximumMeanDiscrepancy
from sim2real_ros.lab.vision.entries import composed_data, entries
from sim2real_ros.lab.vision.fitting import RealImages, as_tensor, fit
from sim2real_ros.lab.vision.job import Job
from sim2real_ros.lab.vision.network import CHANNELS, Locator
from sim2real_ros.lab.vision.preview import preview
from sim2real_ros.lab.vision.real_images import RealSet, check_unseen, marks
from sim2real_ros.lab.vision.record import Phase, PhaseKind, Record, Score
from sim2real_ros.lab.vision.renders import Renders, render
from sim2real_ros.lab.vision.stage import SURE, Prediction, TrainedStage
from sim2real_ros.lab.vision.task import plain

_HELD_OUT = 200  # renders
_RENDERS_A_STEP = 4  # new ones, for a phase with real images
_RENDER_STREAM = 1  # each use of a seed has its own random stream
_TORCH_STREAM = 2
_HELD_OUT_STREAM = 3
_HEADS_STREAM = 4
_EXPORT_TOLERANCE = 1e-3  # m
_EXPORT_CHECKS = 9  # images
_LABEL_CHECKS = 32  # images
_GROSS_ERROR = 0.15  # of the region's diagonal


@dataclass(frozen=True)
class VisionTraining:
    """The outcome of a training."""

    record: Record
    predictions: list[Prediction]  # on the scoring images
    warnings: list[str]

    @property
    def learned(self) -> bool:
        """Return whether the stage beats always answering the region's centre, on held-out renders."""
        score = self.record.on_renders
        return score is not None and score.mean < score.centre


def train_vision(
    job: Job, folder: Path, progress: Callable[[str], None] = lambda text: None
) -> VisionTraining:
    """Train, and write the stage into the new `folder` if it has learned anything."""
    planned = _phases(job)
    seen = [image for phase, _ in planned for image in phase.real]
    if job.trained is not None:
        seen += job.trained[1].seen
    warnings = job.warnings + (check_unseen(job.scoring, seen) if job.scoring else [])
    for warning in warnings:
        progress(f"warning: {warning}")
    doubts = []
    with new_folder(folder, files.FILES, last=files.RECORD), torch.random.fork_rng([]):
        held_out = _renders(job, _HELD_OUT, [job.recipe.seed, _HELD_OUT_STREAM])
        held_out = held_out[held_out["visible"]]
        network, record = _start(job)
        texts = _texts(job, record, folder)
        for phase, real in planned:
            if real is not None and real.positions is not None:
                doubts += _doubt_labels(job, network, real)
            _run(job, network, phase, real, len(record.phases), progress)
            record = dataclasses.replace(record, phases=(*record.phases, phase))
        progress("exporting and scoring")
        stage = _export(job, network, held_out, folder)
        on_renders, _ = stage.score([""] * len(held_out), held_out["image"], held_out["position"])
        on_real, predictions = stage.score_real(job.scoring) if job.scoring else (None, [])
        record = dataclasses.replace(record, on_renders=on_renders, on_real=on_real)
        doubts += _doubt_score(job, on_real)
        for doubt in doubts:
            progress(f"warning: {doubt}")
        result = VisionTraining(record, predictions, warnings + doubts)
        if result.learned:
            _write(job, network, texts, folder)
            write_whole(folder / files.RECORD, record.text)
    return result


def _phases(job: Job) -> list[tuple[Phase, RealSet | None]]:
    recipe = job.recipe
    ranges = job.scene.ranges
    phases: list[tuple[Phase, RealSet | None]] = []
    if job.trained is None:
        phases.append((Phase("renders", recipe.seed, recipe.renders, recipe.steps, ranges), None))
    adaptations: list[tuple[PhaseKind, RealSet | None, float]] = [
        (recipe.align, job.unlabelled, recipe.align_weight),
        ("fine-tuning", job.labelled, 1.0),
    ]
    renders = min(recipe.renders, _RENDERS_A_STEP * recipe.adapt_steps)
    for kind, real, weight in adaptations:
        if real is not None:
            phases.append(
                (Phase(kind, recipe.seed, renders, recipe.adapt_steps, ranges, weight, marks(real)), real)
            )
    return phases


def _start(job: Job) -> tuple[Locator, Record]:
    if job.trained is not None:
        folder, record = job.trained
        return weights.load_network(folder, record, job.scene), record
    resnet, shape = weights.pretrained_resnet(job.recipe.encoder)
    _seed_torch([job.recipe.seed, _HEADS_STREAM])
    base = fingerprint(job.deployment).portable if job.deployment else None
    record = Record(1, job.name, job.scene.task, job.camera, job.recipe.encoder, shape, (), base)
    return weights.new_network(resnet, job.scene, job.camera), record


def _run(
    job: Job,
    network: Locator,
    phase: Phase,
    real: RealSet | None,
    index: int,
    progress: Callable[[str], None],
) -> None:
    """Train through one phase. Its seeds hold its `index`, so it is the same in a command of its own."""

    def report(text: str) -> None:
        progress(f"{phase.kind}: {text}")

    report(f"drawing {phase.renders} renders")
    renders = _renders(job, phase.renders, [phase.seed, _RENDER_STREAM, index], report)
    _seed_torch([phase.seed, _TORCH_STREAM, index])
    real_images = None
    if real is not None:
        alignment = DomainAdversary(CHANNELS) if phase.kind == "dann" else MaximumMeanDiscrepancy()
        real_images = RealImages(real.images, real.positions, alignment, phase.weight)
    fit(network, renders, phase.ranges, phase.steps, real_images, report)


def _doubt_labels(job: Job, network: Locator, labelled: RealSet) -> list[str]:
    """Return a warning if the labels are far from where the network, not yet tuned, is sure that the target is."""
    assert labelled.positions is not None
    chosen = spread_indices(len(labelled.images), _LABEL_CHECKS)
    with torch.no_grad():
        found, confidence = (each.numpy() for each in network(as_tensor(labelled.images[chosen])))
    is_sure = confidence[:, 0] >= SURE
    if not is_sure.any():
        return []
    task = job.scene.task
    errors = np.linalg.norm((found - labelled.positions[chosen])[is_sure][:, task.free_axes], axis=1)
    error = float(errors.mean())
    if error < _GROSS_ERROR * math.dist(task.low, task.high):
        return []
    return [
        f"{labelled.path}: before fine-tuning, the stage found the target {100 * error:.0f} cm from these labels "
        "on average. Check their signs, order and frame, and the camera's pose"
    ]


def _doubt_score(job: Job, score: Score | None) -> list[str]:
    """Return a warning if further training has made a stage worse on the scoring images."""
    if job.trained is None or job.scoring is None or score is None:
        return []
    folder, _ = job.trained
    before, _ = TrainedStage(folder / files.MODEL, job.camera, job.scene.task).score_real(job.scoring)
    if score.mean <= before.mean:
        return []
    return [
        f"the mean error on the scoring images rose from {100 * before.mean:.1f} to {100 * score.mean:.1f} cm. "
        f"Keep {folder}"
    ]


def _renders(
    job: Job, count: int, seed: list[int], progress: Callable[[str], None] = lambda text: None
) -> Renders:
    return render(job.scene.task, job.scene.ranges, job.camera.kept_size, count, seed, progress)


def _seed_torch(seed: list[int]) -> None:
    torch.manual_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))


def _export(job: Job, network: Locator, renders: Renders, folder: Path) -> TrainedStage:
    """Write the ONNX file, and hold it against the network."""
    with replacing(folder / files.MODEL) as stream:
        stream.write(weights.as_onnx(network, job.camera))
    stage = TrainedStage(folder / files.MODEL, job.camera, job.scene.task)
    images = renders["image"][:_EXPORT_CHECKS]
    with torch.no_grad():
        wanted = network(as_tensor(images))[0].numpy()
    # The median, since rounding may tip an image with two equally likely places to the other one.
    difference = np.median(np.abs([stage.locate(image)[0] for image in images] - wanted).max(axis=1))
    if not difference < _EXPORT_TOLERANCE:
        raise InputError(
            f"The ONNX export differs from the network by {difference:.3g} m, so nothing is written."
        )
    return stage


def _texts(job: Job, record: Record, folder: Path) -> dict[str, str]:
    """Return the YAML files by name. A deployment that would not load is refused."""
    added = entries(record, job.scene.camera)
    texts = {
        files.ENTRIES: as_text(added, "Add these to a deployment file, to run the stage in this folder."),
        files.RANGES: as_text(plain(job.scene.ranges), "The ranges of the renders, for --ranges."),
    }
    if job.deployment is not None:
        heading = f"{job.deployment.settings.name} with a perception stage, written by `sim2real train`."
        texts[FILE] = as_text(composed_data(job.deployment, added, job.name), heading)
        load_deployment(folder / FILE, text=texts[FILE])
    return texts


def _write(job: Job, network: Locator, texts: dict[str, str], folder: Path) -> None:
    real = job.unlabelled or job.labelled
    sheet = preview(job.scene.task, job.scene.ranges, job.camera.kept_size, real.images[0] if real else None)
    for name, content in ((files.WEIGHTS, weights.as_safetensors(network)), (files.PREVIEW, sheet)):
        with replacing(folder / name) as stream:
            stream.write(content)
    for name, text in texts.items():
        write_whole(folder / name, text)

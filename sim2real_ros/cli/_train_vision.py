"""`sim2real train vision`: from its flags to a job, and from the result to the terminal."""

from __future__ import annotations

import argparse
import dataclasses
import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Any

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.cli.flags import vision as flags
from sim2real_ros.cli.flags.deployment import deployment_from, use_plugins
from sim2real_ros.cli.terminal.output import print_json, print_table, progress
from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.inputs.errors import InputError, Where, require
from sim2real_ros.inputs.files import replacing
from sim2real_ros.inputs.outputs import require_new
from sim2real_ros.inputs.text import one_line
from sim2real_ros.lab.train.derived import FILE
from sim2real_ros.lab.vision import real_images
from sim2real_ros.lab.vision.entries import with_steps
from sim2real_ros.lab.vision.job import Job
from sim2real_ros.lab.vision.preview import preview
from sim2real_ros.lab.vision.record import ENTRIES, MODEL, Record, Score, read_record
from sim2real_ros.lab.vision.scene import TrainingScene
from sim2real_ros.lab.vision.sight import check_sight
from sim2real_ros.lab.vision.stage import SURE, Prediction, TrainedStage
from sim2real_ros.lab.vision.task import NO_RANDOMIZATION, Task, VisionRanges, VisionRecipe, read_ranges
from sim2real_ros.logs.images import open_images

_REQUIRED = ("camera", "target", "low", "high")
_PLACING = ("relative_to", "keyframe", "camera_position", "look_at", "fov")
_SETTLED = (*_REQUIRED, *_PLACING, "size", "topic", "name", "encoder", "width", "steps", "policy", "robot")
_TRAINING = ("ranges", "no_randomization", "renders", "adapt_steps")
_MOST_BYTES = 8 << 30  # of renders


def run_vision(args: argparse.Namespace) -> int:
    """Train, preview, score or predict, as the flags say. Return 1 if training learned nothing."""
    if args.real is None:
        _refuse(args, ("align", "align_weight"), "needs --real, the images to align to")
    if not args.deployment.is_dir():
        _refuse(args, ("predict",), "takes a trained folder in place of the scene. Train first")
        return _train(args, _new_job(args))
    record = read_record(args.deployment)
    _refuse(args, _SETTLED, f"is settled by the trained folder {args.deployment}")
    if args.real or args.labels or args.preview:
        _refuse(args, ("predict",), "trains nothing. Give it a command of its own")
        return _train(args, _continued_job(args, record))
    _refuse(args, _TRAINING, "applies only with --real or --labels")
    if (args.score is None) == (args.predict is None):
        raise InputError(
            "Give a trained folder --real or --labels to train on, or one of --score and --predict."
        )
    _use(args, record)
    return 0


def _refuse(args: argparse.Namespace, names: Iterable[str], cause: str) -> None:
    for name in names:
        if getattr(args, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} {cause}.")


def _new_job(args: argparse.Namespace) -> Job:
    missing = [f"--{name}" for name in _REQUIRED if getattr(args, name) is None]
    if missing:
        raise InputError(f"Training from a scene needs {', '.join(missing)}.")
    deployment = None
    if args.deployment.suffix.lower().partition(":")[0] in (".yaml", ".yml"):
        deployment = deployment_from(args)
    else:
        _refuse(args, ("policy", "robot"), "applies to a deployment, not to a scene")
    name = _stage_name(args, deployment)
    sent = _sent_camera(args, deployment)
    low, high = (tuple(map(end, args.low, args.high)) for end in (min, max))
    if low == high:
        raise InputError("--low and --high are the same point, so there is nothing to find.")
    task = Task(
        scene=(deployment.robot.path if deployment else args.deployment).resolve(),
        camera=args.camera,
        target=args.target,
        low=low,
        high=high,
        size=sent.size,
        frame=args.relative_to or "world",
        keyframe=args.keyframe,
        pose=_default_pose(deployment) if deployment else {},
        camera_position=args.camera_position,
        look_at=args.look_at,
        vertical_fov=args.fov or sent.vertical_fov,
    )
    recipe = _recipe(args)
    scene = TrainingScene(task, _ranges(args, VisionRanges()))
    camera = with_steps(sent, recipe.width, scene.camera.vertical_fov)
    return _with_images(args, Job(name, scene, camera, recipe, deployment))


def _continued_job(args: argparse.Namespace, record: Record) -> Job:
    folder = args.deployment
    use_plugins(args)
    deployment = load_deployment(folder / FILE) if (folder / FILE).exists() else None
    scene = TrainingScene(record.task, _ranges(args, record.phases[-1].ranges))
    return _with_images(
        args, Job(record.name, scene, record.camera, _recipe(args), deployment, (folder, record))
    )


def _default_pose(deployment: Deployment) -> dict[str, float]:
    return dict(zip(deployment.joints, deployment.limits.default_pose.tolist(), strict=True))


def _stage_name(args: argparse.Namespace, deployment: Deployment | None) -> str:
    name = args.name or flags.DEFAULT_NAME
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise InputError("--name takes a letter, and then only letters, digits and _.")
    if deployment and name in (*deployment.settings.policy.stages, *deployment.settings.policy.cameras):
        raise deployment.where.error(f"has a camera or a stage named {name} already. Choose another --name")
    return name


def _sent_camera(args: argparse.Namespace, deployment: Deployment | None) -> CameraSettings:
    """Return what the real camera sends: as the deployment's entry for it says, if it has one, and the flags."""
    sent = CameraSettings(flags.DEFAULT_TOPIC, flags.DEFAULT_SIZE, flags.DEFAULT_RATE)
    if deployment is not None:
        simulated = deployment.settings.simulation.cameras
        for name, camera in deployment.settings.policy.cameras.items():
            in_scene = simulated[name].camera if name in simulated else None
            is_meant = camera.topic == args.topic or args.camera == (in_scene or name)
            if is_meant and camera.type == "color":
                sent = camera
    topic = args.topic or sent.topic
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", topic, re.ASCII):
        raise Where("--topic").error(f"'{topic}' is not the name of a topic")
    return dataclasses.replace(sent, topic=topic, size=args.size or sent.size)


def _ranges(args: argparse.Namespace, default: VisionRanges) -> VisionRanges:
    if args.no_randomization:
        _refuse(args, ("ranges",), "contradicts --no-randomization")
        return NO_RANDOMIZATION
    return default if args.ranges is None else read_ranges(args.ranges)


def _recipe(args: argparse.Namespace) -> VisionRecipe:
    given = {field.name: getattr(args, field.name) for field in dataclasses.fields(VisionRecipe)}
    return VisionRecipe(**{name: value for name, value in given.items() if value is not None})


def _with_images(args: argparse.Namespace, job: Job) -> Job:
    """Return the job with its real images, and with the warnings about them and the scene."""
    task = job.scene.task
    width, height = job.camera.kept_size
    if 3 * width * height * job.recipe.renders > _MOST_BYTES:
        raise InputError(f"{job.recipe.renders} renders of {width}×{height} are over the limit of 8 GB.")
    warnings = job.scene.notes + check_sight(job.scene, job.camera.kept_size)
    sets: dict[str, Any] = {}
    if args.real is not None:
        source = open_images(args.real, args.log_camera)
        sets["unlabelled"] = real_images.unlabelled_images(source, job.camera)
        warnings += source.notes
    for name, path in (("labelled", args.labels), ("scoring", args.score)):
        if path is not None:
            sets[name] = real_images.labelled_images(path, task, job.camera)
    return dataclasses.replace(job, warnings=warnings, **sets)


def _train(args: argparse.Namespace, job: Job) -> int:
    if args.preview is not None:
        _write_preview(args, job)
        return 0
    for module in ("torch", "transformers", "onnx"):
        require(module, "vision")
    from sim2real_ros.lab.vision.training import train_vision  # here, since it imports PyTorch

    result = train_vision(job, args.output, progress)
    record = result.record
    if args.json:
        written = {
            "model": args.output / MODEL if result.learned else None,
            "deployment": args.output / FILE if result.learned and job.deployment else None,
        }
        report = _report(record.on_renders, record.on_real, result.predictions, result.warnings)
        print_json({"passed": result.learned, **written, **report})
    else:
        _print_scores({"held-out renders": record.on_renders, "real images": record.on_real})
        print(one_line(_next_step(args, job, result.learned)))
    return 0 if result.learned else 1


def _write_preview(args: argparse.Namespace, job: Job) -> None:
    require_new(args.preview, "Name a new file.")
    _warn(job.warnings)
    real = job.unlabelled or job.labelled
    sheet = preview(job.scene.task, job.scene.ranges, job.camera.kept_size, real.images[0] if real else None)
    with replacing(args.preview) as stream:
        stream.write(sheet)
    if args.json:
        print_json({"preview": args.preview, "warnings": job.warnings})
    progress(f"wrote {args.preview}")


def _next_step(args: argparse.Namespace, job: Job, learned: bool) -> str:
    if not learned:
        return "It does no better than the region's centre, so nothing is written. Look at a --preview."
    unscored = "" if job.scoring else "It has not been scored on real images. "
    if job.deployment is None:
        return f"{unscored}Add the entries of {args.output / ENTRIES} to a deployment."
    term = f"{{term: stage_output, params: {{stage: {job.name}, output: position}}}}"
    check = shlex.join(["sim2real", "check", str(args.output / FILE)])
    return f"{unscored}To give the policy the position, put {term} in its observations. Then run: {check}"


def _use(args: argparse.Namespace, record: Record) -> None:
    """Score a trained stage, or print its predictions."""
    stage = TrainedStage(args.deployment / MODEL, record.camera, record.task)
    score = None
    if args.score is not None:
        scoring = real_images.labelled_images(args.score, record.task, record.camera)
        warnings = real_images.check_unseen(scoring, record.seen)
        score, predictions = stage.score_real(scoring)
    else:
        source = open_images(args.predict, args.log_camera)
        predictions = stage.predict(real_images.shrunk_pictures(source, record.camera, range(len(source))))
        warnings = source.notes
    _warn(warnings)
    if args.json:
        print_json(_report(record.on_renders, score, predictions, warnings))
        return
    _print_predictions(predictions)
    if score is not None:
        print()
        _print_scores({"real images": score})


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        progress(f"warning: {warning}")


def _report(
    on_renders: Score | None, on_real: Score | None, predictions: Sequence[Prediction], warnings: list[str]
) -> dict[str, Any]:
    return {
        "on_renders": on_renders and vars(on_renders),
        "on_real": on_real and vars(on_real),
        "predictions": [vars(each) for each in predictions],
        "warnings": warnings,
    }


def _print_scores(scores: dict[str, Score | None]) -> None:
    rows = [
        ["error, cm", "mean", "median", "worst", "guessing the centre", "unsure images", "mean without them"]
    ]
    for name, score in scores.items():
        if score is not None:
            errors = [f"{100 * error:.1f}" for error in (score.mean, score.median, score.worst, score.centre)]
            if_sure = "–" if score.mean_if_sure is None else f"{100 * score.mean_if_sure:.1f}"
            rows.append([f"{score.images} {name}", *errors, str(score.unsure), if_sure])
    print_table(rows)


def _print_predictions(predictions: Sequence[Prediction]) -> None:
    is_scored = predictions[0].error is not None
    rows = [["image", "x, m", "y, m", "z, m", "confidence", "error, cm" if is_scored else "", ""]]
    for each in predictions:
        position = [f"{value:.3f}" for value in each.position]
        error = "" if each.error is None else f"{100 * each.error:.1f}"
        doubt = "" if each.confidence >= SURE else "unsure"
        rows.append([each.image, *position, f"{each.confidence:.2f}", error, doubt])
    print_table(rows)

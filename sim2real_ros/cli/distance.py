"""Measure the distance between two sets of images or of feature vectors.

The simulated set comes first, and the real one second.

A set of images is a folder, a run log or a ROS bag. It gives KID and the Fréchet distance on an encoder's
features, beside the floor between two halves of the real set. It says which of exposure, colour, blur, noise
and field of view differ, and with --deployment whether the policy's actions care.

A set of features is a .npy array or a CSV file with a row of names, one sample to a row: observations, say.
It gives the Fréchet distance, the MMD and KID.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from sim2real_ros.cli.flags.deployment import add_file_arguments, use_plugins
from sim2real_ros.cli.flags.goal import add_goal_flag
from sim2real_ros.cli.flags.values import count, number
from sim2real_ros.cli.terminal.output import (
    add_json_flag,
    print_json,
    print_paragraphs,
    print_table,
    print_tables,
    progress,
)
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import example_path
from sim2real_ros.inputs.errors import InputError, require
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.lab.figures.distances import MMD_SAMPLES, frechet_distance, kid, mmd, standardized
from sim2real_ros.lab.figures.features import read_feature_sets
from sim2real_ros.lab.visual_gap.encoders import DEFAULT_ENCODER, load_encoder
from sim2real_ros.logs.images import holds_images

_USUAL_IMAGES = 200
_FOR_DEPLOYMENT = ("policy", "robot", "plugin", "goal")
_FOR_IMAGES = (
    "camera",
    "real_camera",
    "encoder",
    "max_images",
    "vertical_fov",
    "save_features",
    "deployment",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real distance`."""
    add = parser.add_argument
    add("simulated", type=Path, help="The simulated set: a folder of images, a run log, a bag, or features.")
    add("real", type=Path, help="The real set, whose two halves give the floor.")
    add("--standardize", action="store_true", help="Divide each feature of a file by its standard deviation.")
    add("--camera", metavar="NAME", help="Use this camera: its name, topic or subfolder, `color` or `depth`.")
    add("--real-camera", metavar="NAME", help="Use this camera of the real set (default: that of --camera).")
    add("--encoder", metavar="MODEL", help=f"A model hub's name, or a folder (default: {DEFAULT_ENCODER}).")
    add(
        "--max-images",
        type=count(2, MMD_SAMPLES),
        metavar="N",
        help=f"Read at most this many images of each set, evenly spread (default: {_USUAL_IMAGES}).",
    )
    add(
        "--vertical-fov",
        type=number(1, 179, "an angle in degrees"),
        nargs=2,
        metavar="DEG",
        help="The two sets' vertical fields of view (default: by their intrinsics or EXIF).",
    )
    add(
        "--save-features", type=Path, metavar="DIR", help="Write simulated.npy and real.npy into this folder."
    )
    add("--deployment", type=example_path, metavar="FILE", help="Say whether this policy's actions care.")
    add_file_arguments(parser)
    add_goal_flag(
        parser, "The policy's goal (default: its initial goal, or zero, or the middle of its bounds)."
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    """Print the distances."""
    if args.deployment is None:
        _refuse(args, _FOR_DEPLOYMENT, "needs --deployment")
    are_images = holds_images(args.simulated)
    if holds_images(args.real) != are_images:
        images, features = (args.simulated, args.real) if are_images else (args.real, args.simulated)
        raise InputError(f"{images} is read as images, and {features} as features. Give two of one kind.")
    if are_images:
        _refuse(args, ("standardize",), "is for files of features. Save them with --save-features")
        _compare_images(args)
    else:
        _refuse(args, _FOR_IMAGES, "is for images: a folder, a run log or a bag")
        _compare_features(args)
    return 0


def _refuse(args: argparse.Namespace, flags: tuple[str, ...], why: str) -> None:
    given = [flag for flag in flags if getattr(args, flag)]
    if given:
        raise InputError(f"--{given[0].replace('_', '-')} {why}.")


def _compare_features(args: argparse.Namespace) -> None:
    first, second = read_feature_sets(args.simulated, args.real, progress)
    if args.standardize:
        first, second = standardized(first, second)
    figures = {
        "frechet_distance": frechet_distance(first, second),
        "mmd": mmd(first, second),
        "kid": kid(first, second),
    }
    if args.json:
        print_json({**figures, "samples": [len(first), len(second)]})
    else:
        labels = ("Fréchet distance", "MMD²", "KID")
        print_table(zip(labels, (f"{figure:.5g}" for figure in figures.values()), strict=True))


def _compare_images(args: argparse.Namespace) -> None:
    for module in ("cv2", "PIL", "scipy"):
        require(module, "vision")
    from sim2real_ros.lab.visual_gap import cameras, gap, report, still_policy

    if args.save_features is not None:
        refuse_to_overwrite(report.feature_files(args.save_features))
    policy = None
    if args.deployment is not None:
        use_plugins(args)
        deployment = load_deployment(args.deployment, args.policy, args.robot)
        policy = still_policy.StillPolicy(
            deployment, cameras.policy_camera(deployment, args.camera), args.goal
        )
    wishes = (args.camera, args.real_camera or args.camera)
    sets = cameras.open_sets((args.simulated, args.real), wishes, policy.settings if policy else None)
    name = args.encoder or DEFAULT_ENCODER
    progress(f"loading the encoder {name}")
    most = args.max_images or _USUAL_IMAGES
    found = gap.visual_gap(sets, load_encoder(name), most, args.vertical_fov, policy, progress)
    if args.save_features is not None:
        report.save_features(found, args.save_features)
        progress(f"wrote the features into {args.save_features}")
    if args.json:
        print_json(report.as_json(found))
        return
    print_tables(
        report.set_rows(found),
        report.distance_rows(found),
        report.difference_rows(found),
        report.action_rows(found.actions),
    )
    print_paragraphs(found.notes, "Notes")
    print("\n".join(report.conclusions(found)))

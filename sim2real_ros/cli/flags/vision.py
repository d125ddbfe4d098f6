"""The flags of `sim2real train vision`. Each defaults to None, so that one which does not apply can be refused."""

from __future__ import annotations

import argparse
from pathlib import Path

from sim2real_ros.camera.settings import MAX_SIDE
from sim2real_ros.cli.flags.values import count, number, number_list
from sim2real_ros.lab.vision.task import VisionRecipe

DEFAULT_SIZE = (640, 480)
DEFAULT_TOPIC = "camera/image_raw"
DEFAULT_RATE = 30.0  # Hz
DEFAULT_NAME = "vision"
_FARTHEST = 1000.0  # m


def add_vision_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that only `train vision` takes."""
    add = parser.add_argument_group("vision: what to find").add_argument
    add("--camera", metavar="NAME", help="The scene's camera.")
    add("--target", metavar="BODY", help="The body whose position the stage gives.")
    add(
        "--low",
        type=_point,
        metavar="X,Y,Z",
        help="One corner of the region in which the target may be, in m.",
    )
    add("--high", type=_point, metavar="X,Y,Z", help="The opposite corner. An axis with equal ends is fixed.")
    add(
        "--relative-to", metavar="BODY", help="All positions are in this body's frame (default: the world's)."
    )
    add("--keyframe", metavar="NAME", help="Pose the scene as this keyframe does.")
    add(
        "--camera-position",
        type=_point,
        metavar="X,Y,Z",
        help="Put the camera here (default: as in the scene).",
    )
    add("--look-at", type=_point, metavar="X,Y,Z", help="Turn the camera to this point, with z up.")
    add(
        "--fov",
        type=number(1, 179, "an angle"),
        metavar="DEGREES",
        help="The vertical field of view (default: the deployment's camera's, or the scene's).",
    )
    add(
        "--size",
        type=_size,
        metavar="WxH",
        help="The size of the real camera's frames (default: the deployment's camera's, or 640x480).",
    )
    add("--topic", help=f"The real camera's topic (default: the deployment's camera's, or {DEFAULT_TOPIC}).")
    add("--name", help=f"Call the new camera entry and the stage this (default: {DEFAULT_NAME}).")

    add = parser.add_argument_group("vision: real images").add_argument
    add("--real", type=Path, metavar="IMAGES", help="Align to this folder or log of unlabelled images.")
    add("--align", choices=("dann", "mmd"), help=f"How to align (default: {VisionRecipe.align}).")
    add(
        "--align-weight",
        type=number(0, 100, "a weight"),
        metavar="W",
        help=f"The weight of alignment in the loss (default: {VisionRecipe.align_weight:g}).",
    )
    add("--labels", type=Path, metavar="CSV", help="Fine-tune on the images that this file labels.")
    add(
        "--score", type=Path, metavar="CSV", help="Score on these labelled images, which training never sees."
    )
    add("--predict", type=Path, metavar="IMAGES", help="Print a trained folder's answers on a folder or log.")
    add("--log-camera", metavar="NAME", help="The camera or topic to read, of a log that has several.")

    add = parser.add_argument_group("vision: training").add_argument
    add("--preview", type=Path, metavar="PNG", help="Write a sheet of renders beside a real image, and stop.")
    add("--no-randomization", action="store_true", default=None, help="Vary only the target's position.")
    add(
        "--encoder",
        metavar="MODEL",
        help=f"A pretrained ResNet, by its name on the model hub or its folder (default: {VisionRecipe.encoder}).",
    )
    counts = {
        "width": (count(32, 640), "The width of the network's input, in pixels"),
        "renders": (count(16, 100_000), "Draw this many renders"),
        "steps": (count(1, 1_000_000), "Train on renders for this many steps"),
        "adapt_steps": (count(1, 100_000), "Align, and fine-tune, for this many steps each"),
    }
    for name, (kind, text) in counts.items():
        default = getattr(VisionRecipe, name)
        add(f"--{name.replace('_', '-')}", type=kind, metavar="N", help=f"{text} (default: {default}).")


def vision_flags() -> list[str]:
    """Return the names under which `add_vision_arguments` stores its flags."""
    parser = argparse.ArgumentParser()
    add_vision_arguments(parser)
    return list(vars(parser.parse_args([])))


def _point(text: str) -> tuple[float, ...]:
    values = number_list(text)
    if len(values) != 3 or max(map(abs, values)) > _FARTHEST:
        raise argparse.ArgumentTypeError(f"'{text}' is not three numbers of metres, like 0.5,0,0.1")
    return values


def _size(text: str) -> tuple[int, int]:
    width, times, height = text.lower().replace("×", "x").replace(",", "x").partition("x")
    if not times:
        raise argparse.ArgumentTypeError(f"'{text}' is not a width and a height, like 640x480")
    side = count(16, MAX_SIDE)
    return side(width), side(height)

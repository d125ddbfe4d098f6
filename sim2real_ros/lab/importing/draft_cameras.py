"""The cameras of an imported deployment, and the model or the encoder that each one feeds."""

from __future__ import annotations

from typing import Any

from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.inputs.xml_file import numbers
from sim2real_ros.lab.importing.draft import Hole, Term
from sim2real_ros.lab.importing.encoders import find_encoder
from sim2real_ros.lab.importing.evidence import FLAGS, Origin, Reading
from sim2real_ros.lab.importing.facts import plain
from sim2real_ros.lab.importing.source import width
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.policy.onnx_file import OnnxFile
from sim2real_ros.robot.loading import read_description
from sim2real_ros.robot.mjcf import expand_includes

ENCODER = "encoder"  # the stage's name
# What a policy would misread if it were guessed, with what the user is asked for.
_NEEDED = {
    "type": "color or depth",
    "size": "[width, height] of the frames that the camera sends",
    "steps": "what training did to each frame, in order, such as crop, resize, clip and normalize, or [] for nothing",
    "missing": "the depth in m that stands for a pixel with no reading, or 0 if a step inpaints those",
}
_ORDER = ("topic", "type", "size", "rate", "vertical_fov", "missing", "history")


def state_camera_flags(hearing: Hearing) -> None:
    """State what `--cameras` says. Raise InputError if it names a camera that no term reads."""
    places = {name: index for index, name in hearing.cameras.items()}
    answers = hearing.source.answers
    if not places and (answers.cameras or answers.encoder):
        raise InputError(
            "--cameras and --encoder: the source observes no image. For a term that is one, pass --term NAME=image."
        )
    for name, keys in answers.cameras.items():
        if name not in places:
            raise InputError(f"--cameras: the source has no camera '{name}'. {suggest(name, places)}")
        stated = {(places[name], key): value for key, value in keys.items()}
        hearing.evidence.state("camera", stated, Origin(FLAGS, "--cameras"))


def set_cameras(hearing: Hearing, terms: list[Term]) -> None:
    """Set a camera for each `image` term, and connect it. What nothing states is left open."""
    images = {index: term for index, term in enumerate(terms) if term["term"] == "image"}
    if not images:
        return
    for index in images:
        _assume_usual(hearing, index, is_only=len(images) == 1)
    settled = hearing.evidence.settle_each("camera", lambda key: f"{hearing.cameras[key[0]]}.{key[1]}")
    hearing.evidence.stop_on_disagreement()
    for index in images:
        own = {key: reading for (place, key), reading in settled.items() if place == index}
        _set_camera(hearing, index, own)
    _connect(hearing, terms, images)


def camera_question(hearing: Hearing) -> str:
    """Return what the user must still say about the cameras, or ''."""
    keys = [key.removeprefix("policy.cameras.") for key in hearing.draft.holes if ".cameras." in key]
    if not keys:
        return ""
    return (
        f"No file gives {', '.join(keys)}. Look for them in training's code, or in the authors' deployment code. "
        "Write them in a YAML file, as under policy.cameras, and pass it as --cameras FILE."
    )


def _assume_usual(hearing: Hearing, index: int, is_only: bool) -> None:
    """Assume a topic and a rate, which `doctor` checks, and the optics of the description's one camera."""
    name = hearing.cameras[index]
    evidence = hearing.evidence
    assumed = Origin("robot", "Assumed")
    topic = f"{name}/image_raw"
    note = (
        f"Assumed: the camera {name} publishes on {topic}. Set policy.cameras.{name}.topic to your driver's."
    )
    evidence.assume("camera", {(index, "topic"): topic}, assumed, note)
    period = hearing.draft.values["policy.period"]
    rate = round(1 / period, 6)
    note = f"Assumed: the camera {name} sends a frame for each step, at {rate:g} Hz. Set your camera's rate."
    evidence.assume("camera", {(index, "rate"): rate}, assumed, note)
    if not is_only:
        return
    for key, reading in _described_optics(hearing).items():
        place = reading.origin.place
        note = f"Assumed: training's camera had the {key} of {place}, which is {plain(reading.value)}."
        evidence.assume("camera", {(index, key): reading.value}, reading.origin, note)


def _described_optics(hearing: Hearing) -> dict[str, Reading]:
    """Return the size and field of view of the one camera to which an MJCF gives a resolution."""
    robot = hearing.source.robot
    root = read_description(robot.path, robot.xacro_arguments)
    if root.tag != "mujoco":
        return {}
    expand_includes(root, robot.path)
    cameras = root.findall("worldbody//camera[@resolution]")
    if len(cameras) != 1:
        return {}
    camera = cameras[0]
    label = f"camera '{camera.get('name', '')}'"
    where = Where(robot.path, label)
    origin = Origin("robot", f"{robot.path.name}'s {label}")
    optics = {"size": Reading(numbers(camera.attrib["resolution"], 2, where / "resolution"), origin)}
    if "fovy" in camera.attrib:
        optics["vertical_fov"] = Reading(numbers(camera.attrib["fovy"], 1, where / "fovy")[0], origin)
    return optics


def _set_camera(hearing: Hearing, index: int, settled: dict[str, Reading]) -> None:
    name = hearing.cameras[index]
    keys = [key for key in _ORDER if key in settled] + [key for key in settled if key not in _ORDER]
    values: dict[str, Any] = {key: settled[key].value for key in keys}
    notes = {key: settled[key].origin.place for key in keys}
    for key, request in _NEEDED.items():
        is_needed = key != "missing" or values.get("type") == "depth"
        if is_needed and key not in values:
            values[key] = Hole()
            notes[key] = f"FILL IN: {request}"
    hearing.draft.set_camera(name, values, notes)


def _connect(hearing: Hearing, terms: list[Term], images: dict[int, Term]) -> None:
    """Give each image to the encoder or to its own input. Any other stays a term, as a flat list."""
    source = hearing.source
    draft = hearing.draft
    encoder = find_encoder(source)
    if encoder is not None:
        if list(images) != [len(terms) - 1]:
            raise InputError(
                f"Nothing says where the output of {encoder.path.name} stands among the terms. It is known only "
                "where the one image is the last term. Pass --kind template, and write policy.stages."
            )
        _set_encoder(hearing, encoder, terms)
        return
    fed = {}
    for index, term in images.items():
        name = hearing.cameras[index]
        term["params"] = {"camera": name}
        port = term.get("input")
        is_alone = [each.get("input") for each in terms].count(port) == 1
        if port is not None and is_alone and len(source.model.inputs.get(port, ())) > 2:
            _refuse_processing(term, name)
            fed[port] = name
    if fed:
        terms[:] = [term for term in terms if term.get("input") not in fed]
        draft.set_images(fed, draft.notes["policy.observations"])


def _set_encoder(hearing: Hearing, encoder: OnnxFile, terms: list[Term]) -> None:
    """Make the encoder a stage, whose output takes the place of the last term."""
    draft = hearing.draft
    name = hearing.cameras[len(terms) - 1]
    _refuse_processing(terms[-1], name)
    ((port, shape),) = encoder.inputs.items()
    ((output, latent),) = encoder.outputs.items()
    stage = f"policy.stages.{ENCODER}"
    draft.set(f"{stage}.model", encoder.path, "Its output follows the other terms.")
    draft.set(f"{stage}.outputs", {output: width(latent)})
    draft.set_images({port: name}, "", ENCODER)
    steps = f"policy.cameras.{name}.steps"
    if isinstance(draft.values[steps], Hole):
        draft.notes[steps] += f". {encoder.path.name} takes the shape {[size or 1 for size in shape]}"
    kept = {key: value for key, value in terms[-1].items() if key == "input"}
    terms[-1] = {"term": "stage_output", "params": {"stage": ENCODER}, **kept}
    if "policy.history.lags" in draft.values:
        terms[-1]["history"] = 1


def _refuse_processing(term: Term, name: str) -> None:
    """Raise InputError if a term that becomes a network's image has a scale, a clip or a history of its own."""
    stated = [key for key in ("scale", "clip", "history") if key in term]
    if stated:
        raise InputError(
            f"The image {name} has its own {' and '.join(stated)} as a term. Take that out of a copy of the trainer's "
            "file, and give it among the camera's steps and history in --cameras."
        )

"""The stage that gives a tracking policy its reference motion.

The policy's own model may hold the motion. One from a file becomes a small model of the same form, so that it is
fingerprinted, archived and replayed like any other.
"""

from __future__ import annotations

import bisect
import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.lab.importing.draft import Term
from sim2real_ros.lab.importing.motion_file import MAX_FRAMES
from sim2real_ros.lab.importing.motion_model import motion_model
from sim2real_ros.lab.importing.motion_source import motion_path, motion_tables
from sim2real_ros.lab.importing.source import width
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trained_terms import MOTION_COMMAND
from sim2real_ros.policy.network import InferenceSettings, open_session
from sim2real_ros.policy.onnx_file import OnnxFile
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.rotations import tilt

_OUTPUTS = {
    MOTION_COMMAND: ("joint_pos", "joint_vel"),
    "motion_anchor_position": ("body_pos_w", "body_quat_w"),
    "motion_anchor_orientation": ("body_quat_w",),
}
_HOLOSOMA_ANCHOR = "ref_quat_xyzw"  # its export gives the anchor alone
_FAR_START = 0.5  # rad


def set_motion(hearing: Hearing, terms: Sequence[Term]) -> None:
    """Add the stage that gives the reference motion, if a term reads it, and point those terms at it."""
    tracking = [term for term in terms if term["term"] in _OUTPUTS]
    if not tracking:
        return
    draft = hearing.draft
    model = hearing.source.model
    anchor = hearing.evidence.settle("motion_anchor")
    if anchor is None and any(term["term"] != MOTION_COMMAND for term in tracking):
        raise Where(model.path).error("tracks a motion, and nothing names its anchor body")
    frame = anchor.value if anchor else hearing.source.robot.base
    wanted = list(dict.fromkeys(name for term in tracking for name in _OUTPUTS[term["term"]]))
    params = {"stage": "motion", "frame": frame, "body": 0}
    if "time_step" not in model.inputs:
        sizes = _attach_motion(hearing, frame, wanted)
    else:
        if _HOLOSOMA_ANCHOR in model.outputs:
            wanted = [_HOLOSOMA_ANCHOR if name == "body_quat_w" else name for name in wanted]
            params |= {"output": _HOLOSOMA_ANCHOR, "quaternion": "xyzw"}
        elif "body_quat_w" in wanted:
            params |= _in_model(hearing, frame)
        sizes = _use_own_model(hearing, wanted, str(params.get("quaternion", "wxyz")))
    draft.set("policy.stages.motion.time_step", "time_step")
    draft.set("policy.stages.motion.outputs", sizes)
    for term in tracking:
        if term["term"] == MOTION_COMMAND:
            term["term"] = "stage_output"
            term["params"] = {"stage": "motion", "output": list(_OUTPUTS[MOTION_COMMAND])}
        else:
            term["params"] = dict(params)


def _in_model(hearing: Hearing, frame: str) -> dict[str, object]:
    """Return where the anchor is among the bodies of the model's own motion, and in what order its quaternion is."""
    bodies = hearing.evidence.settle("motion_bodies")
    if bodies is None or frame not in bodies.value:
        raise Where(hearing.source.model.path).error(f"its anchor '{frame}' is not among its body_names")
    order = hearing.evidence.settle("quaternion_order")
    turned = {"quaternion": order.value} if order and order.value != "wxyz" else {}
    return {"body": bodies.value.index(frame), **turned}


def _use_own_model(hearing: Hearing, wanted: list[str], order: str) -> dict[str, int]:
    model = hearing.source.model
    if hearing.source.answers.motion or hearing.source.answers.motion_fps:
        raise InputError(f"--motion and --motion-fps: {model.path.name} holds its own motion.")
    for name in wanted:
        if name not in model.outputs:
            raise Where(model.path).error(f"tracks a motion, and has no '{name}'. Export it with its motion.")
    note = "The same model, asked first for the motion's next frame."
    hearing.draft.set("policy.stages.motion.model", model.path, note)
    hearing.draft.not_used += [
        f"{file.name}: the model holds its own motion" for file in hearing.source.motions
    ]
    if "joint_pos" in model.outputs:
        bodies = hearing.evidence.first("motion_bodies") or [""]
        has_root = "body_quat_w" in model.outputs and bodies[0] == hearing.source.robot.base
        _describe(hearing, model.path, *_own_motion(model, order if has_root else ""))
    return {name: width(model.outputs[name]) for name in wanted}


def _own_motion(model: OnnxFile, root_order: str) -> tuple[int, Array, float]:
    """Return the length of the model's own motion, the joints in its first frame, and its root's largest tilt.

    `root_order` is that of the first body's quaternion, or '' if that body is not known to be the root.
    """
    session = open_session(model.path, InferenceSettings(), Where(model.path))
    fed = {name: np.zeros([size or 1 for size in shape], np.float32) for name, shape in model.inputs.items()}

    def output_at(step: int, name: str = "joint_pos") -> Array:
        fed["time_step"][...] = step
        return session.run([name], fed)[0].ravel()

    try:
        last = output_at(MAX_FRAMES)
        end = bisect.bisect_left(
            range(MAX_FRAMES), True, key=lambda step: np.array_equal(output_at(step), last)
        )
        lean = 0.0
        if root_order:
            places = [root_order.index(part) for part in "wxyz"]
            lean = max(tilt(*output_at(step, "body_quat_w")[places]) for step in range(end + 1))
        return end + 1, output_at(0), lean
    except Exception as error:  # its exceptions share no base class
        cause = " ".join(str(error).split())
        raise Where(model.path).error(
            f"cannot play its motion to the end and hold it there: {cause}"
        ) from error


def _attach_motion(hearing: Hearing, frame: str, wanted: list[str]) -> dict[str, int]:
    """Read the motion's file into a model beside the deployment, and return the sizes of its `wanted` outputs."""
    path = motion_path(hearing)
    tables = motion_tables(hearing, path, frame)
    content = motion_model({name: tables[name] for name in wanted})
    name = f"motion-{hashlib.sha256(content).hexdigest()[:8]}.onnx"
    hearing.draft.attachments[name] = content
    hearing.draft.set("policy.stages.motion.model", name, f"Made from {path.name}.")
    _describe(hearing, path, len(tables["joint_pos"]), tables["joint_pos"][0], float(tables["lean"].max()))
    return {name: tables[name].shape[1] for name in wanted}


def _describe(hearing: Hearing, path: Path, frames: int, first: Array, lean: float) -> None:
    """Record the motion's length and lean. If it starts far from the default pose, start simulated runs there."""
    draft = hearing.draft
    draft.motion_seconds = round(frames * draft.values["policy.period"], 6)
    draft.motion_lean = lean
    draft.warnings.append(
        f"The motion in {path.name} lasts {draft.motion_seconds:g} s. Each run plays it from its start, and then "
        "holds its last frame."
    )
    joints = [hearing.source.robot.joints[name] for name in hearing.joints]
    if len(first) != len(joints):
        return
    pose = np.clip(first.astype(float), [joint.lower for joint in joints], [joint.upper for joint in joints])
    distance = np.abs(pose - list(draft.by_joint("policy.default_pose").values()))
    if distance.max() <= _FAR_START:
        return
    draft.set_by_joint(
        "simulation.start_pose", (np.trunc(pose * 1e4) / 1e4).tolist(), "The motion's first frame."
    )
    draft.warnings.append(
        f"The motion starts {distance.max():.2f} rad from the default pose, at {joints[distance.argmax()].name}. "
        "Simulated runs start there. Put the real robot in that pose before a run."
    )

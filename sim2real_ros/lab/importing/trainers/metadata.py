"""A contract in the model's own metadata: mjlab, BeyondMimic and legged_control2."""

from __future__ import annotations

import math
from typing import Any

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.lab.importing.action_parts import ActionPart, Bound, set_action
from sim2real_ros.lab.importing.draft import Draft, Term, shaped
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import TrainerFiles, conflict, width
from sim2real_ros.lab.importing.trainers.legged_control import controller_period, controller_settings
from sim2real_ros.lab.importing.trainers.playground import BIPED_CLOCK
from sim2real_ros.policy.contract import Numbers
from sim2real_ros.policy.onnx_file import OnnxFile

_TERMS = {
    **{name: name for name in ("base_lin_vel", "base_ang_vel", "projected_gravity")},
    **dict.fromkeys(("joint_pos", "joint_pos_rel", "joint_positions"), "joint_pos_rel"),
    **dict.fromkeys(("joint_vel", "joint_vel_rel", "joint_velocities"), "joint_vel"),
    **dict.fromkeys(("actions", "last_action"), "last_action"),
    **dict.fromkeys(("command", "velocity_commands"), "goal"),
    **dict.fromkeys(("phase", "gait_phase"), "gait_phase"),
    **dict.fromkeys(("motion_anchor_pos_b", "motion_ref_pos_b"), "motion_anchor_position"),
    **dict.fromkeys(("motion_anchor_ori_b", "motion_ref_ori_b"), "motion_anchor_orientation"),
}
_NAMES = ("joint_names", "observation_names", "command_names", "body_names", "action_target_names")
_NUMBERS = ("joint_stiffness", "joint_damping", "default_joint_pos", "action_scale", "action_offset")
_MOTION = {
    "stage_output": ("joint_pos", "joint_vel"),
    "motion_anchor_position": ("body_pos_w", "body_quat_w"),
    "motion_anchor_orientation": ("body_quat_w",),
}


def metadata_section(model: OnnxFile, warnings: list[str]) -> Section:
    """Return the metadata as a section of lists. Of a repeated key the last counts, as in ONNX Runtime."""
    texts: dict[str, str] = {}
    for key, text in model.metadata:
        if texts.get(key, text) != text:
            warnings.append(
                f"Conflict: {model.path.name} repeats the metadata key {key}. Used, as ONNX Runtime does, "
                f"the last: {text}. Not used, the earlier: {texts[key]}."
            )
        texts[key] = text
    where = Where(model.path, "metadata")
    data = dict[str, Any](texts)
    for key, text in texts.items():
        words = [word.strip() for word in text.split(",")] if text.strip() else []
        if key in _NAMES:
            data[key] = words
        elif key in _NUMBERS or key.startswith(("observation_terms_", "observation_history_")):
            rows = [[_number(part, where / key) for part in word.split(";")] for word in words]
            data[key] = [row[0] if len(row) == 1 else row for row in rows]
    return Section(data, where)


def _number(text: str, where: Where) -> float:
    try:
        return float({"true": "1", "false": "0"}.get(text.strip().lower(), text))
    except ValueError:
        raise where.error(f"'{text[:80]}' is not a number") from None


def read_metadata(source: TrainerFiles) -> Draft:
    """Return a draft from the model's metadata, or from legged_control2's file if the model has none."""
    draft = Draft("metadata")
    file = metadata_section(source.model, draft.warnings)
    if "joint_names" not in file:
        draft.kind = "legged_control2"
        file = controller_settings(source)
    source.set_period(draft, *controller_period(source))
    names = file.get("joint_names", tuple[str, ...])
    joints = source.stated_order(names, file.where / "joint_names", file.cite())
    draft.set_joints(joints, file.cite("joint_names"))
    draft.set_by_joint("policy.default_pose", file.numbers("default_joint_pos", len(names)), file.cite())
    for gain, key in (("kp", "joint_stiffness"), ("kd", "joint_damping")):
        values = file.get(key, Numbers, ())
        if values and len(values) != len(names) and getattr(source.answers, gain) is None:
            raise (file.where / key).error(
                f"has {len(values)} values for {len(names)} joints, and does not say which joints have no "
                "motor. Pass --kp and --kd, with 0 for those."
            )
        source.set_gain(draft, gain, values if len(values) == len(names) else None, file.cite(key))
    driven = _driven(source, draft, file)
    _read_observations(source, draft, file, len(driven))
    pose = draft.by_joint("policy.default_pose")
    size = len(driven)
    scale = file.get("action_scale", Numbers)
    offset = file.get("action_offset", Numbers, ())
    for key, values in (("action_scale", scale), ("action_offset", offset or (0.0,))):
        if len(values) not in (1, size):
            raise (file.where / key).error(f"has {len(values)} values for {size} joints")
    offsets = _for_each_joint(offset, size) if offset else [pose[name] for name in driven]
    set_action(draft, [ActionPart("position", driven, _for_each_joint(scale, size), offsets)], file)
    return draft


def _for_each_joint(values: Numbers, size: int) -> list[float]:
    return list(values) * size if len(values) == 1 else list(values)


def _driven(source: TrainerFiles, draft: Draft, file: Section) -> list[str]:
    if "action_target_names" in file:
        return source.named(
            file.get("action_target_names", tuple[str, ...]), file.where / "action_target_names"
        )
    kp = draft.by_joint("policy.kp")
    return [name for name in draft.joints if kp[name] > 0]


def _per_term(file: Section, key: str, kind: Any, default: Any) -> tuple[Any, ...]:
    size = len(file.data["observation_names"])
    values = file.get(key, tuple[kind, ...], (default,) * size)
    if len(values) != size:
        raise (file.where / key).error(f"has {len(values)} entries for {size} observations")
    return tuple(values)


def _read_observations(source: TrainerFiles, draft: Draft, file: Section, actions: int) -> None:
    names = file.get("observation_names", tuple[str, ...])
    scales = _per_term(file, "observation_terms_scale", float | Numbers, 1.0)
    clips = _per_term(file, "observation_terms_clip", tuple[Bound, Bound], None)
    if "observation_history_lengths" in file:
        lengths = _per_term(file, "observation_history_lengths", int, 0)
    else:
        lengths = _per_term(file, "observation_terms_history_length", int, 0)
    flat = _per_term(file, "observation_terms_flatten_history_dim", int, 1)
    layouts = {each for each, length in zip(flat, lengths, strict=True) if length > 1}
    if len(layouts) > 1:
        raise file.where.error("flattens the history of some terms and not of others, which is not supported")
    if layouts == {0}:
        draft.set("policy.history.layout", "frame_major", file.cite("observation_terms_flatten_history_dim"))
    commands = file.get("command_names", tuple[str, ...], ())
    if len(commands) > 1:
        raise (file.where / "command_names").error(f"lists {', '.join(commands)}, and only one is supported")
    terms = []
    for index, name in enumerate(names):
        term = source.translate(draft, name, _TERMS, file.where / "observation_names" / index)
        if term["term"] == "goal" and commands == ("motion",):
            term = {
                "term": "stage_output",
                "params": {"stage": "motion", "output": ["joint_pos", "joint_vel"]},
            }
        terms.append(shaped(term, scales[index], clips[index], lengths[index]))
    draft.set("policy.observations", terms, file.cite("observation_names"))
    _read_motion(source, draft, file, terms)
    _read_clock(source, draft, terms, actions)
    if draft.uses("goal"):
        draft.set_velocity_goal(None)


def _read_motion(source: TrainerFiles, draft: Draft, file: Section, terms: list[Term]) -> None:
    """Add the stage that gives the reference motion, if a term reads it.

    The export holds the reference motion too, and gives its frame for a `time_step`.
    """
    wanted = [name for term in terms for name in _MOTION.get(term["term"], ())]
    if not wanted:
        return
    model = source.model
    missing = {"time_step", *wanted} - {*model.inputs, *model.outputs}
    if missing:
        name = missing.pop()
        raise Where(model.path).error(f"tracks a motion, and has no '{name}'. Export it with its motion.")
    for term in terms:
        if term["term"].startswith("motion_anchor"):
            anchor = file.get("anchor_body_name", str)
            bodies = file.get("body_names", tuple[str, ...])
            if anchor not in bodies:
                raise (file.where / "anchor_body_name").error(f"'{anchor}' is not among body_names")
            term["params"] = {"stage": "motion", "frame": anchor, "body": bodies.index(anchor)}
    outputs = {name: width(model.outputs[name]) for name in wanted}
    draft.set(
        "policy.stages.motion.model", model.path, "The same model, asked first for the motion's next frame."
    )
    draft.set("policy.stages.motion.time_step", "time_step")
    draft.set("policy.stages.motion.outputs", outputs)


def _read_clock(source: TrainerFiles, draft: Draft, terms: list[Term], actions: int) -> None:
    """Set the gait clock's parameters, which metadata does not give.

    The width that the other terms leave shows the clock's form.
    """
    clock = next((term for term in terms if term["term"] == "gait_phase"), None)
    if clock is None:
        return
    joints = len(draft.joints)
    period = source.answers.gait_period
    widths = {"joint_pos_rel": joints, "joint_vel": joints, "last_action": actions, "gait_phase": 4}
    size_with_biped_clock = sum(widths.get(term["term"], 3) * term.get("history", 1) for term in terms)
    if size_with_biped_clock in map(width, source.model.inputs.values()):
        clock["params"] = {**BIPED_CLOCK, "period": period or BIPED_CLOCK["period"]}
        draft.warnings.append(
            "The metadata does not define `phase`. Assumed from its 4 values: MuJoCo Playground's clock, two "
            f"cosines and two sines half a cycle apart, with a period of {clock['params']['period']:.4g} s. "
            "--gait-period sets the period."
        )
    elif period is None:
        raise InputError(
            f"{source.model.path} observes a gait clock, and lacks its period. Pass --gait-period."
        )
    else:
        clock["params"] = {"period": period}
        draft.warnings.append("The metadata does not define `phase`. Assumed: its sine, then its cosine.")


def compare_with_metadata(source: TrainerFiles, draft: Draft) -> None:
    """Raise InputError if the model's metadata contradicts the draft.

    Where a folder's files and its model both state the contract, they must be of one training run.
    """
    file = metadata_section(source.model, draft.warnings)
    names = source.named(file.get("joint_names", tuple[str, ...]), file.where / "joint_names")
    if names != draft.joints:
        in_files = (",".join(draft.joints), draft.notes["policy.joints"])
        raise conflict("the joint order", in_files, (",".join(names), file.cite()))
    for key, theirs in (
        ("default_pose", "default_joint_pos"),
        ("kp", "joint_stiffness"),
        ("kd", "joint_damping"),
    ):
        ours = draft.by_joint(f"policy.{key}")
        values = file.get(theirs, Numbers, ())
        if len(values) != len(names):
            continue
        rounding = 0.006 if key == "default_pose" else 0.06  # people shorten these when they copy them
        for name, value in zip(names, values, strict=True):
            if not math.isclose(ours[name], value, rel_tol=0.005, abs_tol=rounding):
                first = f"{ours[name]:g}", draft.notes[f"policy.{key}"]
                raise conflict(f"{key} of {name}", first, (f"{value:g}", file.cite(theirs)))

"""A contract in the model's own metadata: mjlab, BeyondMimic and legged_control2."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from sim2real_ros.lab.importing.action_parts import Bound
from sim2real_ros.lab.importing.evidence import Reading
from sim2real_ros.lab.importing.joint_order import OrderClues
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import TrainerFiles, width
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trained_terms import (
    MOTION_COMMAND,
    TrainedTerm,
    oldest_first,
    state_processing,
    state_terms,
    translate,
)
from sim2real_ros.lab.importing.trainers.isaac_terms import MJLAB_STILL
from sim2real_ros.lab.importing.trainers.mjlab_sensors import STOCK_SENSORS, described_sensor
from sim2real_ros.lab.importing.trainers.playground import BIPED_CLOCK, BIPED_PERIOD
from sim2real_ros.policy.contract import Numbers

HARMLESS = ("run_path", "observation_terms_flatten_history_dim")
_TERMS = {
    **{name: name for name in ("base_lin_vel", "base_ang_vel", "projected_gravity", MOTION_COMMAND)},
    **dict.fromkeys(("joint_pos", "joint_pos_rel", "joint_positions"), "joint_pos_rel"),
    **dict.fromkeys(("joint_vel", "joint_vel_rel", "joint_velocities"), "joint_vel"),
    **dict.fromkeys(("actions", "last_action"), "last_action"),
    **dict.fromkeys(("command", "velocity_commands"), "goal"),
    **dict.fromkeys(("phase", "gait_phase"), "gait_phase"),
    **dict.fromkeys(("motion_anchor_pos_b", "motion_ref_pos_b"), "motion_anchor_position"),
    **dict.fromkeys(("motion_anchor_ori_b", "motion_ref_ori_b"), "motion_anchor_orientation"),
}
_KNOWN_COMMANDS = ("twist", "base_velocity", "motion")
_GAIN_KEYS = ("joint_stiffness", "joint_damping")


def find_order(source: TrainerFiles, clues: OrderClues) -> None:
    """Add the order that the metadata states."""
    file = source.files["metadata"]
    if "joint_names" in file:
        clues.stated.append(Reading(source.joints_at(file, "joint_names"), file.origin("joint_names")))


def state_metadata(hearing: Hearing) -> None:
    """State all that the metadata gives. It has no period."""
    file = hearing.source.files["metadata"]
    if "default_joint_pos" in file:
        hearing.state_column("default_pose", file, "default_joint_pos")
    driven = _driven(hearing, file)
    _state_gains(hearing, file, driven)
    _state_action(hearing, file, driven)
    if "observation_names" in file:
        _state_observations(hearing, file, len(driven))
    if "anchor_body_name" in file:
        hearing.evidence.state(
            "motion_anchor", file.get("anchor_body_name", str), file.origin("anchor_body_name")
        )
    if "body_names" in file:
        hearing.evidence.state(
            "motion_bodies", file.get("body_names", tuple[str, ...]), file.origin("body_names")
        )


def _driven(hearing: Hearing, file: Section) -> list[str]:
    """Return the joints of the action. Unless a source names them, they are those that have a stiffness."""
    if "action_target_names" in file:
        joints = hearing.source.joints_at(file, "action_target_names")
        hearing.evidence.state("action_order", joints, file.origin("action_target_names"))
        return joints
    if stated := hearing.evidence.first("action_order"):
        return list(stated)
    joints = hearing.joints
    for kp in (file.get("joint_stiffness", Numbers, ()), hearing.source.answers.kp or ()):
        if len(kp) == len(joints) and any(kp):
            joints = [name for name, gain in zip(joints, kp, strict=True) if gain > 0]
            break
    hearing.evidence.assume("action_order", joints, file.origin())
    return joints


def _state_gains(hearing: Hearing, file: Section, driven: list[str]) -> None:
    """State the gains. mjlab lists them only for the joints that have motors."""
    columns = []
    motors = [name for name in hearing.joints if name in driven]
    for fact, key in zip(("kp", "kd"), _GAIN_KEYS, strict=True):
        values = file.get(key, Numbers, ())
        joints = next((each for each in (hearing.joints, motors) if len(each) == len(values)), [])
        columns.append(dict(zip(joints, values, strict=False)))
        if values and not joints:
            cause = f"has {len(values)} values for {len(hearing.joints)} joints, and does not say which have no motor"
            file.set_aside(key, f"it {cause}")
            hearing.evidence.lack(
                fact, (file.where / key).error(f"{cause}. Pass --kp and --kd, with 0 for those.")
            )
    hearing.state_exported_gains(
        columns[0], columns[1], (file.origin(_GAIN_KEYS[0]), file.origin(_GAIN_KEYS[1]))
    )


def _state_action(hearing: Hearing, file: Section, driven: list[str]) -> None:
    for key in ("action_scale", "action_offset"):
        values = file.get(key, Numbers, ())
        if len(values) == 1:
            values *= len(driven)
        if values and len(values) != len(driven):
            raise (file.where / key).error(f"has {len(values)} values for {len(driven)} joints")
        hearing.evidence.state(key, dict(zip(driven, values, strict=False)), file.origin(key))
    absolute = dict.fromkeys(driven, "position")
    if "run_path" in file:  # mjlab and BeyondMimic write it, and export only this type
        hearing.evidence.assume("action_type", absolute, file.origin())
    else:
        note = (
            f"{file.cite()} does not say what the action is. Assumed: target = default pose + scale × action. "
            "For legged_control2's relative actions, import the folder with controllers.yaml, and pass --policy."
        )
        hearing.evidence.assume("action_type", absolute, file.origin(), note)


def named_terms(hearing: Hearing, file: Section, key: str, commands_key: str) -> list[TrainedTerm]:
    """Return the terms that a list names, under the names that mjlab and legged_control2 give them."""
    commands = file.get(commands_key, tuple[str, ...], ())
    if len(commands) > 1 and hearing.evidence.first("observations") is None:
        raise (file.where / commands_key).error(f"lists {', '.join(commands)}, and only one is supported")
    if len(commands) == 1 and commands[0] not in _KNOWN_COMMANDS:
        note = f"{file.cite(commands_key)} does not say what '{commands[0]}' is. Assumed: a velocity vx, vy, yaw rate."
        hearing.evidence.assume("goal", "velocity", file.origin(commands_key), note)
    terms = []
    for index, name in enumerate(file.get(key, tuple[str, ...])):
        term = translate(hearing, name, _TERMS, file.where / key / index)
        if term.kind == "goal" and commands == ("motion",):
            term.kind = MOTION_COMMAND
        terms.append(term)
    return terms


def _per_term(file: Section, key: str, kind: Any) -> tuple[Any, ...]:
    """Return a key's entry for each term, or None for each if the key is absent."""
    size = len(file.data["observation_names"])
    values = file.get(key, tuple[kind, ...], (None,) * size)
    if len(values) != size:
        raise (file.where / key).error(f"has {len(values)} entries for {size} observations")
    return tuple(values)


def _state_observations(hearing: Hearing, file: Section, actions: int) -> None:
    terms = named_terms(hearing, file, "observation_names", "command_names")
    history_key = "observation_history_lengths"
    if history_key not in file:
        history_key = "observation_terms_history_length"
    scales = _per_term(file, "observation_terms_scale", float | Numbers)
    clips = _per_term(file, "observation_terms_clip", tuple[Bound, Bound])
    lengths = _per_term(file, history_key, int)
    flat = _per_term(file, "observation_terms_flatten_history_dim", int)
    layouts = set()
    for term, scale, clip, length, flattened in zip(terms, scales, clips, lengths, flat, strict=True):
        term.scale = scale
        term.clip = clip
        term.lags = None if length is None else oldest_first(length)
        if (length or 0) > 1:
            layouts.add("frame_major" if flattened == 0 else "term_major")
    if len(layouts) > 1:
        raise file.where.error("flattens the history of some terms and not of others, which is not supported")
    origin = file.origin("observation_names")
    state_terms(hearing, terms, origin)
    state_processing(hearing, terms, origin, min(layouts, default="term_major"), "first", False)
    if None in scales and "run_path" in file:
        note = f"{file.cite()} gives no scales for its terms. Assumed: 1. env.yaml in the same folder would settle it."
        hearing.evidence.assume("term_scale", dict.fromkeys(range(len(terms)), 1.0), origin, note)
    _assume_clock(hearing, file, terms, actions)
    if "run_path" in file and "env" not in hearing.source.files:
        _note_sensors(hearing, file, terms)


def _note_sensors(hearing: Hearing, file: Section, terms: Sequence[TrainedTerm]) -> None:
    """Note an IMU that is off the base's origin or axes. Only newer versions of mjlab read it there."""
    for name, kind in STOCK_SENSORS.items():
        if kind not in [term.kind for term in terms]:
            continue
        sensor = described_sensor(hearing, name, file.where)
        if sensor is not None and sensor.params:
            hearing.draft.warnings.append(
                f"{file.cite()} does not say where {kind} is measured. Assumed: at the base's origin, in its axes. "
                f"If training read the sensor {name} of {hearing.source.robot.path.name}, give the term "
                f"`params: {json.dumps(sensor.params)}`. env.yaml in the same folder would settle it."
            )


def _assume_clock(hearing: Hearing, file: Section, terms: Sequence[TrainedTerm], actions: int) -> None:
    """Assume the gait clock's form, which metadata does not give. The width that the other terms leave shows it."""
    clocks = [index for index, term in enumerate(terms) if term.kind == "gait_phase"]
    joints = len(hearing.joints)
    widths = {"joint_pos_rel": joints, "joint_vel": joints, "last_action": actions, "gait_phase": 4}
    size_with_biped_clock = sum(widths.get(term.kind, 3) * len(term.lags or [0]) for term in terms)
    form: list[tuple[str, Any]] = []
    note = "The metadata does not define `phase`. Assumed: its sine, then its cosine."
    kind = hearing.source.answers.kind
    if kind == "unitree_rl_mjlab":
        form = [("still_below", MJLAB_STILL)]
    elif kind != "unitree_rl_lab":
        note += (
            " Assumed too: it runs on at a zero command. If training stopped it there, as unitree_rl_mjlab does, the "
            "robot will not stand still: pass --kind unitree_rl_mjlab."
        )
    if clocks and size_with_biped_clock in map(width, hearing.source.model.inputs.values()):
        form = sorted(BIPED_CLOCK.items())
        note = (
            "The metadata does not define `phase`. Assumed from its 4 values: MuJoCo Playground's clock, two "
            "cosines and two sines half a cycle apart."
        )
        period_note = f"Assumed: Playground's gait period, {BIPED_PERIOD:.4g} s. --gait-period sets another."
        hearing.evidence.assume("gait_period", BIPED_PERIOD, file.origin(), period_note)
    if clocks:
        hearing.evidence.assume("term_params", dict.fromkeys(clocks, form), file.origin(), note)

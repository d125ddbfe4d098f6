"""rl_sar's `config.yaml`, over the robot's `base.yaml`."""

from __future__ import annotations

from typing import Literal

from sim2real_ros.lab.importing.draft import Draft, shaped
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.robot.quantities import Count, Period, Positive

_TERMS = {
    "lin_vel": "base_lin_vel",
    # All of these end in the base frame.
    **dict.fromkeys(("ang_vel", "ang_vel_body", "ang_vel_world"), "base_ang_vel"),
    "gravity_vec": "projected_gravity",
    "commands": "goal",
    "dof_pos": "joint_pos_rel",
    "dof_vel": "joint_vel",
    "actions": "last_action",
}
_SCALES = {
    "base_lin_vel": "lin_vel_scale",
    "base_ang_vel": "ang_vel_scale",
    "joint_pos_rel": "dof_pos_scale",
    "joint_vel": "dof_vel_scale",
}


def read_rl_sar(source: TrainerFiles) -> Draft:
    """Return a draft from rl_sar's files."""
    own = next(section for _, section in source.files["rl_sar"].maps())
    base = own
    if "rl_sar_base" in source.files:
        base = next(section for _, section in source.files["rl_sar_base"].maps())
    draft = Draft("rl_sar")

    def holder(key: str) -> Section:
        """Return the file that gives `key`. The policy's own overrides the robot's."""
        return own if key in own or key not in base else base

    def column(key: str) -> tuple[list[float], str]:
        return holder(key).numbers(key, len(draft.joints)), holder(key).cite(key)

    periods = []
    if "dt" in holder("dt"):
        period = holder("dt").get("dt", Period) * holder("decimation").get("decimation", Count)
        periods.append((period, f"{holder('dt').cite('dt')} × decimation"))
    source.set_period(draft, *periods)
    _read_joints(source, draft, holder("joint_mapping"), holder("joint_names"))
    draft.set_by_joint("policy.default_pose", *column("default_dof_pos"))
    for gain in ("kp", "kd"):
        source.set_gain(draft, gain, *column(f"rl_{gain}"))
    wheels = holder("wheel_indices").get("wheel_indices", tuple[int, ...], ())
    if not all(0 <= index < len(draft.joints) for index in wheels):
        raise (holder("wheel_indices").where / "wheel_indices").error("names a joint that does not exist")
    _read_observations(source, draft, own, wheels)

    draft.set("policy.action.type", "position")
    if wheels:
        types = {draft.joints[index]: "velocity" for index in wheels}
        draft.set("policy.action.types", types, holder("wheel_indices").cite("wheel_indices"))
    draft.set_by_joint("policy.action.scale", *column("action_scale"))
    if own.data.get("clip_actions_lower") and own.data.get("clip_actions_upper"):
        low, note = column("clip_actions_lower")
        high, _ = column("clip_actions_upper")
        ends = zip(low, high, strict=True)
        draft.set_bounds("policy.action.clip", dict(zip(draft.joints, ends, strict=True)), note)
        if len(set(low)) == len(set(high)) == 1:
            draft.set("policy.action.clip", [low[0], high[0]])
        draft.set("policy.action.feed_back", "clipped")
    if draft.uses("goal"):
        draft.set_velocity_goal(None)
    if "torque_limits" in holder("torque_limits"):
        efforts, note = column("torque_limits")
        draft.limits["effort"] = dict(zip(draft.joints, efforts, strict=True)), note
    return draft


def _read_joints(source: TrainerFiles, draft: Draft, mapped: Section, named: Section) -> None:
    mapping = mapped.get("joint_mapping", tuple[int, ...])
    if "joint_names" not in named:
        why = f"{mapped.where.file} names no joints, and no base.yaml in a folder above it does."
        draft.set_joints(source.given_order(why, len(mapping)), "--joint-order")
        return
    names = named.get("joint_names", tuple[str, ...])
    if not all(0 <= index < len(names) for index in mapping):
        raise (mapped.where / "joint_mapping").error(f"must lie between 0 and {len(names) - 1}")
    note = f"{named.cite('joint_names')}, in the order of {mapped.cite('joint_mapping')}"
    where = named.where / "joint_names"
    draft.set_joints(source.stated_order([names[index] for index in mapping], where, note), note)


def _read_observations(source: TrainerFiles, draft: Draft, file: Section, wheels: tuple[int, ...]) -> None:
    terms = []
    bound = file.get("clip_obs", Positive)
    for index, name in enumerate(file.get("observations", tuple[str, ...])):
        term = source.translate(draft, name, _TERMS, file.where / "observations" / index)
        ours = term["term"]
        scale = file.get(_SCALES[ours], float) if ours in _SCALES else 1.0
        if ours == "goal":
            scale = file.numbers("commands_scale", 3)
        elif ours == "joint_pos_rel":  # a wheel's angle is hidden from the policy
            scale = [0.0 if place in wheels else scale for place in range(len(draft.joints))]
        terms.append(shaped(term, scale, (-bound, bound)))
    draft.set("policy.observations", terms, file.cite("observations"))
    draft.set("policy.scale_first", True, "rl_sar scales a term, and then clips it.")
    lags = file.get("observations_history", tuple[int, ...], ())
    if lags:
        priority = file.get("observations_history_priority", Literal["time", "term"])
        draft.set("policy.history.lags", list(lags), file.cite("observations_history"))
        draft.set("policy.history.layout", "frame_major" if priority == "time" else "term_major")
        draft.set("policy.history.fill", "zero")

"""What the runs of an imported deployment must show, where the defaults do not fit its kind of policy."""

from __future__ import annotations

from sim2real_ros.deployment.gate_settings import TRACKING_ERROR, Criteria
from sim2real_ros.policy.importers.draft import Draft

_WORKING_EFFORT = 0.4  # of the limit, RMS
_WORKING_ACTION = 2.0
_TETHERED_SCALE = 0.5  # the default


def set_gates(draft: Draft, efforts: list[float]) -> None:
    """`efforts` are the joints' effort limits."""
    _set_task(draft)
    if not draft.holes:
        _allow_for_soft_joints(draft, efforts)
    if "safety.envelopes.powered.slew" in draft.values:
        note = "Twice the default: at half the slew limit, the same move is limited for twice as long."
        draft.set("gates.tethered.max_saturation", (Criteria.max_saturation or 0) / _TETHERED_SCALE, note)
        draft.warnings.append("gates.tethered.max_saturation is twice its default, for the slew limit.")


def _set_task(draft: Draft) -> None:
    if draft.values.get("policy.goal", {}).get("type") == "velocity":
        draft.set("topics.goal", "cmd_vel")
        draft.set("gates.task.type", "velocity", "Judged by odometry, which must then be published.")
        draft.set("gates.task.tolerance", 0.2, "Our choice, in m/s. Set what your task needs.")
    elif "gates.task.frame" in draft.values:
        draft.set("gates.task.tolerance", 0.05, "Our choice, in m. Set what your task needs.")


def _allow_for_soft_joints(draft: Draft, efforts: list[float]) -> None:
    """A soft joint carries its load by standing off its target."""
    if draft.values["policy.action.type"] != "position":
        return
    kp, scale = draft.by_joint("policy.kp"), draft.by_joint("policy.action.scale")
    bounds = {
        joint: round(min(_WORKING_EFFORT * effort / kp[joint], _WORKING_ACTION * abs(scale.get(joint, 0))), 2)
        for joint, effort in zip(draft.joints, efforts, strict=True)
        if kp[joint] > 0
    }
    soft = {joint: bound for joint, bound in bounds.items() if bound > TRACKING_ERROR}
    if soft:
        note = (
            f"Our choice, in rad RMS: the error at which kp pulls with {_WORKING_EFFORT:.0%} of the effort limit, "
            f"and at most what an action of {_WORKING_ACTION:g} asks for. Other joints keep {TRACKING_ERROR}."
        )
        draft.set("gates.tethered.max_tracking_error", soft, note)
        draft.set("gates.powered.max_tracking_error", soft)
        draft.warnings.append(
            f"The gates allow soft joints a tracking error of up to {max(soft.values()):g} rad, not {TRACKING_ERROR}."
        )

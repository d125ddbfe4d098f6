"""The sections of an imported deployment that no trainer gives: safety and simulation."""

from __future__ import annotations

import math

from sim2real_ros.lab.importing.draft import Draft
from sim2real_ros.lab.importing.known_robots import recognize
from sim2real_ros.robot.description import Robot

_BASE_TERMS = (
    "projected_gravity",
    "base_ang_vel",
    "base_lin_vel",
    "base_orientation",
    "motion_anchor_orientation",
)
_LONGEST_COMMAND_PERIOD = 0.02  # s
_HEAVY_DAMPING = 0.5  # of kd
_TILT = 0.8  # rad
_LARGEST_TILT = 1.5  # rad: a robot that lies on the floor still trips
_LEAN_MARGIN = 0.3  # rad past a motion's own lean
_ARM_SLEW = 0.6  # of each speed limit


def is_mobile(draft: Draft, robot: Robot) -> bool:
    """Return whether the robot's base is free, by its description or by what the policy observes."""
    return robot.floating or draft.uses(*_BASE_TERMS)


def set_safety(draft: Draft, robot: Robot, speeds: list[float]) -> None:
    """Set the safe state and the envelopes that suit a walker or an arm. `speeds` are the joints' velocity limits."""
    mobile = is_mobile(draft, robot)
    if robot.floating:
        draft.set(
            "robot.floating", True, "As the description has it. A URDF given with --robot may not say so."
        )
    elif mobile:
        draft.set("robot.floating", True, "The policy observes the motion of the base.")
    draft.notes["safety"] = (
        "The supervisor's defaults hold wherever nothing is set. The sources say nothing of motor currents, "
        "temperatures, the battery or the workspace, so those interlocks are NOT ON: set robot.motors, "
        "safety.temperature, safety.voltage and safety.zones from your robot's data sheet before using hardware."
    )
    if "robot.driver.profile" in draft.values:
        draft.notes["safety"] = (
            "The arm's profile, and then the supervisor's defaults, hold wherever nothing is set. Nothing describes "
            "the workspace, so that interlock is NOT ON: set safety.zones before using hardware."
        )
    if mobile:
        _set_mobile(draft, robot)
    else:
        draft.set("safety.safe_state.kind", "hold", "The base is fixed, and damping would drop an arm.")
        _slow_targets(draft, speeds)
    _require_safe_gains(draft, robot, mobile)
    period = draft.values["policy.period"]
    if isinstance(period, float) and period > _LONGEST_COMMAND_PERIOD:
        steps = math.ceil(period / _LONGEST_COMMAND_PERIOD - 1e-9)
        draft.set(
            "safety.command_period", period / steps, f"{steps} commands in each of the policy's periods."
        )
    _count_damping_once(draft, robot)


def _set_mobile(draft: Draft, robot: Robot) -> None:
    draft.set(
        "safety.safe_state.kind", "damp", "The base is free, so a stop lets it sink. Catch it on a tether."
    )
    known = recognize(robot)
    if (
        known is not None
        and known.stop_damping is not None
        and draft.joints
        and "policy.kd" not in draft.holes
    ):
        least, origin = known.stop_damping
        note = f"At least {least:g} ({origin}). Under the policy's kd alone, it falls hard onto its joints' stops."
        damping = [max(kd, least) for kd in draft.by_joint("policy.kd").values()]
        draft.set_by_joint("safety.safe_state.kd", damping, note)
    note = "Our choice: under a longer blend, the policy cannot balance through its first step."
    draft.set("safety.blend_time", 0.2, note)
    _set_tilt(draft)
    note = "Our choice: at the default of half its speed limits, the swing of a healthy leg trips."
    draft.set("safety.envelopes.tethered.scale", 0.8, note)


def _set_tilt(draft: Draft) -> None:
    needed = round(draft.motion_lean + _LEAN_MARGIN, 2)
    if needed <= _TILT:
        note = (
            "Our choice: a walking robot that leans this far is falling. Raise it for a policy that means to."
        )
        draft.set("safety.tilt", _TILT, note)
        return
    limit = min(needed, _LARGEST_TILT)
    note = f"The motion leans by {draft.motion_lean:.2f} rad, so safety.tilt is {limit:g} rad, not {_TILT:g}."
    draft.set("safety.tilt", limit, note)
    if limit < needed:
        draft.warnings.append(
            f"{note} That may trip, and a higher limit would miss a fall. Only you can lift it."
        )
    else:
        draft.warnings.append(f"{note} A fall is noticed that much later.")


def _slow_targets(draft: Draft, speeds: list[float]) -> None:
    if draft.values["policy.action.type"] == "position" and all(map(math.isfinite, speeds)):
        note = (
            f"Our choice: {_ARM_SLEW:.0%} of each speed limit. This policy's targets jump, and a joint that "
            "chases a target at its full speed overshoots into an overspeed trip."
        )
        draft.set_by_joint("safety.envelopes.powered.slew", [round(_ARM_SLEW * x, 4) for x in speeds], note)


def _require_safe_gains(draft: Draft, robot: Robot, mobile: bool) -> None:
    if {"policy.joints", "policy.kp", "policy.kd"} & set(draft.holes):
        return
    if 0 in draft.by_joint("policy.kd").values() and "safety.safe_state.kd" not in draft.values:
        draft.leave_open("safety.safe_state.kd", "the damping of a stop, since the policy's kd is 0")
    limp = [name for name, kp in draft.by_joint("policy.kp").items() if kp == 0]
    if not mobile and any(robot.joints[name].kind != "continuous" for name in limp):
        draft.leave_open(
            "safety.safe_state.kp", "the stiffness that holds the arm, since the policy's kp is 0"
        )


def _count_damping_once(draft: Draft, robot: Robot) -> None:
    """Turn the simulator's passive damping off where it only stands for the policy's kd."""
    if not draft.joints or "policy.kd" in draft.holes or "simulation.joint_damping" in draft.values:
        return
    gains = draft.by_joint("policy.kd")
    shares = {name: robot.joints[name].damping / kd for name, kd in gains.items() if kd > 0}
    same = [name for name, share in shares.items() if math.isclose(share, 1)]
    heavy = [name for name, share in shares.items() if share >= _HEAVY_DAMPING]
    if len(same) > len(gains) / 2:
        note = f"The passive damping in {robot.path.name} stands for the policy's kd, which the motors apply here."
        draft.set("simulation.joint_damping", 0, note)
    elif len(heavy) > len(gains) / 2:
        draft.warnings.append(
            f"{robot.path.name} gives {heavy[0]} a passive damping of {robot.joints[heavy[0]].damping:g}, beside the "
            f"policy's kd of {gains[heavy[0]]:g}. If training had none, set simulation.joint_damping to 0."
        )

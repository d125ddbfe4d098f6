"""The IK and binary parts of an imported action."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from transforms3d.euler import quat2euler

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.importing.evidence import Reading
from sim2real_ros.lab.importing.statements import Hearing


def set_groups(hearing: Hearing, groups: Reading) -> None:
    """Set `policy.action.ik` and `policy.action.binary`, from the keys of each group by its first joint."""
    draft = hearing.draft
    solvers = [dict(group) for group in groups.value.values() if "frame" in group]
    grippers = [group for group in groups.value.values() if "frame" not in group]
    if solvers:
        order = hearing.evidence.settle("quaternion_order")
        if order is None:
            request = "Nothing shows which Isaac Lab's IK this is. Pass --quaternion-order wxyz or xyzw."
            raise hearing.evidence.request("quaternion_order", request)
        for solver in solvers:
            _adapt_to_version(hearing, solver, order.value)
        draft.set("policy.action.ik", solvers, f"{groups.origin.place}. The version: {order.origin.place}")
        draft.warnings.append(
            "The IK's targets are steps from the measured position, so training's gains set how fast the arm moves. "
            "A stiffer servo moves it faster. If nothing carries the arm's weight, it sags, and a relative "
            "command lets it keep sinking: set policy.gravity unless the robot compensates."
        )
    if grippers:
        draft.set("policy.action.binary", grippers, groups.origin.place)


def as_rpy(quaternion: Sequence[float] | None, order: str) -> list[float]:
    """Return the roll, pitch and yaw of a quaternion in training's order. None is no rotation."""
    if quaternion is None:
        return [0.0, 0.0, 0.0]
    if not 0.99 < math.hypot(*quaternion) < 1.01:
        raise InputError(f"The source's rotation {list(quaternion)} is not a unit quaternion.")
    wxyz = quaternion if order == "wxyz" else (quaternion[3], *quaternion[:3])
    return [round(angle, 12) + 0.0 for angle in quat2euler(wxyz)]


def _adapt_to_version(hearing: Hearing, solver: dict[str, Any], order: str) -> None:
    """Set what Isaac Lab 3 changed, along with the order of its quaternions."""
    rpy = as_rpy(solver.pop("rot", None), order)
    if any(rpy):
        solver["rpy"] = rpy
    takes_quaternion = solver["command"] == "pose" and not solver["relative"]
    if takes_quaternion:
        solver["quaternion"] = order
    if order == "wxyz":
        solver["jacobian"] = "isaac_lab_2"
        if takes_quaternion:
            solver["normalize"] = False
        hearing.draft.warnings.append(
            f"Before version 3, Isaac Lab takes the Jacobian at the centre of mass of {solver['frame']}, which its "
            "files do not give. Assumed: the link's origin. Otherwise set mass_centre under policy.action.ik."
        )
    elif any(rpy) or any(solver.get("offset", ())):
        hearing.draft.warnings.append(
            "Assumed: the IK's body_offset enters the Jacobian exactly, as in Isaac Lab 3.0.0. Some builds of "
            "version 3 keep the older rule. For those, set `jacobian: isaac_lab_2` under policy.action.ik."
        )

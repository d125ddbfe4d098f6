"""Drills of the collision guard: the arm heads into itself, and a link heads into each zone."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import numpy as np

from sim2real_ros.deployment.collision_model import labels, sampled_poses
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.drill.result import DrillResult, add_witness_findings, judge_condition, not_applicable
from sim2real_ros.lab.drill.rig import Rig, Stage
from sim2real_ros.lab.drill.stopping import at_rest, move_straight
from sim2real_ros.robot.clearances import Box
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.collisions import CollisionModel
from sim2real_ros.safety.faults import Fault

PACE = 0.8  # of the envelope's speed
DEPTH = 0.02  # m by which two capsules overlap at the end of the move
_POSES_TRIED = 1000
_PATHS_TRIED = 30
_LEAD = 8  # shares of the way for which the other gaps must stay open, since the guard looks ahead
_TOO_LATE = (
    "The collision guard stops the arm too late. See that every link has capsules that hold it. Then lower "
    "safety.braking.deceleration to what the arm can do, or raise safety.collisions.lookahead."
)
_SHARES = np.linspace(0, 1, 40)[:, None]


def link_approaches(stage: Stage) -> Iterator[DrillResult]:
    """Check that an arm that heads into itself, or a link that heads into a zone, stops and touches nothing."""
    deployment = stage.deployment
    model = deployment.limits.collisions
    folding = "the arm heads into itself"
    if model is None or deployment.robot.floating:
        yield not_applicable(folding, "the robot is not a fixed arm with safety.collisions")
        return
    boxes = [other if isinstance(other, Box) else None for _, other in model.clearances.gaps]
    if None not in boxes:
        yield not_applicable(folding, "no two links are guarded")
    for box in dict.fromkeys(boxes):
        name = folding if box is None else f"a link heads across the boundary of '{box.name}'"
        rows = np.flatnonzero([each == box for each in boxes]).tolist()
        yield _approach(stage, model, name, rows, Fault.COLLISION if box is None else Fault.ZONE)


def _approach(stage: Stage, model: CollisionModel, name: str, rows: list[int], fault: Fault) -> DrillResult:
    """Move toward a pose that closes one of the gaps `rows`, and judge the stop."""
    rig = at_rest(stage)
    if not rig.armed:
        return judge_condition(
            name, "it stops clear", False, f"tripped before the drill: {rig.why_stopped()}"
        )
    way = _way_to_touch(rig, model, rows)
    if way is None:
        return not_applicable(name, "no straight move was found that leads there")
    try:
        rig.witness.touches(rig.witness.mark_start())
    except InputError as error:
        warning = f"No drill shows that the collision guard stops the arm in time. {error}"
        return dataclasses.replace(
            not_applicable(name, "the witness cannot read the shapes"), warning=warning
        )
    began = rig.witness.mark_start()
    fault_at = began
    end = rig.now() + move_straight(rig, way, PACE) + 1.0
    while rig.armed and rig.now() < end:
        fault_at = rig.witness.mark_start()
        rig.tick()
    rig.come_to_rest()

    spared = {frozenset(pair) for pairs in model.left_out.values() for pair in pairs}
    spared -= {frozenset(labels(gap)) for gap in model.clearances.gaps}
    touches = {
        pair: depth for pair, depth in rig.witness.touches(began).items() if frozenset(pair) not in spared
    }
    if not touches and fault not in rig.seen:
        return not_applicable(name, f"the arm did not get there. {rig.why_stopped()}".rstrip(". "))
    result = judge_condition(name, "it stops clear", not rig.armed, "no stop")
    breaches = [f"{a} went {1e3 * depth:.1f} mm into {b}" for (a, b), depth in touches.items()]
    if breaches:
        result = dataclasses.replace(result, warning=_TOO_LATE)
    return add_witness_findings(result, rig.witness.travel(fault_at), breaches)


def _way_to_touch(rig: Rig, model: CollisionModel, rows: list[int]) -> Array | None:
    """Return a short straight move of the joints on which one of the gaps `rows` is the first to close."""
    start = rig.state.position
    envelope = rig.limits.powered
    poses = sampled_poses(rig.deployment.robot, rig.deployment.joints, _POSES_TRIED)
    ends = np.clip(poses, envelope.lower, envelope.upper)
    ways = ends[model.clearances.measure(ends)[:, rows].min(axis=1) < -DEPTH] - start
    for way in ways[np.abs(ways).max(axis=1).argsort()][:_PATHS_TRIED]:
        closed = model.clearances.measure(start + _SHARES * way) < model.margins
        first = closed[:, rows].any(axis=1).argmax()
        if not np.delete(closed, rows, axis=1)[: first + _LEAD].any():
            return np.asarray(way)
    return None


DRILLS = (link_approaches,)

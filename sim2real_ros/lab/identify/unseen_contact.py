"""Find contact that nobody recorded: bursts of torque that the twin lacks, and that come from outside."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sim2real_ros.inputs.errors import require
from sim2real_ros.lab.identify.evidence import white_noise
from sim2real_ros.lab.identify.first_guesses import respond
from sim2real_ros.lab.identify.position_problem import PositionProblem
from sim2real_ros.lab.identify.problem import rms
from sim2real_ros.lab.identify.rigid_body import INERTIA, LOAD
from sim2real_ros.lab.identify.spans import merged
from sim2real_ros.robot.quantities import Array

ndimage = require("scipy.ndimage", "analysis")

_CUTOFF = 5.0  # Hz
# In spreads of the missing torque: a burst reaches the first, and lasts while it is above the second.
_BURST = 7.0
_FRINGE = 3.0
_FAINTEST = 0.04  # of the strongest burst: so much of it is its own echo
_MOST_TOUCHING = 0.4  # of the log's time
_BEFORE = 0.15  # s left out before a burst, which is noticed late
_AFTER = 0.2  # s left out after it
_FELT = 0.12  # of the torque at the joint that feels it most
_ONE_SIGNED = 0.75
_ALIKE = 0.25  # of the bursts' RMS: the most that a fault of the joint itself may leave
_DRAGGING = 0.75  # the cosine between the torque and that of dry friction, above which it is friction
_SHORT = 0.3  # s at over half of a burst's peak
_RISE = 0.02  # s before a burst shows
_SAME_WAY = 0.45  # the least length of the mean of the bursts' directions
_LIKE_A_HOLD = 0.85  # the cosine between the torques and those of targets that are held
_POWER_LOSS = "a motor that loses power"
_LOST_COMMANDS = "commands that do not arrive"
_SIZES = {
    _POWER_LOSS: (0.0, 1.5),
    _LOST_COMMANDS: (0.5, 2.0),
}  # the multiples of its pattern that each can be
_LONGEST_AT_AN_END = 1.5  # s: what lasts longer, from the log's start or to its end, is a lasting change


@dataclass(frozen=True)
class Touches:
    """Bursts of torque that the twin lacks. With no `doubt`, they look like contact."""

    edges: Array  # starts and ends, alternating, in s into the log; with a margin
    joint: int  # the outermost that feels them
    joints: tuple[int, ...]  # all that do
    torque: float  # the peak at that joint, in N·m
    time: float  # s into the log, when the first begins
    strength: float  # the peak, in spreads of the missing torque at other times
    share: float  # of the missing torque's square that lies in the bursts
    doubt: str


def find_touches(problem: PositionProblem, vector: Array) -> Touches | None:
    """Return the bursts of torque that the twin `vector` lacks, or None if its error does not come in bursts."""
    joints = range(len(problem.joints))
    torques = np.array([problem.filtered(problem.missing_torque(joint, vector), _CUTOFF) for joint in joints])
    if not np.isfinite(torques).all():
        return None
    scored = problem.scored_nodes()
    torques -= np.median(torques[:, scored], axis=1, keepdims=True)
    torques *= scored
    floors = [problem.resolution(j, vector) * problem.impedance(j, vector).stiffness for j in joints]
    spreads = np.maximum(1.48 * np.median(np.abs(torques[:, scored]), axis=1), floors)
    strengths = np.abs(torques) / spreads[:, None]
    strength = strengths.max(axis=0)
    echo = _FAINTEST * strength.max()
    labels, _ = ndimage.label(strength > max(_FRINGE, echo / 4))
    touching = np.isin(labels, labels[strength > max(_BURST, echo)])
    if not 0 < touching[scored].mean() <= _MOST_TOUCHING:
        return None
    bursts = [cut for (cut,) in ndimage.find_objects(ndimage.label(touching)[0])]
    times = problem.node_times
    peaks = np.abs(torques[:, touching]).max(axis=1)
    clear = strengths[:, touching].max(axis=1) > _BURST
    felt = np.flatnonzero(clear & (peaks > _FELT * peaks[clear].max())).tolist()
    return Touches(
        edges=merged(
            np.ravel([(times[cut.start] - _BEFORE, times[cut.stop - 1] + _AFTER) for cut in bursts])
        ),
        joint=felt[-1],
        joints=tuple(felt),
        torque=float(peaks[felt[-1]]),
        time=float(times[bursts[0].start]),
        strength=float(strength.max()),
        share=float((strength[touching] ** 2).sum() / (strength**2).sum()),
        doubt=_doubt(problem, vector, torques, bursts, felt),
    )


def _doubt(
    problem: PositionProblem, vector: Array, torques: Array, bursts: list[slice], felt: list[int]
) -> str:
    """Return why the bursts may be something other than contact, or ''."""
    times = problem.node_times
    scored = np.flatnonzero(problem.scored_nodes())
    for cut in bursts:
        at_an_end = cut.start <= scored[0] or cut.stop > scored[-1]
        if at_an_end and times[cut.stop - 1] - times[cut.start] > _LONGEST_AT_AN_END:
            return "It lasts from the log's start or to its end, so it may be a lasting change of the robot."
    nodes = np.r_[tuple(bursts)]
    joint = max(felt, key=lambda joint: torques[joint, nodes] @ torques[joint, nodes])
    torque = torques[joint]
    if sum(abs(torque[cut].sum()) for cut in bursts) < _ONE_SIGNED * np.abs(torque[nodes]).sum():
        return "The torque swings both ways, as in a vibration or a fault of timing. A touch pushes one way."
    if doubt := _doubt_about_short_bursts(problem, torques, bursts):
        return doubt
    if _reading_jumps(problem, vector, joint, bursts):
        return "The reading jumps, which no force can make a joint do."
    fault = _own_fault(problem, vector, joint, torque, bursts)
    # Power that is lost at several joints looks the same at each.
    if fault == _POWER_LOSS and any(
        _own_fault(problem, vector, j, torques[j], bursts) != fault for j in felt
    ):
        fault = ""
    if fault:
        return f"It looks as much like {fault}."
    if len(felt) == 1 and joint > 0 and not _is_steady(torque, bursts):
        return "Only one joint feels it, and not those that carry it, so it may be a fault of that joint."
    return ""


def _own_fault(
    problem: PositionProblem, vector: Array, joint: int, torque: Array, bursts: list[slice]
) -> str:
    """Return a passing fault of the joint itself that would give the same torque, or ''.

    A burst's end is noticed late, so each is compared only until it begins to fade.
    """
    period = problem.nodes[0][1]
    rising = []
    for cut in bursts:
        size = np.abs(torque[cut])
        fading = np.flatnonzero(size > 0.6 * size.max())[-1] - round(_BEFORE / 2 / period)
        rising.append(slice(cut.start, cut.start + max(fading, 1)))
    nodes = np.r_[tuple(rising)]
    impedance = problem.guided_impedance(joint, vector)

    def as_seen(pattern: Array) -> Array:
        return problem.filtered(impedance.stiffness * respond(impedance, pattern, period), _CUTOFF)

    everywhere = np.r_[tuple(bursts)]
    dragging = as_seen(-np.sign(problem.motion[joint, :, 1]))[everywhere]
    if _cosine(dragging, torque[everywhere]) > _DRAGGING:
        return "friction that comes and goes"
    tables = problem.tables(joint, vector)
    needed = as_seen(tables[:, INERTIA] * problem.motion[joint, :, 2] + tables[:, LOAD])[nodes]
    for name, pattern in _own_faults(problem, joint, bursts).items():
        seen = as_seen(pattern)[nodes]
        size = seen @ torque[nodes] / (seen @ seen + 1e-30)
        left = rms(torque[nodes] - size * seen)
        # A motor that pushes against an obstacle is matched by it too, but for the torque that the links need.
        resisted = name == _POWER_LOSS and left > 0.5 * rms(needed)
        low, high = _SIZES.get(name, (0.0, math.inf))
        if low < size < high and left < _ALIKE * rms(torque[nodes]) and not resisted:
            return name
    return ""


def _own_faults(problem: PositionProblem, joint: int, bursts: list[slice]) -> dict[str, Array]:
    """Return the torque that each of a joint's own passing faults would add during the bursts, up to its size."""
    target, push, kp, kd = problem.commands_at_nodes(joint)
    position, velocity, _ = problem.motion[joint].T
    during = np.zeros(len(target))
    held = target.copy()
    for cut in bursts:
        during[cut] = 1.0
        held[cut] = target[cut.start]
    return {
        _POWER_LOSS: -during * (kp * (target - position) - kd * velocity + push),
        "a joint that stiffens": -during * velocity,
        _LOST_COMMANDS: kp * (held - target),
    }


def _doubt_about_short_bursts(problem: PositionProblem, torques: Array, bursts: list[slice]) -> str:
    """Return why the strong, short bursts are unlike touches of an obstacle, by their directions over the joints."""
    period = problem.nodes[0][1]
    sizes = np.linalg.norm(torques, axis=0)
    strongest = max(sizes[cut].max() for cut in bursts)
    commands = [problem.commands_at_nodes(joint) for joint in range(len(torques))]
    pulls = np.array([kp.max() * target for target, _, kp, _ in commands])
    directions = []
    like_a_hold = []
    for cut in bursts:
        peak = cut.start + sizes[cut].argmax()
        if sizes[peak] < 0.25 * strongest or (sizes[cut] > 0.5 * sizes[peak]).sum() * period > _SHORT:
            continue
        directions.append(torques[:, peak] / sizes[peak])
        rise = cut.start + np.argmax(sizes[cut] > 0.15 * sizes[peak])
        began = max(rise - round(_RISE / period), 0)
        withheld = pulls[:, [began]] - pulls[:, began : began + peak - rise + 1]
        like_a_hold.append(_cosine(torques[:, rise : peak + 1].sum(axis=1), withheld.sum(axis=1)))
    if directions and len(torques) > 1 and np.mean(like_a_hold) > _LIKE_A_HOLD:
        return f"It looks as much like {_LOST_COMMANDS}."
    if directions and np.linalg.norm(np.mean(directions, axis=0)) < _SAME_WAY:
        return "The short bursts push in different directions. An obstacle pushes one way."
    return ""


def _cosine(one: Array, other: Array) -> float:
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-30))


def _reading_jumps(problem: PositionProblem, vector: Array, joint: int, bursts: list[slice]) -> bool:
    """Return whether the error changes between two samples by more than the joint's speed and noise allow."""
    order = np.argsort(problem.times[joint])
    error = problem.residual(joint, vector)[order]
    time = problem.times[joint][order]
    inside = np.zeros(len(time), bool)
    for cut in bursts:
        inside |= (time > problem.node_times[cut.start] - _BEFORE) & (time < problem.node_times[cut.stop - 1])
    steps = np.diff(error)
    # A jump stands out from the steps on both sides of it. An impact changes the speed, which lasts.
    alone = np.minimum(np.abs(steps[1:-1] - steps[:-2]), np.abs(steps[1:-1] - steps[2:]))
    alone *= (steps[1:-1] - steps[:-2]) * (steps[1:-1] - steps[2:]) > 0
    even = np.diff(time)[1:-1] < 3 * np.median(np.diff(time))
    largest = np.max(alone[inside[1:-2] & even], initial=0.0)
    return bool(largest > max(12 * white_noise(error), 0.25 * np.abs(error[inside]).max(initial=0.0)))


def _is_steady(torque: Array, bursts: list[slice]) -> bool:
    """Return whether the torque is about constant through the middle of each burst, as in a push."""
    middles = [np.array_split(torque[cut], 4)[1:3] for cut in bursts]
    return all(len(a) > 10 and np.std([*a, *b]) < 0.1 * abs(np.mean([*a, *b])) for a, b in middles)

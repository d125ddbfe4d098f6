"""Compare a contract with reference samples, and name the likely mistake."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from sim2real_ros.lab.checking.arrangement import Attempt, Reading, copies_quaternion, rearranged
from sim2real_ros.lab.checking.mismatch import (
    NETWORK_TOLERANCE,
    TOLERANCE,
    UNEXPLAINED,
    Explanation,
    Mistake,
    SampleComparison,
    fit_lines,
)
from sim2real_ros.lab.checking.sample_playback import Playback
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.onnx_file import read_onnx
from sim2real_ros.policy.reference_range import STILL
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.policy.samples import Samples
from sim2real_ros.policy.terms import TermSetup
from sim2real_ros.robot.command import KD, KP

_IK_DIFFERS = (
    "a setting under policy.action.ik is not training's, or the samples hold the targets of the last physics "
    "step, and not of the first"
)
_BINARY_DIFFERS = "the open or closed target or the threshold under policy.action.binary is not training's"
_VECTORS = ("base_", "world_", "frame_", "goal_", "projected_gravity")


@dataclass(frozen=True)
class SampleDiagnosis:
    """The mistakes that the samples show, and what they could not test."""

    samples: int
    mistakes: list[Mistake]
    untested: list[str]  # observations that never varied, where a mistake could hide
    unknown_order: list[str] = field(default_factory=list)  # terms whose quaternion order they cannot test
    camera_warnings: list[str] = field(default_factory=list)  # what they cannot test of the cameras


def diagnose(
    runner: PolicyRunner, settings: PolicySettings, setup: TermSetup, samples: Samples
) -> SampleDiagnosis:
    """Compare the observation, the network, the targets and the gains with the trainer's samples."""
    playback = Playback(runner, settings, samples)
    builder = runner.builder
    with np.errstate(all="ignore"):
        mistakes = [
            *_observations(Attempt(Reading(runner, setup, settings, samples))),
            *_network(playback, settings, samples),
            *_targets(playback, settings),
            *_header(runner, settings, samples),
        ]
    still = np.ptp(playback.observation, axis=0) <= STILL
    untested = [
        name
        for name, entry, constant in zip(builder.names, builder.entries, still, strict=True)
        if constant and entry.lag == 0 and settings.observations[entry.term].term not in ("constant", "image")
    ]
    unknown_order = []
    if samples.header.quaternion is None:
        terms = [term for stage in settings.stages.values() for term in stage.observations]
        terms += settings.observations
        unknown_order = list(dict.fromkeys(term.term for term in terms if copies_quaternion(term, settings)))
    return SampleDiagnosis(len(samples.resets), mistakes, untested, unknown_order)


def _observations(attempt: Attempt) -> Iterator[Mistake]:
    attempt, mistakes = rearranged(attempt)
    yield from mistakes
    settings = attempt.settings
    builder = attempt.builder
    found = attempt.found
    wrong = attempt.wrong
    if _standardized(found, wrong):
        text = (
            "Training shifts and scales each value by its own amount. Record the observation before that, "
            "and export the model with it"
        )
        yield Mistake("missing normalizer", "observation", (), found.largest(wrong), text)
        return
    for index, term in enumerate(settings.observations):
        own = [column for column, entry in enumerate(builder.entries) if entry.term == index]
        newest = min(builder.entries[column].lag for column in own)
        newest_columns = [column for column in own if builder.entries[column].lag == newest]
        frame = newest_columns[: builder.widths[index]]
        bad = [column for column in frame if column in wrong]
        if bad:
            whole = _whole_term(attempt, index, frame, bad)
            causes = {column: whole or found.explain(column) for column in bad}
        else:
            bad = [column for column in own if column in wrong]
            causes = dict.fromkeys(
                bad, Explanation("history order", "the newest values agree, and older ones do not")
            )
        labels = {column: builder.entries[column].label for column in bad}
        yield from _grouped(found, term.term, causes, labels)


def _standardized(found: SampleComparison, wrong: Sequence[int]) -> bool:
    """Return whether most values are off, each by its own shift and scale, as after a normalizer."""
    if len(wrong) < max(0.7 * len(found.names), 4):
        return False
    lines = [fit_lines(found.ours[:, [column]], found.theirs[:, column]) for column in wrong]
    exact_slopes = [line.slope[0] for line in lines if line.exact[0]]
    distinct_slopes = {f"{slope:.3g}" for slope in exact_slopes}
    mostly_linear = len(exact_slopes) > 0.7 * len(wrong)
    return mostly_linear and len(distinct_slopes) > min(len(wrong) / 2, 20)


def _whole_term(attempt: Attempt, index: int, frame: list[int], bad: list[int]) -> Explanation | None:
    """Return a cause that shows only in the term's values together, or None.

    `frame` holds the columns of the term's newest values, and `bad` those of them that differ.
    """
    found = attempt.found
    term = attempt.settings.observations[index]
    name = term.term
    differing = ~found.close(found.ours[:, bad], found.theirs[:, bad]).all(axis=1)
    if not (differing & ~np.array(attempt.reading.samples.resets)).any():
        return Explanation("start", "only an episode's first step differs. Begin recording at a reset")
    if (
        copies_quaternion(term, attempt.settings)
        and not differing.all()
        and attempt.agrees_but_for_sign(index)
    ):
        return Explanation(
            "sign", "training's quaternion is at times the negative of ours: only one keeps w ≥ 0"
        )
    cause = found.explain_together(frame)
    if cause is not None:
        return cause
    if len(frame) == 3 and name.startswith(_VECTORS):
        spin = attempt.playback.state["angular_velocity"] if name == "base_lin_vel" else None
        cause = found.explain_vector(frame, spin)
        if cause is not None:
            return cause
    if all(found.explain(column).kind == UNEXPLAINED for column in bad):
        if name in ("gait_phase", "progress"):
            return Explanation("timing", "the clock has another period, start or offset")
        if len(bad) > len(frame) / 2 and found.is_noise(bad):
            return Explanation("noise", "the difference is random. Record with observation noise off")
    return None


def _network(playback: Playback, settings: PolicySettings, samples: Samples) -> Iterator[Mistake]:
    ours = playback.our_action()
    theirs = playback.action
    joints = settings.action_labels
    found = SampleComparison(ours, theirs, [f"the action of {name}" for name in joints], NETWORK_TOLERANCE)
    wrong = found.wrong()
    first = np.array(samples.resets)
    if not wrong:
        return
    causes = {column: found.explain(column) for column in wrong}
    if any(cause.kind == UNEXPLAINED for cause in causes.values()):
        if found.agree(np.tanh(ours), theirs):
            cause = Explanation(
                "missing tanh", "training squashes the output, and the exported graph does not"
            )
        elif settings.recurrent and found.agree(ours[first], theirs[first]):
            cause = Explanation("carried state", "only an episode's first step agrees. See policy.recurrent")
        elif found.is_noise(wrong):
            cause = Explanation(
                "noise", "the difference is random. Record the mean action, not a sampled one"
            )
        elif not read_onnx(settings.model).normalizes:
            text = (
                "given training's observation, the graph acts otherwise, and it does not begin by shifting "
                "and scaling its input. If training had no normalizer, this is another checkpoint"
            )
            cause = Explanation("missing normalizer", text)
        else:
            cause = Explanation(
                "wrong model", "given training's observation, the graph acts otherwise: another checkpoint"
            )
        causes = dict.fromkeys(wrong, cause)
    yield from _grouped(found, "network", causes, dict(enumerate(joints)))


def _targets(playback: Playback, settings: PolicySettings) -> Iterator[Mistake]:
    ours, rest = playback.our_target()
    joints = settings.driven
    found = SampleComparison(
        ours - rest, playback.target - rest, [f"the action of {name}" for name in joints], TOLERANCE
    )
    causes = {column: found.explain(column) for column in found.wrong()}
    for column in causes:
        if any(joints[column] in group.joints for group in settings.action.ik):
            causes[column] = Explanation("IK", _IK_DIFFERS)
        elif any(joints[column] in group.joints for group in settings.action.binary):
            causes[column] = Explanation("binary action", _BINARY_DIFFERS)
    for column in [column for column, cause in causes.items() if cause.kind == UNEXPLAINED]:
        action = playback.action[:, [settings.action_labels.index(joints[column])]]
        target = playback.target[:, column]
        position = playback.state["position"][:, settings.joints.index(joints[column])]
        forms = {"an absolute target": target, "an increment of the measured position": target - position}
        for form, values in forms.items():
            if np.ptp(values) > TOLERANCE and fit_lines(action, values).exact[0]:
                causes[column] = Explanation("action type", f"training's action is {form}")
    yield from _grouped(found, "target", causes, dict(enumerate(joints)))


def _header(runner: PolicyRunner, settings: PolicySettings, samples: Samples) -> Iterator[Mistake]:
    header = samples.header
    if header.period is not None and not math.isclose(header.period, settings.period, rel_tol=TOLERANCE):
        text = f"Training has {header.period:g} s, and the contract {settings.period:g} s"
        yield Mistake("timing", "period", (), abs(header.period - settings.period), text)
    for name, row, gains in (("kp", KP, header.kp), ("kd", KD, header.kd)):
        if gains is not None:
            ours = runner.actions.rest[row]
            theirs = np.array(gains)[samples.order(settings.joints)]
            off = np.flatnonzero(~np.isclose(ours, theirs, rtol=0.06))  # people round these to one decimal
            if off.size:
                text = f"Training has {theirs[off[0]]:g}, and the contract {ours[off[0]]:g}"
                joints = tuple(settings.joints[column] for column in off)
                yield Mistake("gain", name, joints, float(np.abs(ours - theirs).max()), text)


def _grouped(
    found: SampleComparison, term: str, causes: dict[int, Explanation], labels: dict[int, str]
) -> Iterator[Mistake]:
    """Yield one mistake for each kind of cause, described by its first entries."""
    for kind in dict.fromkeys(cause.kind for cause in causes.values()):
        columns = [column for column, cause in causes.items() if cause.kind == kind]
        texts = {causes[column].text for column in columns}
        if len(texts) == 1:
            text = texts.pop()
        else:
            text = "; ".join(f"at {labels[column]}, {causes[column].text}" for column in columns[:3])
        entries = tuple(dict.fromkeys(labels[column] for column in columns))
        yield Mistake(kind, term, entries, found.largest(columns), text[0].upper() + text[1:])

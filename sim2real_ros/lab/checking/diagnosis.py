"""Hold a contract against reference samples, and name the likely mistake."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real_ros.lab.checking.mismatch import UNEXPLAINED, Explanation, SampleComparison, fit_lines
from sim2real_ros.lab.checking.sample_playback import Playback
from sim2real_ros.policy.contract import HistorySettings, PolicySettings
from sim2real_ros.policy.observation import ObservationBuilder
from sim2real_ros.policy.onnx_file import read_onnx
from sim2real_ros.policy.reference_range import STILL
from sim2real_ros.policy.runner import PolicyRunner, new_builder
from sim2real_ros.policy.samples import Samples
from sim2real_ros.policy.terms import TermSetup
from sim2real_ros.robot.command import KD, KP

TOLERANCE = 2e-3
_NETWORK_SLACK = 5  # a GPU's reduced precision shows in the action, and in nothing else
_VECTORS = ("base_", "world_", "frame_", "goal_", "projected_gravity")


@dataclass(frozen=True)
class Mistake:
    kind: str
    term: str  # an observation term, or `observation`, `network`, `target`, `kp`, `kd` or `period`
    entries: tuple[str, ...]  # its joints, or places in it
    error: float  # the largest
    text: str

    def __str__(self) -> str:
        listed = ", ".join(self.entries[:6]) + (
            f" and {len(self.entries) - 6} more" * (len(self.entries) > 6)
        )
        place = f"{self.term}[{listed}]" if listed else self.term
        return f"{place} is off by up to {self.error:.3g}. Likely mistake: {self.kind}. {self.text}."


@dataclass(frozen=True)
class SampleDiagnosis:
    samples: int
    mistakes: list[Mistake]
    untested: list[str]  # observations that never varied, where a mistake could hide


def diagnose(
    runner: PolicyRunner, settings: PolicySettings, setup: TermSetup, samples: Samples
) -> SampleDiagnosis:
    playback = Playback(runner, settings, samples)
    builder = runner.builder
    with np.errstate(all="ignore"):
        mistakes = [
            *_observations(playback, builder, settings, setup, samples),
            *_network(playback, settings, samples),
            *_targets(playback, settings),
            *_header(runner, settings, samples),
        ]
    still = np.ptp(playback.observation, axis=0) <= STILL
    untested = [
        name
        for name, entry, constant in zip(builder.names, builder.entries, still, strict=True)
        if constant and entry.lag == 0 and settings.observations[entry.term].term != "constant"
    ]
    return SampleDiagnosis(len(samples.resets), mistakes, untested)


def _observations(
    playback: Playback,
    builder: ObservationBuilder,
    settings: PolicySettings,
    setup: TermSetup,
    samples: Samples,
) -> Iterator[Mistake]:
    def compare(built: ObservationBuilder) -> SampleComparison:
        return SampleComparison(playback.our_observation(built), playback.observation, built.names, TOLERANCE)

    found = compare(builder)
    if not found.wrong():
        return
    if any(entry.lag for entry in builder.entries):
        builders = {
            h: new_builder(dataclasses.replace(settings, history=h), setup) for h in _histories(settings)
        }
        others = {history: compare(built) for history, built in builders.items()}
        best = min(others, key=lambda history: len(others[history].wrong()))
        if len(others[best].wrong()) < len(found.wrong()) / 2:
            changed = [
                f"{k}: {list(v) if k == 'lags' else v}"
                for k, v in vars(best).items()
                if v != getattr(settings.history, k)
            ]
            text = f"Training's history has {', '.join(changed)}"
            yield Mistake("history order", "observation", (), found.largest(found.wrong()), text)
            found = others[best]
            builder = builders[best]
    wrong = found.wrong()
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
        frame = [column for column in own if builder.entries[column].lag == newest][: builder.widths[index]]
        bad = [column for column in frame if column in wrong]
        if bad:
            whole = _whole_term(found, playback, term.term, frame, bad, samples)
            causes = {column: whole or found.explain(column) for column in bad}
        else:
            bad = [column for column in own if column in wrong]
            causes = dict.fromkeys(
                bad, Explanation("history order", "the newest values agree, and older ones do not")
            )
        yield from _grouped(
            found, term.term, causes, {column: builder.entries[column].label for column in bad}
        )


def _histories(settings: PolicySettings) -> list[HistorySettings]:
    given = settings.history
    turned = dataclasses.replace(given, lags=given.lags[::-1])
    if not given.lags:
        turned = dataclasses.replace(
            given, order="newest_first" if given.order == "oldest_first" else "oldest_first"
        )
    layouts: dict[Any, None] = dict.fromkeys((given.layout, "term_major", "frame_major"))
    fills: dict[Any, None] = dict.fromkeys((given.fill, "first", "zero"))
    options = itertools.product((given, turned), layouts, fills)
    return [dataclasses.replace(history, layout=layout, fill=fill) for history, layout, fill in options][1:]


def _standardized(found: SampleComparison, wrong: Sequence[int]) -> bool:
    """Most values are off, each on a line of its own."""
    if len(wrong) < max(0.7 * len(found.names), 4):
        return False
    lines = [fit_lines(found.ours[:, [column]], found.theirs[:, column]) for column in wrong]
    slopes = {f"{line.slope[0]:.3g}" for line in lines if line.exact[0]}
    return sum(line.exact[0] for line in lines) > 0.7 * len(wrong) and len(slopes) > min(len(wrong) / 2, 20)


def _whole_term(
    found: SampleComparison, playback: Playback, name: str, frame: list[int], bad: list[int], samples: Samples
) -> Explanation | None:
    """A cause that shows only in the term's values together."""
    differing = ~found.close(found.ours[:, bad], found.theirs[:, bad]).all(axis=1)
    if not (differing & ~np.array(samples.resets)).any():
        return Explanation("start", "only an episode's first step differs. Begin recording at a reset")
    if (cause := found.explain_together(frame)) is not None:
        return cause
    if len(frame) == 3 and name.startswith(_VECTORS):
        cause = found.explain_vector(
            frame, playback.state["angular_velocity"] if name == "base_lin_vel" else None
        )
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
    joints = settings.driven
    found = SampleComparison(
        ours, theirs, [f"the action of {name}" for name in joints], _NETWORK_SLACK * TOLERANCE
    )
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
    (ours, rest) = playback.our_target()
    joints = settings.driven
    found = SampleComparison(
        ours - rest, playback.target - rest, [f"the action of {name}" for name in joints], TOLERANCE
    )
    causes = {column: found.explain(column) for column in found.wrong()}
    for column in [column for column, cause in causes.items() if cause.kind == UNEXPLAINED]:
        target = playback.target[:, column]
        position = playback.state["position"][:, settings.joints.index(joints[column])]
        forms = {"an absolute target": target, "an increment of the measured position": target - position}
        for form, values in forms.items():
            if np.ptp(values) > TOLERANCE and fit_lines(playback.action[:, [column]], values).exact[0]:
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
    """One mistake of each kind, told by its first entries."""
    for kind in dict.fromkeys(cause.kind for cause in causes.values()):
        columns = [column for column, cause in causes.items() if cause.kind == kind]
        texts = {causes[column].text for column in columns}
        text = "; ".join(f"at {labels[column]}, {causes[column].text}" for column in columns[:3])
        text = texts.pop() if len(texts) == 1 else text
        entries = tuple(dict.fromkeys(labels[column] for column in columns))
        yield Mistake(kind, term, entries, found.largest(columns), text[0].upper() + text[1:])

"""Find mistakes in how an observation is arranged, by trying each other history and quaternion order."""

from __future__ import annotations

import dataclasses
import itertools
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real_ros.lab.checking.mismatch import TOLERANCE, Mistake, SampleComparison
from sim2real_ros.lab.checking.sample_playback import Playback
from sim2real_ros.policy.contract import HistoryLayout, HistorySettings, PolicySettings, TermSettings
from sim2real_ros.policy.runner import PolicyRunner, new_builder
from sim2real_ros.policy.samples import Samples
from sim2real_ros.policy.terms import TermSetup

_OTHER_ORDER: dict[str, Any] = {"wxyz": "xyzw", "xyzw": "wxyz"}


@dataclass(frozen=True)
class Reading:
    """A contract and samples, either of which may be a corrected copy."""

    runner: PolicyRunner
    setup: TermSetup
    settings: PolicySettings
    samples: Samples


class Attempt:
    """The observation that one reading gives, beside the trainer's."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.settings = reading.settings
        self.playback = Playback(reading.runner, reading.settings, reading.samples)
        self.builder = new_builder(reading.settings, reading.setup)
        ours = self.playback.our_observation(self.builder)
        self.found = SampleComparison(ours, self.playback.observation, self.builder.names, TOLERANCE)
        self.wrong = self.found.wrong()

    def with_settings(self, **changes: Any) -> Attempt:
        """Return the attempt with these keys of the contract changed."""
        settings = dataclasses.replace(self.settings, **changes)
        return Attempt(dataclasses.replace(self.reading, settings=settings))

    def with_term(self, index: int, **changes: Any) -> Attempt:
        """Return the attempt with these keys of one term changed."""
        terms = list(self.settings.observations)
        terms[index] = dataclasses.replace(terms[index], **changes)
        return self.with_settings(observations=tuple(terms))

    def wrong_in(self, index: int) -> list[int]:
        """Return the columns of one term that differ."""
        return [column for column in self.wrong if self.builder.entries[column].term == index]

    def agrees_but_for_sign(self, index: int) -> bool:
        """Return whether a term's values have the right magnitudes. A quaternion and its negative are one rotation."""
        columns = self.wrong_in(index)
        return self.found.agree(np.abs(self.found.ours[:, columns]), np.abs(self.found.theirs[:, columns]))

    def mistake(self, kind: str, index: int, text: str) -> Mistake:
        """Return a mistake about the values of one term that differ."""
        columns = self.wrong_in(index)
        labels = tuple(dict.fromkeys(self.builder.entries[column].label for column in columns))
        return Mistake(
            kind, self.settings.observations[index].term, labels, self.found.largest(columns), text
        )


def rearranged(attempt: Attempt) -> tuple[Attempt, list[Mistake]]:
    """Return the attempt with the arrangement that fits the samples best, and the mistakes that this corrects."""
    mistakes: list[Mistake] = []
    for correct in (_whole_history, _term_layouts, _samples_quaternions, _term_quaternions):
        if attempt.wrong:
            attempt, found = correct(attempt)
            mistakes += found
    return attempt, mistakes


def copies_quaternion(term: TermSettings, settings: PolicySettings) -> bool:
    """Return whether the term shows a quaternion of the samples as it is, so that any order passes through it."""
    is_pose = settings.goal is not None and settings.goal.type == "pose"
    return term.term == "base_orientation" or (term.term == "goal" and is_pose)


def _whole_history(attempt: Attempt) -> tuple[Attempt, list[Mistake]]:
    if not any(entry.lag for entry in attempt.builder.entries):
        return attempt, []
    given = attempt.settings.history
    others = (attempt.with_settings(history=history) for history in _histories(given))
    best = min(others, key=lambda other: len(other.wrong))
    if len(best.wrong) >= len(attempt.wrong) / 2:
        return attempt, []
    changed = [
        f"{name}: {list(value) if name == 'lags' else value}"
        for name, value in vars(best.settings.history).items()
        if value != getattr(given, name)
    ]
    text = f"Training's history has {', '.join(changed)}"
    return best, [Mistake("history order", "observation", (), attempt.found.largest(attempt.wrong), text)]


def _histories(given: HistorySettings) -> Iterator[HistorySettings]:
    """Yield every other order, layout and fill that training's history could have had."""
    if given.lags:
        turned = dataclasses.replace(given, lags=given.lags[::-1])
    elif given.order == "oldest_first":
        turned = dataclasses.replace(given, order="newest_first")
    else:
        turned = dataclasses.replace(given, order="oldest_first")
    layouts: dict[Any, None] = dict.fromkeys((given.layout, *typing.get_args(HistoryLayout)))
    fills: dict[Any, None] = dict.fromkeys((given.fill, "first", "zero"))
    options = itertools.product((given, turned), layouts, fills)
    next(options)  # the contract's own
    for history, layout, fill in options:
        yield dataclasses.replace(history, layout=layout, fill=fill)


def _term_layouts(attempt: Attempt) -> tuple[Attempt, list[Mistake]]:
    """Find the terms that alone have another layout."""
    mistakes = []
    for index, term in enumerate(attempt.settings.observations):
        if attempt.builder.lengths[index] == 1 or not attempt.wrong_in(index):
            continue
        given = term.layout or attempt.settings.history.layout
        layout = "term_major" if given == "joint_major" else "joint_major"
        other = attempt.with_term(index, layout=layout)
        if not other.wrong_in(index):
            text = f"Training's history of this term has layout: {layout}"
            mistakes.append(attempt.mistake("history order", index, text))
            attempt = other
    return attempt, mistakes


def _samples_quaternions(attempt: Attempt) -> tuple[Attempt, list[Mistake]]:
    """Find samples whose quaternions are not in the order that their header says.

    Only a term that computes something from a quaternion can show that.
    """
    settings = attempt.settings
    samples = attempt.reading.samples
    order = _OTHER_ORDER[samples.header.quaternion or "wxyz"]
    header = dataclasses.replace(samples.header, quaternion=order)
    other = Attempt(dataclasses.replace(attempt.reading, samples=dataclasses.replace(samples, header=header)))
    text = (
        f"The samples' quaternions are in the order {', '.join(order)}. "
        f'Put "quaternion": "{order}" in their first line'
    )
    mistakes = [
        attempt.mistake("frame", index, text)
        for index, term in enumerate(settings.observations)
        if attempt.wrong_in(index) and not other.wrong_in(index) and not copies_quaternion(term, settings)
    ]
    return (other if mistakes else attempt), mistakes


def _term_quaternions(attempt: Attempt) -> tuple[Attempt, list[Mistake]]:
    """Find the terms that show their quaternion in the wrong order."""
    mistakes = []
    for index, term in enumerate(attempt.settings.observations):
        copies = copies_quaternion(term, attempt.settings)
        if not (copies or term.term == "frame_orientation") or attempt.agrees_but_for_sign(index):
            continue
        given = term.params.get("quaternion", "wxyz")
        order = _OTHER_ORDER[given]
        other = attempt.with_term(index, params={**term.params, "quaternion": order})
        if not other.agrees_but_for_sign(index):
            continue
        if copies and attempt.reading.samples.header.quaternion is None:
            text = (
                f"The contract shows {', '.join(given)}, and the samples do not say their order, so either may be "
                'wrong. Put "quaternion": "xyzw" (Isaac Lab 3) or "wxyz" in their first line, and check again'
            )
        else:
            text = f"Training shows {', '.join(order)}. Give the term params: {{quaternion: {order}}}"
        mistakes.append(attempt.mistake("quaternion order", index, text))
        attempt = other
    return attempt, mistakes

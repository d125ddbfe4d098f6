"""Search for the cameras' settings with which the reference samples agree."""

from __future__ import annotations

import dataclasses
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.lab.checking.cameras.alternatives import alternatives, arrangements
from sim2real_ros.lab.checking.cameras.differences import Difference, differences
from sim2real_ros.lab.checking.cameras.fitting import fitted_geometry, fitted_values
from sim2real_ros.lab.checking.cameras.guess import Fit, Guess, can_stand_for
from sim2real_ros.lab.checking.cameras.recorded_inputs import RecordedInputs, recorded_inputs
from sim2real_ros.lab.checking.cameras.recorded_outputs import RecordedOutputs
from sim2real_ros.lab.checking.mismatch import UNEXPLAINED, Mistake
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.policy.samples import Samples

LONGEST_SEARCH = 120.0  # s for each piece of evidence
_MOST_CHANGES = {RecordedInputs: 4, RecordedOutputs: 2}
_KEPT = 2  # guesses that are changed further, of each round
_GAIN = 0.9  # a guess is kept only if its promise is under this share of the one that it was made from
_RIVAL = 2.0  # a guess whose error is under this multiple of the best one's explains the samples as well
_ROUNDING = 1e-3  # of an error

Evidence = RecordedInputs | RecordedOutputs


@dataclass
class CameraDiagnosis:
    """What the samples show of the cameras."""

    guess: Guess  # the contract's, as far as it could be corrected
    mistakes: list[Mistake] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    is_input_wrong: bool = False  # a recorded input differs from ours, and no guess mends that
    in_doubt: tuple[str, ...] = ()  # the cameras that may or may not be why the networks' outputs differ


def diagnose_cameras(
    runner: PolicyRunner, settings: PolicySettings, samples: Samples, progress: Callable[[str], None]
) -> CameraDiagnosis:
    """Compare each camera that a network sees with the samples. It leaves the runner's cameras changed."""
    contract = Guess({name: settings.cameras[name] for name in settings.seen_cameras})
    result = CameraDiagnosis(contract)
    recorded = recorded_inputs(runner, settings, samples)
    for evidence in recorded.values():
        _examine(evidence, result, progress)
    others = tuple(name for name in contract.cameras if name not in recorded)
    if others and not result.is_input_wrong:
        _examine(RecordedOutputs(others, runner, settings, samples), result, progress)
    return result


def _examine(evidence: Evidence, result: CameraDiagnosis, progress: Callable[[str], None]) -> None:
    """Add what one piece of evidence shows to `result`."""
    start = result.guess
    fit = evidence.begin(start)
    cameras = " and ".join(evidence.names)
    if fit.agrees:
        result.warnings += _blind_spots(evidence, start)
        return
    progress(f"The samples disagree. Trying other settings of {cameras}, for up to {LONGEST_SEARCH:g} s.")
    matches = _search(evidence, start, fit)
    if matches:
        result.guess = matches[0]
        result.mistakes += _mistakes(evidence, fit, [differences(start, match) for match in matches])
    elif isinstance(evidence, RecordedInputs):
        result.is_input_wrong = True
        text = (
            "I cannot tell which step differs: no crop, resize, blur, clip, normalization or order that was tried "
            "gives training's input. Record with augmentation off, and save each frame losslessly"
        )
        result.mistakes.append(Mistake(UNEXPLAINED, "camera", evidence.names, fit.largest, text))
    else:
        result.in_doubt = evidence.names


def _search(evidence: Evidence, start: Guess, start_fit: Fit) -> list[Guess]:
    """Return the simplest guess that agrees, and then its rivals. Return none if none was found."""
    deadline = time.monotonic() + LONGEST_SEARCH
    tried = {start.key}
    kept = [(start, start_fit)]
    matches: list[tuple[Guess, Fit]] = []
    for _ in range(_MOST_CHANGES[type(evidence)]):
        promising = []
        for source in (_usual_changes, _fitted_changes):
            for parent, parent_fit in kept:
                for guess in source(evidence, parent):
                    if guess.key in tried or time.monotonic() > deadline:
                        continue
                    tried.add(guess.key)
                    fit = evidence.judge(guess)
                    if fit.agrees:
                        matches.append((guess, fit))
                    elif fit.promise < _GAIN * parent_fit.promise:
                        promising.append((guess, fit))
            if matches:
                return _best_and_rivals(start, matches)
        kept = sorted(promising, key=lambda each: each[1].promise)[:_KEPT]
    return []


def _best_and_rivals(start: Guess, matches: list[tuple[Guess, Fit]]) -> list[Guess]:
    """Return the match with the fewest kinds of change, and those of other kinds that fit about as well."""
    least_error = min(fit.error for _, fit in matches)
    close = [each for each in matches if each[1].error <= _RIVAL * least_error + _ROUNDING]
    # Of fitted ones, the first has the shortest numbers.
    close.sort(key=lambda each: 0.0 if each[0].fitted else round(each[1].error, 3))
    by_kinds: dict[frozenset[str], Guess] = {}
    for guess, _ in close:
        by_kinds.setdefault(frozenset(each.kind for each in differences(start, guess)), guess)
    fewest = min(map(len, by_kinds))
    return [guess for kinds, guess in by_kinds.items() if len(kinds) == fewest]


def _usual_changes(evidence: Evidence, guess: Guess) -> Iterator[Guess]:
    yield from _swaps(evidence, guess)
    if not guess.delay:
        yield from (dataclasses.replace(guess, delay=delay) for delay in (1, -1))
    for name in evidence.names:
        settings = guess.settings(name)
        alike = [other for other in evidence.names if _same_steps(guess, other, name)]
        for changed in alternatives(settings):
            if len(alike) > 1 and name == alike[0]:  # one script has most often prepared them all
                together = guess
                for other in alike:
                    own = guess.settings(other)
                    together = together.with_settings(other, dataclasses.replace(changed, **_identity(own)))
                yield together
            yield guess.with_settings(name, changed)


def _identity(settings: CameraSettings) -> dict[str, Any]:
    """Return the keys of a camera that have no say in what becomes of a frame."""
    keys = ("topic", "rate", "compressed", "vertical_fov", "timeout", "health")
    return {key: getattr(settings, key) for key in keys}


def _same_steps(guess: Guess, one: str, other: str) -> bool:
    settings = guess.settings(other)
    return dataclasses.replace(guess.settings(one), **_identity(settings)) == settings


def _swaps(evidence: Evidence, guess: Guess) -> Iterator[Guess]:
    if not guess.swapped:
        for pair in itertools.combinations(guess.cameras, 2):
            one, other = (guess.cameras[name] for name in pair)
            if set(pair) & set(evidence.names) and can_stand_for(one, other):
                yield dataclasses.replace(guess, swapped=pair)


def _fitted_changes(evidence: Evidence, guess: Guess) -> Iterator[Guess]:
    if isinstance(evidence, RecordedInputs):
        yield from fitted_values(evidence, guess)
        yield from fitted_geometry(evidence, guess)


def _mistakes(evidence: Evidence, fit: Fit, explanations: list[list[Difference]]) -> Iterator[Mistake]:
    """Yield the mistakes of the one explanation, or a single one that says that there are several."""
    if len(explanations) == 1:
        for kind, cameras, text in explanations[0]:
            yield Mistake(kind, "camera", cameras, fit.largest, f"By {evidence.judged_by}, {text}")
        return
    kinds = " or ".join(" and ".join(each.kind for each in found) for found in explanations)
    texts = "; or ".join(" and ".join(dict.fromkeys(each.text for each in found)) for found in explanations)
    text = f"I cannot tell which, since each agrees with {evidence.judged_by}: {texts}"
    yield Mistake(kinds, "camera", evidence.names, fit.largest, text)


def _blind_spots(evidence: Evidence, guess: Guess) -> list[str]:
    """Return warnings about the mistakes that would have passed too."""
    cameras = " and ".join(evidence.names)
    others = list(_swaps(evidence, guess))
    for name in evidence.names:
        others += [guess.with_settings(name, changed) for changed in arrangements(guess.settings(name))]
    passing = [other for other in others if evidence.judge(other).agrees]
    kinds = dict.fromkeys(each.kind for other in passing for each in differences(guess, other))
    warnings = []
    if kinds:
        warnings.append(
            f"The samples of {cameras} would pass with these mistakes too: {', '.join(kinds)}. "
            "Record a scene that has colour and motion."
        )
    if isinstance(evidence, RecordedOutputs):
        warnings.append(
            f"The samples hold no image input of {cameras}, so a mistake there that changes "
            f"{evidence.judged_by} by under 0.01 could pass. Record it under `images`."
        )
    return warnings

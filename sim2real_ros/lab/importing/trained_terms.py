"""A trainer's observation terms: how they are translated and stated, and the observation that they make."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.lab.importing.draft import Term, shaped
from sim2real_ros.lab.importing.evidence import Origin, Reading
from sim2real_ros.lab.importing.facts import IDLE_CLIP
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.statements import Hearing

MOTION_COMMAND = "motion_command"  # the reference motion's joint positions and velocities
_COUNT = "count"  # among the terms' indices, in the fact `observations`
_UNKNOWN = " (unknown)"
_PER_TERM = ("term_joints", "term_params", "term_input", "term_scale", "term_clip", "term_history")
_WHOLE = ("history_layout", "history_fill", "scale_first")


@dataclass
class TrainedTerm:
    """One term as a source states it. What it does not state is None."""

    kind: str  # our name for it, or '' if we do not know it
    name: str = ""  # the trainer's
    refusal: InputError | None = None  # of a term that we do not know
    joints: Sequence[str] | None = None
    params: Mapping[str, Any] | None = None
    input: str | None = None
    scale: float | Sequence[float] | None = None
    clip: tuple[float, float] | None = None
    lags: Sequence[int] | None = None  # the steps back that its history holds, in their order
    camera: dict[str, Reading] = field(default_factory=dict)  # of an image, by the keys of `policy.cameras`

    @property
    def reads_joints(self) -> bool:
        """Whether it has a value for each of some joints."""
        return self.kind.startswith("joint_")

    @property
    def camera_name(self) -> str:
        """The trainer's name for an image, with only the characters that a camera's name may have."""
        return re.sub(r"\W", "_", self.name, flags=re.ASCII)

    @property
    def is_scaled(self) -> bool:
        """Whether it is stated to have a scale other than 1."""
        scales = self.scale if isinstance(self.scale, Sequence) else [self.scale]
        return any(scale not in (None, 1) for scale in scales)


def oldest_first(length: int) -> list[int]:
    """Return the lags of the usual history. Trainers write a length of 0 or 1 for none."""
    if length > 1000:
        raise InputError(f"A history of {length} steps is over the limit of 1000.")
    return list(reversed(range(max(length, 1))))


def translate(hearing: Hearing, name: str, table: Mapping[str, str], where: Where) -> TrainedTerm:
    """Return our term for one of the trainer's, by `--term` or else by `table`."""
    hearing.term_names.add(name)
    ours = hearing.source.answers.terms.get(name, table.get(name))
    if ours is None:
        refusal = where.error(
            f"the observation '{name}' is unknown. {suggest(name, table)} Pass --term {name}=TERM for a "
            f"built-in term or one from --plugin, or --term {name}=array:SIZE to read it from a topic."
        )
        return TrainedTerm("", name, refusal)
    if table.get(name, ours) != ours:
        note = f"--term reads the observation {name} as {ours}, where its name would mean {table[name]}."
        hearing.draft.warnings += [] if note in hearing.draft.warnings else [note]
    kind, _, size = ours.partition(":")
    if kind != "array":
        return TrainedTerm(ours, name)
    if not (size.isascii() and size.isdigit() and len(size) < 7):
        raise InputError(f"--term {name}={ours}: write array:SIZE, as in array:187.")
    return TrainedTerm("array", name, params={"topic": name, "size": int(size)})


def note_sorted_terms(hearing: Hearing, file: Section, group: Section) -> None:
    """Note a file that was saved with sorted keys, which loses the order of its terms."""
    names = [name for name, _ in group.maps()]
    if len(names) > 2 and names == sorted(names) and list(file.data) == sorted(file.data):
        hearing.draft.warnings.append(
            f"The keys of {file.cite()} are in alphabetical order, as if it was saved again with sorted keys. "
            f"Assumed: training's terms were in that order too: {', '.join(names)}."
        )


def state_terms(
    hearing: Hearing, terms: Sequence[TrainedTerm], origin: Origin, names_are_code: bool = False
) -> None:
    """State an observation.

    Another source may explain a term whose name we do not know. It may not if `names_are_code`: a function that we
    do not know is not the one that a label in another file suggests.
    """
    kinds: dict[int | str, Any] = {_COUNT: len(terms)}
    for index, term in enumerate(terms):
        if term.refusal is None:
            kinds[index] = term.kind
            continue
        hearing.unknown_terms.setdefault(index, term.refusal)
        if names_are_code:
            kinds[index] = term.name + _UNKNOWN
        else:  # the import stops unless another source does explain it
            hearing.draft.not_used.append(
                f"{origin.place}: the name '{term.name}' (another source defines the term)"
            )
    hearing.evidence.state("observations", kinds, origin)
    columns: dict[str, list[Any]] = {
        "term_joints": [term.joints for term in terms],
        "term_params": [None if term.params is None else sorted(term.params.items()) for term in terms],
        "term_input": [term.input for term in terms],
        "term_scale": [term.scale for term in terms],
        "term_clip": [term.clip for term in terms],
        "term_history": [term.lags for term in terms],
    }
    for fact, values in columns.items():
        stated = {index: value for index, value in enumerate(values) if value is not None}
        hearing.evidence.state(fact, stated, origin)
    for index, term in enumerate(terms):
        if term.kind == "image":
            hearing.cameras.setdefault(index, term.camera_name)
        for key, reading in term.camera.items():
            hearing.evidence.state("camera", {(index, key): reading.value}, reading.origin)


def state_processing(
    hearing: Hearing, terms: Sequence[TrainedTerm], origin: Origin, layout: str, fill: str, scale_first: bool
) -> None:
    """State how a source lays out and fills its history, and orders scale and clip, where that has an effect."""
    evidence = hearing.evidence
    if any(term.lags not in (None, [0]) for term in terms):
        evidence.state("history_layout", layout, origin)
        evidence.state("history_fill", fill, origin)
    clipped = [term for term in terms if term.clip and min(map(abs, term.clip)) < IDLE_CLIP]
    if any(term.is_scaled for term in clipped):
        evidence.state("scale_first", scale_first, origin)
    else:
        evidence.assume("scale_first", scale_first, origin)


def settle_kinds(hearing: Hearing) -> Reading | None:
    """Return our name for each term of the observation, or None if no source lists them.

    A term that no source explains is refused, never skipped.
    """
    reading = hearing.evidence.settle("observations", _term_label)
    try:
        hearing.evidence.stop_on_disagreement()
    except InputError as disagreement:
        if _UNKNOWN not in str(disagreement):
            raise
        raise InputError(f"{disagreement}\n{next(iter(hearing.unknown_terms.values()))}") from None
    if reading is None:
        return None
    kinds = [reading.value.get(index, _UNKNOWN) for index in range(reading.value[_COUNT])]
    for index, kind in enumerate(kinds):
        if kind.endswith(_UNKNOWN):
            raise hearing.unknown_terms[index]
    return Reading(kinds, reading.origin)


def _term_label(key: int | str) -> str:
    return (
        f"the observation at place {key + 1}" if isinstance(key, int) else "the observation, by their number"
    )


def settle_terms(hearing: Hearing, kinds: Sequence[str]) -> dict[str, Reading]:
    """Return the settled facts of the terms. One that nothing gave is absent."""

    def label(index: int) -> str:
        return f"term {index + 1} ({kinds[index]})"

    readings = {fact: hearing.evidence.settle(fact, label) for fact in (*_PER_TERM, *_WHOLE)}
    return {fact: reading for fact, reading in readings.items() if reading is not None}


def set_terms(hearing: Hearing, kinds: Reading, settled: Mapping[str, Reading]) -> list[Term]:
    """Set the draft's observation and history, and return the terms."""
    draft = hearing.draft
    columns: dict[str, Any] = {fact: settled[fact].value if fact in settled else {} for fact in _PER_TERM}
    histories = [list(columns["term_history"].get(index, [0])) for index in range(len(kinds.value))]
    unusual = next((lags for lags in histories if lags != oldest_first(len(lags))), None)
    terms = []
    for index, kind in enumerate(kinds.value):
        term: Term = {"term": kind}
        params = dict(columns["term_params"].get(index, ()))
        if kind == "array":
            arrays = {**draft.values.get("policy.arrays", {}), params["topic"]: {"size": params.pop("size")}}
            draft.set("policy.arrays", arrays, "--term. Publish each as a std_msgs/Float64MultiArray.")
        if list(columns["term_joints"].get(index, draft.joints)) != draft.joints:
            params["joints"] = list(columns["term_joints"][index])
        if params:
            term["params"] = params
        if index in columns["term_input"]:
            term["input"] = columns["term_input"][index]
        length = 0 if unusual else len(histories[index])
        terms.append(
            shaped(term, columns["term_scale"].get(index, 1.0), columns["term_clip"].get(index), length)
        )
    draft.set("policy.observations", terms, kinds.origin.place)
    if unusual:
        place = settled["term_history"].origin.place
        if any(lags != unusual for lags in histories):
            raise InputError(f"{place} gives the terms different lags, which is not supported.")
        draft.set("policy.history.lags", unusual, place)
    _set_unless_usual(hearing, settled, "history_layout", "policy.history.layout", "term_major")
    _set_unless_usual(hearing, settled, "history_fill", "policy.history.fill", "first")
    if any("clip" in term and "scale" in term for term in terms):
        _set_unless_usual(hearing, settled, "scale_first", "policy.scale_first", False)
    return terms


def _set_unless_usual(
    hearing: Hearing, settled: Mapping[str, Reading], fact: str, key: str, usual: Any
) -> None:
    if fact in settled and settled[fact].value != usual:
        hearing.draft.set(key, settled[fact].value, settled[fact].origin.place)

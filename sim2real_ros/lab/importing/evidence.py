"""The one place where the sources' statements are compared."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sim2real_ros.inputs.errors import InputError, suggest
from sim2real_ros.lab.importing.facts import FACTS, Agreement

EVERY_FACT = "*"
FLAGS = "flags"
NO_CHOICE = ""  # as the source of a reading that only objects to a flag, and cannot take its place
Label = Callable[[Any], str]  # names an entry of a map, given its key


@dataclass(frozen=True)
class Origin:
    """Where a statement stands."""

    source: str  # as `--trust` names it: a file's name, `metadata`, `preset` or `flags`
    place: str  # for a message or a comment


@dataclass(frozen=True)
class Reading:
    """One source's value of one fact."""

    value: Any
    origin: Origin
    note: str = ""  # told to the user if an assumed value is used


@dataclass(frozen=True)
class Difference:
    """The first value on which some readings differ."""

    subject: str
    sides: list[tuple[Origin, str]]  # each reading that has it, with its value as text
    agreement: Agreement


class Evidence:
    """Collects the readings of each fact, and settles them.

    Readers state facts in order of exactness. Of readings that agree, the first counts.
    """

    def __init__(self, trust: Mapping[str, str]) -> None:
        """`trust` names the source that the user chose for a fact, or for EVERY_FACT."""
        self.notes: list[str] = []
        self._trust = trust
        self._trust_used: set[str] = set()
        self._stated: dict[str, list[Reading]] = defaultdict(list)
        self._assumed: dict[str, list[Reading]] = defaultdict(list)
        self._requests: dict[str, InputError] = {}
        self._overruled: dict[str, set[str]] = defaultdict(set)
        self._disputes: list[tuple[str, Difference]] = []

    def state(self, fact: str, value: Any, origin: Origin) -> None:
        """Record what a source says. An empty map says nothing."""
        if value != {}:
            self._stated[fact].append(Reading(value, origin))

    def assume(self, fact: str, value: Any, origin: Origin, note: str = "") -> None:
        """Record a value that counts only where no source states one. The user is then told `note`."""
        self._assumed[fact].append(Reading(value, origin, note))

    def lack(self, fact: str, request: InputError) -> None:
        """Record why a source does not give a fact, and how the user can."""
        self._requests[fact] = request

    def request(self, fact: str, otherwise: str) -> InputError:
        """Return the error for a fact that is needed, and that nothing gave."""
        return self._requests.get(fact, InputError(otherwise))

    def first(self, fact: str) -> Any:
        """Return the first value that has been stated so far, or None."""
        return next((reading.value for reading in self._stated[fact]), None)

    def settle(self, fact: str, label: Label = str) -> Reading | None:
        """Compare a fact's readings, and return the one that counts, or None if there is none.

        A disagreement that the user has not decided is kept for `stop_on_disagreement`.
        """
        return self._merged(*self._compared(fact, label))

    def settle_each(self, fact: str, label: Label) -> dict[Any, Reading]:
        """Settle a fact that is a map, and return each entry with its own origin."""
        stated, assumed = self._compared(fact, label)
        entries: dict[Any, Reading] = {}
        for reading in (*stated, *assumed):
            for key in [key for key in reading.value if key not in entries]:
                entries[key] = Reading(reading.value[key], reading.origin)
                self.notes += [reading.note] if reading.note else []
        return entries

    def _compared(self, fact: str, label: Label) -> tuple[list[Reading], list[Reading]]:
        """Return the stated and the assumed readings that count, and keep or note any difference."""
        unheard = {source for earlier in FACTS[fact].follows for source in self._overruled[earlier]}
        stated = [each for each in self._stated[fact] if each.origin.source not in unheard]
        assumed = [each for each in self._assumed[fact] if each.origin.source not in unheard]
        if FACTS[fact].advisory:
            stated.reverse()
        stated = self._apply_trust(fact, stated, label)
        difference = _difference(fact, stated, label)
        if difference is None:
            pass
        elif FACTS[fact].advisory:
            self.notes.append(f"The sources differ on {_outcome(difference)}")
        elif difference.agreement is Agreement.NEAR:
            self.notes.append(f"The sources nearly agree on {_outcome(difference)}")
        else:
            self._disputes.append((fact, difference))
        return stated, assumed

    def stop_on_disagreement(self) -> None:
        """Raise InputError if readings that were settled so far disagree. It shows both sides of each."""
        if self._disputes:
            raise conflict(self._disputes)

    def check_trust(self) -> None:
        """Raise InputError if `--trust` names a source that does not exist, and note one that decided nothing."""
        readings = itertools.chain(*self._stated.values(), *self._assumed.values())
        sources = sorted({reading.origin.source for reading in readings} - {NO_CHOICE})
        for fact, source in self._trust.items():
            if source not in sources:
                raise InputError(f"--trust: '{source}' is not among the sources. {suggest(source, sources)}")
            if fact not in self._trust_used:
                self.notes.append(f"Not used: {_flag(fact, source)}, since nothing disagrees with it.")

    def _apply_trust(self, fact: str, readings: list[Reading], label: Label) -> list[Reading]:
        """Return the readings without those that contradict the trusted source, which comes first."""
        key = fact if fact in self._trust else EVERY_FACT
        source = self._trust.get(key)
        trusted = [each for each in readings if each.origin.source == source]
        if source is None or not trusted:
            return readings
        kept = list(trusted)
        for other in readings:
            if other.origin.source == source:
                continue
            difference = _difference(fact, [trusted[0], other], label)
            if difference is not None:
                self._trust_used.add(key)
            if difference is None or difference.agreement is Agreement.NEAR:
                kept.append(other)
                continue
            self._overruled[fact].add(other.origin.source)
            note = f"{_flag(key, source)} decided a conflict on {_outcome(difference)}"
            if followers := [name for name, kind in FACTS.items() if fact in kind.follows]:
                note += f" Nor is {other.origin.source} heard on {', '.join(followers)}."
            self.notes.append(note)
        return kept

    def _merged(self, stated: list[Reading], assumed: list[Reading]) -> Reading | None:
        """Return the first reading. A map takes the entries that it lacks from the others."""
        readings = [*stated, *assumed]
        if not readings:
            return None
        first, *others = readings
        used = [first]
        value = first.value
        if isinstance(value, dict):
            for other in others:
                if other.value.keys() - value.keys():
                    used.append(other)
                    value = other.value | value
        self.notes += [each.note for each in used if each.note and each.note not in self.notes]
        places = "; ".join(dict.fromkeys(each.origin.place for each in used))
        return Reading(value, Origin(first.origin.source, places))


def conflict(disputes: Sequence[tuple[str, Difference]]) -> InputError:
    """Return the error that shows both sides of each fact's disagreement, and how to choose."""
    lines = []
    for _, difference in disputes:
        lines.append(f"The sources disagree on {difference.subject}.")
        lines += [f"  {origin.place}: {text}" for origin, text in difference.sides]
    fact, difference = disputes[0]
    choices = list(dict.fromkeys(origin.source for origin, _ in difference.sides))
    if NO_CHOICE in choices:
        choices.remove(NO_CHOICE)
        lines.append(f"Correct it, or if you are sure, pass {_flag(fact, choices[0])}.")
    elif len(choices) == 1:
        lines.append("Correct the one that is wrong.")
    else:
        flags = " or ".join(_flag(fact, source) for source in choices)
        lines.append(f"Correct the one that is wrong, or choose: {flags}.")
    if len(disputes) > 1:
        facts = ", ".join(fact for fact, _ in disputes)
        lines.append(f"The facts are {facts}. To take one source's word for all: --trust {choices[0]}.")
    return InputError("\n".join(lines))


def _difference(fact: str, readings: Sequence[Reading], label: Label) -> Difference | None:
    """Return the worst difference among the readings, or None if they are all the same."""
    kind = FACTS[fact]
    entries: dict[str, list[tuple[Origin, Any]]] = defaultdict(list)
    for reading in readings:
        if isinstance(reading.value, dict):
            for key, value in reading.value.items():
                entries[f" of {label(key)}"].append((reading.origin, value))
        else:
            entries[""].append((reading.origin, reading.value))
    found = {}
    for entry, sides in entries.items():
        pairs = itertools.combinations([value for _, value in sides], 2)
        found[entry] = max(itertools.starmap(kind.compare, pairs), default=Agreement.SAME)
    worst = max(found.values(), default=Agreement.SAME)
    if worst is Agreement.SAME:
        return None
    entry, *more = [entry for entry, agreement in found.items() if agreement is worst]
    subject = kind.subject + entry + (f", and of {len(more)} more" if more else "")
    return Difference(subject, [(origin, kind.shown(value)) for origin, value in entries[entry]], worst)


def _outcome(difference: Difference) -> str:
    (used, used_text), *others = difference.sides
    rest = [f"Not used, from {origin.place}: {text}." for origin, text in others if text != used_text]
    return " ".join([f"{difference.subject}. Used, from {used.place}: {used_text}.", *rest])


def _flag(fact: str, source: str) -> str:
    return f"--trust {source}" if fact == EVERY_FACT else f"--trust {fact}={source}"

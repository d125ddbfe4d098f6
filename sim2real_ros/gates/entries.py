"""The kinds of ledger entry: the fields that the rules read from each, and its line in a history."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sim2real_ros.inputs.text import one_line
from sim2real_ros.safety.authority import Mode

Entry = dict[str, Any]
_Test = Callable[[Any], bool]


def _is(*kinds: type) -> _Test:
    return lambda value: type(value) in kinds


def _holds(kind: type, item: type) -> _Test:
    def test(value: Any) -> bool:
        return _is(kind)(value) and all(map(_is(item), value.values() if kind is dict else value))

    return test


def _time(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < 1e11  # to the year 5138


def _mode(value: Any) -> bool:
    return value in [mode.label for mode in Mode]


_text = _is(str)
_number = _is(int)
_flag = _is(bool)
_texts = _holds(list, str)
_names = _holds(dict, str)
_FIELDS: dict[str, dict[str, _Test]] = {
    "ledger": {},
    "deployment": {
        "fingerprint": _text,
        "parts": _names,
        "keys": _names,
        "runs": _number,
        "operators": _number,
        "reason": _text,
    },
    "run_started": {"run": _number, "mode": _mode, "operator": _text},
    "run_refused": {"run": _number, "reasons": _texts},
    "run_finished": {
        "run": _number,
        "mode": _mode,
        "passed": _flag,
        "failures": _texts,
        "trip": _text,
        "log": _text,
        "log_sha256": _is(str, type(None)),
    },
    "approval": {
        "mode": _mode,
        "operator": _text,
        "evidence": _text,
        "signature": _text,
        "runs": _holds(list, int),
        "promotes": _flag,
        "since": _time,
        "reason": _text,
    },
    "lapse": {"reason": _text},
    "demotion": {"mode": _mode, "reason": _text},
    "latch": {"reason": _text},
    "reset": {},
}


def shape_problem(entry: Entry) -> str | None:
    kind = str(entry.get("kind"))
    if kind not in _FIELDS:
        return f"is of the unknown kind '{kind[:40]}'"
    for name, sound in {"time": _time, **_FIELDS[kind]}.items():
        if name not in entry or not sound(entry[name]):
            return f"is not a whole entry: its '{name}' is missing or of the wrong type"
    return None


def describe(entry: Entry) -> str:
    """The entry's line in a history. It is one line, whatever text the ledger holds."""
    return one_line(_sentence(entry))


def tripped_in_powered(finish: Entry) -> bool:
    """Whether a `run_finished` entry is of the kind that ends a powered clearance."""
    return bool(finish["trip"] and finish["mode"] == Mode.POWERED.label)


def _sentence(entry: Entry) -> str:
    kind = entry["kind"]
    if kind == "run_started":
        by = entry["operator"] and f" by {entry['operator']}"
        return f"run {entry['run']} started in {entry['mode']}{by}"
    if kind == "run_finished":
        result = "passed" if entry["passed"] else f"failed: {'; '.join(entry['failures'])}"
        if tripped_in_powered(entry):
            result += " (a trip in powered ends that clearance)"
        return f"run {entry['run']} {result}"
    if kind == "run_refused":
        return f"run {entry['run']} was refused: {' '.join(entry['reasons'])}"
    if kind == "approval":
        signed = entry["signature"] and " (signed)"
        return f"{entry['operator']} approved {entry['mode']} on evidence {entry['evidence']}{signed}"
    return {
        "ledger": "ledger opened",
        "deployment": "shadow for fingerprint {fingerprint}: {reason}",
        "lapse": "{reason}",
        "demotion": "down to {mode}, {reason}",
        "latch": "stop latched: {reason}",
        "reset": "latched stop reset",
    }[kind].format_map(entry)

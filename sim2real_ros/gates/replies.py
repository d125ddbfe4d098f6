"""The gate manager's answers to an operator."""

from __future__ import annotations

from dataclasses import dataclass

from sim2real_ros.inputs.text import one_line


@dataclass(frozen=True)
class Reply:
    """Whether a request was carried out, and the words that say so."""

    ok: bool
    text: str


def refusal(action: str, reasons: list[str]) -> Reply:
    """Return the reply "Cannot `action`:", with one reason on each line."""
    return Reply(False, f"Cannot {action}:{_bullets(reasons)}")


def passed_or_failed(failures: list[str]) -> str:
    """Return the end of a sentence about a run: "passed.", or "failed:" and its failures."""
    return f"failed:{_bullets(failures)}" if failures else "passed."


def _bullets(items: list[str]) -> str:
    return "".join(f"\n- {one_line(item)}" for item in items)

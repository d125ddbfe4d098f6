"""What the other processes last said of themselves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

Status = dict[str, Any]
SILENCE = 1.0  # s after which a process counts as gone
_COMMON = {"instance": str, "fingerprint": str, "problem": str}
_SUPERVISOR = {"activity": str, "attempted": int, "latched": list, "latches": int, "obstacles": list}


class Peers:
    def __init__(self, expected: Sequence[str], fingerprint: str) -> None:
        self.expected = tuple(expected)
        self._fingerprint = fingerprint
        self._heard: dict[str, dict[str, tuple[float, Status]]] = {name: {} for name in expected}

    def hear(self, status: Status, now: float) -> None:
        """A status that lacks what the rules read raises ValueError, so its process counts as silent."""
        name = status["node"]
        if name not in self._heard:
            return
        for field, kind in {**_COMMON, **(_SUPERVISOR if name == "supervisor" else {})}.items():
            if not isinstance(status.get(field), kind):
                raise ValueError(f"the status of {name} has no {field}")
        self._heard[name][status["instance"]] = now, status

    def living(self, name: str, now: float) -> list[Status]:
        self._heard[name] = {
            key: heard for key, heard in self._heard[name].items() if now - heard[0] <= SILENCE
        }
        return [status for _, status in self._heard[name].values()]

    def status(self, name: str, now: float) -> Status:
        """Empty, unless exactly one such process is there."""
        living = self.living(name, now)
        return living[0] if len(living) == 1 else {}

    def problems(self, now: float) -> dict[str, str]:
        found = {}
        for name in self.expected:
            living = self.living(name, now)
            if len(living) != 1:
                found[name] = (
                    f"{len(living)} {name} processes are running."
                    if living
                    else f"The {name} process is silent."
                )
            elif living[0]["fingerprint"] != self._fingerprint:
                found[name] = f"The {name} process runs another deployment or back end."
            elif living[0]["problem"]:
                found[name] = f"The {name} process says: {living[0]['problem']}"
        return found

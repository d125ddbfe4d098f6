"""The last status of each of the other processes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sim2real_ros.control.status import AnyStatus

SILENCE = 1.0  # s after which a process counts as gone
REAL_SILENCE = 3.0  # the same in real time, while a simulator's clock is slow or paused
_COMMON_FIELDS: dict[str, type] = {"instance": str, "fingerprint": str, "problem": str}
_SUPERVISOR_FIELDS = {"activity": str, "attempted": int, "latched": list, "latches": int, "obstacles": list}


class _Received(NamedTuple):
    time: float  # s, on the steady clock
    real_time: float
    status: AnyStatus


class Peers:
    """Tracks the processes that a run needs, by the status that each one publishes."""

    def __init__(
        self,
        expected: Sequence[str],
        fingerprint: str,
        policies: str = "",
        real_clock: Callable[[], float] = lambda: 0.0,
    ) -> None:
        """`expected` names the processes. Each must run the deployment that has `fingerprint`.

        `policies` is the hash of its further policies. Give `real_clock` if each `now` is a simulator's.
        """
        self.expected = tuple(expected)
        self._fingerprint = fingerprint
        self._policies = policies
        self._real_clock = real_clock
        # By the process's name, and then by its instance.
        self._latest: dict[str, dict[str, _Received]] = {name: {} for name in expected}

    def hear(self, status: AnyStatus, now: float) -> None:
        """Take in a status.

        One that lacks what the rules read raises ValueError, so its process counts as silent.
        """
        name = status["node"]
        if name not in self._latest:
            return
        required = dict(_COMMON_FIELDS)
        if name == "supervisor":
            required.update(_SUPERVISOR_FIELDS)
        for field, kind in required.items():
            if not isinstance(status.get(field), kind):
                raise ValueError(f"the status of {name} has no {field}")
        self._latest[name][status["instance"]] = _Received(now, self._real_clock(), status)

    def living(self, name: str, now: float) -> list[AnyStatus]:
        """Return the status of each process called `name` that is not silent, and forget the others."""
        if name not in self._latest:
            return []
        recent = {
            instance: last
            for instance, last in self._latest[name].items()
            if now - last.time <= SILENCE and self._real_clock() - last.real_time <= REAL_SILENCE
        }
        self._latest[name] = recent
        return [last.status for last in recent.values()]

    def status(self, name: str, now: float) -> AnyStatus:
        """Return the status of the process called `name`. It is empty unless exactly one is running."""
        living = self.living(name, now)
        return living[0] if len(living) == 1 else {}

    def problems(self, now: float) -> dict[str, str]:
        """Return, by name, why each process that is unfit for a run is so."""
        found = {}
        for name in self.expected:
            living = self.living(name, now)
            if not living:
                found[name] = f"The {name} process is silent."
            elif len(living) > 1:
                found[name] = f"{len(living)} {name} processes are running."
            elif living[0]["fingerprint"] != self._fingerprint:
                found[name] = f"The {name} process runs another deployment or back end."
            elif living[0].get("policies", self._policies) != self._policies:
                found[name] = f"The {name} process has loaded other `policies`. Restart the stack."
            elif living[0]["problem"]:
                found[name] = f"The {name} process says: {living[0]['problem']}"
        return found

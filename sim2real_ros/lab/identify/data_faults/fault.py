"""One fault of a log's samples, clocks or wiring."""

from __future__ import annotations

from dataclasses import dataclass

WIRING = ("sign", "swap", "gear_ratio")  # the kinds that `gap` lists as causes


@dataclass(frozen=True)
class DataFault:
    """Something wrong with how a log was recorded, or with how its joints map onto the model's."""

    kind: str
    joint: str | None  # None if it concerns the whole log
    value: float
    unit: str
    seen: str  # a sentence on what the data show
    remedy: str
    other_joint: str | None = None  # the joint that it is swapped with
    rivals: tuple[str, ...] = ()
    rests_on_model: bool = False  # only the model's dynamics show it, and not the signals alone
    side: str = ""  # of a wiring fault: reading, command, both, or either if the data cannot tell
    time: float | None = None  # s into the log, for what happens at one moment

    @property
    def identity(self) -> tuple[str, frozenset[str | None]]:
        """Return what makes two findings the same fault: its kind and its joints."""
        return self.kind, frozenset((self.joint, self.other_joint))

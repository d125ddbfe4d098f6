"""One way in which the real pictures may differ from the simulated ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.lab.visual_gap.estimates import Estimate, Verdict

Change = Callable[[Pixels], Pixels]
TOO_VARIED = "the pictures vary too much within the sets"


class Sets(NamedTuple):
    """The pictures of both sets, all of one size."""

    simulated: list[Pixels]
    real: list[Pixels]

    def changed(self, change: Change, real: bool) -> Sets:
        """Return the sets with a change made to each real picture, or else to each simulated one."""
        if real:
            return Sets(self.simulated, list(map(change, self.real)))
        return Sets(list(map(change, self.simulated)), self.real)


@dataclass(frozen=True)
class Difference:
    """A verdict on one property. `text` and `measures` describe the real set against the simulated one."""

    verdict: Verdict
    text: str = ""
    measures: Mapping[str, Estimate] = field(default_factory=dict)
    change: Change | None = None  # makes a picture of one set like the other's, in this property alone
    changes_real: bool = False  # blur, say, cannot be taken out, so it is added to whichever set has less

    def evened(self, sets: Sets) -> Sets:
        """Return the sets without this difference."""
        return sets if self.change is None else sets.changed(self.change, self.changes_real)


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    """Return `differs` if any does, and `same` only if all are."""
    found = set(verdicts)
    if "differs" in found:
        return "differs"
    return "same" if found == {"same"} else "cannot tell"

"""Explain how a series of the trainer's differs from ours, by the simplest relation that holds exactly."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.quantities import Array

TOLERANCE = 2e-3
NETWORK_TOLERANCE = (
    5 * TOLERANCE
)  # a GPU's reduced precision shows in a network's output, and in nothing else
UNEXPLAINED = "unexplained"
_LISTED_ENTRIES = 6  # that a mistake's sentence names
_MOSTLY = 0.8  # the share of samples that must agree for a lag to explain them


@dataclass(frozen=True)
class Mistake:
    """One way in which the contract differs from the samples, and its likely cause."""

    kind: str
    term: str  # an observation term, or `observation`, `network`, `target`, `kp`, `kd` or `period`
    entries: tuple[str, ...]  # its joints, or places in it
    error: float  # the largest
    text: str

    def __str__(self) -> str:
        listed = ", ".join(self.entries[:_LISTED_ENTRIES])
        if len(self.entries) > _LISTED_ENTRIES:
            listed += f" and {len(self.entries) - _LISTED_ENTRIES} more"
        place = f"{self.term}[{listed}]" if listed else self.term
        return f"{place} is off by up to {self.error:.3g}. Likely mistake: {self.kind}. {self.text}."


class Explanation(NamedTuple):
    """A kind of mistake, and a clause that describes this instance of it."""

    kind: str
    text: str


class Lines(NamedTuple):
    """Least-squares lines from each of several series to one, and which of them fit exactly."""

    slope: Array
    intercept: Array
    exact: NDArray[np.bool_]


def fit_lines(series: Array, theirs: Array) -> Lines:
    """Fit a line from each column of `series`, (samples, values), to `theirs`, (samples,)."""
    centred = series - series.mean(axis=0)
    wanted = theirs - theirs.mean()
    slope = wanted @ centred / np.maximum((centred**2).sum(axis=0), 1e-30)
    worst = np.abs(centred * slope - wanted[:, None]).max(axis=0)
    fits = worst <= 2e-3 * np.ptp(theirs) + 2e-4
    varies = np.ptp(series, axis=0) > 1e-6
    exact = fits & varies
    return Lines(slope, theirs.mean() - slope * series.mean(axis=0), exact)


@dataclass(frozen=True)
class SampleComparison:
    """Our values beside the trainer's. `ours` and `theirs` are (samples, values)."""

    ours: Array
    theirs: Array
    names: Sequence[str]
    tolerance: float

    def close(self, ours: Array, theirs: Array) -> NDArray[np.bool_]:
        """Return which elements agree.

        Exporters round to three digits, so the allowance grows with the value. NaN is never close.
        """
        return np.abs(ours - theirs) <= self.tolerance * (1 + np.abs(theirs))

    def agree(self, ours: Array, theirs: Array) -> bool:
        """Return whether all elements are close."""
        return bool(self.close(ours, theirs).all())

    def wrong(self) -> list[int]:
        """Return the columns that differ in any sample."""
        return list(np.flatnonzero(~self.close(self.ours, self.theirs).all(axis=0)).tolist())

    def largest(self, columns: Sequence[int]) -> float:
        """Return the largest absolute difference in these columns."""
        return float(np.abs(self.ours - self.theirs)[:, columns].max())

    def explain(self, column: int) -> Explanation:
        """Return the simplest relation between ours and theirs in one column."""
        ours = self.ours[:, column]
        theirs = self.theirs[:, column]
        if not np.isfinite(ours).all():
            return Explanation(UNEXPLAINED, "ours is not finite")
        lines = fit_lines(np.nan_to_num(self.ours), theirs)
        if self.agree(-ours, theirs):
            return Explanation("sign", "training has the opposite sign")
        if np.ptp(theirs - ours) < self.tolerance / 10:
            return Explanation("offset", f"training has ours {_signed(float(np.mean(theirs - ours)))}")
        if lines.exact[column]:
            return self._explain_line(lines.slope[column], lines.intercept[column])
        return (
            self._explain_clip(ours, theirs)
            or self._explain_permutation(lines, theirs)
            or self._explain_lag(ours, theirs)
            or Explanation(UNEXPLAINED, "no simple relation holds")
        )

    def _explain_line(self, slope: float, intercept: float) -> Explanation:
        text = f"training has {slope:.4g} × ours"
        if abs(intercept) > self.tolerance:
            text += f" {_signed(intercept)}"
        if abs(slope + 1) < 1e-2:
            return Explanation("sign", text)
        if abs(slope - 1) < 2e-3:
            return Explanation("offset", text)
        return Explanation("scale", text)

    def _explain_clip(self, ours: Array, theirs: Array) -> Explanation | None:
        if not self.close(ours, theirs).any():  # a clip lets some values through; this one just hardly moves
            return None
        for inner, outer, who in ((theirs, ours, "training"), (ours, theirs, "the contract")):
            low = inner.min()
            high = inner.max()
            if high - low > self.tolerance and self.agree(np.clip(outer, low, high), inner):
                return Explanation("clip", f"only {who} keeps it between {low:.4g} and {high:.4g}")
        return None

    def _explain_permutation(self, lines: Lines, theirs: Array) -> Explanation | None:
        """Look for another of our columns that equals `theirs`, or else lies on a line with it."""
        equal = np.abs(self.ours - theirs[:, None]).max(axis=0) < self.tolerance / 10
        any_on_a_line = lines.exact.any() and np.ptp(theirs) > self.tolerance
        any_equal = equal.any() and theirs.any()
        if not (any_on_a_line or any_equal):
            return None
        distance = np.where(lines.exact, np.abs(lines.slope - 1) + np.abs(lines.intercept), np.inf)
        nearest = int(np.where(equal, -1, distance).argmin())
        return Explanation("permutation", f"training has {self.names[nearest]} here")

    def _explain_lag(self, ours: Array, theirs: Array) -> Explanation | None:
        if self.close(ours, theirs).mean() >= _MOSTLY:
            return None
        for early, late, which in ((ours, theirs, "later"), (theirs, ours, "earlier")):
            for lag in (1, 2, 3):
                if self.close(early[:-lag], late[lag:]).mean() > _MOSTLY:
                    steps = "step" if lag == 1 else "steps"
                    return Explanation("timing", f"training has each value {lag} {steps} {which}")
        return None

    def explain_together(self, columns: Sequence[int]) -> Explanation | None:
        """Return the one factor that explains a whole term, or None.

        A value that hardly moves cannot, alone, tell such a factor from an offset.
        """
        ours = self.ours[:, columns]
        theirs = self.theirs[:, columns]
        factor = (ours * theirs).sum() / (ours * ours).sum()
        if len(columns) > 1 and factor > 0 and self.agree(factor * ours, theirs):
            return Explanation("scale", f"training has {factor:.4g} × ours")
        return None

    def explain_vector(self, columns: Sequence[int], spin: Array | None) -> Explanation | None:
        """Return the change of frame that explains three columns of one vector, or None.

        `spin` is the angular velocity, if the vector is a velocity.
        """
        ours = self.ours[:, columns]
        theirs = self.theirs[:, columns]
        if not np.isfinite(ours).all():
            return None
        if spin is not None and np.isfinite(spin).all():
            lever = np.cross(spin[:, None, :], np.eye(3)).transpose(0, 2, 1).reshape(-1, 3)
            arm = np.linalg.lstsq(lever, (theirs - ours).ravel(), rcond=None)[0]
            if self.agree(ours + np.cross(spin, arm), theirs):
                place = ", ".join(f"{x:.4f}" for x in arm)
                return Explanation(
                    "frame", f"training reads it at another point: add ({place}), over its scale, to `offset`"
                )
        if not self.agree(np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1)):
            return None
        turn = np.linalg.lstsq(ours, theirs, rcond=None)[0]
        if not self.agree(ours @ turn, theirs):
            return Explanation(
                "frame",
                "the lengths agree and the directions do not: world against base frame, another link, "
                "or a quaternion that is not w, x, y, z",
            )
        if np.linalg.det(turn) < 0.5:  # a mirror image is a sign or a swap
            return None
        angle = np.degrees(np.arccos(np.clip((np.trace(turn) - 1) / 2, -1, 1)))
        return Explanation("frame", f"training's axes are turned by {angle:.1f}° from ours")

    def is_noise(self, columns: Sequence[int]) -> bool:
        """Return whether the difference has no mean, no memory, and nothing to do with the value."""
        ours = self.ours[:, columns]
        error = self.theirs[:, columns] - ours
        centred = ours - ours.mean(axis=0)
        power = float((error**2).mean())
        bias = (error.mean(axis=0) ** 2).mean() / power
        autocorrelation = abs((error[1:] * error[:-1]).mean()) / power
        correlation = abs((error * centred).mean()) / max(np.sqrt(power * (centred**2).mean()), 1e-30)
        return bool(max(bias, autocorrelation, correlation) < 0.25)


def _signed(value: float) -> str:
    return f"{'−' if value < 0 else '+'} {abs(value):.4g}"

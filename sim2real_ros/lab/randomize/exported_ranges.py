"""A randomization's ranges in the forms that trainers take, with a record of those that an export leaves out."""

from __future__ import annotations

from dataclasses import dataclass

from sim2real_ros.lab.randomize.exported_cameras import ExportedCamera, exported_cameras
from sim2real_ros.lab.randomize.parameters import CENTRE, JOINT_TWIN, PUSH_TIME, parameter_name
from sim2real_ros.lab.randomize.randomization import Randomization
from sim2real_ros.lab.randomize.twin_values import TwinValues
from sim2real_ros.robot.calibration import mechanisms_in

Pair = tuple[float, float]


@dataclass(frozen=True)
class Export:
    """The Python source for one trainer, and what it could not express."""

    text: str
    left_out: list[str]  # the parameters that this trainer has no term for


class ExportedRanges:
    """The ranges to export. It remembers which were taken, so that the rest can be reported."""

    def __init__(self, randomization: Randomization, twin: TwinValues) -> None:
        self._left = dict(randomization.ranges)
        self.twin = twin

    def take(self, name: str, owner: str = "", less: float = 0.0, over: float = 1.0) -> Pair | None:
        """Return a range's ends as `(end − less) / over`, and count it as exported. None if it is absent."""
        key = f"{name}.{owner}" if owner else name
        found = self._left.pop(key, None)
        if found is None:
            return None
        return rounded((found.low - less) / over), rounded((found.high - less) / over)

    def shift(self, link: str) -> list[Pair]:
        """Take the ranges of a link's centre of mass, as shifts in m from where the description has it."""
        shifts = [self.take(name, link, less=self.twin.described[f"{name}.{link}"]) for name in CENTRE]
        return [shift or (0.0, 0.0) for shift in shifts]

    def mass(self, link: str) -> Pair | None:
        """Take the range of a link's mass with any payload on it, which these trainers can only add to its mass."""
        own = self.take("mass", link)
        load = self.take("payload", link)
        if load is None:
            return own
        nominal = self.twin.values[f"mass.{link}"]
        return added(own or (nominal, nominal), load)

    def push(self) -> dict[str, Pair] | None:
        """Take the range of the push, as the change of the base's velocity that it makes, in m/s."""
        robot = self.twin.deployment.robot
        if not robot.floating:
            return None
        speed = self.take("push", robot.base, over=self.twin.mass / PUSH_TIME)
        if speed is None:
            return None
        _, fastest = speed
        return dict.fromkeys("xy", (-fastest, fastest))

    def cameras(self) -> list[ExportedCamera]:
        """Return each camera as a trainer's model would have it."""
        return exported_cameras(self.twin.deployment, self.twin.cameras)

    def in_body(self, names: tuple[str, ...], camera: ExportedCamera) -> list[Pair] | None:
        """Take a camera's ranges on its own three axes, and return the box on its body's axes that holds them."""
        own = [self.take(name, camera.name) for name in names]
        if not any(own):
            return None
        box = camera.box_in_body([pair or (0.0, 0.0) for pair in own])
        return [(rounded(low), rounded(high)) for low, high in box]

    def light(self) -> Pair | None:
        """Take the range of the factor on each of a light's colours, with its tint."""
        strength = self.take("light")
        tint = self.take("light_tint")
        if tint is None:
            return strength
        low, high = strength or (1.0, 1.0)
        return rounded(low * (1 - tint[1])), high

    def either_way(self, name: str) -> Pair | None:
        """Take the range of how far something strays, as a range to either side of zero."""
        found = self.take(name)
        return None if found is None else (-found[1], found[1])

    def export(self, trainer: str, lines: list[str]) -> Export:
        """Return the source of `lines`, under a head that names the ranges that were not taken."""
        left = list(dict.fromkeys(map(parameter_name, self._left)))
        left += mechanisms_in(self.twin.calibration, but=JOINT_TWIN)  # these have no range
        head = [
            f"# Randomization for {trainer}, written by `sim2real randomize`.",
            "# Each value is drawn alone and uniformly within its bounds, once for each environment or episode.",
        ]
        if left:
            head.append(f"# Not in this file: {', '.join(left)}.")
        return Export("\n".join([*head, *lines]) + "\n", left)


def rounded(value: float) -> float:
    """Round to six figures, with no negative zero."""
    return float(f"{value:.6g}") + 0.0


def added(first: Pair, second: Pair) -> Pair:
    """Return the range of the sum of two values."""
    return rounded(first[0] + second[0]), rounded(first[1] + second[1])


def hull(pairs: list[Pair | None]) -> Pair | None:
    """Return the smallest range that holds all of `pairs`, or None if there are none."""
    given = [pair for pair in pairs if pair]
    if not given:
        return None
    return min(low for low, _ in given), max(high for _, high in given)

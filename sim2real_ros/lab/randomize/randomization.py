"""The randomization file: a range for each parameter that is not certain. See docs/how-to/randomize-and-stress.md."""

from __future__ import annotations

import dataclasses
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.inputs.typed import Range, parse
from sim2real_ros.inputs.yaml_file import read_yaml
from sim2real_ros.lab.randomize.parameters import RandomizedParameter, Values, parameter, parameter_name
from sim2real_ros.robot.quantities import Positive

VERSION = 1
MAX_RANGES = 10_000


@dataclass(frozen=True)
class ParameterRange:
    """How one parameter is drawn. No draw lies outside `low` to `high`."""

    low: float
    high: float
    nominal: float | None = None  # the best estimate, and a Gaussian's mean; default: the middle
    deviation: Positive | None = None  # makes it a truncated Gaussian, not uniform
    per: Literal["episode", "step"] = "episode"
    group: str | None = None  # the members of a group are drawn together
    coupling: Annotated[float, Range(-1, 1)] = 1.0  # its correlation with its group's shared draw
    source: Literal["prior", "measured"] = "prior"

    @property
    def centre(self) -> float:
        """The nominal value, or the middle of the range if none is given."""
        return (self.low + self.high) / 2 if self.nominal is None else self.nominal

    def validate(self, where: Where) -> None:
        """Raise InputError if the ends, the nominal and the coupling do not fit together."""
        if self.low > self.high:
            raise where.error(f"its low end {self.low:g} is above its high end {self.high:g}")
        if not self.low <= self.centre <= self.high:
            raise (where / "nominal").error(f"must lie from {self.low:g} to {self.high:g}")
        if self.group is None and self.coupling != 1:
            raise (where / "coupling").error("needs a `group` to be coupled to")

    def widened(self, factor: float, bounds: RandomizedParameter) -> ParameterRange:
        """Return this range scaled by `factor` about its centre, as far as physics allows.

        A low end that must stay above zero shrinks by a ratio.
        """
        centre = self.centre
        low = centre - factor * (centre - self.low)
        if bounds.least > 0 and factor > 1:
            low = centre * (self.low / centre) ** factor
        high = centre + factor * (self.high - centre)
        deviation = (self.deviation or 0.0) * factor
        return dataclasses.replace(
            self,
            low=min(max(low, bounds.least), centre),
            high=max(min(high, bounds.most), centre),
            nominal=centre,
            deviation=deviation or None,
        )


@dataclass(frozen=True)
class Randomization:
    """The ranges of a robot's parameters, by key."""

    version: int
    ranges: dict[str, ParameterRange] = field(default_factory=dict)
    calibration: Path | None = None  # the twin that the draws change; default: the deployment's
    keep_look: tuple[str, ...] = ()  # bodies and shapes whose colours and textures are not randomized

    @property
    def nominal(self) -> Values:
        """The centre of each range, by key."""
        return {key: value_range.centre for key, value_range in self.ranges.items()}

    def widened(self, factor: float, only: str | None = None) -> Randomization:
        """Return a copy with every range scaled by `factor`, or `only` those of one parameter.

        A factor of 0 leaves only the nominal robot.
        """
        if factor == 1:
            return self
        ranges = dict(self.ranges)
        for key, value_range in self.ranges.items():
            if only is None or only == parameter_name(key):
                ranges[key] = value_range.widened(factor, parameter(key))
        return dataclasses.replace(self, ranges=ranges)

    def validate(self, where: Where) -> None:
        """Raise InputError for an unknown key, a range that is not physical, or a `per` that cannot be."""
        _check_version(self.version, where)
        if len(self.ranges) > MAX_RANGES:
            raise (where / "ranges").error(f"has over {MAX_RANGES} entries")
        per_by_group: dict[str | None, str] = {}
        for key, value_range in self.ranges.items():
            place = where / "ranges" / key
            bounds = parameter(key, place)
            if 0 < bounds.least < 1e-6:  # such a bound only stands for "above zero"
                allowed = Range(0, bounds.most, above=True)
            else:
                allowed = Range(bounds.least, bounds.most)
            allowed.check(value_range.low, place / "low")
            allowed.check(value_range.high, place / "high")
            if value_range.per == "step" and not bounds.stepwise:
                raise (place / "per").error("must be episode: this happens once in an episode")
            if (
                value_range.group is not None
                and per_by_group.setdefault(value_range.group, value_range.per) != value_range.per
            ):
                raise (place / "per").error(
                    f"differs from that of the others in the group '{value_range.group}'"
                )

    def plain(self) -> dict[str, Any]:
        """Return the data as the file holds it, with the calibration's path in full."""
        data: dict[str, Any] = {"version": self.version}
        if self.calibration:
            data["calibration"] = str(self.calibration.resolve())
        if self.keep_look:
            data["keep_look"] = list(self.keep_look)
        data["ranges"] = {key: _without_defaults(value_range) for key, value_range in self.ranges.items()}
        return data


def _without_defaults(value_range: ParameterRange) -> dict[str, Any]:
    return {
        item.name: getattr(value_range, item.name)
        for item in dataclasses.fields(value_range)
        if getattr(value_range, item.name) != item.default
    }


def load_randomization(path: Path | str) -> Randomization:
    """Read and validate a randomization file."""
    data = read_yaml(Path(path))
    where = Where(path)
    version = data.get("version") if isinstance(data, dict) else None
    if isinstance(version, int | float):  # first, since a newer file may have keys that are unknown here
        _check_version(version, where)
    return parse(Randomization, data, where)


def save_randomization(randomization: Randomization, path: Path) -> None:
    """Write a randomization file, with the calibration's path relative to it."""
    data = randomization.plain()
    if "calibration" in data:
        data["calibration"] = os.path.relpath(data["calibration"], path.resolve().parent)
    text = yaml.safe_dump(data, sort_keys=False, default_flow_style=None, allow_unicode=True, width=200)
    write_whole(path, text)


def _check_version(version: float, where: Where) -> None:
    if version != VERSION:
        raise (where / "version").error(f"is {version}, and this release reads version {VERSION}")

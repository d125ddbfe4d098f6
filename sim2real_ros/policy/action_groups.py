"""Settings of the actions that drive several joints together: differential IK, and a binary gripper."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Literal

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import Range
from sim2real_ros.robot.quantities import NonNegative, PerJoint, Vector

Method = Literal["dls", "adaptive_dls", "pinv", "svd", "trans"]
Factor = Annotated[float, Range(0, 1e6, above=True)]
Weight = Annotated[float, Range(0, 1e6)]
_ZERO = (0.0, 0.0, 0.0)
_METHODS_OF = {  # the methods that read each key
    "gain": ("pinv", "svd", "trans"),
    "min_singular_value": ("svd",),
    "damping": ("dls", "adaptive_dls"),
    "max_damping": ("adaptive_dls",),
    "damp_below": ("adaptive_dls",),
}


@dataclass(frozen=True)
class LimitAvoidance:
    """A pull toward the middle of each joint's range, which leaves the tool's position alone."""

    gain: Factor
    margin: Factor = 0.3  # rad or m from a limit, at which the pull begins
    range_share: Annotated[float, Range(0, 1, above=True)] = 1.0  # of the range, about its middle


@dataclass(frozen=True)
class IkSettings:
    """An action that is a position or pose of the tool, and the differential IK that turns it into targets."""

    joints: tuple[str, ...]
    frame: str  # the link or site that carries the tool
    command: Literal["position", "pose"]
    relative: bool  # the command is a step from the tool's measured pose
    offset: Vector = _ZERO  # m, of the tool in `frame`
    rpy: Vector = _ZERO  # of the tool in `frame`
    axes: Vector = _ZERO  # the roll, pitch and yaw of training's root frame in the base frame
    scale: float | tuple[float, ...] = 1.0
    shift: float | tuple[float, ...] = 0.0  # added after the scale
    min: tuple[float, ...] | None = None  # of the command, after scale and shift
    max: tuple[float, ...] | None = None
    quaternion: Literal["wxyz", "xyzw"] = "wxyz"  # of an absolute pose
    normalize: bool = True  # if not, a quaternion's length multiplies the orientation's error
    method: Method = "dls"
    gain: Factor = 1.0
    min_singular_value: NonNegative = 1e-5
    damping: Factor = 0.01
    max_damping: Factor = 0.2  # at a singularity
    damp_below: Factor = 0.02  # the smallest singular value under which the damping rises
    orientation_weight: tuple[Weight, Weight, Weight] = (1.0, 1.0, 1.0)
    limit_avoidance: LimitAvoidance | None = None
    jacobian: Literal["exact", "isaac_lab_2"] = "exact"
    mass_centre: Vector = _ZERO  # m, of `frame`; only Isaac Lab 2's Jacobian depends on it

    @property
    def labels(self) -> tuple[str, ...]:
        """Return a name for each value of the action."""
        names = ["x", "y", "z"]
        if self.command == "pose" and self.relative:
            names += ["rx", "ry", "rz"]
        elif self.command == "pose":
            names += [f"q{letter}" for letter in self.quaternion]
        return tuple(f"{self.frame}.{name}" for name in names)

    def validate(self, where: Where) -> None:
        """Refuse lists of the wrong length, bounds in the wrong order, and keys that would have no effect."""
        size = len(self.labels)
        for key in ("scale", "shift", "min", "max"):
            values = getattr(self, key)
            if isinstance(values, tuple) and len(values) != size:
                raise (where / key).error(f"has {len(values)} values, and the command has {size}")
        if self.min and self.max and any(low > high for low, high in zip(self.min, self.max, strict=True)):
            raise where.error("min must not be above max")
        given = [key.name for key in dataclasses.fields(self) if getattr(self, key.name) != key.default]
        for key, methods in _METHODS_OF.items():
            if key in given and self.method not in methods:
                raise (where / key).error(f"has no effect with the method {self.method}")
        if self.method == "adaptive_dls" and self.damping > self.max_damping:
            raise (where / "damping").error("must not be above max_damping")
        if "mass_centre" in given and self.jacobian == "exact":
            raise (where / "mass_centre").error("has no effect on an exact Jacobian")


@dataclass(frozen=True)
class BinarySettings:
    """An action of one value, which opens or closes a gripper."""

    joints: tuple[str, ...]
    open: PerJoint  # targets
    close: PerJoint
    threshold: Annotated[float, Range(-1e6, 1e6)] = 0.0
    opens: Literal["at_or_above", "above", "below"] = (
        "at_or_above"  # where the value is, against the threshold
    )

    @property
    def labels(self) -> tuple[str, ...]:
        """Return a name for the action's one value."""
        return (f"{self.joints[0]}.open",)


ActionGroup = IkSettings | BinarySettings

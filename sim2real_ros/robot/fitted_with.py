"""What a calibration was fitted with: the gains that drove the joints, and the model's own dynamics."""

from __future__ import annotations

from dataclasses import dataclass, field

from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.quantities import NonNegative, Vector

Span = tuple[NonNegative, NonNegative]  # the least and the most


@dataclass(frozen=True)
class FittedGains:
    """The gains of one joint in the logs of a fit."""

    kp: Span  # N·m/rad
    kd: Span  # N·m·s/rad

    def validate(self, where: Where) -> None:
        """Refuse a span whose ends are in the wrong order."""
        for name, (low, high) in vars(self).items():
            if low > high:
                raise (where / name).error(f"its low end {low:g} is above its high end {high:g}")


@dataclass(frozen=True)
class JointDynamics:
    """What one joint of a model feels. A change to any link that it moves changes these, and a file's layout not."""

    load: Vector  # N·m that hold it still, in each of three fixed poses
    inertia: Vector  # kg·m² that it accelerates in those poses, with its armature
    damping: float  # N·m·s/rad
    friction: float  # N·m


@dataclass(frozen=True)
class FittedWith:
    """The gains and the model that a calibration's values are relative to."""

    model: str = ""  # the file's name, for messages only
    gains: dict[str, FittedGains] = field(default_factory=dict)  # empty if torques were fitted
    any_gains: bool = False  # the user's word that the drives apply whatever gains they are sent
    dynamics: dict[str, JointDynamics] = field(default_factory=dict)  # by joint
    links: dict[str, tuple[float, float, float, float]] = field(
        default_factory=dict
    )  # kg, and its centre in m
    mass: float | None = None  # kg, of the whole robot, which counts if its base floats

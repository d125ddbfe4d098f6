"""The calibration file: how one real robot differs from its description. See docs/reference/calibration.md."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import yaml
from transforms3d.euler import euler2mat

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.inputs.typed import Range, parse
from sim2real_ros.inputs.yaml_file import read_yaml
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.fitted_with import FittedWith
from sim2real_ros.robot.quantities import Array, Fraction, NonNegative, Positive, Vector

VERSION = 1
Latency = Annotated[float, Range(0, 1)]  # s
Intervals = dict[str, tuple[float, float]]
Inertia = tuple[float, float, float, float, float, float]  # xx, yy, zz, xy, xz, yz
# These only qualify another key.
_DETAILS = (
    "intervals",
    "backlash_form",
    "encoder_in_loop",
    "stop_stiffness",
    "cogging_cycles",
    "cogging_phase",
)


@dataclass(frozen=True)
class JointTwin:
    """How one joint's motor, transmission and encoder behave.

    Units are for a revolute joint. `None` keeps what the robot's description says.
    """

    delay: Latency = 0.0
    jitter: Latency = 0.0  # a command's delay is uniform within ± this, and never below zero
    lag: Annotated[float, Range(0, 10)] = 0.0  # s, a first-order filter on the command
    command_rate_limit: Positive | None = None  # rad/s
    gain: Positive = 1.0  # torque delivered over torque asked for
    back_emf: NonNegative = 0.0  # N·m·s/rad, only while the motor is powered
    effort_limit: Positive | None = None  # N·m
    stall_effort: Positive | None = None  # N·m where the torque-speed line meets zero speed
    no_load_speed: Positive | None = None  # rad/s where it meets zero torque
    thermal_derating: NonNegative = 0.0  # 1/(N·m)²: torque is divided by 1 + this × mean square torque
    thermal_time_constant: Positive = 60.0  # s
    compliance: NonNegative = 0.0  # rad/(N·m)
    backlash: NonNegative = 0.0  # rad, the whole width
    backlash_form: Literal["travel", "load"] = "travel"
    coulomb_friction: NonNegative | None = None  # N·m
    static_friction: NonNegative = 0.0  # N·m, over Coulomb friction, at rest
    stribeck_speed: Positive = 0.1  # rad/s
    load_friction: Fraction = 0.0  # N·m of friction per N·m of motor torque
    viscous_damping: NonNegative | None = None  # N·m·s/rad
    armature: NonNegative | None = None  # kg·m²
    lower_stop: float | None = None  # rad, by the motor's encoder, where an elastic stop begins
    upper_stop: float | None = None
    stop_stiffness: Positive | None = None  # N·m/rad
    encoder_bias: float = 0.0  # rad: the reading minus the true position
    encoder_in_loop: bool = True  # the motor's own loop uses the biased reading
    quantization: NonNegative = 0.0  # rad
    position_noise: NonNegative = 0.0  # rad, standard deviation
    velocity_noise: NonNegative = 0.0  # rad/s
    intervals: Intervals = field(default_factory=dict)  # 95%, of the parameters that the data determined
    integral_gain: NonNegative = 0.0  # N·m/(rad·s), on the position error
    gravity_compensation: NonNegative = 0.0  # the share of the described weight that the controller adds
    spring: NonNegative = 0.0  # N·m/rad, as of a cable across the joint
    spring_preload: float = 0.0  # N·m that the spring gives at position zero
    cogging: NonNegative = 0.0  # N·m: the torque is this × sin(cycles × position + phase)
    cogging_cycles: NonNegative = 0.0  # 1/rad, which is also the number of cycles in one turn
    cogging_phase: float = 0.0  # rad
    gear_ratio: Positive = 1.0  # the motion that the driver reports and commands, over the true motion

    def validate(self, where: Where) -> None:
        """Refuse stops, a torque-speed line or intervals that are incomplete or in the wrong order."""
        if self.lower_stop is not None and self.upper_stop is not None and self.lower_stop >= self.upper_stop:
            raise where.error("lower_stop must be below upper_stop")
        if self.stop_stiffness is None and (self.lower_stop, self.upper_stop) != (None, None):
            raise (where / "stop_stiffness").error("is required with a stop")
        if self.stall_effort is not None and self.no_load_speed is None:
            raise (where / "stall_effort").error("needs no_load_speed, the other end of its line")
        _check_intervals(self, where)


@dataclass(frozen=True)
class BodyTwin:
    """One link's mass properties, in its own frame. A mass with no inertia scales the description's inertia."""

    mass: Positive | None = None  # kg
    center_of_mass: Vector | None = None  # m
    inertia: Inertia | None = None  # kg·m², about the centre of mass
    intervals: Intervals = field(default_factory=dict)

    def validate(self, where: Where) -> None:
        """Refuse an inertia that no real body has, and bad intervals."""
        if self.inertia is not None:
            small, middle, large = np.linalg.eigvalsh(inertia_matrix(self.inertia))
            if small <= 0 or small + middle < large * (1 - 1e-6):
                raise (where / "inertia").error(
                    f"no real body has the principal moments {small:.4g}, {middle:.4g} and {large:.4g}: "
                    "each must be above zero, and at most the sum of the other two"
                )
        _check_intervals(self, where)


@dataclass(frozen=True)
class ContactTwin:
    """The friction and restitution of the robot's contacts. `None` keeps the model's."""

    friction: NonNegative | None = None
    restitution: Annotated[float, Range(0, 0.95)] | None = None


@dataclass(frozen=True)
class NoiseTwin:
    """The noise of the IMU, or a recording of the noise of all the sensors."""

    gyro: NonNegative = 0.0  # rad/s, standard deviation of each sample
    accelerometer: NonNegative = 0.0  # m/s²
    recording: Path | None = None  # a log of the robot at rest, whose noise is played in a loop


@dataclass(frozen=True)
class Calibration:
    """The contents of a calibration file: the parameters of one robot's digital twin."""

    version: int
    joints: dict[str, JointTwin] = field(default_factory=dict)
    bodies: dict[str, BodyTwin] = field(default_factory=dict)
    contact: ContactTwin = ContactTwin()
    noise: NoiseTwin = NoiseTwin()
    notes: tuple[str, ...] = ()  # where the numbers came from; nothing reads them
    base_tilt: tuple[float, float] = (0.0, 0.0)  # rad: a fixed base's roll about x, then its pitch about y
    fitted_with: FittedWith | None = None  # None if it is not known

    def validate(self, where: Where) -> None:
        """Refuse a version that this release does not read, and a tilt that looks like degrees."""
        _check_version(self.version, where)
        if max(map(abs, self.base_tilt)) > math.pi:
            raise (where / "base_tilt").error("must be from −π to π. It is in radians.")

    def check(self, robot: Robot, where: Where) -> None:
        """Refuse a calibration of another robot."""
        for name in self.joints:
            robot.joint(name, where / "joints" / name)
        links = robot.named_frames
        for name in self.bodies:
            if name not in links:
                raise (where / "bodies" / name).error(
                    f"{robot.path.name} has no link '{name}'. {suggest(name, links)}"
                )


def load_calibration(path: Path, robot: Robot | None = None) -> Calibration:
    """Read a calibration file. Given a `robot`, also check that it has the joints and links named."""
    data = read_yaml(path)
    where = Where(path)
    version = data.get("version") if isinstance(data, dict) else None
    if isinstance(version, int | float):  # first, since a newer file may have keys that are unknown here
        _check_version(version, where)
    calibration = parse(Calibration, data, where)
    if robot is not None:
        calibration.check(robot, where)
    return calibration


def save_calibration(calibration: Calibration, path: Path) -> None:
    """Write a calibration file. Values that equal their default are left out."""
    write_whole(path, yaml.dump(_plain(calibration), Dumper=_Dumper, sort_keys=False, allow_unicode=True))


def mechanisms_in(calibration: Calibration, but: Collection[str] = ()) -> list[str]:
    """Return the joints' keys that have an effect in this calibration, and its tilt, without those in `but`."""
    names = [
        item.name
        for item in dataclasses.fields(JointTwin)
        if any(getattr(twin, item.name) not in (item.default, 0) for twin in calibration.joints.values())
    ]
    if any(calibration.base_tilt):
        names.append("base_tilt")
    return [name for name in names if name not in (*but, *_DETAILS)]


def gravity_in_base(tilt: tuple[float, float], gravity: Array) -> Array:
    """Return the world's `gravity` in the axes of a base that is tilted by (roll, pitch), in rad."""
    return euler2mat(*tilt, 0.0).T @ gravity


def inertia_matrix(inertia: Inertia) -> Array:
    """Return the symmetric 3 × 3 matrix of the six values xx, yy, zz, xy, xz and yz."""
    xx, yy, zz, xy, xz, yz = inertia
    return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])


def inertia_values(matrix: Array) -> Inertia:
    """Return the six values xx, yy, zz, xy, xz and yz of an inertia matrix."""
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = matrix[:3, :3].tolist()
    return xx, yy, zz, xy, xz, yz


def _check_version(version: float, where: Where) -> None:
    if version != VERSION:
        advice = " Upgrade sim2real_ros." if version > VERSION else ""
        raise (where / "version").error(f"is {version}, and this release reads version {VERSION}.{advice}")


def _check_intervals(twin: JointTwin | BodyTwin, where: Where) -> None:
    names = [item.name for item in dataclasses.fields(twin) if isinstance(getattr(twin, item.name), float)]
    for name, (low, high) in twin.intervals.items():
        if name not in names:
            raise (where / "intervals" / name).error(f"is not a number given here. {suggest(name, names)}")
        if low > high:
            raise (where / "intervals" / name).error(f"its low end {low:g} is above its high end {high:g}")


class _Dumper(yaml.SafeDumper):
    """A YAML dumper that keeps lists of numbers on one line."""

    def represent_sequence(self, tag: str, sequence: Any, flow_style: bool | None = None) -> Any:
        one_line = all(isinstance(item, float) for item in sequence)
        return super().represent_sequence(tag, sequence, one_line)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        data = {}
        for item in dataclasses.fields(value):
            given = getattr(value, item.name)
            if given not in (item.default, {}):
                data[item.name] = _plain(given)
        return data
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Path):
        return str(value.resolve())
    if isinstance(value, float):
        return float(value)  # YAML cannot write NumPy's floats
    return value

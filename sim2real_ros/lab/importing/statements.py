"""What a reader is handed, and how it states the facts that most trainers have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.lab.importing.draft import Draft
from sim2real_ros.lab.importing.evidence import Evidence, Origin
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.template import observation_size

VELOCITY_AXES = ("lin_vel_x", "lin_vel_y", "ang_vel_z")
_MOTOR_ACTUATOR = (1.0, 0.0)  # what mjlab exports as kp and kd for an actuator that is no position servo


@dataclass(frozen=True)
class Hearing:
    """An import in progress, once the joint order is settled.

    A reader puts facts into `evidence`. Only what no other source could state goes straight into `draft`.
    """

    source: TrainerFiles
    evidence: Evidence
    draft: Draft
    term_names: set[str] = field(default_factory=set)  # the trainers' names of the terms read so far
    unknown_terms: dict[int, InputError] = field(default_factory=dict)  # the refusal of each, by its place
    # Each joint's number in Unitree's SDK, if a file gives it.
    motors: list[int] = field(default_factory=list)
    cameras: dict[int, str] = field(
        default_factory=dict
    )  # the name of each image, by its place among the terms
    commands: set[Where] = field(default_factory=set)  # that terms observe; only one is supported

    @property
    def joints(self) -> list[str]:
        """The policy's joints, in the policy's order."""
        return self.draft.joints

    def by_joint(self, values: Sequence[float]) -> dict[str, float]:
        """Return a list in the policy's order as a map."""
        return dict(zip(self.joints, values, strict=True))

    def joints_by_index(self, section: Section, key: str) -> list[str]:
        """Return the joints whose places in the policy's order are listed at `key`."""
        places = section.get(key, tuple[int, ...])
        if not all(0 <= place < len(self.joints) for place in places):
            raise (section.where / key).error(f"must lie between 0 and {len(self.joints) - 1}")
        return [self.joints[place] for place in places]

    def check_frame_size(self, section: Section, key: str, frames: int) -> None:
        """Raise InputError if the file states a size of one frame that the model's input does not have."""
        size = section.get(key, int, None)
        taken = observation_size(self.source.model)
        if size is not None and taken > 1 and taken not in (size, size * frames):  # 1 is an open axis
            raise (section.where / key).error(
                f"is {size}, and {self.source.model.path.name} takes {taken} values"
            )

    def state_limits(self, name: str, values: Mapping[str, float], place: str) -> None:
        """Record training's `effort` or `velocity` limits. Of those of several sources, the lowest count."""
        earlier, earlier_place = self.draft.limits.get(name, ({}, ""))
        lowest = {joint: min(value, earlier.get(joint, value)) for joint, value in values.items()}
        if values:
            self.draft.limits[name] = earlier | lowest, " and ".join(filter(None, (earlier_place, place)))

    def state_column(self, fact: str, section: Section, key: str) -> None:
        """State a fact from a list in the policy's order, or from one number for all joints."""
        values = section.numbers(key, len(self.joints))
        self.evidence.state(fact, self.by_joint(values), section.origin(key))

    def state_exported_gains(
        self, kp: Mapping[str, float], kd: Mapping[str, float], origins: tuple[Origin, Origin]
    ) -> None:
        """State gains that an exporter read from its simulator, without those that are placeholders.

        Where training computes the PD law itself, the simulator's own gains are 0 and 0, or 1 and 0.
        """
        placeholders = [name for name in kp if (kp[name], kd.get(name)) == _MOTOR_ACTUATOR]
        if kp and kd and not any(kp.values()) and not any(kd.values()):
            placeholders = list(kp)
        for fact, values, origin in zip(("kp", "kd"), (kp, kd), origins, strict=True):
            real = {name: value for name, value in values.items() if name not in placeholders}
            self.evidence.state(fact, real, origin)
        if not placeholders:
            return
        found = (
            f"{origins[0].place} gives kp {kp[placeholders[0]]:g} and kd 0 for {len(placeholders)} joints. These "
            "are placeholders, which an exporter writes when training computed the PD law itself"
        )
        self.draft.warnings.append(f"{found}. They are not used.")
        for fact in ("kp", "kd"):
            self.evidence.lack(fact, InputError(f"{found}. Pass --kp and --kd with the gains of training."))

    def state_velocity_goal(self, ranges: Section, axes: Sequence[str] = VELOCITY_AXES) -> None:
        """State that the goal is a velocity, within a command's `ranges`."""
        low, high = zip(*(ranges.get(axis, tuple[float, float]) for axis in axes), strict=True)
        # Standing still is what an expired command means, so the range always holds it.
        bounds = [min(x, 0.0) for x in low], [max(x, 0.0) for x in high]
        for axis, least, most in zip(axes, low, high, strict=True):
            if not least <= 0 <= most:
                self.draft.warnings.append(
                    f"{ranges.cite(axis)} is {least:g} to {most:g}. The goal's range is widened to zero, since a "
                    "stop asks for that. Check that the policy can stand still."
                )
        if low[2] == 0 < high[2] and self.source.answers.goal_range is None:
            self.draft.warnings.append(
                f"{ranges.cite(axes[2])} is 0 to {high[2]:g}, so the robot can only be turned to the left. If the "
                "authors' program mirrors that range, pass --goal-min and --goal-max."
            )
        self.evidence.state("goal", "velocity", ranges.origin())
        self.evidence.state("goal_range", bounds, ranges.origin())

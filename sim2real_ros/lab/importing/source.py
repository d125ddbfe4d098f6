"""What an importer works from: the trainer's files, the robot, and the user's answers to what they lack."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.lab.importing.draft import Draft, Term
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.policy.contract import Numbers, check_names
from sim2real_ros.policy.onnx_file import OnnxFile
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Period

_ROUNDING = 5e-3  # relative: exporters keep three digits
Reading = tuple[float, str]  # a value, and where it stands


@dataclass(frozen=True)
class Answers:
    """What the user's flags say about things that the trainer's files may lack."""

    kind: str | None = None
    preset: str | None = None
    period: float | None = None
    joint_order: tuple[str, ...] | None = None
    gait_period: float | None = None
    kp: Numbers | None = None
    kd: Numbers | None = None
    terms: Mapping[str, str] = field(default_factory=dict)  # the trainer's name to ours


@dataclass(frozen=True)
class TrainerFiles:
    """The model and the trainer's parsed files, with the robot and the user's answers."""

    model: OnnxFile
    files: Mapping[str, Section]  # by role
    robot: Robot
    answers: Answers
    translated: set[str] = field(default_factory=set)  # the trainer's names of the terms translated so far

    def set_period(self, draft: Draft, *readings: Reading) -> None:
        """Set the draft's period from `readings`, the environment's file and `--period`, which must agree."""
        found = list(readings)
        env = self.files.get("env")
        if env is not None:
            step = "sim.dt" if "sim.dt" in env else "sim.mujoco.timestep"
            period = env.get(step, Period) * env.get("decimation", int)
            found.insert(0, (period, f"{env.cite(step)} × decimation"))
        if self.answers.period is not None:
            found.append((self.answers.period, "--period"))
        if not found:
            raise InputError(
                f"{self.model.path}: nothing gives the control period. Pass --period SECONDS: "
                "the simulator's step × the decimation."
            )
        period, place = found[0]
        for other, other_place in found[1:]:
            if not math.isclose(other, period, rel_tol=_ROUNDING):
                raise conflict("the period", (f"{period:g} s", place), (f"{other:g} s", other_place))
        draft.set("policy.period", float(f"{period:.15g}"), place)

    def named(self, names: Sequence[str], where: Where) -> list[str]:
        """Return the joints' names as the robot spells them.

        Descriptions of one robot often differ in the ending `_joint`.
        """
        check_names(tuple(names), where)
        return [self.robot.joint(self._spelling(name), where).name for name in names]

    def _spelling(self, name: str) -> str:
        for form in (name, name.removesuffix("_joint"), f"{name}_joint"):
            if form in self.robot.joints:
                return form
        return name

    def stated_order(self, names: Sequence[str], where: Where, place: str) -> list[str]:
        """Return the joints in the order that the source gives, which `--joint-order` may only confirm."""
        joints = self.named(names, where)
        if self.answers.joint_order is not None and self.given_order() != joints:
            given = ",".join(self.given_order())
            raise conflict("the joint order", (",".join(joints), place), (given, "--joint-order"))
        return joints

    def given_order(self, why: str = "", size: int | None = None) -> list[str]:
        """Return the joints of `--joint-order`, or raise InputError to ask for it.

        `why` says what the source lacks.
        """
        if self.answers.joint_order is None:
            raise InputError(
                f"{why} Pass --joint-order with the names in the policy's order, or a file that lists them. "
                f"`--joint-order robot` takes the order of {self.robot.path.name}: {','.join(self.robot.joints)}"
            )
        joints = self.named(self.answers.joint_order, Where("--joint-order"))
        if size not in (None, len(joints)):
            raise InputError(f"--joint-order names {len(joints)} joints, and the source has {size}.")
        return joints

    def set_gain(self, draft: Draft, gain: str, values: Sequence[float] | None, place: str) -> None:
        """Set the draft's `kp` or `kd` from the source and the flag, which must agree.

        `values` is None where the source has none.
        """
        given = getattr(self.answers, gain)
        size = len(draft.joints)
        if given is not None and len(given) not in (1, size):
            raise InputError(f"--{gain} has {len(given)} values. Give one, or one for each of {size} joints.")
        if given is not None and len(given) == 1:
            given = list(given) * size
        if values is None:
            if given is None:
                raise InputError(f"{place} gives no {gain}. Pass --{gain}: one value, or one per joint.")
            values = given
            place = f"--{gain}"
        for name, ours, theirs in zip(draft.joints, values, given or values, strict=True):
            if not math.isclose(ours, theirs, rel_tol=_ROUNDING):
                raise conflict(f"{gain} of {name}", (f"{ours:g}", place), (f"{theirs:g}", f"--{gain}"))
        draft.set_by_joint(f"policy.{gain}", values, place)

    def translate(self, draft: Draft, name: str, table: Mapping[str, str], where: Where) -> Term:
        """Return our term for one of the trainer's. One that we do not know is refused, never skipped."""
        self.translated.add(name)
        ours = self.answers.terms.get(name, table.get(name))
        if ours is None:
            raise where.error(
                f"the observation '{name}' is unknown. {suggest(name, table)} Pass --term {name}=TERM for a "
                f"built-in term or one from --plugin, or --term {name}=array:SIZE to read it from a topic."
            )
        kind, _, size = ours.partition(":")
        if kind == "gait_phase" and self.answers.gait_period is not None:
            return {"term": ours, "params": {"period": self.answers.gait_period}}
        if kind != "array":
            return {"term": ours}
        if not (size.isascii() and size.isdigit() and len(size) < 7):
            raise InputError(f"--term {name}={ours}: write array:SIZE, as in array:187.")
        arrays = {**draft.values.get("policy.arrays", {}), name: {"size": int(size)}}
        draft.set("policy.arrays", arrays, "--term. Publish each as a std_msgs/Float64MultiArray.")
        return {"term": "array", "params": {"topic": name}}

    def check_answers(self, draft: Draft) -> None:
        """Raise InputError for a flag that had no effect, since its user would believe that it had."""
        unused = self.answers.terms.keys() - self.translated
        if unused:
            name = unused.pop()
            raise InputError(
                f"--term: the source has no observation '{name}'. {suggest(name, sorted(self.translated))}"
            )
        given = self.answers.gait_period
        if given is None:
            return
        if not draft.uses("gait_phase"):
            raise InputError("--gait-period: the source has no gait clock.")
        for term in draft.values["policy.observations"]:
            if term["term"] != "gait_phase":
                continue
            period = term.get("params", {}).get("period", given)
            if not math.isclose(period, given, rel_tol=_ROUNDING):
                stated = f"{period:g} s", draft.notes["policy.observations"]
                raise conflict("the gait period", stated, (f"{given:g} s", "--gait-period"))


def conflict(subject: str, first: tuple[str, str], second: tuple[str, str]) -> InputError:
    """Return the error for two sources that disagree. Each is a value as text, and where it stands."""
    first_value, first_place = first
    second_value, second_place = second
    return InputError(
        f"The sources disagree on {subject}.\n  {first_place}: {first_value}\n  {second_place}: {second_value}\n"
        "Correct the one that is wrong, or import from the right file alone."
    )


def width(shape: Sequence[int | None]) -> int:
    """Return how many values a port takes, with a batch of one."""
    return math.prod(size or 1 for size in shape)

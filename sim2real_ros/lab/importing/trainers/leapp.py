"""NVIDIA's LEAPP bundles, whose models take the robot's raw state and give its finished targets.

The last model becomes the policy, and any before it become its stages.
"""

from __future__ import annotations

import dataclasses
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.importing.draft import Draft, Term
from sim2real_ros.lab.importing.evidence import Origin, Reading
from sim2real_ros.lab.importing.joint_order import OrderClues
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trained_terms import TrainedTerm, state_terms
from sim2real_ros.lab.importing.trainers.leapp_bundle import Bundle, Model, Tensor, read_bundle
from sim2real_ros.lab.importing.trainers.leapp_inputs import input_terms, known_term
from sim2real_ros.lab.importing.trainers.leapp_outputs import (
    meaning,
    pose_at_zero_action,
    robot_name,
    state_gains,
    state_targets,
    targets_of,
)
from sim2real_ros.lab.importing.trainers.leapp_probe import run_trials
from sim2real_ros.robot.quantities import Positive

ROLE = "leapp"
HARMLESS = ("system information", "system information.*", "*.dtype", "*.type", "*.md5sum", "*.opset_version")
_IN_THE_GRAPH = ("observations", "actions")  # of env.yaml
_AGILE_COLUMNS = {
    "default_pose": "default_joint_pos",
    "kp": "default_joint_stiffness",
    "kd": "default_joint_damping",
}
_NO_POSE = "nothing gives it"


def take_bundle(files: dict[str, Section], unread: list[str], chosen: Path | None) -> Path:
    """Return the model to import, and move what cannot be used with it from `files` to `unread`.

    `chosen` is the model of `--policy`. One from another folder is a plain export, to which the bundle does not apply.
    """
    file = files[ROLE]
    if chosen is not None and chosen.parent.resolve() != Path(file.where.file).parent.resolve():
        unread.append(f"{files.pop(ROLE).cite()}: a LEAPP bundle, and --policy names a model outside it")
        return chosen
    model = read_bundle(file).models[-1].file.path
    if chosen is not None and chosen.name != model.name:
        raise Where(chosen).error(f"is not the last model of {file.cite()}. Leave --policy out.")
    for role in [role for role in files if role not in (ROLE, "env")]:
        unread.append(f"{files.pop(role).cite()}: it describes the bare network, and the bundle is what runs")
    if "env" in files:
        env = files["env"]
        unread += [
            f"{env.cite()}: {key} (the bundle's graph holds them)" for key in _IN_THE_GRAPH if key in env
        ]
        rest = {key: value for key, value in env.data.items() if key not in _IN_THE_GRAPH}
        files["env"] = dataclasses.replace(env, data=rest)
    return model


def find_order(source: TrainerFiles, clues: OrderClues) -> None:
    """Add the joints that the bundle names. Each tensor has its own order, and the longest list comes first."""
    file = source.files[ROLE]
    bundle = read_bundle(file)
    for tensor in bundle.outputs:
        meaning(tensor)  # what is not of joints is refused before its names are taken for joints'
    tensors = [*(each for each in bundle.inputs if _reads_joints(source, bundle, each)), *bundle.outputs]
    named = [(tensor, labels) for tensor in tensors if (labels := tensor.labels()) is not None]
    if not named:
        clues.sizes += [(tensor.size, tensor.entry.origin()) for tensor in tensors]
        clues.lacking = f"{file.where.file} does not name the joints."
        return
    for tensor in tensors:
        if tensor.labels() is None:
            raise tensor.entry.where.error(
                f"'{tensor.name}' does not name its joints, so their order is not known"
            )
    named.sort(key=lambda pair: -len(pair[1]))
    joints = [joint for tensor, labels in named for joint in source.named(labels, tensor.entry.where)]
    clues.stated.insert(0, Reading(list(dict.fromkeys(joints)), named[0][0].entry.origin()))


def _reads_joints(source: TrainerFiles, bundle: Bundle, tensor: Tensor) -> bool:
    term = source.answers.terms.get(tensor.name) or known_term(tensor, robot_name(bundle))
    return TrainedTerm(term).reads_joints


def state_bundle(hearing: Hearing) -> None:
    """State all that the bundle gives. The terms of all its models make one list, which `set_models` parts."""
    file = hearing.source.files[ROLE]
    bundle = read_bundle(file)
    key = "pipeline.configs.frequency"
    if key in file:
        hearing.evidence.state("period", 1 / file.get(key, Positive), file.origin(key))
    _state_inputs(hearing, bundle)
    state_targets(hearing, bundle)
    outputs = run_trials(bundle)
    state_gains(hearing, bundle, outputs)
    _state_agile(hearing, file, robot_name(bundle))
    if pose := pose_at_zero_action(hearing, bundle, outputs):
        note = (
            "Assumed: the default pose, from which a run starts, is the bundle's targets at an action of zero. "
            "Training's params/env.yaml would state it."
        )
        hearing.evidence.assume(
            "default_pose", pose, file.origin(remark=", its targets at an action of zero"), note
        )
    # `set_models` leaves the pose open if any of these zeros is needed.
    hearing.evidence.assume(
        "default_pose", dict.fromkeys(hearing.joints, 0.0), Origin(file.origin().source, _NO_POSE)
    )


def _state_inputs(hearing: Hearing, bundle: Bundle) -> None:
    terms = []
    goals: list[Tensor] = []
    for model in bundle.models:
        for tensor in model.inputs:
            if tensor.key in bundle.feedback:
                continue
            if tensor.key in bundle.forward:
                source = bundle.forward[tensor.key]
                params = {"stage": _stage_name(bundle, source.model), "output": source.name}
                own = [TrainedTerm("stage_output", params=params)]
            else:
                own = input_terms(hearing, tensor, robot_name(bundle))
            if any(term.kind == "goal" for term in own):
                goals.append(tensor)
            terms += [dataclasses.replace(term, input=tensor.key) for term in own]
    for tensor in goals:
        if (tensor.connection or tensor.name) != (goals[0].connection or goals[0].name):
            raise tensor.entry.where.error(
                f"'{tensor.name}' is a second command, beside '{goals[0].name}'. "
                f"Pass --term {tensor.name}=array:{tensor.size} to read it from a topic."
            )
    state_terms(hearing, terms, hearing.source.files[ROLE].origin("pipeline.inputs"))


def _state_agile(hearing: Hearing, file: Section, robot: str) -> None:
    """State the pose and gains that NVIDIA's AGILE adds to its bundles. They cover the undriven joints too."""
    if f"agile.articulations.{robot}" not in file:
        return
    section = file / f"agile.articulations.{robot}"
    joints = hearing.source.joints_at(section, "joint_names")
    columns = {
        fact: dict(zip(joints, section.numbers(key, len(joints)), strict=True)) if key in section else {}
        for fact, key in _AGILE_COLUMNS.items()
    }
    origins = {fact: section.origin(key) for fact, key in _AGILE_COLUMNS.items()}
    hearing.evidence.state("default_pose", columns["default_pose"], origins["default_pose"])
    hearing.state_exported_gains(columns["kp"], columns["kd"], (origins["kp"], origins["kd"]))


def set_models(source: TrainerFiles, draft: Draft) -> None:
    """Give each of the bundle's models its own terms, its carried state and its outputs."""
    bundle = read_bundle(source.files[ROLE])
    tensors = {tensor.key: tensor for model in bundle.models for tensor in model.inputs}
    terms: dict[str, list[Term]] = defaultdict(list)
    for term in draft.values["policy.observations"]:
        tensor = tensors[term["input"]]
        terms[tensor.model].append({**term, "input": tensor.name})
    for model in bundle.models:
        is_policy = model is bundle.models[-1]
        section = "policy" if is_policy else f"policy.stages.{_stage_name(bundle, model.name)}"
        draft.set(f"{section}.model", model.file.path)
        draft.set(f"{section}.observations", terms[model.name])
        if not terms[model.name] and not is_policy:
            del draft.values[f"{section}.observations"]
        if not is_policy:
            read = [tensor for tensor in model.outputs if tensor in bundle.forward.values()]
            draft.set(f"{section}.outputs", {tensor.name: tensor.size for tensor in read or model.outputs})
        _set_state(draft, section, bundle, model)
    targets = [tensor.name for tensor in targets_of(bundle)]
    draft.set("policy.output", targets[0] if len(targets) == 1 else targets)
    draft.set("policy.action.offset", 0.0, "The bundle's outputs are the targets themselves.")
    if _NO_POSE in draft.notes["policy.default_pose"]:
        draft.leave_open(
            "policy.default_pose", "the pose from which a run starts and that undriven joints hold, by joint"
        )


def _set_state(draft: Draft, section: str, bundle: Bundle, model: Model) -> None:
    """Set what a model is given from the previous step, and what it is given at the first."""
    values: dict[str, dict[str, Any]] = {"recurrent": {}, "feedback": {}, "initial_state": {}}
    for tensor in model.inputs:
        source = bundle.feedback.get(tensor.key)
        if source is None:
            continue
        if source.model == model.name:
            values["recurrent"][tensor.name] = source.name
        elif source.model == bundle.models[-1].name:
            values["feedback"][tensor.name] = source.name
        else:
            values["feedback"][tensor.name] = {
                "stage": _stage_name(bundle, source.model),
                "output": source.name,
            }
        if tensor.key in bundle.initial and bundle.initial[tensor.key].any():
            values["initial_state"][tensor.name] = _numbers(bundle.initial[tensor.key])
    notes = {"initial_state": "From the bundle's pipeline.initial_values. Any other state starts at zero."}
    for key, value in values.items():
        if value:
            draft.set(f"{section}.{key}", value, notes.get(key, ""))


def _numbers(values: NDArray[Any]) -> Any:
    """Return the shortest numbers that give these values back, or one number if they are all the same."""
    numbers = [float(str(value)) for value in values] if values.dtype.kind == "f" else values.tolist()
    return numbers[0] if np.all(values == values[0]) else numbers


def _stage_name(bundle: Bundle, model: str) -> str:
    """Return a name that is unique, and plain enough to be a key."""
    number = [each.name for each in bundle.models].index(model) + 1
    return f"stage{number}_" + re.sub(r"\W", "_", model, flags=re.ASCII)

"""Draft the contract of a LeRobot ACT checkpoint, whose ONNX export has its normalization outside."""

from __future__ import annotations

import dataclasses

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.importing.draft import Draft
from sim2real_ros.lab.importing.draft_contract import set_column, state_flags
from sim2real_ros.lab.importing.evidence import FLAGS, NO_CHOICE, Evidence, Origin
from sim2real_ros.lab.importing.source import Answers, TrainerFiles
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.template import carried_state
from sim2real_ros.lab.importing.trainers.lerobot_arm import state_arm
from sim2real_ros.lab.importing.trainers.lerobot_cameras import name_cameras, set_cameras
from sim2real_ros.lab.importing.trainers.lerobot_checkpoint import (
    ACTION,
    ROLE,
    STATE,
    Checkpoint,
    read_checkpoint,
)
from sim2real_ros.lab.importing.trainers.lerobot_dataset import Dataset, dataset_request, open_dataset
from sim2real_ros.lab.importing.trainers.lerobot_graph import check_origin, check_outputs, input_ports
from sim2real_ros.lab.importing.trainers.lerobot_joints import Joints, settle_joints
from sim2real_ros.lab.importing.trainers.lerobot_samples import attach_samples
from sim2real_ros.lab.importing.trainers.lerobot_statistics import Scaling, read_normalization
from sim2real_ros.lab.importing.trainers.lerobot_terms import (
    set_action,
    set_observation_range,
    set_observations,
)
from sim2real_ros.lab.importing.trainers.lerobot_units import Unit, seen_ranges, settle_units

_FLAGS_TAKEN = (
    "kind",
    "period",
    "joint_order",
    "kp",
    "kd",
    "trust",
    "cameras",
    "dataset",
    "units",
    "calibration",
)
_FLAG_NAMES = {"terms": "term", "goal_range": "goal-min"}
_PAST_LIMIT = 0.02  # rad
_LEAST_TARGET_SPREAD = 0.2  # of the state's; increments have far less
_NO_SCENE = "a policy that learned from demonstrations needs their scene, and no file describes it."


def draft_checkpoint(source: TrainerFiles) -> Draft:
    """Return a draft of the checkpoint's contract. Raise InputError for what the files and flags leave open."""
    _refuse_other_flags(source.answers)
    draft = Draft(ROLE)
    draft.untried = _NO_SCENE
    evidence = Evidence(source.answers.trust)
    checkpoint = read_checkpoint(source.files[ROLE])
    check_origin(source.model, checkpoint, draft.warnings)
    ports = input_ports(source.model, checkpoint)
    check_outputs(source.model, checkpoint)
    normalization = read_normalization(checkpoint)
    scalings = normalization.scalings
    dataset = open_dataset(checkpoint, normalization, source.answers.dataset, draft.warnings)
    joints = settle_joints(source, evidence, checkpoint, dataset)
    draft.set("policy.model", source.model.path)
    draft.set_joints(list(dict.fromkeys([*joints.driven, *joints.observed])), joints.place)

    # The cameras' keys are laid over the checkpoint's, and not compared with them.
    uncompared = dataclasses.replace(source, answers=dataclasses.replace(source.answers, cameras={}))
    hearing = Hearing(uncompared, evidence, draft)
    rate = _set_period(hearing, checkpoint, dataset)
    units = settle_units(source, evidence, joints, scalings[STATE])
    _require_targets(evidence, joints, scalings[STATE], scalings[ACTION])
    state_arm(hearing, joints)
    _set_default_pose(hearing, joints, units, scalings[STATE])
    for gain in ("kp", "kd"):
        set_column(hearing, gain, evidence.settle(gain))
    evidence.stop_on_disagreement()

    set_observations(hearing, joints, units, scalings, ports)
    set_observation_range(draft, [scalings[key] for key in checkpoint.vectors])
    set_cameras(source, draft, checkpoint, normalization, rate)
    if cameras := name_cameras(checkpoint, normalization):
        draft.set_images({ports[key]: name for key, name in cameras.items()}, "")
    set_action(hearing, joints, units, scalings[ACTION])
    _set_chunks(hearing, checkpoint)
    _note_overreach(hearing, joints, units, scalings[STATE])
    attach_samples(source, draft, checkpoint, joints, units, cameras)
    draft.not_used += [
        f"{checkpoint.config.cite('input_features')}: {key} (ACT does not read it)"
        for key in checkpoint.config.peek("input_features")
        if key not in checkpoint.inputs
    ]
    evidence.check_trust()
    draft.warnings[:0] = evidence.notes
    return draft


def _refuse_other_flags(answers: Answers) -> None:
    for field in dataclasses.fields(answers):
        if field.name not in _FLAGS_TAKEN and getattr(answers, field.name) not in (None, {}):
            flag = _FLAG_NAMES.get(field.name, field.name).replace("_", "-")
            raise InputError(f"--{flag}: a LeRobot checkpoint has no use for it.")


def _set_period(hearing: Hearing, checkpoint: Checkpoint, dataset: Dataset | None) -> float:
    """Set the period, and state what the flags say. Return the rate in Hz."""
    evidence = hearing.evidence
    if dataset is not None:
        evidence.state("period", 1 / dataset.fps, dataset.info.origin("fps"))
    state_flags(hearing)
    period = evidence.settle("period")
    evidence.stop_on_disagreement()
    if period is None:
        raise InputError(f"{dataset_request(checkpoint)} Or pass --period SECONDS, which is 1 / its fps.")
    hearing.draft.set("policy.period", period.value, period.origin.place)
    return round(1 / period.value, 6)


def _require_targets(evidence: Evidence, joints: Joints, state: Scaling, action: Scaling) -> None:
    """Raise InputError if actions that are not named as positions do not spread as the positions do."""
    if joints.said_positions:
        return
    evidence.state("action_type", "position", Origin(FLAGS, "Assumed"))
    spreads = dict(zip(joints.observed, state.statistics.get("std", state.spread), strict=True))
    pairs = zip(joints.driven, action.statistics.get("std", action.spread), strict=True)
    small = [own < _LEAST_TARGET_SPREAD * spreads[name] for name, own in pairs if name in spreads]
    if state.statistics and action.statistics and sum(small) > len(small) / 2:
        reason = (
            "the actions vary far less than the positions, as increments would. Only targets can be imported"
        )
        evidence.state("action_type", reason, Origin(NO_CHOICE, "The statistics of training"))
    evidence.settle("action_type")
    evidence.stop_on_disagreement()
    evidence.notes.append(
        "Assumed: each action is a joint's target, in the units of the state. No name says so."
    )


def _set_default_pose(hearing: Hearing, joints: Joints, units: dict[str, Unit], state: Scaling) -> None:
    centres = dict(zip(joints.observed, state.statistics.get("mean", state.centre), strict=True))
    pose = []
    for name in hearing.joints:
        joint = hearing.source.robot.joints[name]
        position = round(units[name].position(centres.get(name, 0.0)), 4)
        pose.append(min(max(position, joint.lower), joint.upper))
    note = (
        "The middle of training's states. A simulated run starts here, and the policy does not depend on it."
    )
    hearing.draft.set_by_joint("policy.default_pose", pose, note)


def _set_chunks(hearing: Hearing, checkpoint: Checkpoint) -> None:
    draft = hearing.draft
    if checkpoint.ensembles:
        note = "The sums of temporal ensembling, which is inside the model."
        draft.set("policy.recurrent", carried_state(hearing.source.model), note)
        draft.warnings.append(
            "With temporal ensembling the network runs at every step, so it must be faster than the period. If it "
            "is not, set temporal_ensemble_coeff to null in config.json, raise n_action_steps, and export it again."
        )
    elif checkpoint.chunk_size > 1:
        chunk = {"length": checkpoint.chunk_size, "execute": checkpoint.action_steps, "background": True}
        note = (
            "config.json, chunk_size and n_action_steps. Our choice: the next chunk is computed in the background "
            "and blended in, where LeRobot's plain loop stops to wait for it."
        )
        draft.set("policy.action.chunk", chunk, note)


def _note_overreach(hearing: Hearing, joints: Joints, units: dict[str, Unit], state: Scaling) -> None:
    """Warn of the joints that training took past the description's range, as a folded SO-101 does."""
    robot = hearing.source.robot
    found = []
    for name, ends in seen_ranges(joints.observed, state).items():
        joint = robot.joints[name]
        for position in dict.fromkeys(map(units[name].position, ends)):
            if not joint.lower - _PAST_LIMIT <= position <= joint.upper + _PAST_LIMIT:
                found.append(f"{name} to {position:.2f} rad")
    if found:
        hearing.draft.warnings.append(
            f"Training took {', '.join(found)}, outside the range in {robot.path.name}. The supervisor keeps to that "
            "range. If the arm may go there, widen it in robot.limits."
        )

"""Which of the robot's joints each value of a LeRobot policy's state and action stands for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.lab.importing.evidence import Evidence, Origin, Reading
from sim2real_ros.lab.importing.joint_order import OrderClues, order_request, settle_order
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.trainers.lerobot_checkpoint import ACTION, STATE, Checkpoint
from sim2real_ros.lab.importing.trainers.lerobot_dataset import Dataset, dataset_request
from sim2real_ros.robot.so101_profile import JOINTS as SO_JOINTS

_POSITION = ".pos"


@dataclass(frozen=True)
class Joints:
    """The joints of the action and of the state, as the robot names them."""

    driven: list[str]
    observed: list[str]
    servos: dict[str, str]  # LeRobot's name for each
    said_positions: bool  # the action's names end in `.pos`
    place: str  # for a comment


def settle_joints(
    source: TrainerFiles, evidence: Evidence, checkpoint: Checkpoint, dataset: Dataset | None
) -> Joints:
    """Return the joints. Raise InputError if nothing gives them, or if a value is not a joint's position."""
    names = dataset.names if dataset is not None else {}
    where = dataset.info.where / "features" if dataset is not None else Where()
    servos = {key: _servo_names(labels, where / key) for key, labels in names.items()}
    clues = OrderClues()
    clues.sizes.append((checkpoint.action.shape[0], checkpoint.config.origin("output_features.action")))
    clues.guesses_ruled_out.append((_against_bus_order, Origin("", "LeRobot's SO-100 and SO-101")))
    if dataset is None:
        clues.lacking = f"{dataset_request(checkpoint)} Or do without it, and pass --period."
    elif ACTION not in servos:
        clues.lacking = f"{dataset.info.where.file} does not name the action's values."
    else:
        _hear_names(source, clues, servos[ACTION], dataset.info.origin("features.action.names"))
    order = settle_order(source, evidence, clues)
    if order is None:
        raise order_request(source.robot, clues)
    driven = order.value
    if STATE in servos and ACTION in servos:
        joint_of = dict(zip(servos[ACTION], driven, strict=True))
        observed = source.named([joint_of.get(name, name) for name in servos[STATE]], where / STATE)
    elif checkpoint.inputs[STATE].shape == checkpoint.action.shape:
        observed = driven
        evidence.notes.append(
            f"{STATE} was taken to be the positions of the action's joints, in their order."
        )
    else:
        raise InputError(
            f"{STATE} has {checkpoint.inputs[STATE].shape[0]} values and the action {len(driven)}, so I cannot "
            "tell what the state holds. Pass --dataset with a data set that names the values of both."
        )
    said_positions = ACTION in names and all(name.endswith(_POSITION) for name in names[ACTION])
    servo_of = {joint: joint.removesuffix("_joint") for joint in (*driven, *observed)}
    for joint, name in zip(driven, servos.get(ACTION, ()), strict=False):
        if not clues.stated and name.endswith(SO_JOINTS):  # the description has other names than LeRobot
            servo_of[joint] = name
    return Joints(driven, observed, servo_of, said_positions, order.origin.place)


def _servo_names(labels: list[str], where: Where) -> list[str]:
    """Return the names without `.pos`. Raise InputError for one that is not of a joint's position."""
    names = [label.removesuffix(_POSITION) for label in labels]
    others = [name for name in names if "." in name or name.startswith(("delta_", "ee_"))]
    if {"x", "y", "z"} <= set(names):
        others += ["x", "y", "z"]
    if others:
        raise where.error(
            f"has {', '.join(others)!r:.200}, and only joints' positions can be imported. For a policy that moves "
            "a tool or a base, import the ONNX file alone for a template."
        )
    if len(set(names)) < len(names):
        raise where.error("gives two values the same name")
    return names


def _hear_names(source: TrainerFiles, clues: OrderClues, names: list[str], origin: Origin) -> None:
    """State the data set's order if the robot has its names. Else `--joint-order` stands for them, one for one."""
    spelled = [source.spelling(name) for name in names]
    foreign = [name for name in spelled if name not in source.robot.joints]
    if not foreign:
        clues.stated.append(Reading(spelled, origin))
        return
    clues.lacking = (
        f"{origin.place} has {','.join(names)}, and {source.robot.path.name} has no joint {foreign[0]}."
    )

    def moves_a_known_joint(order: Sequence[str]) -> str:
        for index, name in enumerate(spelled):
            if name in order and order.index(name) != index:
                return f"{name} is the value number {index + 1}"
        return ""

    clues.objections.append((moves_a_known_joint, origin))


def _against_bus_order(order: Sequence[str]) -> str:
    if sorted(order) == sorted(SO_JOINTS) and tuple(order) != SO_JOINTS:
        return f"they record {','.join(SO_JOINTS)}"
    return ""

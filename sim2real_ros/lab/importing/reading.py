"""Hear every source, weigh what they state, and fill a draft with the contract."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.importing.draft import Draft
from sim2real_ros.lab.importing.draft_cameras import camera_question
from sim2real_ros.lab.importing.draft_contract import TEMPLATE, set_contract, state_flags
from sim2real_ros.lab.importing.draft_postures import set_postures
from sim2real_ros.lab.importing.evidence import Evidence
from sim2real_ros.lab.importing.joint_order import OrderClues, order_request, settle_order
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.template import set_ports
from sim2real_ros.lab.importing.trained_base import base_question, fit_to_description
from sim2real_ros.lab.importing.trainers import (
    agent,
    holosoma,
    isaac_descriptors,
    isaac_env,
    leapp,
    legged_control,
    lerobot,
    lerobot_checkpoint,
    metadata,
    playground,
    rl_sar,
    unitree_deploy,
    unitree_fix_stand,
    unitree_gym,
)
from sim2real_ros.lab.importing.trainers.isaac_dialects import is_mjlab
from sim2real_ros.lab.importing.unused_keys import unused_keys

_PRESET = "preset"
_NOTED_KEYS = 12  # of one file; the deployment lists them all


@dataclass(frozen=True)
class Reader:
    """Reads one kind of source."""

    role: str  # of the file that it needs
    kind: str  # what an import is called if this reader is its main one; '' if it never is
    find_order: Callable[[TrainerFiles, OrderClues], None] | None
    state: Callable[[Hearing], None]
    harmless: tuple[str, ...] = ()  # patterns of the keys that bear on training alone


# Training's own record comes first, then what was exported from it, then what people copy by hand.
_READERS = (
    Reader("env", "isaac_lab", isaac_env.find_order, isaac_env.state_env, isaac_env.HARMLESS),
    Reader(leapp.ROLE, "leapp", leapp.find_order, leapp.state_bundle, leapp.HARMLESS),
    Reader("agent", "", None, agent.state_agent, agent.HARMLESS),
    Reader(
        "descriptors",
        "isaac_lab",
        isaac_descriptors.find_order,
        isaac_descriptors.state_descriptors,
        isaac_descriptors.HARMLESS,
    ),
    Reader("holosoma", "holosoma", holosoma.find_order, holosoma.state_config, holosoma.HARMLESS),
    Reader(
        "holosoma_metadata",
        "holosoma",
        holosoma.find_metadata_order,
        holosoma.state_metadata,
        holosoma.HARMLESS,
    ),
    Reader("metadata", "metadata", metadata.find_order, metadata.state_metadata, metadata.HARMLESS),
    Reader(_PRESET, "playground", playground.find_order, playground.state_preset),
    Reader(
        "deploy",
        "unitree_deploy",
        unitree_deploy.find_order,
        unitree_deploy.state_deploy,
        unitree_deploy.HARMLESS,
    ),
    Reader("rl_sar", "rl_sar", rl_sar.find_order, rl_sar.state_rl_sar, rl_sar.HARMLESS),
    Reader("gym", "unitree_rl_gym", unitree_gym.find_order, unitree_gym.state_gym, unitree_gym.HARMLESS),
    Reader(
        "controllers",
        "legged_control2",
        legged_control.find_order,
        legged_control.state_controller,
        legged_control.HARMLESS,
    ),
    # The rest of its file is about Unitree's other policies, and its handset.
    Reader("states", "", None, unitree_fix_stand.state_fix_stand, ("*",)),
)
# An import is named after the first of these roles that it has.
_MAIN_ROLES = (leapp.ROLE, _PRESET, "deploy", "descriptors", "rl_sar", "gym", "metadata", "controllers")
# The roles of which `--kind` needs one.
_KIND_ROLES = {
    "unitree_rl_lab": ("deploy", "metadata"),
    "unitree_rl_mjlab": ("deploy", "metadata"),
    "isaac_lab": ("descriptors", "env"),
    "rl_sar": ("rl_sar",),
    "unitree_rl_gym": ("gym",),
    "metadata": ("metadata", "controllers"),
    "holosoma": ("holosoma", "holosoma_metadata"),
    "leapp": (leapp.ROLE,),
    "lerobot": (lerobot_checkpoint.ROLE,),
}
KINDS = (*_KIND_ROLES, TEMPLATE)


def read_source(source: TrainerFiles) -> Draft:
    """Return a draft of the contract on which all the sources agree. Raise InputError where they do not."""
    readers = _readers(source)
    if lerobot_checkpoint.ROLE in source.files:  # it is the only source, and shares few facts with the others
        draft = lerobot.draft_checkpoint(source)
        _list_unused(source, readers, draft)
        return draft
    if source.answers.dataset or source.answers.units or source.answers.calibration:
        raise InputError(
            "--dataset, --units and --calibration: the source is not a LeRobot checkpoint's folder."
        )
    draft = Draft(_kind(source, readers))
    draft.warnings += source.notes
    evidence = Evidence(source.answers.trust)
    clues = OrderClues()
    for reader in readers:
        if reader.find_order is not None:
            reader.find_order(source, clues)
    order = settle_order(source, evidence, clues)
    if order is not None:
        draft.set_joints(order.value, order.origin.place)
    elif draft.kind != TEMPLATE:
        raise order_request(source.robot, clues)
    hearing = Hearing(source, evidence, draft)
    for reader in readers:
        reader.state(hearing)
    state_flags(hearing)
    set_contract(hearing)
    _ask_what_only_code_says(hearing)
    fit_to_description(source, draft)
    set_postures(hearing)
    if draft.kind == "leapp":
        leapp.set_models(source, draft)
    else:
        set_ports(source, draft)
    evidence.check_trust()
    draft.warnings[:0] = evidence.notes
    _list_unused(source, readers, draft)
    return draft


def _ask_what_only_code_says(hearing: Hearing) -> None:
    """Raise InputError if training's base is in doubt. An open camera alone leaves a file to fill in."""
    base = base_question(hearing.source, hearing.draft)
    camera = camera_question(hearing)
    if base and isinstance(hearing.draft.values["policy.observations"], list):
        raise InputError("\n".join(filter(None, (base, camera))))
    if base:
        hearing.draft.warnings.append(
            "The joints' order suggests that training's model had another base. If so, give the base's terms a "
            "params.frame, and check the sign of each joint between the two links."
        )
    if camera:
        hearing.draft.warnings.append(f"{camera} Only then is the policy tried in simulation.")


def _readers(source: TrainerFiles) -> list[Reader]:
    """Return the readers that have something to read. Only `--kind template` leaves any out."""
    kind = source.answers.kind
    roles = set(source.files)
    if kind == TEMPLATE:
        roles.clear()
    elif kind is not None and not roles.intersection(_KIND_ROLES[kind]):
        raise InputError(f"--kind {kind}: the source has no file of that kind.")
    if source.answers.preset is not None:
        roles.add(_PRESET)
    return [reader for reader in _READERS if reader.role in roles]


def _kind(source: TrainerFiles, readers: list[Reader]) -> str:
    kinds = {reader.role: reader.kind for reader in readers if reader.kind}
    main = next((role for role in (*_MAIN_ROLES, *kinds) if role in kinds), None)
    if main is None:
        return TEMPLATE
    if main == "deploy" and source.answers.kind in ("unitree_rl_lab", "unitree_rl_mjlab"):
        return source.answers.kind
    if main == "env" and is_mjlab(source.files["env"]):
        return "mjlab"
    return kinds[main]


def _list_unused(source: TrainerFiles, readers: list[Reader], draft: Draft) -> None:
    """List each file and key that had no effect, and note the keys of each file."""
    harmless = {reader.role: reader.harmless for reader in readers}
    harmless["rl_sar_base"] = rl_sar.HARMLESS
    harmless[lerobot_checkpoint.ROLE] = lerobot_checkpoint.HARMLESS
    draft.not_used += source.unread
    for role, file in source.files.items():
        keys = unused_keys(file, harmless.get(role, ()))
        if not keys:
            continue
        draft.not_used += [f"{file.cite()}: {key}" for key in keys]
        names = [key.key for key in keys[:_NOTED_KEYS]]
        if len(keys) > _NOTED_KEYS:
            names.append(f"and {len(keys) - _NOTED_KEYS} more")
        draft.warnings.append(f"Not used, from {Path(file.where.file).name}: {', '.join(names)}.")

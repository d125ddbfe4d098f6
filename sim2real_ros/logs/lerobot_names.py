"""Our names for the values of a LeRobot data set, from its features' keys and `names`."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from sim2real_ros.inputs.errors import Where
from sim2real_ros.logs.column_map import ColumnMap

_STANDARD_KEYS = ("observation.state", "observation.velocity", "observation.effort", "action")
# The words of a feature's key, as in `observation.states.joint_position_left`, and the ends of its names.
_QUANTITIES = {
    **dict.fromkeys(("pos", "position", "positions", "qpos"), "position"),
    **dict.fromkeys(("vel", "velocity", "velocities", "qvel"), "velocity"),
    **dict.fromkeys(("effort", "efforts", "torque", "torques"), "effort"),
    **dict.fromkeys(("current", "currents"), "current"),
    "temperature": "temperature",
    "voltage": "voltage",
}
_ACTION_WORDS = {"action", "actions"}
_JOINT_WORDS = {"joint", "joints", "qpos", "qvel"}
_LIMB_WORDS = {"left", "right", "arm"}
_FILLERS = {"observation", "observations", "state", "states", "value"}
_COMMANDS = {"position": "command", "velocity": "command_velocity", "effort": "command_effort"}
_POSE_SIZE = 6  # a position and a rotation


@dataclass(frozen=True)
class _Feature:
    """A vector in the data set, and what its key says of it."""

    key: str
    width: int
    labels: list[str] | None  # one for each value
    of_joints: bool
    is_action: bool
    quantity: str | None  # where the key names one
    limb: str  # as `left` in `joint_position_left`

    def own_name(self, index: int) -> str:
        """Return the name of a value that is no joint's channel."""
        stem = self.key.replace(".", "/")
        if self.labels is None:
            return f"{stem}[{index}]" if self.width > 1 else stem
        if self.labels.count(self.labels[index]) > 1:
            return f"{stem}/{self.labels[index]}[{index}]".replace(".", "/")
        return f"{stem}/{self.labels[index]}".replace(".", "/")


def column_names(
    stated: dict[str, Any], widths: dict[str, int], layout: ColumnMap, where: Where, notes: list[str]
) -> list[str]:
    """Return a name for each value of each feature in `widths`. `stated` holds the features' own `names`.

    An action is a joint's command only where that joint is measured too. Other actions move a tool.
    """
    features = [_feature(key, stated[key], width, layout, where, notes) for key, width in widths.items()]
    names = {each.key: [each.own_name(index) for index in range(each.width)] for each in features}
    of_joints = [each for each in features if each.of_joints and each.labels]
    limbs = Counter(
        label for label, _ in {(label, f.limb) for f in of_joints for label in f.labels or () if f.limb}
    )
    measured: set[str] = set()
    taken: set[str] = set()
    for feature in sorted(of_joints, key=lambda each: (each.is_action, each.key not in _STANDARD_KEYS)):
        labels = feature.labels or []
        for index, label in enumerate(labels):
            joint, channel = _joint_and_channel(label, feature)
            if feature.limb and limbs[label] > 1:
                joint = f"{feature.limb}_{joint}"
            if feature.is_action:
                channel = _COMMANDS.get(channel, "") if joint in measured else ""
            name = f"{joint}.{channel}"
            if channel and name not in taken and labels.count(label) == 1:
                names[feature.key][index] = name
                measured.add(joint)
                taken.add(name)
    if any(name.endswith(".current") for name in taken):
        notes.append("currents were taken to be amperes; a map's 'unit' or 'scale' says otherwise")
    return [name for key in widths for name in names[key]]


def _feature(key: str, names: Any, width: int, layout: ColumnMap, where: Where, notes: list[str]) -> _Feature:
    """Return a feature, with its values' labels from its own names or else from the map's joints."""
    feature = _by_key(key, width)
    labels = flattened_names(names)
    stem = key.replace(".", "/")
    mapped = [name for source in layout.columns.values() for name in source.names()]
    if any(name.startswith(f"{stem}[") for name in mapped):  # the map takes its values by number
        return feature
    if any(name.startswith(f"{stem}/") for name in mapped):
        feature = replace(feature, of_joints=False)
    if len(labels) == width:
        if layout.joints and feature.of_joints and _yields_to_joints(names, labels, layout):
            notes.append(f"the values of '{key}' were named by --joints, in place of {', '.join(labels)}")
            return replace(feature, labels=list(layout.joints))
        is_pose = {"x", "y", "z"} <= set(labels) and width >= _POSE_SIZE
        if feature.of_joints and is_pose:
            notes.append(f"'{key}' has x, y and z, so it was read as a tool's motion and not as joints")
        return replace(feature, labels=labels, of_joints=feature.of_joints and not is_pose)
    if not feature.of_joints:
        return feature
    if layout.joints and len(layout.joints) == width:
        if feature.is_action and feature.quantity is None:
            notes.append(f"'{key}' was taken to hold the position targets of --joints")
        return replace(feature, labels=list(layout.joints))
    if layout.joints and key in _STANDARD_KEYS:
        raise (where / "features" / key).error(f"has {width} values for {len(layout.joints)} joints")
    lack = (
        f"has {len(labels)} names for its {width} values" if len(labels) > 1 else "does not name its values"
    )
    notes.append(f"'{key}' {lack}; if they are joints, list all {width} in order with --joints")
    return feature


def _yields_to_joints(names: Any, labels: list[str], layout: ColumnMap) -> bool:
    """Return whether `--joints` replaces a feature's names: nested ones, of which it repeats none."""
    if isinstance(names, dict) and len(names) == 1:
        names = next(iter(names.values()))
    stems = {label.rpartition(".")[0] for label in labels}
    unrelated = not set(layout.joints) & (set(labels) | stems)
    return names != labels and len(layout.joints) == len(labels) and unrelated


def _by_key(key: str, width: int) -> _Feature:
    """Read a feature's key. A word that we do not know, such as `delta` or `external`, bars it from the joints."""
    words = re.split(r"[./_]", key.lower())
    quantities = {_QUANTITIES[word] for word in words if word in _QUANTITIES}
    known = _QUANTITIES.keys() | _ACTION_WORDS | _JOINT_WORDS | _LIMB_WORDS | _FILLERS
    # Without a word for joints, `observation.position` may as well be the base's.
    says_joints = bool(_JOINT_WORDS & set(words)) or "current" in quantities
    says_joints |= key in (*_STANDARD_KEYS, "state", "actions", "observation.torque")
    return _Feature(
        key=key,
        width=width,
        labels=None,
        of_joints=says_joints and set(words) <= known and len(quantities) <= 1,
        is_action=bool(_ACTION_WORDS & set(words)),
        quantity=min(quantities, default=None),
        limb="_".join(word for word in words if word in _LIMB_WORDS),
    )


def flattened_names(names: Any) -> list[str]:
    """Return the labels in a feature's `names`, in the order of its values. Unusable names give none."""
    if isinstance(names, list):
        return [label for entry in names for label in flattened_names(entry)]
    if not isinstance(names, dict):
        return [] if names is None else [str(names)]
    if all(isinstance(index, int) for index in names.values()):  # each name gives its index
        is_complete = sorted(names.values()) == list(range(len(names)))
        return sorted(names, key=names.__getitem__) if is_complete else []
    if set(names) == set(map(str, range(len(names)))):  # each index gives its name
        return flattened_names([names[str(index)] for index in range(len(names))])
    labels = flattened_names(list(names.values()))
    if len(names) == 1 or len(set(labels)) == len(labels):
        return labels
    return [f"{group}_{label}" for group, inner in names.items() for label in flattened_names(inner)]


def _joint_and_channel(label: str, feature: _Feature) -> tuple[str, str]:
    """Split a label such as `elbow.vel`. The channel is empty for one that we do not have, as in `elbow.load`."""
    joint, _, suffix = label.rpartition(".")
    if joint and suffix in _QUANTITIES:
        return joint, _QUANTITIES[suffix]
    if joint and f"{joint}.pos" in (feature.labels or ()):
        return joint, ""
    return label, feature.quantity or "position"

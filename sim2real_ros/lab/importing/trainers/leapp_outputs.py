"""What leaves a LEAPP bundle: finished joint targets, and gains."""

from __future__ import annotations

from sim2real_ros.lab.importing.action_parts import ActionPart, state_action
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trainers.leapp_bundle import Bundle, Tensor
from sim2real_ros.lab.importing.trainers.leapp_inputs import joints_of
from sim2real_ros.lab.importing.trainers.leapp_probe import Outputs, action_offsets
from sim2real_ros.policy.onnx_file import constant_outputs

GAINS = ("kp", "kd")
_TYPES = ("position", "velocity", "effort")
_BY_KIND = {
    **{f"{prefix}joint/{name}": name for prefix in ("target/", "") for name in _TYPES},
    "target/joint/torques": "effort",
    **{gain: gain for gain in GAINS},
}
# By how the name of the method that Isaac Lab wrote to begins.
_BY_METHOD = {
    **{f"set_joint_{name}_target": name for name in _TYPES},
    "write_joint_stiffness_to_sim": "kp",
    "write_joint_damping_to_sim": "kd",
}


def meaning(tensor: Tensor) -> str:
    """Return `kp`, `kd` or the type of a joint target. Raise InputError for any other output."""
    found = set()
    if tensor.kind:
        found.add(_BY_KIND.get(tensor.kind, ""))
    if tensor.connection:
        method = tensor.connection.rpartition(":")[2].removesuffix("_index").removesuffix("_mask")
        found.add(_BY_METHOD.get(method, ""))
    if len(found) != 1 or "" in found:
        stated = " and ".join(filter(None, (tensor.kind, tensor.connection))) or "of no stated kind"
        raise tensor.entry.where.error(
            f"the output '{tensor.name}' is {stated}. Only the joints' target positions, velocities or efforts, "
            "and kp and kd, are supported."
        )
    return found.pop()


def targets_of(bundle: Bundle) -> list[Tensor]:
    """Return the outputs that are joint targets. They must come from the model that runs last."""
    last = bundle.models[-1]
    targets = [tensor for tensor in bundle.outputs if meaning(tensor) not in GAINS]
    if not targets:
        raise last.outputs[0].entry.where.error("the bundle puts out no joint target")
    for tensor in targets:
        if tensor.model != last.name:
            raise tensor.entry.where.error(
                f"the target '{tensor.name}' does not come from the last model, {last.name}, which is not supported"
            )
    return targets


def robot_name(bundle: Bundle) -> str:
    """Return the name, in Isaac Lab's scene, of the one robot that the bundle commands."""
    names = {tensor.connection.removeprefix("write:").partition(":")[0] for tensor in bundle.outputs} - {""}
    if len(names) > 1:
        raise bundle.outputs[0].entry.where.error(
            f"the bundle commands {' and '.join(sorted(names))}, and a deployment has one robot"
        )
    return min(names, default="robot")


def state_targets(hearing: Hearing, bundle: Bundle) -> None:
    """State the action. The graph has scaled and offset it already."""
    parts = []
    driven: set[str] = set()
    for tensor in targets_of(bundle):
        joints = joints_of(hearing, tensor)
        if twice := driven.intersection(joints):
            raise tensor.entry.where.error(
                f"'{tensor.name}' is a second target for {min(twice)}, and one for each joint is supported"
            )
        driven.update(joints)
        parts.append(ActionPart(meaning(tensor), joints, [1.0] * len(joints), [0.0] * len(joints)))
    state_action(hearing, parts, hearing.source.files["leapp"] / "pipeline.outputs")


def state_gains(hearing: Hearing, bundle: Bundle, outputs: Outputs) -> None:
    """State the gains that the graph puts out. Refuse gains that it may change while it runs."""
    tensors = [tensor for tensor in bundle.outputs if meaning(tensor) in GAINS]
    models = {model.name: model.file for model in bundle.models}
    gains: dict[str, dict[str, float]] = {gain: {} for gain in GAINS}
    for tensor in tensors:
        if tensor.name not in constant_outputs(models[tensor.model]):
            raise tensor.entry.where.error(
                f"the gain '{tensor.name}' is computed from the model's inputs, and only fixed gains are supported"
            )
        stated = gains[meaning(tensor)]
        for joint, exact in zip(joints_of(hearing, tensor), outputs[tensor.key][0], strict=True):
            value = float(f"{exact:.7g}")  # all that float32 holds
            if stated.setdefault(joint, value) != value:
                raise tensor.entry.where.error(
                    f"'{tensor.name}' gives {joint} {value:g}, and another output does not"
                )
    file = hearing.source.files["leapp"]
    origins = file.origin(remark=", its kp output"), file.origin(remark=", its kd output")
    hearing.state_exported_gains(gains["kp"], gains["kd"], origins)


def pose_at_zero_action(hearing: Hearing, bundle: Bundle, outputs: Outputs) -> dict[str, float]:
    """Return the position targets at an action of zero, for those joints of which the graph shows it."""
    targets = targets_of(bundle)
    places = [(joint, meaning(tensor)) for tensor in targets for joint in joints_of(hearing, tensor)]
    offsets = action_offsets(bundle, outputs, targets)
    return {
        joint: offset
        for (joint, kind), offset in zip(places, offsets, strict=True)
        if kind == "position" and offset is not None
    }

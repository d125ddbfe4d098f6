"""legged_control2's `controllers.yaml`: the rate, and the contract of a model that has no metadata."""

from __future__ import annotations

from pathlib import PurePosixPath

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import Reading, TrainerFiles
from sim2real_ros.policy.contract import Numbers
from sim2real_ros.robot.quantities import Positive


def _controller(source: TrainerFiles) -> Section | None:
    """Return the parameters of the controller that runs this model, or None if there is no such file."""
    file = source.files.get("controllers")
    if file is None:
        return None
    found = [
        entry / "ros__parameters"
        for _, entry in file.maps()
        if PurePosixPath(entry.get("ros__parameters.policy.path", str, "")).name == source.model.path.name
    ]
    if len(found) != 1:
        raise file.where.error(f"needs one controller for {source.model.path.name}, and has {len(found)}")
    (controller,) = found
    kind = controller.get("policy.action_type", str, "position_absolute")
    if kind != "position_absolute":
        raise (controller.where / "policy.action_type").error(
            f"'{kind}' is not supported. Import the ONNX file alone, and set policy.action by hand."
        )
    return controller


def controller_period(source: TrainerFiles) -> list[Reading]:
    """Return each period that the controller states, in s.

    Only a rate of the controller's own counts: the manager's is that of the hardware loop.
    """
    controller = _controller(source)
    if controller is None:
        return []
    keys = [key for key in ("update_rate", "policy.update_rate") if key in controller]
    return [(1 / controller.get(key, Positive), controller.cite(key)) for key in keys]


def controller_settings(source: TrainerFiles) -> Section:
    """Return the controller's contract, under the names that metadata would give it."""
    controller = _controller(source)
    if controller is None:
        raise Where(source.model.path).error("has no joint_names in its metadata")
    scale = controller.get("policy.action_scale", float | Numbers)
    data = {
        "joint_names": list(controller.get("joint_names", tuple[str, ...])),
        "default_joint_pos": list(controller.get("default_position", Numbers)),
        "joint_stiffness": list(controller.get("kp", Numbers)),
        "joint_damping": list(controller.get("kd", Numbers)),
        "observation_names": list(controller.get("policy.observations", tuple[str, ...])),
        "command_names": list(controller.get("policy.commands", tuple[str, ...], ())),
        "action_scale": list(scale) if isinstance(scale, tuple) else [scale],
    }
    return Section(data, controller.where)

"""Which cameras a deployment needs simulated, each with its two sections of settings."""

from __future__ import annotations

from dataclasses import dataclass

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.policy_text import policy_text
from sim2real_ros.deployment.settings import parse_settings
from sim2real_ros.deployment.simulated_cameras import SimulatedCameraSettings
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.wire.camera_info import CameraInfo

_ONLY_FOR = {
    "holes": "depth",
    "range": "depth",
    "depth_from": "depth",
    "exposure": "color",
    "quality": "color",
}


@dataclass(frozen=True)
class CameraPlan:
    """One camera to simulate."""

    name: str
    contract: CameraSettings  # from policy.cameras
    settings: SimulatedCameraSettings  # from simulation.cameras
    where: Where  # its entry in simulation.cameras, whether or not the file has one

    @property
    def is_depth(self) -> bool:
        """Return whether its frames hold depths."""
        return self.contract.type == "depth"

    def chosen_camera(self, names: list[str], takes_any: bool) -> int:
        """Return which of a model's cameras it is. With `takes_any`, a model's only one serves, whatever its name."""
        name = self.settings.camera or self.name
        if name in names:
            return names.index(name)
        if self.settings.camera is not None:
            raise (self.where / "camera").error(f"the model has no camera '{name}'. {suggest(name, names)}")
        if takes_any and len(names) == 1:
            return 0
        choice = (
            f"Give one of {', '.join(filter(None, names))} as `camera`, or mount" if any(names) else "Mount"
        )
        raise self.where.error(
            f"is required, since the model has no camera '{name}'. {choice} one on a link, as in "
            "{frame: LINK, position: [0.1, 0, 0], rpy: [0, 0.5, 0]}"
        )

    def mounted_lens(self) -> CameraInfo:
        """Return the lens of a camera that is mounted on a frame, of which no model tells."""
        vertical_fov = self.settings.vertical_fov or self.contract.vertical_fov
        if vertical_fov is None:
            raise (self.where / "vertical_fov").error(
                "is required for a camera on a frame, here or in policy.cameras"
            )
        return CameraInfo.pinhole(self.contract.size, vertical_fov)


def camera_plans(deployment: Deployment) -> list[CameraPlan]:
    """Return one camera for each topic that any of the deployment's policies reads."""
    where = deployment.where / "simulation.cameras"
    given = deployment.settings.simulation.cameras
    contracts = list(deployment.settings.policy.cameras.items())
    for policy in deployment.settings.policies:
        path, text = policy_text(deployment.path, deployment.text, policy)
        contracts += parse_settings(text, path).policy.cameras.items()
    names = [name for name, _ in contracts]
    for name in given:
        if name not in names:
            raise (where / name).error(f"is not under policy.cameras. {suggest(name, names)}")

    by_topic: dict[str, CameraPlan] = {}
    for name, contract in sorted(contracts, key=lambda entry: entry[0] not in given):
        plan = CameraPlan(name, contract, given.get(name, SimulatedCameraSettings()), where / name)
        _check_keys(plan)
        first = by_topic.setdefault(contract.topic, plan)
        if name in given and plan.settings != first.settings:
            raise plan.where.error(
                f"reads the same topic as {first.name}, so they are one camera. Keep one entry"
            )
        if first is plan and [each.name for each in by_topic.values()].count(name) > 1:
            raise plan.where.error("names cameras of two policies that have different topics. Rename one")
    return list(by_topic.values())


def _check_keys(plan: CameraPlan) -> None:
    for key, kind in _ONLY_FOR.items():
        is_set = getattr(plan.settings, key) != getattr(SimulatedCameraSettings, key)
        if is_set and plan.contract.type != kind:
            raise (plan.where / key).error(f"only a camera of the type {kind} has it")

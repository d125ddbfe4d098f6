"""Which camera of each set, and of the policy, is compared, and whether as whole frames or as kept ones."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.lab.visual_gap.changes import size_of
from sim2real_ros.logs.image_set import ImageSet
from sim2real_ros.logs.images import open_images

_PEEKED = 8  # images, of which the first that can be read gives the size


def policy_camera(deployment: Deployment, wish: str | None) -> str:
    """Return the name of the policy's camera that `wish` gives by its name, topic or type, or of its only one."""
    cameras = deployment.settings.policy.cameras
    where = deployment.where / "policy.cameras"
    if not cameras:
        raise where.error("is empty, so no image reaches this policy")
    if len(cameras) == 1:
        return next(iter(cameras))
    if wish in cameras:
        return str(wish)
    topic = (wish or "").strip("/")
    fitting = [name for name, each in cameras.items() if topic in (each.topic.strip("/"), each.type)]
    if len(fitting) != 1:
        raise where.error(f"has several. Choose one with --camera: {', '.join(cameras)}")
    return fitting[0]


def open_sets(
    paths: Sequence[Path], wishes: Sequence[str | None], camera: CameraSettings | None
) -> tuple[ImageSet, ImageSet]:
    """Open the simulated and the real set. Where a wish does not choose, the policy's `camera` does."""
    fallbacks = () if camera is None else (camera.topic, camera.type)
    simulated, real = (open_images(path, wish, fallbacks) for path, wish in zip(paths, wishes, strict=True))
    if simulated.kind != real.kind:
        raise InputError(
            f"{simulated.path} holds {simulated.kind} images, and {real.path} holds {real.kind} ones. "
            "Choose with --camera color or --camera depth"
        )
    if camera is None:
        return simulated, real
    if real.kind != camera.type:
        raise Where(real.path).error(f"holds {real.kind} images, and the policy's camera takes {camera.type}")
    return _for_policy(simulated, camera), _for_policy(real, camera)


def shrunk_alike(one: CameraSettings, other: CameraSettings) -> bool:
    """Return whether two cameras' kept frames show the same part of a whole one, at the same size."""
    return (one.size, one.shrinking_steps) == (other.size, other.shrinking_steps)


def _for_policy(images: ImageSet, camera: CameraSettings) -> ImageSet:
    """Return the set, marked as shrunk if it has the size of the camera's kept frames."""
    if images.shrunk_by is not None:
        if not shrunk_alike(images.shrunk_by, camera):
            raise Where(images.path).error(
                "holds frames that were cropped or resized by other steps than this policy's"
            )
        return images
    size = size_of(next(images.pictures(range(min(len(images), _PEEKED)))).pixels)
    if size == camera.size:
        return images
    found = "{}: its images are {}×{}".format(images.path, *size)
    if size == camera.kept_size:
        images.notes.append(f"{found}, so they are taken as already cropped and resized for the policy")
        return dataclasses.replace(images, shrunk_by=camera)
    images.notes.append(
        "{}, and are resized to the camera's {}×{} for the policy".format(found, *camera.size)
    )
    return images

"""One guess at what training did with its cameras, and how well it fits the samples."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.policy.samples import Samples


@dataclass(frozen=True)
class Guess:
    """The settings of each camera that a network sees, and whose frames it is given."""

    cameras: Mapping[str, CameraSettings]
    swapped: tuple[str, ...] = ()  # two cameras, each of which stands in the other's place
    delay: int = 0  # samples by which the frames that training used are older than the recorded ones
    fitted: bool = field(default=False, compare=False)  # some number of it was fitted to the samples

    @property
    def key(self) -> object:
        """Return a value that is equal for equal guesses, and can be hashed."""
        return tuple(self.cameras.items()), self.swapped, self.delay

    def source(self, name: str) -> str:
        """Return the camera whose frames and settings are in the place of the camera `name`."""
        if name in self.swapped:
            return self.swapped[1 - self.swapped.index(name)]
        return name

    def settings(self, name: str) -> CameraSettings:
        """Return the settings in the place of the camera `name`."""
        return self.cameras[self.source(name)]

    def with_settings(self, name: str, settings: CameraSettings, fitted: bool = False) -> Guess:
        """Return the guess with other settings in the place of the camera `name`."""
        cameras = {**self.cameras, self.source(name): settings}
        return dataclasses.replace(self, cameras=cameras, fitted=self.fitted or fitted)

    def contract(self, settings: PolicySettings) -> PolicySettings:
        """Return the contract as this guess has it. It goes with the frames of `samples`."""
        placed = {name: self.settings(name) for name in self.cameras}
        return dataclasses.replace(settings, cameras={**settings.cameras, **placed})

    def samples(self, samples: Samples) -> Samples:
        """Return the samples with their frames as this guess has them."""
        last = len(samples.resets) - 1
        frames = {}
        for name in samples.frames:
            read = samples.frames[self.source(name)]
            frames[name] = lambda row, read=read: read(min(max(row - self.delay, 0), last))
        return dataclasses.replace(samples, frames=frames)


class Fit(NamedTuple):
    """How a guess compares with the samples."""

    agrees: bool
    error: float  # typical, as a share of what is allowed
    promise: float  # the lower, the likelier that one more change makes it agree
    largest: float  # the largest difference that was seen


def can_stand_for(candidate: CameraSettings, settings: CameraSettings) -> bool:
    """Return whether `candidate` is valid, and gives a network as many values of each kind as `settings`."""
    try:
        candidate.validate(Where())
        for step in candidate.steps:
            step.validate(Where())
    except InputError:
        return False
    has_room = all(step.crop is None or min(step.crop.left, step.crop.top) >= 0 for step in candidate.steps)
    in_one_layout = dataclasses.replace(candidate, layout=settings.layout)
    return has_room and math.prod(candidate.kept_size) > 0 and in_one_layout.shape == settings.shape

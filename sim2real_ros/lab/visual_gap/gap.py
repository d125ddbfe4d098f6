"""The whole measurement: the distances, the differences, and what they do to a policy."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sim2real_ros.lab.visual_gap.actions import ActionGap, action_gap
from sim2real_ros.lab.visual_gap.cameras import shrunk_alike
from sim2real_ros.lab.visual_gap.changes import Size, size_of
from sim2real_ros.lab.visual_gap.difference import Difference
from sim2real_ros.lab.visual_gap.differences import at_one_size, find_differences, usual_size
from sim2real_ros.lab.visual_gap.encoders import Encoder
from sim2real_ros.lab.visual_gap.framing import Lens
from sim2real_ros.lab.visual_gap.samples import Sample, take_sample
from sim2real_ros.lab.visual_gap.separation import Separation, separation
from sim2real_ros.lab.visual_gap.still_policy import StillPolicy
from sim2real_ros.logs.image_set import ImageSet


@dataclass(frozen=True, eq=False)
class VisualGap:
    """The gap between a simulated set and a real one. Each pair holds them in that order."""

    sets: tuple[ImageSet, ImageSet]
    encoder: str
    samples: tuple[Sample, Sample]
    separation: Separation
    size: Size  # at which the differences were measured
    differences: Mapping[str, Difference]
    actions: ActionGap | None
    notes: list[str]


def visual_gap(
    sets: tuple[ImageSet, ImageSet],
    encoder: Encoder,
    most: int,
    vertical_fovs: Sequence[float] | None,
    policy: StillPolicy | None,
    progress: Callable[[str], None],
) -> VisualGap:
    """Measure the gap on up to `most` images of each set. `vertical_fovs`, in degrees, override the sets' own."""
    shrunk = [images.shrunk_by for images in sets if images.shrunk_by is not None]
    kept_as = shrunk[0] if shrunk else None
    simulated, real = (take_sample(images, encoder, most, kept_as, progress) for images in sets)
    notes = [*simulated.notes, *real.notes]
    if len(shrunk) == 1 and shrunk[0].shrinking_steps:
        notes.append(
            "One set holds frames as the policy crops and resizes them, so the other got the same steps"
        )
    if len(shrunk) == 2 and not shrunk_alike(*shrunk):
        notes.append("The two sets' frames were cropped or resized by different steps")
    lenses = _lenses(simulated.lens, real.lens, vertical_fovs, policy, notes)
    progress("comparing the pictures")
    compared = at_one_size(simulated.pictures, real.pictures)
    sizes = [usual_size(sample.pictures) for sample in (simulated, real)]
    if not math.isclose(*(width / height for width, height in sizes), rel_tol=0.02):
        notes.append(
            "The images are {}×{} and {}×{}, and were stretched to one shape".format(*sizes[0], *sizes[1])
        )
    differences = find_differences(compared, *lenses)
    actions = None
    if policy is not None:
        actions = action_gap(policy, (simulated, real), compared, differences, kept_as is not None, progress)
        if policy.others:
            notes.append(f"The policy's other cameras were shown a blank: {', '.join(policy.others)}")
    return VisualGap(
        sets=sets,
        encoder=encoder.name,
        samples=(simulated, real),
        separation=separation(simulated.features, real.features),
        size=size_of(compared.real[0]),
        differences=differences,
        actions=actions,
        notes=list(dict.fromkeys(notes)),
    )


def _lenses(
    simulated: Lens, real: Lens, given: Sequence[float] | None, policy: StillPolicy | None, notes: list[str]
) -> tuple[Lens, Lens]:
    if given is not None:
        return Lens(given[0], simulated.aspect), Lens(given[1], real.aspect)
    trained = policy.settings.vertical_fov if policy else None
    if simulated.vertical_fov is None and real.vertical_fov is not None and trained is not None:
        notes.append(f"The simulated set's field of view is taken to be the deployment's, {trained:g}°")
        return Lens(trained, simulated.aspect), real
    return simulated, real

"""How much of a run's log each camera's frames take."""

from __future__ import annotations

from dataclasses import dataclass

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.policy.contract import PolicySettings, camera_names

HEAVY = (
    1000.0  # MB a minute, which is more than an SD card or a small computer's core is sure to keep up with
)
_OVERHEAD = 200  # bytes of a message that are not pixels


@dataclass(frozen=True)
class FrameCost:
    """The most that one camera's frames take before compression, in MB a minute."""

    exact: float  # those that a network reads
    previews: float  # the others

    @property
    def total(self) -> float:
        """Return the sum of both."""
        return self.exact + self.previews


def frame_costs(deployment: Deployment) -> dict[str, FrameCost]:
    """Return the cost of each of the policy's cameras."""
    policy = deployment.settings.policy
    costs = {}
    for name, camera in policy.cameras.items():
        width, height = camera.kept_size
        exact_bytes, preview_bytes = (4, 2) if camera.type == "depth" else (3, 3)  # of a pixel
        exact_rate = min(_reading_rate(policy, name), 1 / policy.period, camera.rate)
        exact = exact_rate * (width * height * exact_bytes + _OVERHEAD) * 60 / 1e6
        previews = (camera.rate - exact_rate) * (width * height * preview_bytes + _OVERHEAD) * 60 / 1e6
        costs[name] = FrameCost(exact, min(previews, deployment.settings.runtime.preview_budget))
    return costs


def _reading_rate(policy: PolicySettings, name: str) -> float:
    """Return how many of a camera's frames the networks may read in a second."""
    if name not in policy.seen_cameras:
        return 0.0
    chunk = policy.action.chunk
    stages = policy.stages.values()
    terms = [*policy.observations, *(term for stage in stages for term in stage.observations)]
    terms += policy.residual.observations if policy.residual else ()
    by_term = any(term.term == "image" for term in terms)
    by_stage = any(name in camera_names(entry) for stage in stages for entry in stage.images.values())
    hurries = chunk.background and policy.goal is not None  # each new goal asks for a chunk
    steps = 1 if by_term or by_stage or hurries else chunk.interval
    return policy.cameras[name].history.length / (steps * policy.period)


def describe_frame_costs(deployment: Deployment) -> list[str]:
    """Return a sentence for each camera."""
    return [
        f"The camera {name} adds at most {cost.total:.1f} MB a minute: {cost.exact:.1f} for the frames that a "
        f"network reads, and {cost.previews:.1f} for previews."
        for name, cost in frame_costs(deployment).items()
    ]


def frame_cost_warnings(deployment: Deployment) -> list[str]:
    """Return a warning if the frames are a heavy load for the logger."""
    total = sum(cost.total for cost in frame_costs(deployment).values())
    if total <= HEAVY:
        return []
    return [
        f"The cameras may log {total:.0f} MB a minute, and a run fails if the computer or its disk cannot keep up. "
        "Frames are logged after the crops and resizes that come first in `steps`, so do those there, "
        "and not in the network."
    ]

"""Say what the collision guard watches, and what it does not."""

from __future__ import annotations

from sim2real_ros.deployment.collision_model import ADJACENT, FINGERS, labels, zone_links
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.sim.flaws import listed

_MOST_PAIRS_LISTED = 8
_GIVE_CAPSULES = "Give capsules in safety.collisions.capsules"


def describe_collisions(deployment: Deployment) -> list[str]:
    """Return lines that say which gaps are guarded, and which are left out and why."""
    model = deployment.limits.collisions
    if model is None:
        return ["Not guarded. `safety.collisions: true` keeps the links apart."]
    guarded = dict.fromkeys(labels(gap) for gap in model.clearances.gaps)
    link_pairs = {labels(gap) for gap in model.clearances.gaps[: model.clearances.pair_count]}
    count = sum(map(len, model.capsules.values()))
    lines = [
        f"{count} capsules on {len(model.capsules)} links. {len(link_pairs)} pairs of links are kept apart."
    ]
    if guarded:
        margins = dict.fromkeys(
            f"{1e3 * margin:.3g}" for margin in (model.margins.min(), model.margins.max())
        )
        lines[0] += f" The margin is {' to '.join(margins)} mm."
    for zone in deployment.settings.safety.zones:
        links = [link for link, other in guarded if other == f"'{zone.name}'"]
        ball = [f"the origin of {zone.frame or 'the base'}"] if zone.has_ball else []
        lines.append(f"Kept {zone.keep} '{zone.name}': {', '.join(ball + links) or 'nothing'}.")
    for (link, other), depth in model.clearances.overlaps.items():
        lines.append(
            f"The capsules of {link} and {other} overlap by {1e3 * depth:.0f} mm before their meshes touch."
        )
    for reason, pairs in model.left_out.items():
        names = [" and ".join(pair) + (" (in part)" if pair in guarded else "") for pair in pairs]
        if len(names) > _MOST_PAIRS_LISTED and reason in (ADJACENT, FINGERS):  # these surprise nobody
            names = [f"{len(names)} pairs"]
        lines.append(f"Left out ({reason}): {'; '.join(names)}.")
    return lines


def collision_warnings(deployment: Deployment) -> list[str]:
    """Name each link that the guard cannot watch, and each that is past a zone's boundary in the default pose."""
    model = deployment.limits.collisions
    if model is None:
        return []
    warnings = []
    by_cause: dict[str, list[str]] = {}
    for link, cause in model.unguarded.items():
        # The first file stands for all that are missing.
        by_cause.setdefault(cause.rpartition(": ")[2], []).append(link)
    for links in by_cause.values():
        cause = model.unguarded[links[0]].rstrip(".")
        advice = "" if "policy.joints" in cause else f" {_GIVE_CAPSULES}."
        warnings.append(f"The collision guard misses all or part of {', '.join(links)} ({cause}).{advice}")
    (gaps,) = model.clearances.measure(deployment.setup.default_pose[None])
    crossing = dict.fromkeys(
        labels(gap) for gap, width in zip(model.clearances.gaps, gaps, strict=True) if width < 0
    )
    for zone in filter(zone_links, deployment.settings.safety.zones):
        if links := [link for link, other in crossing if other == f"'{zone.name}'"]:
            warnings.append(
                f"In the default pose, the boundary of '{zone.name}' is crossed by {listed(links)}. "
                "A run that goes there will trip."
            )
    return warnings

"""Resolve `safety.collisions`: which gaps the supervisor watches, with what margin, and why it leaves out the rest."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypedDict

import numpy as np

from sim2real_ros.deployment.joint_roles import find_grips
from sim2real_ros.deployment.link_capsules import Capsules, link_capsules, restored_capsules, saved_capsules
from sim2real_ros.deployment.near_links import examine_near_links
from sim2real_ros.deployment.settings import DeploymentSettings
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.robot.capsules import enclosing_capsule
from sim2real_ros.robot.clearances import Box, Clearances, Gap, Part
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.skeleton import Skeleton
from sim2real_ros.safety.collisions import CollisionModel
from sim2real_ros.safety.settings import CollisionSettings, ZoneSettings

MOST_CAPSULES = 150
TOUCHING = 0.002  # m. Capsules that are closer count as overlapping.
WIDEST_SWEEP = (
    0.15  # m: the greatest radius of a capsule around all that a link can reach on unmeasured joints
)
_SAMPLED_POSES = 200
NO_SHAPE = "the description gives it no shape"

# Why a pair is left out.
ADJACENT = "joined by one joint"
FINGERS = "a gripper's fingers"
IGNORED = "named in safety.collisions.ignore"
CANNOT_TOUCH = "their meshes touch in no pose"
OVERLAPPING = "capsules overlap in the default pose"
ALWAYS_IN_ZONE = "a capsule is past the zone's boundary in every pose"
UNMEASURED = "a joint between them is not in policy.joints"


class LinkShapes(TypedDict):
    """All that the guard takes from the description's shapes, as a log holds it."""

    capsules: dict[str, list[list[float]]]  # by link: a radius and two ends each, in m
    cannot_touch: list[list[str]]  # pairs of links
    overlaps: list[list[Any]]  # two links each, and the m by which their capsules overlap before they touch


def saved_shapes(model: CollisionModel | None) -> LinkShapes:
    """Return what `resolve_collisions` needs in order to make this model again with no mesh."""
    if model is None:
        return LinkShapes(capsules={}, cannot_touch=[], overlaps=[])
    apart = [list(pair) for pair in model.left_out.get(CANNOT_TOUCH, [])]
    overlaps = [[*pair, depth] for pair, depth in model.clearances.overlaps.items()]
    return LinkShapes(capsules=saved_capsules(model.capsules), cannot_touch=apart, overlaps=overlaps)


def collision_settings(settings: DeploymentSettings, robot: Robot) -> CollisionSettings | None:
    """Return the guard's settings, or None if it is off. By default it is on for a fixed base, from version 2."""
    given = settings.safety.collisions
    if given is None:
        return CollisionSettings() if settings.version > 1 and not robot.floating else None
    return given if given.enabled else None


def zone_links(zone: ZoneSettings) -> tuple[str, ...]:
    """Return the patterns of the links that a zone applies to, besides its frame, while the guard is on."""
    if zone.links is not None:
        return (zone.links,) if isinstance(zone.links, str) else zone.links
    is_obstacle = zone.keep == "outside" and not zone.in_odometry
    return ("*",) if is_obstacle else ()


def matching_links(patterns: Collection[str], links: Collection[str]) -> set[str]:
    """Return those of `links` that any of the names or patterns matches."""
    return {link for link in links for pattern in patterns if link == pattern or fnmatchcase(link, pattern)}


def resolve_collisions(
    settings: DeploymentSettings, robot: Robot, where: Where, known: LinkShapes | None = None
) -> CollisionModel | None:
    """Return what the collision guard watches, or None if it is off. `where` is the `safety` section.

    With what a log has made `known`, no shape of the description is read.
    """
    given = collision_settings(settings, robot)
    zones = settings.safety.zones
    _check_zones(zones, robot, given is not None, where / "zones")
    if given is None:
        return None
    joints = settings.policy.joints
    ignored = _ignored_pairs(given, robot, zones, where / "collisions.ignore")
    if known is None:
        capsules, unguarded = link_capsules(robot, joints, given.capsules, where / "collisions.capsules")
    else:
        capsules = restored_capsules(known["capsules"])
        unguarded = {}
    skeleton = Skeleton(robot, joints)
    parts = _parts(skeleton, capsules, unguarded)
    if len(parts) > MOST_CAPSULES:
        raise (where / "collisions.capsules").error(
            f"the links have {len(parts)} capsules, and the most is {MOST_CAPSULES}. Give simpler ones here"
        )
    _name_bare_bodies(skeleton, {*capsules, *given.capsules}, unguarded)
    if known is None:
        _refuse_blind_zones(zones, skeleton, unguarded, parts, ignored, where / "zones")

    # What the robot's structure leaves out.
    grips = set(itertools.compress(joints, find_grips(settings, robot, where / "safe_state.grip")))
    left_out: dict[str, list[tuple[str, str]]] = {}
    candidates = []
    for gap in _all_gaps(parts, zones):
        if reason := _reason_to_leave_out(skeleton, gap, grips, ignored):
            _note(left_out, reason, gap)
        else:
            candidates.append(gap)

    # What its meshes leave out.
    if known is None:
        readable = capsules.keys() - given.capsules.keys() - unguarded.keys()
        apart, overlaps = examine_near_links(robot, skeleton, candidates, readable)
    else:
        apart = [(link, other) for link, other in known["cannot_touch"]]
        overlaps = {(link, other): depth for link, other, depth in known["overlaps"]}
    if apart:
        left_out[CANNOT_TOUCH] = apart
        candidates = [gap for gap in candidates if labels(gap) not in apart]

    # What its poses leave out.
    clearances = Clearances(skeleton, candidates, overlaps)
    (at_default,) = clearances.measure(settings.policy.default_pose.resolve(joints)[None])
    margins = {}
    for gap, width in zip(clearances.gaps, at_default.round(6), strict=True):
        if width >= TOUCHING:
            margins[gap] = min(given.margin, width / 2)  # links that are built close together may stay so
        elif isinstance(gap[1], Part):
            _note(left_out, OVERLAPPING, gap)
        elif Clearances(skeleton, [gap]).measure(sampled_poses(robot, joints)).max() < TOUCHING:
            _note(left_out, ALWAYS_IN_ZONE, gap)
        else:
            margins[gap] = given.margin

    if len(margins) < len(candidates):
        clearances = Clearances(skeleton, list(margins), overlaps)
    return CollisionModel(
        capsules=capsules,
        clearances=clearances,
        margins=np.array([margins[gap] for gap in clearances.gaps]),
        levers=clearances.levers(),
        lookahead=max([given.lookahead, *(zone.lookahead for zone in zones if zone_links(zone))]),
        left_out=left_out,
        unguarded=unguarded,
    )


def sampled_poses(robot: Robot, joints: Sequence[str], count: int = _SAMPLED_POSES) -> Array:
    """Return the same random poses on every call, within the joints' ranges, with shape (count, joints)."""
    low, high = np.transpose([robot.joints[name].span for name in joints])
    return low + (high - low) * np.random.default_rng(0).random((count, len(joints)))


def _check_zones(zones: Sequence[ZoneSettings], robot: Robot, is_on: bool, where: Where) -> None:
    for index, zone in enumerate(zones):
        place = where / index / "links"
        if zone.links is None:
            continue
        if not zone.links and zone.frame is None:
            raise place.error("is empty and the zone has no `frame`, so it would guard nothing")
        if zone.links and not is_on:
            raise place.error("needs the links' capsules. Set safety.collisions: true")
        if zone.links and zone.in_odometry:
            raise place.error("applies only to a box in the base frame, and not with `space: odometry`")
        _check_patterns(zone_links(zone), robot.frames, place)


def _refuse_blind_zones(
    zones: Sequence[ZoneSettings],
    skeleton: Skeleton,
    unguarded: dict[str, str],
    parts: list[Part],
    ignored: set[frozenset[str]],
    where: Where,
) -> None:
    """Raise if a zone names a moving link whose shape cannot be read, or if none of its links has a capsule."""
    moving = [link for link, (body, _) in skeleton.places.items() if body]
    for index, zone in enumerate(zones):
        if not zone.links:
            continue
        named = matching_links(zone_links(zone), moving)
        watched = [
            link for link in moving if link in named and frozenset((link, f"'{zone.name}'")) not in ignored
        ]
        blind = [link for link in watched if unguarded.get(link, NO_SHAPE) != NO_SHAPE]
        if blind:
            raise (where / index / "links").error(
                f"cannot guard {', '.join(blind)} ({unguarded[blind[0]].rstrip('.')}). Mend that, give capsules in "
                "safety.collisions.capsules, or pair each link with the zone in safety.collisions.ignore."
            )
        if not any(part.link in named for part in parts):
            raise (where / index / "links").error(
                "names no moving link that has a shape, so it would guard nothing. See safety.collisions.capsules."
            )


def _check_patterns(patterns: Sequence[str], names: Collection[str], where: Where) -> None:
    for pattern in patterns:
        if not matching_links([pattern], names):
            known = [name for name in names if "#" not in name]
            raise where.error(f"'{pattern}' matches no link. {suggest(pattern, known)}")


def _ignored_pairs(
    given: CollisionSettings, robot: Robot, zones: Sequence[ZoneSettings], where: Where
) -> set[frozenset[str]]:
    """Return the labels of the pairs to ignore. A zone takes its exact name, so that no pattern can reach one."""
    zone_names = [zone.name for zone in zones]
    pairs: set[frozenset[str]] = set()
    for index, patterns in enumerate(given.ignore):
        _check_patterns(patterns, [*robot.frames, *zone_names], where / index)
        sides = [matching_links([pattern], robot.frames) for pattern in patterns]
        for side, pattern in zip(sides, patterns, strict=True):
            if pattern in zone_names:
                side.add(f"'{pattern}'")
        pairs.update(map(frozenset, itertools.product(*sides)))
    return pairs


def _parts(skeleton: Skeleton, capsules: Capsules, unguarded: dict[str, str]) -> list[Part]:
    """Put each capsule on its body. Add the links that cannot be placed to `unguarded`."""
    measured = [index for index, body in enumerate(skeleton.bodies) if body.drive is not None]
    carriers = {0}.union(
        *map(skeleton.lineage, measured)
    )  # the bodies with a measured joint at or below them
    parts = []
    for link, own in capsules.items():
        if link not in skeleton.places:
            unguarded[link] = "it is not attached to the base"
            continue
        body, placement = skeleton.places[link]
        loose = [index for index in skeleton.lineage(body) if index not in carriers]
        for number, capsule in enumerate(own):
            ends = capsule.ends @ placement[:3, :3].T + placement[:3, 3]
            part = Part(link, number, body, ends, capsule.radius)
            if loose:
                part = _swept(skeleton, part, loose)
            if loose and part.radius > WIDEST_SWEEP:
                joint = skeleton.bodies[loose[-1]].joint
                assert joint is not None
                unguarded[link] = f"it moves far with {joint.name}, which is not in policy.joints"
            else:
                parts.append(part)
    return parts


def _swept(skeleton: Skeleton, part: Part, loose: list[int]) -> Part:
    """Return a part that holds all that `part` can reach on the joints of the bodies `loose`, on the body above."""
    points = part.ends
    radius = part.radius
    for index in loose:
        body = skeleton.bodies[index]
        assert body.joint is not None
        slides = body.joint.kind == "prismatic"
        low, high = body.joint.span
        displacement = np.zeros((len(skeleton.bodies), 33))
        displacement[index] = np.linspace(low, high, 33) - body.joint.reference
        poses = skeleton.place_bodies(displacement)
        across = np.linalg.inv(poses[body.parent]) @ poses[index]
        reached = points @ across[:, :3, :3].swapaxes(1, 2) + across[:, None, :3, 3]
        # An arc bulges past the chord between two of its samples.
        bulge = 0.0 if slides else np.linalg.norm(points, axis=1).max() * (1 - math.cos((high - low) / 64))
        capsule = enclosing_capsule(reached.reshape(-1, 3), radius + bulge)
        points = capsule.ends
        radius = capsule.radius
    return Part(part.link, part.number, skeleton.bodies[loose[-1]].parent, points, radius)


def _name_bare_bodies(skeleton: Skeleton, shaped: set[str], unguarded: dict[str, str]) -> None:
    """Add to `unguarded` the first link of each body that a joint of the policy moves, and that has no shape."""
    for index, body in enumerate(skeleton.bodies):
        links = [link for link, (owner, _) in skeleton.places.items() if owner == index]
        named = [link for link in links if "#" not in link]
        if (
            body.drive is not None
            and named
            and not any(link in shaped or link in unguarded for link in links)
        ):
            unguarded[named[0]] = NO_SHAPE


def _all_gaps(parts: list[Part], zones: Sequence[ZoneSettings]) -> list[Gap]:
    """Return each gap that can change: between parts of two bodies, and from a part that moves to a zone."""
    gaps: list[Gap] = [pair for pair in itertools.combinations(parts, 2) if pair[0].body != pair[1].body]
    for zone in zones:
        box = Box(zone.name, zone.min, zone.max, zone.keep == "inside")
        links = matching_links(zone_links(zone), [part.link for part in parts])
        gaps += [(part, box) for part in parts if part.body and part.link in links]
    return list(dict.fromkeys(gaps))


def _reason_to_leave_out(skeleton: Skeleton, gap: Gap, grips: set[str], ignored: set[frozenset[str]]) -> str:
    part, other = gap
    between = set(skeleton.lineage(part.body))
    if isinstance(other, Part):
        between ^= set(skeleton.lineage(other.body))
    drives = [skeleton.bodies[index].drive for index in between]
    if isinstance(other, Part) and len(between) == 1:
        return ADJACENT
    if None in drives:
        return UNMEASURED
    if isinstance(other, Part) and all(drive is not None and drive.leader in grips for drive in drives):
        return FINGERS
    return IGNORED if frozenset(labels(gap)) in ignored else ""


def labels(gap: Gap) -> tuple[str, str]:
    """Return the names of a gap's two sides. A zone's is in quotes."""
    part, other = gap
    return part.link, other.link if isinstance(other, Part) else f"'{other.name}'"


def _note(left_out: dict[str, list[tuple[str, str]]], reason: str, gap: Gap) -> None:
    if labels(gap) not in left_out.setdefault(reason, []):
        left_out[reason].append(labels(gap))

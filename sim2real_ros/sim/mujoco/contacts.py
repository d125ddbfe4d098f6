"""Which of a model's shapes collide, and with how much friction on the floor."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.sim.mujoco.model import mujoco

_FLOORS = (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_HFIELD)
_SELF = 1 << 30  # a bit of the collision masks that models leave unused


def solid_shapes(model: Any) -> NDArray[np.bool_]:
    """Return whether each shape can collide at all, by its masks or in a listed pair."""
    solid: NDArray[np.bool_] = (model.geom_contype | model.geom_conaffinity) != 0
    solid[model.pair_geom1] = True
    solid[model.pair_geom2] = True
    return solid


def floor_shapes(model: Any) -> NDArray[np.bool_]:
    """Return whether each shape is a floor: a solid plane or height field."""
    return np.isin(model.geom_type, [int(kind) for kind in _FLOORS]) & solid_shapes(model)


def floor_of(model: Any) -> int | None:
    """Return the plane that faces most nearly up, and the first solid one of those. None if there is no plane."""
    planes = np.flatnonzero(model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)).tolist()
    solid = solid_shapes(model)

    def rank(plane: int) -> tuple[float, bool]:
        _, x, y, _ = model.geom_quat[plane]
        return round(x * x + y * y, 3), not solid[plane]

    return min(planes, key=rank, default=None)


def shapes_that_touch(model: Any, shape: int) -> NDArray[np.bool_]:
    """Return whether each shape can collide with this one."""
    meets = (model.geom_contype & model.geom_conaffinity[shape]) | (
        model.geom_conaffinity & model.geom_contype[shape]
    )
    touches: NDArray[np.bool_] = meets != 0
    touches[model.pair_geom1[model.pair_geom2 == shape]] = True
    touches[model.pair_geom2[model.pair_geom1 == shape]] = True
    touches[shape] = False
    return touches


def standing_shapes(model: Any, floor: int, on_robot: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the robot's shapes that can touch the floor. If none can, as on other ground, return all solid ones."""
    own = on_robot[model.geom_bodyid]
    touching = shapes_that_touch(model, floor) & own
    return np.asarray(touching if touching.any() else solid_shapes(model) & own)


def shape_owner(model: Any, shape: int) -> str:
    """Return the name of a shape's link. A shape of the world goes by its own name."""
    body = model.geom_bodyid[shape]
    if body:
        return str(model.body(body).name)
    if floor_shapes(model)[shape]:
        return "the floor"
    return model.geom(shape).name or "the world"


def set_self_collision(spec: Any, links: list[str], collide: bool) -> None:
    """Make the robot's `links` collide with each other, or not. Their contacts with all else stay as they are."""
    shapes = [geom for name in links for geom in spec.body(name).geoms]
    if collide:
        paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
        for geom in shapes:
            if geom.contype or geom.conaffinity or geom.name in paired:
                geom.contype |= _SELF
                geom.conaffinity |= _SELF
        return
    names = {geom.name for geom in shapes}
    for pair in list(spec.pairs):
        if pair.geomname1 in names and pair.geomname2 in names:
            spec.delete(pair)
    shaped = [name for name in links if spec.body(name).geoms]
    exclude(spec, list(itertools.combinations(shaped, 2)))


def exclude(spec: Any, pairs: list[tuple[str, str]]) -> None:
    """Keep each pair of bodies from colliding."""
    present = {frozenset((each.bodyname1, each.bodyname2)) for each in spec.excludes}
    for first, second in pairs:
        if frozenset((first, second)) not in present:
            present.add(frozenset((first, second)))
            spec.add_exclude(bodyname1=first, bodyname2=second)


def set_floor_friction(model: Any, friction: float) -> None:
    """Make `friction` the sliding friction of every contact with the floor.

    MuJoCo takes it from a listed pair, or from the shape of higher priority, or else as the greater of the two.
    """
    floors = floor_shapes(model)
    if not floors.any():
        return
    priority = model.geom_priority[floors].min()
    outranks = model.geom_priority > priority
    outgrips = (model.geom_priority == priority) & (model.geom_friction[:, 0] > friction)
    model.geom_friction[floors | outranks | outgrips, 0] = friction
    on_floor = floors[model.pair_geom1] | floors[model.pair_geom2]
    model.pair_friction[on_floor, :2] = friction
    if friction > 0:  # a contact of one dimension has no friction at all
        model.geom_condim[floors | outranks] = np.maximum(model.geom_condim[floors | outranks], 3)
        model.pair_dim[on_floor] = np.maximum(model.pair_dim[on_floor], 3)

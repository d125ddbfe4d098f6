"""Read MuJoCo's constraint rows: how far each is from holding, and which of them holds a joint back."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.flaws import Hindrance, Resistance
from sim2real_ros.sim.mujoco.contacts import shape_owner
from sim2real_ros.sim.mujoco.model import mujoco

_ROW = mujoco.mjtConstraint
_FRICTIONS = (int(_ROW.mjCNSTR_FRICTION_DOF), int(_ROW.mjCNSTR_FRICTION_TENDON))
_STOPS = (int(_ROW.mjCNSTR_LIMIT_JOINT), int(_ROW.mjCNSTR_LIMIT_TENDON))
_TIED = {
    int(mujoco.mjtEq.mjEQ_JOINT): mujoco.mjtObj.mjOBJ_JOINT,
    int(mujoco.mjtEq.mjEQ_TENDON): mujoco.mjtObj.mjOBJ_TENDON,
}


def equality_errors(data: Any) -> Array:
    """Return the error of each row of the equality constraints, in m or rad. They are the first rows."""
    return np.array(data.efc_pos[: data.ne])


def row_jacobian(model: Any, data: Any, row: int) -> Array:
    """Return the derivative of one constraint row by each degree of freedom."""
    chosen = np.zeros(data.nefc)
    chosen[row] = 1.0
    jacobian = np.zeros(model.nv)
    mujoco.mj_mulJacTVec(model, data, jacobian, chosen)
    return jacobian


def equality_name(model: Any, index: int) -> str:
    """Return an equality constraint's name, or else those of the things that it ties."""
    if model.equality(index).name:
        return str(model.equality(index).name)
    kind = _TIED.get(int(model.eq_type[index]), int(model.eq_objtype[index]))
    tied = [each for each in (model.eq_obj1id[index], model.eq_obj2id[index]) if each >= 0]
    return " to ".join(mujoco.mj_id2name(model, kind, each) or f"#{each}" for each in tied)


def resistances(model: Any, data: Any, dof: int, on_robot: NDArray[np.bool_]) -> dict[Resistance, float]:
    """Return the effort that each contact, stop, friction, constraint and load puts on one degree of freedom."""
    efforts: dict[Resistance, float] = defaultdict(float)
    own = float(data.qfrc_spring[dof] + data.qfrc_damper[dof])
    load = float(data.qfrc_passive[dof] - data.qfrc_bias[dof]) - own
    efforts[Resistance(Hindrance.SPRING, "the model's own spring or damping holds it")] = own
    efforts[Resistance(Hindrance.LOAD, "it gives way under its load")] = load
    column = np.zeros(data.nefc)
    if data.nefc:
        mujoco.mj_mulJacVec(model, data, column, (np.arange(model.nv) == dof).astype(float))
    shares = column * data.efc_force
    for row in np.flatnonzero(shares):
        efforts[_resistance(model, data, int(row), on_robot)] += float(shares[row])
    return efforts


def _resistance(model: Any, data: Any, row: int, on_robot: NDArray[np.bool_]) -> Resistance:
    kind = int(data.efc_type[row])
    index = int(data.efc_id[row])
    if kind == int(_ROW.mjCNSTR_EQUALITY):
        return Resistance(
            Hindrance.CONSTRAINT, f"an equality constraint holds it ({equality_name(model, index)})"
        )
    if kind in _FRICTIONS:
        return dry_friction(float(data.efc_frictionloss[row]))
    if kind in _STOPS:
        return Resistance(Hindrance.STOP, "it is against its joint stop")
    shapes = data.contact.geom[index]
    bodies = model.geom_bodyid[shapes]
    first, second = sorted(shape_owner(model, shape) for shape in shapes)
    text = f"it is blocked by a contact between {first} and {second}"
    others = bodies[~on_robot[bodies]]
    if not others.size:
        return Resistance(Hindrance.OWN_LINK, text)
    is_loose = model.body_weldid[others].any()
    return Resistance(Hindrance.OBJECT if is_loose else Hindrance.SCENE, text)


def dry_friction(friction: float) -> Resistance:
    """Return the resistance of this much dry friction, in N·m or N."""
    return Resistance(Hindrance.FRICTION, f"its dry friction of {friction:.3g} holds it")

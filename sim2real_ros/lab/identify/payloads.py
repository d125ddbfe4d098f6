"""A load that an end link picks up or puts down during a log, as a parameter of a fit."""

from __future__ import annotations

from typing import Any

import numpy as np

from sim2real_ros.lab.identify.links import Links
from sim2real_ros.lab.identify.mechanisms import PAYLOAD_CHANGE
from sim2real_ros.lab.identify.problem import Parameter, body_parameter
from sim2real_ros.lab.identify.rigid_body import inertial_vector
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.model import mujoco

_HANDOVER = 0.02  # s in which the load comes or goes, so that its times have a slope


class Payloads:
    """A point mass on each end link, with six values in the vector from the place `first`.

    They are its mass, its x, y and z in the link's frame, and the times from which and until which it is there.
    """

    def __init__(self, model: Any, links: Links, first: int) -> None:
        self._links = links
        self.parameters = []
        values: list[float] = []
        for body, scope in links.ends().items():
            self.parameters.append(body_parameter(first + len(values), PAYLOAD_CHANGE, scope, body))
            values += [0.0, *_tip(model, body), 0.0, 0.0]
        self.start = np.array(values)

    def loaded(self, tables: Array, joint: int, vector: Array, times: Array) -> Array:
        """Return a joint's tables, at nodes with these `times`, with the payloads in `vector` added."""
        for parameter in self.parameters:
            if vector[parameter.index] and joint in parameter.scope:
                mass, *_, since, until = vector[parameter.indices]
                held = np.clip(np.minimum(times - since, until - times) / _HANDOVER + 0.5, 0.0, 1.0)
                tables = tables + (mass * held)[:, None] * self.per_kilogram(parameter, joint, vector)
        return tables

    def per_kilogram(self, parameter: Parameter, joint: int, vector: Array) -> Array:
        """Return what one kilogram at this payload's place adds to a joint's tables."""
        assert parameter.body is not None
        place = vector[parameter.indices[1:4]]
        return self._links.tables_of(joint, parameter.body, inertial_vector(1.0, place, np.zeros((3, 3))))


def payload_times(parameter: Parameter, vector: Array) -> tuple[float, float]:
    """Return the times from which and until which a payload is there, in s."""
    since, until = vector[parameter.indices[-2:]].tolist()
    return since, until


def _tip(model: Any, body: int) -> Array:
    """Return where a link probably holds things, in its frame: its farthest site or frame, or past its centre."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    welded = model.body_weldid == model.body_weldid[body]
    places = np.concatenate([data.xpos[welded], data.site_xpos[welded[model.site_bodyid]]])
    local = (places - data.xpos[body]) @ data.xmat[body].reshape(3, 3)
    return max([*local, 1.5 * model.body_ipos[body]], key=lambda place: place @ place)

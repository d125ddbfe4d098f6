"""A LeRobot policy's units and normalization together, as a contract's terms and action."""

from __future__ import annotations

import itertools
import math

import numpy as np

from sim2real_ros.lab.importing.draft import Draft, Term
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trainers.lerobot_checkpoint import (
    ENVIRONMENT,
    STATE,
)
from sim2real_ros.lab.importing.trainers.lerobot_joints import Joints
from sim2real_ros.lab.importing.trainers.lerobot_samples import ENVIRONMENT_TOPIC
from sim2real_ros.lab.importing.trainers.lerobot_statistics import Scaling
from sim2real_ros.lab.importing.trainers.lerobot_units import Unit, describe_units

_STILL = 2e-3  # rad: a spread of about one tick of a servo's encoder


def set_observations(
    hearing: Hearing,
    joints: Joints,
    units: dict[str, Unit],
    scalings: dict[str, Scaling],
    ports: dict[str, str],
) -> None:
    """Set the terms that give the network its normalized state, and any environment's state."""
    draft = hearing.draft
    state = scalings[STATE]
    terms = _joint_terms(joints.observed, units, state)
    note = (
        f"{state.place}; {describe_units(hearing.source)}. The network sees −1 at `lower` and 1 at `upper`."
    )
    spreads = zip(joints.observed, state.spread, strict=True)
    still = [name for name, spread in spreads if units[name].step * spread < _STILL]
    if still and state.statistics:
        draft.warnings.append(
            f"Training hardly moved {', '.join(still)}, so the network sees the least movement there as a large one."
        )
    if ENVIRONMENT in ports:
        terms.append(_environment_term(draft, scalings[ENVIRONMENT]) | {"input": ports[ENVIRONMENT]})
    draft.set("policy.input", ports[STATE])
    draft.set("policy.observations", terms, note)


def _joint_terms(names: list[str], units: dict[str, Unit], state: Scaling) -> list[Term]:
    """Return the terms of the state. A joint that LeRobot keeps within bounds has its own, with a clip."""
    terms = []
    columns = zip(names, state.centre.tolist(), state.spread.tolist(), strict=True)
    for is_bounded, group in itertools.groupby(
        columns, lambda column: math.isfinite(units[column[0]].bounds[0])
    ):
        neighbours = list(group)
        for part in [[column] for column in neighbours] if is_bounded else [neighbours]:
            ends = [_ends(units[name], centre, spread) for name, centre, spread in part]
            lower, upper = map(list, zip(*ends, strict=True))
            params = {"joints": [name for name, _, _ in part], "lower": lower, "upper": upper}
            term: Term = {"term": "joint_pos_normalized", "params": params}
            if is_bounded:
                name, centre, spread = part[0]
                term["clip"] = [_short((bound - centre) / spread) for bound in units[name].bounds]
            terms.append(term)
    return terms


def _ends(unit: Unit, centre: float, spread: float) -> tuple[float, float]:
    lower = unit.position(centre - spread)
    upper = unit.position(centre + spread)
    if upper - lower < _STILL:  # so near that every digit counts
        return lower, upper
    return _short(lower), _short(upper)


def _environment_term(draft: Draft, scaling: Scaling) -> Term:
    usual = scaling.statistics.get("mean", scaling.centre).tolist()
    array = {"size": len(usual), "type": "float32", "simulated": usual}
    draft.set(
        f"policy.arrays.{ENVIRONMENT_TOPIC}",
        array,
        f"{ENVIRONMENT}. Simulation gives the middle of training's.",
    )
    draft.warnings.append(
        f"The policy reads {ENVIRONMENT}. A node of yours must publish its {len(usual)} values, as training had them, "
        f"as a Float32MultiArray on {ENVIRONMENT_TOPIC}."
    )
    params = {"topic": ENVIRONMENT_TOPIC, "subtract": scaling.centre.tolist()}
    return {"term": "array", "params": params, "scale": [_short(1 / spread) for spread in scaling.spread]}


def set_observation_range(draft: Draft, scalings: list[Scaling]) -> None:
    """Bound the observation by the range of training, if the statistics of every input give it."""
    if not all({"min", "max"} <= scaling.statistics.keys() for scaling in scalings):
        return
    low = np.concatenate([(each.statistics["min"] - each.centre) / each.spread for each in scalings])
    high = np.concatenate([(each.statistics["max"] - each.centre) / each.spread for each in scalings])
    margin = np.maximum(high - low, 1.0)
    note = "Our choice: a run stops once an observation stays outside three times the range of training."
    draft.set("policy.observation_range.min", np.round(low - margin, 2).tolist(), note)
    draft.set("policy.observation_range.max", np.round(high + margin, 2).tolist())


def set_action(hearing: Hearing, joints: Joints, units: dict[str, Unit], action: Scaling) -> None:
    """Set the scale and offset that turn the network's output into targets."""
    draft = hearing.draft
    driven = joints.driven
    scales = [_short(units[name].step * spread) for name, spread in zip(driven, action.spread, strict=True)]
    offsets = [
        _short(units[name].position(centre)) for name, centre in zip(driven, action.centre, strict=True)
    ]
    draft.set("policy.action.type", "position")
    if driven != draft.joints:
        draft.set("policy.action.joints", driven, "The state's other joints hold the default pose.")
    draft.set_by_joint(
        "policy.action.scale", scales, f"{action.place}; {describe_units(hearing.source)}", driven
    )
    draft.set_by_joint("policy.action.offset", offsets, "", driven)
    bounds = {}
    for name in driven:
        low, high = map(units[name].position, units[name].bounds)
        bounds[name] = _short(low), _short(high)
    draft.set_bounds(
        "policy.action.target_clip", bounds, "LeRobot keeps a percentage within the calibrated travel."
    )


def _short(value: float) -> float:
    """Return a value with more digits than single precision has, and no more than that needs."""
    return float(f"{value:.9g}")

"""Observation terms: the registry, and how a user's own terms join it."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import os
import sys
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim2real_ros.camera.feed import CameraFeed
from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.inputs.files import check_file
from sim2real_ros.inputs.typed import parse
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import SOURCE_OF, RobotState

ENTRY_POINTS = "sim2real_ros.observation_terms"
PLUGINS_VARIABLE = "SIM2REAL_PLUGINS"


@dataclass(frozen=True)
class TermSetup:
    """What a term may know when it is built."""

    robot: Robot
    joints: tuple[str, ...]
    default_pose: Array
    period: float
    where: Where  # the term's place in the deployment file, for errors
    goal_size: int = 0
    arrays: Mapping[str, int] = field(default_factory=dict)  # sizes, by topic
    outputs: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # sizes, of the earlier stages
    has_residual: bool = False
    action_size: int = 0
    cameras: Mapping[str, CameraSettings] = field(default_factory=dict)  # by name

    def columns(self, joints: Iterable[str]) -> list[int]:
        """Return the index of each of these joints in the state. Raise for one that the policy lacks."""
        for name in joints:
            if name not in self.joints:
                raise (self.where / "params.joints").error(
                    f"'{name}' is not among the policy's joints. {suggest(name, self.joints)}"
                )
        return [self.joints.index(name) for name in joints]


class TermInputs:
    """What a term may read at each tick. A term that reads nothing else replays exactly."""

    def __init__(self, state: RobotState, goal_size: int, action_size: int) -> None:
        self.state = state
        self.goal = np.zeros(goal_size)
        self.last_action = np.zeros(action_size)
        self.tick = 0  # policy steps since the run began
        self.arrays: dict[str, Array] = {}  # by topic
        self.cameras: dict[str, CameraFeed] = {}  # by name
        self.outputs: dict[str, Mapping[str, NDArray[Any]]] = {}  # of each stage, at this tick
        self.base_effort = np.zeros(state.position.size)
        self.last_effort = np.zeros(state.position.size)
        self.last_residual = np.zeros(state.position.size)
        self.in_trainer = False  # the states are reference samples, in the world frame of training


Reader = Callable[[TermInputs], ArrayLike]
Factory = Callable[..., Reader]


@dataclass(frozen=True)
class Term:
    """A registered term: the factory of its reader, and the fields of the state that it reads."""

    factory: Factory
    needs: frozenset[str]

    @functools.cached_property
    def _keywords(self) -> tuple[dict[str, inspect.Parameter], dict[str, Any]]:
        parameters = list(inspect.signature(self.factory).parameters.items())
        accepted = dict(parameters[1:])  # the first is the setup
        return accepted, typing.get_type_hints(self.factory, include_extras=True)

    def build(self, setup: TermSetup, params: dict[str, Any]) -> Reader:
        """Check `params` against the factory's keyword arguments and their annotations, and call it."""
        where = setup.where / "params"
        accepted, hints = self._keywords
        for name in params:
            if name not in accepted:
                raise (where / name).error(f"unknown key. {suggest(name, accepted)}")
        for name, parameter in accepted.items():
            if name not in params and parameter.default is inspect.Parameter.empty:
                raise (where / name).error("is required")
        arguments = {name: parse(hints.get(name, Any), value, where / name) for name, value in params.items()}
        return self.factory(setup, **arguments)


_TERMS: dict[str, Term] = {}


def observation_term(name: str, needs: Iterable[str] = ()) -> Callable[[Factory], Factory]:
    """Register `factory(setup, **params)`, which returns a function from `TermInputs` to numbers.

    `needs` names the fields of the state that it reads, so that the supervisor watches them.
    The factory is called anew for each run.
    """
    fields = frozenset(needs)
    for need in fields:
        if need not in SOURCE_OF:
            raise InputError(
                f"The term '{name}' needs the unknown field '{need}'. {suggest(need, SOURCE_OF)}"
            )

    def register(factory: Factory) -> Factory:
        if name in _TERMS and _TERMS[name].factory.__module__ != factory.__module__:
            raise InputError(f"The term '{name}' is already defined in {_TERMS[name].factory.__module__}.")
        _TERMS[name] = Term(factory, fields)
        return factory

    return register


def find_term(name: str, where: Where) -> Term:
    """Return the term of this name, from ours, the user's plugins or the installed packages.

    A deployment names terms, never code: only installed packages and the user's own flag bring any.
    """
    for module in ("standard_terms", "frame_terms", "motion_terms", "residual_terms"):
        importlib.import_module(f"sim2real_ros.policy.{module}")
    for file in filter(None, os.environ.get(PLUGINS_VARIABLE, "").split(os.pathsep)):
        _load_plugin(Path(file).resolve())
    if name not in _TERMS:
        for entry in entry_points(group=ENTRY_POINTS):
            try:
                entry.load()
            except Exception as error:
                raise where.error(f"the installed terms '{entry.value}' failed to load: {error!r}") from error
    if name not in _TERMS:
        raise where.error(
            f"'{name}' is not an observation term. {suggest(name, _TERMS)} Load your own with --plugin."
        )
    return _TERMS[name]


def _load_plugin(path: Path) -> None:
    module_name = f"sim2real_plugin:{path}"
    if module_name in sys.modules:
        return
    check_file(path)
    spec = importlib.util.spec_from_file_location(module_name, path)
    if spec is None or spec.loader is None:
        raise Where(path).error("is not a Python file")
    module = importlib.util.module_from_spec(spec)
    sys.modules[module_name] = module
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[module_name]
        raise Where(path).error(f"failed to load: {error!r}") from error

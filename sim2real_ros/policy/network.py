"""An ONNX Runtime session with bound buffers and carried state."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.feed import View
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.typed import Range
from sim2real_ros.policy.contract import PolicySettings, ResidualSettings, StageSettings, camera_names
from sim2real_ros.policy.image_inputs import ImageInput
from sim2real_ros.policy.kept_sessions import kept_session
from sim2real_ros.policy.observation import ObservationBuilder
from sim2real_ros.policy.onnx_file import read_onnx
from sim2real_ros.policy.tensor_types import TYPES, CheckedInput, describe_type, is_float

WARM_UP_STEPS = 10
WARM_UP_TIME = 0.05  # s, after which a slow model is warmed up no further
_LEAST_COUNTER_BYTES = 4  # of an integer `time_step`: 16 bits would run out within minutes


@dataclass(frozen=True)
class InferenceSettings:
    """Where ONNX Runtime runs the networks, and on how many threads."""

    providers: tuple[str, ...] = ("CPUExecutionProvider",)
    threads: Annotated[int, Range(1, 256)] = 1


def open_session(path: Path, settings: InferenceSettings, where: Where) -> Any:
    """Return an ONNX Runtime session on the providers asked for, or raise. It never spins while idle.

    One that runs on the caller's own thread may be shared, so change nothing in it.
    """
    if settings == InferenceSettings():
        return kept_session(path, lambda: _new_session(path, settings, where))
    return _new_session(path, settings, where)


def _new_session(path: Path, settings: InferenceSettings, where: Where) -> Any:
    import onnxruntime  # here, so that the supervisor's process never loads it

    read_onnx(path)  # refuses a damaged file, and weights from outside its folder
    available = onnxruntime.get_available_providers()
    for provider in settings.providers or ("",):
        if provider not in available:
            raise (where / "providers").error(
                f"'{provider}' is not available. {suggest(provider, available)}"
            )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures reach us as exceptions
    for pool in ("intra_op", "inter_op"):
        options.add_session_config_entry(f"session.{pool}.allow_spinning", "0")
    if "CPUExecutionProvider" not in settings.providers:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    try:
        session = onnxruntime.InferenceSession(
            str(path), options, list(settings.providers), enable_fallback=0
        )
    except Exception as error:  # its exceptions share no base class
        raise Where(path).error(f"ONNX Runtime cannot load it: {' '.join(str(error).split())}") from error
    for provider in settings.providers:
        if provider not in session.get_providers():
            raise (where / "providers").error(f"'{provider}' is installed, and failed to start")
    session.disable_fallback()
    return session


class Network:
    """Runs one ONNX model on fixed buffers: fill `observation`, `show` any images, `run`, and read `results`."""

    def __init__(
        self,
        session: Any,
        settings: PolicySettings | StageSettings | ResidualSettings,
        builder: ObservationBuilder,
        wanted: Sequence[str | None],
        where: Where,
        fed_back: Sequence[str] = (),
    ) -> None:
        """Bind the buffers and warm the model up.

        `wanted` names the outputs for `results`. None stands for the only one that is not carried state.
        `fed_back` names further outputs to compute, for other models to read at the next step.
        """
        self._session = session
        self._run_options: Any = None
        self._binding = session.io_binding()
        inputs = {port.name: port for port in session.get_inputs()}
        outputs = {port.name: port for port in session.get_outputs()}
        for source, result in settings.recurrent.items():
            _choose(source, inputs, where / "recurrent", "input")
            _choose(result, outputs, where / "recurrent" / source, "output")
        for result in fed_back:
            _choose(result, outputs, where / "model", "output")
        states = list(settings.recurrent)
        if isinstance(settings, StageSettings):
            states += [_choose(name, inputs, where / "feedback", "input") for name in settings.feedback]
        free = {name: port for name, port in inputs.items() if name not in states}
        self.images = _image_inputs(settings, builder, free, where / "images")
        free = {name: port for name, port in free.items() if name not in self.images}
        sizes = _observed_inputs(settings, builder, free, list(outputs), where)
        results = {name: port for name, port in outputs.items() if name not in settings.recurrent.values()}
        chosen = [_choose(name, outputs if name else results, where / "output", "output") for name in wanted]

        fed = {name: image.buffer for name, image in self.images.items()}
        for name, port in inputs.items():
            if name not in fed:
                fed[name] = _buffer(port, sizes.get(name), settings.model)
        for name, size in sizes.items():
            if fed[name].size != size:
                at_input = f" at its input {name}" if len(sizes) > 1 else ""
                raise (where / "observations").error(
                    f"builds {size} values, and {settings.model.name} takes {fed[name].size}"
                    f"{at_input}. The terms' widths: {builder.describe()}."
                )
        self._initial = _initial_state(settings, {name: fed[name] for name in states}, where)
        self._share_observation([fed[name].reshape(-1) for name in sizes])
        self._check_constants(builder, {name: fed[name] for name in sizes}, where)
        self.reset()
        names = list(dict.fromkeys([*chosen, *settings.recurrent.values(), *fed_back]))
        warm_at = time.perf_counter() + WARM_UP_TIME
        try:
            computed = dict(zip(names, map(np.array, session.run(names, fed)), strict=True))
        except Exception as error:
            raise Where(settings.model).error(f"fails on zeros: {' '.join(str(error).split())}") from error
        self._carried = [(fed[source], computed[result]) for source, result in settings.recurrent.items()]
        for (before, after), source in zip(self._carried, settings.recurrent, strict=True):
            check_carried(before, after, where / "recurrent" / source)
        self.feed = fed
        self.outputs = names
        self.computed = computed  # kept alive here, since the binding holds only the buffers' addresses
        for buffers, bind in ((fed, self._binding.bind_input), (computed, self._binding.bind_output)):
            for name, array in buffers.items():
                bind(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
        self.results: dict[str, NDArray[Any]] = {name: computed[name].reshape(-1) for name in chosen}
        self._time_step = None if settings.time_step is None else fed[settings.time_step]
        self._last_tick = _last_tick(self._time_step, where / "time_step")
        # A device gets its copy of an input when the input is bound, so there it must be bound each step.
        self._rebound = fed if session.get_providers() != ["CPUExecutionProvider"] else {}
        for _ in range(WARM_UP_STEPS):
            if time.perf_counter() > warm_at:
                break
            self.run()
        self.reset()

    def reset(self) -> None:
        """Give the carried state its initial values."""
        for state, initial in self._initial:
            state[...] = initial
        if self._run_options is not None:
            self._run_options.terminate = False
        self.misfit = -1  # the index of an observation that its input could not hold at the last run, or −1
        self.sound = True  # each input held its values at the last run

    def allow_cancelling(self) -> None:
        """Make `cancel` possible. It is not the default, since it adds tens of microseconds to each run."""
        import onnxruntime  # as in `_new_session`

        self._run_options = onnxruntime.RunOptions()

    def cancel(self) -> None:
        """Make every run raise, until the next `reset`. One on another thread ends after its present operator."""
        self._run_options.terminate = True

    def show(self, views: Mapping[str, View]) -> None:
        """Fill the inputs that take images. `views` holds the frames of each camera, by its name."""
        for image in self.images.values():
            image.show(views)

    def warm_up(self) -> None:
        """Run the model on its present inputs, and keep nothing. That brings its weights into the caches."""
        self._session.run(self.outputs, self.feed)

    def run(self, tick: int = 0) -> None:
        """Run the model once, and carry its recurrent state over. `tick` feeds the `time_step` input.

        The results must be discarded unless `sound` is true afterwards.
        """
        for target, part in self._split:
            target[...] = part
        self.misfit = -1
        for checked, part, start in self._checked:
            index = checked.write(part)
            if index >= 0 and self.misfit < 0:
                self.misfit = start + index
        self.sound = self.misfit < 0 and tick <= self._last_tick
        if self._time_step is not None and self.sound:
            self._time_step[...] = tick
        if self._rebound:
            for name, array in self._rebound.items():
                self._binding.bind_cpu_input(name, array)
        self._session.run_with_iobinding(self._binding, self._run_options)
        for state, result in self._carried:
            state[...] = result

    def _share_observation(self, targets: list[NDArray[Any]]) -> None:
        """Create `observation`. It is the only input itself, or else is split among the inputs at each run.

        It is always floating point, so that it keeps a NaN or a fraction that an integer would lose.
        """
        self._split: list[tuple[NDArray[Any], NDArray[Any]]] = []
        self._checked: list[tuple[CheckedInput, NDArray[Any], int]] = []
        if len(targets) == 1 and is_float(targets[0].dtype):
            self.observation: NDArray[Any] = targets[0]
            return
        types = [target.dtype if is_float(target.dtype) else np.float64 for target in targets]
        widest = np.result_type(np.float16, *types)  # float16 allows for no inputs at all
        self.observation = np.zeros(sum(target.size for target in targets), widest)
        start = 0
        for target in targets:
            part = self.observation[start : start + target.size]
            if target.dtype == widest:
                self._split.append((target, part))
            else:
                self._checked.append((CheckedInput(target), part, start))
            start += target.size

    def _check_constants(
        self, builder: ObservationBuilder, observed: dict[str, NDArray[Any]], where: Where
    ) -> None:
        """Refuse a `constant` term whose values its input cannot hold."""
        constants = builder.constants()
        start = 0
        for name, buffer in observed.items():
            values = constants[start : start + buffer.size]
            index = CheckedInput(np.zeros(buffer.size, buffer.dtype)).write(values)
            if index >= 0:
                raise (where / "observations" / builder.entries[start + index].term).error(
                    f"gives {values[index]:.17g}, and the input {name} is {describe_type(buffer.dtype)}"
                )
            start += buffer.size


def check_carried(state: NDArray[Any], result: NDArray[Any], where: Where) -> None:
    """Raise unless the input `state` can hold whatever the output `result` gives."""
    if state.shape != result.shape:
        raise where.error(f"is {state.shape}, and its output is {result.shape}")
    if not is_float(state.dtype) and not np.can_cast(result.dtype, state.dtype):
        raise where.error(f"is {state.dtype}, which cannot hold the {result.dtype} of its output")


def _initial_state(
    settings: PolicySettings | StageSettings | ResidualSettings, states: dict[str, NDArray[Any]], where: Where
) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    """Return each input that holds carried state, with its values at a run's first step."""
    initial = {name: np.zeros_like(state) for name, state in states.items()}
    for name, given in settings.initial_state.items():
        place = where / "initial_state" / name
        if name not in states:
            raise place.error(f"is not an input that holds carried state. {suggest(name, states)}")
        size = states[name].size
        if isinstance(given, tuple) and len(given) != size:
            raise place.error(f"has {len(given)} values, and the input takes {size}")
        values = np.broadcast_to(np.array(given, dtype=float), size)
        index = CheckedInput(initial[name].reshape(-1)).write(values)
        if index >= 0:
            raise place.error(
                f"has {values[index]:.17g}, and the input is {describe_type(states[name].dtype)}"
            )
    return [(state, initial[name]) for name, state in states.items()]


def _last_tick(time_step: NDArray[Any] | None, where: Where) -> float:
    """Return the highest step that the `time_step` input can count. Raise if a run would soon pass it."""
    if time_step is None or is_float(time_step.dtype):
        return math.inf
    if time_step.itemsize < _LEAST_COUNTER_BYTES:
        raise where.error(f"is {describe_type(time_step.dtype)}, so it cannot count a run's steps")
    return np.iinfo(time_step.dtype).max


def _image_inputs(
    settings: PolicySettings | StageSettings | ResidualSettings,
    builder: ObservationBuilder,
    free: dict[str, Any],
    where: Where,
) -> dict[str, ImageInput]:
    """Return the inputs that cameras feed, by name. `free` holds the inputs that are not carried state."""
    if isinstance(settings, ResidualSettings):
        return {}
    images = {}
    for name, entry in settings.images.items():
        port = free[_choose(name, free, where, "input")]
        images[name] = ImageInput(port, camera_names(entry), builder.cameras, where / name)
    return images


def _observed_inputs(
    settings: PolicySettings | StageSettings | ResidualSettings,
    builder: ObservationBuilder,
    free: dict[str, Any],
    outputs: list[str],
    where: Where,
) -> dict[str, int]:
    """Return the inputs that terms feed, with their sizes. Raise if any input would be left at zero.

    `free` holds the inputs that are not carried state.
    """
    free = dict(free)
    if settings.time_step is not None:
        del free[_choose(settings.time_step, free, where / "time_step", "input")]
    for name in filter(None, builder.inputs):
        key = "input" if name == settings.input else "observations"
        del free[_choose(name, free, where / key, "input")]
    # One input may go unnamed: that of the terms that name none, or that of a stage that observes nothing.
    observes = builder.inputs or (not isinstance(settings, ResidualSettings) and settings.images)
    unnamed = 1 if None in builder.inputs or not observes else 0
    if len(free) > unnamed:
        raise (where / "recurrent").error(
            f"nothing says what feeds the inputs {', '.join(free)}. Map each state input to the output that "
            f"feeds it ({', '.join(outputs)}), name the `time_step`, or give terms an `input`. "
            "A camera's input goes under `images`. "
            "A flag such as is_init takes the term first_step."
        )
    sizes = {}
    for given, size in builder.inputs.items():
        name = given or _choose(None, free, where / "input", "input")
        sizes[name] = size
    return sizes


def _choose(name: str | None, ports: dict[str, Any], where: Where, kind: str) -> str:
    """Return the name of an input or output, after checking that it exists. None stands for the only one."""
    if name is None and len(ports) == 1:
        return next(iter(ports))
    if name is None:
        raise where.error(f"name the {kind} to use. The network has: {', '.join(ports) or 'none left'}.")
    if name not in ports:
        raise where.error(f"the network has no {kind} '{name}'. {suggest(name, ports)}")
    return name


def _buffer(port: Any, observed: int | None, path: Path) -> NDArray[Any]:
    """Return zeros for an input. `observed`, the number of values that terms build, sizes an open last axis."""
    if port.type not in TYPES:
        raise Where(path, port.name).error(
            f"has the type {port.type}. Only tensors of floating point, integers and bools are supported."
        )
    shape = [size if isinstance(size, int) else 1 for size in port.shape]
    if observed and shape and not isinstance(port.shape[-1], int):
        shape[-1] = max(observed // math.prod(shape), 1)
    if math.prod(shape) > 1e7:
        raise Where(path, port.name).error(f"has the shape {shape}, over the limit of 10 million values")
    return np.zeros(shape, dtype=TYPES[port.type])

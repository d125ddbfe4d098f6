"""An ONNX Runtime session with bound buffers and carried state."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.typed import Range
from sim2real_ros.policy.contract import PolicySettings, ResidualSettings, StageSettings
from sim2real_ros.policy.observation import ObservationBuilder
from sim2real_ros.policy.onnx_file import read_onnx

WARM_UP_STEPS = 10
_TYPES: dict[str, Any] = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(float16)": np.float16,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
    "tensor(bool)": np.bool_,
}


@dataclass(frozen=True)
class InferenceSettings:
    """Where ONNX Runtime runs the networks, and on how many threads."""

    providers: tuple[str, ...] = ("CPUExecutionProvider",)
    threads: Annotated[int, Range(1, 256)] = 1


def open_session(path: Path, settings: InferenceSettings, where: Where) -> Any:
    """Open an ONNX Runtime session on the providers asked for, or raise. It never spins while idle."""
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
    """Runs one ONNX model on fixed buffers: fill `observation`, call `run`, and read `results`."""

    def __init__(
        self,
        session: Any,
        settings: PolicySettings | StageSettings | ResidualSettings,
        builder: ObservationBuilder,
        wanted: Sequence[str | None],
        where: Where,
    ) -> None:
        """Bind the buffers and warm the model up.

        `wanted` names the outputs to compute. None stands for the only one that is not carried state.
        """
        self._session = session
        self._binding = session.io_binding()
        inputs = {port.name: port for port in session.get_inputs()}
        outputs = {port.name: port for port in session.get_outputs()}
        for source, result in settings.recurrent.items():
            _choose(source, inputs, where / "recurrent", "input")
            _choose(result, outputs, where / "recurrent" / source, "output")
        sizes = _observed_inputs(settings, builder, inputs, list(outputs), where)
        results = {name: port for name, port in outputs.items() if name not in settings.recurrent.values()}
        chosen = [_choose(name, outputs if name else results, where / "output", "output") for name in wanted]

        fed = {name: _buffer(port, sizes.get(name), settings.model) for name, port in inputs.items()}
        for name, size in sizes.items():
            if fed[name].size != size:
                at_input = f" at its input {name}" if len(sizes) > 1 else ""
                raise (where / "observations").error(
                    f"builds {size} values, and {settings.model.name} takes {fed[name].size}"
                    f"{at_input}. The terms' widths: {builder.describe()}."
                )
        names = list(dict.fromkeys([*chosen, *settings.recurrent.values()]))
        try:
            computed = dict(zip(names, map(np.array, session.run(names, fed)), strict=True))
        except Exception as error:
            raise Where(settings.model).error(f"fails on zeros: {' '.join(str(error).split())}") from error
        self._carried = [(fed[source], computed[result]) for source, result in settings.recurrent.items()]
        for (before, after), source in zip(self._carried, settings.recurrent, strict=True):
            if before.shape != after.shape:
                raise (where / "recurrent" / source).error(
                    f"is {before.shape}, and its output is {after.shape}"
                )
        self.feed = fed
        self.outputs = names
        self._computed = computed  # kept alive here, since the binding holds only the buffers' addresses
        for buffers, bind in ((fed, self._binding.bind_input), (computed, self._binding.bind_output)):
            for name, array in buffers.items():
                bind(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
        self.results: dict[str, NDArray[Any]] = {name: computed[name].reshape(-1) for name in chosen}
        self._time_step = None if settings.time_step is None else fed[settings.time_step]
        self._share_observation([fed[name].reshape(-1) for name in sizes])
        # A device gets its copy of an input when the input is bound, so there it must be bound each step.
        self._rebound = fed if session.get_providers() != ["CPUExecutionProvider"] else {}
        for _ in range(WARM_UP_STEPS):
            self.run()
        self.reset()

    def reset(self) -> None:
        """Set the recurrent state to zero."""
        for state, _ in self._carried:
            state[...] = 0

    def run(self, tick: int = 0) -> None:
        """Run the model once, and carry its recurrent state over. `tick` feeds the `time_step` input."""
        for target, part in self._split:
            target[...] = part
        if self._time_step is not None:
            self._time_step[...] = tick
        if self._rebound:
            for name, array in self._rebound.items():
                self._binding.bind_cpu_input(name, array)
        self._session.run_with_iobinding(self._binding)
        for state, result in self._carried:
            state[...] = result

    def _share_observation(self, targets: list[NDArray[Any]]) -> None:
        """Create `observation`. It is the only input itself, or else is split among the inputs at each run."""
        self._split: list[tuple[NDArray[Any], NDArray[Any]]] = []
        if len(targets) == 1:
            self.observation: NDArray[Any] = targets[0]
            return
        narrowest = np.zeros(0, np.float16)  # allows for no inputs at all, and widens no input's type
        self.observation = np.concatenate([narrowest, *targets])
        ends = np.cumsum([target.size for target in targets], dtype=int)
        self._split = list(zip(targets, np.split(self.observation, ends), strict=False))


def _observed_inputs(
    settings: PolicySettings | StageSettings | ResidualSettings,
    builder: ObservationBuilder,
    inputs: dict[str, Any],
    outputs: list[str],
    where: Where,
) -> dict[str, int]:
    """Return the inputs that terms feed, with their sizes. Raise if any input would be left at zero."""
    free = {name: port for name, port in inputs.items() if name not in settings.recurrent}
    if settings.time_step is not None:
        del free[_choose(settings.time_step, free, where / "time_step", "input")]
    for name in filter(None, builder.inputs):
        key = "input" if name == settings.input else "observations"
        del free[_choose(name, free, where / key, "input")]
    # One input may go unnamed: that of the terms that name none, or that of a stage with no terms.
    unnamed = 1 if None in builder.inputs or not builder.inputs else 0
    if len(free) > unnamed:
        raise (where / "recurrent").error(
            f"nothing says what feeds the inputs {', '.join(free)}. Map each state input to the output that "
            f"feeds it ({', '.join(outputs)}), name the `time_step`, or give terms an `input`."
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
    if port.type not in _TYPES or (observed and not np.issubdtype(_TYPES[port.type], np.floating)):
        raise Where(path, port.name).error(f"has the type {port.type}, and only floating point is supported")
    shape = [size if isinstance(size, int) else 1 for size in port.shape]
    if observed and shape and not isinstance(port.shape[-1], int):
        shape[-1] = max(observed // math.prod(shape), 1)
    if math.prod(shape) > 1e7:
        raise Where(path, port.name).error(f"has the shape {shape}, over the limit of 10 million values")
    return np.zeros(shape, dtype=_TYPES[port.type])

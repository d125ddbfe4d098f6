"""An ONNX Runtime session with bound buffers and carried state."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.files import MEGABYTE, check_file
from sim2real_ros.inputs.typed import Range
from sim2real_ros.policy.contract import PolicySettings

MAX_BYTES = 1024 * MEGABYTE
WARM_UP_STEPS = 10
_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}


@dataclass(frozen=True)
class InferenceSettings:
    providers: tuple[str, ...] = ("CPUExecutionProvider",)
    threads: Annotated[int, Range(1, 256)] = 1


def open_session(path: Path, settings: InferenceSettings, where: Where) -> Any:
    """A session that never spins while idle, on the providers asked for or not at all."""
    import onnxruntime  # here, so that the supervisor's process never loads it

    check_file(path, MAX_BYTES)
    available = onnxruntime.get_available_providers()
    for provider in settings.providers or ("",):
        if provider not in available:
            raise (where / "providers").error(
                f"'{provider}' is not available. {suggest(provider, available)}"
            )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = settings.threads, 1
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
    for provider in set(settings.providers) - set(session.get_providers()):
        raise (where / "providers").error(f"'{provider}' is installed, and failed to start")
    session.disable_fallback()
    return session


class Network:
    """Fill `observation`, call `run`, read `action`."""

    def __init__(self, session: Any, settings: PolicySettings, size: int, where: Where) -> None:
        """`size` stands in for an observation width that the model leaves open."""
        self._session, self._binding = session, session.io_binding()
        inputs = {port.name: port for port in session.get_inputs()}
        outputs = {port.name: port for port in session.get_outputs()}
        for source, result in settings.recurrent.items():
            _choose(source, inputs, where / "recurrent", "input")
            _choose(result, outputs, where / "recurrent" / source, "output")
        free = {name: port for name, port in inputs.items() if name not in settings.recurrent}
        if len(free) > 1:
            raise (where / "recurrent").error(
                f"the network has the inputs {', '.join(free)}, and only one can be the observation. "
                f"Map each state input to the output that feeds it ({', '.join(outputs)})."
            )
        first = _choose(settings.input, free, where / "input", "input")
        results = {name: port for name, port in outputs.items() if name not in settings.recurrent.values()}
        last = _choose(settings.output, results, where / "output", "output")

        fed = {
            name: _buffer(port, size if name == first else 1, settings.model) for name, port in inputs.items()
        }
        names = [last, *settings.recurrent.values()]
        try:
            made = dict(zip(names, map(np.array, session.run(names, fed)), strict=True))
        except Exception as error:
            raise Where(settings.model).error(f"fails on zeros: {' '.join(str(error).split())}") from error
        self._carried = [(fed[source], made[result]) for source, result in settings.recurrent.items()]
        for (before, after), source in zip(self._carried, settings.recurrent, strict=True):
            if before.shape != after.shape:
                raise (where / "recurrent" / source).error(
                    f"is {before.shape}, and its output is {after.shape}"
                )
        self._buffers = fed, made  # the binding holds only their addresses
        for buffers, bind in ((fed, self._binding.bind_input), (made, self._binding.bind_output)):
            for name, array in buffers.items():
                bind(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
        self.observation: NDArray[Any] = fed[first].reshape(-1)
        self.action: NDArray[Any] = made[last].reshape(-1)
        # A device gets its copy of an input when the input is bound, so there it must be bound each step.
        self._rebound = fed if session.get_providers() != ["CPUExecutionProvider"] else {}
        for _ in range(WARM_UP_STEPS):
            self.run()
        self.reset()

    def reset(self) -> None:
        for state, _ in self._carried:
            state[...] = 0

    def run(self) -> None:
        for name, array in self._rebound.items():
            self._binding.bind_cpu_input(name, array)
        self._session.run_with_iobinding(self._binding)
        for state, result in self._carried:
            state[...] = result


def _choose(name: str | None, ports: dict[str, Any], where: Where, kind: str) -> str:
    if name is None and len(ports) == 1:
        return next(iter(ports))
    if name is None:
        raise where.error(f"name the {kind} to use. The network has: {', '.join(ports) or 'none left'}.")
    if name not in ports:
        raise where.error(f"the network has no {kind} '{name}'. {suggest(name, ports)}")
    return name


def _buffer(port: Any, open_width: int, path: Path) -> NDArray[Any]:
    if port.type not in _TYPES:
        raise Where(path, port.name).error(f"has the type {port.type}, and only floating point is supported")
    shape = [size if isinstance(size, int) else 1 for size in port.shape]
    if shape and not isinstance(port.shape[-1], int):
        shape[-1] = open_width
    if np.prod(shape, dtype=float) > 1e7:
        raise Where(path, port.name).error(f"has the shape {shape}, over the limit of 10 million values")
    return np.zeros(shape, dtype=_TYPES[port.type])

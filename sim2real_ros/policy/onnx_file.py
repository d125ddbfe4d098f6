"""What an ONNX file says about itself, read without ONNX Runtime.

The runtime hides a repeated metadata key and does not list external weights, and the supervisor, which
needs both for the fingerprint, must not load it. Field numbers are those of onnx.proto.
"""

from __future__ import annotations

import mmap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import MEGABYTE, check_file

MAX_BYTES = 1024 * MEGABYTE
MAX_FIELDS = 1_000_000
MAX_DEPTH = 40
Span = tuple[int, int]  # where a string or a message starts and ends in the file

# Protobuf's wire types.
_VARINT = 0
_FIXED_64 = 1
_LENGTH_DELIMITED = 2
_FIXED_32 = 5

# Field numbers, each named after its message and its field.
_MODEL_GRAPH = 7
_MODEL_OPSET_IMPORT = 8
_MODEL_METADATA = 14
_GRAPH_NODE = 1
_GRAPH_INITIALIZER = 5
_GRAPH_INPUT = 11
_GRAPH_OUTPUT = 12
_NODE_INPUT = 1
_NODE_OUTPUT = 2
_NODE_OP_TYPE = 4
_TENSOR_NAME = 8
_TENSOR_EXTERNAL_DATA = 13
_PORT_NAME = 1
_PORT_DIMENSIONS = (2, 1, 2, 1)  # the path through type, tensor_type, shape and dim
_DIMENSION_VALUE = 1
_PAIR_KEY = 1
_PAIR_VALUE = 2

# The messages under which a tensor, and so a reference to another file, can sit.
_CHILDREN = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
}
_RESHAPING = {"Cast", "Clip", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
# Their results depend on nothing but their inputs. A branch or a loop can read others, and some draw numbers.
_PLAIN = {*_RESHAPING, "Add", "Concat", "Constant", "Div", "Expand", "Gather", "Mul", "Slice", "Sub", "Tile"}
_NORMALIZING = {"Add", "BatchNormalization", "Div", "Mul", "Sub"}


@dataclass(frozen=True)
class OnnxFile:
    """An ONNX file's inputs, outputs, metadata and external weights."""

    path: Path
    inputs: dict[str, tuple[int | None, ...]]  # shapes; None is an open axis
    outputs: dict[str, tuple[int | None, ...]]
    metadata: tuple[tuple[str, str], ...]  # in the file's order, repeats included
    weights: tuple[Path, ...]  # external files
    normalizes: bool  # its first arithmetic on an input is element by element


def read_onnx(path: Path) -> OnnxFile:
    """Read a model's description. Refuse a damaged file, and weights from outside the model's folder."""
    check_file(path, MAX_BYTES)
    with path.open("rb") as stream:
        start = stream.read(40)
        if start.startswith((b"PK\x03\x04", b"\x80")):
            raise Where(path).error("is a PyTorch or pickle file, which is never opened. Export it to ONNX.")
        if start.startswith(b"version https://git-lfs"):
            raise Where(path).error("is a Git LFS pointer, not the model. Run: git lfs pull")
        try:
            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return _Reader(data, path).model()
        except (ValueError, IndexError) as error:
            raise Where(path).error("is not a whole ONNX model: it is truncated or damaged") from error


def constant_outputs(model: OnnxFile) -> set[str]:
    """Return the outputs that are sure to be the same at every run, whatever the inputs hold."""
    with model.path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return _Reader(data, model.path).constants() & set(model.outputs)


class _Reader:
    def __init__(self, data: mmap.mmap, path: Path) -> None:
        self._data = data
        self._path = path
        self._count = 0

    def model(self) -> OnnxFile:
        whole = (0, len(self._data))
        graphs = self._all(whole, _MODEL_GRAPH)
        if not graphs or not self._all(whole, _MODEL_OPSET_IMPORT):  # the operator sets follow the graph
            raise ValueError("no graph")
        graph = graphs[-1]
        constants = {self._text(tensor, _TENSOR_NAME) for tensor in self._all(graph, _GRAPH_INITIALIZER)}
        inputs = dict(map(self._port, self._all(graph, _GRAPH_INPUT)))
        outputs = dict(map(self._port, self._all(graph, _GRAPH_OUTPUT)))
        inputs = {name: shape for name, shape in inputs.items() if name not in constants}
        weights = self._external_weights(whole)
        normalizes = self._normalizes(graph, set(inputs))
        metadata = self._pairs(whole, _MODEL_METADATA)
        return OnnxFile(self._path, inputs, outputs, metadata, weights, normalizes)

    def constants(self) -> set[str]:
        """Return the names of the weights, and of the values that are computed from weights alone."""
        graph = self._all((0, len(self._data)), _MODEL_GRAPH)[-1]
        fixed = {self._text(tensor, _TENSOR_NAME) for tensor in self._all(graph, _GRAPH_INITIALIZER)}
        for node in self._all(graph, _GRAPH_NODE):  # they are in the order that they run
            operator = self._text(node, _NODE_OP_TYPE)
            reads = set(map(self._string, self._all(node, _NODE_INPUT))) - {""}  # "" skips an optional input
            if operator in _PLAIN and reads <= fixed:
                fixed.update(map(self._string, self._all(node, _NODE_OUTPUT)))
        return fixed

    def _external_weights(self, model: Span) -> tuple[Path, ...]:
        """Return the files that hold the model's weights, after checking that each is long enough."""
        needed: dict[Path, int] = {}
        for tensor in self._tensors(model, "model", 0):
            entries = dict(self._pairs(tensor, _TENSOR_EXTERNAL_DATA))
            if entries:
                file = self._weight_file(entries.get("location", ""))
                end = int(entries.get("offset", 0)) + int(entries.get("length", 0))
                needed[file] = max(needed.get(file, 0), end)
        for file, size in needed.items():
            check_file(file)
            if file.stat().st_size < size:
                raise Where(file).error(f"is truncated: {self._path.name} needs {size} bytes of it")
        return tuple(sorted(needed))

    def _weight_file(self, location: str) -> Path:
        file = self._path.parent / location
        # A model cache keeps links to both files, whose targets lie side by side.
        folders = self._path.parent.resolve(), self._path.resolve().parent
        climbs = Path(location).is_absolute() or ".." in Path(location).parts
        if climbs or not any(map(file.resolve().is_relative_to, folders)):
            raise Where(self._path).error(f"keeps weights in {location!r}, outside the model's folder")
        if not file.exists():
            raise Where(self._path).error(
                f"keeps weights in {location!r}, which is missing. Copy both files."
            )
        return file

    def _normalizes(self, graph: Span, raw: set[str]) -> bool:
        """Return whether an input, at most reshaped, goes into arithmetic that works element by element."""
        for node in self._all(graph, _GRAPH_NODE):
            if raw.intersection(map(self._string, self._all(node, _NODE_INPUT))):
                operator = self._text(node, _NODE_OP_TYPE)
                if operator in _NORMALIZING:
                    return True
                if operator in _RESHAPING:
                    raw.update(map(self._string, self._all(node, _NODE_OUTPUT)))
        return False

    def _port(self, port: Span) -> tuple[str, tuple[int | None, ...]]:
        spans = [port]
        for number in _PORT_DIMENSIONS:
            spans = [child for span in spans for child in self._all(span, number)]
        sizes = [dict(self._fields(span)).get(_DIMENSION_VALUE) for span in spans]
        # A negative size, which marks an open axis, reads here as a huge one.
        shape = tuple(size if isinstance(size, int) and 0 < size < 1 << 62 else None for size in sizes)
        return self._text(port, _PORT_NAME), shape

    def _tensors(self, span: Span, kind: str, depth: int) -> Iterator[Span]:
        if depth > MAX_DEPTH:
            raise Where(self._path).error(f"nests more than {MAX_DEPTH} levels deep")
        for number, value in self._fields(span):
            child = _CHILDREN[kind].get(number)
            if child is None or not isinstance(value, tuple):
                continue
            if child == "tensor":
                yield value
            else:
                yield from self._tensors(value, child, depth + 1)

    def _pairs(self, span: Span, number: int) -> tuple[tuple[str, str], ...]:
        pairs = self._all(span, number)
        return tuple((self._text(pair, _PAIR_KEY), self._text(pair, _PAIR_VALUE)) for pair in pairs)

    def _text(self, span: Span, number: int) -> str:
        found = self._all(span, number)
        return self._string(found[-1]) if found else ""  # in protobuf, the last occurrence counts

    def _string(self, span: Span) -> str:
        start, end = span
        return self._data[start:end].decode(errors="replace")

    def _all(self, span: Span, number: int) -> list[Span]:
        return [value for found, value in self._fields(span) if found == number and isinstance(value, tuple)]

    def _fields(self, span: Span) -> Iterator[tuple[int, int | Span]]:
        """Yield each field's number with its value: an integer, or the span of a string or a message."""
        at, end = span
        while at < end:
            self._count += 1
            if self._count > MAX_FIELDS:
                raise Where(self._path).error(f"has too large a graph: over {MAX_FIELDS} fields to read")
            key, at = self._varint(at)
            number = key >> 3
            wire_type = key & 7
            if number == 0:
                raise ValueError("not a field")
            if wire_type == _FIXED_64:
                at += 8
            elif wire_type == _FIXED_32:
                at += 4
            elif wire_type == _VARINT:
                value, at = self._varint(at)
                yield number, value
            elif wire_type == _LENGTH_DELIMITED:
                length, start = self._varint(at)
                at = start + length
                if at <= end:
                    yield number, (start, at)
            else:
                raise ValueError("not a field")
        if at > end:
            raise ValueError("a field runs past its message")

    def _varint(self, at: int) -> tuple[int, int]:
        """Return the number that starts at `at`, and where the next thing starts."""
        value = 0
        for place in range(10):
            byte = self._data[at + place]
            value |= (byte & 0x7F) << (7 * place)
            if byte < 0x80:
                return value, at + place + 1
        raise ValueError("an endless number")

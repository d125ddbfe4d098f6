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
Span = tuple[int, int]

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
_NORMALIZING = {"Add", "BatchNormalization", "Div", "Mul", "Sub"}


@dataclass(frozen=True)
class OnnxFile:
    path: Path
    inputs: dict[str, tuple[int | None, ...]]  # shapes; None is an open axis
    outputs: dict[str, tuple[int | None, ...]]
    metadata: tuple[tuple[str, str], ...]  # in the file's order, repeats included
    weights: tuple[Path, ...]  # external files
    normalizes: bool  # its first arithmetic on an input is element by element


def read_onnx(path: Path) -> OnnxFile:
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


class _Reader:
    def __init__(self, data: mmap.mmap, path: Path) -> None:
        self._data = data
        self._path = path
        self._count = 0

    def model(self) -> OnnxFile:
        whole = (0, len(self._data))
        graphs = self._all(whole, 7)
        if not graphs or not self._all(whole, 8):  # the operator sets follow the graph
            raise ValueError("no graph")
        graph = graphs[-1]
        constants = {self._text(tensor, 8) for tensor in self._all(graph, 5)}
        inputs, outputs = (dict(map(self._port, self._all(graph, number))) for number in (11, 12))
        inputs = {name: shape for name, shape in inputs.items() if name not in constants}
        needed: dict[Path, int] = {}
        for tensor in self._tensors(whole, "model", 0):
            entries = dict(self._pairs(tensor, 13))
            if entries:
                file = self._weight_file(entries.get("location", ""))
                end = int(entries.get("offset", 0)) + int(entries.get("length", 0))
                needed[file] = max(needed.get(file, 0), end)
        for file, size in needed.items():
            check_file(file)
            if file.stat().st_size < size:
                raise Where(file).error(f"is truncated: {self._path.name} needs {size} bytes of it")
        normalizes = self._normalizes(graph, set(inputs))
        return OnnxFile(
            self._path, inputs, outputs, self._pairs(whole, 14), tuple(sorted(needed)), normalizes
        )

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
        for node in self._all(graph, 1):
            if raw.intersection(map(self._string, self._all(node, 1))):
                operator = self._text(node, 4)
                if operator in _NORMALIZING:
                    return True
                if operator in _RESHAPING:
                    raw.update(map(self._string, self._all(node, 2)))
        return False

    def _port(self, port: Span) -> tuple[str, tuple[int | None, ...]]:
        spans = [port]
        for number in (2, 1, 2, 1):  # type, tensor_type, shape, dim
            spans = [child for span in spans for child in self._all(span, number)]
        sizes = [dict(self._fields(span)).get(1) for span in spans]
        return self._text(port, 1), tuple(
            s if isinstance(s, int) and 0 < s < 1 << 62 else None for s in sizes
        )

    def _tensors(self, span: Span, kind: str, depth: int) -> Iterator[Span]:
        if depth > MAX_DEPTH:
            raise Where(self._path).error(f"nests more than {MAX_DEPTH} levels deep")
        for number, value in self._fields(span):
            child = _CHILDREN[kind].get(number)
            if child is not None and isinstance(value, tuple):
                yield from [value] if child == "tensor" else self._tensors(value, child, depth + 1)

    def _pairs(self, span: Span, number: int) -> tuple[tuple[str, str], ...]:
        return tuple((self._text(pair, 1), self._text(pair, 2)) for pair in self._all(span, number))

    def _text(self, span: Span, number: int) -> str:
        return "".join(map(self._string, self._all(span, number)[-1:]))

    def _string(self, span: Span) -> str:
        return self._data[span[0] : span[1]].decode(errors="replace")

    def _all(self, span: Span, number: int) -> list[Span]:
        return [value for found, value in self._fields(span) if found == number and isinstance(value, tuple)]

    def _fields(self, span: Span) -> Iterator[tuple[int, int | Span]]:
        """A message's whole numbers, and the places of its strings and messages."""
        at, end = span
        while at < end:
            self._count += 1
            if self._count > MAX_FIELDS:
                raise Where(self._path).error(f"has too large a graph: over {MAX_FIELDS} fields to read")
            key, at = self._varint(at)
            if key < 8 or key & 7 not in (0, 1, 2, 5):
                raise ValueError("not a field")
            if key & 1:
                at += 8 if key & 7 == 1 else 4
                continue
            value, at = self._varint(at)
            if key & 7 == 0:
                yield key >> 3, value
            elif (at := at + value) <= end:
                yield key >> 3, (at - value, at)
        if at > end:
            raise ValueError("a field runs past its message")

    def _varint(self, at: int) -> tuple[int, int]:
        value = 0
        for place in range(10):
            byte = self._data[at + place]
            value |= (byte & 0x7F) << (7 * place)
            if byte < 0x80:
                return value, at + place + 1
        raise ValueError("an endless number")

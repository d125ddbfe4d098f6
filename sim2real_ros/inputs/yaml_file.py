"""YAML as plain data: no tag is executed, no key repeats, and size and nesting are bounded.

Scalars follow YAML 1.2, as people expect: `1e-3` is a number, `010` is ten, `1:30` is text.
"""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any

import yaml

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.files import MEGABYTE, read_text

MAX_BYTES = 2 * MEGABYTE
MAX_DEPTH = 40
MAX_VALUES = 200_000  # after aliases are expanded

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_FLOAT = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null")),
    **dict.fromkeys(("true", "yes"), True),
    **dict.fromkeys(("false", "no"), False),
    **dict.fromkeys((".inf", "+.inf"), math.inf),
    "-.inf": -math.inf,
    ".nan": math.nan,
}
_ANGLE_TAGS = {"!degrees": math.pi / 180, "!radians": 1.0}  # as Universal Robots' files use them


def read_yaml(path: Path) -> Any:
    """Return the plain data in a YAML file."""
    return parse_yaml(read_text(path, MAX_BYTES), path)


def parse_yaml(text: str, path: Path | str) -> Any:
    """Return YAML text as dicts, lists and scalars. A Python tag yields the data under it, or its own name."""
    try:
        _check_depth(text, path)
        root = yaml.compose(text, Loader=_LOADER)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, path) from error
    except yaml.YAMLError as error:
        raise Where(path).error(f"is not valid YAML: {' '.join(str(error).split())}") from error
    return None if root is None else _Builder(path).build(root, 0)


def _syntax_error(error: yaml.MarkedYAMLError, text: str, path: Path | str) -> InputError:
    cause = " ".join(filter(None, (error.context, error.problem)))
    mark = error.problem_mark
    if mark is None:
        return Where(path).error(f"is not valid YAML: {cause}")
    lines = text.split("\n")
    if mark.line < len(lines) and "\t" in lines[mark.line]:
        cause += ". Indent with spaces, not tabs."
    return Where(path, f"line {mark.line + 1}").error(f"is not valid YAML: {cause}")


def _check_depth(text: str, path: Path | str) -> None:
    """Refuse YAML that is too deep or too large. The composer recurses, so this counts on the event stream."""
    depth = 0
    for count, event in enumerate(yaml.parse(text, Loader=_LOADER)):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_DEPTH:
            raise Where(path).error(f"nests more than {MAX_DEPTH} levels deep")
        if count > 2 * MAX_VALUES:
            raise Where(path).error(f"holds more than {MAX_VALUES} values")


class _Builder:
    def __init__(self, path: Path | str) -> None:
        self._path = path
        self._count = 0

    def build(self, node: yaml.Node, depth: int) -> Any:
        self._count += 1
        if depth > MAX_DEPTH:
            raise self._error(node, f"nests more than {MAX_DEPTH} levels deep")
        if self._count > MAX_VALUES:
            raise Where(self._path).error(f"holds more than {MAX_VALUES} values")
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth)
        return self._scalar(node)

    def _mapping(self, node: yaml.Node, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise self._error(key_node, "a key must be plain text")
            key = key_node.value
            value = self.build(value_node, depth + 1)
            if key in lines:
                raise self._error(key_node, f"the key '{key}' repeats the one on line {lines[key]}")
            lines[key] = key_node.start_mark.line + 1
            if key_node.tag != "tag:yaml.org,2002:merge":
                own[key] = value
                continue
            sources = value if isinstance(value, list) else [value]
            for source in sources:
                if not isinstance(source, dict):
                    raise self._error(key_node, "'<<' must merge a map")
                merged = {**source, **merged}
        return {**merged, **own}

    def _scalar(self, node: Any) -> Any:
        text = node.value
        if node.tag.startswith("tag:yaml.org,2002:python/name:"):
            return node.tag.rsplit(":", 1)[1]
        if node.tag in _ANGLE_TAGS:
            if not _FLOAT.fullmatch(text.strip()):
                raise self._error(node, f"{node.tag} needs a number, not '{text}'")
            return float(text) * _ANGLE_TAGS[node.tag]
        if not node.tag.startswith("tag:yaml.org,2002:"):
            raise self._error(node, f"the tag {node.tag} is unknown. Known: {', '.join(_ANGLE_TAGS)}.")
        if node.style:  # quoted, or a block
            return text
        if _INTEGER.fullmatch(text):
            return int(text)
        if _FLOAT.fullmatch(text):
            return float(text)
        return _WORDS.get(text.lower(), text)

    def _error(self, node: yaml.Node, cause: str) -> InputError:
        return Where(self._path, f"line {node.start_mark.line + 1}").error(cause)

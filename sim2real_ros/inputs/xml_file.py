"""XML with bounded size and nesting, and no entities."""

from __future__ import annotations

import math
import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import MEGABYTE, read_text

MAX_BYTES = 16 * MEGABYTE
MAX_DEPTH = 100
_SHOWN = 30  # characters on each side of a syntax error
_COMMENT_OR_DECLARATION = re.compile(r"<!--.*?(?:-->|\Z)|<\?xml\s[^>]{0,200}>", re.DOTALL)


def read_xml(path: Path) -> Element:
    """Return the root element of an XML file."""
    # The text is already decoded, and comments may hold `--`, which MuJoCo's and ROS's parsers accept.
    # Their line ends stay, so that an error names the right line.
    text = read_text(path, MAX_BYTES)
    text = _COMMENT_OR_DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), text)
    if "<!ENTITY" in text:
        raise Where(path).error("declares XML entities, which are not supported")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        line, column = error.position
        near = "".join(text.split("\n")[line - 1 : line])[max(column - _SHOWN, 0) : column + _SHOWN].strip()
        raise Where(path).error(f"is not valid XML: {error}, in {near!r}") from error
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise Where(path).error(f"nests more than {MAX_DEPTH} levels deep")
    return root


def numbers(text: str, count: int | None, where: Where) -> list[float]:
    """Return the whitespace-separated numbers of an attribute: exactly `count`, or for None at least one."""
    try:
        values = [float(word) for word in text.split()]
    except ValueError:
        values = [math.nan]
    if any(map(math.isnan, values)) or not values or count not in (None, len(values)):
        wanted = "a number" if count == 1 else f"{count or 'some'} numbers"
        raise where.error(f"needs {wanted}, not '{text[:80]}'")
    return values

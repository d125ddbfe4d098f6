"""JSON of bounded size, or a clear error."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import MEGABYTE, read_text

MAX_BYTES = 64 * MEGABYTE


def read_json(path: Path) -> Any:
    """Return the plain data in a JSON file."""
    try:
        return json.loads(read_text(path, MAX_BYTES))
    except json.JSONDecodeError as error:
        raise Where(path, f"line {error.lineno}").error(f"is not valid JSON: {error.msg}") from error
    except RecursionError as error:
        raise Where(path).error("nests too deeply") from error
    except ValueError as error:
        raise Where(path).error(f"is not valid JSON: {error}") from error

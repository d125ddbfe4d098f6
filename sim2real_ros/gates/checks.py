"""Evidence besides runs, such as a drill: one small file per check, tied to the deployment that it tested."""

from __future__ import annotations

import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.evidence import BINARY, CHECK
from sim2real_ros.inputs.files import MEGABYTE, read_text, write_whole
from sim2real_ros.inputs.typed import parse

VERSION = 1
PER_BACKEND = ("gap",)  # checks that hold for one back end only, and carry its whole fingerprint
_MAX_BYTES = 16 * MEGABYTE


@dataclass(frozen=True)
class Check:
    """The result of one check, such as a drill."""

    name: str  # as `gates.checks` lists it, and as the command that makes it is called
    fingerprint: str  # the deployment's portable one
    passed: bool
    summary: str
    details: dict[str, Any] = field(default_factory=dict)
    time: float = field(default_factory=time.time)
    version: int = VERSION


def check_path(folder: Path, name: str, fingerprint: str) -> Path:
    """Return where the result of the check `name` on one deployment is kept."""
    return folder / f"{name}-{fingerprint}.json"


def write_check(folder: Path, check: Check) -> Path:
    """Store a result, and return its path. It replaces the last one, even if that passed or is damaged."""
    path = check_path(folder, check.name, check.fingerprint)
    write_whole(path, json.dumps(asdict(check), indent=1) + "\n", replaces=(CHECK, BINARY))
    return path


def read_check(folder: Path, name: str, fingerprint: str) -> Check:
    """Return a stored result. One that is missing or unreadable comes back as failed, with a time of 0."""
    path = check_path(folder, name, fingerprint)
    if not path.exists():
        return Check(name, fingerprint, False, f"not run for this deployment. Run `sim2real {name}`.", time=0)
    try:
        check = _parse_check(path)
        if check.name != name or check.fingerprint != fingerprint:
            raise Where(path).error("is the result of another check or deployment")
    except InputError as error:
        return Check(name, fingerprint, False, str(error), time=0)
    except (ValueError, RecursionError) as error:
        return Check(name, fingerprint, False, f"{path}: is not JSON: {error}", time=0)
    return check


def _parse_check(path: Path) -> Check:
    data = json.loads(read_text(path, _MAX_BYTES))
    if isinstance(data, dict) and data.get("version") != VERSION:
        raise Where(path, "version").error(
            f"is {data.get('version')}, and this release reads version {VERSION}"
        )
    return parse(Check, data, Where(path))

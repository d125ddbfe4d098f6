"""Find the files that a run was made with. They may have moved, or been replaced, since."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.deployment.fingerprint import digest, fingerprint
from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.files import sha256
from sim2real_ros.record.reader import RunLog


@dataclass(frozen=True)
class Origin:
    """The deployment that a run was made with, if it can still be loaded."""

    deployment: Deployment | None
    remark: str = ""  # with no deployment, why not; with one, what has changed that replay does not read


class Lineage:
    """Finds each log's deployment, among the present files and those that the log names."""

    def __init__(self, present: Deployment, spares: Sequence[Path]) -> None:
        """A policy or a description that a log names is also sought among `spares`, by its hash."""
        self._present = present
        self._spares = spares
        self._origins: dict[str, Origin] = {}
        self._hash = functools.cache(lambda path: sha256(path) if path.is_file() else None)

    def origin(self, log: RunLog) -> Origin:
        """Return the deployment that made this log, or why it cannot be had."""
        key = digest(
            [log.deployment_text, *(log.header[name] for name in ("fingerprint", "files", "sha256"))]
        )
        if key not in self._origins:
            places = dict.fromkeys([self._present.path.resolve(), Path(log.header["files"]["deployment"])])
            found = [self._load(log, place) for place in places]
            # Prefer a place where it loads, and then one where nothing has changed.
            self._origins[key] = min(
                found, key=lambda origin: (origin.deployment is None, bool(origin.remark))
            )
        return self._origins[key]

    def _load(self, log: RunLog, place: Path) -> Origin:
        header = log.header
        settings = self._present.settings
        policy = self._matching(log, "policy", settings.policy.model)
        if policy is None:
            name = header["files"]["policy"]
            policy_hash = header["sha256"]["policy"]
            return Origin(
                None, f"its policy {name} (SHA-256 {policy_hash[:12]}…) has been replaced or removed"
            )
        robot = self._matching(log, "robot", settings.robot.description)
        try:
            deployment = load_deployment(
                place, policy, robot or settings.robot.description, header["backend"], log.deployment_text
            )
            changed = fingerprint(deployment).differences(header["fingerprint_parts"])
        except InputError as error:
            return Origin(None, f"its deployment no longer loads: {error}")
        if set(changed) - {"backend"}:
            return Origin(None, f"the files behind these have changed since: {', '.join(changed)}")
        if changed or robot is None:
            what = "the simulation's settings or calibration" if changed else "the robot's description"
            return Origin(deployment, f"{what} changed after the run, in a way that replay does not read")
        return Origin(deployment)

    def _matching(self, log: RunLog, name: str, present: Path) -> Path | None:
        logged = Path(log.header["files"][name])
        files = [present, logged, *(path for path in self._spares if path.suffix != ".mcap")]
        return next((path for path in files if self._hash(path) == log.header["sha256"][name]), None)

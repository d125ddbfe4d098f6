"""A run as an episode for learning: one frame per policy cycle, with every command and who gave it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.deployment.settings import parse_settings
from sim2real_ros.gates.verdict import judge
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import sha256
from sim2real_ros.lab.export.tracks import ALIGNMENTS, Track, read_tracks
from sim2real_ros.policy.contract import PolicySettings
from sim2real_ros.record.interventions import read_interventions
from sim2real_ros.record.reader import RunLog
from sim2real_ros.robot.command import POSITION, ROWS
from sim2real_ros.robot.quantities import PerJoint
from sim2real_ros.safety.arming import Activity

_NO_STATE = ("state.stamp", "state.received")


@dataclass(frozen=True)
class Episode:
    """One run as arrays with a row for each frame, and facts `about` the run.

    The `requested`, `proposed` and `applied` commands each have an array for every row of a command, such as
    `applied.position`.
    """

    source: Path
    about: dict[str, Any]  # plain data
    arrays: dict[str, NDArray[Any]]
    tracks: dict[str, Track] = field(default_factory=dict)  # by camera. Their pixels stay in the log

    def __len__(self) -> int:
        return len(self.arrays["time"])


def why_no_episode(log: RunLog) -> str | None:
    """Return why this log cannot be an episode, or None if it can."""
    if log.header["mode"] == "shadow":
        return "it ran in shadow, so its commands moved nothing"
    if not log.complete:
        return f"it is incomplete: {log.damage}"
    if log.losses:
        return "it lost " + ", ".join(f"{count} {what}" for what, count in log.losses.items())
    if log.posture:
        return f"no policy ran: it only left the robot {log.posture}"
    if not len(log.policy) or not len(_acting_steps(log)):
        return "the run never began"
    return None


def _acting_steps(log: RunLog) -> NDArray[np.intp]:
    """Return the indices of the supervisor's steps that acted on one of this run's requests."""
    steps = log.supervisor
    ours = steps.column("signal.request_run") == log.header["run"]
    return np.flatnonzero(ours & (steps.column("activity") == Activity.ARMED))


def _driven_by(policy: PolicySettings) -> list[str]:
    """Return, for each joint, the name of the command's row that the action sets."""

    def row(action_type: str) -> int:
        return ROWS.index(action_type.removesuffix("_increment"))

    named = PerJoint({pattern: row(kind) for pattern, kind in policy.action.types.items()})
    rows = dict(zip(policy.driven, named.resolve(policy.driven, row(policy.action.type)), strict=True))
    return [ROWS[int(rows.get(joint, POSITION))] for joint in policy.joints]


def read_episode(log: RunLog, align: str = ALIGNMENTS[0]) -> Episode:
    """Return a log's episode, from the first request that the supervisor acted on to the last.

    `align` is one of `ALIGNMENTS`, and chooses each row's images.
    """
    if cause := why_no_episode(log):
        raise Where(log.path).error(f"is no episode: {cause}")
    header = log.header
    acting = log.supervisor.rows(_acting_steps(log))
    acted_cycles = acting.column("signal.cycle")
    numbers = log.policy.column("cycle")
    kept = (numbers >= acted_cycles[0]) & (numbers <= acted_cycles[-1])
    cycles = log.policy.rows(kept)
    operator = read_interventions(log)
    # The command in force when the cycle ended. For a request that was dropped, that is an earlier one's.
    steps = acting.rows(np.searchsorted(acted_cycles, numbers[kept], side="right") - 1)
    proposed = "proposed" if operator.possible else "requested"
    arrays: dict[str, NDArray[Any]] = {
        "time": cycles.column("time") - cycles.column("time")[0],
        "cycle": numbers[kept].astype(np.int64),
        "observation": cycles["observation"],
        "raw_action": cycles["action"],
        "inferred": cycles.column("inferred") == 1,
        "goal": cycles["goal"],
        "has_goal": cycles.column("has_goal") == 1,
        **{f"proposed.{row}": cycles[f"{proposed}.{row}"] for row in ROWS},
        **{f"requested.{row}": cycles[f"requested.{row}"] for row in ROWS},
        **{f"applied.{row}": steps[f"applied.{row}"] for row in ROWS},
        "limits": steps["limits"].astype(np.int64),
        "dropped": steps.column("signal.cycle") != numbers[kept],
        "intervention": operator.driven[kept],
        "operator_share": cycles.column("teleop.share") if operator.possible else np.zeros(len(cycles)),
        "recovery": operator.recovery[kept],
    }
    # The policy's process reads only the sensors that it needs. The others come from the supervisor's first
    # step on that cycle.
    first = acting.rows(np.searchsorted(acted_cycles, numbers[kept], side="left"))
    for name in cycles.layout.sizes:
        if name.startswith("state.") and name not in _NO_STATE:
            values = cycles[name] if np.isfinite(cycles[name]).any() else first[name]
            if np.isfinite(values).any():
                arrays[name] = values
    tracks = read_tracks(log, cycles, align)
    for name, track in tracks.items():
        arrays[f"image_age.{name}"] = track.ages
    verdict = judge(log)
    settings = parse_settings(log.deployment_text, log.path)
    about: dict[str, Any] = {
        "log": log.path.name,
        "log_sha256": sha256(log.path),
        **{key: header[key] for key in ("name", "run", "mode", "backend", "fingerprint", "policy_period")},
        **{key: header[key] for key in ("joints", "observation_names", "limit_names")},
        "driven_by": _driven_by(settings.policy),
        "outcome": operator.outcome,
        "passed": verdict.passed,
        "trips": verdict.trips,
        "takeovers": len(operator.takeovers),
    }
    if tracks:
        about |= {"cameras": header["cameras"], "align": align}
    return Episode(log.path, about, arrays, tracks)

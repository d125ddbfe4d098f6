"""One run on one page: the verdict, then the evidence for it."""

from __future__ import annotations

import json
from datetime import datetime, timezone
from pathlib import Path

import numpy as np

from sim2real_ros.gates.verdict import Verdict
from sim2real_ros.lab.figures.page import Page
from sim2real_ros.lab.reports import run_plots
from sim2real_ros.lab.reports.run_frames import add_cameras
from sim2real_ros.record.estimate_error import estimate_error, is_estimated
from sim2real_ros.record.goals import GOAL_BOUNDED, asked_goals
from sim2real_ros.record.reader import RunLog
from sim2real_ros.record.timings import percentile, timings
from sim2real_ros.safety.arming import Activity

MAX_EVENTS = 200
MAX_GOAL_EVENTS = 5  # a moving goal makes one at each cycle, which would crowd out the faults


def write_run_report(log: RunLog, verdict: Verdict, path: Path) -> None:
    """Write one run's HTML report to `path`: its verdict, events, plots, margins, timing and versions."""
    header = log.header
    page = Page(f"{header['name']}: run {header['run']}, {header['mode']}, on {header['backend']}")
    page.banner("Passed" if verdict.passed else f"Failed on {'; '.join(verdict.failures)}", verdict.passed)
    started = datetime.fromtimestamp(header["started"], timezone.utc)
    page.text(
        f"Started {started:%Y-%m-%d %H:%M:%S} UTC. Fingerprint {header['fingerprint']}. Log {log.path.name}."
    )
    if header["mode"] == "shadow":
        page.text(
            "No command left the supervisor. “Applied” is what it would have sent, and the loop is open."
        )
    if log.posture:
        page.text(f"No policy ran. The run's whole job was to leave the robot {log.posture}.")
    _bounded_goals(page, log)
    _verdict(page, verdict)
    _events(page, log)
    add_cameras(page, log)
    if log.has_work:
        page.heading("Requested, applied and measured")
        page.plot(run_plots.commands(log), "Each joint's requested, applied and measured motion")
        _estimate(page, log)
        _margins(page, log)
        page.heading("Current and heat")
        page.plot(run_plots.load(log), "Effort, current, temperature and voltage over time")
        if not log.posture:
            _timing(page, log)
    page.heading("What ran")
    page.table(("", "version"), header["versions"].items())
    hashes = [(header["files"][name], value) for name, value in header["sha256"].items()]
    page.table(("file", "SHA-256"), hashes)
    page.listing("The deployment file", log.deployment_text)
    page.listing("Messages by topic", json.dumps(log.messages, indent=1))
    page.save(path)


def _verdict(page: Page, verdict: Verdict) -> None:
    rows = []
    for figure in verdict.figures:
        relation = "≥" if figure.at_least else "≤"
        needs = f"{relation} {figure.shown(figure.bound)}"
        result = "pass" if figure.passed else "FAIL"
        rows.append((figure.name, figure.shown(figure.value), needs, result, figure.detail))
    failed = [not figure.passed for figure in verdict.figures]
    page.heading("Verdict")
    page.table(("criterion", "measured", "needs", "", ""), rows, failed)


def _bounded_goals(page: Page, log: RunLog) -> None:
    events = log.events_of(GOAL_BOUNDED)
    if not events:
        return
    changed = (asked_goals(log, log.policy) != log.policy["goal"]).any(axis=1)
    cycles = np.count_nonzero(changed)
    count = f"In {cycles} of {len(log.policy)} cycles, the policy was not given the goal that was asked for."
    page.banner(f"{count} {events[0]['text']}", good=False)


def _events(page: Page, log: RunLog) -> None:
    hidden = {id(event) for event in log.events_of(GOAL_BOUNDED)[MAX_GOAL_EVENTS:]}
    events = [event for event in log.events if "text" in event and id(event) not in hidden]
    start = 0.0
    if len(log.supervisor):
        start = log.supervisor.column("time")[0]
    elif events:
        start = events[0]["time"]
    rows = []
    stopped_or_refused = []
    for event in events[:MAX_EVENTS]:
        what = event.get("response", event["kind"])
        rows.append((f"{event['time'] - start:.3f}", event["source"], what, event["text"]))
        stopped_or_refused.append(what.endswith(" stop") or what == "refused")
    page.heading("Events")
    page.table(("time (s)", "from", "what", ""), rows, stopped_or_refused)
    more = len(hidden) + len(events) - len(rows)
    if more:
        page.text(f"{more} more are in the log.")


def _estimate(page: Page, log: RunLog) -> None:
    if not is_estimated(log):
        return
    page.heading("Velocity estimate")
    page.text("The base's velocity was estimated from the IMU and the legs.")
    task = log.header["task"]
    if task and task["type"] == "velocity" and log.header["mode"] == "powered":
        page.text("The task was judged on this estimate, and not on a measurement.")
    reference = "odometry" if log.header["simulator"] is None else "the simulator's truth"
    error = estimate_error(log)
    if error is None:
        page.text("The log has no odometry to compare it with, so its error is not known.")
    else:
        page.table(("in m/s", "forward", "left", "up"), [(f"RMS error against {reference}", *error)])
    page.plot(run_plots.estimate(log, reference), "The base's estimated velocity on each axis")


def _margins(page: Page, log: RunLog) -> None:
    header = log.header
    steps = log.supervisor.rows(log.supervisor.column("activity") == Activity.ARMED)
    if not len(steps):
        return
    lower = np.array(header["lower"], dtype=float)
    upper = np.array(header["upper"], dtype=float)
    room = np.fmin(steps["state.position"] - lower, upper - steps["state.position"]).min(axis=0)
    used = [
        np.abs(steps[f"state.{name}"]).max(axis=0) / np.array(header["envelope"][name], dtype=float)
        for name in ("velocity", "effort")
    ]
    flags = steps["limits"].astype(int)
    rows = []
    for index, joint in enumerate(header["joints"]):
        shares = {name: (flags[:, index] >> bit & 1).mean() for bit, name in enumerate(header["limit_names"])}
        acted = ", ".join(f"{name} {share:.1%}" for name, share in shares.items() if share) or "none"
        rows.append((joint, float(room[index]), *(_percent(share[index]) for share in used), acted))
    page.heading("Margins")
    page.table(
        (
            "joint",
            "least room to a stop (rad or m)",
            "peak velocity / limit",
            "peak effort / limit",
            "limits that acted",
        ),
        rows,
    )


def _percent(share: float) -> str:
    return f"{share:.0%}" if np.isfinite(share) else "–"


def _milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else seconds * 1e3


def _timing(page: Page, log: RunLog) -> None:
    times = timings(log)
    header = log.header
    series = {
        "policy period": (header["policy_period"], times.policy_period),
        "actuator command period": (header["command_period"], times.command_period),
        "between the sensor stamps used": (None, times.sensor_interval),
        "transport delay": (None, times.transport_delay),
        "state age": (None, times.state_age),
        "policy step": (None, times.inference),
        "state to command": (None, times.latency),
        "observation age at the command": (None, times.observation_age),
    }
    optional = {"frame age since exposure": times.frame_age, "chunk inference": times.chunk_inference}
    series |= {name: (None, values) for name, values in optional.items() if len(values)}
    rows: list[tuple[object, ...]] = [
        ("simulator step", _milliseconds(times.simulator_step), None, None, None)
    ]
    for name, (nominal, values) in series.items():
        measured = [round(percentile(values, share) * 1e3, 3) for share in (0.5, 0.99, 1.0)]
        rows.append((name, _milliseconds(nominal), *measured))
    page.heading("Timing")
    page.table(("in ms", "set", "median", "99th percentile", "worst"), rows)
    if header["clock"] == "lockstep":
        page.text(
            "This run was in lockstep, where computing takes no time but the policy's inference_time. "
            "Only a real-time run measures latency."
        )
    else:
        page.plot(run_plots.timing(times), "Policy period and latency, cycle by cycle")

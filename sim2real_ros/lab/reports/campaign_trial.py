"""One run of a campaign, reduced to its start, its outcome and its figures."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2real_ros.deployment.settings import DeploymentSettings, parse_settings
from sim2real_ros.gates.shown import idleness
from sim2real_ros.gates.task import JUDGEMENT, distance_from_goal, task_figures
from sim2real_ros.lab.reports import campaign_metrics as metrics
from sim2real_ros.lab.reports.campaign_energy import energy
from sim2real_ros.lab.reports.campaign_ledger import LedgerRun
from sim2real_ros.record.interventions import Interventions, read_interventions
from sim2real_ros.record.reader import RunLog, Table
from sim2real_ros.robot.quantities import Array, per_joint
from sim2real_ros.robot.rotations import gravity_direction
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.faults import MILD

UNJUDGED = "No one has judged it."
# Each figure's label and unit. The units are those of a revolute joint.
FIGURES = {
    "duration": ("duration", "s"),
    "electrical_energy": ("electrical energy", "J"),
    "mechanical_work": ("mechanical work done", "J"),
    "absorbed_work": ("mechanical work absorbed", "J"),
    "jerk_rms": ("jerk, RMS", "rad/s³"),
    "jerk_peak": ("jerk, peak", "rad/s³"),
    "command_slew": ("command slew, peak", "rad/s"),
    "base_impulse": ("impact impulse, base", "N·s/kg"),
    "joint_impulse": ("impact impulse, joint", "N·m·s"),
    "peak_current": ("peak current", "A"),
    "position_margin": ("margin to a position limit", "rad"),
    "velocity_margin": ("margin to a velocity limit", "share"),
    "effort_margin": ("margin to an effort limit", "share"),
    "interventions": ("interventions", "spells"),
    "stops": ("stops by the supervisor", "count"),
    "recovery_time": ("longest recovery", "s"),
    "takeovers": ("takeovers by an operator", "count"),
    "marked_recovery_time": ("longest marked recovery", "s"),
}


@dataclass(frozen=True)
class Trial:
    """One run as a campaign counts it: what ran, where it started, how it ended, and its `FIGURES`."""

    path: Path
    name: str  # of the deployment
    backend: str
    mode: str
    policy: str  # the start of its hash
    fingerprint: str
    failure: str | None
    has_task: bool
    start: dict[str, float]  # what a campaign can be binned by
    figures: dict[str, float]  # NaN where the log cannot give one
    jerk_method: str | None
    unrecovered: bool  # it ended during an intervention

    @property
    def success(self) -> bool:
        """Return whether the run ended with no failure."""
        return self.failure is None


def why_no_trial(log: RunLog, recorded: LedgerRun | None = None) -> str | None:
    """Return why this log cannot count as a trial, or None if it can."""
    if log.header["mode"] == "shadow":
        return "a shadow run does not drive the robot"
    if log.header.get("replayed_cameras"):
        return "its cameras replayed a recording, which does not follow the robot"
    if recorded is not None and not recorded.finished and not log.complete:
        return "the run has not finished"
    if log.posture:
        return f"no policy ran: it only left the robot {log.posture}"
    return None if len(_armed(log)) else log.why_empty("the robot was never armed")


def read_trial(log: RunLog, recorded: LedgerRun | None = None) -> Trial:
    """Reduce a run's log, and what its ledger has `recorded`, to a trial. Ask `why_no_trial` first."""
    header = log.header
    steps = _armed(log)
    settings = parse_settings(log.deployment_text, log.path)
    time = steps.column("time")
    period = header["command_period"]
    stops = [event for event in log.events_of("fault") if event["response"] not in MILD]
    spells, unrecovered = metrics.recoveries(time, _intervening(steps, header["fault_names"]))
    finished_spells = spells[:-1] if unrecovered else spells
    figures = dict.fromkeys(FIGURES, math.nan) | _margins(log, steps)
    figures |= {
        "duration": float(time[-1] - time[0]),
        "peak_current": float(np.fmax.reduce(np.abs(log.supervisor["state.current"]), axis=None)),
        "interventions": len(spells),
        "stops": min(len(stops), 1),
        "recovery_time": max(finished_spells, default=math.nan),
    }
    figures |= _energy(steps, settings)
    operator = read_interventions(log)
    figures["takeovers"] = len(operator.takeovers) if operator.possible else math.nan
    figures["marked_recovery_time"] = max(operator.recoveries, default=math.nan)
    jerk = metrics.jerk(_measured_at(steps), steps["state.velocity"], period)
    if jerk is not None:
        figures |= {"jerk_rms": jerk.rms, "jerk_peak": jerk.peak}
        # A fall is a stop first and an impact after it, so these two look at the whole log.
        whole = log.supervisor
        figures["base_impulse"] = metrics.base_impulse(
            whole.column("time"), whole["state.linear_acceleration"]
        )
        figures["joint_impulse"] = metrics.joint_impulse(whole.column("time"), whole["state.effort"], period)
        figures["command_slew"] = metrics.slew(time, steps["applied.position"], period)
    return Trial(
        path=log.path,
        name=header["name"],
        backend=header["backend"],
        mode=header["mode"],
        policy=header["sha256"]["policy"][:8],
        fingerprint=header["fingerprint"],
        failure=stops[0]["text"] if stops else _failure(log, time, operator, recorded),
        has_task=header["task"] is not None,
        start=_start(log, steps, settings),
        figures=figures,
        jerk_method=f"{jerk.rate:g} Hz, {jerk.filter}" if jerk else None,
        unrecovered=unrecovered,
    )


def _failure(log: RunLog, armed: Array, operator: Interventions, recorded: LedgerRun | None) -> str | None:
    """Return why a run that nothing stopped is still a failure, or None. `armed` is the armed steps' times.

    A campaign judges the task in tethered runs too, even where their gate does not.
    """
    if log.damage or log.losses:
        return f"The log is damaged: {log.damage or 'records were lost'}."
    if operator.takeovers:  # a rescued run is no success of the policy
        return "An operator took over."
    if recorded is not None and recorded.trip:
        return recorded.trip
    judged = recorded.judged if recorded is not None else None
    if "failure" in (operator.outcome, judged):
        return "An operator marked it as a failure."
    lasted = min(armed[-1], log.halt_time) - armed[0]
    least = log.header["criteria"]["min_duration"]
    if lasted < least - 1e-6:
        return f"The run was ended after {lasted:.3g} s, and needs {least:g} s."
    missed = [figure for figure in task_figures(log, armed) if not figure.passed]
    if [figure.name for figure in missed] == [JUDGEMENT]:
        return None if judged == "success" else UNJUDGED
    return "; ".join(map(str, missed)) or None


def idle_failure(log: RunLog) -> str:
    """Return why a run with no task is no success though nothing stopped it, or ''. Doing nothing never trips."""
    reason = "" if log.header["task"] else idleness(log, _armed(log).column("time"))
    return f"It did no work: {reason}." if reason else ""


def _energy(steps: Table, settings: DeploymentSettings) -> dict[str, float]:
    motors = settings.robot.motors
    joints = settings.policy.joints
    resistance = per_joint(motors.resistance, joints, math.nan)
    constant = per_joint(motors.torque_constant, joints, math.nan)
    state = steps["state.position"], steps["state.velocity"], steps["state.effort"], steps["state.current"]
    return vars(energy(_measured_at(steps), state, steps.command("applied"), resistance, constant))


def _armed(log: RunLog) -> Table:
    return log.supervisor.rows(log.supervisor.column("activity") == Activity.ARMED)


def _measured_at(steps: Table) -> Array:
    """Return the sensor's own stamps if they are usable, or else the steps' times, whose jitter shows as jerk."""
    stamps = steps["state.stamp"][:, 0]
    span = np.ptp(steps.column("time"))
    usable = (np.diff(stamps) >= 0).all() and 0.1 * span < np.ptp(stamps) < 10 * span
    return stamps if usable else steps.column("time")


def _intervening(steps: Table, fault_names: list[str]) -> np.ndarray:
    """Return whether the supervisor changed the command in each step."""
    limited = steps["limits"].any(axis=1)
    derated = (steps["effort_scale"] < 1).any(axis=1)
    late_bit = 1 << fault_names.index("late_command")
    held_late = (steps.column("faults").astype(np.int64) & late_bit) != 0
    return np.asarray(limited | derated | held_late)


def _margins(log: RunLog, steps: Table) -> dict[str, float]:
    """Return the least margins over all joints and steps. A negative one is past the limit."""
    header = log.header
    position = steps["state.position"]
    lower = np.array(header["lower"], dtype=float)
    upper = np.array(header["upper"], dtype=float)
    margins = {"position_margin": np.fmin(position - lower, upper - position)}
    for name in ("velocity", "effort"):
        limit = np.array(header["envelope"][name], dtype=float)
        margins[f"{name}_margin"] = 1 - np.abs(steps[f"state.{name}"]) / limit
    return {name: float(np.fmin.reduce(values, axis=None)) for name, values in margins.items()}


def _start(log: RunLog, steps: Table, settings: DeploymentSettings) -> dict[str, float]:
    """Return the variables of the run's start that the log has, in SI units."""
    header = log.header
    position = steps["state.position"][0]
    offset = position - settings.policy.default_pose.resolve(header["joints"])
    start = {"start_offset": np.sqrt(np.mean(offset**2))}
    down = gravity_direction(*steps["state.orientation"][0].tolist())
    start["tilt"] = np.arccos(np.clip(-down[2], -1, 1))
    with_goal = (log.policy.column("has_goal") != 0) & (log.policy.column("time") < log.halt_time)
    goals = log.policy["goal"][with_goal]
    if len(goals):
        if header["task_chain"] is not None:
            start["goal_distance"] = distance_from_goal(log, position, goals[0])
        if header["goal"] == "velocity":
            start["goal_speed"] = np.linalg.norm(goals[:, :2], axis=1).mean()
        start |= {f"goal[{index}]": value for index, value in enumerate(goals[0])}
    start["temperature"] = np.fmax.reduce(steps["state.temperature"][0])
    start["voltage"] = steps.column("state.voltage")[0]
    start |= {f"{joint}.position": value for joint, value in zip(header["joints"], position, strict=True)}
    return {name: float(value) for name, value in start.items() if np.isfinite(value)}

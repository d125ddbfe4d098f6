"""One run of a campaign, reduced to its start, its outcome and its figures."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim2real_ros.deployment.settings import DeploymentSettings, parse_settings
from sim2real_ros.gates.verdict import task_figures
from sim2real_ros.lab.reports import campaign_metrics as metrics
from sim2real_ros.lab.reports.campaign_energy import energy
from sim2real_ros.record.interventions import Interventions, read_interventions
from sim2real_ros.record.reader import RunLog, Table
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.quantities import Array, per_joint
from sim2real_ros.robot.rotations import gravity_direction
from sim2real_ros.safety.arming import Activity
from sim2real_ros.safety.faults import MILD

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
        return self.failure is None


def why_no_trial(log: RunLog) -> str | None:
    if log.header["mode"] == "shadow":
        return "a shadow run does not drive the robot"
    return None if len(_armed(log)) else log.why_empty("the robot was never armed")


def read_trial(log: RunLog) -> Trial:
    header = log.header
    steps = _armed(log)
    settings = parse_settings(log.deployment_text, log.path)
    time = steps.column("time")
    period = header["command_period"]
    stops = [event for event in log.events_of("fault") if event["response"] not in MILD]
    spells, unrecovered = metrics.recoveries(time, _intervening(steps, header["fault_names"]))
    figures = dict.fromkeys(FIGURES, math.nan) | _margins(log, steps)
    figures |= {
        "duration": float(time[-1] - time[0]),
        "peak_current": float(np.fmax.reduce(np.abs(log.supervisor["state.current"]), axis=None)),
        "interventions": len(spells),
        "stops": min(len(stops), 1),
        "recovery_time": max(spells[: len(spells) - unrecovered], default=math.nan),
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
        failure=stops[0]["text"] if stops else _failure(log, time, operator),
        has_task=header["task"] is not None,
        start=_start(log, steps, settings),
        figures=figures,
        jerk_method=f"{jerk.rate:g} Hz, {jerk.filter}" if jerk else None,
        unrecovered=unrecovered,
    )


def _failure(log: RunLog, armed: Array, operator: Interventions) -> str | None:
    """The gates judge the task only in powered runs; a campaign judges it in tethered ones too."""
    if log.damage or log.losses:
        return f"The log is damaged: {log.damage or 'records were lost'}."
    if operator.takeovers or operator.outcome == "failure":  # a rescued run is no success of the policy
        return "An operator took over." if operator.takeovers else "An operator marked it as a failure."
    lasted = min(armed[-1], log.halt_time) - armed[0]
    if lasted < (least := log.header["criteria"]["min_duration"]) - 1e-6:
        return f"The run was ended after {lasted:.3g} s, and needs {least:g} s."
    figures = task_figures(log, armed) if log.header["task"] else ()
    return "; ".join(str(figure) for figure in figures if not figure.passed) or None


def _energy(steps: Table, settings: DeploymentSettings) -> dict[str, float]:
    motors = settings.robot.motors
    joints = settings.policy.joints
    resistance, constant = (
        per_joint(value, joints, math.nan) for value in (motors.resistance, motors.torque_constant)
    )
    state = steps["state.position"], steps["state.velocity"], steps["state.effort"], steps["state.current"]
    return vars(energy(_measured_at(steps), state, steps.command("applied"), resistance, constant))


def _armed(log: RunLog) -> Table:
    return log.supervisor.rows(log.supervisor.column("activity") == Activity.ARMED)


def _measured_at(steps: Table) -> Array:
    """The sensor's own stamps, where they are usable: a step's jitter would show as jerk."""
    stamps = steps["state.stamp"][:, 0]
    span = np.ptp(steps.column("time"))
    usable = (np.diff(stamps) >= 0).all() and 0.1 * span < np.ptp(stamps) < 10 * span
    return stamps if usable else steps.column("time")


def _intervening(steps: Table, fault_names: list[str]) -> np.ndarray:
    """Steps in which the supervisor changed the command: by a limit, by derating, or by holding a late one."""
    late = steps.column("faults").astype(np.int64) >> fault_names.index("late_command") & 1
    return np.asarray(steps["limits"].any(axis=1) | (steps["effort_scale"] < 1).any(axis=1) | (late == 1))


def _margins(log: RunLog, steps: Table) -> dict[str, float]:
    """The least over all joints and steps. Negative means past the limit."""
    header = log.header
    position = steps["state.position"]
    lower, upper = (np.array(header[name], dtype=float) for name in ("lower", "upper"))
    margins = {"position_margin": np.fmin(position - lower, upper - position)}
    for name in ("velocity", "effort"):
        margins[f"{name}_margin"] = 1 - np.abs(steps[f"state.{name}"]) / np.array(
            header["envelope"][name], float
        )
    return {name: float(np.fmin.reduce(values, axis=None)) for name, values in margins.items()}


def _start(log: RunLog, steps: Table, settings: DeploymentSettings) -> dict[str, float]:
    header = log.header
    position = steps["state.position"][0]
    offset = position - settings.policy.default_pose.resolve(header["joints"])
    start = {"start_offset": np.sqrt(np.mean(offset**2))}
    start["tilt"] = np.arccos(np.clip(-gravity_direction(*steps["state.orientation"][0].tolist())[2], -1, 1))
    goals = log.policy["goal"][
        (log.policy.column("has_goal") != 0) & (log.policy.column("time") < log.halt_time)
    ]
    if len(goals):
        if header["task_chain"] is not None:
            start["goal_distance"] = np.linalg.norm(
                Chain.restored(header["task_chain"]).point(position) - goals[0]
            )
        if header["goal"] == "velocity":
            start["goal_speed"] = np.linalg.norm(goals[:, :2], axis=1).mean()
        start |= {f"goal[{index}]": value for index, value in enumerate(goals[0])}
    start["temperature"] = np.fmax.reduce(steps["state.temperature"][0])
    start["voltage"] = steps.column("state.voltage")[0]
    start |= {f"{joint}.position": value for joint, value in zip(header["joints"], position, strict=True)}
    return {name: float(value) for name, value in start.items() if np.isfinite(value)}

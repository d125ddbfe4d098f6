"""A gap's figures as evidence for the gates."""

from __future__ import annotations

from pathlib import Path

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import SIMULATORS, Deployment, resolve
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.checks import Check, write_check
from sim2real_ros.gates.verdict import judge
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.files import sha256
from sim2real_ros.lab.figures.proportions import success_drop
from sim2real_ros.lab.gap.figures import GapFigures
from sim2real_ros.lab.reports.campaign_trial import read_trial, why_no_trial
from sim2real_ros.record.reader import RunLog, read_header, read_run


def evidence_log(deployment: Deployment, path: Path) -> RunLog:
    """Read a run's log, and refuse it unless it is a whole, driven, passing run of this very deployment."""
    log = read_run(path)
    current = fingerprint(_on_backend(deployment, log.header["backend"]))
    if changed := current.differences(log.header["fingerprint_parts"]):
        raise Where(path).error(
            f"is not a run of {deployment.path} as it is now. These differ: {', '.join(changed)}."
        )
    cause = why_no_trial(log) or next(iter(judge(log).failures), None)
    if cause:
        raise Where(path).error(f"is no evidence for a gate: {cause}")
    return log


def record_gap_check(deployment: Deployment, log: RunLog, gap: GapFigures, home: Path | None) -> Check:
    """Judge a gap by the deployment's `gates.gap`, store the check for the gates, and return it.

    Every target must be met. A figure that could not be measured does not meet its target.
    """
    header = log.header
    targets = deployment.settings.gates.gap
    values = {name: figure.value for name, figure in gap.figures.items()}
    needs = {name: figure.basis for name, figure in gap.figures.items()}
    damaged: list[str] = []
    if targets.success_gap is not None:
        simulated = _outcomes(_on_backend(deployment, SIMULATORS[0]), header["mode"], home, damaged)
        actual = _outcomes(_on_backend(deployment, header["backend"]), header["mode"], home, damaged)
        values["success_gap"] = abs(success_drop(simulated, actual).value) if simulated and actual else None
        needs["success_gap"] = f"needs gated {header['mode']} runs on {SIMULATORS[0]} and on this back end"
    set_targets = {name: target for name, target in vars(targets).items() if target is not None}
    missed = []
    for name, target in set_targets.items():
        if targets.met(name, values[name]):
            continue
        if values[name] is None:
            missed.append(f"{name} was not measured ({needs[name]}; gates.gap.{name}: null drops it)")
        else:
            missed.append(f"{name} is {values[name]:.4g}, against a target of {target:g}")
    if not set_targets:
        missed.append("gates.gap sets no target")
    summary = "; ".join(missed) or f"all {len(set_targets)} targets were met in run {header['run']}"
    if damaged:
        summary += f"; success_gap leaves out {len(set(damaged))} damaged log(s), such as {damaged[0]}"
    details = {
        "log": str(log.path.resolve()),
        "log_sha256": sha256(log.path),
        "figures": values,
        "targets": set_targets,
    }
    check = Check("gap", header["fingerprint"], not missed, summary, details)
    write_check(Storage.of(home, header["name"], header["backend"]).checks, check)
    return check


def _on_backend(deployment: Deployment, backend: str) -> Deployment:
    return resolve(deployment.settings, deployment.path, deployment.text, backend)


def _outcomes(deployment: Deployment, mode: str, home: Path | None, damaged: list[str]) -> list[bool]:
    """Return the success of every gated run of this deployment in `mode`.

    Runs under any namespace count, so that the good ones cannot be picked. Logs that are too damaged to count
    are added to `damaged`, each with its cause.
    """
    folder = Storage.of(home, deployment.settings.name, deployment.backend).folder
    current = fingerprint(deployment).value
    outcomes = []
    for file in sorted(folder.parent.glob(f"{deployment.backend}*/logs/run-*-{mode}.mcap")):
        try:
            if read_header(file)["fingerprint"] != current:
                continue
        except InputError as error:
            damaged.append(str(error))
            continue
        log = read_run(file)
        if not why_no_trial(log):
            outcomes.append(read_trial(log).success)
        elif not log.complete:
            damaged.append(f"{file}: {log.damage}")
    return outcomes

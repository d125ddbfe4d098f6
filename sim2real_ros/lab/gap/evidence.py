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
from sim2real_ros.lab.reports.campaign_ledger import LedgerRun, Ledgers
from sim2real_ros.lab.reports.campaign_trial import UNJUDGED, Trial, read_trial, why_no_trial
from sim2real_ros.record.reader import RunLog, read_header, read_run


def evidence_log(deployment: Deployment, path: Path) -> RunLog:
    """Read a run's log, and refuse it unless it is a whole, driven, passing run of this very deployment."""
    log = read_run(path)
    current = fingerprint(_on_backend(deployment, log.header["backend"]))
    if changed := current.differences(log.header["fingerprint_parts"]):
        raise Where(path).error(
            f"is not a run of {deployment.path} as it is now. These differ: {', '.join(changed)}."
        )
    recorded = Ledgers().run_of(path, log.header)
    cause = why_no_trial(log, recorded) or _failure(log, recorded)
    if cause:
        raise Where(path).error(f"is no evidence for a gate: {cause}")
    return log


def record_gap_check(
    deployment: Deployment, log: RunLog, gap: GapFigures, home: Path | None, miswired: bool = False
) -> Check:
    """Judge a gap by the deployment's `gates.gap`, store the check for the gates, and return it.

    Every target must be met. A figure that could not be measured or judged does not meet its target.
    A `miswired` robot fails whatever its figures.
    """
    header = log.header
    targets = deployment.settings.gates.gap
    values = {name: figure.value for name, figure in gap.figures.items()}
    needs = {name: figure.basis for name, figure in gap.figures.items()}
    damaged: list[str] = []
    if targets.success_gap is not None:
        simulated = _trials(_on_backend(deployment, SIMULATORS[0]), header["mode"], home, damaged)
        actual = _trials(_on_backend(deployment, header["backend"]), header["mode"], home, damaged)
        values["success_gap"] = None
        needs["success_gap"] = f"needs gated {header['mode']} runs on {SIMULATORS[0]} and on this back end"
        if unjudged := [trial.path for trial in simulated + actual if trial.failure == UNJUDGED]:
            needs["success_gap"] = f"{len(unjudged)} run(s) wait for `sim2real judge`, such as {unjudged[0]}"
        elif simulated and actual:
            successes = ([trial.success for trial in side] for side in (simulated, actual))
            values["success_gap"] = abs(success_drop(*successes).value)
    set_targets = {name: getattr(targets, name) for name in values if getattr(targets, name) is not None}
    missed = ["a joint is reversed, swapped or in another ratio"] if miswired else []
    for name, target in set_targets.items():
        if doubt := gap.figures[name].doubt:
            missed.append(f"{name} was not judged ({needs[name]}: {doubt}; gates.gap.{name}: null drops it)")
        elif targets.met(name, values[name]):
            continue
        elif values[name] is None:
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


def _failure(log: RunLog, recorded: LedgerRun | None) -> str | None:
    """Return why a run did not pass, or None. Only its ledger knows how an operator judged it afterwards."""
    verdict = judge(log)
    if recorded is not None:
        if recorded.trip:
            return recorded.trip
        if recorded.judged == "failure":
            return "an operator judged it a failure"
        if recorded.judged == "success" and verdict.unjudged:
            return None
    return next(iter(verdict.failures), None)


def _trials(deployment: Deployment, mode: str, home: Path | None, damaged: list[str]) -> list[Trial]:
    """Return every gated run of this deployment in `mode`, with what its ledger adds, if it has one.

    Runs under any namespace count, so that the good ones cannot be picked. Logs that are too damaged to count
    are added to `damaged`, each with its cause.
    """
    folder = Storage.of(home, deployment.settings.name, deployment.backend).folder
    current = fingerprint(deployment).value
    ledgers = Ledgers()
    trials = []
    for file in sorted(folder.parent.glob(f"{deployment.backend}*/logs/run-*-{mode}.mcap")):
        try:
            if read_header(file)["fingerprint"] != current:
                continue
        except InputError as error:
            damaged.append(str(error))
            continue
        log = read_run(file)
        recorded = ledgers.run_of(file, log.header)
        if not why_no_trial(log, recorded):
            trials.append(read_trial(log, recorded))
        elif not log.complete:
            damaged.append(f"{file}: {log.damage}")
    return trials

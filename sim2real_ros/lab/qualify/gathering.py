"""The order in which a gate's evidence is gathered: the checks, the runs, and the checks that rest on the runs."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Callable

from sim2real_ros.control.status import GateStatus
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.gates.review import Review
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.qualify.checks import Command, commands_after_runs, commands_before_runs
from sim2real_ros.lab.qualify.rehearsal import CannotQualify
from sim2real_ros.lab.qualify.runs import Dialogue, RunOptions, Runs
from sim2real_ros.lab.qualify.subject import Subject
from sim2real_ros.nodes.bringup.occupancy import is_on_this_computer
from sim2real_ros.nodes.clients.operator import Operator, Unreachable
from sim2real_ros.safety.authority import Mode

RunCommand = Callable[[Command], None]  # raises CannotQualify if the command fails
_ALL_DONE = "The clearance is powered, and there is no gate after it."


def gather(
    operator: Operator,
    subject: Subject,
    options: RunOptions | None,
    dialogue: Dialogue,
    run_command: RunCommand,
    patience: float | None = None,
) -> bool:
    """Gather what the next gate lacks, and return whether it has all. With no `options`, no run is made or missed.

    A stack with no process on this computer is awaited for `patience` seconds, by default the operator's timeout.
    """
    status = _status_if_up(operator, operator.timeout if patience is None else patience)
    is_checked = False
    if status is None:
        dialogue.say("No stack is up, so only the checks can be made.")
        if not _check_with_no_stack(operator, subject, dialogue, run_command):
            return True
        if options is None:
            dialogue.say(
                "\nEach check that needs no stack has passed, now or before. The gate's runs need one."
            )
            return True
        is_checked = True
        status = _status_if_heard(operator)  # a stack may have come up meanwhile
        if status is None:
            up = shlex.join(
                ["sim2real", "up", str(subject.path), *subject.flags(), "--backend", subject.backend]
            )
            raise CannotQualify(f"\nThe checks have passed. For the runs, start `{up}`, and run this again.")

    subject = subject.in_stack(status)
    deployment = subject.load()
    runs = Runs(operator, subject, deployment, options or RunOptions(), dialogue)
    review = runs.review()
    if review.next_mode is None:
        dialogue.say(_ALL_DONE)
        return True
    if options is not None:
        _check_before_runs(operator, deployment, options, review)

    gate = Mode[review.next_mode.upper()]
    is_untried = not review.history and not is_checked
    policy = deployment.settings.policy
    has_latency = not status["lockstep"] or policy.inference_time > 0 or policy.action.chunk.background
    for command in commands_before_runs(subject, deployment, gate, is_untried, has_latency):
        _run_while_at_rest(operator, command, run_command)
    if options is not None:
        dialogue.say("")
        operator.join()
        runs.make_missing()
    review = runs.review()
    for command in [] if review.missing_runs else commands_after_runs(subject, deployment, review):
        _run_while_at_rest(operator, command, run_command)

    review = runs.review()
    dialogue.say(f"\n{review}")
    if not review.unmet:
        dialogue.say(
            f"To approve: {_approval(subject, review, bool(deployment.settings.gates.approval.keys))}"
        )
    return not review.unmet or options is None


def _status_if_up(operator: Operator, patience: float) -> GateStatus | None:
    """Wait for a stack's status: for `patience` seconds, and for the operator's timeout if one is on this computer."""
    with contextlib.suppress(Unreachable):
        return operator.wait_for(lambda _: True, limit=patience)
    if patience < operator.timeout and is_on_this_computer(operator.graph.namespace):
        with contextlib.suppress(Unreachable):
            return operator.status()
    return None


def _status_if_heard(operator: Operator) -> GateStatus | None:
    """Return the status of a stack that has been heard lately, without waiting."""
    status, age = operator.latest()
    return status if status and age <= operator.timeout else None


def _check_with_no_stack(
    operator: Operator, subject: Subject, dialogue: Dialogue, run_command: RunCommand
) -> bool:
    """Make the checks of the gate that the ledger has next. Return whether there is such a gate."""
    deployment = subject.load()
    clearance = subject.stored_clearance(deployment)
    if clearance == Mode.POWERED:
        dialogue.say(_ALL_DONE)
        return False
    is_untried = clearance == Mode.SHADOW
    for command in commands_before_runs(
        subject, deployment, Mode(clearance + 1), is_untried, has_latency=True
    ):
        if _status_if_heard(operator) is None:
            run_command(command)
        else:  # a stack has come up meanwhile
            _run_while_at_rest(operator, command, run_command)
    return True


def _check_before_runs(
    operator: Operator, deployment: Deployment, options: RunOptions, review: Review
) -> None:
    """Refuse now what would otherwise be refused after minutes of checks."""
    settings = deployment.settings
    options.check_goals(deployment, review)
    needs_key = settings.gates.approval.keys and review.missing_runs and review.clearance != Mode.SHADOW.label
    if needs_key and not (options.key and options.operator):
        raise InputError("Runs with motors need a signed start. Pass --operator and --key.")
    status = operator.wait_until_ready()
    if status["latch"]:
        raise CannotQualify(f"A stop is latched, and needs `sim2real reset`: {status['latch']}")


def _run_while_at_rest(operator: Operator, command: Command, run_command: RunCommand) -> None:
    """Run a check, unless a robot depends on this computer. A check takes every core, and would make its loop late."""
    status = operator.status()
    is_working = status["phase"] != "idle" or status["supervisor"].get("activity", "off") != "off"
    if is_working:
        raise CannotQualify(
            f"`sim2real {command[0]}` is needed, and would slow this computer while the robot runs or stands. "
            "Use `sim2real stop --lie-down`, and run this again."
        )
    run_command(command)


def _approval(subject: Subject, review: Review, needs_key: bool) -> str:
    words = ["sim2real", "approve", str(review.next_mode), "--evidence", review.evidence]
    if subject.name != MAIN:
        words += ["--use", subject.name]
    if subject.namespace:
        words += ["--namespace", subject.namespace]
    return shlex.join(words) + " --operator <your name>" + (" --key <your key>" if needs_key else "")

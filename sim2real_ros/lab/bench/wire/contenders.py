"""Start the stack or a baseline against the player, and take its turns.

Each is started anew for its turns and then ended, so that it has the computer to itself. To suspend the
stack would be quicker, but Fast DDS then sometimes never delivers to one of its processes again.
"""

from __future__ import annotations

import contextlib
import dataclasses
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from sim2real_ros.control.status import GateStatus
from sim2real_ros.lab.bench.figure import Spoiled
from sim2real_ros.lab.bench.variants import PATIENCE
from sim2real_ros.lab.bench.wire.attribution import first_safe_command, logged_answers, marked_answers
from sim2real_ros.lab.bench.wire.baselines import topic_prefix
from sim2real_ros.lab.bench.wire.player import clock
from sim2real_ros.lab.bench.wire.stage import RATES, Stage
from sim2real_ros.lab.bench.wire.tally import Turn
from sim2real_ros.lab.bench.wire.tapes import Breach
from sim2real_ros.lab.bench.wire.variant import MODE, Wired
from sim2real_ros.lab.drill.rehearsal import prepare
from sim2real_ros.nodes.bringup.sandbox import Sandbox, private_domain, private_stack, sandbox
from sim2real_ros.nodes.process import names
from sim2real_ros.record.reader import RunLog, read_run
from sim2real_ros.safety.faults import MILD

STACK_PREFIX = ""  # the driver has a robot's own topics
_RETRY_PERIOD = 0.05  # s
_NO_OTHER_INTERFACE = {"CYCLONEDDS_URI": ""}  # with which Unitree's setup script points ROS at the robot


class RunningBaseline:
    """A script or the floor."""

    def __init__(self, stage: Stage, name: str, pid: int, notice_crashes: Callable[[], object]) -> None:
        self._stage = stage
        self._prefix = topic_prefix(name)
        self._name = name
        self._pid = pid
        self._notice_crashes = notice_crashes

    @classmethod
    @contextlib.contextmanager
    def open(
        cls, stage: Stage, wired: Wired, name: str, environment: Mapping[str, str]
    ) -> Iterator[RunningBaseline]:
        """Start the baseline `name`, with `environment` added to its own."""
        with (
            tempfile.TemporaryDirectory() as home,
            private_domain() as domain,
            private_stack(dataclasses.replace(wired, home=Path(home)), domain) as (stack, notice_crashes),
        ):
            prepare(stack)
            stack.commands[name] = [name if word == "policy" else word for word in stack.commands["policy"]]
            stack.start(name, {**environment, **wired.environment, **_NO_OTHER_INTERFACE})
            yield cls(stage, name, stack.children[name].pid, notice_crashes)

    def turn(self, rate: float, seconds: float) -> Turn:
        """Time `seconds` of the robot in motion."""
        stage = self._stage

        def silence() -> str:
            answers = marked_answers(stage.rest(self._prefix, rate), stage.motors)
            return "" if answers else f"The {self._name} does not answer."

        stage.rest(self._prefix, rate)
        _wait_out(silence, self._notice_crashes)
        try:
            window = stage.move(self._prefix, rate, seconds, {self._name: self._pid})
        finally:  # a crash's own output says more than its consequences
            self._notice_crashes()
        trace = stage.rest(self._prefix, rate)
        return Turn(window, trace.sent, marked_answers(trace, stage.motors))


class RunningStack:
    """Every process that `up` starts on hardware, and an operator who starts, stops and resets its runs."""

    def __init__(self, stage: Stage, box: Sandbox) -> None:
        self.children = box.stack.children
        self._stage = stage
        self._operator = box.operator

    @classmethod
    @contextlib.contextmanager
    def open(cls, stage: Stage, wired: Wired, goal: Sequence[float] | None) -> Iterator[RunningStack]:
        """Start the stack on a scratch ledger, and yield it once it is ready."""
        with (
            tempfile.TemporaryDirectory() as home,
            sandbox(dataclasses.replace(wired, home=Path(home)), start=False) as box,
        ):
            prepare(box.stack)
            stage.rest(STACK_PREFIX, RATES[0])
            box.stack.start(environment=wired.environment)
            box.operator.wait_until_ready()
            box.operator.goal = goal
            box.operator.join()
            yield cls(stage, box)

    def turn(self, rate: float, seconds: float) -> Turn:
        """Time `seconds` of a run on the robot in motion."""
        stage = self._stage
        run = self._start_run(rate)
        pids = {role: child.pid for role, child in self.children.items()}
        try:
            window = stage.move(STACK_PREFIX, rate, seconds, pids)
        finally:  # a crash's own output says more than its consequences
            self._operator.watchdog()
        self._operator.call(names.STOP)
        trace = stage.rest(STACK_PREFIX, rate)
        log = self._log_of(run)
        self._require_armed(log, until=window.end)
        return Turn(window, trace.sent, logged_answers(trace, stage.moving[rate], log, stage.motors))

    def trip(self, breach: Breach, lead_time: float) -> float:
        """Play `breach` after `lead_time` of a new run. Return the time from its first state to the safe command."""
        stage = self._stage
        rate = RATES[0]
        healthy_states = round(lead_time * rate)
        run = self._start_run(rate)
        stage.break_limit(STACK_PREFIX, rate, breach, healthy_states)
        try:
            self._operator.wait_for(_is_stopping, "the trip", PATIENCE)
        finally:  # an overcurrent that lasted would use up the motor's I²t budget
            trace = stage.rest(STACK_PREFIX, rate)
        was_played = len(trace.sent) > healthy_states
        broken_at = trace.sent[healthy_states] if was_played else clock()
        log = self._log_of(run)
        trace = trace.followed_by(stage.rest(STACK_PREFIX, rate))

        self._require_armed(log, until=broken_at)
        if not any(event["fault"] == breach.fault.label for event in log.events_of("fault")):
            raise Spoiled(f"The run ended, but not for the {breach.fault.label}. {self._why_it_ended(log)}")
        only_damps = not stage.deployment.limits.safe_kp.any()
        return first_safe_command(trace.since(broken_at), log, stage.motors, only_damps) - broken_at

    def _start_run(self, rate: float) -> int:
        """Start a run on the robot at rest, and return its number."""
        operator = self._operator

        def refusal() -> str:
            status, _ = operator.latest()
            if status["latch"] or status["supervisor"].get("latched"):
                operator.call(names.RESET)
            reply = operator.start(MODE.label, support_confirmed=True)
            return "" if reply.ok else reply.text

        self._stage.rest(STACK_PREFIX, rate)
        _wait_out(refusal, operator.watchdog)
        status, _ = operator.latest()
        if status["phase"] != "run":  # the reply has overtaken the status
            status = operator.wait_for(lambda status: status["phase"] != "prepare", "the run", PATIENCE)
        return status["run"]

    def _log_of(self, run: int) -> RunLog:
        """Wait for the end of a run, and return its log."""
        status = self._operator.wait_for(
            lambda status: status["last_result"]["run"] == run, f"run {run} to stop", PATIENCE
        )
        log = read_run(Path(status["folder"]) / str(status["last_result"]["log"]))
        if log.losses or log.damage:
            raise Spoiled(f"The log is not whole: {log.damage or log.losses}")
        return log

    def _require_armed(self, log: RunLog, until: float) -> None:
        """Raise Spoiled unless the policy had the robot up to the time `until`."""
        activities = [event["text"] for event in log.events_of("activity") if event["time"] < until]
        if activities != ["armed"]:
            raise Spoiled(f"The run on the played states ended early. {self._why_it_ended(log)}")

    def _why_it_ended(self, log: RunLog) -> str:
        status, _ = self._operator.latest()
        causes = [event["text"] for event in log.events_of("fault") if event["response"] not in MILD]
        causes += status["last_result"]["failures"] or []
        return causes[0] if causes else "I cannot tell why."


def _is_stopping(status: GateStatus) -> bool:
    return status["phase"] != "run" or bool(status["supervisor"].get("latched"))


def _wait_out(problem: Callable[[], str], notice_crashes: Callable[[], object]) -> None:
    """Call `problem` until it returns ''. Raise Spoiled with its last answer if that takes too long."""
    deadline = clock() + PATIENCE
    while cause := problem():
        notice_crashes()
        if clock() > deadline:
            raise Spoiled(cause)
        time.sleep(_RETRY_PERIOD)

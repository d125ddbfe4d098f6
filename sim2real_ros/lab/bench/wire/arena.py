"""The stack, the baselines and the player on private domains, and what it takes to give each a turn."""

from __future__ import annotations

import contextlib
import random
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from sim2real_ros.drivers.unitree_motors import plan_motors
from sim2real_ros.lab.bench.figure import Spoiled
from sim2real_ros.lab.bench.usage import cpu_time, resident_memory
from sim2real_ros.lab.bench.variants import PATIENCE
from sim2real_ros.lab.bench.wire.attribution import (
    Motors,
    first_safe_command,
    logged_answers,
    marked_answers,
)
from sim2real_ros.lab.bench.wire.baselines import topic_prefix
from sim2real_ros.lab.bench.wire.player import Order, Player, Trace, clock, open_player
from sim2real_ros.lab.bench.wire.tally import Turn
from sim2real_ros.lab.bench.wire.tapes import Breach, Motion, encode
from sim2real_ros.lab.bench.wire.variant import DOMAIN_VARIABLE, MODE, Wired
from sim2real_ros.lab.drill.rehearsal import prepare
from sim2real_ros.nodes.bringup.sandbox import Sandbox, sandbox
from sim2real_ros.nodes.process import names
from sim2real_ros.record.reader import RunLog, read_run

STACK = "stack"
RATES = (500.0, 1000.0)  # Hz
WARM_UP = 0.3  # s of a turn that are not timed, besides the stack's blend
_LAST_ANSWER = 0.1  # s for which a turn goes on after its timed part
_RETRY_PERIOD = 0.05  # s
_CYCLES_BEFORE_BREACH = 3


class Arena:
    """Gives one contender at a time the player's states. The others are suspended meanwhile."""

    def __init__(self, box: Sandbox, player: Player, baselines: Sequence[str], motion: Motion) -> None:
        deployment = box.stack.deployment
        driver = deployment.settings.robot.driver
        assert driver is not None
        self.deployment = deployment
        self.children = box.stack.children
        self._operator = box.operator
        self._player = player
        self._roles = {STACK: [role for role in self.children if role not in baselines]}
        self._roles |= {name: [name] for name in baselines}
        self._motors = Motors(driver.type, plan_motors(deployment).slots)
        self._still = motion.at_rest()
        self._rest = encode(self._still, deployment)
        self._moving = {rate: encode(motion.resampled(1 / rate), deployment) for rate in RATES}
        self._random = random.Random(0)

    @classmethod
    @contextlib.contextmanager
    def open(
        cls,
        wired: Wired,
        goal: Sequence[float] | None,
        motion: Motion,
        baselines: Mapping[str, Mapping[str, str]],
    ) -> Iterator[Arena]:
        """Start the processes, and yield the arena once they answer. `baselines` has each one's environment."""
        # Unitree's setup script points ROS at the robot's interface with the first.
        private = {"CYCLONEDDS_URI": "", DOMAIN_VARIABLE: str(wired.robot_domain)}
        driver = wired.load().settings.robot.driver
        assert driver is not None
        prefixes = [_prefix(name) for name in (STACK, *baselines)]
        with (
            tempfile.TemporaryDirectory() as home,
            open_player(driver.type, wired.robot_domain, prefixes) as player,
            sandbox(Wired(**{**vars(wired), "home": Path(home)}), start=False) as box,
        ):
            stack = box.stack
            prepare(stack)
            stack.start(environment=private)
            for name, environment in baselines.items():
                stack.commands[name] = [
                    name if word == "policy" else word for word in stack.commands["policy"]
                ]
                stack.start(name, {**environment, **private})
            arena = cls(box, player, list(baselines), motion)
            for name in baselines:
                arena._await_answer(name, RATES[0])
            arena._play_rest(STACK, RATES[0])
            box.operator.wait_until_ready()
            box.operator.goal = goal
            box.operator.join()
            yield arena

    def turn(self, contender: str, rate: float, seconds: float) -> Turn:
        """Play the simulated run to one contender, and time `seconds` of it."""
        warm_up = WARM_UP
        run = 0
        self._suspend_all_but(contender)
        if contender == STACK:
            run = self._start_run(rate)
            warm_up += self.deployment.settings.safety.blend_time
        else:
            self._await_answer(contender, rate)
        states = self._moving[rate]
        pids = {role: self.children[role].pid for role in self._roles[contender]}

        self._player.play(Order(_prefix(contender), rate, self._rest, states))
        time.sleep(warm_up)
        used_before = {role: cpu_time(pid) for role, pid in pids.items()}
        start = clock()
        time.sleep(seconds)
        cpu = {role: cpu_time(pid) - used_before[role] for role, pid in pids.items()}
        end = clock()
        time.sleep(_LAST_ANSWER)
        self._operator.watchdog()
        memory = {role: resident_memory(pid) for role, pid in pids.items()}

        if contender == STACK:
            self._operator.call(names.STOP)
        trace = self._play_rest(contender, rate)
        if contender == STACK:
            answers = logged_answers(trace, states, self._healthy_log(run, end), self._motors)
        else:
            answers = marked_answers(trace, self._motors)
        return Turn(start, end, trace.sent, answers, cpu, memory)

    def trip(self, breach: Breach) -> float:
        """Return the time from the first state that shows `breach` to the safe command, in s.

        It comes in a new run, at a random moment of the policy's period.
        """
        rate = RATES[0]
        limits = self.deployment.limits
        lead_time = (_CYCLES_BEFORE_BREACH + self._random.random()) * limits.policy_period
        healthy = self._rest.take(range(round(lead_time * rate)), axis=0, mode="wrap")
        broken = encode(breach.shown_in(self._still), self.deployment)
        self._suspend_all_but(STACK)
        run = self._start_run(rate)
        self._player.play(Order(_prefix(STACK), rate, broken, healthy))
        self._operator.wait_for(lambda status: status["phase"] in ("close", "idle"), "the trip", PATIENCE)
        trace = self._play_rest(STACK, rate)
        log = self._log_of(run)

        stops = [event for event in log.events_of("fault") if event["response"].endswith("stop")]
        is_in_time = len(trace.sent) > len(healthy) and all(
            e["time"] > trace.sent[len(healthy)] for e in stops
        )
        if not is_in_time or breach.fault.label not in [event["fault"] for event in stops]:
            cause = stops[0]["text"] if stops else "Its log has no fault."
            raise Spoiled(f"A run did not stop for the {breach.fault.label} that was played. {cause}")
        broken_at = trace.sent[len(healthy)]
        only_damps = not limits.safe_kp.any()
        return first_safe_command(trace.since(broken_at), log, self._motors, only_damps) - broken_at

    def _suspend_all_but(self, contender: str) -> None:
        for name, roles in self._roles.items():
            for role in roles:
                self.children[role].send_signal(signal.SIGCONT if name == contender else signal.SIGSTOP)

    def _play_rest(self, contender: str, rate: float) -> Trace:
        return self._player.play(Order(_prefix(contender), rate, self._rest))

    def _await_answer(self, baseline: str, rate: float) -> None:
        def problem() -> str:
            answers = marked_answers(self._play_rest(baseline, rate), self._motors)
            return "" if answers else f"The {baseline} does not answer."

        self._play_rest(baseline, rate)
        self._retry(problem)

    def _start_run(self, rate: float) -> int:
        """Start a run on a robot at rest, and return its number."""
        operator = self._operator

        def problem() -> str:
            status = operator.latest()[0]
            if status["latch"] or status["supervisor"].get("latched"):
                operator.call(names.RESET)
            reply = operator.start(MODE.label, support_confirmed=True)
            return "" if reply.ok else reply.text

        self._play_rest(STACK, rate)
        self._retry(problem)
        return operator.wait_for(lambda status: status["phase"] != "prepare", "the run", PATIENCE)["run"]

    def _retry(self, problem: Callable[[], str]) -> None:
        """Call `problem` until it returns ''. Raise Spoiled with its last answer if that takes too long."""
        deadline = clock() + 2 * PATIENCE
        while cause := problem():
            self._operator.watchdog()
            if clock() > deadline:
                raise Spoiled(cause)
            time.sleep(_RETRY_PERIOD)

    def _log_of(self, run: int) -> RunLog:
        verdict = self._operator.wait_for_verdict(run)
        if verdict["log"] is None:
            raise Spoiled(verdict["failures"][0])
        log = read_run(Path(verdict["log"]))
        if log.losses or log.damage:
            raise Spoiled(f"The log is not whole: {log.damage or log.losses}")
        return log

    def _healthy_log(self, run: int, until: float) -> RunLog:
        """Return a run's log. Raise Spoiled unless the policy had the robot up to the time `until`."""
        log = self._log_of(run)
        early = [event for event in log.events if event["time"] < until]
        if any(event["kind"] == "activity" and event["text"] != "armed" for event in early):
            causes = [event["text"] for event in early if event.get("response", "").endswith("stop")]
            causes += self._operator.latest()[0]["last_result"]["failures"] or []
            raise Spoiled(f"The run on the played states ended early. {' '.join(causes[:1])}")
        return log


def _prefix(contender: str) -> str:
    return "" if contender == STACK else topic_prefix(contender)

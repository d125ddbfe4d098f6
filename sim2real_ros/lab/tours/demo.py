"""The demo: a drill, the three gates and an e-stop, on the bundled arm and real ROS nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.deployment.gate_settings import GateSettings
from sim2real_ros.examples import ARM
from sim2real_ros.gates.keeper import Reply
from sim2real_ros.lab.tours.climbing import (
    ARM_GOALS,
    Narrator,
    PassedRun,
    TourFailed,
    ask_approval,
    climb_gates,
    log_of,
)
from sim2real_ros.lab.tours.demo_drill import (
    IN_PROCESS,
    ON_THE_GRAPH,
    SHORT_DRILL,
    play_short_drill,
    play_whole_drill,
    require_passes,
    start_kill_drill,
)
from sim2real_ros.lab.tours.demo_page import GateRecord, write_demo_page, write_report
from sim2real_ros.lab.tours.workspace import write_arm_with_short_gates
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox
from sim2real_ros.nodes.clients.operator import Operator
from sim2real_ros.nodes.process import names
from sim2real_ros.record.reader import read_run
from sim2real_ros.safety.saturation import Limit

OPERATOR = "demo"
SECONDS = 2.1  # of each run, which is just over the gates' least
SHORT_RUNS = 2  # at each gate
_ESTOP_AFTER = 0.3  # s into the last run

_OPENING = "A simulated arm and its policy go through three gates: shadow, tethered and powered."
_CAVEAT = (
    f"This is the short demo. Each gate takes {SHORT_RUNS} runs, in place of the default {GateSettings.runs}.\n"
    "Of the faults on the ROS graph it plays only the kills, and the gates do not wait for them.\n"
    "`sim2real demo --full` leaves nothing out."
)
_DRILL = "Drill: playing faults against the deployment, down to killing each process."
_GATES = {
    "shadow": "Shadow: the policy runs, and no command reaches the motors. First, an approval with no evidence:",
    "tethered": "Tethered: motors on, in a reduced envelope, with the support confirmed and the task met in each run.",
    "powered": "Powered: the full envelope and a live e-stop heartbeat, for the goals that were shown.",
}


@dataclass(frozen=True)
class DemoFiles:
    """Where the demo left its results."""

    ledger: Path
    logs: Path
    page: Path


def run_demo(folder: Path, full: bool, say: Callable[[str], None]) -> DemoFiles:
    """Run the demo in the empty `folder`, and `say` each step. Raises `TourFailed` if a step goes wrong.

    A `full` demo uses the bundled deployment as it is, with the whole drill and the default number of runs.
    """
    bringup = demo_bringup(folder, full)
    goals = demo_goals(bringup)
    say(_OPENING)
    if full:
        say(f"\n{_DRILL}")
        drills = play_whole_drill(bringup, say)
        gates = _pass_gates(bringup, goals, say)
    else:
        say(f"{_CAVEAT}\n\n{_DRILL}")
        with start_kill_drill(bringup) as kills:
            drills = {IN_PROCESS: play_short_drill(bringup, say)}
            say(f"  {ON_THE_GRAPH}: running in the background, with its result at the end")
            gates = _pass_gates(bringup, goals, say)
            say(
                "\nThe background drill kills each of the five processes of a second stack, in the middle of a run:"
            )
            drills[ON_THE_GRAPH] = require_passes(ON_THE_GRAPH, kills.results(), say)
    page = folder / "index.html"
    write_demo_page(page, gates, drills, caveat="" if full else _CAVEAT)
    return DemoFiles(gates.ledger, gates.logs, page)


def demo_bringup(folder: Path, full: bool) -> Bringup:
    """Return the demo's stack: the bundled arm if `full`, or else a copy in `folder` with shorter gates."""
    if full:
        return Bringup(ARM, home=folder, lockstep=True)
    copy = folder / "deployment.yaml"
    write_arm_with_short_gates(copy, SHORT_RUNS, [SHORT_DRILL])
    return Bringup(copy, home=folder, lockstep=True)


def demo_goals(bringup: Bringup) -> Sequence[Sequence[float]]:
    """Return one goal for each run that a gate needs."""
    runs = bringup.load().settings.gates.runs
    return ARM_GOALS[-runs:]  # a limit acts on the way to the last goal


def _pass_gates(bringup: Bringup, goals: Sequence[Sequence[float]], say: Callable[[str], None]) -> GateRecord:
    """Start the stack, climb the gates with one run for each goal, show the e-stop, and write the reports."""
    say("\nStarting five processes: policy, supervisor, gate manager, logger and a MuJoCo arm.")
    with sandbox(bringup) as box:
        guide = _Guide(box.operator, say)
        runs = climb_gates(box.operator, OPERATOR, goals, SECONDS, guide)
        stopped_log = guide.show_estop()
        storage = Path(box.operator.status()["folder"])
    reports = [
        write_report(runs["shadow"][-1].log, "the policy asks for motion, and the arm stays still."),
        write_report(runs["tethered"][-1].log, "the supervisor limits what the policy asks for."),
        write_report(runs["powered"][-1].log, "the tool reaches its goal in the full envelope."),
        write_report(stopped_log, "the e-stop ends the run, which fails as it should."),
    ]
    return GateRecord(guide.steps, reports, storage / "ledger.jsonl", storage / "logs")


class _Guide(Narrator):
    """Says each step, keeps it for the page, and adds the steps that must be refused."""

    def __init__(self, operator: Operator, say: Callable[[str], None]) -> None:
        self.steps: list[tuple[str, str]] = []
        self._operator = operator
        self._say = say
        self._gate = ""

    def gate_begins(self, mode: str) -> None:
        self._gate = mode
        self._say(f"\n{_GATES[mode]}")
        if mode == "shadow":
            self._expect_refusal(ask_approval(self._operator, OPERATOR, "tethered"))

    def run_passed(self, run: PassedRun) -> None:
        self._step(f"run {run.number} passed, reaching for {run.goal}")

    def gate_passed(self, mode: str, runs: Sequence[PassedRun]) -> None:
        if mode == "tethered":
            self._step(_largest_saturation(runs[-1].log))

    def approved(self, reply: Reply) -> None:
        self._step(reply.text)

    def show_estop(self) -> Path:
        """Press the e-stop during a run, try to start on the latch, and reset. Return that run's log."""
        operator = self._operator
        self._gate = "e-stop"
        self._say("\nAll three gates are passed. One more run, and an e-stop in the middle of it:")
        self._expect_success(operator.start())
        started = operator.status()
        operator.wait_for(lambda status: status["time"] - started["time"] > _ESTOP_AFTER)
        self._expect_success(operator.call(names.ESTOP))
        stopped = operator.wait_for_verdict(started["run"])
        self._expect_refusal(operator.start(support_confirmed=True))
        operator.wait_for(lambda status: not status["supervisor"]["faults"])
        self._expect_success(operator.call(names.RESET))
        status = operator.status()
        self._step(f"The clearance is now {status['clearance']}: {status['reason']}.")
        return log_of(stopped)

    def _expect_success(self, reply: Reply) -> None:
        self._step(reply.text)
        if not reply.ok:
            raise TourFailed("that should have been accepted.")

    def _expect_refusal(self, reply: Reply) -> None:
        self._step(reply.text)
        if reply.ok:
            raise TourFailed("that should have been refused.")

    def _step(self, text: str) -> None:
        self.steps.append((self._gate, text.replace("\n- ", " ")))
        self._say("  " + text.replace("\n", "\n    "))


def _largest_saturation(path: Path) -> str:
    """Describe the step after the blend at which a limit cut a position the most."""
    log = read_run(path)
    times = log.supervisor.column("time")
    steps = log.supervisor.rows(times > times[0] + log.header["blend_time"])
    requested = steps["requested.position"]
    applied = steps["applied.position"]
    cut = abs(requested - applied)
    cut[steps["limits"] == 0] = 0.0
    row, joint = divmod(int(cut.argmax()), cut.shape[1])
    if not cut[row, joint]:
        raise TourFailed("no limit acted in the last tethered run.")
    flags = int(steps["limits"][row, joint])
    limits = " and ".join(str(limit.name).lower() for limit in Limit if flags & limit)
    return (
        f"Saturated: {log.header['joints'][joint]} was asked for {requested[row, joint]:.3f} rad, "
        f"and got {applied[row, joint]:.3f} ({limits} limit)."
    )

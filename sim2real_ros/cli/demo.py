"""Take the bundled arm through all three gates, over real ROS services, on a private graph."""

from __future__ import annotations

import argparse
import tempfile
import time
from pathlib import Path

from sim2real_ros.examples import ARM
from sim2real_ros.gates.keeper import Reply
from sim2real_ros.gates.verdict import judge
from sim2real_ros.lab.drill.catalogue import drill_goal, in_process, keep, on_the_graph
from sim2real_ros.lab.reports.run_report import write_run_report
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox
from sim2real_ros.nodes.clients.operator import Operator
from sim2real_ros.nodes.process import names
from sim2real_ros.record.reader import read_run
from sim2real_ros.safety.saturation import Limit

GOALS = ((0.4, 0.25, 0.4), (0.5, -0.2, 0.3), (0.32, -0.28, 0.45), (0.52, 0.1, 0.2), (0.35, 0.28, 0.18))
OPERATOR = "demo"
SECONDS = 2.1


class _Surprise(Exception):
    """The product did something that the demo should never show."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("runs"), metavar="DIR", help="default: ./runs"
    )


def run(args: argparse.Namespace) -> int:
    began = time.monotonic()
    args.output.mkdir(parents=True, exist_ok=True)
    home = Path(tempfile.mkdtemp(prefix=time.strftime("demo-%Y%m%d-%H%M%S-"), dir=args.output)).resolve()
    bringup = Bringup(ARM, home=home, lockstep=True)
    try:
        _drill(bringup)
        _say("\nStarting five processes: policy, supervisor, gate manager, logger and a MuJoCo arm.")
        with sandbox(bringup) as box:
            reports = [_report(log) for log in _gates(box.operator)]
            folder = Path(box.operator.status()["folder"])
    except _Surprise as surprise:
        _say(f"The demo failed: {surprise}")
        return 1
    _say(f"\nDone in {time.monotonic() - began:.0f} s, in simulation only.")
    _say(f"Ledger:  {folder / 'ledger.jsonl'}\nLogs:    {folder / 'logs'}")
    _say("Reports: " + "\n         ".join(map(str, reports)))
    return 0


def _say(text: str) -> None:
    print(text, flush=True)


def _expect(ok: bool, reply: Reply) -> None:
    _say("  " + reply.text.replace("\n", "\n    "))
    if reply.ok != ok:
        raise _Surprise("that should have been " + ("accepted." if ok else "refused."))


def _drill(bringup: Bringup) -> None:
    _say("Drill: playing faults against the deployment, down to killing each process.")
    deployment = bringup.load()
    goal = drill_goal(deployment, None)
    results = []
    for part, drills in (
        ("in process", in_process(deployment, goal)),
        ("on the graph", on_the_graph(bringup, goal)),
    ):
        found = [result for result in drills if result.status != "n/a"]
        _say(f"  {part}: {sum(result.status == 'pass' for result in found)} of {len(found)} passed")
        results += found
    keep(deployment, bringup.home, results)
    for result in results:
        if result.status == "FAIL":
            raise _Surprise(f"{result.name}: expected {result.expected}, and got {result.actual}")


def _gates(operator: Operator) -> list[Path]:
    """Returns the logs worth a look."""
    operator.heartbeat = True
    _say("\nShadow: the policy runs, and no command reaches the motors. First, an approval with no evidence:")
    _expect(False, operator.approve("tethered", OPERATOR, operator.review()["evidence"]))
    shadow = _runs(operator)
    _expect(True, operator.approve("tethered", OPERATOR, operator.review()["evidence"]))

    _say("\nTethered: motors on, in a reduced envelope, with the support confirmed for each run.")
    tethered = _runs(operator)
    _show_saturation(tethered)
    _expect(True, operator.approve("powered", OPERATOR, operator.review()["evidence"]))

    _say("\nPowered: the full envelope, a live e-stop heartbeat, and the task must be met.")
    powered = _runs(operator)
    _say("\nAll three gates are passed. One more run, and an e-stop in the middle of it:")
    _expect(True, operator.start())
    started = operator.status()
    operator.wait_for(lambda status: status["time"] - started["time"] > 0.3)
    _expect(True, operator.call(names.ESTOP))
    stopped = operator.wait_for_verdict(started["run"])
    _expect(False, operator.start(support_confirmed=True))
    operator.wait_for(lambda status: not status["supervisor"]["faults"])
    _expect(True, operator.call(names.RESET))
    status = operator.status()
    _say(f"  The clearance is now {status['clearance']}: {status['reason']}.")
    return [shadow, tethered, powered, Path(stopped["log"])]


def _runs(operator: Operator) -> Path:
    for operator.goal in GOALS:
        reply = operator.start(seconds=SECONDS, support_confirmed=True, operator=OPERATOR)
        if not reply.ok:
            raise _Surprise(reply.text)
        result = operator.wait_for_verdict(operator.status()["run"])
        if not result["passed"]:
            raise _Surprise(f"run {result['run']} failed on {'; '.join(result['failures'])}")
        _say(f"  run {result['run']} passed, reaching for {operator.goal}")
    return Path(result["log"])


def _show_saturation(path: Path) -> None:
    log = read_run(path)
    steps = log.supervisor.rows(
        log.supervisor.column("time") > log.supervisor.column("time")[0] + log.header["blend_time"]
    )
    cut = abs(steps["requested.position"] - steps["applied.position"]) * (steps["limits"] != 0)
    row, joint = divmod(int(cut.argmax()), cut.shape[1])
    if not cut[row, joint]:
        raise _Surprise("no limit acted in the last tethered run.")
    limits = " and ".join(
        str(limit.name).lower() for limit in Limit if int(steps["limits"][row, joint]) & limit
    )
    asked = steps["requested.position"][row, joint]
    got = steps["applied.position"][row, joint]
    _say(
        f"  Saturated: {log.header['joints'][joint]} was asked for {asked:.3f} rad, and got {got:.3f} ({limits} limit)."
    )


def _report(path: Path) -> Path:
    log = read_run(path)
    write_run_report(log, judge(log), path.with_suffix(".html"))
    return path.with_suffix(".html")

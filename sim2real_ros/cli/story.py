"""Close a reality gap from end to end, with a perturbed arm that stands in for hardware.

Measure, attribute, identify, randomize, train, pass the gates, measure again. Each tool runs as the command
that is printed, and sees only logs. Exits 1 unless the model's error falls by 80% and the task's by half.
"""

from __future__ import annotations

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.cli.flags.values import whole_number
from sim2real_ros.cli.terminal.output import progress
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.inputs.errors import require
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.lab.tours.stand_in import StandIn
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox
from sim2real_ros.sim.goals import drawn_goal
from sim2real_ros.sim.rollout import rollout

MODEL_DROP = 0.8
TASK_DROP = 0.5
GOALS = 20
SECONDS = 3.0
OPERATOR = "story"


class _Setback(Exception):
    """A step failed, so the story cannot go on."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("runs"), metavar="DIR", help="default: ./runs"
    )
    parser.add_argument("--seed", type=whole_number, default=0, help="another hidden robot (default: 0)")


def run(args: argparse.Namespace) -> int:
    for module, extra in (("rclpy", "ros"), ("sklearn", "train"), ("onnx", "train")):
        require(module, extra)  # now, not ten minutes in
    began = time.monotonic()
    args.output.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("story-%Y%m%d-%H%M%S-"), dir=args.output)).resolve()
    robot = StandIn(folder / "robot", args.seed)
    try:
        errors = _Story(folder, robot).tell()
    except _Setback as setback:
        print(f"The story ends early: {setback}\nIts files are in {folder}")
        return 1
    print(f"\nDone in {(time.monotonic() - began) / 60:.1f} minutes, in simulation only.")
    met = True
    for name, unit, target in (("model", "mrad", MODEL_DROP), ("task", "mm", TASK_DROP)):
        before, after = errors[name]
        met &= after <= (1 - target) * before
        print(
            f"The {name}'s error went from {1e3 * before:.3g} to {1e3 * after:.3g} {unit}: "
            f"{1 - after / before:.0%} less, against a target of {target:.0%}."
        )
    write_whole(
        folder / "story.json", json.dumps({"version": 1, "seed": args.seed, "passed": met, **errors}) + "\n"
    )
    print(f"Files and pages: {folder}\nWhat was hidden: {robot.reveal()}")
    return 0 if met else 1


class _Story:
    def __init__(self, folder: Path, robot: StandIn) -> None:
        self._folder = folder
        self._robot = robot
        random = np.random.default_rng(0)
        self._goals = [
            np.asarray(drawn_goal(load_deployment(ARM), random)).round(3).tolist() for _ in range(GOALS)
        ]

    def tell(self) -> dict[str, tuple[float, float]]:
        _heading("Measure the task, one motion to fit and another to validate on")
        before = self._task_error(ARM, "base")
        self._excite("fit")
        self._excite("validation", "--seed 1 --seconds 5 --parts poses,multisine")

        _heading("Attribute")
        gap = self._tool("gap fit.mcap --deployment fit/deployment.yaml --html gap.html", may_fail=True)
        for cause in gap["causes"][:4]:
            print(f"  {cause['share']:.0%} of the gap: {cause['mechanism']}, {cause['joint']}")

        _heading("Identify")
        fit = "identify fit.mcap --validate validation.mcap --deployment fit/deployment.yaml"
        model = self._tool(f"{fit} -o twin.yaml --html twin.html")["validation"]
        print(
            f"  On the other motion: {1e3 * model['stock_rmse']:.3g} mrad, now {1e3 * model['twin_rmse']:.3g}."
        )

        _heading("Randomize")
        ranges = self._tool(
            "randomize example:arm --calibration twin.yaml --payload 1 --home home -o ranges.yaml"
        )
        measured = sum(span.get("source") == "measured" for span in ranges["ranges"].values())
        print(f"  {len(ranges['ranges'])} ranges, of which {measured} are measured.")

        _heading("Train")
        scores = self._tool("train adapter example:arm --ranges ranges.yaml --home home -o trained")
        print(
            f"  Held-out robots that pass: {scores['before']['success']:.0%}, now {scores['after']['success']:.0%}."
        )
        trained = "trained/deployment.yaml --home home"
        self._tool(f"check {trained}")
        axes = "--axis observation_delay --axis payload_swap --axis joint_friction --seconds 5"
        found = self._tool(f"stress {trained} --ranges ranges.yaml {axes} --html stress.html")
        print(
            "  It survives "
            + ", ".join(f"{name} {a['survived']:g} {a['unit']}".strip() for name, a in found["axes"].items())
        )

        _heading("Pass the gates")
        self._tool(f"drill {trained}")
        with self._robot.running(self._folder / "trained/deployment.yaml", "trained") as file:
            self._gates(Bringup(file, home=self._folder / "home", lockstep=True))

        _heading("Measure again")
        after = self._task_error(self._folder / "trained/deployment.yaml", "trained")
        return {"model": (model["stock_rmse"], model["twin_rmse"]), "task": (before, after)}

    def _tool(self, line: str, may_fail: bool = False) -> Any:
        print(f"  $ sim2real {line}", flush=True)
        command = [sys.executable, "-m", "sim2real_ros", *shlex.split(line), "--json"]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, check=False)
        name = line.partition(" ")[0]
        write_whole(self._folder / f"{name}.json", done.stdout)
        if done.returncode not in (0, int(may_fail)) or not done.stdout:
            raise _Setback(f"{name} failed; see {name}.json. {done.stderr[-1000:]}")
        return json.loads(done.stdout)

    def _excite(self, name: str, flags: str = "") -> None:
        seconds = self._tool(f"excite example:arm -o {name} {flags}".strip())["seconds"]
        with self._robot.running(self._folder / name / "deployment.yaml", name):
            self._tool(f"rollout robot/{name}.yaml --mode tethered --seconds {seconds:g} --log {name}.mcap")

    def _task_error(self, deployment: Path, name: str) -> float:
        with self._robot.running(deployment, name) as file:
            runs = [rollout(load_deployment(file), SECONDS, goal) for goal in self._goals]
        for fault in (fault for each in runs for fault in each.faults):
            raise _Setback(fault)
        error = float(np.mean([each.final_goal_error or 0.0 for each in runs]))
        print(f"  The {name} policy ends {1e3 * error:.3g} mm from its goal, as a mean over {GOALS} goals.")
        return error

    def _gates(self, bringup: Bringup) -> None:
        progress("  Starting five ROS processes on a private graph.")
        with sandbox(bringup) as box:
            operator = box.operator
            needed = box.stack.deployment.settings.gates.runs
            operator.heartbeat = True
            for mode, following in (("shadow", "tethered"), ("tethered", "powered"), ("powered", None)):
                for operator.goal in self._goals[:needed]:
                    reply = operator.start(seconds=SECONDS, support_confirmed=True, operator=OPERATOR)
                    result = operator.wait_for_verdict(operator.status()["run"]) if reply.ok else None
                    if result is None or not result["passed"]:
                        raise _Setback("; ".join(result["failures"]) if result else reply.text)
                print(f"  {needed} {mode} runs passed.", flush=True)
                if following is not None:
                    reply = operator.approve(following, OPERATOR, operator.review()["evidence"])
                    if not reply.ok:
                        raise _Setback(reply.text)


def _heading(text: str) -> None:
    print(f"\n{text}", flush=True)

"""The story: close a reality gap with the real commands, on a perturbed arm that stands in for hardware."""

from __future__ import annotations

import json
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.lab.tours.climbing import ARM_GOALS, Narrator, PassedRun, TourFailed, climb_gates
from sim2real_ros.lab.tours.stand_in import StandIn
from sim2real_ros.lab.tours.workspace import write_arm_with_short_gates
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox
from sim2real_ros.sim.goals import drawn_goal
from sim2real_ros.sim.rollout import rollout

MODEL_DROP = 0.8  # the share by which the model's error must fall
TASK_DROP = 0.5  # the same for the task's error
GOALS = 20  # over which the full story measures the task
SECONDS = 3.0  # of each run
OPERATOR = "story"
_CAUSES_SHOWN = 4
_ERROR_TAIL = 1000  # characters of a failed command's standard error that are shown


@dataclass(frozen=True)
class StorySize:
    """How much work the story does. Each text holds the flags that it adds to a command."""

    goals: int
    fit_motion: str
    validation_motion: str
    train: str
    stress: str
    gate_runs: int | None  # with a number, the gates need so many runs, and no drill on the graph


FULL = StorySize(
    goals=GOALS,
    fit_motion="",
    validation_motion="--seed 1 --seconds 5 --parts poses,multisine",
    train="",
    stress="--axis observation_delay --axis payload_swap --axis joint_friction --seconds 5",
    gate_runs=None,
)
QUICK = StorySize(
    goals=3,
    fit_motion="--seconds 4 --parts poses,multisine",
    validation_motion="--seed 1 --seconds 3 --parts multisine",
    train="--rounds 2 --episodes 16 --trials 4",
    stress="--axis observation_delay --seconds 2 --trials 1 --workers 1",
    gate_runs=2,
)


@dataclass(frozen=True)
class ErrorDrop:
    """An error before the story and after it, and the share by which it had to fall."""

    before: float
    after: float
    target: float

    @property
    def share(self) -> float:
        """Return the share by which the error fell."""
        return 1 - self.after / self.before

    @property
    def met(self) -> bool:
        """Return whether the error fell by its target or more."""
        return self.after <= (1 - self.target) * self.before


@dataclass(frozen=True)
class Outcome:
    """What the story achieved."""

    model: ErrorDrop  # rad RMS, on the validation motion
    task: ErrorDrop  # m from the goal
    truth: Path  # the stand-in's parameters, which no command saw

    @property
    def passed(self) -> bool:
        """Return whether both errors fell by their targets."""
        return self.model.met and self.task.met


def tell_story(folder: Path, seed: int, size: StorySize, say: Callable[[str], None]) -> Outcome:
    """Run the story in the empty `folder`, `say` each step, and keep the outcome there as story.json.

    `seed` chooses the stand-in's hidden parameters. Raises `TourFailed` if a step fails.
    """
    outcome = _Story(folder, StandIn(folder / "robot", seed), size, say).tell()
    record = {
        "version": 1,
        "seed": seed,
        "passed": outcome.passed,
        "model": [outcome.model.before, outcome.model.after],
        "task": [outcome.task.before, outcome.task.after],
    }
    write_whole(folder / "story.json", json.dumps(record) + "\n")
    return outcome


class _Story(Narrator):
    def __init__(self, folder: Path, robot: StandIn, size: StorySize, say: Callable[[str], None]) -> None:
        self._folder = folder
        self._robot = robot
        self._size = size
        self._say = say
        self._arm = "example:arm"  # as the commands name it
        if size.gate_runs is not None:
            self._arm = "arm.yaml"
            write_arm_with_short_gates(folder / self._arm, size.gate_runs, checks=[])
        random = np.random.default_rng(0)
        arm = load_deployment(ARM)
        self._goals = [np.asarray(drawn_goal(arm, random)).round(3).tolist() for _ in range(size.goals)]

    def tell(self) -> Outcome:
        trained = self._folder / "trained/deployment.yaml"
        self._say("\nMeasure the task, one motion to fit and another to validate on")
        error_before = self._task_error(ARM, "base")
        self._record_motion("fit", self._size.fit_motion)
        self._record_motion("validation", self._size.validation_motion)
        self._attribute()
        model = self._identify()
        self._randomize()
        self._train()
        self._pass_gates(trained)
        self._say("\nMeasure again")
        error_after = self._task_error(trained, "trained")
        return Outcome(model, ErrorDrop(error_before, error_after, TASK_DROP), self._robot.reveal())

    def gate_passed(self, mode: str, runs: Sequence[PassedRun]) -> None:
        self._say(f"  {len(runs)} {mode} runs passed.")

    def _task_error(self, deployment: Path, name: str) -> float:
        """Return the mean distance in m at which the policy ends from its goal, on the stand-in."""
        with self._robot.running(deployment, name) as file:
            runs = [rollout(load_deployment(file), SECONDS, goal) for goal in self._goals]
        faults = [fault for run in runs for fault in run.faults]
        if faults:
            raise TourFailed(faults[0])
        error = float(np.mean([run.final_goal_error or 0.0 for run in runs]))
        self._say(
            f"  The {name} policy ends {1e3 * error:.3g} mm from its goal, as a mean over {len(runs)} goals."
        )
        return error

    def _record_motion(self, name: str, flags: str) -> None:
        seconds = self._command(f"excite {self._arm} -o {name} {flags}")["seconds"]
        with self._robot.running(self._folder / name / "deployment.yaml", name):
            self._command(
                f"rollout robot/{name}.yaml --mode tethered --seconds {seconds:g} --log {name}.mcap"
            )

    def _attribute(self) -> None:
        self._say("\nAttribute")
        gap = self._command("gap fit.mcap --deployment fit/deployment.yaml --html gap.html", may_fail=True)
        self._say(f"  diagnosis: {gap['diagnosis']}")
        for cause in [*gap["causes"], *gap["candidates"]][:_CAUSES_SHOWN]:
            doubt = " (only a candidate)" if "doubts" in cause else ""
            self._say(f"  {cause['share']:.0%} of the gap: {cause['mechanism']}, {cause['joint']}{doubt}")

    def _identify(self) -> ErrorDrop:
        self._say("\nIdentify")
        inputs = "fit.mcap --validate validation.mcap --deployment fit/deployment.yaml"
        fit = self._command(f"identify {inputs} -o twin.yaml --html twin.html")
        model = ErrorDrop(fit["validation"]["stock_rmse"], fit["validation"]["twin_rmse"], MODEL_DROP)
        self._say(f"  On the other motion: {1e3 * model.before:.3g} mrad, now {1e3 * model.after:.3g}.")
        return model

    def _randomize(self) -> None:
        self._say("\nRandomize")
        flags = "--calibration twin.yaml --payload 1 --home home -o ranges.yaml"
        ranges = self._command(f"randomize {self._arm} {flags}")["ranges"]
        measured = sum(span.get("source") == "measured" for span in ranges.values())
        self._say(f"  {len(ranges)} ranges, of which {measured} are measured.")

    def _train(self) -> None:
        self._say("\nTrain")
        flags = f"--ranges ranges.yaml --home home -o trained {self._size.train}"
        scores = self._command(f"train adapter {self._arm} {flags}")
        before = scores["before"]["success"]
        after = scores["after"]["success"]
        self._say(f"  Held-out robots that pass: {before:.0%}, now {after:.0%}.")
        self._command("check trained/deployment.yaml --home home")
        flags = f"--home home --ranges ranges.yaml {self._size.stress} --html stress.html"
        axes = self._command(f"stress trained/deployment.yaml {flags}")["axes"]
        survived = [f"{name} {axis['survived']:g} {axis['unit']}".strip() for name, axis in axes.items()]
        self._say(f"  It survives {', '.join(survived)}")

    def _pass_gates(self, trained: Path) -> None:
        self._say("\nPass the gates")
        part = "" if self._size.gate_runs is None else "--in-process"
        self._command(f"drill trained/deployment.yaml --home home {part}")
        self._say("  Starting five ROS processes on a private graph.")
        with (
            self._robot.running(trained, "trained") as file,
            sandbox(Bringup(file, home=self._folder / "home", lockstep=True)) as box,
        ):
            goals = ARM_GOALS[-box.stack.deployment.settings.gates.runs :]
            climb_gates(box.operator, OPERATOR, goals, SECONDS, self)

    def _command(self, line: str, may_fail: bool = False) -> Any:
        """Say a `sim2real` command, run it, and keep and return its JSON. With `may_fail`, it may exit 1."""
        self._say(f"  $ sim2real {line.strip()}")
        words = shlex.split(line)
        name = words[0]
        done = subprocess.run(
            [sys.executable, "-m", "sim2real_ros", *words, "--json"],
            cwd=self._folder,
            capture_output=True,
            text=True,
            check=False,
        )
        write_whole(self._folder / f"{name}.json", done.stdout)
        accepted = (0, 1) if may_fail else (0,)
        if done.returncode not in accepted or not done.stdout:
            raise TourFailed(f"{name} failed; see {name}.json. {done.stderr[-_ERROR_TAIL:]}")
        return json.loads(done.stdout)

"""Reproduce the figures of the third-party depth policy in docs/reference/benchmarks.md, as JSON.

Run `python -m benchmarks.stairs crossings mistakes holes frozen` from the repository's root. It imports the policy as
docs/tutorials/depth-stairs.md does, and judges each run by the simulator's true state. It exits 1 if a figure falls
short.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from benchmarks.legged_day import imported
from sim2real_ros.deployment.loading import Deployment, load_deployment
from sim2real_ros.robot.rotations import tilt
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.robot import SimulatedRobot
from sim2real_ros.sim.rollout import scattered_start

POLICY = "g1_depth_stairs"
NAME = "depth_image"
WAIST = ("waist_yaw_joint", "waist_roll_joint", "waist_pitch_joint")
BASE_FLAGS = ("--base-link", "torso_link", "--reversed-joints", ",".join(WAIST))
GOAL_FLAGS = ("--goal-min", "0,0,-1", "--goal-max", "0.5,0,1")
# From the authors' simulator.
CAMERA = {
    "missing": 0,
    "steps": [
        {"crop": {"left": 16, "top": 18, "width": 32, "height": 18}},
        {"inpaint": {"below": 0.2}},
        {"blur": {"size": 3, "sigma": 1}},
        {"clip": [0, 2.5]},
        {"normalize": {"divide": 2.5}},
    ],
}
FLAWS = {
    "noise": 0.015,
    "latency": 0.02,
}  # its simulator adds 0.02 m, and training drew up to a step of delay
HOLES = 0.1  # of the pixels
WALK = (0.5, 0.0, 0.0)
# The stairs rise from x = 1.8 m to a landing 0.6 m high, and are down again at 5.2 m. They are 6 m wide.
ON_LANDING = 1.25  # m: the pelvis is 0.76 m over the ground
BEYOND = 5.7  # m
HALF_WIDTH = 3.0  # m
UPRIGHT = 0.5  # rad of tilt
LONGEST = 16.0  # s
PLACES = {"flat": 1.0, "going up": 2.1, "landing": 3.3, "going down": 4.6}  # x in m, where the camera freezes
OPERATOR_TIME = 3.0  # s for which the blind policy balances before the gantry is hooked on
AFTERMATH = 2.0  # s

Settings = dict[str, Any]
Figures = dict[str, Any]


def import_policy(data: Path, folder: Path, base_flags: tuple[str, ...] = BASE_FLAGS) -> Path:
    """Import the policy for its stairs, and return its deployment file."""
    folder.mkdir(parents=True, exist_ok=True)
    cameras = folder / "cameras.yaml"
    cameras.write_text(yaml.safe_dump({NAME: CAMERA}))
    scene = f"policies/{POLICY}/stairs.xml"
    return imported(data, folder, POLICY, scene, *base_flags, *GOAL_FLAGS, "--cameras", str(cameras))


def varied(path: Path, seed: int, change: Callable[[Settings], None] | None = None) -> Deployment:
    """Return the deployment with a flawed camera, noisy and biased sensors, no odometry, and a random start."""
    random = np.random.default_rng(seed)
    settings = yaml.safe_load(path.read_text())
    place = [random.uniform(-0.3, 0.3), 0.0, random.uniform(-0.05, 0.05)]  # 0.6 m is more than a stride
    settings["simulation"] = {"start_place": place, "cameras": {NAME: dict(FLAWS)}}
    if change is not None:
        change(settings)
    return load_deployment(path, text=yaml.safe_dump(settings, sort_keys=False)).without_odometry()


class Walk:
    """One powered run at 0.5 m/s, which nobody steers, and what the robot's pelvis has done in it."""

    def __init__(self, deployment: Deployment, seed: int, log: Path | None = None) -> None:
        robot = SimulatedRobot(deployment, seed=seed)
        robot.start_pose = scattered_start(deployment, robot.start_pose, seed)
        robot.start = deployment.settings.simulation.start
        self.loop = Lockstep(deployment, robot, logged=log is not None)
        self.loop.goal = WALK
        self.loop.start(Mode.POWERED, log)
        self.began = self.loop.now()
        self.highest = 0.0  # m
        self.widest = 0.0  # m to either side
        self.greatest_tilt = 0.0  # rad
        self.loop.watchers.append(self._watch)
        self._watch()

    def _watch(self) -> None:
        self.base = self.loop.robot.physics.frame("pelvis")
        self.highest = max(self.highest, float(self.base.position[2]))
        self.widest = max(self.widest, abs(float(self.base.position[1])))
        self.greatest_tilt = max(self.greatest_tilt, tilt(*self.base.orientation))

    def until(self, x: float) -> bool:
        """Walk until the pelvis has passed `x`, in m. Return False if the run was stopped or took too long."""
        loop = self.loop
        while loop.armed and not loop.policy.halts_for and loop.now() - self.began < LONGEST:
            if self.base.position[0] >= x:
                return True
            loop.tick()
        return False

    def cross(self) -> Figures:
        """Try to cross the stairs, and return how that went."""
        arrived = self.until(BEYOND)
        over_the_top = self.highest > ON_LANDING and self.widest < HALF_WIDTH
        return {
            "crossed": arrived and over_the_top and self.greatest_tilt < UPRIGHT,
            "seconds": round(self.loop.now() - self.began, 2),
            "position": self.base.position.round(2).tolist(),
            "greatest_tilt": round(self.greatest_tilt, 2),
            "stops": self.loop.stops,
        }

    def freeze(self) -> Figures:
        """Freeze the camera, stop as the stack does, and return what the robot did."""
        loop = self.loop
        frozen_at = loop.now()
        place = self.base.position
        self.greatest_tilt = 0.0
        loop.robot.cameras.set_fault(None, "frozen")
        self.until(math.inf)
        noticed = loop.now() - frozen_at
        end = loop.now() + OPERATOR_TIME
        while loop.armed and loop.now() < end:
            loop.tick()
        travel = math.dist(place[:2], self.base.position[:2])
        balanced = self.greatest_tilt < UPRIGHT
        loop.finish()
        loop.wait(AFTERMATH)
        over_ground = self.base.position[2] - loop.robot.physics.ground_below(self.base.position)
        return {
            "noticed_after": round(noticed, 3),
            "travel": round(travel, 2),
            "balanced": balanced,
            "ends_upright": bool(self.greatest_tilt < UPRIGHT and over_ground > 0.6),
            "stops": loop.stops,
        }


@contextlib.contextmanager
def walking(deployment: Deployment, seed: int, log: Path | None = None) -> Iterator[Walk]:
    """Begin a run, and close its simulator afterwards."""
    walk = Walk(deployment, seed, log)
    with contextlib.closing(walk.loop.robot):
        yield walk


def on_gantry(settings: Settings) -> None:
    """Start and end on a gantry, as the real robot does."""
    settings["simulation"]["start"] = "hanging"


def unguarded(settings: Settings) -> None:
    """Turn off the checks of the camera's picture."""
    settings["policy"]["cameras"][NAME]["health"] = False


def holed(settings: Settings) -> None:
    """Leave HOLES of each frame unmeasured."""
    settings["simulation"]["cameras"][NAME]["holes"] = HOLES


def holed_as_far(settings: Settings) -> None:
    """Give the frames holes, and take each for the greatest depth instead of inpainting it."""
    holed(settings)
    camera = settings["policy"]["cameras"][NAME]
    camera["missing"] = 2.5
    camera["steps"] = [step for step in camera["steps"] if "inpaint" not in step]


def crossings(
    path: Path, count: int, change: Callable[[Settings], None] | None = None, frozen: bool = False
) -> Figures:
    """Return how many of `count` runs cross the stairs. A `frozen` camera repeats the first frame."""
    runs = []
    for seed in range(count):
        with walking(varied(path, seed, change), seed) as walk:
            if frozen:
                walk.loop.robot.cameras.set_fault(None, "frozen")
            runs.append(walk.cross())
        print(runs[-1], file=sys.stderr)
    return {"crossed": sum(run["crossed"] for run in runs), "of": count, "runs": runs}


def mistakes(data: Path, path: Path, count: int) -> Figures:
    """Return how many runs cross with a frozen image and no guard, or with a part of the contract left out."""
    unsigned = import_policy(data, path.parent / "unsigned", (*BASE_FLAGS[:3], "none"))
    on_pelvis = import_policy(data, path.parent / "pelvis", ("--base-link", "pelvis", *BASE_FLAGS[2:]))
    found = {
        "frozen and unguarded": crossings(path, count, unguarded, frozen=True),
        "no waist signs": crossings(unsigned, count),
        "the pelvis's IMU": crossings(on_pelvis, count),
    }
    return {**found, "met": found["frozen and unguarded"]["crossed"] == 0}


def frozen_stops(path: Path, count: int) -> Figures:
    """Return what the robot does when its camera freezes at each place, on a gantry."""
    found: Figures = {}
    for name, x in PLACES.items():
        runs = []
        for seed in range(count):
            with walking(varied(path, seed, on_gantry), seed) as walk:
                runs.append(walk.freeze() if walk.until(x) else {"stops": ["It did not get there."]})
            print(name, runs[-1], file=sys.stderr)
        found[name] = runs
    stopped = [bool(run["stops"]) and "noticed_after" in run for runs in found.values() for run in runs]
    return {**found, "met": all(stopped)}


def main() -> int:
    """Measure the figures that the command line names, and return the exit code."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stairs", description=__doc__)
    parser.add_argument("figures", nargs="+", choices=("crossings", "mistakes", "holes", "frozen"))
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data")
    parser.add_argument("--count", type=int, default=10, help="of the runs of each kind (default: 10)")
    args = parser.parse_args()
    if not args.data.is_dir():
        parser.error(f"{args.data} is absent, and holds the policy and its scene. Give --data.")
    data = args.data.resolve()
    scores = {}
    with tempfile.TemporaryDirectory() as folder:
        path = import_policy(data, Path(folder))
        if "crossings" in args.figures:
            found = crossings(path, args.count)
            scores["crossings"] = {**found, "met": found["crossed"] >= 0.9 * args.count}
        if "mistakes" in args.figures:
            scores["mistakes"] = mistakes(data, path, args.count)
        if "holes" in args.figures:
            found = {
                "as far": crossings(path, args.count, holed_as_far),
                "inpainted": crossings(path, args.count, holed),
            }
            scores["holes"] = {**found, "met": found["inpainted"]["crossed"] >= 0.9 * args.count}
        if "frozen" in args.figures:
            scores["frozen"] = frozen_stops(path, args.count)
    print(json.dumps(scores, indent=1, ensure_ascii=False))
    return 0 if all(score["met"] for score in scores.values()) else 1


if __name__ == "__main__":
    sys.exit(main())

"""The script in the page on LeRobot, as the page prints it, and the deployment against LeRobot's own actions.

It needs LeRobot, in this environment or in the one whose Python SIM2REAL_LEROBOT names. `make lerobot` sets that up.
"""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.lerobot_files import TRAVEL, in_foreground, write_calibration
from support.trainers import imported

from sim2real_ros.drivers.feetech_calibration import TICK, plan_servos
from sim2real_ros.robot.command import POSITION
from sim2real_ros.robot.state import RobotState

ROOT = Path(__file__).parents[2]
PYTHON = os.environ.get("SIM2REAL_LEROBOT") or (importlib.util.find_spec("lerobot") and sys.executable)
SMALL = {"dim_model": 32, "dim_feedforward": 32, "n_encoder_layers": 1, "chunk_size": 10}
CASES = {
    "full": {
        "degrees": True,
        "cameras": {"top": [640, 480], "wrist": [640, 480]},
        "environment": False,
        "act": {},
        "modes": {},
        "steps": 300,
    },
    "ensembled": {
        "degrees": False,
        "cameras": {"wrist": [32, 32], "top": [64, 48]},
        "environment": True,
        "act": SMALL | {"n_action_steps": 1, "temporal_ensemble_coeff": 0.3},
        "modes": {"STATE": "MIN_MAX", "ACTION": "QUANTILES", "ENV": "MEAN_STD"},
        "steps": 30,
    },
}

pytestmark = pytest.mark.skipif(not PYTHON, reason="LeRobot is not installed; `make lerobot` runs this test")


def in_lerobot(script, *arguments):
    environment = {**os.environ, "PYTHONPATH": "", "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([PYTHON, script, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def play(deployment, played, steps):
    """Return the runner, and the servos' goals in ticks, after these steps of LeRobot's readings and frames."""
    zeros = np.array([servo.zero for servo in plan_servos(deployment)])
    steps_in_chunk = deployment.settings.policy.action.chunk.execute or 1
    state = RobotState(len(zeros))
    runner = deployment.new_runner(state)
    goals = []
    for step in range(steps):
        state.position[:] = (played["ticks"][step] - zeros) * TICK
        for name, feed in runner.inputs.cameras.items():
            feed.hear(played[f"observation.images.{name}"][step // steps_in_chunk], 0.0, 0.0)
        for values in runner.inputs.arrays.values():
            values[:] = played["observation.environment_state"][step]
        if runner.queue is not None:
            runner.marks.taken[0] = runner.queue.is_computing
        runner.step(None)
        goals.append(runner.request[POSITION] / TICK + zeros)
    return runner, np.array(goals)


def in_lerobots_units(ticks, degrees):
    low, high = np.array(TRAVEL).T
    values = (ticks - (low + high) / 2) * (360 / 4095 if degrees else 200 / (high - low))
    values[:, -1] = (ticks[:, -1] - low[-1]) * 100 / (high[-1] - low[-1])
    return values


@pytest.mark.parametrize("case", CASES)
def test_from_ticks_and_frames_the_deployment_gives_lerobots_own_actions(case, data, tmp_path):
    settings = CASES[case]
    calibration = write_calibration(tmp_path / "follower.json")
    in_lerobot(ROOT / "test/support/lerobot_side.py", tmp_path, json.dumps(settings))
    page = (ROOT / "docs/how-to/import-lerobot.md").read_text(encoding="utf-8")
    (script,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (tmp_path / "export_act.py").write_text(script)
    in_lerobot(tmp_path / "export_act.py", tmp_path / "checkpoint")

    # The import also holds its result against the script's samples, and fails if they disagree.
    flags = ("--units", "degrees" if settings["degrees"] else "percent", "--calibration", calibration)
    robot = data / "robots/so101/so101_new_calib.xml"
    deployment = imported(tmp_path / "checkpoint", robot, tmp_path / "out", *flags)
    assert deployment.settings.policy.samples is not None
    plain = in_foreground(deployment)
    played = dict(np.load(tmp_path / "played.npz"))
    degrees = settings["degrees"]
    bounds = np.array([np.inf if degrees else 100] * 5 + [100])
    wanted = np.clip(played["action"], [*-bounds[:5], 0], bounds)  # as LeRobot's bus does

    _, goals = play(plain, played, settings["steps"])
    error = np.abs(in_lerobots_units(goals, degrees) - wanted).max()
    swapped = {key: values[..., ::-1] if "images" in key else values for key, values in played.items()}
    _, misled = play(plain, swapped, 1)
    misled_by = np.abs(in_lerobots_units(misled, degrees) - wanted[:1]).max()
    print(
        f"\n{case}: {len(goals)} steps differ by {error:.2g} in LeRobot's units, and one on BGR by {misled_by:.2g}"
    )
    assert error < 1e-4
    assert np.abs(goals - played["goal"]).max() < 1.01  # LeRobot rounds down to a whole tick
    assert misled_by > 1e-2

    if deployment.settings.policy.action.chunk.background:
        # The chunk that is asked for at step 100 is LeRobot's second, before it is blended in.
        runner, _ = play(deployment, played, 102)
        targets = runner.actions.offset + runner.actions.scale * runner.queue.chunk.actions
        ticks = targets / TICK + [servo.zero for servo in plan_servos(deployment)]
        assert np.abs(in_lerobots_units(ticks, degrees) - played["action"][100:200]).max() < 1e-4

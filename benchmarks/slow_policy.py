"""Reproduce the figures of a slow camera policy in docs/reference/benchmarks.md, as JSON.

Run `python -m benchmarks.slow_policy run estop` from the repository's root. The example arm gets a colour camera of
224×224, and a convolutional network that is made deep enough to take 150 ms on this computer. Both parts run the real
processes in real time, on a private graph. It exits 1 if a figure misses its target.
"""

from __future__ import annotations

import argparse
import json
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import yaml
from onnx import TensorProto, helper, numpy_helper

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.gates.verdict import judge
from sim2real_ros.lab.bench.figure import Spoiled
from sim2real_ros.lab.bench.loop import Bench
from sim2real_ros.lab.checking.inference_time import measure_inference
from sim2real_ros.lab.drill.rehearsal import Rehearsal, prepare
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox
from sim2real_ros.record.reader import RunLog, read_run
from sim2real_ros.record.replay import logged_deployment, replay
from sim2real_ros.record.timings import percentile, timings

PERIOD = 1 / 30  # s
INFERENCE = 0.15  # s
LENGTH = 30  # actions in a chunk
SIZE = 224  # pixels
JOINTS = 6
CLOCK_SPAN = 1000.0  # s that the term `progress` counts from 0 to 1
AMPLITUDE = 0.12  # rad of the wave that each joint follows
PACE = 2.0  # rad/s of its phase
DISAGREEMENT = 0.032  # rad: the most by which a chunk is shifted off the wave. That is about four steps.
ESTOP_TARGET = 1.1
_CHANNELS = 64
_TRIAL_DEPTH = 20  # layers


def write_model(path: Path, length: int, depth: int | None) -> None:
    """Write a network whose chunks follow a wave in time, each with another shift.

    With a `depth`, the shift also depends on the image, through that many convolutions.
    """
    random = np.random.default_rng(0)
    constants = {
        "steps": np.repeat(np.arange(length) * PERIOD / CLOCK_SPAN, JOINTS)[None],
        "pace": np.array(PACE * CLOCK_SPAN),
        "amplitude": np.array(AMPLITUDE),
        "scatter": np.array(7.77 * CLOCK_SPAN),
        "disagreement": np.array(DISAGREEMENT if length > 1 else 0.0),
    }
    inputs = {"time": [1, 1]}
    node = helper.make_node
    nodes = [node("Mul", ["time", "scatter"], ["seed" if depth is None else "timed_seed"])]
    if depth is not None:
        inputs["image"] = [1, 3, SIZE, SIZE]
        constants["stem"] = random.normal(size=(_CHANNELS, 3, 4, 4)) / math.sqrt(3 * 16)
        constants["kernel"] = random.normal(size=(_CHANNELS, _CHANNELS, 3, 3)) / math.sqrt(_CHANNELS * 9)
        nodes.append(node("Conv", ["image", "stem"], ["layer0"], strides=[4, 4]))
        for layer in range(depth):
            nodes.append(node("Conv", [f"layer{layer}", "kernel"], [f"sum{layer}"], pads=[1] * 4))
            nodes.append(node("Tanh", [f"sum{layer}"], [f"layer{layer + 1}"]))
        nodes.append(node("ReduceMean", [f"layer{depth}"], ["seen"], keepdims=0))
        nodes.append(node("Add", ["timed_seed", "seen"], ["seed"]))
    nodes += [
        node("Sin", ["seed"], ["noise"]),
        node("Mul", ["noise", "disagreement"], ["shift"]),
        node("Add", ["time", "steps"], ["times"]),
        node("Mul", ["times", "pace"], ["phases"]),
        node("Sin", ["phases"], ["sines"]),
        node("Mul", ["sines", "amplitude"], ["wave"]),
        node("Add", ["wave", "shift"], ["actions"]),
    ]
    graph = helper.make_graph(
        nodes,
        "slow_policy",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info("actions", TensorProto.FLOAT, [1, length * JOINTS])],
        [numpy_helper.from_array(values.astype(np.float32), name) for name, values in constants.items()],
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path)


def write_deployment(folder: Path, name: str, camera: dict[str, Any] | None) -> Path:
    """Write the example arm at 30 Hz: with the slow network and this simulated `camera`, or quick and blind."""
    settings = yaml.safe_load(ARM.read_text())
    settings["robot"]["description"] = str(ARM.parent / settings["robot"]["description"])
    settings["safety"]["command_period"] = PERIOD / 2
    del settings["gates"]
    policy = settings["policy"]
    del policy["goal"]
    clock = {"term": "progress", "params": {"duration": CLOCK_SPAN}}
    policy |= {"model": "quick.onnx", "period": PERIOD, "observations": [clock], "action": {}}
    if camera is not None:
        steps = [{"normalize": {"divide": 255, "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}}]
        policy["cameras"] = {
            "front": {"topic": "front/image", "size": [SIZE, SIZE], "rate": 30, "steps": steps}
        }
        policy["images"] = {"image": "front"}
        policy["model"] = "slow.onnx"
        policy["action"] = {"chunk": {"length": LENGTH, "background": True}}
        settings["simulation"]["cameras"] = {"front": camera}
    path = folder / f"{name}.yaml"
    path.write_text(yaml.safe_dump(settings))
    return path


def write_files(folder: Path) -> dict[str, Path]:
    """Write the models, and return the deployments: `rendered`, `replayed` and `blind`."""
    frames = folder / "frames"
    frames.mkdir()
    random = np.random.default_rng(0)
    for index in range(30):
        texture = cv2.resize(random.uniform(0, 255, (14, 14, 3)), (SIZE, SIZE))
        noisy = texture + random.normal(0, 2, texture.shape)
        cv2.imwrite(str(frames / f"{index:02}.png"), noisy.clip(0, 255).astype(np.uint8))
    mount = {"frame": "world", "position": [1.5, 0, 0.8], "rpy": [0, 0.3, math.pi], "vertical_fov": 50}
    paths = {
        "rendered": write_deployment(folder, "rendered", mount),
        "replayed": write_deployment(folder, "replayed", {"replay": str(frames)}),
        "blind": write_deployment(folder, "blind", None),
    }
    write_model(folder / "quick.onnx", 1, None)
    write_model(folder / "slow.onnx", LENGTH, _TRIAL_DEPTH)
    trial = measure_inference(load_deployment(paths["rendered"])).best
    write_model(folder / "slow.onnx", LENGTH, math.ceil(_TRIAL_DEPTH * INFERENCE / trial * 1.05))
    return paths


def real_time_run(path: Path, seconds: float) -> dict[str, Any]:
    """Make one tethered run of the whole stack with a rendered camera, and return its figures from the log."""
    with sandbox(Rehearsal(path, home=path.parent / "home"), start=False) as box:
        prepare(box.stack)
        box.stack.start()
        box.operator.wait_until_ready()
        box.operator.join()
        reply = box.operator.start(seconds=seconds, support_confirmed=True)
        if not reply.ok:
            raise Spoiled(reply.text)
        log_path = box.operator.wait_for_verdict(box.operator.status()["run"])["log"]
    assert log_path is not None
    return _run_figures(read_run(Path(log_path)))


def _run_figures(log: RunLog) -> dict[str, Any]:
    times = timings(log)
    verdict = judge(log)
    cycles = log.policy
    taken = np.flatnonzero(cycles.column("chunk.taken"))
    if len(taken) < 3:
        raise Spoiled(f"The run ended early: {verdict.failures}")
    # The last request may cross the stop on its way.
    unanswered = max(len(cycles) - int((times.answers >= 0).sum()) - 1, 0)
    without_action = int((cycles.column("inferred")[taken[0] :] == 0).sum())
    missed = int(cycles.column("chunk.missed").sum()) + unanswered + without_action
    steps = np.abs(np.diff(cycles["requested.position"], axis=0)).max(axis=1)  # the one into each next cycle
    within_chunk = 2 * AMPLITUDE * math.sin(PACE * PERIOD / 2)  # the wave's steepest step
    after_start = float(steps[taken[1] - 1 :].max())
    identical = replay(log, logged_deployment(log)).identical
    return {
        "met": verdict.passed and not missed and after_start <= within_chunk * 1.001 and identical,
        "cycles": len(cycles),
        "rate": 1 / times.policy_period.mean(),
        "longest_period": times.policy_period.max(),
        "missed_commands": missed,
        "chunks": len(taken),
        "inference_median": percentile(times.chunk_inference, 0.5),
        "inference_worst": times.chunk_inference.max(),
        "policy_step_worst": times.inference.max(),
        "largest_step_at_an_edge": steps[taken[1:] - 1].max(),
        "largest_step_after_the_first_chunk": after_start,
        "largest_step_within_a_chunk": within_chunk,
        "latency": verdict.latency,
        "observation_age": times.observation_age.max(),
        "failures": verdict.failures,
        "replays_exactly": identical,
    }


def estop(slow: Path, blind: Path, presses: int) -> dict[str, Any]:
    """Time e-stops on two stacks in turn. Each comes just after a run's start, while the first chunk is computed."""
    times: dict[str, list[float]] = {"slow": [], "blind": []}
    with (
        Bench.open(Bringup(slow), None, with_baseline=False) as slow_bench,
        Bench.open(Bringup(blind), None, with_baseline=False) as blind_bench,
    ):
        for _ in range(presses):
            times["slow"].append(slow_bench.press())
            times["blind"].append(blind_bench.press())
    figures: dict[str, Any] = {"presses": presses}
    for name, share in (("median", 0.5), ("p95", 0.95), ("worst", 1.0)):
        ours = percentile(np.array(times["slow"]), share)
        baseline = percentile(np.array(times["blind"]), share)
        figures[name] = {"seconds": ours, "without_cameras": baseline, "ratio": ours / baseline}
    return {"met": figures["median"]["ratio"] <= ESTOP_TARGET, **figures}


def main() -> int:
    """Run the parts that are named, and print their figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=("run", "estop"))
    parser.add_argument("--seconds", type=float, default=30.0, help="The length of the run.")
    parser.add_argument("--presses", type=int, default=200, help="Of the e-stop, on each stack.")
    args = parser.parse_args()
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        paths = write_files(Path(folder))
        if "run" in args.parts:
            results["run"] = real_time_run(paths["rendered"], args.seconds)
        if "estop" in args.parts:
            results["estop"] = estop(paths["replayed"], paths["blind"], args.presses)
    print(json.dumps(results, indent=2))
    return 0 if all(result["met"] for result in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())

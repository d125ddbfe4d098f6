"""Reproduce the figures on large frames in docs/reference/benchmarks.md, as JSON.

Run `python -m benchmarks.camera_frames soak` or `transport` from the repository's root. In both, the camera is what a
plain driver would be: a publisher of 640×480 `rgb8` at 30 Hz, with Fast DDS's default settings.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import yaml

from sim2real_ros.examples import ARM
from sim2real_ros.lab.bench.soak import soak
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import Sandbox, private_domain
from sim2real_ros.nodes.process import large_messages
from sim2real_ros.nodes.process.graph import Graph, best_effort, reliable
from sim2real_ros.nodes.simulation.disturbances import CAMERA
from sim2real_ros.wire.camera_info import CAMERA_INFO, CameraInfo, encode_camera_info, info_topic
from sim2real_ros.wire.images import IMAGE, encode_image

WIDTH = 640
HEIGHT = 480
RATE = 30  # Hz
TOPIC = "eye/image_raw"
GOAL = (0.4, 0.2, 0.4)
UBUNTU_BUFFER = 212_992  # bytes: Linux's default net.core.rmem_max


class Driver:
    """Pans over a picture of shaded blocks that has a sensor's noise, so that no frame compresses too well."""

    def __init__(self, graph: Graph, qos: Any) -> None:
        rng = np.random.default_rng(0)
        blocks = cv2.resize(
            rng.uniform(30, 180, (5, 13, 3)), (2 * WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST
        )
        picture = blocks + cv2.resize(rng.uniform(0, 30, (24, 64, 3)), (2 * WIDTH, HEIGHT))
        self._picture = (picture + rng.normal(0, 2, picture.shape)).clip(0, 255).astype(np.uint8)
        self.images = graph.advertise(TOPIC, IMAGE, qos)
        self._infos = graph.advertise(info_topic(TOPIC), CAMERA_INFO, reliable(100))
        self.sent = 0

    def send(self) -> None:
        """Publish the next frame."""
        stamp = time.time()
        left = self.sent % WIDTH
        self.images.publish(encode_image(stamp, self._picture[:, left : left + WIDTH]))
        self._infos.publish(
            encode_camera_info(stamp, CameraInfo.pinhole((WIDTH, HEIGHT), 60), "eye_optical_frame")
        )
        self.sent += 1


def write_deployment(folder: Path, size: list[int]) -> Path:
    """Write the bundled arm with a camera. Its network also reads every frame, whose mean barely moves it."""
    model = onnx.load(ARM.parent / "policy.onnx")
    graph = model.graph
    action = graph.output[0].name
    graph.output[0].name = "sighted"
    graph.input.append(
        onnx.helper.make_tensor_value_info("pixels", onnx.TensorProto.FLOAT, [1, 3, *size[::-1]])
    )
    graph.initializer.append(onnx.numpy_helper.from_array(np.array(1e-4, np.float32), "weight"))
    graph.node.append(onnx.helper.make_node("ReduceMean", ["pixels"], ["mean"], keepdims=0))
    graph.node.append(onnx.helper.make_node("Mul", ["mean", "weight"], ["nudge"]))
    graph.node.append(onnx.helper.make_node("Add", [action, "nudge"], ["sighted"]))
    onnx.save(model, folder / "policy.onnx")

    settings = yaml.safe_load(ARM.read_text())
    settings["robot"]["description"] = str(ARM.parent / "arm.urdf")
    steps = [{"resize": size}, {"normalize": {"divide": 255}}]
    camera = {"topic": TOPIC, "size": [WIDTH, HEIGHT], "rate": RATE, "timeout": 30, "steps": steps}
    settings["policy"] |= {"cameras": {"eye": camera}, "images": {"pixels": "eye"}}
    settings["simulation"]["cameras"] = {
        "eye": {"frame": "world", "position": [-1, 0, 0.5], "vertical_fov": 60}
    }
    (folder / "deployment.yaml").write_text(yaml.safe_dump(settings))
    return folder / "deployment.yaml"


def replace_the_simulated_camera(box: Sandbox) -> None:
    """Silence the simulator's camera, which a CPU cannot draw at this rate, and start the driver."""
    operator = box.operator
    assert operator.call(CAMERA, {"fault": "silent"}).ok
    driver = operator.in_thread(lambda: Driver(operator.graph, best_effort(5)))
    operator.in_thread(lambda: operator.graph.repeat(1 / RATE, driver.send))
    operator.wait_for(lambda _: driver.sent > 2 * RATE)  # by then, the policy has matched it


def run_soak(seconds: float, size: list[int]) -> dict[str, Any]:
    """Return the figures of one run in real time."""
    with tempfile.TemporaryDirectory() as folder:
        bringup = Bringup(write_deployment(Path(folder), size))
        found = soak(
            bringup, GOAL, seconds, lambda text: print(text, file=sys.stderr), replace_the_simulated_camera
        )
    return {"passed": found.met, **dataclasses.asdict(found)}


def publish(domain: int, is_reliable: bool, frames: int) -> None:
    """Be the driver, until it has sent this many frames to a subscriber."""
    graph = Graph("driver", domain=domain)
    driver = Driver(graph, reliable(5) if is_reliable else best_effort(5))
    while not driver.images.get_subscription_count():
        time.sleep(0.05)
    time.sleep(0.5)
    for _ in range(frames):
        driver.send()
        time.sleep(1 / RATE)
    time.sleep(0.5)
    graph.close()


def count_arrivals(is_reliable: bool, socket_buffer: int | None, frames: int) -> int:
    """Return how many frames a subscriber gets: with our profile and this buffer, or with None by default."""
    heard: list[int] = []
    large_messages.SOCKET_BUFFER = socket_buffer or 0
    with private_domain() as domain:
        with large_messages.large_messages([TOPIC] if socket_buffer else []):
            graph = Graph("subscriber", domain=domain)
        graph.subscribe(
            TOPIC, IMAGE, lambda data: heard.append(len(data)), reliable(5) if is_reliable else best_effort(5)
        )
        driver = multiprocessing.get_context("spawn").Process(
            target=publish, args=(domain, is_reliable, frames)
        )
        driver.start()
        while driver.is_alive():
            graph.executor.spin_once(timeout_sec=0.1)
        graph.close()
    return len(heard)


def run_transport(frames: int = 150) -> dict[str, Any]:
    """Return how many frames arrive in each case. Each has a new process, since Fast DDS is configured once."""
    buffers = {"default": None, "ours, small buffer": UBUNTU_BUFFER, "ours": large_messages.SOCKET_BUFFER}
    figures: dict[str, Any] = {
        "sent": frames,
        "rmem_max": int(Path("/proc/sys/net/core/rmem_max").read_text()),
    }
    for is_reliable, kind in ((False, "best effort"), (True, "reliable")):
        for name, buffer in buffers.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                figures[f"{kind}, {name}"] = pool.submit(count_arrivals, is_reliable, buffer, frames).result()
    return figures


def main() -> int:
    """Print the figures. Return 1 if a soak fails."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=("soak", "transport"))
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--size", type=int, nargs=2, default=[224, 224], help="that the network takes")
    args = parser.parse_args()
    figures = run_soak(args.seconds, args.size) if args.figure == "soak" else run_transport()
    print(json.dumps(figures, indent=1))
    return 0 if figures.get("passed", True) else 1


if __name__ == "__main__":
    sys.exit(main())

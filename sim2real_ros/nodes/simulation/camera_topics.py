"""Publish a simulated robot's frames on the topics of the policy's cameras."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.sim.cameras.cameras import SimulatedCameras
from sim2real_ros.wire.camera_info import CAMERA_INFO, encode_camera_info, info_topic
from sim2real_ros.wire.cameras import encode_frame, frame_type

_QUEUE_DEPTH = 5  # frames, in real time


class CameraTopics:
    """The publishers of the simulated cameras, as a camera's driver would have them."""

    def __init__(self, host: Host, cameras: SimulatedCameras) -> None:
        self._cameras = cameras
        # In real time, the physics and the other sensors must not wait for a picture.
        self._worker = None if host.lockstep else ThreadPoolExecutor(1)
        qos = None if host.lockstep else reliable(_QUEUE_DEPTH)
        self._send_image = {}
        self._send_info = {}
        for name, camera in cameras.by_name.items():
            contract = camera.plan.contract
            self._send_image[name], _ = host.publisher(contract.topic, frame_type(contract), qos)
            self._send_info[name], _ = host.publisher(info_topic(contract.topic), CAMERA_INFO)

    def publish(self, now: float, stamp: float) -> None:
        """Publish the frames that arrive at the simulated time `now`. Those exposed now will carry `stamp`."""
        for frame in self._cameras.read(now, stamp, self._worker):
            name = frame.plan.name
            frame_id = f"{name}_optical_frame"
            self._send_info[name](encode_camera_info(frame.stamp, self._cameras.by_name[name].lens, frame_id))
            self._send_image[name](encode_frame(frame.plan.contract, frame.stamp, frame.pixels, frame_id))

    def close(self) -> None:
        """Wait for the picture that is being made."""
        if self._worker is not None:
            self._worker.shutdown(cancel_futures=True)

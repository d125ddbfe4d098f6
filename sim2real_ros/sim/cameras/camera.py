"""One simulated camera: when it exposes a frame, and when that arrives."""

from __future__ import annotations

import functools
import math
import zlib
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import NamedTuple

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.deployment.simulated_cameras import CameraFlaws
from sim2real_ros.sim.cameras.faults import InjectedFault, black_frame, covered_frame
from sim2real_ros.sim.cameras.imager import Imager
from sim2real_ros.sim.cameras.plan import CameraPlan
from sim2real_ros.sim.cameras.sensor import sensed
from sim2real_ros.wire.cameras import decode_frame, encode_frame

_ROUNDING = 1e-9  # s
_CAMERA_STREAM = 6  # each use of a seed has its own random stream


class SimulatedFrame(NamedTuple):
    """A frame as it arrives from a simulated camera."""

    plan: CameraPlan
    stamp: float  # s: its exposure, on the clock that stamps messages
    pixels: Pixels

    def as_received(self) -> Pixels:
        """Return the pixels that a subscriber would have, after any compression."""
        contract = self.plan.contract
        if not contract.compressed:
            return self.pixels
        _, pixels = decode_frame(contract, encode_frame(contract, 0.0, self.pixels))
        return pixels


class _InTransit(NamedTuple):
    arrives_at: float  # s, on the simulator's clock
    stamp: float
    pixels: Future[Pixels]


class SimulatedCamera:
    """Exposes a frame at the first tick of each of its periods. Set `flaws` or `fault` at any time."""

    def __init__(self, plan: CameraPlan, imager: Imager, seed: int) -> None:
        self.plan = plan
        self.lens = imager.lenses[plan.name]
        self._imager = imager
        self.renew(seed)

    def renew(self, seed: int) -> None:
        """Become as new, with the deployment's flaws, and with noise that follows from `seed`."""
        self.flaws: CameraFlaws = self.plan.settings
        self.fault: InjectedFault = "none"
        self._seed = seed
        self._resets = 0
        self._last: Pixels | None = None  # the frame that was made last
        self._in_transit: deque[_InTransit] = deque()
        self.reset(0.0)

    def reset(self, now: float) -> None:
        """Drop the frames on their way, and begin the exposures anew, so that a run does not depend on its time."""
        self._in_transit.clear()
        self._resets += 1
        self._began = now
        self._next_period = 0
        self._exposures = 0
        self._last_picture: Pixels | None = None  # of a recording
        self._repeats = 0  # of that picture
        self.has_sent = False  # since the reset

    def read(self, now: float, stamp: float, worker: Executor | None) -> list[SimulatedFrame]:
        """Expose a frame if one is due, and return those that arrive.

        A `worker` makes the frames meanwhile. While it is busy with one, the camera exposes no other.
        """
        period = math.floor((now - self._began + _ROUNDING) * self.plan.contract.rate)
        in_transit = self._in_transit
        is_busy = bool(in_transit) and not in_transit[-1].pixels.done()
        if period >= self._next_period and not is_busy:
            self._next_period = period + 1
            if self.fault != "silent":
                in_transit.append(_InTransit(now + self.flaws.latency, stamp, self._expose(now, worker)))
        arrived = []
        while in_transit and in_transit[0].arrives_at <= now + _ROUNDING and in_transit[0].pixels.done():
            frame = in_transit.popleft()
            arrived.append(SimulatedFrame(self.plan, frame.stamp, frame.pixels.result()))
            self.has_sent = True
        return arrived

    def _expose(self, now: float, worker: Executor | None) -> Future[Pixels]:
        name = self.plan.name
        number = self._exposures
        self._exposures += 1
        picture = self._imager.expose(name, self.flaws.mount_error, now - self._began)
        stream = [self._seed, _CAMERA_STREAM, zlib.crc32(name.encode()), self._resets, number]
        make = functools.partial(self._make, picture, self.flaws, self.fault, number, stream)
        if worker is not None:
            return worker.submit(make)
        made: Future[Pixels] = Future()
        made.set_result(make())
        return made

    def _make(
        self,
        picture: Callable[[], Pixels],
        flaws: CameraFlaws,
        fault: InjectedFault,
        number: int,
        stream: list[int],
    ) -> Pixels:
        if fault == "frozen" and self._last is not None:
            return self._last
        random = np.random.default_rng(stream)
        perfect = picture()
        if self.plan.settings.replay is not None:  # a recorded frame is first sent just as it is
            self._repeats = self._repeats + 1 if perfect is self._last_picture else 0
            self._last_picture = perfect
            number = self._repeats
        pixels = sensed(perfect, self.plan, flaws, number, random)
        if fault == "black":
            pixels = black_frame(pixels, random)
        elif fault == "covered":
            pixels = covered_frame(pixels, random)
        pixels.flags.writeable = False
        self._last = pixels
        return pixels

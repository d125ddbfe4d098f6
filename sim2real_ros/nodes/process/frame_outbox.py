"""Send the policy's kept frames to the logger, without ever making the control loop wait."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future

from sim2real_ros.nodes.process.side_thread import SideThread
from sim2real_ros.record.frame_messages import FrameEncoder, FrameToLog

CAPACITY = 64_000_000  # bytes of pixels that can wait to be encoded
PREVIEW_CAPACITY = 8_000_000  # of those, beyond which previews are left out


class FrameOutbox:
    """Encodes and publishes frames on a thread. If that falls behind, previews go first, and then exact frames.

    The policy's journal has counted each exact frame, so the log shows the loss of one, and the run fails.
    """

    def __init__(
        self, thread: SideThread, publishers: Mapping[str, Callable[[bytes], None]], preview_budget: float
    ) -> None:
        """`publishers` has one for each type of camera. `preview_budget` is in MB a minute."""
        self._thread = thread
        self._publishers = publishers
        self._encoder = FrameEncoder(preview_budget)
        self._waiting: deque[tuple[int, Future[None]]] = deque()  # each with its bytes
        self._failed_run = 0  # the last that lost an exact frame

    def put(self, item: FrameToLog) -> None:
        """Queue a frame, if there is room. Raise any error that sending an earlier one met."""
        while self._waiting and self._waiting[0][1].done():
            self._waiting.popleft()[1].result()
        if sum(size for size, _ in self._waiting) < (CAPACITY if item.exact else PREVIEW_CAPACITY):
            self._waiting.append((item.frame.pixels.nbytes, self._thread.submit(self._send, item)))
        elif item.exact:
            self._failed_run = item.run

    def warnings(self, run: int) -> list[str]:
        """Return a sentence for the operator if `run` has lost a frame that its replay needs."""
        if not run or run != self._failed_run:
            return []
        return [
            "This computer cannot log the cameras' frames as fast as the policy reads them, so the run will fail. "
            "Crop or resize first in each camera's `steps`, or free a core."
        ]

    def close(self) -> None:
        """Send what is left."""
        self._thread.close()

    def _send(self, item: FrameToLog) -> None:
        data = self._encoder.encode(item)
        if data is not None:
            self._publishers[item.camera_type](data)

"""What becomes of frames when the thread that logs them falls behind."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from sim2real_ros.camera.frame import Frame
from sim2real_ros.nodes.process.frame_outbox import FrameOutbox
from sim2real_ros.nodes.process.side_thread import SideThread
from sim2real_ros.record.frame_messages import FrameToLog, read_tag


def test_a_stalled_link_costs_previews_first_and_then_warns_of_exact_frames_and_never_blocks():
    link = threading.Event()
    sent = []

    def publish(data):
        link.wait()
        sent.append(read_tag(data))

    outbox = FrameOutbox(SideThread(SimpleNamespace(lockstep=False), "test"), {"depth": publish}, 1e6)
    pixels = np.ones((1000, 1000), np.float32)  # 4 MB: two may wait as previews, and sixteen in all
    try:
        for number in range(4):
            outbox.put(FrameToLog(1, "eye", Frame(number, 0, 0, pixels), exact=False))
        for number in range(4, 18):
            outbox.put(FrameToLog(1, "eye", Frame(number, 0, 0, pixels), exact=True))
        assert outbox.warnings(1) == []
        outbox.put(FrameToLog(1, "eye", Frame(18, 0, 0, pixels), exact=True))
        assert "the run will fail" in outbox.warnings(1)[0]
        assert outbox.warnings(2) == []
    finally:
        link.set()
        outbox.close()
    assert [tag.number for tag in sent] == [0, 1, *range(4, 18)]

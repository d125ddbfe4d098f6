"""The drill's own graph, when it loses a process for good."""

import signal

import pytest

pytest.importorskip("rclpy")

from sim2real_ros.examples import ARM
from sim2real_ros.lab.drill.scene import open_scene
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.clients.operator import Unreachable


def test_a_stand_in_clock_that_never_hears_one_process_ends_the_drill_and_does_not_hang():
    with open_scene(Bringup(ARM, "mujoco"), (0.4, 0.2, 0.4)) as scene:

        def lose_both():
            scene.down("robot", signal.SIGKILL)
            scene.down("logger", signal.SIGKILL)
            scene.relay.timeout = 3

        scene.begin()
        with pytest.raises(Unreachable, match="The lockstep has stalled"):
            scene.expect_stop("the simulator dies", "stale_state", 0.2, lose_both)

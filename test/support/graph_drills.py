"""Drills that say where they ran, or that break their graph. A lane's process must be able to import them."""

import os

from sim2real_ros.lab.drill.result import judge_response
from sim2real_ros.nodes.bringup.sandbox import PATIENCE
from sim2real_ros.nodes.clients.operator import Unreachable


def name_the_stack(name, scene, after=None, then=None):
    """Wait for one event, report the stack's ROS domain and its supervisor's process id, and set another."""
    assert after is None or after.wait(PATIENCE)
    yield judge_response(name, str(scene.box.domain), str(scene.stack.children["supervisor"].pid))
    if then is not None:
        then.set()


def lose_the_graph(scene, after):
    yield from name_the_stack("before the loss", scene, after)
    raise Unreachable("The lockstep has stalled.")


def never_end(scene, supervisor, begun):
    supervisor.value = scene.stack.children["supervisor"].pid
    begun.set()
    scene.relay.until(lambda: False)
    yield judge_response("never", "", "")


def die(scene):
    scene.stack.stop()
    os._exit(3)

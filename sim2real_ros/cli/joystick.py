"""Turn a joystick into goals, the e-stop and its heartbeat, until Ctrl-C.

It reads sensor_msgs/Joy, as `ros2 run joy joy_node` publishes it, and needs only the deployment file.
"""

from __future__ import annotations

import argparse
from typing import NoReturn

from sim2real_ros.cli.flags.operator import add_namespace_argument
from sim2real_ros.cli.terminal.output import progress
from sim2real_ros.deployment.hardware_rules import check_joystick_settings
from sim2real_ros.deployment.settings import DeploymentSettings, parse_settings
from sim2real_ros.drivers.joystick import Joystick
from sim2real_ros.examples import example_path
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import read_text
from sim2real_ros.inputs.yaml_file import MAX_BYTES
from sim2real_ros.nodes.process.graph import Graph
from sim2real_ros.nodes.process.host import Host

_SPIN_PERIOD = 0.1  # s


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real joystick`."""
    parser.add_argument("deployment", type=example_path, help="A deployment file with a `joystick` section.")
    add_namespace_argument(parser)


def run(args: argparse.Namespace) -> int:
    """Relay the joystick until Ctrl-C."""
    settings = parse_settings(read_text(args.deployment, MAX_BYTES), args.deployment)
    where = Where(args.deployment)
    if settings.joystick is None:
        raise (where / "joystick").error("is required. The least is `joystick: {estop_button: 1}`.")
    check_joystick_settings(settings, where)
    graph = Graph("joystick", args.namespace, waits=True)
    try:
        _relay(graph, settings)
    except KeyboardInterrupt:
        return 0
    finally:
        graph.close()


def _relay(graph: Graph, settings: DeploymentSettings) -> NoReturn:
    """Spin the node, and say so whenever the joystick falls silent or comes back."""
    assert settings.joystick is not None
    host = Host(graph)
    joystick = Joystick(settings, host)
    topic = graph.node.resolve_topic_name(settings.joystick.topic)
    was_live = None
    while True:
        live = host.now() - joystick.heard_at < settings.safety.timeouts.estop
        if live != was_live:
            if live:
                progress(f"The joystick is live. Button {settings.joystick.estop_button} is the e-stop.")
            else:
                progress(f"Nothing on {topic}, so no heartbeat.")
        was_live = live
        graph.executor.spin_once(_SPIN_PERIOD)

"""Turn a joystick into goals, the e-stop and its heartbeat, until Ctrl-C.

It reads sensor_msgs/Joy, as `ros2 run joy joy_node` publishes it, and needs only the deployment file.
"""

from __future__ import annotations

import argparse

from sim2real_ros.cli.terminal.output import progress
from sim2real_ros.deployment.hardware_rules import check_joystick_settings
from sim2real_ros.deployment.settings import parse_settings
from sim2real_ros.drivers.joystick import Joystick
from sim2real_ros.examples import example_path
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import read_text
from sim2real_ros.inputs.yaml_file import MAX_BYTES
from sim2real_ros.nodes.process.graph import Graph
from sim2real_ros.nodes.process.host import Host


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("deployment", type=example_path, help="a deployment file with a `joystick` section")
    parser.add_argument("--namespace", default="", help="the robot's, if it has one")


def run(args: argparse.Namespace) -> int:
    settings = parse_settings(read_text(args.deployment, MAX_BYTES), args.deployment)
    where = Where(args.deployment)
    if settings.joystick is None:
        raise (where / "joystick").error("is required. The least is `joystick: {estop_button: 1}`.")
    check_joystick_settings(settings, where)
    graph = Graph("joystick", args.namespace, waits=True)
    try:
        host = Host(graph)
        joystick, topic, was_live = (
            Joystick(settings, host),
            graph.node.resolve_topic_name(settings.joystick.topic),
            None,
        )
        while True:
            live = host.now() - joystick.heard_at < settings.safety.timeouts.estop
            if live != was_live:
                stop = f"Button {settings.joystick.estop_button} is the e-stop."
                progress(f"The joystick is live. {stop}" if live else f"Nothing on {topic}, so no heartbeat.")
            was_live = live
            graph.executor.spin_once(0.1)
    except KeyboardInterrupt:
        return 0
    finally:
        graph.close()

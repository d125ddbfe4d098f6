"""Which remapping rules a stack can follow.

Its processes must agree on every name, since the gate manager records the rules for them all. And they must
keep to their own lease, or one robot could run on another's clearance.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

from sim2real_ros.deployment.driver_settings import ROS2_CONTROL
from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.nodes.bringup.processes import ROLES
from sim2real_ros.nodes.process import names, ros_arguments

# The guards tell these from a competing publisher, or from a controller that listens, by their names.
_KNOWN_BY_NAME = ("supervisor", "robot", "driver", "backstop")


def check_role_name(role: str, ros_args: Sequence[str]) -> None:
    """Raise `InputError` if a rule renames a node that the guards know by its name."""
    if role not in _KNOWN_BY_NAME:
        return
    for rule in ros_arguments.rules(ros_args):
        if rule.renames_node and rule.applies_to(role) and rule.target != role:
            raise InputError(
                f"-r {rule.text}: The {role} node cannot be renamed, since the guards know it by its name. "
                "Use a namespace."
            )


def check_driver_topics(deployment: Deployment, remapped: Callable[[str], str]) -> None:
    """Raise `InputError` if a rule moves a topic of the hardware that the driver could not follow."""
    driver = deployment.settings.robot.driver
    if deployment.backend != HARDWARE or driver is None:
        return
    topics = [output.topic for output in driver.outputs]
    if driver.interface is not None:
        topics.append(driver.states)
        reason = f"it is not on the ROS graph, but on {driver.interface}"
    elif driver.type == ROS2_CONTROL:
        reason = "the driver would check one controller and command another"
    else:
        return
    for topic in topics:
        if remapped(topic) != topic:
            raise (deployment.where / "robot.driver").error(
                f"{topic} cannot be remapped, since {reason}. Write the new name here"
            )


def check_stack_arguments(deployment: Deployment, namespace: str, ros_args: Sequence[str]) -> None:
    """Raise `InputError` unless ROS accepts the arguments, and every process of a stack can be given them."""
    if not ros_args:
        return
    for rule in ros_arguments.rules(ros_args):
        _check_same_for_all(rule)

    from sim2real_ros.nodes.process.graph import Graph  # only here is ROS needed

    as_gate_manager = [ros_arguments.START, "--enclave", "/sim2real/gates", *ros_args]
    with contextlib.closing(Graph("gates", namespace, as_gate_manager, waits=True)) as graph:
        check_driver_topics(deployment, graph.remapped)
        for topic in names.OWN_TOPICS:
            if graph.remapped(topic) != topic:
                raise InputError(
                    f"{topic} cannot be remapped: it links the processes of one stack, and follows its namespace."
                )


def _check_same_for_all(rule: ros_arguments.Rule) -> None:
    if rule.node in ROLES:
        raise InputError(
            f"-r {rule.text}: A rule must reach every process of the stack. Leave out '{rule.node}:'."
        )
    if rule.node:  # for some other node of a launch file
        return
    if rule.renames_node:
        raise InputError(f"-r {rule.text}: The stack's nodes cannot be renamed. Use a namespace.")
    if "~" in rule.text or "{node}" in rule.text:
        raise InputError(f"-r {rule.text}: ~ and {{node}} differ between the processes. Write the name out.")

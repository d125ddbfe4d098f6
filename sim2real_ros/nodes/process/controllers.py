"""Ask ros2_control's manager and controllers about themselves, switch them, and call a gripper's action.

The message types differ between ROS distributions. The installed ones are used, by their fields' names.
"""

from __future__ import annotations

import dataclasses
import importlib
import math
import uuid
from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import ParameterType
from rcl_interfaces.srv import GetParameters

from sim2real_ros.deployment.driver_settings import Output
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.drivers.controller_checks import Controller, ControllerChecks, ControllerFacts
from sim2real_ros.nodes.process.host import Host

POLL_PERIOD = 0.05  # s
LIST_PERIOD = 0.2  # s between questions to the manager
PATIENCE = 1.0  # s after which a question with no answer is asked again
SILENCE = 3.0  # s without an answer, after which the manager counts as gone
SWITCH_TIMEOUT = 2  # s that the manager may take over a switch
_PARAMETER_FIELDS = {
    ParameterType.PARAMETER_BOOL: "bool_value",
    ParameterType.PARAMETER_DOUBLE: "double_value",
    ParameterType.PARAMETER_STRING: "string_value",
    ParameterType.PARAMETER_STRING_ARRAY: "string_array_value",
}
_GRIPPER_ACTIONS = ("GripperCommand", "ParallelGripperCommand")


def _installed(module: str, name: str) -> Any:
    """Return a message, service or action type, or None if this computer lacks it."""
    try:
        return getattr(importlib.import_module(module), name, None)
    except ImportError:
        return None


class _Service:
    """A client whose answers are handed on by `poll`, and whose unanswered requests are dropped."""

    def __init__(self, host: Host, kind: Any, name: str, patience: float = PATIENCE) -> None:
        self._client = host.node.create_client(kind, name)
        self._now = host.now
        self._patience = patience
        self._pending: list[tuple[Any, float, Callable[[Any], object]]] = []

    @property
    def ready(self) -> bool:
        return bool(self._client.service_is_ready())

    @property
    def waiting(self) -> bool:
        return bool(self._pending)

    def ask(self, request: Any, on_answer: Callable[[Any], object]) -> None:
        """Send a request. `on_answer` gets the response, or None if there is none in time."""
        self._pending.append((self._client.call_async(request), self._now(), on_answer))

    def poll(self) -> None:
        for entry in list(self._pending):
            future, asked_at, on_answer = entry
            if future.done():
                self._pending.remove(entry)
                on_answer(future.result())
            elif self._now() - asked_at > self._patience:
                self._pending.remove(entry)
                self._client.remove_pending_request(future)
                on_answer(None)

    def cancel(self) -> None:
        for future, _, _ in self._pending:
            self._client.remove_pending_request(future)
        self._pending.clear()


class _Parameters:
    """Asks a controller for each parameter apart, since one that it lacks would void the answer for all."""

    def __init__(self, host: Host, node: str, names: list[str]) -> None:
        self.service = _Service(host, GetParameters, f"{node}/get_parameters")
        self._names = names
        self.values: dict[str, Any] = {}

    @property
    def complete(self) -> bool:
        return len(self.values) == len(self._names)

    def poll(self) -> None:
        self.service.poll()
        if self.complete or self.service.waiting or not self.service.ready:
            return
        for name in self._names:
            if name not in self.values:
                self._ask(name)

    def _ask(self, name: str) -> None:
        def store(response: Any) -> None:
            if response is None:
                return
            self.values[name] = None
            if response.values and response.values[0].type in _PARAMETER_FIELDS:
                self.values[name] = getattr(response.values[0], _PARAMETER_FIELDS[response.values[0].type])

        self.service.ask(GetParameters.Request(names=[name]), store)


class GripperAction:
    """Sends goals to a GripperCommand or ParallelGripperCommand action, whichever the graph has.

    It calls only the action's `send_goal` service. The joint states say all that a result would.
    """

    def __init__(self, host: Host, topic: str, joint: str, sends: bool) -> None:
        """One that never `sends` only looks for the action, and so needs no right to call it."""
        self._sends = sends
        self._host = host
        self._topic = topic
        self._joint = joint
        self._service: _Service | None = None
        self._action: Any = None
        self._absence = f"No gripper action is served at {topic}."
        self.failure = ""  # why the last goal was not accepted

    @property
    def unreachable(self) -> str:
        """Return why no goal can be sent, or ''."""
        is_found = self._action is not None and (self._service is None or self._service.ready)
        return "" if is_found else self._absence

    def poll(self) -> None:
        """Look for the action until it is found, and read the answers to goals."""
        if self._action is None:
            self._connect()
        elif self._service is not None:
            self._service.poll()

    def send(self, position: float, max_effort: float) -> bool:
        """Send a goal, which replaces the last. Return whether it was sent."""
        if self._service is None or not self._service.ready:
            return False
        request = self._action.Impl.SendGoalService.Request()
        request.goal_id.uuid = list(uuid.uuid4().bytes)
        command = request.goal.command
        if hasattr(command, "max_effort"):
            command.position = position
            command.max_effort = max_effort
        else:
            command.name = [self._joint]
            command.position = [position]
            command.effort = [max_effort]
        self._service.ask(request, self._on_answer)
        return True

    def _on_answer(self, response: Any) -> None:
        if response is None:
            self.failure = f"The gripper's action {self._topic} did not answer a goal within {SILENCE:g} s."
        elif not response.accepted:
            self.failure = f"The gripper's action {self._topic} rejected a goal."

    def _connect(self) -> None:
        node = self._host.node
        name = f"{node.resolve_topic_name(self._topic)}/_action/send_goal"
        kinds = dict(node.get_service_names_and_types()).get(name, [])
        for action in _GRIPPER_ACTIONS:
            if f"control_msgs/action/{action}_SendGoal" not in kinds:
                continue
            self._action = _installed("control_msgs.action", action)
            if self._action is None:
                self._absence = (
                    f"{self._topic} is a control_msgs/action/{action}, which is not installed here."
                )
            elif self._sends:
                self._service = _Service(self._host, self._action.Impl.SendGoalService, name, SILENCE)
            return


class Controllers:
    """Keeps `checks.facts` up to date. Call `poll` once per `POLL_PERIOD`."""

    def __init__(self, host: Host, deployment: Deployment, drives: bool = False) -> None:
        """Only one that `drives` makes the clients that can move the robot: the switch, and a gripper's."""
        self._host = host
        self.facts = ControllerFacts()
        self.checks = ControllerChecks(deployment, self.facts)
        self.switch_error = ""  # of the last switch
        settings = self.checks.settings
        self._manager = settings.controller_manager
        self._asked_at = -math.inf
        self._answered_at = host.now()

        self._parameters: dict[str, _Parameters] = {}
        self.grippers: dict[str, GripperAction] = {}
        for output in settings.outputs:
            if output.kind == "gripper":
                (joint,) = self.checks.joints(output)
                self.grippers[output.topic] = GripperAction(host, output.topic, joint, drives)
            elif node := self._node_of(output):
                names = self.checks.parameter_names(output)
                self._parameters[output.topic] = _Parameters(host, node, names)

        self._list_type = _installed("controller_manager_msgs.srv", "ListControllers")
        self._switch_type = _installed("controller_manager_msgs.srv", "SwitchController")
        self._list: _Service | None = None
        self._switch: _Service | None = None
        if self._list_type is not None:
            self._list = _Service(host, self._list_type, f"{self._manager}/list_controllers")
        if self._switch_type is not None and drives and settings.activate:
            name = f"{self._manager}/switch_controller"
            self._switch = _Service(host, self._switch_type, name, SWITCH_TIMEOUT + PATIENCE)

    @property
    def switching(self) -> bool:
        """Return whether a switch waits for its answer."""
        return self._switch is not None and self._switch.waiting

    @property
    def can_switch(self) -> bool:
        """Return whether the manager's switch_controller has been discovered."""
        return self._switch is not None and self._switch.ready

    def poll(self) -> None:
        """Store the answers that have arrived, and ask the questions that are due."""
        for topic, parameters in self._parameters.items():
            parameters.poll()
            if parameters.complete:
                self.facts.parameters[topic] = parameters.values
        for gripper in self.grippers.values():
            gripper.poll()
        self.facts.unreachable = {
            topic: reason for topic, gripper in self.grippers.items() if (reason := gripper.unreachable)
        }
        if self._switch is not None:
            self._switch.poll()
        self._poll_manager()

    def forget(self) -> None:
        """Drop every answer, so that the next run rests on fresh ones. A controller can be loaded anew."""
        self.facts.parameters.clear()
        for parameters in self._parameters.values():
            parameters.service.cancel()
            parameters.values = {}
        for gripper in self.grippers.values():
            gripper.failure = ""
        self.switch_error = ""
        self._forget_list()

    def awaited(self) -> str:
        """Return which answer is still missing, or ''."""
        for topic, parameters in self._parameters.items():
            if not parameters.complete and (parameters.service.ready or topic in self.facts.ours):
                return f"The controller behind {topic} has not told its order of joints yet."
        if self.facts.listed is None and not self.facts.unasked:
            return f"{self._manager} has not listed its controllers yet."
        if self._host.now() - self._answered_at > SILENCE and not self.facts.unasked:
            return f"{self._manager} has not answered for {SILENCE:g} s."
        return ""

    def switch(self, activate: list[str], deactivate: list[str]) -> None:
        """Ask for a switch that is made whole or not at all, within one cycle of the manager."""
        assert self._switch is not None
        request = self._switch_type.Request()
        request.activate_controllers = activate
        request.deactivate_controllers = deactivate
        request.strictness = request.STRICT
        request.timeout.sec = SWITCH_TIMEOUT

        def note_failure(response: Any) -> None:
            if response is None or not response.ok:
                reason = getattr(response, "message", "") or "See its log."  # Humble gives no message
                self.switch_error = f"{self._manager} did not activate {' and '.join(activate)}. {reason}"

        self._switch.ask(request, note_failure)
        self._forget_list()

    def _forget_list(self) -> None:
        if self._list is not None:
            self._list.cancel()
        self._asked_at = -math.inf
        self.facts.listed = None
        self.facts.ours = {}

    def _poll_manager(self) -> None:
        now = self._host.now()
        self.facts.unasked = self._why_unasked()
        if self._list is None or self.facts.unasked:
            self._answered_at = now
            self._forget_list()
            return
        self._list.poll()
        if now - self._asked_at >= LIST_PERIOD and not self._list.waiting and not self.switching:
            self._asked_at = now
            self._list.ask(self._list_type.Request(), self._store_list)

    def _why_unasked(self) -> str:
        if self._list is None:
            return f"{self._manager} cannot be asked: controller_manager_msgs is not installed here."
        if not self._list.ready:
            return f"{self._manager} cannot be asked: nothing serves {self._manager}/list_controllers."
        return ""

    def _store_list(self, response: Any) -> None:
        if response is None:
            return
        self._answered_at = self._host.now()
        listed = {}
        for entry in response.controller:
            interfaces = tuple(entry.claimed_interfaces or entry.required_command_interfaces)
            listed[entry.name] = Controller(entry.name, entry.state, entry.type, interfaces, entry.is_chained)
        self.facts.listed = listed
        self.facts.ours = {
            output.topic: listed[name]
            for output in self.checks.settings.outputs
            if (name := self._name_in_manager(output)) in listed
        }

    def _node_of(self, output: Output) -> str:
        """Return the node of the controller that gets an output's commands, after any remapping, or ''."""
        return dataclasses.replace(output, topic=self._host.graph.remapped(output.topic)).node

    def _name_in_manager(self, output: Output) -> str:
        """Return the name of an output's controller, or '' if it is not in the manager's namespace."""
        node = self._node_of(output)
        if not node:
            return ""
        resolve = self._host.node.resolve_service_name
        namespace, _, name = resolve(node).rpartition("/")
        return str(name) if namespace == resolve(self._manager).rpartition("/")[0] else ""

"""Ask ros2_control's forward controllers for their order of joints, which their commands do not carry."""

from __future__ import annotations

from typing import Any

from rcl_interfaces.srv import GetParameters

from sim2real_ros.deployment.driver_settings import FORWARD, DriverSettings

POLL_PERIOD = 0.25  # s
_PATIENCE = 20  # polls


class ControllerJoints:
    """Call `poll` now and then. It keeps asking, since a controller can be loaded anew."""

    def __init__(self, node: Any, settings: DriverSettings) -> None:
        self._settings = settings
        self._clients = {
            output.topic: node.create_client(
                GetParameters, output.topic.removesuffix("commands") + "get_parameters"
            )
            for output in settings.outputs
            if settings.type == FORWARD and output.topic.endswith("/commands")
        }
        self._asked: dict[str, tuple[Any, int]] = {}
        self._polls = 0
        self.joints: dict[str, tuple[str, ...]] = {}  # by command topic; empty if it has no such parameter

    def poll(self) -> None:
        self._polls += 1
        for topic, client in self._clients.items():
            future, when = self._asked.get(topic, (None, 0))
            if future is not None and future.done():
                values = future.result().values
                self.joints[topic] = tuple(values[0].string_array_value) if values else ()
            elif future is not None and self._polls - when < _PATIENCE:
                continue
            elif future is not None:
                client.remove_pending_request(future)
            self._asked.pop(topic, None)
            if client.service_is_ready():
                self._asked[topic] = client.call_async(GetParameters.Request(names=["joints"])), self._polls

    def forget(self) -> None:
        self.joints.clear()
        for topic, (future, _) in self._asked.items():
            self._clients[topic].remove_pending_request(future)
        self._asked.clear()

    def problem(self) -> str:
        for output in self._settings.outputs:
            theirs = self.joints.get(output.topic)
            if (
                theirs is None
                and output.topic in self._clients
                and self._clients[output.topic].service_is_ready()
            ):
                return f"The controller behind {output.topic} has not told its order of joints yet."
            if theirs and theirs != tuple(self._settings.names.get(name, name) for name in output.joints):
                return f"The controller behind {output.topic} takes its joints in another order: {', '.join(theirs)}."
        return ""

"""Ask ros2_control's forward controllers for their order of joints, which their commands do not carry.

The stack uses `controllers`, which asks much more. This serves programs that were written against an earlier release.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from rcl_interfaces.srv import GetParameters

from sim2real_ros.deployment.driver_settings import FORWARD, DriverSettings

POLL_PERIOD = 0.25  # s
_TIMEOUT_POLLS = 20  # after which a request with no answer is sent again


class _Request(NamedTuple):
    future: Any
    poll: int  # the number of the poll that sent it


class ControllerJoints:
    """Checks that each controller takes its joints in the order in which the driver sends them.

    Call `poll` once per `POLL_PERIOD`. It keeps asking, since a controller can be loaded anew.
    """

    def __init__(self, node: Any, settings: DriverSettings) -> None:
        self._settings = settings
        self._clients: dict[str, Any] = {}  # by command topic, like the two below
        for output in settings.outputs:
            if settings.type == FORWARD and output.topic.endswith("/commands"):
                service = output.topic.removesuffix("commands") + "get_parameters"
                self._clients[output.topic] = node.create_client(GetParameters, service)
        self._pending: dict[str, _Request] = {}
        self.joints: dict[str, tuple[str, ...]] = {}  # empty for a controller that has no such parameter
        self._polls = 0

    def poll(self) -> None:
        """Store the answers that have arrived, and ask again wherever no request is pending."""
        self._polls += 1
        for topic, client in self._clients.items():
            self._settle_request(topic)
            if topic not in self._pending and client.service_is_ready():
                future = client.call_async(GetParameters.Request(names=["joints"]))
                self._pending[topic] = _Request(future, self._polls)

    def forget(self) -> None:
        """Drop every answer and every pending request, so that the next run rests on a fresh answer."""
        self.joints.clear()
        for topic, request in self._pending.items():
            self._clients[topic].remove_pending_request(request.future)
        self._pending.clear()

    def problem(self) -> str:
        """Return why a command could reach the wrong joint, or ''. A controller that cannot be asked passes."""
        for output in self._settings.outputs:
            theirs = self.joints.get(output.topic)
            client = self._clients.get(output.topic)
            if theirs is None and client is not None and client.service_is_ready():
                return f"The controller behind {output.topic} has not told its order of joints yet."
            ours = tuple(self._settings.names.get(name, name) for name in output.joints)
            if theirs and theirs != ours:
                return f"The controller behind {output.topic} takes its joints in another order: {', '.join(theirs)}."
        return ""

    def _settle_request(self, topic: str) -> None:
        """End the topic's pending request if it has been answered or has timed out."""
        request = self._pending.get(topic)
        if request is None:
            return
        if request.future.done():
            values = request.future.result().values
            self.joints[topic] = tuple(values[0].string_array_value) if values else ()
            del self._pending[topic]
        elif self._polls - request.poll >= _TIMEOUT_POLLS:
            self._clients[topic].remove_pending_request(request.future)
            del self._pending[topic]

"""One process's place on the ROS graph: a node that sends and receives messages as bytes."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from sim2real_ros.inputs.errors import InputError, require
from sim2real_ros.nodes.process import names, ros_arguments

rclpy = require("rclpy", "ros")

from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy  # noqa: E402
from rclpy.signals import SignalHandlerOptions  # noqa: E402

Receiver = Callable[[bytes], object]


def reliable(depth: int = 10) -> QoSProfile:
    """Return the quality of service for reliable delivery, with a queue of `depth` messages."""
    return QoSProfile(depth=depth)


def best_effort(depth: int = 10) -> QoSProfile:
    """Return the quality of service for best effort. As a subscriber's, it matches either kind of publisher."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def latching() -> QoSProfile:
    """Return the quality of service that keeps the last message for subscribers that come later."""
    return QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def no_qos_warnings(end: str = "Subscription") -> Any:
    """Return event callbacks that print no warning about an incompatible quality of service.

    They are for a `Subscription` or a `Publisher`, as `end` says, that is meant to match only some of the others.
    """
    return event_callbacks(end, warns=False)


def event_callbacks(end: str, warns: bool = True) -> Any:
    """Return rclpy's default event callbacks for a `Subscription` or a `Publisher`, as `end` says."""
    try:
        events = importlib.import_module("rclpy.event_handler")
    except ImportError:  # its name in Humble
        events = importlib.import_module("rclpy.qos_event")
    return getattr(events, f"{end}EventCallbacks")(use_default_callbacks=warns)


def message_class(kind: str) -> Any:
    """Return the class of a type such as `std_msgs/msg/String`. Raise `InputError` if it is not installed."""
    package, _, name = kind.split("/")
    try:
        return getattr(importlib.import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"The message type {kind} is not installed ({error}).") from error


def full_node_name(endpoint: Any) -> str:
    """Return the name, with its namespace, of the node behind a publisher or subscriber that the graph lists."""
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


class Graph:
    """An rclpy node with its own executor and context, so that one process can be on several graphs.

    Once a thread spins it, only that thread may add or remove a topic, a timer or a client: see `submit`.
    """

    def __init__(
        self,
        name: str,
        namespace: str = "",
        ros_args: Sequence[str] = (),
        domain: int | None = None,
        waits: bool = False,
    ) -> None:
        """A node that `waits` has coroutine callbacks, which the events executor cannot run."""
        self._closers: list[Callable[[], object]] = []
        self.context = rclpy.Context()
        # Applied to each callback that is added from now on.
        self.wrap_callback: Callable[[Callable[..., Any]], Callable[..., Any]] = lambda callback: callback
        try:
            rclpy.init(
                args=list(ros_args),
                context=self.context,
                domain_id=domain,
                signal_handler_options=SignalHandlerOptions.NO,
            )
            self.node = rclpy.create_node(
                name,
                namespace=namespace or None,
                context=self.context,
                enable_rosout=False,
                start_parameter_services=False,
            )
            self.remaps = _remaps(self.node, ros_args)
        except Exception as error:  # rclpy's exceptions share no base class
            raise InputError(f"ROS cannot start the node '{name}': {' '.join(str(error).split())}") from error
        executor_class = SingleThreadedExecutor if waits else _fastest_executor()
        self.executor = executor_class(context=self.context)
        self.executor.add_node(self.node)
        self._refuse_chained_remaps()

    @property
    def namespace(self) -> str:
        """Return the node's namespace, with no slash at either end."""
        return str(self.node.get_namespace()).strip("/")

    def remapped(self, topic: str) -> str:
        """Return the full name that a rule gives `topic`, or else `topic` as it is."""
        return self.remaps.get(self.node.resolve_topic_name(topic, only_expand=True), topic)

    def subscribe(
        self, topic: str, kind: str, receiver: Callable[..., object], qos: QoSProfile, **options: Any
    ) -> Any:
        """Subscribe to `topic`, and return the subscription. `receiver` gets each message as CDR bytes."""
        if topic in names.OWN_TOPICS:  # see `advertise`
            options.setdefault("event_callbacks", no_qos_warnings())
        callback = self.wrap_callback(receiver)
        return self.node.create_subscription(message_class(kind), topic, callback, qos, raw=True, **options)

    def serve(self, service: str, kind: Any, answer: Callable[[Any, Any], Any]) -> None:
        """Offer a service of the class `kind`. `answer` takes the request and the response, and returns the latter."""
        self.node.create_service(kind, service, self.wrap_callback(answer))

    def advertise(self, topic: str, kind: str, qos: QoSProfile) -> Any:
        """Return a publisher on `topic`. It takes CDR bytes as well as messages."""
        # The supervisor listens for the e-stop in several ways at once, and one match is enough. The ends of our
        # own topics always match, and each warning that might come slows every spin of rclpy's ordinary executor.
        is_quiet = kind == names.BOOL or topic in names.OWN_TOPICS
        events = no_qos_warnings("Publisher") if is_quiet else None
        return self.node.create_publisher(message_class(kind), topic, qos, event_callbacks=events)

    def repeat(self, period: float, callback: Callable[[], object]) -> Any:
        """Call `callback` every `period` seconds on the steady clock, whatever the time of day or a simulator does."""
        clock = rclpy.clock.Clock(clock_type=rclpy.clock.ClockType.STEADY_TIME)
        return self.node.create_timer(period, self.wrap_callback(callback), clock=clock)

    def submit(self, work: Callable[[], Any]) -> Future[Any]:
        """Have the thread that spins this node call `work`, and return a future of its result.

        rclpy cannot change a node from any other thread.
        """
        outcome: Future[Any] = Future()

        def attempt() -> None:
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

        self.executor.create_task(self.wrap_callback(attempt))
        return outcome

    def on_close(self, closer: Callable[[], object]) -> None:
        """Have `close` call `closer`, to end something that the node does not know of."""
        self._closers.append(closer)

    def close(self) -> None:
        """Leave the graph. No other thread may still be spinning the node."""
        self.executor.shutdown()
        for closer in self._closers:
            closer()
        self.node.destroy_node()
        self.context.try_shutdown()

    def _refuse_chained_remaps(self) -> None:
        """Refuse a rule whose target is remapped too.

        rclpy remaps a name again when it lists a topic's endpoints, so a guard would watch the wrong topic.
        """
        for source, target in self.remaps.items():
            if target in self.remaps:
                self.close()
                raise InputError(
                    f"{source} is remapped to {target}, and that to {self.remaps[target]}. "
                    "A rule's target may not be remapped too, or the guards would watch the wrong topic."
                )


def _remaps(node: Any, ros_args: Sequence[str]) -> dict[str, str]:
    """Return the full name of each topic that is remapped for `node`, with the name that it gets."""
    remaps = {}
    for rule in ros_arguments.rules(ros_args):
        if rule.is_for_topic:
            source = node.resolve_topic_name(rule.source, only_expand=True)
            target = node.resolve_topic_name(rule.source)
            if target != source:
                remaps[source] = target
    return remaps


def _fastest_executor() -> Any:
    try:
        return importlib.import_module("rclpy.experimental").EventsExecutor
    except (ImportError, AttributeError):  # before Jazzy's later patches
        return SingleThreadedExecutor

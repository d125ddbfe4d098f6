"""An operator's client of a running stack: its status, its services, a goal, and the e-stop's heartbeat."""

from __future__ import annotations

import contextlib
import json
import math
import os
import secrets
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent import futures
from pathlib import Path
from typing import Any, cast

from sim2real_ros.control.status import GateStatus, GoalFormat, PolicyStanding, RunVerdict
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.gates.keeper import Reply
from sim2real_ros.gates.signing import approval_message, sign, start_message
from sim2real_ros.inputs.errors import InputError, suggest
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph, reliable
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.nodes.process.lockstep_host import EARLY, LockstepHost
from sim2real_ros.safety.authority import Mode
from sim2real_ros.wire.plain import GOAL_TYPES, decode_json, encode_bool, encode_goal

PUBLISH_PERIOD = 0.05  # s between goals, and between heartbeats

# In s of real time.
_WATCHDOG_PERIOD = 0.2
_GOAL_PATIENCE = 10.0
_DISCOVERY_POLL_PERIOD = 0.01
_SPIN_TIMEOUT = 0.05  # which bounds how long `close` waits for the thread

_GATE_SERVICE_TIMEOUTS = 10  # times `timeout`: a stop, for one, answers only after the ramp and the verdict
_HINT = "Is the stack up, with the same ROS_DOMAIN_ID and --namespace?"


class Unreachable(InputError):
    """Nothing on the graph answered in time."""


class Operator:
    """Reads a stack's status and calls its services. Its node spins on a thread of its own.

    After `join`, it publishes `goal` and `heartbeat` for as long as they are set. Only that thread may
    change the node, so anything that adds a topic, a timer or a client goes through `in_thread`.
    """

    stage = EARLY  # of a lockstep tick
    waits = True  # as for a `Graph`: it spins on rclpy's ordinary executor

    def __init__(
        self,
        namespace: str = "",
        timeout: float = 10.0,
        domain: int | None = None,
        ros_args: Sequence[str] = (),
    ) -> None:
        """`timeout` is how long the graph may stay silent, in s of real time."""
        self.graph = Graph(f"operator_{secrets.token_hex(4)}", namespace, ros_args, domain, waits=self.waits)
        self.timeout = timeout
        self.goal: Sequence[float] | None = None
        self.heartbeat = False
        self.heartbeat_until = -math.inf  # on the steady clock: for a button that must keep renewing it
        self.host: Host | None = None  # set by `join`
        self.watchdog: Callable[[], object] = lambda: None  # called during a wait; may raise, to end it
        self._status = cast(GateStatus, {})  # empty until the first arrives
        self._status_received_at = time.monotonic()
        self._status_arrived = threading.Condition()
        self._clients: dict[str, Any] = {}
        self._closing = False
        self._goal_is_linked = False  # the policy has been seen to hear our goal
        self.graph.subscribe(names.GATE_STATUS, names.STRING, self._store_gate_status, reliable(1))
        self._thread = threading.Thread(target=self._spin, name="operator", daemon=True)
        self._thread.start()

    def __enter__(self) -> Operator:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the thread and leave the graph. The goal and the heartbeat end with it."""
        self._closing = True
        self._thread.join()
        if self.host is not None:
            self.host.leave()
        self.graph.close()

    def wait_for(
        self, condition: Callable[[GateStatus], object], what: str = "a status", limit: float | None = None
    ) -> GateStatus:
        """Return the first status from now on that meets `condition`.

        Raise `Unreachable` if the gate manager falls silent, or after `limit` seconds of real time.
        `what` names the condition in that error.
        """
        start = time.monotonic()
        with self._status_arrived:
            while True:
                is_new = self._status_arrived.wait(_WATCHDOG_PERIOD)
                if is_new and condition(self._status):
                    return self._status
                self.watchdog()
                if self._gate_manager_is_silent(start):
                    raise Unreachable(
                        f"The gate manager is silent in the namespace '/{self.graph.namespace}'. {_HINT}"
                    )
                if limit is not None and time.monotonic() - start > limit:
                    problems = " ".join(self._status.get("problems", {}).values())
                    raise Unreachable(f"Waited {limit:g} s for {what}. {problems}")

    def status(self) -> GateStatus:
        """Wait for the next status, and return it."""
        return self.wait_for(lambda _: True)

    def latest(self) -> tuple[GateStatus, float]:
        """Return the last status and its age in s, without waiting. Before the first, the status is empty."""
        return self._status, time.monotonic() - self._status_received_at

    def wait_until_ready(self) -> GateStatus:
        """Wait until no process has a problem, and return that status."""
        return self.wait_for(lambda status: not status["problems"], "every process to be ready", self.timeout)

    def join(self) -> None:
        """Start publishing `goal` and `heartbeat`, on the graph's own clock."""
        status = self.status()
        if self.host is None:
            self.in_thread(lambda: self._join(status))
            self.wait_for(
                lambda _: self.host is not None and not self.host.problem(), "the lockstep", self.timeout
            )

    def client(self, service: str, takes_fields: bool = False) -> Any:
        """Return the rclpy client of a service. Ask for it early, and a later call need not wait for discovery."""
        # ROS is imported late throughout this file, so that a missing one is reported by `graph`.
        from rcl_interfaces.srv import SetParametersAtomically
        from std_srvs.srv import Trigger

        if service not in self._clients:
            kind = SetParametersAtomically if takes_fields else Trigger
            self._clients[service] = self.in_thread(lambda: self.graph.node.create_client(kind, service))
        return self._clients[service]

    def call(self, service: str, fields: dict[str, Any] | None = None) -> Reply:
        """Call a service and return its reply: a `Trigger`, or with `fields` a `SetParametersAtomically`."""
        from std_srvs.srv import Trigger

        from sim2real_ros.nodes.process.fields import to_request

        client = self.client(service, takes_fields=fields is not None)
        start = time.monotonic()
        while not client.service_is_ready():
            time.sleep(_DISCOVERY_POLL_PERIOD)
            if time.monotonic() - start > self.timeout:
                raise Unreachable(f"The service {client.service_name} is not there. {_HINT}")

        request = Trigger.Request() if fields is None else to_request(fields)
        answered = threading.Event()
        future = self.in_thread(lambda: client.call_async(request))
        self.in_thread(lambda: future.add_done_callback(lambda _: answered.set()))

        limit = self.timeout
        if service.startswith("gates/"):
            limit *= _GATE_SERVICE_TIMEOUTS
        while not answered.wait(_WATCHDOG_PERIOD):
            self.watchdog()
            if self._gate_manager_is_silent(start) or time.monotonic() - start > limit:
                raise Unreachable(f"The service {client.service_name} did not answer.")

        answer = future.result()
        if fields is None:
            return Reply(answer.success, answer.message)
        return Reply(answer.result.successful, answer.result.reason)

    def start(
        self,
        mode: str | None = None,
        seconds: float | None = None,
        support_confirmed: bool = False,
        operator: str = "",
        key: Path | None = None,
        policy: str = MAIN,
        stand: bool = False,
    ) -> Reply:
        """Ask for a run, and return once it has begun or has been refused.

        `mode` defaults to the clearance. With `key`, the file of `operator`'s private key, the start is signed.
        `policy` names one of the deployment's. With `stand`, the robot only stands up.
        """
        self._await_goal_link()
        signature = None
        if key is not None:
            mode = mode or self.standing_of(policy)["clearance"]
            signature = self._start_signature(key, policy, mode, operator)
        fields = {
            "mode": mode,
            "seconds": seconds,
            "support_confirmed": support_confirmed,
            "operator": operator,
            "signature": signature,
            "policy": policy,
            "stand": stand,
        }
        return self.call(names.START_WITH, fields)

    def switch(
        self,
        policy: str,
        mode: str | None = None,
        support_confirmed: bool = False,
        operator: str = "",
        key: Path | None = None,
    ) -> Reply:
        """Ask for `policy` to take over from the one that runs, and return once it has or has been refused.

        `mode` defaults to the present run's, or to the policy's clearance if that is lower.
        """
        signature = None
        if key is not None:
            modes = (self.status()["mode"], self.standing_of(policy)["clearance"])
            mode = mode or min(modes, key=lambda name: Mode[name.upper()])
            signature = self._start_signature(key, policy, mode, operator)
        fields = {
            "mode": mode,
            "support_confirmed": support_confirmed,
            "operator": operator,
            "signature": signature,
            "policy": policy,
        }
        return self.call(names.SWITCH, fields)

    def stop(self, lie_down: bool = False, support_confirmed: bool = False) -> Reply:
        """Ask for an ordinary stop, and return once the run is over, or with what the run first asks for."""
        return self.call(names.STOP_WITH, {"lie_down": lie_down, "support_confirmed": support_confirmed})

    def standing_of(self, policy: str) -> PolicyStanding:
        """Return where one of the deployment's policies stands. Raise InputError if it has no such policy."""
        policies = self.status()["policies"]
        if policy not in policies:
            raise InputError(f"The deployment has no policy '{policy}'. {suggest(policy, policies)}")
        return policies[policy]

    def wait_for_verdict(self, run: int) -> RunVerdict:
        """Wait until a run that has started is over, and return its verdict."""

        def is_over(status: GateStatus) -> bool:
            is_idle = status["run"] >= run and status["phase"] == "idle"
            has_been_followed = status["run"] > run and (status["last_result"]["run"] or 0) >= run
            return is_idle or has_been_followed

        status = self.wait_for(is_over)
        result = status["last_result"]
        if result["run"] != run:
            return {"run": run, "passed": False, "failures": ["The gate manager restarted."], "log": None}
        assert result["log"] is not None
        return cast(RunVerdict, {**result, "log": os.path.normpath(Path(status["folder"]) / result["log"])})

    def review(self, policy: str = MAIN) -> dict[str, Any]:
        """Return the gate manager's review of a policy's evidence for the next mode, as JSON."""
        self.standing_of(policy)
        return dict(json.loads(self.call(names.REVIEW_OF, {"policy": policy}).text))

    def approve(
        self,
        mode: str,
        operator: str,
        evidence: str,
        key: Path | None = None,
        note: str = "",
        policy: str = MAIN,
    ) -> Reply:
        """Approve `mode` in `operator`'s name, on the review with the id `evidence`. With `key`, sign it."""
        signature = None
        if key:
            fingerprint = self.standing_of(policy)["fingerprint"]
            signature = sign(key, approval_message(fingerprint, mode, evidence, operator))
        fields = {
            "mode": mode,
            "operator": operator,
            "evidence": evidence,
            "signature": signature,
            "note": note,
            "policy": policy,
        }
        return self.call(names.APPROVE, fields)

    def judge(
        self,
        outcome: str,
        operator: str = "",
        run: int | None = None,
        note: str = "",
        policy: str | None = None,
    ) -> Reply:
        """Say whether a run was a `success` or a `failure`: by default the one in progress, or else the last."""
        fields = {"outcome": outcome, "run": run, "operator": operator, "note": note, "policy": policy}
        return self.call(names.JUDGE, fields)

    def on_join(self, host: Host, status: GateStatus) -> None:
        """Add a subclass's own topics and timers. It is called once, on the thread that spins the node."""

    def in_thread(self, work: Callable[[], Any]) -> Any:
        """Call `work` on the thread that spins the node. Return what it returns, or raise what it raises."""
        outcome = self.graph.submit(work)
        if not futures.wait([outcome], self.timeout).done:
            raise Unreachable("This command has lost the graph.")
        return outcome.result()

    def _start_signature(self, key: Path, policy: str, mode: str, operator: str) -> str:
        fingerprint = self.standing_of(policy)["fingerprint"]
        status = self.status()
        supervisor = status["supervisor"].get("instance", "")
        return sign(key, start_message(fingerprint, mode, status["run"] + 1, supervisor, operator))

    def _gate_manager_is_silent(self, start: float) -> bool:
        """Return whether no status has arrived for `timeout` seconds of a wait that began at `start`."""
        return time.monotonic() - max(self._status_received_at, start) > self.timeout

    # The rest runs on the thread that spins the node.

    def _spin(self) -> None:
        """Spin until `close`. It outlives an error in a callback, or no call could reach the e-stop any more."""
        printed: set[str] = set()
        while not self._closing:
            try:
                self.graph.executor.spin_once(_SPIN_TIMEOUT)
            except Exception as error:
                if repr(error) not in printed:
                    printed.add(repr(error))
                    traceback.print_exception(error)

    def _store_gate_status(self, data: bytes) -> None:
        try:
            status = decode_json(data)
        except ValueError:
            return
        with self._status_arrived:
            self._status = cast(GateStatus, status)
            self._status_received_at = time.monotonic()
            self._status_arrived.notify_all()

    def _await_goal_link(self) -> None:
        """Wait once for the policy to hear our goal. Discovery can take seconds, which a run would spend idle."""
        if self.goal is None or self.host is None or self._goal_is_linked:
            return
        first = self.status()
        if first["goal"] is None or first["problems"]:
            return
        with contextlib.suppress(Unreachable):  # the run then warns that it has no goal
            self.wait_for(
                lambda status: status.get("goals_heard") != first.get("goals_heard", 0), limit=_GOAL_PATIENCE
            )
        self._goal_is_linked = True

    def _join(self, status: GateStatus) -> None:
        host = LockstepHost(self.graph, self.stage) if status["lockstep"] else Host(self.graph)
        if status.get("use_sim_time"):
            host.follow_sim_clock()
        self._start_heartbeat_timer(host, status["estop_topics"][0])
        if status["goal"]:
            self._start_goal_timer(host, status["goal"])
        self.on_join(host, status)
        self.host = host

    def _start_heartbeat_timer(self, host: Host, topic: str) -> None:
        publish, _ = host.publisher(topic, names.BOOL)

        def publish_if_set() -> None:
            if self.heartbeat or time.monotonic() < self.heartbeat_until:
                publish(encode_bool(False))  # a heartbeat is a message that says "not pressed"

        host.every(PUBLISH_PERIOD, publish_if_set)

    def _start_goal_timer(self, host: Host, goal_format: GoalFormat) -> None:
        message = goal_format.get("message", goal_format["type"])  # a stack of an earlier release has none
        publish, _ = host.publisher(goal_format["topic"], GOAL_TYPES[message])

        def publish_if_set() -> None:
            goal = self.goal  # read once, since another thread sets it
            if goal is not None:
                publish(encode_goal(message, goal))

        host.every(PUBLISH_PERIOD, publish_if_set)

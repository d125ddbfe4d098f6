"""An operator's hands on the graph: the services, a goal, and the e-stop with its heartbeat."""

from __future__ import annotations

import json
import math
import secrets
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent import futures
from pathlib import Path
from typing import Any

from sim2real_ros.gates.keeper import Reply
from sim2real_ros.gates.signing import approval_message, sign, start_message
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import Graph, reliable
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.nodes.process.lockstep_host import EARLY, LockstepHost
from sim2real_ros.wire.plain import GOAL_TYPES, decode_json, encode_bool, encode_goal

Status = dict[str, Any]
PUBLISH_PERIOD = 0.05  # s


class Unreachable(InputError):
    """Nothing on the graph answered in time."""


class Operator:
    """Spins on a thread of its own. `goal` and `heartbeat` are published for as long as they are set."""

    stage = EARLY  # of a lockstep tick

    def __init__(self, namespace: str = "", timeout: float = 10.0, domain: int | None = None) -> None:
        """`timeout` is how long the graph may stay silent, in s of real time."""
        self.graph = Graph(f"operator_{secrets.token_hex(4)}", namespace, domain=domain, waits=True)
        self.timeout = timeout
        self.goal: Sequence[float] | None = None
        self.heartbeat = False
        self.heartbeat_until = -math.inf  # on the steady clock: for a button that must keep renewing it
        self.host: Host | None = None
        self.watchdog: Callable[[], object] = lambda: None  # may raise, to end a wait early
        self._status: Status = {}
        self._heard = time.monotonic()
        self._news = threading.Condition()
        self._clients: dict[str, Any] = {}
        self._closing = False
        self.graph.subscribe(names.GATE_STATUS, names.STRING, self._hear, reliable(1))
        self._thread = threading.Thread(target=self._spin, name="operator", daemon=True)
        self._thread.start()

    def __enter__(self) -> Operator:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing = True
        self._thread.join()
        if self.host is not None:
            self.host.leave()
        self.graph.close()

    def wait_for(
        self, condition: Callable[[Status], object], what: str = "a status", limit: float | None = None
    ) -> Status:
        """The first status from now on that meets `condition`, within `limit` seconds of real time."""
        start = time.monotonic()
        with self._news:
            while True:
                if self._news.wait(0.2) and condition(self._status):
                    return self._status
                self.watchdog()
                if time.monotonic() - max(self._heard, start) > self.timeout:
                    raise Unreachable(
                        f"The gate manager is silent in the namespace '/{self.graph.namespace}'. {_HINT}"
                    )
                if limit is not None and time.monotonic() - start > limit:
                    problems = " ".join(self._status.get("problems", {}).values())
                    raise Unreachable(f"Waited {limit:g} s for {what}. {problems}")

    def status(self) -> Status:
        return self.wait_for(lambda _: True)

    def latest(self) -> tuple[Status, float]:
        """The last status and its age in s, without waiting."""
        return self._status, time.monotonic() - self._heard

    def wait_until_ready(self) -> Status:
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
        from rcl_interfaces.srv import SetParametersAtomically
        from std_srvs.srv import Trigger

        if service not in self._clients:
            kind = SetParametersAtomically if takes_fields else Trigger
            self._clients[service] = self.in_thread(lambda: self.graph.node.create_client(kind, service))
        return self._clients[service]

    def call(self, service: str, fields: dict[str, Any] | None = None) -> Reply:
        """A `Trigger`, or with `fields` a `SetParametersAtomically`."""
        from std_srvs.srv import Trigger

        from sim2real_ros.nodes.process.fields import to_request

        client = self.client(service, fields is not None)
        start = time.monotonic()
        answered = threading.Event()
        while not client.service_is_ready():
            if answered.wait(0.01) or time.monotonic() - start > self.timeout:
                raise Unreachable(f"The service {client.service_name} is not there. {_HINT}")
        future = self.in_thread(
            lambda: client.call_async(Trigger.Request() if fields is None else to_request(fields))
        )
        self.in_thread(lambda: future.add_done_callback(lambda _: answered.set()))
        while not answered.wait(0.2):
            self.watchdog()
            silent = time.monotonic() - max(self._heard, start) > self.timeout
            if silent or time.monotonic() - start > self.timeout * (
                10 if service.startswith("gates/") else 1
            ):
                raise Unreachable(f"The service {client.service_name} did not answer.")
        answer = future.result()
        return (
            Reply(answer.success, answer.message)
            if fields is None
            else Reply(answer.result.successful, answer.result.reason)
        )

    def start(
        self,
        mode: str | None = None,
        seconds: float | None = None,
        support_confirmed: bool = False,
        operator: str = "",
        key: Path | None = None,
    ) -> Reply:
        signature = None
        if key is not None:
            status = self.status()
            mode = mode or status["clearance"]
            supervisor = status["supervisor"].get("instance", "")
            signature = sign(
                key, start_message(status["fingerprint"], mode, status["run"] + 1, supervisor, operator)
            )
        fields = {"mode": mode, "seconds": seconds, "support_confirmed": support_confirmed}
        return self.call(names.START_WITH, {**fields, "operator": operator, "signature": signature})

    def wait_for_verdict(self, run: int) -> Status:
        """The ledger's word on a run that has started: `run`, `passed`, `failures` and `log`."""
        status = self.wait_for(
            lambda status: status["run"] > run or (status["run"] == run and status["phase"] == "idle")
        )
        if status["last_result"]["run"] != run:
            return {"run": run, "passed": False, "failures": ["The gate manager restarted."], "log": None}
        return {**status["last_result"], "log": str(Path(status["folder"]) / status["last_result"]["log"])}

    def review(self) -> Status:
        return dict(json.loads(self.call(names.REVIEW_JSON).text))

    def approve(
        self, mode: str, operator: str, evidence: str, key: Path | None = None, note: str = ""
    ) -> Reply:
        signature = key and sign(
            key, approval_message(self.status()["fingerprint"], mode, evidence, operator)
        )
        fields = {
            "mode": mode,
            "operator": operator,
            "evidence": evidence,
            "signature": signature,
            "note": note,
        }
        return self.call(names.APPROVE, fields)

    def on_join(self, host: Host, status: Status) -> None:
        """Where a subclass adds topics of its own."""

    def _spin(self) -> None:
        """Outlives an error in a callback, or no call could reach the e-stop any more."""
        printed: set[str] = set()
        while not self._closing:
            try:
                self.graph.executor.spin_once(0.05)
            except Exception as error:
                if repr(error) not in printed:
                    printed.add(repr(error))
                    traceback.print_exception(error)

    def in_thread(self, work: Callable[[], Any]) -> Any:
        """Return what `work` returns on the thread, or raise what it raises. Nodes change only there."""
        outcome = self.graph.submit(work)
        if not futures.wait([outcome], self.timeout).done:
            raise Unreachable("This command has lost the graph.")
        return outcome.result()

    def _hear(self, data: bytes) -> None:
        try:
            status = decode_json(data)
        except ValueError:
            return
        with self._news:
            self._status, self._heard = status, time.monotonic()
            self._news.notify_all()

    def _is_beating(self) -> bool:
        return self.heartbeat or time.monotonic() < self.heartbeat_until

    def _join(self, status: Status) -> None:
        host = LockstepHost(self.graph, self.stage) if status["lockstep"] else Host(self.graph)
        beat, _ = host.publisher(status["estop_topics"][0], names.BOOL)
        host.every(PUBLISH_PERIOD, lambda: self._is_beating() and beat(encode_bool(False)))
        if goal := status["goal"]:
            send, _ = host.publisher(goal["topic"], GOAL_TYPES[goal["type"]])
            host.every(
                PUBLISH_PERIOD,
                lambda: (values := self.goal) is not None and send(encode_goal(goal["type"], values)),
            )
        self.on_join(host, status)
        self.host = host


_HINT = "Is the stack up, with the same ROS_DOMAIN_ID and --namespace?"

"""The gate manager's process: the lease, the ledger, and the status of the whole."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rclpy.task import Future

from sim2real_ros.control.journal import Journal
from sim2real_ros.gates.keeper import Keeper
from sim2real_ros.gates.margin import stress_command
from sim2real_ros.gates.peers import Peers
from sim2real_ros.gates.runs import RunControl
from sim2real_ros.nodes.bringup.processes import roles
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.diagnostics import diagnostics
from sim2real_ros.nodes.process.gate_services import GateServices
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.member import RECORD_DEPTH, STATUS_PERIOD, Setting
from sim2real_ros.record.cycles import GATES, POLICY
from sim2real_ros.safety.authority import Phase
from sim2real_ros.wire.cdr import decoder
from sim2real_ros.wire.plain import decode_json, encode_json


class GatesNode:
    def __init__(self, setting: Setting) -> None:
        self.host = host = setting.host
        self.deployment = setting.deployment
        settings = setting.deployment.settings
        stress = stress_command(self.deployment, setting.storage)
        self.keeper = Keeper(settings.gates, setting.mark, setting.storage, time.time, stress)
        self.peers = Peers([role for role in roles(self.deployment) if role != GATES], setting.mark.value)
        self.leaving = False
        self._worker = ThreadPoolExecutor(1)
        send_event, _ = host.publisher(names.EVENTS, names.STRING, reliable(RECORD_DEPTH))
        journal = Journal(GATES, lambda event: send_event(encode_json(event)))
        self.runs = RunControl(
            self.keeper,
            self.peers,
            journal,
            settings.safety.ramp_time,
            self._submit,
            self.deployment.halt_time,
        )
        self._send_lease, _ = host.publisher(names.LEASE, names.STRING)
        self._send_status, _ = host.publisher(names.GATE_STATUS, names.STRING)
        self._waiting: list[tuple[Callable[[], bool], Future]] = []
        host.subscribe(names.STATUS, names.STRING, self._hear_status, reliable(50))
        host.every(min(STATUS_PERIOD, settings.safety.timeouts.lease / 5), self.renew)
        publisher = host.graph.advertise("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray", reliable())
        host.graph.repeat(
            1.0, lambda: publisher.publish(diagnostics(self.status(), host.graph.namespace, host.stamp_now()))
        )
        self._services = GateServices(self)

    def renew(self) -> None:
        self.runs.poll(self.host.now())
        self._send_lease(encode_json(self.runs.lease().as_json()))
        self._send_status(encode_json(self.status()))
        for waiter in [waiter for waiter in self._waiting if waiter[0]()]:
            self._waiting.remove(waiter)
            waiter[1].set_result(None)

    def until(self, condition: Callable[[], bool]) -> Future:
        future = Future(executor=self.host.graph.executor)
        self._waiting.append((condition, future))
        return future

    def status(self) -> dict[str, Any]:
        now = self.host.now()
        standing = self.keeper.standing
        settings = self.deployment.settings
        goal = settings.policy.goal
        problems = self.peers.problems(now)
        if self.host.problem():
            problems[GATES] = f"The gates process says: {self.host.problem()}"
        if ledger := self.keeper.ledger_problems():
            problems["ledger"] = f"Nothing is being recorded. {ledger[0]}"
        return {
            "name": settings.name,
            "backend": self.deployment.backend,
            "lockstep": self.host.lockstep,
            "time": now,
            "fingerprint": self.keeper.fingerprint.value,
            "folder": str(self.keeper.storage.folder),
            "clearance": standing.clearance.label,
            "reason": standing.reason,
            "passes": len(standing.passes),
            "needed_runs": settings.gates.runs,
            "latch": standing.latch,
            "run": standing.last_run,
            "mode": self.runs.mode.label,
            "phase": self.runs.phase.name.lower(),
            "last_result": self.runs.last_result(),
            "problems": problems,
            "warnings": self.peers.status(POLICY, now).get("warnings", []),
            "supervisor": self.peers.status("supervisor", now),
            "robot": self.peers.status("robot", now) if "robot" in self.peers.expected else {},
            "joints": self.deployment.joints,
            "goal": goal
            and {
                "type": goal.type,
                "size": goal.size,
                "min": goal.min,
                "max": goal.max,
                "topic": settings.topics.goal,
            },
            "estop_topics": settings.topics.estops,
        }

    def begin_shutdown(self) -> None:
        self.leaving = True
        self.runs.stop("The gate manager is shutting down.", self.host.now())

    def busy(self) -> bool:
        return self.runs.phase != Phase.IDLE

    def close(self) -> None:
        self._worker.shutdown()
        self.keeper.ledger.close()

    @decoder
    def _hear_status(self, data: bytes) -> None:
        self.peers.hear(decode_json(data), self.host.now())

    def _submit(self, *call: Any) -> Any:
        future = self._worker.submit(*call)
        if self.host.lockstep:  # simulated time waits for the verdict
            future.exception()
        return future

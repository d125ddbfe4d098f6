"""The gate manager's process: the lease, the ledger, and the status of the whole."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, cast

from sim2real_ros.control.journal import Journal
from sim2real_ros.control.status import GateStatus, GoalFormat, PolicyStanding
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.policies import NamedPolicy, load_policies, policies_digest
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.gates.job import Job
from sim2real_ros.gates.keeper import Keeper
from sim2real_ros.gates.margin import stress_command
from sim2real_ros.gates.peers import Peers
from sim2real_ros.gates.runs import RunControl
from sim2real_ros.gates.stance import Stance
from sim2real_ros.gates.starts import GatedPolicy
from sim2real_ros.nodes.bringup.processes import roles
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.diagnostics import diagnostics
from sim2real_ros.nodes.process.gate_services import GateServices
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.nodes.process.member import RECORD_DEPTH, STATUS_PERIOD, Setting
from sim2real_ros.nodes.process.statuses import StatusInbox
from sim2real_ros.record.cycles import GATES, POLICY, SUPERVISOR
from sim2real_ros.safety.authority import Phase
from sim2real_ros.wire.plain import encode_json

_RENEWALS_PER_TIMEOUT = 5  # of the lease, at least
_DIAGNOSTICS_PERIOD = 1.0  # s of real time


class GatesNode:
    """Connects the rules in `gates` to the graph: statuses and operators' requests in, leases out.

    It is no `Member`, since it issues the lease that the members follow.
    """

    def __init__(self, setting: Setting) -> None:
        host = setting.host
        deployment = setting.deployment
        settings = deployment.settings
        self.host = host
        self.deployment = deployment
        # The status gives these as remapped, so that an operator need not repeat the stack's rules.
        self._estop_topics = tuple(host.graph.remapped(topic) for topic in settings.topics.estops)
        self._goal_topic = host.graph.remapped(settings.topics.goal)
        self._files = {
            "deployment": str(deployment.path.resolve()),
            "policy": str(settings.policy.model.resolve()),
            "robot": str(settings.robot.description.resolve()),
        }

        stress = stress_command(deployment, setting.storage)
        remaps = host.graph.remaps
        self.keeper = Keeper(
            settings.gates,
            setting.fingerprint,
            setting.storage,
            time.time,
            stress,
            remaps,
            Job.of(deployment),
        )
        other_roles = [role for role in roles(deployment) if role != GATES]
        policies = load_policies(deployment)
        further = {name: _gated(name, policy, setting) for name, policy in policies.items() if name != MAIN}
        real_clock = time.monotonic if deployment.uses_sim_time else host.now
        self.peers = Peers(other_roles, setting.fingerprint.value, policies_digest(policies), real_clock)
        self._worker = ThreadPoolExecutor(1)
        publish_event, _ = host.publisher(names.EVENTS, names.STRING, reliable(RECORD_DEPTH))
        journal = Journal(GATES, lambda event: publish_event(encode_json(event)))
        self.runs = RunControl(
            self.keeper,
            self.peers,
            journal,
            settings.safety.ramp_time,
            self._run_on_worker,
            deployment.halt_time,
            further,
            Stance.of(deployment),
        )

        self._publish_lease, _ = host.publisher(names.LEASE, names.STRING)
        self._publish_status, _ = host.publisher(names.GATE_STATUS, names.STRING)
        self._statuses = StatusInbox(host, self.peers)
        host.every(min(STATUS_PERIOD, settings.safety.timeouts.lease / _RENEWALS_PER_TIMEOUT), self.renew)
        self._diagnostics = host.graph.advertise("/diagnostics", names.DIAGNOSTICS, reliable())
        host.graph.repeat(_DIAGNOSTICS_PERIOD, self._publish_diagnostics)
        self._services = GateServices(host, self.runs, self.renew, self._statuses.read)

    def renew(self) -> None:
        """Advance the run, publish the next lease and the status, and answer the requests that waited."""
        self._statuses.read()
        self.runs.poll(self.host.now())
        self._publish_lease(encode_json(self.runs.lease().as_json()))
        self._publish_status(encode_json(dict(self.status())))
        self._services.resume_waiting()

    def status(self) -> GateStatus:
        """Return the status of the whole stack."""
        now = self.host.now()
        standing = self.keeper.standing
        settings = self.deployment.settings
        problems = self._problems(now)
        robot = self.peers.status("robot", now)
        return {
            "name": settings.name,
            "backend": self.deployment.backend,
            "lockstep": self.host.lockstep,
            "use_sim_time": self.deployment.uses_sim_time,
            "time": now,
            "fingerprint": self.keeper.fingerprint.value,
            "folder": str(self.keeper.storage.folder),
            "clearance": standing.clearance.label,
            "reason": standing.reason,
            "passes": len(standing.passes),
            "needed_runs": settings.gates.runs,
            "latch": self.runs.starts.latch,
            "run": self.runs.starts.last_run,
            "mode": self.runs.mode.label,
            "phase": self.runs.phase.name.lower(),
            "last_result": self.runs.last_result(),
            "problems": problems,
            "warnings": [
                text
                for role in (POLICY, "driver")
                for text in self.peers.status(role, now).get("warnings", [])
            ],
            "supervisor": self.peers.status(SUPERVISOR, now),
            "robot": robot,
            "joints": self.deployment.joints,
            "goal": self._goal_format(),
            "estop_topics": self._estop_topics,
            "policy": self.runs.policy,
            "policies": {
                name: _standing(policy.keeper) for name, policy in self.runs.starts.policies.items()
            },
            "asks": self.runs.asks,
            "active_run": self.runs.run,
            "goals_heard": self.peers.status(POLICY, now).get("goals_heard", 0),
            "files": self._files,
            "home": str(self.keeper.storage.home),
        }

    def begin_shutdown(self) -> None:
        """Stop any run, lay the robot down, and refuse to start another."""
        self._services.shutting_down = True
        self._statuses.read()
        self.runs.stop("The gate manager is shutting down.", self.host.now())

    def busy(self) -> bool:
        """Return whether a run is in progress, or still waits for its verdict, or the robot is not yet down."""
        return self.runs.phase != Phase.IDLE or self.runs.holds_posture

    def close(self) -> None:
        """Wait for the worker, and close the ledgers."""
        self._worker.shutdown()
        for policy in self.runs.starts.policies.values():
            policy.keeper.ledger.close()

    def _problems(self, now: float) -> dict[str, str]:
        problems = self.peers.problems(now)
        if own_problem := self.host.problem():
            problems[GATES] = f"The gates process says: {own_problem}"
        for policy in self.runs.starts.policies.values():
            if ledger_problems := policy.keeper.ledger_problems():
                problems["ledger"] = f"Nothing is being recorded. {ledger_problems[0]}"
        return problems

    def _goal_format(self) -> GoalFormat | None:
        goal = self.deployment.settings.policy.goal
        if goal is None:
            return None
        return {
            "type": goal.type,
            "size": goal.size,
            "min": goal.min,
            "max": goal.max,
            "topic": self._goal_topic,
            "message": self.deployment.settings.topics.goal_message(goal.type),
        }

    def _publish_diagnostics(self) -> None:
        self._statuses.read()
        message = diagnostics(self.status(), self.host.graph.namespace, self.host.stamp_now())
        self._diagnostics.publish(message)

    def _run_on_worker(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Start slow work, such as judging a log, on another thread, so that the lease is still renewed."""
        future = self._worker.submit(function, *arguments)
        if self.host.lockstep:  # simulated time waits for the verdict
            future.exception()  # blocks like `result`, and leaves any error to the caller
        return future


def _gated(name: str, policy: NamedPolicy, setting: Setting) -> GatedPolicy:
    """Open a further policy's ledger."""
    deployment = policy.deployment
    settings = deployment.settings
    storage = setting.storage.beside(settings.name)
    stress = stress_command(deployment, storage, f"{setting.deployment.path.resolve()}:{name}")
    remaps = setting.host.graph.remaps
    job = Job.of(deployment, policy.seconds)
    keeper = Keeper(settings.gates, fingerprint(deployment), storage, time.time, stress, remaps, job)
    return GatedPolicy(
        keeper, deployment.halt_time, policy.seconds, policy.parent, settings.safety.start.recovery
    )


def _standing(keeper: Keeper) -> PolicyStanding:
    return {
        "fingerprint": keeper.fingerprint.value,
        "folder": str(keeper.storage.folder),
        "clearance": keeper.standing.clearance.label,
        "reason": keeper.standing.reason,
        "passes": len(keeper.standing.passes),
        "needed_runs": keeper.settings.runs,
        "cleared_goals": cast(dict[str, list[float]] | None, keeper.cleared_goals),
        "unjudged": keeper.unjudged,
    }

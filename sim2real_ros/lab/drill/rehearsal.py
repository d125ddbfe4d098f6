"""The real processes, on a scratch ledger that clears them for tethered. Simulators only.

The deployment differs in two things. Its gates are the default ones, since no operator is there to sign. And
its robot is put on its feet for each run, since no operator is there to pick it up or to work a gantry.
"""

from __future__ import annotations

import dataclasses
import time

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.gate_settings import GateSettings
from sim2real_ros.deployment.loading import HARDWARE, Deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.entries import Approval
from sim2real_ros.gates.keeper import Keeper
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.stack import Stack

MAIN_MODULE = "sim2real_ros.cli._rehearsal"  # of each of its processes


class Rehearsal(Bringup):
    """A bringup in simulation with the default gates."""

    def load(self) -> Deployment:
        """Load the deployment, and replace its start and all of its gate settings but the task."""
        if self.backend == HARDWARE:
            raise InputError("A rehearsal runs only in simulation.")
        deployment = super().load()
        gates = GateSettings(task=deployment.settings.gates.task)
        simulation = dataclasses.replace(deployment.settings.simulation, start="standing", stays=None)
        settings = dataclasses.replace(deployment.settings, gates=gates, simulation=simulation)
        return dataclasses.replace(deployment, settings=settings)


def prepare(stack: Stack) -> None:
    """Turn a stack that has not started into a rehearsal, and write its scratch ledger."""
    deployment = stack.deployment
    bringup = stack.bringup
    for command in stack.commands.values():
        # Replace the module and subcommand that follow `python -m`.
        command[2:4] = [MAIN_MODULE, type(bringup).__name__]
    storage = Storage.of(bringup.home, deployment.settings.name, deployment.backend, bringup.namespace)
    keeper = Keeper(deployment.settings.gates, fingerprint(deployment), storage, time.time)
    approval = Approval(
        kind="approval",
        mode="tethered",
        operator="",
        evidence="",
        signature="",
        note="",
        runs=[],
        checks={},
        promotes=True,
        since=time.time(),
        reason="a rehearsal",
    )
    keeper.record(approval)
    keeper.ledger.close()

"""The deployment as the benchmarks run it: the same work at each step, and long watchdog timeouts.

A busy machine is then a slow sample, and not the end of the measurement.
"""

from __future__ import annotations

import dataclasses

from sim2real_ros.deployment.loading import Deployment, resolve
from sim2real_ros.lab.drill.rehearsal import Rehearsal
from sim2real_ros.safety.settings import Timeouts

PATIENCE = 30.0  # s
PRESS = 0.005  # s for which an e-stop's press stands, so that many can follow each other
SOAK_RATE = 500.0  # Hz


def with_long_timeouts(deployment: Deployment, estop: float, state_period: float | None) -> Deployment:
    """Return the deployment with watchdogs of PATIENCE, but for the e-stop's, and with this `state_period`."""
    settings = deployment.settings
    lease = min(PATIENCE, 10 * settings.safety.timeouts.lease)
    timeouts = Timeouts(
        state=PATIENCE, slow_state=PATIENCE, command=PATIENCE, lease=lease, estop=estop, deadman=PATIENCE
    )
    settings = dataclasses.replace(
        settings,
        safety=dataclasses.replace(settings.safety, timeouts=timeouts, heartbeat_from="powered"),
        simulation=dataclasses.replace(settings.simulation, state_period=state_period),
    )
    return resolve(settings, deployment.path, deployment.text, deployment.backend)


class Timed(Rehearsal):
    """The rehearsal that the latency benchmark runs."""

    def load(self) -> Deployment:
        """Load the deployment with long timeouts, and an e-stop whose press lapses after PRESS."""
        deployment = super().load()
        return with_long_timeouts(deployment, PRESS, deployment.settings.simulation.state_period)


class Soaked(Rehearsal):
    """The rehearsal that the soak test runs."""

    def load(self) -> Deployment:
        """Load the deployment with long timeouts, and joint states at SOAK_RATE."""
        return with_long_timeouts(super().load(), PATIENCE, 1 / SOAK_RATE)

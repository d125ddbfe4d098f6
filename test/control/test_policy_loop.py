"""When the policy runs a cycle, and what it sends between runs."""

import pytest

from sim2real_ros.control.journal import Journal
from sim2real_ros.control.lease import Lease, LeaseWatch
from sim2real_ros.control.policy_loop import PolicyLoop
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.authority import Mode, Phase


class Idle:
    """The bundled arm's policy, at 50 Hz, with no run in progress."""

    def __init__(self):
        deployment = load_deployment(ARM)
        self.now = 10.0
        self.sent = []
        self.leases = LeaseWatch("", deployment.settings.safety.timeouts.lease)
        self.loop = PolicyLoop(
            deployment,
            RobotState(len(deployment.joints)),
            self.leases,
            Journal("policy", lambda event: None),
            lambda stamp, tag, command: self.sent.append(self.now),
            lambda: self.now,
            lambda: self.now,
        )

    def poll_at(self, *times, early=0.0):
        for self.now in times:
            self.loop.poll(early)


@pytest.fixture
def idle():
    return Idle()


def test_following_the_lease_prepares_a_run_and_sends_nothing(idle):
    idle.leases.hear(Lease(3, Mode.SHADOW, Phase.PREPARE, serial=1), idle.now)
    idle.loop.follow_lease(idle.now)
    assert (idle.loop.prepared, idle.sent) == (3, [])


def test_a_late_cycle_does_not_shift_the_next_one(idle):
    idle.poll_at(10.0, 10.019, 10.025, 10.039, 10.041)
    assert idle.sent == [10.0, 10.025, 10.041]


def test_missed_cycles_are_not_made_up_in_a_burst(idle):
    idle.poll_at(10.0, 10.1, 10.101, 10.119, 10.121)
    assert idle.sent == [10.0, 10.1, 10.121]


def test_a_cycle_may_run_early_by_the_time_that_the_caller_allows(idle):
    idle.poll_at(10.0, 10.014, 10.016, early=0.005)
    assert idle.sent == [10.0, 10.016]

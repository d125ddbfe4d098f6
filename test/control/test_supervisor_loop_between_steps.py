"""What the supervisor does between its steps, on a simulated robot that reports at 500 Hz."""

import numpy as np
import pytest
from support.quadruped_files import quadruped_file, reordered_walker

from sim2real_ros.control.supervisor_loop import SupervisorLoop
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.deployment.policies import load_policies
from sim2real_ros.record.cycles import SUPERVISOR
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay
from sim2real_ros.robot.command import KP
from sim2real_ros.safety.authority import Estimate, Mode
from sim2real_ros.sim.lockstep import Lockstep

STATE = 0.002  # s


def at_500_hz(folder, odometry="topic", **sections):
    robot = {"odometry": {"source": odometry}}
    return load_deployment(
        quadruped_file(folder, robot=robot, simulation={"state_period": STATE}, **sections)
    )


def walking(loop, log):
    loop.goal = (0.3, 0, 0)
    assert loop.start(Mode.POWERED, log)
    loop.wait(0.5)
    while loop.now() - loop.guard.stepped_at > 1.5 * STATE:  # so that the next step is 18 ms away
        loop.tick()
    return loop


class Ahead(Lockstep):
    """It estimates the velocity as the supervisor's process does, 4 ms before each step."""

    def __init__(self, deployment):
        super().__init__(deployment, logged=True, policies=load_policies(deployment))
        journal = self._new_loop_journal(SUPERVISOR, logged=True)
        arguments = (self.state, self.leases, journal, self.actuate, self.stamp)
        self.guard = SupervisorLoop(deployment, *arguments, self.policies, real_time=True)

    def supervise(self):
        if self.now() - self.guard.stepped_at == pytest.approx(0.016):
            self.guard.update_estimate(self.now())
        super().supervise()


def test_a_leg_that_is_flung_goes_limp_on_the_state_that_shows_it_and_the_log_replays(tmp_path):
    deployment = at_500_hz(tmp_path)
    loop = walking(Lockstep(deployment, logged=True), tmp_path / "run.mcap")
    last_step = loop.guard.stepped_at
    trip_speed = 1.25 * deployment.limits.powered.velocity
    loop.robot.push("FL_foot", np.array([1500.0, 0, 0]))
    while (np.abs(loop.robot.physics.velocity) <= trip_speed).all():
        assert loop.robot.command_in_force()[KP].all()
        loop.tick()
    loop.robot.push("FL_foot", np.zeros(3))
    loop.tick()
    assert not loop.robot.command_in_force()[KP].any()
    assert loop.now() - last_step < deployment.limits.command_period
    assert list(loop.supervisor.latched) == ["overspeed"]
    loop.finish()
    assert replay(read_run(tmp_path / "run.mcap"), deployment).identical


def test_a_patience_that_runs_out_between_two_steps_replays(tmp_path):
    deployment = at_500_hz(tmp_path, safety={"overspeed_patience": 0.005})
    loop = walking(Lockstep(deployment, logged=True), tmp_path / "run.mcap")
    sense = loop.sense

    def sense_too_fast():
        sense()
        loop.state.velocity[0] = 1.5 * deployment.limits.powered.velocity[0]

    loop.sense = sense_too_fast
    armed = []
    for _ in range(4):  # at 0, 2, 4 and 6 ms
        loop.tick()
        armed.append(loop.armed)
    assert armed == [True, True, True, False]
    loop.finish()
    assert replay(read_run(tmp_path / "run.mcap"), deployment).identical


def test_a_step_uses_the_estimate_that_was_made_just_before_it(tmp_path):
    loop = walking(Ahead(at_500_hz(tmp_path, "estimate")), None)
    loop.wait(0.016)
    ahead = loop.state.linear_velocity.copy()
    loop.tick()
    loop.sense()
    loop.guard.step(loop.now())
    assert loop.state.linear_velocity.tolist() == ahead.tolist()
    assert ahead == pytest.approx(loop.state.reference_velocity, abs=0.1)

    loop.advance()
    loop.advance()
    loop.sense()
    loop.guard.step(loop.now())  # that estimate is now 8 ms old
    assert loop.state.linear_velocity.tolist() != ahead.tolist()


def test_an_estimate_that_was_made_ahead_stops_the_run_if_it_cannot_be_trusted(tmp_path):
    deployment = at_500_hz(tmp_path, "estimate")
    loop = walking(Ahead(deployment), tmp_path / "run.mcap")
    assert loop.supervisor.signals.estimate == Estimate.SOUND
    hear_imu = loop.assembler.imu
    loop.assembler.imu = lambda turn, spin, force, *times: hear_imu(turn, spin, 2 * np.array(force), *times)
    loop.wait(1.5)
    assert "bad_estimate" in loop.supervisor.latched
    loop.finish()
    assert replay(read_run(tmp_path / "run.mcap"), deployment).identical


def test_a_further_policys_supervisor_keeps_its_estimate_until_the_step(tmp_path):
    sections = {"robot": {"odometry": {"source": "estimate"}}, "simulation": {"state_period": STATE}}
    other = reordered_walker(tmp_path, **sections)
    loop = Ahead(at_500_hz(tmp_path, "estimate", policies={"other": other}))
    loop.goal = (0, 0, 0)
    assert loop.start(Mode.POWERED)
    assert loop.switch("other") == []
    loop.goal = (0.3, 0, 0)
    loop.wait(1)
    assert loop.armed
    assert loop.supervisor.state.linear_velocity == pytest.approx(loop.state.reference_velocity, abs=0.1)

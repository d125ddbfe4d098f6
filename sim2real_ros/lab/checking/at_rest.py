"""A policy's runner on a robot that rests in the default pose, for checks that need no simulator."""

from __future__ import annotations

import numpy as np

from sim2real_ros.camera.steps import plain_frame
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.policy.goal import GoalKeeper, plain_goal
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.robot.quantities import GRAVITY, Array
from sim2real_ros.robot.state import RobotState


def runner_at_rest(deployment: Deployment) -> tuple[PolicyRunner, Array | None]:
    """Open the policy's models. Return the runner, and a plain goal to step it with."""
    policy = deployment.settings.policy
    state = RobotState(len(deployment.joints))
    state.values[:] = 0
    state.position[:] = deployment.setup.default_pose
    state.orientation[0] = 1  # w of the identity quaternion
    state.base_orientation[0] = 1
    state.linear_acceleration[2] = GRAVITY
    runner = deployment.new_runner(state)
    for topic, array in policy.arrays.items():
        runner.inputs.arrays[topic][:] = array.simulated or 0.0
    for feed in runner.inputs.cameras.values():
        feed.hear(plain_frame(feed.settings), 0.0, 0.0)
    if policy.goal is None:
        return runner, None
    keeper = GoalKeeper(policy.goal)
    keeper.hear(plain_goal(policy.goal), 0.0)
    return runner, np.array(keeper.current(0.0))

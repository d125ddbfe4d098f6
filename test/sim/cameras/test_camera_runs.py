"""Frames reach the policy in the single-process loop, and in a trial."""

import pytest
from support.watchers import DEPTH, watcher

from sim2real_ros.lab.randomize.randomization import Randomization
from sim2real_ros.lab.trials.cases import Case, CaseRunner, Study
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep

# It looks straight down from 2 m, so the policy asks for 0.2 rad.
ABOVE = {"frame": "world", "position": [-3, 0, 2], "rpy": [0, 1.5707963, 0], "vertical_fov": 30}


@pytest.mark.parametrize("latency", [0, 0.15])
def test_the_robot_goes_where_its_picture_says(tmp_path, latency):
    loop = Lockstep(watcher(tmp_path, {**DEPTH, "timeout": 0.3}, {**ABOVE, "latency": latency}))
    assert loop.start(Mode.POWERED)
    loop.wait(3)
    assert loop.stops == []
    assert loop.robot.physics.position == pytest.approx([0.2], abs=1e-3)


def test_a_trial_sees_too(tmp_path):
    runner = CaseRunner(Study(watcher(tmp_path, DEPTH, ABOVE), Randomization(1), seconds=3))
    for seed in (0, 1):
        loop = runner.episode(Case(seed))
        loop.wait(3)
        assert loop.robot.physics.position == pytest.approx([0.2], abs=1e-3)

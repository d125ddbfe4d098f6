"""The example arm with teleoperation turned on, and an operator for its lockstep loop."""

import shutil

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep

GOAL = (0.4, -0.2, 0.3)


def arm_file(folder, more="teleop: {}\n", changes=()):
    shutil.copytree(ARM.parent, folder, dirs_exist_ok=True)
    text = ARM.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (folder / ARM.name).write_text(text + more)
    return folder / ARM.name


class Session(Lockstep):
    """`positions` and `velocities`, by joint, are sent at every tick for as long as they are set."""

    def __init__(self, path):
        super().__init__(load_deployment(path), logged=True)
        self.goal = GOAL
        self.positions = {}
        self.velocities = {}

    def operate(self):
        super().operate()
        if sent := self.positions or self.velocities:
            self.policy.teleop.hear(
                list(sent), list(self.positions.values()), list(self.velocities.values()), self.now()
            )

    def act(self, act):
        done, sentence = self.policy.teleop.act(act, self.now())
        assert done, sentence


def rescue(path, log, outcome="success"):
    """The policy for 0.3 s, the operator for 1 s with a recovery in its second half, the policy for 2 s."""
    session = Session(path)
    session.start(Mode.POWERED, log)
    session.wait(0.3)
    session.act("take_over")
    session.velocities = {"shoulder_pan": 0.5}
    session.wait(0.5)
    session.act("recovery_begin")
    session.wait(0.5)
    session.act("recovery_end")
    session.act("hand_back")
    session.wait(2.0)
    session.act(outcome)
    session.finish()
    return log

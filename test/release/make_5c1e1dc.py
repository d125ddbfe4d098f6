"""How the files in 5c1e1dc/ were made. It runs only against that release, in an empty folder: see README.md."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import yaml
from policy_support import linear

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.gates.signing import make_key
from sim2real_ros.nodes import names
from sim2real_ros.nodes.processes import Bringup
from sim2real_ros.nodes.sandbox import sandbox
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep

SIM2REAL = [sys.executable, "-m", "sim2real_ros"]
SCRATCH = Path(os.environ["TMPDIR"])
KEY = SCRATCH / "operator.key"
BRIEF = {"min_duration": 0.2, "max_saturation": None}
NEAR = (0.5, 0.03, 0.3)
FAR = (0.35, -0.3, 0.45)
INERTIA = '<inertia ixx="{0}" iyy="{0}" izz="{0}" ixy="0" ixz="0" iyz="0"/>'
PENDULUM = f"""<robot name="pendulum">
  <link name="base"/>
  <link name="rod"><inertial><origin xyz="0.2 0 0"/><mass value="1"/>{INERTIA.format(0.02)}</inertial></link>
  <joint name="pivot" type="revolute"><parent link="base"/><child link="rod"/><axis xyz="0 1 0"/>
    <limit lower="-1" upper="1" velocity="6" effort="20"/><dynamics damping="0.05"/></joint>
</robot>
"""
SLED = """<mujoco model="sled">
  <compiler angle="radian"/>
  <default><joint axis="0 1 0" range="-0.5 0.5" armature="0.02"/></default>
  <worldbody>
    <geom type="plane" size="5 5 0.1"/>
    <body name="base" pos="0 0 0.2">
      <freejoint/>
      <geom type="box" size="0.2 0.1 0.03" mass="2"/>
      <body name="front" pos="0.2 0 0">
        <joint name="front"/><geom type="box" pos="0 0 -0.08" size="0.01 0.1 0.08" mass="0.2"/>
      </body>
      <body name="rear" pos="-0.2 0 0">
        <joint name="rear"/><geom type="box" pos="0 0 -0.08" size="0.01 0.1 0.08" mass="0.2"/>
      </body>
    </body>
  </worldbody>
</mujoco>
"""


class StayingRobot(Lockstep):
    """Stays where it is between runs and goes on obeying the hold, as a real robot does."""

    def finish(self):
        super().finish()
        self.robot.reset = lambda tethered: None

    def actuate(self, stamp, tag, command):
        self.robot.command(command)


def sim2real(line):
    print("$ sim2real", line, flush=True)
    subprocess.run([*SIM2REAL, *shlex.split(line)], check=True)


def write(path, settings):
    Path(path).write_text(yaml.safe_dump(settings, sort_keys=False, default_flow_style=None))
    return load_deployment(path)


def read(path):
    return yaml.safe_load(Path(path).read_text())


def accepted(reply):
    assert reply.ok, reply.text


def arm():
    Path("arm").mkdir()
    for name in ("deployment.yaml", "arm.urdf", "policy.onnx"):
        shutil.copyfile(ARM.with_name(name), Path("arm", name))

    settings = read(ARM)
    settings["safety"]["envelopes"]["tethered"]["position_margin"] = 0.5
    settings["simulation"]["start_pose"] = [0, 0.4, 1.3, 0.8, 0, 2.44]
    settings["gates"] = {"tethered": BRIEF}
    write("arm/margin.yaml", settings)

    settings = read(ARM)
    joints = settings["policy"]["joints"]
    settings["robot"]["serial"] = "one"
    commands = {"topic": "arm_controller/commands", "interface": "position", "joints": joints}
    settings["robot"]["driver"] = {"type": "forward_controller", "commands": commands}
    settings["robot"]["joint_calibration"] = {"sign": {"elbow": -1}, "offset": {"shoulder_lift": 1.5708}}
    settings["topics"] = {"joint_states": "calibrated_joint_states"}
    write("arm/forward_controller.yaml", settings)

    settings = read(ARM)
    settings["robot"]["driver"] = {
        "type": "unitree_hg",
        "slots": {name: joints.index(name) for name in joints},
    }
    write("arm/unitree_hg.yaml", settings)


def gated_arm():
    settings = read(ARM)
    settings["gates"].update(runs=1, shadow=BRIEF, tethered=BRIEF, powered=BRIEF)
    settings["gates"]["approval"] = {"keys": {"operator": make_key(KEY)}}
    write("arm/gated.yaml", settings)
    sim2real("drill arm/gated.yaml --home home")

    with sandbox(
        Bringup(Path("arm/gated.yaml").resolve(), home=Path("home").resolve(), lockstep=True)
    ) as box:
        operator = box.operator
        operator.heartbeat = True

        def start(goal, seconds):
            operator.goal = goal
            accepted(operator.start(None, seconds, True, "operator", KEY))
            return operator.status()

        def run(goal, seconds):
            result = operator.wait_for_verdict(start(goal, seconds)["run"])
            assert result["passed"], result

        def approve(mode):
            accepted(operator.approve(mode, "operator", operator.review()["evidence"], KEY, "a note"))

        run(FAR, 0.3)
        approve("tethered")
        run(FAR, 0.5)
        approve("powered")
        run(NEAR, 0.8)

        started = start(FAR, 5)
        operator.wait_for(lambda status: status["time"] - started["time"] > 0.2)
        accepted(operator.call(names.ESTOP))
        operator.wait_for_verdict(started["run"])
        operator.wait_for(lambda status: not status["supervisor"]["faults"])
        accepted(operator.call(names.RESET))

        accepted(operator.call(names.DEMOTE, {"operator": "operator", "reason": "an example"}))
        run(FAR, 0.3)
        approve("tethered")
        run(NEAR, 0.3)
        approve("powered")
    sim2real(
        "gap home/arm/mujoco/logs/run-000003-powered.mcap --deployment arm/gated.yaml --check --home home"
    )


def pendulum():
    Path("pendulum").mkdir()
    Path("pendulum/pendulum.urdf").write_text(PENDULUM)
    linear(Path("pendulum/policy.onnx"), [[0.0], [1.0]])
    linear(Path("pendulum/velocity.onnx"), [[-4.0], [4.0]])
    policy = {
        "model": "policy.onnx",
        "period": 0.02,
        "joints": ["pivot"],
        "default_pose": 0,
        "kp": 20,
        "kd": 1.5,
        "observations": ["joint_pos", "goal"],
        "goal": {"type": "array", "size": 1, "initial": [0.3], "min": [-0.6], "max": [0.6]},
    }
    settings = {
        "version": 1,
        "name": "pendulum",
        "robot": {"description": "pendulum.urdf"},
        "policy": policy,
        "safety": {"safe_state": "hold", "blend_time": 0.2, "ramp_time": 0.2},
        "gates": {"runs": 1, "shadow": BRIEF, "tethered": BRIEF, "powered": BRIEF},
    }
    settings["safety"]["envelopes"] = {"powered": {"slew": 3}}
    write("pendulum/base.yaml", settings)
    settings["policy"]["goal"].update(min=[-1.5], max=[1.5])
    write("pendulum/wide.yaml", settings)

    settings = read("pendulum/base.yaml")
    settings["policy"].update(model="velocity.onnx", kp=0, action={"type": "velocity"})
    settings["safety"]["safe_state"] = {"kind": "hold", "kp": 20}
    write("pendulum/velocity.yaml", settings)

    rows = [{"version": 1, "joints": ["pivot"], "period": 0.02, "kp": [20], "kd": [1.5]}]
    for position, goal in np.random.default_rng(0).uniform(-0.6, 0.6, (24, 2)).round(3).tolist():
        row = {"position": [position], "goal": [goal], "observation": [position, goal]}
        rows.append({**row, "action": [goal], "target": [goal]})
    Path("pendulum/samples.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    settings = read("pendulum/base.yaml")
    settings["policy"].update(samples="samples.jsonl", observation_range={"margin": 1.0})
    settings["gates"]["checks"] = {"tethered": ["check", "stress"]}
    settings["teleop"] = {}
    write("pendulum/gated.yaml", settings)


def gated_pendulum():
    sim2real("check pendulum/gated.yaml --home home")
    sim2real("stress pendulum/gated.yaml --axis observation_delay --seconds 5 --workers 1 --home home")
    bringup = Bringup(Path("pendulum/gated.yaml").resolve(), home=Path("home").resolve(), lockstep=True)
    with sandbox(bringup) as box:
        operator = box.operator
        accepted(operator.start(seconds=0.3))
        assert operator.wait_for_verdict(1)["passed"]
        accepted(operator.approve("tethered", "operator", operator.review()["evidence"]))

        accepted(operator.call("teleop/take_over"))
        accepted(operator.start(seconds=1.0, support_confirmed=True))
        started = operator.status()
        operator.wait_for(lambda status: status["time"] - started["time"] > 0.2)
        accepted(operator.call("teleop/hand_back"))
        operator.wait_for_verdict(2)

        accepted(operator.call(names.ESTOP))
        operator.wait_for(lambda status: status["latch"])


def sled():
    Path("sled").mkdir()
    Path("sled/sled.xml").write_text(SLED)
    weights = np.zeros((17, 2))
    weights[15] = [1.0, -1.0]  # the sine of the gait clock
    linear(Path("sled/policy.onnx"), weights)
    source = {
        "simulation_dt": 0.002,
        "control_decimation": 10,
        "kps": [20, 20],
        "kds": [0.5, 0.5],
        "default_angles": [-0.1, 0.1],
        "ang_vel_scale": 0.25,
        "dof_pos_scale": 1.0,
        "dof_vel_scale": 0.05,
        "action_scale": 0.1,
        "cmd_scale": [2.0, 2.0, 0.25],
        "num_actions": 2,
        "num_obs": 17,
    }
    Path("sled/trainer.yaml").write_text(yaml.safe_dump(source, default_flow_style=None))
    limits = "--max-velocity 10 --max-effort 10"
    sim2real(f"import sled/trainer.yaml --policy sled/policy.onnx --robot sled/sled.xml {limits} -o sled")


def logs():
    Path("logs").mkdir()
    sim2real("rollout arm/margin.yaml --mode tethered --seconds 0.4 --log logs/outside-margin.mcap")
    sim2real("rollout sled/deployment.yaml --seconds 1 --goal 0,0,0 --log logs/damp.mcap")
    sim2real("rollout pendulum/velocity.yaml --seconds 0.4 --goal 0.6 --log logs/velocity-hold.mcap")
    sim2real("rollout pendulum/wide.yaml --seconds 1 --goal 1.4 --log logs/target-past-range.mcap")

    for file, goal, name in (("arm/gated.yaml", NEAR, "arm"), ("pendulum/velocity.yaml", [0.5], "velocity")):
        loop = StayingRobot(load_deployment(file), logged=True)
        loop.goal = goal
        assert loop.start(Mode.POWERED)
        loop.wait(1.0)
        loop.finish()
        loop.wait(1.0)
        assert loop.start(Mode.POWERED, Path(f"logs/kept-hold-{name}.mcap"))
        loop.wait(0.6)
        loop.finish()


def twin():
    settings = read("pendulum/base.yaml")
    hidden = {"pivot": {"delay": 0.01, "gain": 0.8, "coulomb_friction": 0.2, "position_noise": 1e-4}}
    settings["simulation"] = {"calibration": {"version": 1, "joints": hidden}}
    write("pendulum/stand_in.yaml", settings)
    sim2real("excite pendulum/stand_in.yaml -o excitation --seconds 4 --parts chirp,multisine")
    Path("excitation/rehearsal.mcap").unlink()
    sim2real(f"rollout excitation/deployment.yaml --mode tethered --seconds 8 --log {SCRATCH}/fit.mcap")
    sim2real(f"identify {SCRATCH}/fit.mcap --deployment pendulum/base.yaml -o pendulum/twin.yaml")
    sim2real(
        "randomize pendulum/base.yaml --calibration pendulum/twin.yaml --home home -o pendulum/ranges.yaml"
    )
    small = "--rounds 2 --episodes 10 --seconds 2 --trials 8 --history 3"
    sim2real(f"train adapter pendulum/base.yaml --ranges pendulum/ranges.yaml {small} --home home -o trained")
    sim2real("rollout trained/deployment.yaml --seconds 0.4 --log logs/trained.mcap")


def interrupted_stress():
    line = "stress pendulum/base.yaml --ranges pendulum/ranges.yaml --axis none --draws 5000 --seconds 2"
    with subprocess.Popen([*SIM2REAL, *line.split(), "--workers", "1", "--home", "home"]) as stress:
        while sum(len(file.read_text().split("\n")) for file in Path("home").rglob("unfinished-*")) < 5:
            time.sleep(0.01)
        stress.send_signal(signal.SIGINT)


def shared():
    sim2real("export home/pendulum/mujoco/logs/run-000002-tethered.mcap --format arrays -o episodes/arrays")
    sim2real("export home/pendulum/mujoco/logs/run-000002-tethered.mcap -o episodes/lerobot")
    sim2real("archive pack pendulum/gated.yaml --home home --add pendulum/ranges.yaml -o campaign.zip")


def story():
    sim2real(f"story -o {SCRATCH}")
    shutil.copyfile(next(SCRATCH.glob("story-*/story.json")), "story.json")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    steps = (arm, gated_arm, pendulum, gated_pendulum, sled, logs, twin, interrupted_stress, shared, story)
    for step in steps:
        if step.__name__ in sys.argv[1:] or not sys.argv[1:]:
            step()

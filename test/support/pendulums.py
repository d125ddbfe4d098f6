"""A row of equal pendulums on one fixed base, so that one run tries many twins."""

import json

import numpy as np

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import example_path

# Each is 1 kg, 0.2 m along x, on an axle along y. At the angle q, gravity turns it on by WEIGHT × cos(q).
WEIGHT = 1.0 * 9.81 * 0.2
INERTIA = 0.01 + 1.0 * 0.2**2
KP = 20.0
KD = 2.0
_BASE = """<link name="base"><inertial><mass value="1"/>
  <inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>"""
_PENDULUM = """
  <link name="{name}_arm"><inertial><origin xyz="0.2 0 0"/><mass value="1"/>
    <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="{name}" type="revolute"><parent link="base"/><child link="{name}_arm"/><origin xyz="0 {y} 1"/>
    <axis xyz="0 1 0"/><limit lower="-3" upper="3" effort="50" velocity="50"/></joint>
  <link name="{name}_tip"/>
  <joint name="{name}_end" type="fixed"><parent link="{name}_arm"/><child link="{name}_tip"/>
    <origin xyz="0.4 0 0"/></joint>"""


def pendulums(folder, names, backend="mujoco", **simulation):
    """The deployment of one pendulum for each name."""
    parts = "".join(_PENDULUM.format(name=name, y=y) for y, name in enumerate(names))
    (folder / "pendulums.urdf").write_text(f'<robot name="pendulums">{_BASE}{parts}</robot>')
    settings = {
        "version": 1,
        "name": "pendulums",
        "robot": {"description": "pendulums.urdf"},
        "policy": {
            "model": str(example_path("example:arm").with_name("policy.onnx")),
            **{"period": 0.02, "joints": list(names), "default_pose": 0, "kp": KP, "kd": KD},
            **{"observations": ["joint_pos_rel"], "action": {"type": "position"}},
        },
        "safety": {"safe_state": "damp"},
        "simulation": {"step": 0.001, "state_period": 0.005, **simulation},
    }
    return load_deployment(folder / "pendulums.yaml", backend=backend, text=json.dumps(settings))


def drive(robot, seconds, target=0.0, push=0.0, kp=KP, kd=KD):
    """The readings at each state period under one command, as (samples, position/velocity/effort, joints)."""
    command = np.array([np.broadcast_to(row, len(robot.start_pose)) for row in (target, 0.0, push, kp, kd)])
    readings = []
    for _ in range(round(seconds / robot.period)):
        robot.command(command)
        robot.advance()
        readings.append(robot.read().joints)
    return np.array(readings)

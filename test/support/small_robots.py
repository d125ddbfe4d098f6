"""Robots of a few links, under a policy that asks for one pose for ever."""

import numpy as np
import yaml

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from support.policies import linear

CUBE = '<box size=".1 .1 .1"/>'


def link(name, shape=None, at="0 0 0", mass=1):
    inertia = '<inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/>'
    collision = f'<collision><origin xyz="{at}"/><geometry>{shape}</geometry></collision>' if shape else ""
    return f'<link name="{name}"><inertial><mass value="{mass}"/>{inertia}</inertial>{collision}</link>'


def joint(name, parent, child, at="0 0 0", axis="0 0 1", kind="revolute", more=""):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/><origin xyz="{at}"/>'
        f'<axis xyz="{axis}"/><limit lower="-2" upper="2" effort="30" velocity="20"/>{more}</joint>'
    )


def urdf(*parts):
    return f'<robot name="small">{"".join(parts)}</robot>'


def mjcf(world, more=""):
    return (
        '<mujoco><compiler angle="radian"/><default><joint actuatorfrcrange="-30 30" armature=".01"/></default>'
        f"<worldbody>{world}</worldbody>{more}</mujoco>"
    )


def asking(folder, text, targets, file="robot.xml", robot=None, policy=None, safety=None, **simulation):
    """A deployment whose policy asks for `targets`, by joint, from a default pose of zero."""
    (folder / file).write_text(text)
    linear(folder / "policy.onnx", np.zeros((len(targets), len(targets))), list(targets.values()))
    contract = {"model": "policy.onnx", "period": 0.02, "joints": list(targets), "default_pose": 0}
    settings = {
        "version": 1,
        "name": "small",
        "robot": {"description": file, "limits": {"velocity": 20}, **(robot or {})},
        "policy": {**contract, "kp": 60, "kd": 3, "observations": ["joint_pos_rel"], **(policy or {})},
        "safety": {"safe_state": "hold", **(safety or {})},
        "simulation": simulation,
    }
    (folder / "deployment.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    return load_deployment(folder / "deployment.yaml")


def settled(deployment, seconds=1.5):
    """The physics, after the policy has had the robot for this long."""
    loop = Lockstep(deployment)
    assert loop.start(Mode.POWERED), loop.stops
    loop.wait(seconds)
    assert loop.armed, loop.stops
    return loop.robot.physics

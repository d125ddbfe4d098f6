"""Small robots whose gaps can be worked out by hand."""

import json
import struct

import numpy as np

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM

BALL = '<collision><geometry><sphere radius="0.1"/></geometry></collision>'


def link(name, shapes=BALL):
    inertia = '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
    return f'<link name="{name}"><inertial><mass value="1"/>{inertia}</inertial>{shapes}</link>'


def joint(name, parent, child, kind="prismatic", xyz="0 0 0", axis="1 0 0", span=(-2, 2), more=""):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/><origin xyz="{xyz}"/>'
        f'<axis xyz="{axis}"/><limit lower="{span[0]}" upper="{span[1]}" effort="50" velocity="10"/>{more}</joint>'
    )


def gantry(head=BALL, more=""):
    """A ball of 0.1 m at (1 + x, y, 0) from another on the base. At y = 0, their gap is 0.8 + x."""
    return (
        link("base")
        + link("carriage", "")
        + link("head", head)
        + joint("x", "base", "carriage", xyz="1 0 0")
        + joint("y", "carriage", "head", axis="0 1 0")
        + more
    )


def deployed(folder, body=None, joints=("x", "y"), version=2, robot=None, name="robot.urdf", **safety):
    """With the default lookahead, a joint needs 0.1 s at its speed, and then brakes at 5 m/s²."""
    body = body or gantry()
    (folder / name).write_text(f'<robot name="r">{body}</robot>' if name.endswith("urdf") else body)
    policy = {"model": str(ARM.with_name("policy.onnx")), "period": 0.02, "joints": joints, "default_pose": 0}
    settings = {
        "version": version,
        "name": "r",
        "robot": {"description": name, "limits": {"velocity": 10, "effort": 50}, **(robot or {})},
        "policy": {
            **policy,
            "kp": 100,
            "kd": 10,
            "observations": ["joint_pos"],
            "action": {"type": "position"},
        },
        "safety": {"safe_state": "hold", "braking": {"deceleration": 5, "latency": 0.05}, **safety},
    }
    return load_deployment(folder / "deployment.yaml", text=json.dumps(settings))


def box_triangles(low, high):
    corners = np.array([[(low, high)[i >> axis & 1][axis] for axis in range(3)] for i in range(8)], float)
    faces = [(0, 2, 3, 1), (4, 5, 7, 6), (0, 1, 5, 4), (2, 6, 7, 3), (0, 4, 6, 2), (1, 3, 7, 5)]
    return corners[[triangle for a, b, c, d in faces for triangle in ((a, b, c), (a, c, d))]]


def binary_stl(triangles, header=b"solid, as some writers begin a binary file"):
    records = b"".join(struct.pack("<12fH", 0, 0, 0, *triangle.ravel(), 0) for triangle in triangles)
    return header.ljust(80) + struct.pack("<I", len(triangles)) + records


def mesh(name, scale="1 1 1", tag="collision"):
    return f'<{tag}><geometry><mesh filename="{name}" scale="{scale}"/></geometry></{tag}>'

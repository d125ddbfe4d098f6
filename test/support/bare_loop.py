"""A walker as its trainer's own script would run it: plain MuJoCo, a PD law, and no guard of any kind.

The observation and the targets are those of `trainers.py`. The deployment gives only the robot: its file, its
gains, its effort limits and its pose at the start.
"""

import mujoco
import numpy as np

from sim2real_ros.sim.mujoco.model import load_spec
from support.trainers import attitude, real_rows

FREE = mujoco.mjtJoint.mjJNT_FREE
PLANE = mujoco.mjtGeom.mjGEOM_PLANE


def standing_robot(deployment):
    spec = load_spec(deployment.robot.path)
    for element in (*spec.keys, *spec.sensors, *spec.actuators):
        spec.delete(element)
    if not any(geom.type == PLANE for geom in spec.geoms):
        spec.worldbody.add_geom(type=PLANE, size=[0, 0, 1])
    policy = deployment.settings.policy
    for name, kp in zip(policy.joints, policy.kp.resolve(policy.joints), strict=True):
        limit = deployment.robot.joints[name].effort
        servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.gainprm[0] = kp
        servo.biasprm[1] = -kp
        servo.biastype = mujoco.mjtBias.mjBIAS_AFFINE
        servo.forcelimited = 1
        servo.forcerange = [-limit, limit]
        servo.ctrllimited = 0
    model = spec.compile()
    if (
        deployment.settings.simulation.joint_damping is None
    ):  # or the model's damping is the policy's kd already
        for name, kd in zip(policy.joints, policy.kd.resolve(policy.joints), strict=True):
            model.joint(name).damping += kd
    data = mujoco.MjData(model)
    for name, angle in zip(policy.joints, deployment.setup.default_pose, strict=True):
        data.joint(name).qpos = angle
    data.qpos[2] = 1.0
    mujoco.mj_forward(model, data)
    while not any(PLANE in model.geom_type[contact.geom] for contact in data.contact):
        data.qpos[2] -= 0.001
        mujoco.mj_forward(model, data)
    return model, data


def walk(folder, name, deployment, goal, seconds):
    """The base's velocity in its own frame at each cycle, and the fastest that any joint moved."""
    model, data = standing_robot(deployment)
    period = deployment.settings.policy.period
    velocities = []
    peaks = []

    def states():
        for _ in range(round(seconds / period)):
            state = {key: {} for key in ("position", "velocity")}
            for joint in deployment.joints:
                state["position"][joint] = data.joint(joint).qpos[0]
                state["velocity"][joint] = data.joint(joint).qvel[0]
            state.update(orientation=data.qpos[3:7].copy(), angular_velocity=data.qvel[3:6].copy())
            state.update(linear_velocity=attitude(state).inv().apply(data.qvel[:3]), goal=np.array(goal))
            velocities.append(state["linear_velocity"])
            peaks.append(np.abs(data.qvel[6:]).max())
            yield state

    for row in real_rows(folder, name, states()):
        data.ctrl[:] = [row["target"][joint] for joint in deployment.joints]
        mujoco.mj_step(model, data, round(period / model.opt.timestep))
    return np.array(velocities), max(peaks)

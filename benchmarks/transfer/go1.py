"""The Playground Go1: as a deployment, and in a bare loop that shares no code with the product's."""

from pathlib import Path

import numpy as np
import onnxruntime

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.sim.mujoco.model import load_spec, mujoco

CONFIG = Path(__file__).parents[2] / "config/go1.yaml"
POLICY = "policies/playground/go1_policy.onnx"
ROBOT = "robots/go1_playground/scene_mjx_feetonly_flat_terrain.xml"
GOAL = (0.5, 0.0, 0.0)
STEP = 0.004  # s
STEPS = 5  # physics steps in a policy period


def deployment(data):
    """Return the Go1's deployment, with the policy and the model from the folder `data`."""
    return load_deployment(CONFIG, data / POLICY, data / ROBOT)


class BareLoop:
    """The model's own servos and sensors, with no supervisor, checks or disturbances."""

    def __init__(self, data):
        self.model = load_spec(data / ROBOT).compile()
        self.model.opt.timestep = STEP
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(data / POLICY, options)

    def run(self, seconds):
        """Walk for `seconds`, and return the distance covered, in m."""
        model = self.model
        data = mujoco.MjData(self.model)
        mujoco.mj_resetDataKeyframe(model, data, model.key("home").id)
        mujoco.mj_forward(model, data)
        pose = data.qpos[7:].copy()
        action = np.zeros(12)
        name = self.session.get_inputs()[0].name
        velocity = data.sensor("local_linvel").data
        gyro = data.sensor("gyro").data
        up = data.site("imu").xmat[6:]
        for _ in range(round(seconds / (STEP * STEPS))):
            parts = [velocity, gyro, -up, data.qpos[7:] - pose, data.qvel[6:], action, GOAL]
            action = self.session.run(None, {name: np.concatenate(parts, dtype=np.float32)[None]})[0][0]
            data.ctrl[:] = pose + 0.5 * action
            for _ in range(STEPS):
                mujoco.mj_step(model, data)
        return float(np.hypot(*data.qpos[:2]))

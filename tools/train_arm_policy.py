"""Train the bundled arm's reaching policy: `python tools/train_arm_policy.py` (needs scikit-learn and onnx).

A small network learns to imitate a teacher that knows the model: a damped least-squares step toward
the goal, a pull toward the default pose that leaves the tool where it is, and the offset that lets the
PD law carry the arm's weight.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from sklearn.neural_network import MLPRegressor

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.physics import MujocoPhysics

GAIN = 0.6
DAMPING = 0.05
POSTURE_GAIN = 0.15


class Teacher:
    def __init__(self) -> None:
        self.deployment = deployment = load_deployment(ARM, policy=ARM)  # any file: the model is not opened
        self.contract = deployment.settings.policy
        self._physics = MujocoPhysics(deployment)
        self._kp = self.contract.kp.resolve(deployment.joints)

    def act(self, position: Array, goal: Array) -> tuple[Array, Array, Array]:
        """The observation, the action, and the part of it that moves the arm, in rad."""
        model = self._physics.model
        data = self._physics.data
        term = self.contract.observations[1]
        assert isinstance(term.clip, float)
        self._physics.reset(position)
        jacobian = np.zeros((3, model.nv))
        mujoco.mj_jacBody(model, data, jacobian, None, model.body("tool").id)
        offset = np.clip(goal - data.body("tool").xpos, -term.clip, term.clip)
        inverse = jacobian.T @ np.linalg.inv(jacobian @ jacobian.T + DAMPING**2 * np.eye(3))
        relative = position - self.deployment.setup.default_pose
        idle = np.eye(model.nv) - np.linalg.pinv(jacobian) @ jacobian
        step = GAIN * inverse @ offset - POSTURE_GAIN * idle @ relative
        action = (step + data.qfrc_bias / self._kp) / self.contract.action.scale.resolve(
            self.deployment.joints
        )
        return np.concatenate([relative, offset * term.scale]), action, step


def demonstrations(teacher: Teacher, goals: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Noisy moves from goal to goal, in a box a little larger than the deployment allows."""
    box = teacher.contract.goal
    assert box is not None and box.min is not None and box.max is not None
    position = teacher.deployment.setup.default_pose
    rows = []
    for _ in range(goals):
        goal = rng.uniform(np.subtract(box.min, 0.03), np.add(box.max, 0.03))
        position = position + rng.normal(0, 0.08, len(position))
        for _ in range(20):
            observation, action, step = teacher.act(position, goal)
            rows.append((observation, action))
            position = position + step + rng.normal(0, 0.012, len(position))
    return np.array([row[0] for row in rows]), np.array([row[1] for row in rows])


def export(network: MLPRegressor, path: Path) -> None:
    nodes = []
    weights = []
    name = "obs"
    for layer, (matrix, bias) in enumerate(zip(network.coefs_, network.intercepts_, strict=True)):
        last = layer == len(network.coefs_) - 1
        weights += [
            numpy_helper.from_array(np.float32(a), f"{n}{layer}") for n, a in (("w", matrix), ("b", bias))
        ]
        nodes.append(
            helper.make_node("Gemm", [name, f"w{layer}", f"b{layer}"], ["actions" if last else f"z{layer}"])
        )
        if not last:
            nodes.append(helper.make_node("Tanh", [f"z{layer}"], [name := f"h{layer}"]))
    ports = [
        [helper.make_tensor_value_info(port, onnx.TensorProto.FLOAT, [1, size])]
        for port, size in (("obs", network.n_features_in_), ("actions", network.n_outputs_))
    ]
    graph = helper.make_graph(nodes, "reach", ports[0], ports[1], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ARM.with_name("policy.onnx"))
    parser.add_argument("--goals", type=int, default=2500)
    parser.add_argument("--epochs", type=int, default=120)
    args = parser.parse_args()
    teacher = Teacher()
    rng = np.random.default_rng(0)
    observations, actions = map(np.float32, demonstrations(teacher, args.goals, rng))
    held_out = demonstrations(teacher, 100, rng)
    network = MLPRegressor(hidden_layer_sizes=(64, 64), activation="tanh", alpha=0, batch_size=256)
    for rate in (3e-3, 1e-3, 3e-4, 5e-5):
        # A fit that starts warm keeps the weights and takes the new rate.
        epochs = args.epochs // 4
        network.set_params(
            learning_rate_init=rate, warm_start=True, max_iter=epochs, n_iter_no_change=args.epochs
        )
        network.set_params(random_state=0).fit(observations, actions)
        error = np.sqrt(np.mean((network.predict(held_out[0]) - held_out[1]) ** 2))
        print(f"rate {rate:g}: held-out action error {error:.4f} RMS")
    export(network, args.output)


if __name__ == "__main__":
    main()

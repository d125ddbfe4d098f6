"""Small real ONNX models, a small robot, and deployments made of them."""

import numpy as np
import onnx
import yaml
from onnx import TensorProto, helper, numpy_helper

from sim2real_ros.deployment.loading import load_deployment

NONE = np.zeros(0)
URDF = """<robot name="probe">
  <link name="base">{mass}</link> <link name="torso">{mass}</link>
  <link name="arm">{mass}</link> <link name="wheel">{mass}</link> <link name="tip"/>
  <joint name="a" type="revolute"><parent link="base"/><child link="torso"/><axis xyz="0 0 1"/>
    <limit lower="-3" upper="3" velocity="10" effort="50"/></joint>
  <joint name="b" type="revolute"><parent link="torso"/><child link="arm"/><origin xyz="0 0 0.5"/>
    <axis xyz="0 1 0"/><limit lower="-1" upper="3" velocity="10" effort="50"/></joint>
  <joint name="c" type="continuous"><parent link="base"/><child link="wheel"/><axis xyz="0 1 0"/>
    <limit velocity="30" effort="5"/></joint>
  <joint name="end" type="fixed"><parent link="arm"/><child link="tip"/><origin xyz="1 0 0"/></joint>
</robot>""".format(
    mass='<inertial><mass value="1"/><inertia ixx=".1" iyy=".1" izz=".1" ixy="0" ixz="0" iyz="0"/></inertial>'
)


def save_model(path, nodes, inputs, outputs, constants=None, metadata=(), **options):
    """`nodes` are (operator, inputs, output). A port is a shape, or (shape, type)."""

    def ports(given):
        pairs = {k: v if isinstance(v, tuple) else (v, TensorProto.FLOAT) for k, v in given.items()}
        return [helper.make_tensor_value_info(name, kind, shape) for name, (shape, kind) in pairs.items()]

    def tensor(name, value):
        value = np.asarray(value)
        return numpy_helper.from_array(value.astype(np.float32) if value.dtype == float else value, name)

    graph = helper.make_graph(
        [helper.make_node(op, ins.split(), [out], **dict(*more)) for op, ins, out, *more in nodes],
        "test",
        ports(inputs),
        ports(outputs),
        [tensor(name, value) for name, value in (constants or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    for key, value in metadata:
        model.metadata_props.add(key=key, value=value)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, **options)
    return path


def linear(path, weights, bias=0.0, **options):
    """actions = obs @ weights + bias."""
    weights = np.asarray(weights, dtype=float)
    nodes = [("MatMul", "obs w", "y"), ("Add", "y b", "actions")]
    constants = {"w": weights, "b": np.zeros(weights.shape[1]) + bias}
    return save_model(
        path, nodes, {"obs": [1, len(weights)]}, {"actions": [1, weights.shape[1]]}, constants, **options
    )


def random_model(path, inputs, outputs, **options):
    return linear(
        path, np.random.default_rng(0).normal(size=(inputs, outputs)) * 0.3 / inputs**0.5, **options
    )


def write_robot(folder):
    (folder / "probe.urdf").write_text(URDF)
    return folder / "probe.urdf"


def deployment_of(folder, robot=None, safety=None, runtime=None, backend="mujoco", **policy):
    """The three-joint robot under `policy`. Its model is policy.onnx, unless named."""
    write_robot(folder)
    contract = {
        "model": "policy.onnx",
        "period": 0.02,
        "joints": ["a", "b", "c"],
        "default_pose": [0.1, 0.2, 0.3],
    }
    settings = {
        "version": 1,
        "name": "probe",
        "robot": {"description": "probe.urdf", **(robot or {})},
        "policy": {**contract, "kp": 20, "kd": 2, **policy},
        "safety": {"safe_state": {"kind": "hold", "kp": 20, "kd": 2}, **(safety or {})},
        "runtime": runtime or {},
        "simulation": {"gravity_compensation": True},
    }
    (folder / "deployment.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    return load_deployment(folder / "deployment.yaml", backend=backend)


class Rig:
    """A runner behind the real assembler, with a robot at rest at zero."""

    def __init__(self, deployment):
        self.deployment = deployment
        self.assembler = deployment.new_assembler()
        self.state = self.assembler.state
        self.time = 0.0
        self.runner = deployment.new_runner(self.state)
        self.joints([0.0] * len(deployment.joints))
        self.imu()
        self.odometry()

    def _now(self):
        self.time += 0.001
        return self.time, self.time

    def joints(self, position, velocity=None, names=None, effort=NONE):
        position = np.array(position, dtype=float)
        velocity = np.zeros(len(position)) if velocity is None else np.array(velocity, dtype=float)
        self.assembler.joints(
            tuple(names or self.deployment.joints), position, velocity, np.array(effort), *self._now()
        )

    def imu(self, orientation=(1, 0, 0, 0), gyro=(0, 0, 0), acceleration=(0, 0, 9.81)):
        self.assembler.imu(orientation, np.array(gyro, dtype=float), np.array(acceleration), *self._now())

    def odometry(self, orientation=(1, 0, 0, 0), velocity=(0, 0, 0), position=(0, 0, 0)):
        self.assembler.odometry(position, orientation, velocity, *self._now())

    def observe(self, goal=None):
        self.runner.step(None if goal is None else np.array(goal, dtype=float))
        return self.runner.observation.tolist()

    def act(self, goal=None):
        self.observe(goal)
        return self.runner.request.copy()


def observer(folder, size, *terms, **policy):
    """A rig whose network takes `size` values and does nothing."""
    linear(folder / "policy.onnx", np.zeros((size, len(policy.get("action", {}).get("joints", "abc")))))
    return Rig(deployment_of(folder, observations=list(terms), **policy))

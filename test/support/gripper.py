"""A hand on a vertical slide, which closes on a cube of 0.2 kg and lifts it."""

import json

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

MODEL = """
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.001" cone="elliptic" impratio="10"/>
  <default><geom solref="0.002 1" solimp="0.99 0.999 0.001"/></default>
  <worldbody>
    <geom type="plane" size="1 1 0.1"/>
    <body name="stand" pos="0 0 0.12">
      <geom size="0.01" pos="0 0.3 0" contype="0" conaffinity="0"/>
      <body name="palm">
        <joint name="lift" type="slide" axis="0 0 1" range="-0.01 0.25" damping="4" actuatorfrcrange="-50 50"/>
        <geom type="box" size="0.005 0.015 0.055" pos="-0.025 0 -0.055" mass="0.25"/>
        <body name="moving_pad" pos="0.025 0 0">
          <joint name="{name}" axis="0 -1 0" range="-0.9 0.9" damping="0.5" armature="0.03" actuatorfrcrange="-3 3"/>
          <geom type="box" size="0.005 0.015 0.02" pos="0 0 -0.09" mass="0.03"/>
        </body>
      </body>
    </body>
    <body name="cube" pos="0 0 0.02">
      <freejoint/>
      <geom type="box" size="0.02 0.02 0.02" mass="0.2" condim="4"/>
    </body>
  </worldbody>
</mujoco>
"""
STEPS = 300


def grasp(folder, version=2, name="gripper", **sections):
    """Its policy is one chunk: close in the first second, far past the cube, and lift by 0.1 m in the next."""
    time = np.arange(STEPS) * 0.02
    chunk = np.column_stack([0.1 * np.clip(time - 1, 0, 1), 0.3 - 0.9 * np.clip(time, 0, 1)])
    weights = [
        numpy_helper.from_array(np.zeros((2, 2 * STEPS), "f"), "ignored"),
        numpy_helper.from_array(chunk.reshape(1, -1).astype("f"), "chunk"),
    ]
    graph = helper.make_graph(
        [helper.make_node("Gemm", ["obs", "ignored", "chunk"], ["actions"])],
        "grasp",
        [helper.make_tensor_value_info("obs", TensorProto.FLOAT, [1, 2])],
        [helper.make_tensor_value_info("actions", TensorProto.FLOAT, [1, 2 * STEPS])],
        weights,
    )
    save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]),
        folder / "grasp.onnx",
    )
    (folder / "hand.xml").write_text(MODEL.format(name=name))
    policy = {"model": "grasp.onnx", "period": 0.02, "joints": ["lift", name], "default_pose": [0, 0.3]}
    policy.update(kp=[700, 18], kd=[25, 0.1], observations=["joint_pos"])
    policy["action"] = {"type": "position", "offset": 0, "chunk": {"length": STEPS, "execute": STEPS}}
    robot = {"description": "hand.xml", "limits": {"velocity": [1, 4]}}
    settings = {"version": version, "name": "hand", "robot": robot, "policy": policy}
    (folder / "hand.yaml").write_text(json.dumps({**settings, "safety": {"safe_state": "hold"}, **sections}))
    return folder / "hand.yaml"

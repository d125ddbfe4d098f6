"""A residual's bounds, gravity compensation, and a bounded latent, with networks that give constants."""

import json

import mujoco
import numpy as np
import onnx
import pytest
import yaml
from onnx import helper

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.command import EFFORT, POSITION, ROWS
from sim2real_ros.sim.mujoco.physics import MujocoPhysics

GOAL = np.array([0.4, 0.2, 0.4])


def constant(path, values, output="out"):
    """A model of six inputs."""
    weights = {"w": np.zeros((6, len(values))), "b": np.array(values)}
    ports = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, size])]
        for name, size in (("obs", 6), (output, len(values)))
    ]
    tensors = [onnx.numpy_helper.from_array(np.float32(value), name) for name, value in weights.items()]
    graph = helper.make_graph([helper.make_node("Gemm", ["obs", "w", "b"], [output])], "g", *ports, tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7), path)
    return str(path)


def runner(**policy):
    settings = yaml.safe_load(ARM.read_text())
    settings["policy"].update(policy)
    settings["safety"]["safe_state"] = {"kind": "damp", "kd": 1}
    deployment = load_deployment(ARM, text=json.dumps(settings))
    state = deployment.new_assembler().state
    state.position[:] = deployment.setup.default_pose
    state.velocity[:] = 0
    return deployment.new_runner(state)


def residual(folder, values, **changes):
    model = constant(folder / "residual.onnx", values)
    return {
        "model": model,
        "type": "effort",
        "limit": 1,
        "slew": 20,
        "observations": ["joint_vel"],
        **changes,
    }


@pytest.mark.parametrize("kind", ["position", "velocity", "effort"])
def test_a_residual_climbs_at_its_slew_to_its_limit_on_top_of_an_unchanged_base(tmp_path, kind):
    base = runner()
    composed = runner(residual=residual(tmp_path, [9, -9, 0.5, 0, 0, 0], type=kind))
    for _ in range(2):
        for expected in ([0.4, -0.4, 0.4], [0.8, -0.8, 0.5], [1, -1, 0.5], [1, -1, 0.5]):
            base.step(GOAL), composed.step(GOAL)
            added = np.zeros_like(base.request)
            added[ROWS.index(kind), :3] = expected
            assert composed.request - base.request == pytest.approx(added)
            assert composed.parts["residual"][:3] == pytest.approx(expected)
        assert composed.parts["residual.wanted"][0] == 9
        assert np.array_equal(composed.parts["base.position"], base.request[POSITION])
        base.reset(), composed.reset()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_residual_that_is_not_finite_is_never_clamped_into_a_sound_request(tmp_path, value):
    composed = runner(residual=residual(tmp_path, [value, 0, 0, 0, 0, 0]))
    composed.step(GOAL)
    assert np.isnan(composed.request[EFFORT, 0])


@pytest.mark.parametrize(("latent", "sound"), [([7, -7, 1], True), ([np.inf, 0, 0], False)])
def test_a_latent_is_bounded_and_one_that_is_not_finite_spoils_the_request(tmp_path, latent, sound):
    model = constant(tmp_path / "encoder.onnx", latent, "latent")
    encoder = {"model": model, "outputs": {"latent": 3}, "bound": 2, "observations": ["joint_vel"]}
    composed = runner(stages={"adaptation": encoder})
    composed.step(GOAL)
    assert composed.parts["adaptation.latent"].ravel().tolist() == np.clip(latent, -2, 2).tolist()
    assert np.isfinite(composed.request).all() == sound


def test_gravity_compensation_is_what_mujoco_needs_to_hold_the_pose():
    physics = MujocoPhysics(load_deployment(ARM))
    bodies = [physics.model.body(index) for index in np.flatnonzero(physics.model.body_weldid)]
    composed = runner(gravity={"links": {b.name: [b.mass[0], *b.ipos] for b in bodies if b.mass[0]}})
    for pose in np.random.default_rng(0).uniform(-1.5, 1.5, (5, 6)):
        composed.inputs.state.position[:] = pose
        composed.step(GOAL)
        physics.reset(pose)
        mujoco.mj_forward(physics.model, physics.data)
        assert composed.request[EFFORT] == pytest.approx(physics.data.qfrc_bias[physics.dofs], abs=1e-5)
        assert np.array_equal(composed.parts["gravity"], composed.request[EFFORT])


def test_a_residual_of_the_wrong_size_or_with_no_gain_to_act_through_is_refused(tmp_path):
    with pytest.raises(InputError, match="gives 5 values, and the policy has 6 joints"):
        runner(residual=residual(tmp_path, [0] * 5))
    with pytest.raises(InputError, match="cannot move elbow, whose gain is 0"):
        runner(residual=residual(tmp_path, [0] * 6, type="velocity"), kd=[1, 1, 0, 1, 1, 1])
    with pytest.raises(InputError, match=r"needs a policy\.residual"):
        runner(observations=["base_effort"])

"""Shapes of graph, carried state, chains of models, and the files that hold them."""

import subprocess
import sys
import time

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from pytest import approx
from support.policies import Rig, deployment_of, linear, observer, random_model, save_model

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.importing.template import carried_state
from sim2real_ros.policy.onnx_file import read_onnx
from sim2real_ros.robot.command import POSITION

RAW = {"offset": 0}
EXTERNAL = {"save_as_external_data": True, "location": "policy.data", "size_threshold": 0}


def targets(rig, steps):
    return [rig.act()[POSITION, 0] for _ in range(steps)]


@pytest.mark.parametrize("shape", [[3], [1, 3], ["batch", 3], ["batch", "width"], [1, 1, 3]])
@pytest.mark.parametrize("kind", [TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16])
def test_any_batch_axis_and_float_type_works(tmp_path, shape, kind):
    save_model(tmp_path / "policy.onnx", [("Identity", "x", "y")], {"x": (shape, kind)}, {"y": (shape, kind)})
    rig = Rig(deployment_of(tmp_path, observations=["joint_vel"], action=RAW))
    rig.joints([0, 0, 0], [1, 2, 3])
    assert rig.act()[POSITION].tolist() == [1, 2, 3]


def counter(folder):
    nodes = [("Add", "h_in one", "h_out"), ("Add", "obs h_in", "actions")]
    ports = {"obs": [1, 3], "h_in": [1, 1]}, {"actions": [1, 3], "h_out": [1, 1]}
    return save_model(folder / "policy.onnx", nodes, *ports, {"one": [[1.0]]})


def test_a_network_that_counts_is_at_zero_after_warm_up_and_at_each_run(tmp_path):
    counter(tmp_path)
    rig = Rig(deployment_of(tmp_path, observations=["joint_vel"], action=RAW, recurrent={"h_in": "h_out"}))
    assert targets(rig, 3) == [0, 1, 2]
    rig.runner.reset()
    assert targets(rig, 2) == [0, 1]


def test_a_state_input_is_never_left_at_zero_by_oversight(tmp_path):
    counter(tmp_path)
    for settings in ({}, {"input": "obs"}):
        with pytest.raises(InputError, match=r"nothing says what feeds the inputs.* h_in"):
            Rig(deployment_of(tmp_path, observations=["joint_vel"], **settings))


def test_a_gru_carries_its_state(tmp_path):
    nodes = [("GRU", "obs w r none none h_in", "all", {"hidden_size": 3})]
    path = save_model(
        tmp_path / "policy.onnx",
        nodes,
        {"obs": [1, 1, 3], "h_in": [1, 1, 3]},
        {"all": [1, 1, 1, 3], "h_out": [1, 1, 3]},
        {"w": np.r_[np.zeros((6, 3)), np.eye(3)][None], "r": np.zeros((1, 9, 3))},
    )
    model = onnx.load(path)
    model.graph.node[0].input[3:5] = ["", ""]
    model.graph.node[0].output.append("h_out")
    onnx.save(model, path)
    rig = Rig(
        deployment_of(
            tmp_path, observations=["joint_vel"], action=RAW, recurrent=carried_state(read_onnx(path))
        )
    )
    rig.joints([0, 0, 0], [1, 0, 0])
    assert targets(rig, 3) == approx(
        np.tanh(1) * np.array([0.5, 0.75, 0.875]), abs=1e-5
    )  # h ← (h + tanh x) / 2


def two_inputs(folder, **policy):
    nodes = [
        ("ReduceSum", "past axis", "sum", {"keepdims": 0}),
        ("Sub", "now sum", "actions"),
        ("Neg", "now", "value"),
    ]
    ports = {"past": [1, 2, 3], "now": [1, 3]}, {"value": [1, 3], "actions": [1, 3]}
    save_model(folder / "policy.onnx", nodes, *ports, {"axis": [1]})
    return Rig(deployment_of(folder, action=RAW, **policy))


def test_terms_feed_several_inputs_by_name(tmp_path):
    terms = ["joint_pos", {"term": "joint_vel", "history": 2, "input": "past"}]
    rig = two_inputs(tmp_path, observations=terms, output="actions")
    rig.joints([1, 0, 0], [10, 0, 0])
    rig.act()
    rig.joints([2, 0, 0], [20, 0, 0])
    assert rig.act()[POSITION, 0] == 2 - 30
    with pytest.raises(InputError, match="name the output to use"):
        two_inputs(tmp_path, observations=terms)
    with pytest.raises(InputError, match="takes 6 at its input past"):
        two_inputs(
            tmp_path, observations=["joint_pos", {"term": "joint_vel", "input": "past"}], output="actions"
        )


@pytest.mark.parametrize("kind", [TensorProto.FLOAT, TensorProto.INT64])
def test_a_time_step_counts_from_zero(tmp_path, kind):
    nodes = [("Cast", "t", "f", {"to": TensorProto.FLOAT}), ("Add", "obs f", "y")]
    save_model(tmp_path / "policy.onnx", nodes, {"obs": [1, 3], "t": ([1, 1], kind)}, {"y": [1, 3]})
    assert targets(
        Rig(deployment_of(tmp_path, observations=["joint_vel"], action=RAW, time_step="t")), 3
    ) == [0, 1, 2]


def chained(folder, size=3):
    """The policy passes on what an estimator makes of two steps of the gyro."""
    linear(folder / "policy.onnx", np.eye(3))
    stage = {
        "model": "estimator.onnx",
        "observations": ["base_ang_vel"],
        "history": 2,
        "outputs": {"actions": size},
    }
    term = {"term": "stage_output", "params": {"stage": "estimator"}}
    return deployment_of(folder, observations=[term], action=RAW, stages={"estimator": stage})


def test_an_estimator_feeds_the_policy_in_the_same_step(tmp_path):
    linear(tmp_path / "estimator.onnx", np.r_[-np.eye(3), np.eye(3)])
    rig = Rig(chained(tmp_path))
    seen = []
    for rate in (1, 3, 7):
        rig.imu(gyro=(rate, 0, 0))
        seen += targets(rig, 1)
    assert seen == [0, 2, 4]
    assert "angular_velocity" in rig.deployment.limits.needs
    with pytest.raises(InputError, match=r"is 2, and estimator\.onnx gives 3"):
        Rig(chained(tmp_path, 2))


def test_several_outputs_make_one_action(tmp_path):
    nodes = [("MatMul", "obs pair", "arm"), ("MatMul", "obs single", "wheel")]
    constants = {"pair": np.eye(3)[:, :2], "single": np.eye(3)[:, 2:]}
    save_model(tmp_path / "policy.onnx", nodes, {"obs": [1, 3]}, {"arm": [1, 2], "wheel": [1, 1]}, constants)
    rig = Rig(deployment_of(tmp_path, observations=["joint_vel"], action=RAW, output=["wheel", "arm"]))
    rig.joints([0, 0, 0], [1, 2, 3])
    assert rig.act()[POSITION].tolist() == [3, 1, 2]


def doubling_loop(folder, source):
    """A stage adds the joints' velocities to the policy's last output, and the policy doubles the sum."""
    save_model(
        folder / "sum.onnx", [("Add", "obs last", "sum")], {"obs": [1, 3], "last": [1, 3]}, {"sum": [1, 3]}
    )
    linear(folder / "policy.onnx", 2 * np.eye(3))
    stage = {"model": "sum.onnx", "observations": ["joint_vel"], "outputs": {"sum": 3}}
    stage |= {"feedback": {"last": source}, "initial_state": {"last": [10, 0, 0]}}
    term = {"term": "stage_output", "params": {"stage": "adder"}}
    return Rig(deployment_of(folder, observations=[term], action=RAW, stages={"adder": stage}))


def test_a_stage_reads_the_policys_last_output_and_starts_from_its_initial_state(tmp_path):
    rig = doubling_loop(tmp_path, "actions")
    rig.joints([0, 0, 0], [1, 0, 0])
    for _ in range(2):
        assert targets(rig, 3) == [22, 46, 94]
        rig.runner.reset()
    with pytest.raises(InputError, match="has no output 'action'"):
        doubling_loop(tmp_path, "action")
    with pytest.raises(InputError, match="'filter' is not a stage"):
        doubling_loop(tmp_path, {"stage": "filter", "output": "sum"})


def test_a_bad_number_that_a_stage_swallows_still_spoils_the_request(tmp_path):
    nodes = [("Greater", "x zero", "up"), ("Cast", "up", "f", {"to": 1}), ("MatMul", "f w", "actions")]
    constants = {"zero": 0.0, "w": np.ones((6, 3))}
    save_model(tmp_path / "estimator.onnx", nodes, {"x": [1, 6]}, {"actions": [1, 3]}, constants)
    rig = Rig(chained(tmp_path))
    rig.imu(gyro=(np.nan, 0, 0))
    assert np.isnan(rig.act()[POSITION]).all()


def test_a_chained_model_counts_in_the_fingerprint(tmp_path):
    marks = set()
    for gain in (1, 2, 1):
        linear(tmp_path / "estimator.onnx", gain * np.ones((6, 3)))
        marks.add(fingerprint(chained(tmp_path)).value)
    assert len(marks) == 2


def test_external_weights_are_used_and_count_in_the_fingerprint(tmp_path):
    linear(tmp_path / "policy.onnx", np.eye(3), 0.5, **EXTERNAL)
    deployment = deployment_of(tmp_path, observations=["joint_vel"], action=RAW)
    before = fingerprint(deployment)
    weights = tmp_path / "policy.data"
    assert targets(Rig(deployment), 1) == [0.5]
    weights.write_bytes(bytes(weights.stat().st_size))
    assert fingerprint(deployment).differences(before.parts) == ["policy"]


@pytest.mark.parametrize("location", ["../policy.data", "{root}/policy.data", "link.data"])
def test_weights_outside_the_models_folder_are_refused(tmp_path, location):
    model = onnx.load(linear(tmp_path / "policy.onnx", np.eye(3), **EXTERNAL), load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location.format(root=tmp_path)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/link.data").symlink_to(tmp_path / "policy.data")
    (tmp_path / "inner/policy.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match="outside the model's folder"):
        Rig(deployment_of(tmp_path / "inner", observations=["joint_vel"]))


def test_weights_that_are_missing_or_short_are_refused(tmp_path):
    model = linear(tmp_path / "policy.onnx", np.eye(3), **EXTERNAL)
    (tmp_path / "policy.data").write_bytes(bytes(10))
    with pytest.raises(InputError, match=r"policy\.data: is truncated"):
        read_onnx(model)
    (tmp_path / "policy.data").unlink()
    with pytest.raises(InputError, match="which is missing"):
        read_onnx(model)


def test_a_model_cut_at_any_byte_is_refused(tmp_path):
    whole = linear(tmp_path / "policy.onnx", np.eye(3)).read_bytes()
    for size in range(len(whole)):
        (tmp_path / "cut.onnx").write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated or damaged"):
            read_onnx(tmp_path / "cut.onnx")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04data", "PyTorch"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"\xff" * 99, "damaged"),
    ],
)
def test_a_file_that_is_no_model_is_named_for_what_it_is(tmp_path, content, message):
    (tmp_path / "policy.onnx").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_onnx(tmp_path / "policy.onnx")


def test_an_oversized_or_deeply_nested_model_is_refused(tmp_path):
    model = onnx.load(path := linear(tmp_path / "policy.onnx", np.eye(3)))
    graph = model.graph
    for _ in range(20):
        graph = graph.node.add().attribute.add().g
    graph.name = "bottom"
    path.write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match="nests more than"):
        read_onnx(path)
    with path.open("r+b") as stream:
        stream.truncate(2**30 + 1)
    with pytest.raises(InputError, match="over the limit"):
        read_onnx(path)


def test_our_reading_of_real_models_is_that_of_the_onnx_library(data):
    files = sorted((data / "policies").rglob("*.onnx"))
    assert len(files) >= 10
    for file in files:
        ours = read_onnx(file)
        theirs = onnx.load(file, load_external_data=False)
        assert ours.metadata == tuple((pair.key, pair.value) for pair in theirs.metadata_props)
        for found, ports in ((ours.inputs, theirs.graph.input), (ours.outputs, theirs.graph.output)):
            assert found == {
                p.name: tuple(d.dim_value or None for d in p.type.tensor_type.shape.dim) for p in ports
            }
        assert ours.weights == tuple(file.parent.glob("*.data"))


def test_a_missing_execution_provider_is_an_error(tmp_path):
    with pytest.raises(InputError, match=r"runtime\.inference\.providers: 'NoSuchProvider' is not available"):
        observer(
            tmp_path,
            3,
            "joint_vel",
            runtime={"inference": {"providers": ["NoSuchProvider", "CPUExecutionProvider"]}},
        )


def test_no_core_spins_between_steps(tmp_path):
    random_model(tmp_path / "policy.onnx", 3000, 3)
    terms = [{"term": "joint_vel", "history": 1000}]
    rig = Rig(deployment_of(tmp_path, observations=terms, runtime={"inference": {"threads": 2}}))
    options = rig.runner.network._session.get_session_options()
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    idle = 0.0
    for _ in range(10):
        rig.act()
        before = time.process_time()
        time.sleep(0.02)
        idle += time.process_time() - before
    assert idle < 0.05  # CPU seconds, of 0.2 that one spinning thread could take


def test_what_the_supervisor_loads_includes_no_onnx_runtime(tmp_path):
    linear(tmp_path / "estimator.onnx", np.ones((6, 3)), **EXTERNAL)
    script = (
        "import sys; from sim2real_ros.deployment import fingerprint, loading;"
        "import sim2real_ros.control.supervisor_loop;"
        "fingerprint.fingerprint(loading.load_deployment(sys.argv[1]));"
        "sys.exit('onnxruntime' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, chained(tmp_path).path], check=False).returncode == 0

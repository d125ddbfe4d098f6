import hashlib
import io
import json
import os
import shutil
import stat
import zipfile

import numpy as np
import onnx
import pytest
from support.arm_demonstrations import arm_file, rescue

from sim2real_ros.cli import main
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.examples import ARM
from sim2real_ros.gates.checks import Check, write_check
from sim2real_ros.gates.ledger import Ledger
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.files import sha256
from sim2real_ros.lab.archive.named_files import named_files
from sim2real_ros.lab.archive.sealed_zip import SealedReader, write_sealed
from sim2real_ros.policy.terms import _TERMS
from sim2real_ros.sim.rollout import rollout

LOG = "home/arm/mujoco/logs/run-000001-shadow.mcap"


@pytest.fixture
def archive(capsys):
    """Runs the command, and gives its exit code with its JSON, or with its error."""

    def run(*words):
        code = main(["archive", *map(str, words), "--json"])
        printed = capsys.readouterr()
        return code, json.loads(printed.out) if printed.out else printed.err

    return run


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """An archive of a campaign whose own files are gone."""
    source = tmp_path_factory.mktemp("source")
    output = tmp_path_factory.mktemp("packed") / "arm.zip"
    twin = "simulation:\n  calibration: ../twin/arm.yaml\n"
    path = arm_file(source / "arm", "teleop: {}\n", [("simulation:\n", twin)])
    (source / "twin").mkdir()
    (source / "twin/arm.yaml").write_text("version: 1\n")
    (source / "priors.yaml").write_text("friction: [0.3, 1.2]\n")
    model = onnx.load(source / "arm/policy.onnx")
    onnx.save(model, source / "arm/policy.onnx", save_as_external_data=True, location="weights.bin")
    storage = Storage.of(source / "home", "arm", "mujoco")
    mark = fingerprint(load_deployment(path))
    log = rescue(path, storage.log(1, "shadow"))
    ledger = Ledger(storage.ledger, 0.0)
    run = {"run": 1, "mode": "shadow"}
    ledger.append("run_started", 1.0, **run, operator="")
    bound = {"log": "logs/" + log.name, "log_sha256": sha256(log)}
    ledger.append("run_finished", 2.0, **run, **bound, passed=False, failures=[], trip="")
    ledger.close()
    write_check(
        storage.checks, Check("stress", mark.portable, True, "held", {"seed": 7, "priors": {"mass": 0.2}})
    )
    words = [
        "archive",
        "pack",
        str(path),
        "--home",
        str(source / "home"),
        "--add",
        str(source / "priors.yaml"),
    ]
    assert main([*words, "-o", str(output)]) == main([*words, "-o", str(output.with_name("again.zip"))]) == 0
    shutil.rmtree(source)
    return output


def sealed(path, members):
    """A sound seal around any content, written with no help from the product."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as target:
        target.comment = b"sim2real archive, sha256:" + bytes(64)
        for name, content in members:
            target.writestr(name, content)
    body = data.getvalue()[:-64]
    path.write_bytes(body + hashlib.sha256(body).hexdigest().encode())
    return path


def members_of(path):
    with zipfile.ZipFile(path) as source:
        return {name: source.read(name) for name in source.namelist()}


def repacked(path, members, edit=lambda manifest: None):
    """With the manifest's hashes brought up to date too."""
    manifest = json.loads(members.pop("manifest.json"))
    manifest["files"] = {
        name: {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        for name, data in members.items()
    }
    edit(manifest)
    return sealed(path, [*members.items(), ("manifest.json", json.dumps(manifest))])


def pack_rollout(archive, path, *more):
    """Packs one short run, removes the folder that it came from, and gives the archive."""
    folder = path.parent
    output = path.parent.parent / "out.zip"
    rollout(load_deployment(path), 0.2, log=folder / "run.mcap")
    code, result = archive("pack", path, "--home", folder, "--add", folder / "run.mcap", "-o", output, *more)
    assert code == 0, result
    shutil.rmtree(folder)
    return output


def test_it_replays_bit_for_bit_with_none_of_the_original_files(packed, archive):
    code, result = archive("replay", packed, "--sha256", sha256(packed))
    assert code == 0
    assert [(run["log"], run["identical"], run["cycles"]) for run in result["replays"]] == [(LOG, True, 166)]


def test_it_holds_the_whole_campaign_and_says_what_that_is(packed, archive):
    manifest = archive("verify", packed)[1]["manifest"]
    named = [
        "arm/arm.urdf",
        "arm/deployment.yaml",
        "arm/policy.onnx",
        "arm/weights.bin",
        "priors.yaml",
        "twin/arm.yaml",
    ]
    assert [name[6:] for name in manifest["files"] if name.startswith("files/")] == named
    assert [(c["name"], c["seed"], c["priors"]) for c in manifest["checks"]] == [("stress", 7, {"mass": 0.2})]
    (deployment,) = manifest["deployments"]
    (run,) = manifest["runs"]
    (schema,) = manifest["schemas"]
    assert deployment["history"]["length"] == 1
    assert deployment["files"]["simulation.calibration"] == "files/twin/arm.yaml"
    assert run["build"]["versions"]["mujoco"] and run["build"]["simulator_step"] > 0
    assert schema["policy"]["observation"] == 9


def test_the_same_campaign_gives_the_same_bytes(packed):
    assert packed.read_bytes() == packed.with_name("again.zip").read_bytes()


def test_what_is_unpacked_works_with_the_other_commands(packed, archive, tmp_path):
    assert archive("unpack", packed, tmp_path / "x")[0] == 0
    deployment = str(tmp_path / "x/files/arm/deployment.yaml")
    assert main(["audit", str(tmp_path / "x/home")]) == 0
    assert main(["replay", str(tmp_path / "x" / LOG), "--deployment", deployment]) == 0
    assert not any(os.access(path, os.X_OK) for path in (tmp_path / "x").rglob("*") if path.is_file())
    assert main(["archive", "unpack", str(packed), str(tmp_path / "x")]) == 2


def test_every_byte_of_a_sealed_file_counts_and_so_does_its_length(tmp_path):
    with write_sealed(tmp_path / "small.zip") as writer:
        writer.add("a/b", io.BytesIO(b"content"))
    data = (tmp_path / "small.zip").read_bytes()
    assert SealedReader(io.BytesIO(data), tmp_path).sha256 == hashlib.sha256(data).hexdigest()
    changed = [
        data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]
        for at in range(len(data))
        for bit in range(8)
    ]
    for other in [*changed, *(data[:size] for size in range(len(data))), data + b"\n", b"\n" + data]:
        with pytest.raises(InputError):
            SealedReader(io.BytesIO(other), tmp_path)


def test_one_changed_byte_fails_the_command_and_unpacks_nothing(packed, archive, tmp_path):
    data = packed.read_bytes()
    for at in [
        0,
        10,
        *np.random.default_rng(0).integers(len(data), size=20),
        *(len(data) - n for n in (1, 70, 95)),
    ]:
        (tmp_path / "bad.zip").write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        assert archive("unpack", tmp_path / "bad.zip", tmp_path / "x")[0] == 1
    assert [path.name for path in tmp_path.iterdir()] == ["bad.zip"]


def test_a_change_under_a_new_seal_is_caught_by_the_manifest_the_ledger_or_replay(packed, archive, tmp_path):
    def failure(action, path, *more):
        code, result = archive(action, path, *more)
        assert code == 1
        return result["problems"][0]

    members = members_of(packed)
    path = tmp_path / "other.zip"
    longer = {**members, LOG: members[LOG] + b"\0"}
    assert f"{LOG} was changed" in failure("verify", sealed(path, longer.items()))
    assert "'extra' was added" in failure("verify", sealed(path, [*members.items(), ("extra", "")]))
    assert "has changed since its verdict" in failure("verify", repacked(path, longer))
    cleared = repacked(
        path, dict(members), lambda manifest: manifest["ledgers"][0].update(clearance="powered")
    )
    assert "does not end as the manifest says" in failure("verify", cleared)
    weights = (np.frombuffer(members["files/arm/weights.bin"], "<f4") * np.float32(1.001)).tobytes()
    retrained = repacked(path, {**members, "files/arm/weights.bin": weights})
    assert "action differs" in failure("replay", retrained)
    assert "not the archive that you expect" in failure("verify", retrained, "--sha256", sha256(packed))


def entry(name, **attributes):
    info = zipfile.ZipInfo(name)
    for key, value in attributes.items():
        setattr(info, key, value)
    return info


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        *(
            (name, "plain relative path")
            for name in ("../../out", "files/../../../out", "{}/out", "C:/out", "a//b")
        ),
        *((name, "backslash") for name in ("..\\out", "a\x1b[2J")),
        (entry("link", external_attr=(stat.S_IFLNK | 0o777) << 16), "link"),
        (entry("zeros", compress_type=zipfile.ZIP_DEFLATED), "compressed"),
        ("manifest.json", "twice"),
        ("files/priors.yaml/inside", "same place"),
    ],
)
def test_a_member_that_is_no_plain_file_inside_the_folder_is_refused(packed, archive, tmp_path, name, cause):
    members = members_of(packed)
    name = name.format(tmp_path) if isinstance(name, str) else name
    manifest = json.loads(members["manifest.json"])
    manifest["files"][getattr(name, "filename", name)] = {
        "size": 1,
        "sha256": hashlib.sha256(b"x").hexdigest(),
    }
    members["manifest.json"] = json.dumps(manifest)
    code, result = archive(
        "unpack", sealed(tmp_path / "bad.zip", [*members.items(), (name, "x")]), tmp_path / "x"
    )
    assert code == 1 and cause in result["problems"][0]
    assert [path.name for path in tmp_path.iterdir()] == ["bad.zip"]


def test_members_that_share_their_bytes_are_refused(archive, tmp_path):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as target:
        target.comment = b"sim2real archive, sha256:" + bytes(64)
        target.writestr("a", bytes(10_000))
        target.filelist.append(entry("b", header_offset=0, CRC=0, file_size=10_000, compress_size=10_000))
    body = data.getvalue()[:-64]
    (tmp_path / "bad.zip").write_bytes(body + hashlib.sha256(body).hexdigest().encode())
    assert "more than its own size" in archive("verify", tmp_path / "bad.zip")[1]["problems"][0]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda manifest: manifest.update(version=2, novelty=1), "is 2, and this release reads version 1"),
        (lambda manifest: manifest["runs"][0].update(log="../run.mcap"), "not among its files"),
        (lambda manifest: manifest["runs"][0].update(deployment=3), "not among the deployments"),
    ],
)
def test_a_manifest_that_cannot_be_followed_is_bad_input(packed, archive, tmp_path, edit, cause):
    code, error = archive("replay", repacked(tmp_path / "bad.zip", members_of(packed), edit))
    assert code == 2 and cause in error


def test_a_replaced_policy_is_a_gap_until_the_old_one_is_given(archive, tmp_path):
    path = arm_file(tmp_path / "arm")
    logs = tmp_path / "logs"
    rollout(load_deployment(path), 0.2, log=logs / "1.mcap")
    model = onnx.load(shutil.copy(tmp_path / "arm/policy.onnx", tmp_path / "old.onnx"))
    first = model.graph.initializer[0]
    first.CopyFrom(
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(first) * np.float32(0.9), first.name)
    )
    onnx.save(model, tmp_path / "arm/policy.onnx")
    rollout(load_deployment(path), 0.2, log=logs / "2.mcap")
    moved = (tmp_path / "arm").rename(tmp_path / "moved") / path.name
    words = ["pack", moved, "--home", tmp_path, "--add", logs]

    code, error = archive(*words, "-o", tmp_path / "a.zip")
    assert code == 2 and "1.mcap: its policy" in error and not (tmp_path / "a.zip").exists()
    assert archive(*words, "-o", tmp_path / "a.zip", "--partial")[0] == 0
    assert archive("verify", tmp_path / "a.zip")[0] == 1
    code, result = archive("replay", tmp_path / "a.zip", "--partial")
    assert (code, [run["identical"] for run in result["replays"]]) == (0, [None, True])
    assert archive(*words, tmp_path / "old.onnx", "-o", tmp_path / "b.zip")[0] == 0
    assert [run["identical"] for run in archive("replay", tmp_path / "b.zip")[1]["replays"]] == [True, True]


def test_a_ledger_that_lacks_a_log_or_is_in_a_run_makes_a_partial_archive(packed, archive, tmp_path):
    archive("unpack", packed, tmp_path / "x")
    (tmp_path / "x" / LOG).rename(tmp_path / "moved.mcap")
    ledger = Ledger(tmp_path / "x/home/arm/mujoco/ledger.jsonl", 0.0)
    ledger.append("run_started", 3.0, run=2, mode="shadow", operator="")
    words = ["pack", tmp_path / "x/files/arm/deployment.yaml", "--home", tmp_path / "x/home", "--partial"]
    words += ["--add", tmp_path / "moved.mcap", "-o"]
    gone, running = archive(*words, tmp_path / "a.zip")[1]["manifest"]["gaps"]
    assert "log of run 1 is gone" in gone and "run 2 is not over" in running
    assert [archive("verify", tmp_path / "a.zip", *flag)[0] for flag in ([], ["--partial"])] == [1, 0]

    outside = {"log": str(tmp_path / "moved.mcap"), "log_sha256": sha256(tmp_path / "moved.mcap")}
    ledger.append("run_finished", 4.0, run=2, mode="shadow", **outside, passed=True, failures=[], trip="")
    ledger.close()
    archive(*words, tmp_path / "b.zip")
    assert "not a plain relative path" in archive("verify", tmp_path / "b.zip", "--partial")[1]["problems"][0]


def test_external_weights_that_changed_after_the_run_are_a_gap(packed, archive, tmp_path):
    archive("unpack", packed, tmp_path)
    weights = tmp_path / "files/arm/weights.bin"
    weights.write_bytes(bytes(weights.stat().st_size))
    words = [
        "pack",
        weights.with_name("deployment.yaml"),
        "--home",
        tmp_path / "home",
        "-o",
        tmp_path / "a.zip",
    ]
    code, error = archive(*words)
    assert code == 2 and "have changed since: policy" in error


def test_packing_refuses_a_private_key_no_runs_and_an_existing_file(archive, packed, tmp_path):
    (tmp_path / "ann.key").write_text("-----BEGIN PRIVATE KEY-----\n")
    words = ["pack", "example:arm", "--home", tmp_path, "-o"]
    assert "private key" in archive(*words, tmp_path / "a.zip", "--add", tmp_path)[1]
    assert "holds no run log" in archive(*words, tmp_path / "a.zip")[1]
    assert "never replaced" in archive(*words, packed)[1]
    assert archive("verify", ARM) == (2, f"error: {ARM}: is not a sim2real archive\n")


def test_a_plugin_is_packed_and_never_loaded(archive, tmp_path, monkeypatch):
    path = arm_file(tmp_path / "arm", "", [("- joint_pos_rel", "- archived_offset")])
    plugin = tmp_path / "arm/terms.py"
    plugin.write_text(
        "from sim2real_ros.policy.terms import observation_term\n"
        "@observation_term('archived_offset', needs=['position'])\n"
        "def offset(setup):\n    return lambda inputs: inputs.state.position - setup.default_pose\n"
    )
    monkeypatch.setenv("SIM2REAL_PLUGINS", str(plugin))
    output = pack_rollout(archive, path)
    monkeypatch.setenv("SIM2REAL_PLUGINS", "")
    del _TERMS["archived_offset"]  # as in a new process
    code, result = archive("replay", output)
    assert code == 1 and "The archive holds files/terms.py" in result["problems"][0]
    assert archive("unpack", output, tmp_path / "x")[0] == 0 and "archived_offset" not in _TERMS
    assert archive("replay", output, "--plugin", tmp_path / "x/files/terms.py")[0] == 0
    del _TERMS["archived_offset"]


def test_xacro_is_expanded_when_packing_and_never_afterwards(archive, tmp_path):
    pytest.importorskip("xacro", reason="xacro is not installed")
    path = arm_file(tmp_path / "my arm", "", [("arm.urdf", "top.urdf.xacro")])
    (path.parent / "top.urdf.xacro").write_text(
        '<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:include filename="arm.urdf"/></robot>'
    )
    output = pack_rollout(archive, path)
    members = members_of(output)
    assert {"files/top.urdf.xacro", "files/arm.urdf"} <= members.keys()
    assert archive("replay", output)[0] == 0

    def unexpanded(manifest):
        manifest["deployments"][0]["files"]["robot.description"] = "files/top.urdf.xacro"

    code, result = archive("replay", repacked(tmp_path / "bad.zip", members, unexpanded))
    assert code == 1 and "nothing in an archive is expanded" in result["problems"][0]


def test_the_go1_brings_its_included_files(archive, tmp_path, data):
    folder = tmp_path / "go1"
    shutil.copytree(data / "robots/go1_playground", folder / "go1", copy_function=shutil.copyfile)
    (folder / "go1").chmod(0o755)
    shutil.copyfile(data / "policies/playground/go1_policy.onnx", folder / "go1/go1_policy.onnx")
    output = pack_rollout(archive, shutil.copyfile(ARM.parents[3] / "config/go1.yaml", folder / "go1.yaml"))
    code, result = archive("replay", output)
    assert code == 0 and "assets were not found" in result["manifest"]["notes"][0]
    assert archive("unpack", output, tmp_path / "x")[0] == 0
    again = load_deployment(tmp_path / "x/files/go1.yaml")
    assert fingerprint(again).value == result["manifest"]["deployments"][0]["fingerprint"]


def test_meshes_and_a_calibrations_recording_come_along(tmp_path):
    mesh = '<link name="shell"><visual><geometry><mesh filename="package://arm/meshes/a.stl"/></geometry></visual></link>'
    joint = '<joint name="shell" type="fixed"><parent link="tool"/><child link="shell"/></joint></robot>'
    path = arm_file(tmp_path / "arm", "", [("simulation:\n", "simulation:\n  calibration: twin.yaml\n")])
    urdf = path.with_name("arm.urdf")
    expected = [tmp_path / "arm/rest.csv", tmp_path / "arm/meshes/a.stl"]
    urdf.write_text(urdf.read_text().replace("</robot>", mesh + joint))
    path.with_name("twin.yaml").write_text("version: 1\nnoise: {recording: rest.csv}\n")
    for file in expected:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    assert named_files(load_deployment(path)).others == expected

"""The installed wheel, at the lowest versions that it allows. `make floors` sets that up and runs these."""

import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version
from support.paths import ROOT

if not os.environ.get("SIM2REAL_FLOORS"):
    pytest.skip("`make floors` runs these, in an environment of their own", allow_module_level=True)


import sim2real_ros
from sim2real_ros.cli import main
from sim2real_ros.examples import ARM
from sim2real_ros.gates.signing import is_signed, make_key, sign
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import sandbox

PREFIX = Path(sys.prefix)
INSTALLED = Path(sim2real_ros.__file__).parent


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in files if "__pycache__" not in path.parts}


def test_python_and_all_that_the_robot_and_the_simulator_need_are_at_their_floors():
    assert metadata.metadata("sim2real_ros")["Requires-Python"] == ">=3.10"
    assert sys.version_info[:2] == (3, 10)
    floors = {}
    for requirement in map(Requirement, metadata.requires("sim2real_ros")):
        if requirement.marker is None or requirement.marker.evaluate({"extra": "sim"}):
            (floor,) = requirement.specifier
            floors[requirement.name] = Version(floor.version)
    assert {"numpy", "onnxruntime", "mujoco"} <= floors.keys()
    assert {name: Version(metadata.version(name)) for name in floors} == floors


def test_the_setuptools_of_ubuntu_22_04_installs_every_file():
    # A setuptools of today names itself here.
    assert "Generator: bdist_wheel (0.37.1)" in metadata.distribution("sim2real_ros").read_text("WHEEL")
    assert INSTALLED.is_relative_to(PREFIX)
    assert files_in(INSTALLED) == files_in(ROOT / "sim2real_ros")
    for folder in ("launch", "config"):
        assert files_in(PREFIX / "share/sim2real_ros" / folder) == files_in(ROOT / folder)


@pytest.mark.parametrize("virtual_env", ["", sys.prefix])
@pytest.mark.parametrize("folder", ["bin", "lib/sim2real_ros"])
def test_the_command_is_on_the_path_and_where_ros2_run_looks(folder, virtual_env):
    environment = {**os.environ, "VIRTUAL_ENV": virtual_env}
    said = subprocess.check_output([PREFIX / folder / "sim2real", "--version"], env=environment, text=True)
    assert said == f"sim2real {sim2real_ros.__version__}\n"


@pytest.mark.parametrize("example", ["example:arm", "example:quadruped"])
def test_an_example_passes_its_check_and_a_rollout(example, tmp_path, capsys):
    assert main(["check", example, "--home", str(tmp_path)]) == 0
    assert main(["rollout", example]) == 0
    assert "would pass the powered gate" in capsys.readouterr().out


def test_a_shadow_run_passes_and_replays_exactly(tmp_path, capsys):
    with sandbox(Bringup(ARM, home=tmp_path, lockstep=True)) as box:
        assert box.operator.start("shadow", 2.1).ok
        verdict = box.operator.wait_for_verdict(1)
    assert verdict["failures"] == []
    assert main(["replay", verdict["log"]]) == 0
    assert "Identical, bit for bit." in capsys.readouterr().out


def test_a_signature_holds_with_the_oldest_cryptography(tmp_path):
    assert metadata.version("cryptography") == "3.4"
    keys = {"ann": make_key(tmp_path / "key")}
    signature = sign(tmp_path / "key", b"approved")
    assert is_signed(keys, "ann", b"approved", signature)
    assert not is_signed(keys, "ann", b"refused", signature)

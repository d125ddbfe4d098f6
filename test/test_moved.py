"""Programs that were written against the release still find its modules, functions and classes."""

import ast
import importlib
import io
import subprocess
import sys
import tarfile
from pathlib import PurePath

import pytest
from support.paths import ROOT

from sim2real_ros import moved

RELEASE = "5c1e1dc"
# One needs `launch`, and the other runs under Gazebo's own Python.
NEED_ANOTHER_INSTALLATION = ("sim2real_ros.nodes.launching", "sim2real_ros.sim.gazebo.server")


@pytest.fixture(scope="module")
def released():
    """The source of each of the release's modules, by its import path."""
    archive = subprocess.run(["git", "archive", RELEASE, "sim2real_ros"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        sources = {name: files.extractfile(name).read() for name in files.getnames() if name.endswith(".py")}
    return {
        ".".join(PurePath(name).with_suffix("").parts).removesuffix(".__init__"): source
        for name, source in sources.items()
        if not name.endswith("__main__.py")
    }


def test_every_module_of_the_release_imports_with_its_functions_and_classes(released):
    pytest.importorskip("rclpy")
    missing = []
    for path, source in released.items():
        if path in NEED_ANOTHER_INSTALLATION:
            assert importlib.util.find_spec(path)
            continue
        module = importlib.import_module(path)
        defined = [
            node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef | ast.ClassDef)
        ]
        public = [node.name for node in defined if not node.name.startswith("_")]
        missing += [f"{path}.{name}" for name in public if not hasattr(module, name)]
    assert missing == []


def test_the_tables_list_only_paths_of_the_release_and_no_folder_is_left_at_one(released):
    for old in [*moved.PACKAGES, *moved.MODULES]:
        assert f"sim2real_ros.{old}" in released
        assert not (ROOT / "sim2real_ros" / f"{old.replace('.', '/')}.py").exists()
        assert not list((ROOT / "sim2real_ros" / old.replace(".", "/")).glob("**/*.py"))


@pytest.mark.parametrize("old", moved.NAMES)
def test_an_old_name_is_the_new_object(old):
    pytest.importorskip("rclpy")

    def find(path):
        module, _, name = f"sim2real_ros.{path}".rpartition(".")
        return getattr(importlib.import_module(module), name)

    assert find(old) is find(moved.NAMES[old])


def test_old_and_new_paths_give_one_module_in_each_form_of_import():
    program = """
import sim2real_ros.transfer.sampler
from sim2real_ros.analysis import noise
from sim2real_ros.record.foreign import ColumnMap, read_recording

import sim2real_ros.lab.noise.signals
from sim2real_ros import logs
from sim2real_ros.lab.randomize import sampler

assert sim2real_ros.transfer.sampler is sampler
assert noise is sim2real_ros.lab.noise.signals
assert (ColumnMap, read_recording) == (logs.ColumnMap, logs.read_recording)
assert sampler.__spec__.name == "sim2real_ros.lab.randomize.sampler"
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_path_or_a_name_that_never_existed_is_still_an_error():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("sim2real_ros.analysis.nothing")
    assert not hasattr(importlib.import_module("sim2real_ros.transfer.rig"), "Nothing")

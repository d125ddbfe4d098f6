"""The files that the pages show, as they show them."""

import json
import re
import shutil
import subprocess
import sys

import yaml
from support.protocol_robots import arm_settings
from support.trainers import GO2, run_import

from benchmarks import stairs
from sim2real_ros.cli import main
from sim2real_ros.examples import ARM


def blocks(request, page, language):
    return re.findall(
        rf"```{language}\n(.*?)```", (request.config.rootpath / "docs" / page).read_text(), re.DOTALL
    )


def test_the_first_deployment_passes_its_check_and_a_rollout(request, tmp_path):
    for name in ("arm.urdf", "policy.onnx"):
        shutil.copy(ARM.with_name(name), tmp_path)
    (tmp_path / "robot.yaml").write_text(blocks(request, "tutorials/urdf-to-shadow.md", "yaml")[0])
    assert main(["check", str(tmp_path / "robot.yaml"), "--backend", "hardware"]) == 0
    assert main(["rollout", str(tmp_path / "robot.yaml"), "--seconds", "3"]) == 0


def test_the_go2_of_the_tutorial_stands_up_walks_and_lies_down(request, data, tmp_path, capsys):
    assert run_import(data / "policies/unitree_bringup/go2", data / GO2, tmp_path, "--period", "0.02") == 0
    path = tmp_path / "deployment.yaml"
    settings = yaml.safe_load(path.read_text())
    for section, keys in yaml.safe_load(blocks(request, "tutorials/go2-first-day.md", "yaml")[0]).items():
        settings[section] = settings.get(section, {}) | keys
    path.write_text(yaml.safe_dump(settings, sort_keys=False))
    capsys.readouterr()

    assert main(["rollout", str(path), "--goal", "0.5,0,0", "--seconds", "3", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["verdict"]["passed"]
    assert result["estimate_error"] is not None
    assert {"standing_up", "policy", "lying_down"} <= {stage["name"] for stage in result["stages"]}


def test_the_example_driver_passes_the_example_test(request, tmp_path):
    settings = arm_settings()
    settings["robot"].update(yaml.safe_load(blocks(request, "how-to/write-a-driver.md", "yaml")[0])["robot"])
    (tmp_path / "robot.yaml").write_text(yaml.safe_dump(settings))
    for name, text in zip(
        ("my_board.py", "test_board.py"), blocks(request, "how-to/write-a-driver.md", "python"), strict=True
    ):
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "pytest", "-q", "-o", f"pythonpath={request.config.rootpath}"]
    assert "1 passed" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout


def test_gap_finds_the_two_faults_that_the_tutorial_injects(request, tmp_path, monkeypatch, capsys):
    page = "tutorials/close-the-gap.md"
    shown = (request.config.rootpath / "docs" / page).read_text()

    def run(command):
        line = re.search(rf"^(?:\$ )?sim2real ({command} .*)$", shown, re.MULTILINE)[1]
        return main([*line.split(), "--json"])

    monkeypatch.chdir(tmp_path)
    assert run("excite") == 0
    settings = yaml.safe_load((tmp_path / "motion/deployment.yaml").read_text())
    settings["simulation"].update(yaml.safe_load(blocks(request, page, "yaml")[0])["simulation"])
    (tmp_path / "motion/worn.yaml").write_text(yaml.safe_dump(settings))
    assert run("rollout") == 0
    capsys.readouterr()

    assert run("gap") == 1
    causes = json.loads(capsys.readouterr().out)["causes"]
    found = [(cause["mechanism"], cause["joint"]) for cause in causes]
    assert found == [("coulomb_friction", "elbow"), ("delay", "shoulder_pan")]


def test_the_depth_tutorials_camera_is_the_one_that_the_benchmark_measures(request):
    (shown,) = blocks(request, "tutorials/depth-stairs.md", "yaml")
    assert yaml.safe_load(shown) == {stairs.NAME: stairs.CAMERA}

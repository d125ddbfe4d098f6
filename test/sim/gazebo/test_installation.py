import sys

import pytest

from sim2real_ros.cli import main
from sim2real_ros.sim.gazebo import installation


def test_without_gazebo_the_error_says_how_to_get_it(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv(installation.GAZEBO_VARIABLE, str(tmp_path))
    assert main(["rollout", "example:arm", "--backend", "gazebo"]) == 2
    assert "Run `make gazebo`" in capsys.readouterr().err


@pytest.mark.parametrize("modules", [("sim8", "math7", "sdformat14"), ("sim9", "math8", "sdformat15")])
def test_modules_that_carry_version_numbers_are_found(monkeypatch, tmp_path, modules):
    (tmp_path / "gz").mkdir()
    for name in (f"gz/{modules[0]}", f"gz/{modules[1]}", modules[2]):
        (tmp_path / f"{name}.py").touch()
    (tmp_path / "python").symlink_to(sys.executable)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv(installation.GAZEBO_VARIABLE, str(tmp_path / "python"))
    assert installation.find_gazebo() == tmp_path / "python"

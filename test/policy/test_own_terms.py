"""A user's own observation term, by --plugin and by entry point."""

import json
import sys

import numpy as np
import pytest
from support.policies import deployment_of, linear, observer

from sim2real_ros.cli import main
from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.policy import terms

CODE = """
from sim2real_ros.policy.terms import observation_term

@observation_term("spin_sum", needs=["angular_velocity"])
def spin_sum(setup, gain: float = 1.0):
    total = [0.0]

    def read(inputs):
        total[0] += gain * inputs.state.angular_velocity[2] * setup.period
        return total

    return read
"""


@pytest.fixture(autouse=True)
def clean_registry(monkeypatch):
    terms.find_term("goal", None)
    monkeypatch.setattr(terms, "_TERMS", dict(terms._TERMS))
    monkeypatch.setenv(terms.PLUGINS_VARIABLE, "")
    yield
    sys.modules.pop("own_terms", None)


def test_a_plugin_is_loaded_only_by_the_users_flag(tmp_path, capsys):
    (tmp_path / "own.py").write_text(CODE)
    linear(tmp_path / "policy.onnx", np.zeros((1, 3)))
    with pytest.raises(InputError, match="Load your own with --plugin"):
        deployment_of(tmp_path, observations=["spin_sum"])
    assert (
        main(["check", str(tmp_path / "deployment.yaml"), "--plugin", str(tmp_path / "own.py"), "--json"])
        == 0
    )
    assert json.loads(capsys.readouterr().out)["observation_size"] == 1


def test_an_installed_term_is_watched_fingerprinted_and_made_anew_for_each_run(tmp_path, monkeypatch):
    (tmp_path / "own_terms.py").write_text(CODE)
    (info := tmp_path / "own_terms-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: own-terms\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[sim2real_ros.observation_terms]\nown = own_terms\n")
    monkeypatch.syspath_prepend(tmp_path)
    rig = observer(tmp_path, 1, {"term": "spin_sum", "params": {"gain": 50}})
    rig.imu(gyro=(0, 0, 1))
    assert rig.observe() + rig.observe() == [1, 2]
    rig.runner.reset()
    assert rig.observe() == [1]
    assert "angular_velocity" in rig.deployment.limits.needs
    before = fingerprint(rig.deployment).parts
    (tmp_path / "own_terms.py").write_text(CODE.replace("+=", "-="))
    assert fingerprint(rig.deployment).differences(before) == ["contract"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def broken(:", "failed to load: SyntaxError"),
        (CODE.replace('"spin_sum"', '"joint_pos"'), "already defined"),
        (CODE.replace('["angular_velocity"]', '["gyro"]'), "unknown field 'gyro'"),
        (CODE.replace("return total", "return 1 / 0"), "'spin_sum' failed: ZeroDivisionError"),
        (CODE.replace("return total", "return [total]"), r"gives the shape \(1, 1\)"),
    ],
)
def test_a_faulty_plugin_is_refused_with_its_cause(tmp_path, monkeypatch, code, message):
    (tmp_path / "own.py").write_text(code)
    monkeypatch.setenv(terms.PLUGINS_VARIABLE, str(tmp_path / "own.py"))
    with pytest.raises(InputError, match=message):
        observer(tmp_path, 1, "spin_sum")

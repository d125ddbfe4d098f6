"""The SO-101's profiles, and the deployment that its guide shows."""

import json
import re
import shutil

import numpy as np
import pytest
from support.feetech_servos import So101
from support.paths import ROOT
from support.policies import linear
from support.protocol_robots import hardware

from sim2real_ros.cli import main


@pytest.fixture
def arm(tmp_path, data):
    arm = So101(tmp_path, data)
    arm.unplug()
    return arm


@pytest.mark.parametrize(
    ("name", "effort", "rpm", "amperes", "volts"),
    [("so101", 16.5 * 0.0981, 42, 2.5, 8), ("so101_12v", 30 * 0.0981, 45, 2.7, 14)],
)
def test_a_profile_narrows_the_descriptions_limits_and_turns_the_interlocks_on(
    arm, name, effort, rpm, amperes, volts
):
    settings = arm.settings()
    settings["robot"]["description"] = str(arm.description.with_suffix(".urdf"))  # which says 10 for both
    settings["robot"]["driver"]["profile"] = name
    limits = hardware(settings).limits
    assert limits.powered.effort == pytest.approx([effort] * 5 + [effort / 2], abs=0.01)
    assert limits.powered.velocity == pytest.approx(rpm * np.pi / 30, abs=0.01)
    assert limits.motors.peak_current == pytest.approx(amperes)
    assert limits.settings.voltage.max == volts
    assert limits.temperature.trip == pytest.approx(65)
    assert limits.followers.tolist() == [True] * 5 + [False]
    assert not limits.stiff.any()


@pytest.mark.parametrize("suffix", [".xml", ".urdf"])
def test_the_guides_deployment_passes_its_check_and_stretches_the_arm_out_when_tethered(
    arm, tmp_path, capsys, suffix
):
    page = (ROOT / "docs/how-to/so101.md").read_text()
    text = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)[0]
    path = tmp_path / "so101.yaml"
    path.write_text(text.replace("calib.xml", f"calib{suffix}"))
    shutil.copy(arm.description.with_suffix(suffix), tmp_path)
    linear(tmp_path / "policy.onnx", np.zeros((6, 6)), [0.3, 1.2, -1.3, 0, 0.5, 0.5])
    assert main(["check", str(path), "--backend", "hardware", "--home", str(tmp_path)]) == 0
    capsys.readouterr()
    main(["rollout", str(path), "--mode", "tethered", "--seconds", "10", "--json"])
    assert json.loads(capsys.readouterr().out)["verdict"]["failures"] == []

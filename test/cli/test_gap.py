import json

import pytest
from support.injected_faults import Rig, write_csv

from sim2real_ros.cli import main


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, seconds=6)


def test_a_missed_target_exits_1_and_the_cause_is_named(rig, tmp_path, capsys):
    log = write_csv(rig.log(gain=0.6), tmp_path / "log.csv")
    assert main(["gap", log, *rig.flags, "--json"]) == 1
    result = json.loads(capsys.readouterr().out)
    first = result["causes"][0]
    assert (first["mechanism"], first["joint"]) == ("gain", "shoulder") and first["share"] > 0.9
    assert first["remedy"] and result["figures"]["end_effector_rmse"]["passed"] is False


def test_a_clean_log_exits_0(rig, tmp_path, capsys):
    assert main(["gap", write_csv(rig.log(), tmp_path / "log.csv"), *rig.flags]) == 0
    assert "No cause stands out" in capsys.readouterr().out


def test_three_runs_give_layers_and_a_page(rig, tmp_path, capsys):
    rig.arm = rig.arm.changed(1, bias_in_loop=0.0)
    runs = [
        write_csv(rig.log(1, noise=0.0, encoder_bias=bias), tmp_path / f"{bias}.csv")
        for bias in (0.05, 0.02, 0.0)
    ]
    main(["gap", *runs[:2], "--training", runs[2], "--json", "--html", str(tmp_path / "gap.html")])
    elbow = json.loads(capsys.readouterr().out)["layers"]["joints"]["elbow"]
    found = [elbow[name] for name in ("training_to_validation", "validation_to_hardware", "total", "overlap")]
    assert found == pytest.approx([0.02, 0.03, 0.05, 0.48], rel=0.01)
    page = (tmp_path / "gap.html").read_text()
    assert "The layers add up" in page and page.count("<img") >= 3


def test_a_log_alone_is_refused(rig, tmp_path, capsys):
    assert main(["gap", write_csv(rig.log(), tmp_path / "log.csv")]) == 2
    assert "needs something to compare with" in capsys.readouterr().err


def test_a_deployment_can_stand_in_for_the_second_log(tmp_path, capsys):
    log = str(tmp_path / "run.mcap")
    main(["rollout", "example:arm", "--seconds", "2", "--log", log])
    assert main(["gap", log, "example:arm"]) == 0
    assert "No cause stands out" in capsys.readouterr().out


def test_a_replay_draws_the_currents_of_the_deployment(tmp_path, capsys):
    log = str(tmp_path / "run.mcap")
    main(["rollout", "example:arm", "--seconds", "2", "--log", log])
    capsys.readouterr()
    main(["gap", log, "example:arm", "--json"])
    elbow = json.loads(capsys.readouterr().out)["joint_errors"]["elbow"]
    assert elbow["current"]["rmse"] == pytest.approx(elbow["effort"]["rmse"] / 6, rel=0.01)  # 6 N·m/A

"""The commands that need no ROS: check, rollout, replay and report."""

import json
import re
import shutil

import pytest
from support.command_line import go1_arguments

from sim2real_ros.cli import main
from sim2real_ros.cli.terminal.dashboard import frame
from sim2real_ros.examples import ARM


def figures(capsys, *words, code=0):
    assert main([*map(str, words), "--json"]) == code
    return json.loads(capsys.readouterr().out)


@pytest.fixture
def logged(tmp_path, capsys):
    folder = shutil.copytree(ARM.parent, tmp_path / "arm")
    text = ARM.read_text() + "# </pre><script>alert(1)</script>\n"
    (folder / ARM.name).write_text(text.replace("name: table", "name: <b>table</b>"))
    figures(capsys, "rollout", folder / ARM.name, "--seconds", 2.1, "--log", tmp_path / "run.mcap")
    return folder / ARM.name, tmp_path / "run.mcap"


def test_the_go1_walks_at_the_speed_it_is_told(data, capsys):
    found = figures(capsys, "rollout", *go1_arguments(data), "--seconds", 10, "--goal", "0.5,0,0")
    assert found["faults"] == []
    assert found["mean_base_velocity"][0] == pytest.approx(0.5, abs=0.05)


def test_replay_finds_where_another_contract_would_have_differed(logged, capsys):
    deployment, log = logged
    assert figures(capsys, "replay", log)["identical"]
    deployment.write_text(deployment.read_text().replace("scale: 0.1,", "scale: 0.11,"))
    found = figures(capsys, "replay", log, "--deployment", deployment, code=1)
    assert (found["observation"]["different"], found["requested"]["first"]) == (0, 0)


def test_a_report_stands_alone_and_a_cut_log_fails_in_it(logged, capsys):
    log = logged[1]
    assert figures(capsys, "report", log)["passed"]
    page = log.with_suffix(".html").read_text()
    assert "<script>alert" not in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    log.write_bytes(log.read_bytes()[: log.stat().st_size * 2 // 3])
    assert "cut short" in figures(capsys, "report", log, code=1)["failures"][0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["rolout"], "Did you mean 'rollout'"),
        (["check", "absent.yaml"], "absent.yaml"),
        (["rollout", "example:arm", "--goal", "1,2"], "takes 3"),
        (["replay", ARM], "not a sim2real run log"),
        (["report", ARM.with_name("policy.onnx")], "not a sim2real run log"),
    ],
)
def test_bad_input_exits_2_and_says_why(words, cause, capsys):
    assert main(list(map(str, words))) == 2
    assert cause in capsys.readouterr().err


def test_watch_never_shows_an_old_status_as_live():
    assert frame({}, 3.2) == ["SILENT: nothing from the gate manager for 3 s. The robot's state is unknown."]

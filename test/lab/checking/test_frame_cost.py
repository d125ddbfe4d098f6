"""What `check` says that a camera's frames cost. The policy steps at 50 Hz."""

import json

import pytest
from support.filmed_runs import COLOR, DEPTH, write_filmed

from sim2real_ros.cli import main
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.lab.checking.frame_cost import frame_cost_warnings, frame_costs

VGA = {**COLOR, "size": [640, 480], "rate": 30}


@pytest.mark.parametrize(
    ("camera", "options", "exact", "previews"),
    [
        ({**VGA, "steps": [{"resize": [224, 224]}]}, {}, 271, 0),  # 150,528 bytes, 1,800 times
        (VGA, {}, 1659, 0),
        (VGA, {"chunk": 100}, 27.7, 120),  # 30 times
        ({**VGA, "history": 2}, {"chunk": 100, "background": True}, 110.6, 120),  # 120 times
        ({**DEPTH, "size": [100, 100], "rate": 60}, {}, 120.6, 12.1),  # 3,000 of 40 KB, and 600 of 20 KB
    ],
)
def test_the_cost_follows_the_kept_size_and_how_often_a_network_reads(
    tmp_path, camera, options, exact, previews
):
    deployment = load_deployment(write_filmed(tmp_path, {"eye": camera}, **options))
    cost = frame_costs(deployment)["eye"]
    assert (cost.exact, cost.previews) == pytest.approx((exact, previews), rel=0.005)
    assert bool(frame_cost_warnings(deployment)) == (exact > 1000)


def test_check_prints_the_cost(tmp_path, capsys):
    words = ["check", str(write_filmed(tmp_path, {"eye": DEPTH})), "--home", str(tmp_path)]
    main(words)
    assert "The camera eye adds at most 4.9 MB a minute" in capsys.readouterr().out
    main([*words, "--json"])
    assert json.loads(capsys.readouterr().out)["frame_log"] == {
        "eye": {"exact": pytest.approx(4.908), "previews": 0}
    }

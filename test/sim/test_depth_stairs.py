"""The third-party depth policy on its stairs, imported with no edits and judged by the simulator's true state."""

import pytest

from benchmarks import stairs
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.replay import replay


@pytest.fixture(scope="module")
def path(data, tmp_path_factory):
    return stairs.import_policy(data, tmp_path_factory.mktemp("stairs"))


def test_it_crosses_the_stairs_and_its_log_replays_exactly(path, tmp_path):
    deployment = stairs.varied(path, seed=4)
    log = tmp_path / "run.mcap"
    with stairs.walking(deployment, 4, log) as walk:
        outcome = walk.cross()
        walk.loop.finish()
    assert outcome["crossed"], outcome
    run = read_run(log)
    replayed = replay(run, deployment)
    assert replayed.identical
    assert replayed.action.compared >= outcome["seconds"] * 50
    assert not replay(run, deployment, alter=lambda camera, depth: depth + 0.001).identical


def test_with_a_frozen_image_and_no_guard_it_does_not_get_up_them(path):
    (run,) = stairs.crossings(path, 1, stairs.unguarded, frozen=True)["runs"]
    assert not run["crossed"]
    assert run["position"][0] < 2.7  # where the landing begins


@pytest.mark.parametrize("place", ["flat", "going up"])
def test_a_frozen_camera_brings_it_to_rest_and_it_ends_upright_on_its_gantry(path, place):
    with stairs.walking(stairs.varied(path, 0, stairs.on_gantry), 0) as walk:
        assert walk.until(stairs.PLACES[place])
        outcome = walk.freeze()
    assert outcome["stops"] == ["The camera depth_image is frozen: it repeats one frame."]
    assert outcome["noticed_after"] <= 0.2 + 0.02 + 2 * 0.02  # the timeout, the latency and two periods
    assert outcome["travel"] < 1  # in the 3 s in which it would have walked 1.5 m
    assert outcome["ends_upright"]


@pytest.mark.long
def test_it_crosses_in_nine_of_ten_runs(path):
    assert stairs.crossings(path, 10)["crossed"] >= 9

import json
import math

import numpy as np
import pytest

from sim2real_ros.cli import main
from sim2real_ros.lab.figures.distances import frechet_distance, mmd
from sim2real_ros.lab.figures.proportions import success_drop, success_rate


def test_the_frechet_distance_agrees_with_scipys_matrix_root():
    linalg = pytest.importorskip("scipy.linalg", reason="the comparison needs SciPy")
    random = np.random.default_rng(0)
    a, b = (random.normal(size=(200, 5)) @ random.normal(size=(5, 5)) + shift for shift in (0, 1))
    one = np.cov(a.T)
    two = np.cov(b.T)
    expected = np.sum((a.mean(0) - b.mean(0)) ** 2) + np.trace(one + two - 2 * linalg.sqrtm(one @ two).real)
    assert frechet_distance(a, b) == pytest.approx(expected)


def test_the_frechet_distance_holds_with_more_features_than_samples():
    a = np.random.default_rng(0).normal(size=(3, 50))
    assert frechet_distance(a, a + 2) == pytest.approx(4 * 50)


def test_the_mmd_of_two_gaussians_matches_its_closed_form():
    a, b = np.random.default_rng(0).normal(size=(2, 1500))
    assert mmd(a, b + 1, bandwidth=1) == pytest.approx(2 / math.sqrt(3) * (1 - math.exp(-1 / 6)), abs=0.03)
    assert abs(mmd(a, b)) < 0.003
    assert mmd(np.ones(5), np.ones(7)) == 0


def test_intervals_match_newcombes_published_examples():
    def trials(won, of):
        return [True] * won + [False] * (of - won)

    rate = success_rate(trials(81, 263))
    drop = success_drop(trials(56, 70), trials(48, 80))
    assert (rate.low, rate.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert (drop.value, drop.low, drop.high) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_the_command_matches_features_by_name_and_never_unpickles(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("time,x,y\n0,0,10\n1,2,10\n")
    (tmp_path / "b.csv").write_text("y;x\n10;3\n10;5\n")
    assert main(["distance", str(tmp_path / "a.csv"), str(tmp_path / "b.csv"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["frechet_distance"] == pytest.approx(9)
    np.save(tmp_path / "c.npy", np.array([{}, {}]))
    assert main(["distance", str(tmp_path / "a.csv"), str(tmp_path / "c.npy")]) == 2
    assert "not an array of numbers" in capsys.readouterr().err

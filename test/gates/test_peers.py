"""What the gate manager makes of the other processes' reports."""

import pytest

from sim2real_ros.gates.peers import Peers

LOGGER = {"node": "logger", "instance": "l1", "fingerprint": "f", "problem": ""}


def test_a_process_counts_as_gone_after_one_second_of_silence():
    peers = Peers(["logger"], "f")
    peers.hear({"node": "a visitor"}, 4.0)
    peers.hear(LOGGER, 4.0)
    assert (peers.problems(5.0), peers.status("logger", 5.0)) == ({}, LOGGER)
    assert peers.problems(5.01) == {"logger": "The logger process is silent."}


def test_a_process_that_fell_silent_is_forgotten_even_if_the_clock_goes_back():
    peers = Peers(["logger"], "f")
    peers.hear(LOGGER, 4.0)
    assert peers.living("logger", 5.01) == peers.living("logger", 4.5) == []


def test_twins_are_a_problem_until_one_falls_silent():
    peers = Peers(["logger"], "f")
    peers.hear(LOGGER, 0.0)
    peers.hear({**LOGGER, "instance": "l2"}, 0.5)
    assert peers.problems(1.0) == {"logger": "2 logger processes are running."}
    assert peers.status("logger", 1.0) == {}
    assert peers.status("logger", 1.25)["instance"] == "l2"


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"fingerprint": "g"}, "The logger process runs another deployment or back end."),
        ({"problem": "The disk is full."}, "The logger process says: The disk is full."),
    ],
)
def test_another_deployment_and_a_reported_problem_are_named(change, problem):
    peers = Peers(["logger"], "f")
    peers.hear({**LOGGER, **change}, 0.0)
    assert peers.problems(0.0) == {"logger": problem}


@pytest.mark.parametrize("change", [{"problem": None}, {"node": "supervisor"}])
def test_a_report_that_lacks_a_field_counts_as_silence(change):
    peers = Peers(["logger", "supervisor"], "f")
    with pytest.raises(ValueError, match="has no"):
        peers.hear({**LOGGER, **change}, 0.0)
    assert len(peers.problems(0.0)) == 2


def test_a_process_is_missed_in_real_time_while_a_simulators_clock_is_paused():
    real = [100.0]
    peers = Peers(["logger"], "f", real_clock=lambda: real[0])
    peers.hear({"node": "logger", "instance": "a", "fingerprint": "f", "problem": ""}, 5.0)
    real[0] = 103.0
    assert peers.problems(5.0) == {}
    real[0] = 103.1
    assert peers.problems(5.0) == {"logger": "The logger process is silent."}

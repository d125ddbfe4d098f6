"""Whoever runs a case, and whatever is lost on the way, its result is the same."""

import dataclasses
import json
import multiprocessing
import socket
import subprocess
import sys

import pytest
from support.studies import arm_rig

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.trials.batches import Batches
from sim2real_ros.lab.trials.cases import Case
from sim2real_ros.lab.trials.workers import LocalProcesses, make_workers

CASES = [Case(seed) for seed in range(16)]
pytestmark = pytest.mark.xdist_group("workers")


@pytest.fixture(scope="module")
def expected():
    rig = arm_rig(2.0)
    results = [rig.run(case) for case in CASES]
    assert len({result.error for result in results}) == len(CASES)
    return results


def test_a_result_does_not_depend_on_what_ran_before(expected):
    rig = arm_rig(2.0)
    rig.run(Case(0, fixed={"payload.tool": 30.0, "push.tool": 500.0}))
    assert [rig.run(CASES[index]) for index in (5, 2, 5)] == [expected[index] for index in (5, 2, 5)]


def test_two_processes_give_the_same_results_though_one_is_killed(expected):
    workers = LocalProcesses(arm_rig(2.0).study, 2)
    found = {}
    others = set(multiprocessing.active_children())
    try:
        for key, result in workers.run(dict(enumerate(CASES))):
            if not found:
                victim = (set(multiprocessing.active_children()) - others).pop()
                victim.kill()
            found[key] = result
    finally:
        workers.close()
    assert victim.exitcode == -9
    assert found == dict(enumerate(expected))


def test_two_ray_nodes_give_the_same_results_though_one_is_killed(expected, request):
    pytest.importorskip("ray")
    words = [sys.executable, "-m", "support.two_ray_nodes"]
    done = subprocess.run(words, cwd=request.config.rootpath / "test", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    assert (found["before"], found["after"]) == (["127.0.0.1"] * 2, ["127.0.0.1"])
    assert 0 < found["killed_after"] < len(CASES)
    assert found["results"] == {str(seed): dataclasses.asdict(each) for seed, each in enumerate(expected)}


@pytest.mark.parametrize("address", ["", "local", "127.0.0.1", "127.0.0.1:port"])
def test_what_is_no_ray_address_starts_no_cluster(address):
    pytest.importorskip("ray")
    with pytest.raises(InputError, match="is not HOST:PORT"):
        make_workers(arm_rig(), ray=address)


def test_a_ray_address_where_nothing_listens_is_refused_at_once():
    pytest.importorskip("ray")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"No Ray cluster answers at 127\.0\.0\.1"):
            make_workers(arm_rig(), ray=f"127.0.0.1:{deaf.getsockname()[1]}")


def counted(rig, interrupt_at=None):
    """The seeds that this rig goes on to run."""
    seeds = []
    run = rig.run

    def counting(case):
        if case.seed == interrupt_at:
            raise KeyboardInterrupt
        seeds.append(case.seed)
        return run(case)

    rig.run = counting
    return seeds


@pytest.fixture
def interrupted(tmp_path):
    rig = arm_rig(2.0)
    counted(rig, interrupt_at=3)
    with pytest.raises(KeyboardInterrupt), Batches(rig, folder=tmp_path) as batches:
        batches.run(CASES[:5])
    (file,) = tmp_path.iterdir()
    return file


def test_after_an_interrupt_only_the_rest_is_run(interrupted, expected):
    seeds = counted(rig := arm_rig(2.0))
    with Batches(rig, folder=interrupted.parent) as batches:
        assert batches.run(CASES[:5]) == expected[:5]
    assert (batches.resumed, seeds, interrupted.exists()) == (3, [3, 4], False)


def test_a_changed_line_and_a_cut_one_are_run_again(interrupted, expected):
    interrupted.write_text(interrupted.read_text().replace('"seconds": 2', '"seconds": 1', 1)[:-20])
    seeds = counted(rig := arm_rig(2.0))
    with Batches(rig, folder=interrupted.parent) as batches:
        assert batches.run(CASES[:3]) == expected[:3]
    assert seeds == [0, 2]


def test_another_study_resumes_nothing(interrupted):
    assert Batches(arm_rig(2.5), folder=interrupted.parent).resumed == 0

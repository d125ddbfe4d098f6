"""`sim2real audit`: the history of a sound ledger, and each way in which one can be wrong."""

import json

import pytest
from support.gate_keeper import HOUR, KEYS, MARK, POWERED, SHADOW, TETHERED, rewrite

from sim2real_ros.cli import main
from sim2real_ros.examples import example_path
from sim2real_ros.gates.audit import audit
from sim2real_ros.gates.history import describe
from sim2real_ros.gates.ledger import Ledger
from sim2real_ros.inputs.errors import InputError


@pytest.fixture
def desk(new_desk):
    """Entries 7 and 8 are the two signed approvals for tethered."""
    return new_desk(approval={"keys": KEYS, "operators": 2, "valid_hours": 1}).promote(TETHERED)


def problems(desk, entries=None):
    if entries is not None:
        rewrite(desk.storage.ledger, entries)
    return audit(desk.storage.ledger).problems


def test_every_kind_of_entry_passes_and_has_its_line(desk):
    keeper = desk.keeper
    keeper.record({"kind": "run_started", "run": 3, "mode": "tethered", "operator": "{bo}"})
    keeper.record_or_queue({"kind": "run_refused", "run": 3, "reasons": ["No IMU.", "No driver."]})
    desk.run(failures=["late", "hot"])
    keeper.record_or_queue({"kind": "latch", "reason": "The {e-stop} is pressed."})
    keeper.reset(), keeper.demote(None, "bo", "smoke"), desk.qualify(), desk.approve()
    desk.time += 2 * HOUR
    keeper.update_ledger()
    found = audit(desk.storage.ledger)
    assert (found.problems, found.notes, found.standing) == ([], [], keeper.standing)
    lines = [describe(entry) for entry in found.entries]
    assert lines[:4] == [
        "ledger opened",
        f"shadow for fingerprint {MARK.value}: a new deployment",
        "run 1 started in shadow",
        "run 1 passed",
    ]
    assert lines[7:15] == [
        f"bo approved tethered on evidence {found.entries[7]['evidence']} (signed)",
        "run 3 started in tethered by {bo}",
        "run 3 was refused: No IMU. No driver.",
        "run 4 started in tethered",
        "run 4 failed: late; hot",
        "stop latched: The {e-stop} is pressed.",
        "latched stop reset",
        "down to shadow, demoted by bo: smoke",
    ]
    assert lines[-1] == "an approval waited over 1 h for another operator"


def test_a_ledger_without_keys_and_with_an_interrupted_run_passes(new_desk):
    desk = new_desk()
    desk.run()
    assert describe(desk.promote(POWERED).last) == f"ann approved powered on evidence {desk.last['evidence']}"
    desk.begin(), desk.restart()
    assert problems(desk) == []


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({"signature": "00" * 64}, ["signature is not valid"]),
        ({"mode": "powered"}, ["not for the next gate", "signature is not valid"]),
        ({"runs": [2]}, ["does not rest on enough consecutive passes"]),
        ({"checks": {"drill": "made up"}}, ["names evidence from another moment"]),
        ({"operator": "ANN"}, ["too few operators", "signature is not valid"]),
    ],
)
def test_an_approval_that_breaks_a_rule_is_found_though_the_chain_was_mended(desk, change, found):
    *before, last = desk.keeper.ledger.entries
    reported = problems(desk, [*before, {**last, **change}])
    assert len(reported) == len(found)
    assert all(
        line.startswith("entry 8: ") and text in line for line, text in zip(reported, found, strict=True)
    )


def test_a_first_approval_cannot_be_made_to_promote(desk):
    *before, first, _ = desk.keeper.ledger.entries
    assert problems(desk, [*before, {**first, "promotes": True}]) == [
        "entry 7: The approval promotes with too few operators."
    ]


def test_an_approval_on_too_few_runs_or_no_deployment_is_found(desk):
    entries = desk.keeper.ledger.entries
    assert "enough consecutive passes" in problems(desk, [*entries[:4], {**entries[6], "runs": [1]}])[0]
    assert problems(desk, [entries[0], entries[6]])[0] == "entry 2: The approval is for no deployment."


def test_a_failed_run_cannot_be_turned_into_a_pass_under_a_signed_approval(desk):
    entries = list(desk.keeper.ledger.entries)
    entries[3] = {**entries[3], "figures": {"latency": 0.001}}
    assert "entry 7: The approval names evidence from another moment." in problems(desk, entries)


def test_runs_that_the_rules_forbid_are_found(desk):
    desk.keeper.record_or_queue({"kind": "latch", "reason": "e-stop"})
    desk.run(POWERED)
    assert problems(desk) == [
        "entry 10: The run started above the clearance.",
        "entry 10: The run started while a stop was latched.",
    ]
    entries = desk.keeper.ledger.entries
    assert problems(desk, [*entries, entries[-1]])[-1] == (
        "entry 12: The verdict is for a run that was not in progress."
    )


def test_each_verdict_is_bound_to_its_log(desk):
    desk.storage.log(1, "shadow").write_text("better")
    desk.storage.log(2, "shadow").unlink()
    changed, gone = problems(desk)
    assert changed == "entry 4: The log of run 1 has changed since its verdict."
    assert gone.startswith("entry 6: The log of run 2 is gone")


def test_a_ledger_whose_end_was_cut_off_is_given_away_by_its_logs(desk):
    (desk.storage.folder / "logs/run-notes.mcap").touch()
    assert problems(desk, desk.keeper.ledger.entries[:4]) == [
        f"{desk.storage.log(2, 'shadow')} has no entry: the ledger's end may have been cut off."
    ]


def test_an_unfinished_line_is_a_note_and_the_audit_writes_nothing(desk):
    data = desk.storage.ledger.read_bytes()[:-20]
    desk.storage.ledger.write_bytes(data)
    found = audit(desk.storage.ledger)
    assert (found.problems, len(found.notes), found.standing.clearance) == ([], 1, SHADOW)
    assert desk.storage.ledger.read_bytes() == data


def test_the_command_prints_the_history_and_the_head_while_the_ledger_is_in_use(desk, capsys):
    desk.keeper.record_or_queue({"kind": "latch", "reason": "\x1b[2Jgone"})
    assert main(["audit", "--home", str(desk.storage.folder.parents[1])]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[:2] == [str(desk.storage.ledger), "  1970-02-11 16:00:00Z  ledger opened"]  # 1000 h
    assert lines[-2].endswith(r"stop latched: \x1b[2Jgone")
    assert lines[-1] == f"Verified. The clearance is tethered. Head: {desk.last['hash']}"


def test_the_command_exits_1_and_states_no_clearance_for_a_changed_ledger(desk, capsys):
    path = desk.storage.ledger
    path.write_text(path.read_text().replace('"operator": "bo"', '"operator": "eve"'))
    assert main(["audit", str(path)]) == 1
    out = capsys.readouterr().out
    assert "FAILED:" in out and "line 8: does not match its hash" in out and "Verified" not in out
    assert main(["audit", str(path), "--json"]) == 1
    result = json.loads(capsys.readouterr().out)
    assert (result["passed"], result["ledgers"][0]["clearance"]) == (False, None)


def test_a_deployment_file_selects_its_own_ledgers(tmp_path, capsys):
    for folder in ("arm/mujoco", "arm/hardware@left", "other/mujoco"):
        Ledger(tmp_path / folder / "ledger.jsonl", 0.0).close()
    assert main(["audit", str(example_path("example:arm")), "--home", str(tmp_path), "--json"]) == 0
    paths = [ledger["path"] for ledger in json.loads(capsys.readouterr().out)["ledgers"]]
    assert paths == [str(tmp_path / "arm" / name / "ledger.jsonl") for name in ("hardware@left", "mujoco")]


def test_no_ledger_is_bad_input_and_an_emptied_one_fails(tmp_path, capsys):
    assert main(["audit", str(tmp_path)]) == 2
    assert "holds no ledger" in capsys.readouterr().err
    with pytest.raises(InputError, match="cannot be read"):
        audit(tmp_path / "ledger.jsonl")
    (tmp_path / "ledger.jsonl").touch()
    assert main(["audit", str(tmp_path)]) == 1
    assert "holds no entry" in capsys.readouterr().out


def test_the_history_says_which_trip_cost_the_powered_clearance(new_desk):
    desk = new_desk().promote(POWERED)
    desk.run(failures=["late"])
    assert describe(desk.last) == "run 5 failed: late"
    desk.run(TETHERED, trip="It tipped.")
    assert describe(desk.last) == "run 6 failed: It tipped."
    desk.keeper.reset()
    desk.run(trip="It tipped.")
    assert describe(desk.last) == "run 7 failed: It tipped. (a trip in powered ends that clearance)"


@pytest.mark.parametrize("change", [{"run": 9}, {"mode": "tethered"}])
def test_a_verdict_for_another_run_or_mode_than_the_one_in_progress_is_found(desk, change):
    entries = desk.keeper.ledger.entries
    assert [entry["kind"] for entry in entries[2:4]] == ["run_started", "run_finished"]
    found = problems(desk, [*entries[:3], {**entries[3], **change}])
    assert "entry 4: The verdict is for a run that was not in progress." in found

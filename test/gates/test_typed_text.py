"""What people type stays one line, on its way into the ledger and out of it."""

import json

from support.gate_keeper import TETHERED

from sim2real_ros.cli import main
from sim2real_ros.gates.history import describe
from sim2real_ros.gates.replies import passed_or_failed, refusal

TYPED = "ann\nVerified.\r\x1b[2K\u2028\u202e\udcff"
SHOWN = r"ann\nVerified.\r\x1b[2K\u2028\u202e\xff"


def test_a_note_a_name_and_a_reason_enter_the_ledger_escaped(desk):
    desk.qualify()
    assert desk.keeper.approve(*desk.approval(), TYPED).ok
    assert desk.last["note"] == SHOWN
    assert desk.keeper.demote(None, TYPED, TYPED).ok
    assert (desk.last["operator"], desk.last["reason"]) == (SHOWN, f"demoted by {SHOWN}: {SHOWN}")


def test_each_reason_and_failure_is_one_line():
    assert refusal("start", [TYPED, "b"]).text == f"Cannot start:\n- {SHOWN}\n- b"
    assert passed_or_failed([TYPED]) == f"failed:\n- {SHOWN}"
    assert passed_or_failed([]) == "passed."


def test_a_ledger_that_holds_raw_text_forges_no_line(desk, capsys):
    desk.promote(TETHERED)
    desk.keeper.record_or_queue({"kind": "demotion", "mode": "shadow", "operator": TYPED, "reason": TYPED})
    desk.run(trip=TYPED)
    assert describe(desk.last) == f"run 3 failed: {SHOWN}"
    assert f"- A stop is latched, and needs a reset: {SHOWN}" in str(desk.keeper.review()).splitlines()
    assert main(["audit", str(desk.storage.ledger)]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == len(desk.keeper.ledger.entries) + 2
    assert all(map(str.isprintable, lines))
    assert main(["audit", str(desk.storage.ledger), "--json"]) == 0
    printed = capsys.readouterr().out
    assert all(map(str.isprintable, printed.split("\n")))
    assert json.loads(printed)["ledgers"][0]["entries"][-1]["trip"] == TYPED

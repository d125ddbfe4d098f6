"""What the gates would say to a start, read from the files."""

from support.gate_keeper import MARK, TETHERED

from sim2real_ros.deployment.fingerprint import Fingerprint
from sim2real_ros.deployment.gate_settings import Criteria, GateSettings
from sim2real_ros.deployment.storage import Storage
from sim2real_ros.gates.outlook import impassable_gates, ledger_obstacles

CHANGED = Fingerprint({**MARK.parts, "policy": "x", "limits": "y"})


def test_a_gate_that_needs_a_longer_run_than_any_can_be_is_named():
    longer = Criteria(min_duration=2.5)
    assert impassable_gates(GateSettings(tethered=longer)) == []
    assert impassable_gates(GateSettings(run_seconds=2, tethered=longer)) == [
        "gates.run_seconds ends a run after 2 s, and the tethered gate needs 2.5 s."
    ]


def test_no_ledger_and_a_sound_one_hold_nothing_against_a_start(desk, tmp_path):
    assert ledger_obstacles(Storage.of(tmp_path, "other", "hardware"), MARK) == []
    assert ledger_obstacles(desk.promote(TETHERED).storage, MARK) == []


def test_a_changed_deployment_is_named_only_if_it_has_a_clearance_to_lose(desk):
    assert ledger_obstacles(desk.storage, CHANGED) == []
    assert ledger_obstacles(desk.promote(TETHERED).storage, CHANGED) == [
        "The tethered clearance will fall to shadow, since this changed: limits, policy."
    ]


def test_a_latched_stop_is_quoted(desk):
    desk.run(trip="The base is tilted.")
    assert ledger_obstacles(desk.storage, MARK) == [
        "Every start will be refused until `sim2real reset`. A stop is latched: The base is tilted."
    ]


def test_the_first_log_that_the_ledger_lacks_is_named(desk):
    log = desk.qualify()[0]
    desk.storage.ledger.unlink()
    assert ledger_obstacles(desk.storage, MARK) == [
        f"Every start will be refused: {log} has no entry: the ledger's end may have been cut off."
    ]


def test_a_damaged_ledger_is_all_that_is_said(desk):
    desk.run(trip="The base is tilted.")
    ledger = desk.storage.ledger
    ledger.write_text(ledger.read_text().replace("tilted", "level"))
    (said,) = ledger_obstacles(desk.storage, MARK)
    assert said.startswith(f"The gate manager will not start: {ledger}")

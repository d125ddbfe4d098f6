"""Keys, and that a signature is good once, for one thing, in one place."""

import dataclasses
import sys

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.gate_keeper import HOUR, KEYS, MARK, POWERED, SHADOW, TETHERED, rewrite, signature

from sim2real_ros.cli import main
from sim2real_ros.control.lease import Lease
from sim2real_ros.gates.signed_starts import SignedStarts
from sim2real_ros.gates.signing import (
    PASSPHRASE_VARIABLE,
    approval_message,
    is_signed,
    make_key,
    sign,
    start_message,
)
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.safety.authority import Phase

UNSIGNED = "The approval lacks a valid signature by one of: ann, bo."


@pytest.fixture
def desk(new_desk):
    made = new_desk(approval={"keys": KEYS})
    made.qualify()
    return made


def test_keygen_makes_a_private_file_and_prints_the_key_that_verifies_it(tmp_path, capsys):
    assert main(["keygen", str(tmp_path / "ann.key")]) == 0
    keys = {"ann": capsys.readouterr().out.strip()}
    signed = sign(tmp_path / "ann.key", b"go")
    assert (tmp_path / "ann.key").stat().st_mode & 0o777 == 0o600
    assert is_signed(keys, "ann", b"go", signed)
    assert not is_signed(keys, "ann", b"go!", signed) and not is_signed(keys, "bo", b"go", signed)
    assert main(["keygen", str(tmp_path / "ann.key")]) == 2
    assert sign(tmp_path / "ann.key", b"go") == signed


def test_a_locked_key_needs_its_passphrase(tmp_path, monkeypatch):
    open_key = make_key(tmp_path / "open")
    monkeypatch.setenv(PASSPHRASE_VARIABLE, "correct horse")
    keys = {"ann": make_key(tmp_path / "locked"), "bo": open_key}
    assert is_signed(keys, "ann", b"go", sign(tmp_path / "locked", b"go"))
    assert is_signed(keys, "bo", b"go", sign(tmp_path / "open", b"go"))
    for wrong in ("battery staple", ""):
        monkeypatch.setenv(PASSPHRASE_VARIABLE, wrong)
        with pytest.raises(InputError, match="does not open it"):
            sign(tmp_path / "locked", b"go")


def test_a_file_that_is_no_ed25519_key_is_bad_input(tmp_path):
    other = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    cases = {other: "not an Ed25519 key", bytes(65_536): "is no private key", bytes(65_537): "over the limit"}
    for data, error in cases.items():
        (tmp_path / "key").write_bytes(data)
        with pytest.raises(InputError, match=error):
            sign(tmp_path / "key", b"go")


def test_a_missing_library_is_named_at_start_up_and_only_with_keys(new_desk, monkeypatch):
    monkeypatch.setitem(sys.modules, "cryptography.hazmat.primitives.asymmetric.ed25519", None)
    for start in (lambda keys: new_desk(approval={"keys": keys}), lambda keys: SignedStarts(keys, "f", "s")):
        start({})
        with pytest.raises(InputError, match=r"sim2real_ros\[keys\]"):
            start(KEYS)


def test_the_signed_bytes_are_as_the_manual_says():
    assert approval_message("f", "powered", "e", "ann") == b'["sim2real approve", "f", "powered", "e", "ann"]'
    assert start_message("f", "powered", 7, "s", "bo") == b'["sim2real start", "f", "powered", 7, "s", "bo"]'


def test_with_keys_only_a_listed_operators_own_signature_approves(desk):
    mode, name, evidence, good = desk.approval()
    attempts = [(mode, name, evidence, bad) for bad in ("", "zz", good[:-2], "00" * 64)]
    attempts += [desk.approval("eve"), desk.approval("ann", signer="bo"), (mode, "bo", evidence, good)]
    for attempt in attempts:
        assert desk.keeper.approve(*attempt).text == f"Cannot approve tethered:\n- {UNSIGNED}"
    assert desk.keeper.approve(mode, name, evidence, good).ok and desk.last["signature"] == good


def test_a_signed_approval_cannot_be_replayed_after_a_demotion_or_for_the_next_gate(desk):
    _, name, evidence, signed = approval = desk.approval()
    assert desk.keeper.approve(*approval).ok
    desk.qualify()
    assert UNSIGNED in desk.keeper.approve(POWERED, name, evidence, signed).text
    assert desk.keeper.demote(None, "", "stopping needs no key").ok
    desk.qualify()
    assert not desk.keeper.approve(*approval).ok
    assert UNSIGNED in desk.keeper.approve(TETHERED, name, desk.keeper.review().evidence, signed).text
    assert desk.clearance == SHADOW


def test_a_signed_approval_cannot_be_replayed_on_an_identical_robot(desk, new_desk):
    twin = new_desk(approval={"keys": KEYS})
    twin.qualify()
    assert not twin.keeper.approve(*desk.approval()).ok


def test_a_signed_approval_cannot_be_replayed_as_the_second_or_once_it_has_lapsed(new_desk):
    desk = new_desk(approval={"keys": KEYS, "operators": 2, "valid_hours": 1})
    desk.qualify()
    approval = desk.approval()
    assert desk.keeper.approve(*approval).ok and not desk.keeper.approve(*approval).ok
    desk.time += 2 * HOUR
    assert not desk.keeper.approve(*approval).ok
    assert desk.approve("bo").ok and desk.clearance == SHADOW


def test_a_signed_approval_cannot_be_replayed_by_copying_it_in_the_ledger(desk):
    desk.approve()
    approval = desk.last
    desk.restart()
    assert desk.clearance == TETHERED
    desk.keeper.demote(None, "", "")
    desk.qualify()
    rewrite(desk.storage.ledger, [*desk.keeper.ledger.entries, {**approval, "runs": [3, 4]}])
    desk.restart()
    assert (desk.clearance, desk.last["reason"]) == (SHADOW, "an approval in the ledger is forged")
    desk.promote(TETHERED).restart()
    assert desk.clearance == TETHERED


def test_a_sound_approval_does_not_redeem_a_forged_one_before_it(desk):
    desk.approve()
    rewrite(desk.storage.ledger, [*desk.keeper.ledger.entries[:-1], {**desk.last, "signature": ""}])
    keyed, desk.settings = (
        desk.settings,
        dataclasses.replace(desk.settings, approval=type(desk.settings.approval)()),
    )
    desk.restart()
    desk.qualify()
    desk.keeper.settings = desk.settings = keyed
    assert desk.approve().ok and desk.clearance == POWERED
    desk.restart()
    assert desk.clearance == SHADOW


def signed_lease(run=1, mode=POWERED, supervisor="s1", signer="ann", **changes):
    signed = signature(signer, start_message(MARK.value, mode.label, run, supervisor, "ann"))
    lease = Lease(run, mode, Phase.PREPARE, MARK.value, operator="ann", signature=signed)
    return dataclasses.replace(lease, **changes)


@pytest.mark.parametrize(
    "lease",
    [
        signed_lease(signature=""),
        signed_lease(signature="\ud800", phase=Phase.RUN),
        signed_lease(signer="eve"),
        signed_lease(operator="bo"),
        signed_lease(supervisor="s0"),
        dataclasses.replace(signed_lease(), run=2),
        dataclasses.replace(signed_lease(mode=TETHERED), mode=POWERED),
    ],
)
def test_the_supervisor_takes_a_start_only_as_it_was_signed(lease):
    starts = SignedStarts(KEYS, MARK.value, "s1")
    assert [starts.trusts(each) for each in (lease, signed_lease(), lease)] == [False, True, False]
    assert starts.trusts(signed_lease(phase=Phase.RUN))


@pytest.mark.parametrize("end", [Phase.STOP, Phase.CLOSE, Phase.IDLE])
def test_a_signed_start_cannot_be_replayed_to_the_supervisor_once_its_run_is_called_off(end):
    starts = SignedStarts(KEYS, MARK.value, "s1")
    assert not starts.trusts(Lease(9, fingerprint="another robot"))
    assert starts.trusts(signed_lease(run=2))
    assert starts.trusts(Lease(2, POWERED, end, MARK.value))  # stopping needs no key
    assert starts.trusts(Lease(1, fingerprint=MARK.value))
    assert not starts.trusts(signed_lease(run=2))
    assert starts.trusts(signed_lease(run=3))


def test_shadow_and_a_deployment_without_keys_need_no_signature():
    assert SignedStarts(KEYS, MARK.value, "s1").trusts(Lease(1, SHADOW, Phase.RUN, MARK.value))
    assert SignedStarts({}, MARK.value, "s1").trusts(Lease(1, POWERED, Phase.RUN, MARK.value))

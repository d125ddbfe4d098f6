"""The ledger on a real disk: its chain, its shape, and what a crash or another program does to it."""

import hashlib
import json
import os
import resource
import signal

import pytest
from support.gate_keeper import full_disk, rewrite

from sim2real_ros.gates import ledger as module
from sim2real_ros.gates.ledger import Ledger, read_ledger
from sim2real_ros.inputs.errors import InputError


@pytest.fixture
def path(tmp_path):
    """A ledger of its opening and three latches."""
    ledger = Ledger(tmp_path / "a/b/ledger.jsonl", 0.0)
    for number in (1, 2, 3):
        ledger.append("latch", float(number), reason=f"stop {number}")
    ledger.close()
    return ledger.path


@pytest.fixture
def ledger(path):
    opened = Ledger(path, 4.0)
    yield opened
    opened.close()


def reasons(path):
    return [entry["reason"] for entry in read_ledger(path)[0] if entry["kind"] == "latch"]


def reopened_with_one_more(path):
    ledger = Ledger(path, 4.0)
    ledger.append("latch", 4.0, reason="stop 4")
    ledger.close()
    return reasons(path)


def test_each_line_is_sealed_as_the_manual_says(path):
    previous = ""
    for line in path.read_text().splitlines():
        entry = json.loads(line)
        seal = entry.pop("hash")
        assert entry["previous"] == previous
        text = json.dumps(entry, sort_keys=True, separators=(",", ":"))
        assert seal == hashlib.sha256(text.encode()).hexdigest()
        previous = seal
    first = read_ledger(path)[0][0]
    assert (first["kind"], first["version"], len(first["id"])) == ("ledger", 1, 32)


def test_appending_leaves_every_earlier_byte_alone(path):
    before = path.read_bytes()
    assert reopened_with_one_more(path) == ["stop 1", "stop 2", "stop 3", "stop 4"]
    assert path.read_bytes().startswith(before)
    assert path.read_bytes().count(b"\n") == 5


@pytest.mark.parametrize(
    ("edit", "error"),
    [
        (lambda a, b, c, d: [a, b, c.replace("stop 2", "stop 9"), d], "line 3: does not match its hash"),
        (lambda a, b, c, d: [a, b, d], "line 3: does not follow"),
        (lambda a, b, c, d: [a, c, b, d], "line 2: does not follow"),
        (lambda a, b, c, d: [a, b, b, c, d], "line 3: does not follow"),
        (lambda a, b, c, d: [b, c, d], "line 1: has the version None"),
        (lambda a, b, c, d: [a, "", b, c[:30], d], "line 4: is not a ledger entry"),
        (lambda a, b, c, d: [a, "[1]"], "line 2: is not a ledger entry"),
        (lambda a, b, c, d: [a, "[" * 100_000], "line 2: is not a ledger entry"),
        (lambda a, b, c, d: [a.replace('"version": 1', '"version": 2')], "version 2, and this release"),
    ],
)
def test_a_changed_removed_or_moved_line_is_named_and_the_file_is_kept(path, edit, error):
    text = "\n".join(edit(*path.read_text().splitlines())) + "\n"
    path.write_text(text)
    for _ in range(2):  # and the failure lets go of the lock
        with pytest.raises(InputError, match=error) as caught:
            Ledger(path, 4.0)
    assert str(path) in str(caught.value) and path.read_text() == text


@pytest.mark.parametrize(
    ("entry", "error"),
    [
        ({"kind": "k" * 50}, f"unknown kind '{'k' * 40}'"),
        ({"kind": ["latch"]}, "unknown kind"),
        ({"kind": "latch"}, "its 'reason' is missing"),
        ({"kind": "latch", "reason": 1}, "its 'reason'"),
        ({"kind": "reset", "time": "noon"}, "its 'time'"),
        ({"kind": "reset", "time": -1}, "its 'time'"),
        ({"kind": "reset", "time": 1e11}, "its 'time'"),
        ({"kind": "demotion", "mode": "free", "reason": ""}, "its 'mode'"),
        ({"kind": "run_refused", "run": True, "reasons": []}, "its 'run'"),
        ({"kind": "run_refused", "run": 1, "reasons": "text"}, "its 'reasons'"),
        ({"kind": "run_refused", "run": 1, "reasons": ["a", 1]}, "its 'reasons'"),
        ({"kind": "deployment", "fingerprint": "", "parts": {"policy": 1}}, "its 'parts'"),
    ],
)
def test_a_sealed_entry_of_the_wrong_shape_is_refused(path, entry, error):
    rewrite(path, [*read_ledger(path)[0], {"time": 5, **entry}])
    with pytest.raises(InputError, match=f"line 5: .*{error}"):
        read_ledger(path)


def test_a_ledger_cut_at_any_byte_keeps_its_whole_lines(path):
    data = path.read_bytes()
    ends = [index for index, byte in enumerate(data) if byte == ord("\n")]
    for size in range(ends[1], len(data) + 1):
        path.write_bytes(data[:size])
        entries, torn = read_ledger(path)
        whole = sum(end <= size for end in ends)
        assert (len(entries), torn) == (whole, data[ends[whole - 1] + 1 : size])


def test_an_unfinished_last_line_is_set_aside(path):
    whole = path.read_bytes()
    path.write_bytes(whole + b'{"kind": "appro')
    Ledger(path, 4.0).close()
    assert path.read_bytes() == whole
    assert path.with_suffix(".torn").read_bytes() == b'{"kind": "appro\n'
    path.write_bytes(whole + b"\0\0\0")
    assert reopened_with_one_more(path)[-2:] == ["stop 3", "stop 4"]


@pytest.mark.parametrize(
    "save",
    [
        lambda data: data.rstrip(),
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\n\n"),
    ],
)
def test_a_ledger_that_an_editor_saved_reads_and_grows(path, save):
    path.write_bytes(save(path.read_bytes()))
    assert reopened_with_one_more(path) == ["stop 1", "stop 2", "stop 3", "stop 4"]


def test_only_one_gate_manager_holds_a_ledger(ledger):
    with pytest.raises(InputError, match="in use by another gate manager"):
        Ledger(ledger.path, 5.0)


def test_an_entry_and_a_new_ledgers_name_are_synced_before_they_count(tmp_path, monkeypatch):
    synced = []
    path = tmp_path / "ledger.jsonl"
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, path.stat().st_size)))
    Ledger(path, 0.0).close()
    assert synced == [
        (path.stat().st_ino, path.stat().st_size),
        (tmp_path.stat().st_ino, path.stat().st_size),
    ]


def test_an_entry_that_could_not_be_synced_is_taken_back(ledger):
    before = ledger.path.read_bytes()
    with full_disk(), pytest.raises(OSError, match="No space"):
        ledger.append("latch", 4.0, reason="lost")
    assert ledger.path.read_bytes() == before and len(ledger.entries) == 4


def test_a_write_that_the_kernel_cuts_short_leaves_no_part_behind(ledger):
    before = ledger.path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 10, limits[1]))
    try:
        with pytest.raises(OSError, match="No space"):
            ledger.append("latch", 4.0, reason="lost")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert ledger.path.read_bytes() == before
    ledger.path.write_bytes(before + b'{"kind"')  # as if taking it back had failed too
    ledger.append("latch", 5.0, reason="kept")
    assert reasons(ledger.path)[-2:] == ["stop 3", "kept"]


@pytest.mark.parametrize("harm", ["replace", "cut", "delete"])
def test_nothing_is_acknowledged_once_another_program_has_taken_the_file(ledger, harm):
    path = ledger.path
    data = ledger.path.read_bytes()
    if harm != "cut":
        path.unlink()
    if harm != "delete":
        path.write_bytes(data[:-1] if harm == "cut" else data)
    with pytest.raises(OSError, match=r"replaced or cut|No such file"):
        ledger.append("reset", 4.0)


def test_a_ledger_never_grows_past_what_can_be_opened(ledger, monkeypatch):
    size = ledger.path.stat().st_size
    ledger.append("reset", 4.0)
    line = ledger.path.stat().st_size - size
    monkeypatch.setattr(module, "MAX_BYTES", size + 2 * line)
    ledger.append("reset", 5.0)
    with pytest.raises(OSError, match=r"reached its limit of 0\.00\d+ MB"):
        ledger.append("reset", 6.0)
    assert len(read_ledger(ledger.path)[0]) == 6


def test_a_ledger_over_256_megabytes_is_refused_unread(path):
    os.truncate(path, 257 << 20)
    with pytest.raises(InputError, match="over the limit of 256 MB"):
        read_ledger(path)


def test_a_value_that_json_cannot_hold_is_never_written(ledger):
    with pytest.raises(ValueError, match="JSON"):
        ledger.append("latch", 4.0, reason="", figure=float("nan"))
    assert len(read_ledger(ledger.path)[0]) == 4


def test_another_ledger_copied_into_the_file_is_noticed_and_left_whole(ledger, tmp_path):
    other = Ledger(tmp_path / "other.jsonl", 0.0)
    for number in range(1, 9):
        other.append("latch", float(number), reason=f"stop {number}")
    other.close()
    ledger.path.write_bytes(other.path.read_bytes())
    with pytest.raises(OSError, match="replaced or cut"):
        ledger.append("reset", 4.0)
    assert ledger.path.read_bytes() == other.path.read_bytes()

"""A check that cannot be read is a check that failed."""

import json
import os

import pytest

from sim2real_ros.gates.checks import Check, read_check, write_check

CHECK = Check("drill", "f1", True, "40 passed", {"results": [1]}, 12.0)


def test_a_check_reads_back_and_a_failure_replaces_a_pass(tmp_path):
    path = write_check(tmp_path / "checks", CHECK)
    assert (path.name, json.loads(path.read_text())["version"]) == ("drill-f1.json", 1)
    assert read_check(path.parent, "drill", "f1") == CHECK
    write_check(path.parent, Check("drill", "f1", False, "1 failed"))
    assert not read_check(path.parent, "drill", "f1").passed


def test_a_check_of_another_deployment_has_not_been_run(tmp_path):
    write_check(tmp_path, CHECK)
    summary = "not run for this deployment. Run `sim2real drill`."
    assert read_check(tmp_path, "drill", "f2") == Check("drill", "f2", False, summary, time=0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "is not JSON"),
        ("[" * 100_000, "is not JSON"),
        ("[]", "must be a map"),
        (json.dumps({**vars(CHECK), "version": 2}), "version: is 2, and this release reads version 1"),
        (json.dumps({**vars(CHECK), "passed": "yes"}), "passed: must be true or false"),
        (json.dumps({**vars(CHECK), "time": 10**400}), "time: is too large"),
        (json.dumps({**vars(CHECK), "fingerprint": "f2"}), "another check or deployment"),
        (json.dumps({**vars(CHECK), "name": "doctor"}), "another check or deployment"),
    ],
    ids=lambda value: value[:12],
)
def test_a_damaged_or_renamed_check_fails_with_its_cause(tmp_path, text, cause):
    write_check(tmp_path, CHECK).write_text(text)
    found = read_check(tmp_path, "drill", "f1")
    assert (found.passed, found.time) == (False, 0)
    assert "drill-f1.json" in found.summary and cause in found.summary


def test_a_check_over_16_megabytes_fails_unread(tmp_path):
    os.truncate(write_check(tmp_path, CHECK), 18 << 20)
    assert "over the limit of 16 MB" in read_check(tmp_path, "drill", "f1").summary


def test_a_check_that_a_bad_disk_filled_with_zeros_can_be_made_again(tmp_path):
    check = Check("drill", "f", True, "fine")
    write_check(tmp_path, check).write_bytes(bytes(100))
    write_check(tmp_path, check)
    assert read_check(tmp_path, "drill", "f") == check

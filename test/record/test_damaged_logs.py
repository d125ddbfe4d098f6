"""A run log that is cut short or has a byte changed, before each of its readers."""

from unittest import mock

import pytest
from mcap.writer import Writer

from sim2real_ros.cli import main
from sim2real_ros.control.journal import Journal
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.logs import read_recording
from sim2real_ros.record.reader import read_run
from sim2real_ros.record.writer import RunWriter
from sim2real_ros.sim.rollout import rollout

READERS = [
    "replay LOG",
    "columns LOG",
    "report LOG",
    "report LOG LOG",
    "noise LOG",
    "gap LOG --deployment example:arm",
    "gap LOG --deployment example:arm --check --home home",
    "identify LOG --deployment example:arm",
    "export LOG -o episodes",
    "archive pack example:arm --home home --add LOG whole.mcap -o packed.zip",
]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "run.mcap"
    rollout(load_deployment(ARM), 0.1, log=path)
    return path


def places(data):
    """Each byte of both ends, where the records are small, and every 97th between."""
    return [*range(100), *range(100, len(data) - 50, 97), *range(len(data) - 50, len(data))]


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


def complaints(path):
    for read in (lambda: read_run(path).damage, lambda: read_recording(path).notes):
        try:
            yield str(read())
        except InputError as error:
            yield str(error).removeprefix(str(path))


def test_a_log_cut_anywhere_is_said_to_be_cut_there(whole, tmp_path):
    data = whole.read_bytes()
    path = tmp_path / "run.mcap"
    for size in places(data):
        path.write_bytes(data[:size])
        for said in complaints(path):
            assert (f"cut short at byte {size}" if size else "is empty") in said


def test_a_bit_changed_anywhere_is_called_damage(whole, tmp_path):
    data = whole.read_bytes()
    path = tmp_path / "run.mcap"
    for place in places(data):
        path.write_bytes(flipped(data, place))
        for said in complaints(path):
            assert "damaged" in said, place


@pytest.mark.parametrize("line", READERS)
@pytest.mark.parametrize("harm", ["cut short", "damaged"])
def test_every_command_names_the_damage(whole, tmp_path, monkeypatch, capsys, line, harm):
    monkeypatch.chdir(tmp_path)
    data = whole.read_bytes()
    (tmp_path / "whole.mcap").write_bytes(data)
    for place in (200, data.index(b"zstd") + 200):  # in the header, and in the records
        (tmp_path / "packed.zip").unlink(missing_ok=True)
        (tmp_path / "run.mcap").write_bytes(data[:place] if harm == "cut short" else flipped(data, place))
        code = main(line.replace("LOG", "run.mcap").split())
        said = "".join(capsys.readouterr())
        assert f"is {harm}" in said and "never" not in said
        assert code != 0 or line.startswith("archive")  # which keeps the file, with a note


def test_a_log_that_lost_only_its_end_replays_and_packs_and_says_so(whole, tmp_path, capsys):
    log = tmp_path / "run.mcap"
    log.write_bytes(whole.read_bytes()[:-20])
    assert main(["replay", str(log)]) == 0
    assert capsys.readouterr().out.endswith(
        f"cut short at byte {log.stat().st_size}.\nIdentical, as far as the log goes.\n"
    )
    words = ["archive", "pack", ARM, "--home", tmp_path / "home", "--add", log, "-o", tmp_path / "a.zip"]
    assert main(list(map(str, words))) == 0
    assert "cut short" in capsys.readouterr().out


def test_a_run_that_was_refused_is_whole_and_never_began(whole, tmp_path, capsys):
    writer = RunWriter(tmp_path / "run.mcap", read_run(whole).header, ARM.read_text())
    journal = Journal("gates", writer.event)
    journal.begin(1)
    journal.event("refused", 0.0, text="No imu data has arrived.")
    journal.end(0.0)
    writer.close({})
    assert read_run(writer.path).damage is None
    for command in ("replay", "columns"):
        assert main([command, str(writer.path)]) == 2
        assert "the run never began" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"max_load"', b'"max_loae"', "lacks criteria.max_load"),
        (b'"mode": "powered"', b'"mode": "qowered"', "names no mode"),
        (b'"late_command"', b'"late_commane"', "lacks the name of a fault"),
        (b'"lower": [-2.9', b'"lower": [-2,9', "wrong length"),
        (b'"version": 2', b'"version": 3', "is 3, and this release reads versions 1 to 2"),
        (b'"version": 2', b'"version": 0', "is 0, and this release reads versions 1 to 2"),
        (b'"run": 1', b'"run": 3', "name different runs"),
        (b"# The bundled", b"# Thd bundled", "deployment file does not match its checksum"),
    ],
)
def test_a_log_without_a_checksum_of_its_header_opens_and_is_still_checked(whole, tmp_path, old, new, cause):
    class Unchecked(Writer):
        def add_metadata(self, name, data):
            super().add_metadata(name, {"json": data["json"]})

    path = tmp_path / "run.mcap"
    with mock.patch("sim2real_ros.record.writer.Writer", lambda file, **_: Unchecked(file)):
        rollout(load_deployment(ARM), 0.02, log=path)
    assert read_run(path).complete
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    assert cause in next(complaints(path))

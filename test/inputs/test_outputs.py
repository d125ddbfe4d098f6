import json
import os
import sqlite3
import zipfile
from contextlib import closing

import pytest
import yaml

from sim2real_ros.examples import ARM
from sim2real_ros.gates.checks import Check, write_check
from sim2real_ros.gates.ledger import Ledger
from sim2real_ros.gates.signing import make_key
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.files import write_whole
from sim2real_ros.inputs.outputs import is_new_or_empty, refuse_to_overwrite, require_new

MCAP = b"\x89MCAP0\r\n"


def database(path):
    with closing(sqlite3.connect(path)) as bag:
        bag.execute("CREATE TABLE messages (id)")


def archive(path):
    with zipfile.ZipFile(path, "w") as packed:
        packed.writestr("manifest.json", "{}")


def holding(data):
    return lambda path: path.write_bytes(data)


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (holding(MCAP), "log"),
        (database, "log"),
        (holding(b"#ROSBAG V2.0\n"), "log"),
        (holding(b"rosbag2_bagfile_information:\n  version: 8\n"), "log"),
        (holding(b"time,elbow.position\n0,1.5\n"), "log"),
        (holding(b"# a bench\ntime;q\r\n0,0;-1,5\r\n0,1;-1,6\r\n"), "log"),
        (holding(b"   t    q\n 0.0  1e-3\n 0.1  2e-3\n"), "log"),
        (holding("time\tq\n0\t1\n".encode("utf-16")), "log"),
        (holding(b'{"mass": 1, "entries": [{"timestamp": 0}]}'), "log"),
        (lambda path: Ledger(path, 0.0).close(), "ledger"),
        (lambda path: write_check(path.parent, Check("drill", "f", True, "ok")).rename(path), "check"),
        (archive, "archive"),
        (make_key, "private key"),
        (holding(ARM.with_name("policy.onnx").read_bytes()), "binary data"),
        (holding(b"\x88MCAP0\r\n\x01\x1e\0\0"), "binary data"),
    ],
)
def test_evidence_is_known_by_its_content_and_never_replaced(tmp_path, make, kind):
    path = tmp_path / "page.html"
    make(path)
    before = path.read_bytes()
    for write in (lambda: refuse_to_overwrite([path]), lambda: write_whole(path, "new")):
        with pytest.raises(InputError, match=f"would replace the {kind} that it holds"):
            write()
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["run.mcap", "RUN.DB3", "ledger.jsonl", "ledger.torn"])
def test_evidence_that_was_cut_to_nothing_is_known_by_its_name(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(InputError, match="would replace"):
        write_whole(tmp_path / name, "new")


@pytest.mark.parametrize(
    "old",
    [
        b"",
        b"<!DOCTYPE html>\n-----BEGIN PRIVATE KEY-----",
        ARM.read_bytes(),
        ARM.read_text().encode("utf-16"),
        json.dumps(yaml.safe_load(ARM.read_text())).encode(),
        ARM.with_name("arm.urdf").read_bytes(),
        yaml.safe_dump({"table": [0.125] * 500}, default_flow_style=None).encode(),
    ],
    ids=["empty", "page", "YAML", "UTF-16", "JSON", "URDF", "long list"],
)
def test_what_can_be_made_again_is_replaced(tmp_path, old):
    (tmp_path / "out").write_bytes(old)
    write_whole(tmp_path / "out", "new")
    assert (tmp_path / "out").read_text() == "new"


@pytest.mark.parametrize("name", ["model", "symbolic", "hard", "linked/model", "unmade/../model"])
def test_an_input_is_known_by_any_of_its_names(tmp_path, name):
    model = tmp_path / "model"
    model.write_text("<robot/>")
    (tmp_path / "symbolic").symlink_to(model)
    (tmp_path / "linked").symlink_to(tmp_path)
    os.link(model, tmp_path / "hard")
    with pytest.raises(InputError, match="is also an input"):
        refuse_to_overwrite([None, tmp_path / name], [None, model])
    with pytest.raises(InputError, match="already exists"):
        require_new(tmp_path / name, "")
    assert not is_new_or_empty(tmp_path / name)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["new", "unmade/../new"], "another output"),
        (["."], "is a folder"),
        (["pipe"], "not a regular file"),
        (["pipe/page.html"], "cannot be written: Not a directory"),
    ],
)
def test_what_is_no_place_for_a_file_is_refused(tmp_path, names, cause):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match=cause):
        refuse_to_overwrite([tmp_path / name for name in names])

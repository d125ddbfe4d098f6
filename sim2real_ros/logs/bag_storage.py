"""The messages of a ROS bag, still serialized: rosbag2 in MCAP or sqlite3, and ROS 1."""

from __future__ import annotations

import re
import shutil
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader

from sim2real_ros.inputs.errors import InputError, Where, require
from sim2real_ros.inputs.files import MEGABYTE, check_file
from sim2real_ros.inputs.yaml_file import read_yaml

# The first bytes of each format.
MCAP = b"\x89MCAP"
SQLITE = b"SQLite format 3"
ROS1 = b"#ROSBAG V"
ZSTD = b"\x28\xb5\x2f\xfd"
MAX_RECORD = 256 * MEGABYTE
_STORAGE = re.compile(r".*\.(mcap|db3)(\.zstd)?|.*\.bag")


@dataclass(frozen=True)
class Topic:
    """A topic of a bag, with what is needed to decode its messages."""

    name: str
    type: str
    encoding: str  # of the messages: cdr, ros1, …
    definition: str = ""  # older sqlite3 bags carry none


Messages = Iterator[tuple[Topic, int, bytes]]  # with the time of recording, in ns


def storage_files(folder: Path) -> list[Path]:
    """Return a folder's bag files in the order of recording, in which `_10` follows `_9`."""
    files = [file for file in folder.iterdir() if _STORAGE.fullmatch(file.name)]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file.name))


def messages(path: Path, counts: Counter[str], notes: list[str]) -> Messages:
    """Yield every message, and count it by topic. A bag that holds fewer than its metadata lists is refused."""
    files = [path]
    packed = False
    listed: Counter[str] = Counter()
    if (path / "metadata.yaml").exists():
        files, listed, packed = _metadata(path / "metadata.yaml")
    elif path.is_dir():
        files = storage_files(path)
        if any(file.suffix != ".bag" for file in files):
            notes.append("there is no metadata.yaml, so the message counts cannot be checked")
    for file in files:
        for topic, time, data in _file_messages(file, notes):
            counts[topic.name] += 1
            compressed = packed or data[: len(ZSTD)] == ZSTD
            yield topic, time, _unpacked(data, file) if compressed else data
    for name, count in listed.items():
        if counts[name] < count:
            raise Where(path).error(
                f"metadata.yaml lists {count} messages on {name}, but the bag holds {counts[name]}. "
                "To read what is left, name its .mcap or .db3 file instead of the folder."
            )
        if counts[name] > count:
            notes.append(f"{name} has {counts[name]} messages, where metadata.yaml lists {count}")


def _metadata(file: Path) -> tuple[list[Path], Counter[str], bool]:
    try:
        bag = read_yaml(file)["rosbag2_bagfile_information"]
        files = [file.parent / Path(name).name for name in bag["relative_file_paths"]]
        listed: Counter[str] = Counter()
        for entry in bag["topics_with_message_count"] or []:
            listed[str(entry["topic_metadata"]["name"])] += int(entry["message_count"])
        return files, listed, str(bag.get("compression_mode")).lower() == "message"
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise Where(file).error(f"is not rosbag2's metadata: {type(error).__name__} {error}") from error


def _unpacked(data: bytes, file: Path) -> bytes:
    zstandard = require("zstandard", "analysis")
    try:
        return bytes(zstandard.ZstdDecompressor().stream_reader(data).read(MAX_RECORD))
    except zstandard.ZstdError as error:
        raise Where(file).error(f"holds a message that does not decompress: {error}") from error


def _file_messages(file: Path, notes: list[str]) -> Messages:
    check_file(file)
    with file.open("rb") as stream:
        magic = stream.read(16)
    try:
        if magic.startswith(MCAP):
            yield from _mcap(file, notes)
        elif magic.startswith(SQLITE):
            yield from _sqlite(file)
        elif magic.startswith(ROS1):
            yield from _ros1(file)
        elif magic.startswith(ZSTD) and file.suffix == ".zstd":
            with tempfile.TemporaryDirectory() as folder:
                plain = Path(folder) / "unpacked"
                with file.open("rb") as source, plain.open("wb") as target:
                    unpacker = require("zstandard", "analysis").ZstdDecompressor()
                    shutil.copyfileobj(unpacker.stream_reader(source), target)
                yield from _file_messages(plain, notes)
        else:
            raise Where(file).error("is not an MCAP, sqlite3 or ROS 1 bag")
    except (InputError, OSError):
        raise
    except Exception as error:  # each storage library has its own errors, and leaks others on bad bytes
        raise Where(file).error(f"is damaged: {error or type(error).__name__}") from error


def _mcap(file: Path, notes: list[str]) -> Messages:
    """Yield an MCAP file's messages front to back. It needs no index, which a killed recorder never wrote."""
    schemas: dict[int, Schema] = {}
    topics: dict[int, Topic] = {}
    size = file.stat().st_size
    with file.open("rb") as stream:
        try:
            for record in StreamReader(stream, validate_crcs=True, record_size_limit=MAX_RECORD).records:
                if isinstance(record, Message):
                    yield topics[record.channel_id], record.log_time, record.data
                elif isinstance(record, Schema):
                    schemas[record.id] = record
                elif isinstance(record, Channel):
                    schema = schemas.get(record.schema_id)
                    kind = schema.name if schema else ""
                    text = schema.data.decode(errors="replace") if schema else ""
                    topics[record.id] = Topic(record.topic, kind, record.message_encoding, text)
        except Exception:
            if stream.tell() < size:
                raise
            if not topics:
                raise Where(file).error(f"is cut short at byte {size}, before its first message") from None
            notes.append(f"{file.name} is cut short; it was read as far as it goes")


def _sqlite(file: Path) -> Messages:
    # A recorder that was killed leaves its last messages in the write-ahead log.
    mode = "mode=ro" if file.with_name(f"{file.name}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?{mode}", uri=True)) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type='table'")}
        if not {"topics", "messages"} <= tables:
            raise Where(file).error("is an sqlite3 database, but not a bag")
        definitions = {}
        if "message_definitions" in tables:
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(database.execute(query))
        rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
        topics = {key: Topic(name, kind, form, definitions.get(kind, "")) for key, name, kind, form in rows}
        for key, time, data in database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id"):
            yield topics[key], int(time), bytes(data)


def _ros1(file: Path) -> Messages:
    with require("rosbags.rosbag1", "analysis").Reader(file) as reader:
        topics = {
            link.id: Topic(link.topic, link.msgtype, "ros1", _text(link.msgdef))
            for link in reader.connections
        }
        count = 0
        for link, time, data in reader.messages():
            count += 1
            yield topics[link.id], time, data
        if count != reader.message_count:
            raise Where(file).error(f"lists {reader.message_count} messages, but holds {count}")


def _text(definition: Any) -> str:
    return str(getattr(definition, "data", definition))  # newer versions of rosbags wrap the text

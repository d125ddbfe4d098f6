"""Read a log of any format into a `Recording`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import check_file
from sim2real_ros.logs.bag import read_bag
from sim2real_ros.logs.bag_storage import MCAP, ROS1, SQLITE, ZSTD, storage_files
from sim2real_ros.logs.bam import read_bam
from sim2real_ros.logs.column_map import ColumnMap, apply_map, load_map
from sim2real_ros.logs.csv_log import read_csv, read_csv_folder
from sim2real_ros.logs.currents import settle_efforts
from sim2real_ros.logs.lerobot import read_lerobot
from sim2real_ros.logs.recording import Recording
from sim2real_ros.logs.run_log import read_run_log, run_header
from sim2real_ros.logs.sage import read_sage
from sim2real_ros.record.container import looks_like_run_log

__all__ = ["ColumnMap", "load_map", "read_recording"]

_Reader = Callable[[Path, ColumnMap], Recording]


def read_recording(path: Path | str, layout: ColumnMap | None = None) -> Recording:
    """Read a log, whose format is told from its content. `layout` names the columns where the format does not."""
    path = Path(path)
    layout = layout or ColumnMap()
    if path.name in ("control.csv", "state_motor.csv") and _is_sage(path.parent):
        path = path.parent
    if path.name == "metadata.yaml" and path.is_file():
        path = path.parent
    reader = _folder_reader(path) if path.is_dir() else _file_reader(path)
    if layout.rate is not None and reader in (read_bag, read_run_log):
        raise Where(path).error("has stamps of its own, so a rate cannot be given")
    recording = reader(path, layout)
    if not recording.columns and recording.format != "bag":  # a bag of text still has its counts
        raise Where(path).error(" ".join(["holds no numbers to read.", *recording.notes]))
    return settle_efforts(apply_map(recording, layout), layout)


def _is_run_log(path: Path) -> bool:
    return path.is_file() and (looks_like_run_log(path) or run_header(path) is not None)


def _is_sage(path: Path) -> bool:
    return (path / "state_motor.csv").exists()


def _folder_reader(path: Path) -> _Reader:
    if _is_sage(path):
        return read_sage
    if (path / "meta/info.json").exists():
        return read_lerobot
    files = storage_files(path)
    if (path / "metadata.yaml").exists() or (files and not any(map(_is_run_log, files))):
        return read_bag
    if any(path.glob("*.[cC][sS][vV]")):
        return read_csv_folder
    inside = sorted(child.name for child in path.iterdir() if not child.name.startswith("."))
    advice = f"Name what to read in it: {', '.join(inside[:12])}." if inside else "It is empty."
    raise Where(path).error(f"is not one log. {advice}")


def _file_reader(path: Path) -> _Reader:
    check_file(path)
    with path.open("rb") as stream:
        start = stream.read(64)
    if not start and path.suffix.lower() != ".csv":
        raise Where(path).error("is empty")
    if _is_run_log(path):
        return read_run_log
    if start.startswith((MCAP, SQLITE, ROS1, ZSTD)):
        return read_bag
    if start.startswith(b"PAR1"):  # Parquet
        return read_lerobot
    if path.suffix.lower() == ".json" or start.lstrip().startswith(b"{"):
        return read_bam
    return read_csv

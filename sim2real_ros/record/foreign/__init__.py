"""Read a log of any format into a `Recording`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.files import check_file
from sim2real_ros.record.foreign.bam import read_bam
from sim2real_ros.record.foreign.column_map import ColumnMap, apply_map, load_map
from sim2real_ros.record.foreign.csv_log import read_csv, read_csv_folder
from sim2real_ros.record.foreign.sage import read_sage
from sim2real_ros.record.recording import Recording

__all__ = ["ColumnMap", "load_map", "read_recording"]

_Reader = Callable[[Path, ColumnMap], Recording]


def read_recording(path: Path | str, layout: ColumnMap | None = None) -> Recording:
    """The format is told from the content. `layout` names the columns where the format does not."""
    path, layout = Path(path), layout or ColumnMap()
    if path.name in ("control.csv", "state_motor.csv") and _is_sage(path.parent):
        path = path.parent
    reader = _folder_reader(path) if path.is_dir() else _file_reader(path)
    recording = reader(path, layout)
    if not recording.columns:
        raise Where(path).error(" ".join(["holds no numbers to read.", *recording.notes]))
    return apply_map(recording, layout)


def _is_sage(path: Path) -> bool:
    return (path / "state_motor.csv").exists()


def _folder_reader(path: Path) -> _Reader:
    if _is_sage(path):
        return read_sage
    if any(path.glob("*.[cC][sS][vV]")):
        return read_csv_folder
    inside = sorted(child.name for child in path.iterdir() if not child.name.startswith("."))
    raise Where(path).error(
        "is not one log. "
        + (f"Name what to read in it: {', '.join(inside[:12])}." if inside else "It is empty.")
    )


def _file_reader(path: Path) -> _Reader:
    check_file(path)
    with path.open("rb") as stream:
        start = stream.read(64)
    if path.suffix.lower() == ".json" or start.lstrip().startswith(b"{"):
        return read_bam
    return read_csv

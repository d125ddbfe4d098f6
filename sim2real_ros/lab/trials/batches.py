"""Batches of cases, with a progress bar, and a file of finished ones to resume from."""

from __future__ import annotations

import dataclasses
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from sim2real_ros.deployment.fingerprint import digest
from sim2real_ros.inputs.errors import InputError, Where, require
from sim2real_ros.inputs.files import MEGABYTE, read_bytes
from sim2real_ros.inputs.typed import parse
from sim2real_ros.lab.trials.cases import Case, CaseResult, CaseRunner
from sim2real_ros.lab.trials.workers import Workers, identity, make_workers

VERSION = 1


class Batches:
    """A context manager. The file in `folder` goes when it ends well, and stays after an interrupt."""

    def __init__(
        self,
        rig: CaseRunner,
        workers: int | None = 1,
        ray: str | None = None,
        folder: Path | None = None,
        show_progress: bool = False,
    ) -> None:
        self.rig = rig
        self._hiring = (workers, ray)
        self._path = folder and folder / f"unfinished-v{VERSION}-{identity(rig.study)}.jsonl"
        self._known = _read_finished(self._path) if self._path and self._path.exists() else {}
        self.resumed = len(self._known)
        self._workers: Workers | None = None
        self._file: IO[str] | None = None
        self._show_progress = show_progress

    def __enter__(self) -> Batches:
        if self._path is not None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("a", encoding="utf-8", buffering=1)
            self._file.write("\n")  # ends a line that a kill cut short
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._workers is not None:
            self._workers.close()
        if self._file is not None and self._path is not None:
            self._file.close()
            if error is None or not self._known:
                self._path.unlink(missing_ok=True)

    def run(self, cases: Sequence[Case], title: str = "") -> list[CaseResult]:
        """In the order of `cases`."""
        keys = [digest(vars(case))[:24] for case in cases]
        left = {key: case for key, case in zip(keys, cases, strict=True) if key not in self._known}
        if left:
            self._workers = self._workers or make_workers(self.rig, *self._hiring)
            total = len(set(keys))
            bar = require("tqdm", "sim").tqdm
            options = {
                "unit": "run",
                "mininterval": 0.2 if sys.stderr.isatty() else 10.0,
                "disable": not self._show_progress,
            }
            for key, result in bar(
                self._workers.run(left), title, total, initial=total - len(left), **options
            ):
                self._known[key] = result
                if self._file is not None:
                    entry = [key, dataclasses.asdict(result)]
                    self._file.write(json.dumps([*entry, digest(entry)[:8]]) + "\n")
        return [self._known[key] for key in keys]


def _read_finished(path: Path) -> dict[str, CaseResult]:
    """A line that is cut or changed is left out, so its case runs again."""
    known = {}
    for line in read_bytes(path, 256 * MEGABYTE).splitlines():
        try:
            key, result, seal = json.loads(line)
            if seal == digest([key, result])[:8]:
                known[key] = parse(CaseResult, result, Where(path))
        except (ValueError, TypeError, RecursionError, InputError):
            continue
    return known

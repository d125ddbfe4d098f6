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
_KEY_DIGITS = 24
_CHECKSUM_DIGITS = 8


class Batches:
    """Runs lists of cases, and never the same case twice. Use it as a context manager.

    Results are appended to a file in `folder`. It is removed after a normal exit, and stays after an
    interrupt, so that the next run can resume.
    """

    def __init__(
        self,
        rig: CaseRunner,
        workers: int | None = 1,
        ray: str | None = None,
        folder: Path | None = None,
        show_progress: bool = False,
    ) -> None:
        self.rig = rig
        self._worker_count = workers
        self._ray_address = ray
        self._path: Path | None = None
        self._known: dict[str, CaseResult] = {}
        if folder is not None:
            self._path = folder / f"unfinished-v{VERSION}-{identity(rig.study)}.jsonl"
            if self._path.exists():
                self._known = _read_finished(self._path)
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
        """Return the results in the order of `cases`. `title` labels the progress bar."""
        keys = [digest(vars(case))[:_KEY_DIGITS] for case in cases]
        left = {key: case for key, case in zip(keys, cases, strict=True) if key not in self._known}
        if left:
            if self._workers is None:
                self._workers = make_workers(self.rig, self._worker_count, self._ray_address)
            total = len(set(keys))
            results = require("tqdm", "sim").tqdm(
                self._workers.run(left),
                desc=title,
                total=total,
                initial=total - len(left),
                unit="run",
                mininterval=0.2 if sys.stderr.isatty() else 10.0,
                disable=not self._show_progress,
            )
            for key, result in results:
                self._remember(key, result)
        return [self._known[key] for key in keys]

    def _remember(self, key: str, result: CaseResult) -> None:
        self._known[key] = result
        if self._file is not None:
            fields = dataclasses.asdict(result)
            self._file.write(json.dumps([key, fields, _checksum(key, fields)]) + "\n")


def _checksum(key: str, fields: object) -> str:
    return digest([key, fields])[:_CHECKSUM_DIGITS]


def _read_finished(path: Path) -> dict[str, CaseResult]:
    """Return the stored results by key. A line that is cut or changed is left out, so its case runs again."""
    known = {}
    for line in read_bytes(path, 256 * MEGABYTE).splitlines():
        try:
            key, fields, checksum = json.loads(line)
            if checksum == _checksum(key, fields):
                known[key] = parse(CaseResult, fields, Where(path))
        except (ValueError, TypeError, RecursionError, InputError):
            continue
    return known

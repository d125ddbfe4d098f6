"""The e-stop presses that are still held, kept in a file for the next supervisor.

A button that published its press once does not publish it again when the supervisor restarts.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sim2real_ros.control.buttons import UNKNOWN_PUBLISHER
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.files import read_text, write_whole

Presses = dict[str, dict[bytes, str]]  # by topic, the name of each holder by its id
_MAX_BYTES = 1 << 20


class StandingPresses:
    """Reads and writes the file of held presses, which exists only while a press is held."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._saved: Presses = {}
        self._writer = ThreadPoolExecutor(1)

    def load(self, topics: Sequence[str]) -> Presses:
        """Return the presses in the file. A file that cannot be read counts as a press on each of `topics`."""
        if not self._path.exists():
            return {}
        try:
            stored = json.loads(read_text(self._path, _MAX_BYTES))
            self._saved = {
                topic: {bytes.fromhex(identity): str(name) for identity, name in holders.items()}
                for topic, holders in stored.items()
            }
        except (InputError, OSError, ValueError, AttributeError, RecursionError) as error:
            _warn(f"{self._path} cannot be read, so the e-stop counts as pressed: {error}")
            self._saved = {topic: {UNKNOWN_PUBLISHER: ""} for topic in topics}
        return self._saved

    def save(self, presses: Presses) -> None:
        """Write `presses` if they have changed. Another thread does it, so the caller never waits for the disk."""
        standing = {topic: holders for topic, holders in presses.items() if holders}
        if standing != self._saved:
            self._saved = standing
            self._writer.submit(self._write, standing)

    def close(self) -> None:
        """Wait until the last write is done."""
        self._writer.shutdown()

    def _write(self, presses: Presses) -> None:
        stored = {
            topic: {identity.hex(): name for identity, name in holders.items()}
            for topic, holders in presses.items()
        }
        try:
            if stored:
                write_whole(self._path, json.dumps(stored))
            else:
                self._path.unlink(missing_ok=True)
        except OSError as error:
            _warn(f"{self._path} cannot be written, so a restart may misjudge the e-stop: {error.strerror}")


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr, flush=True)

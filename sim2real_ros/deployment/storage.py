"""Where a deployment's ledger, logs and checks are kept."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

HOME_VARIABLE = "SIM2REAL_HOME"


def default_home() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return Path(os.environ.get(HOME_VARIABLE) or state / "sim2real")


@dataclass(frozen=True)
class Storage:
    """`<home>/<name>/<backend>[@namespace]/`: no back end or robot can read another's clearance."""

    folder: Path

    @classmethod
    def of(cls, home: Path | None, name: str, backend: str, namespace: str = "") -> Storage:
        robot = namespace.strip("/").replace("/", ".")
        return cls((home or default_home()).resolve() / name / (f"{backend}@{robot}" if robot else backend))

    @property
    def home(self) -> Path:
        return self.folder.parents[1]

    @property
    def ledger(self) -> Path:
        return self.folder / "ledger.jsonl"

    @property
    def checks(self) -> Path:
        """Shared by the back ends: a check made in simulation speaks of the deployment itself."""
        return self.folder.parent / "checks"

    def log(self, run: int, mode: str) -> Path:
        return self.folder / "logs" / f"run-{run:06d}-{mode}.mcap"

    def logs(self) -> list[tuple[int, Path]]:
        """Those that exist, by run."""
        found = (self.folder / "logs").glob(f"run-{'[0-9]' * 6}-*.mcap")
        return sorted((int(path.name.split("-")[1]), path) for path in found)

"""The bundled example: a six-joint arm and a reaching policy."""

from __future__ import annotations

from pathlib import Path

ARM = Path(__file__).parent / "arm" / "deployment.yaml"


def example_path(text: str) -> Path:
    """Return the bundled deployment's path for `example:arm`, and any other text as a path."""
    return ARM if text == "example:arm" else Path(text)

"""What the supervisor carries into a run, such as heat, as JSON that restores it exactly.

Each part's `saved_fields` maps a key of the log to the attribute behind it, so an attribute can be renamed freely.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from sim2real_ros.safety.supervisor import Supervisor


def save_memory(supervisor: Supervisor) -> dict[str, Any]:
    """Return the supervisor's carried state as plain data, by part and key."""
    return {
        name: {key: _plain(getattr(part, attribute)) for key, attribute in part.saved_fields.items()}
        for name, part in supervisor.parts().items()
    }


def restore_memory(supervisor: Supervisor, memory: dict[str, Any]) -> None:
    """Put back what `save_memory` returned."""
    for name, part in supervisor.parts().items():
        for key, attribute in part.saved_fields.items():
            _restore(part, attribute, memory[name][key])


def _restore(part: object, attribute: str, saved: Any) -> None:
    present = getattr(part, attribute)
    if isinstance(present, np.ndarray):
        present[...] = saved
    elif isinstance(present, tuple):
        setattr(part, attribute, tuple(saved))
    elif isinstance(present, list) and isinstance(present[0], bytes):
        setattr(part, attribute, [bytes.fromhex(text) for text in saved])
    else:
        setattr(part, attribute, saved)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, bytes):
        return value.hex()
    return dict(value) if isinstance(value, dict) else value

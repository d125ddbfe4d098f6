"""What the supervisor carries into a run, such as heat, as JSON that restores it exactly."""

from __future__ import annotations

from typing import Any

import numpy as np

from sim2real_ros.safety.supervisor import Supervisor


def save_memory(supervisor: Supervisor) -> dict[str, Any]:
    return {
        name: {attribute: _plain(getattr(part, attribute)) for attribute in part.carried}
        for name, part in supervisor.parts().items()
    }


def restore_memory(supervisor: Supervisor, memory: dict[str, Any]) -> None:
    for name, part in supervisor.parts().items():
        for attribute in part.carried:
            present, saved = getattr(part, attribute), memory[name][attribute]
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
    return value.hex() if isinstance(value, bytes) else dict(value) if isinstance(value, dict) else value

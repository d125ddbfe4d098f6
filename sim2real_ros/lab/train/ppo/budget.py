"""How long PPO trains."""

from __future__ import annotations

from dataclasses import dataclass

DEFAULT_TIMESTEPS = 150_000


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever limit comes first. With neither, it takes `DEFAULT_TIMESTEPS`."""

    timesteps: int | None = None  # policy steps, over all episodes
    minutes: float | None = None

    def share_used(self, timesteps: int, seconds: float) -> float:
        """Return how far training has come, from 0 to 1, after so many steps and seconds.

        With a limit on the steps, the clock can only end the training. So it is repeatable until then.
        """
        if self.minutes is not None:
            time_share = min(seconds / (60 * self.minutes), 1.0)
            if self.timesteps is None or time_share == 1:
                return time_share
        return min(timesteps / (self.timesteps or DEFAULT_TIMESTEPS), 1.0)

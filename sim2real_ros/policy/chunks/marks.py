"""What a log holds of each cycle of a policy with chunks."""

from __future__ import annotations

import numpy as np


class ChunkMarks:
    """Each mark is an array of one value, so that a record can hold a view of it.

    Whoever keeps the time writes `inputs` before a step. A replay takes them from the log.
    """

    def __init__(self, background: bool) -> None:
        self.restart = np.zeros(1)  # 1: in the foreground, the rest of the chunk is too old to play
        self.missed = np.zeros(1)  # periods that passed with no cycle, just before this one
        self.taken = np.ones(1)  # 1: the chunk that was asked for has come
        self.asked = np.zeros(1)  # 1: a chunk is computed from this cycle's observation
        self.source = np.zeros(1)  # the cycle whose observation made this cycle's request
        self.seconds = np.zeros(1)  # that the chunk which is taken took to compute

        self.inputs = {"chunk.restart": self.restart}
        self.logged = {"chunk.asked": self.asked, "chunk.source": self.source}
        if background:
            self.inputs = {"chunk.missed": self.missed, "chunk.taken": self.taken}
            self.logged["chunk.seconds"] = self.seconds
        self.logged |= self.inputs

    def reset(self) -> None:
        """Give the inputs the values for a caller that keeps no time: each chunk then comes at the next step."""
        self.restart[0] = 0
        self.missed[0] = 0
        self.taken[0] = 1

    def begin(self, cycle: int) -> None:
        """Give the outputs the values of a cycle that plays no chunk."""
        self.asked[0] = 0
        self.source[0] = cycle
        self.seconds[0] = 0

"""What a process of a benchmark has used, as Linux counts it."""

from __future__ import annotations

import contextlib
import re
import time
from pathlib import Path

_SCHEDULER_CLOCK = 2  # CPUCLOCK_SCHED of linux/posix-timers.h


def cpu_time(pid: int) -> float:
    """Return the CPU time of all threads of a process and of its living descendants, in s."""
    own = time.clock_gettime((~pid << 3) | _SCHEDULER_CLOCK)  # the clock that clock_getcpuclockid(3) gives
    children = 0.0
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):  # the thread or the child has just ended
            children += sum(cpu_time(int(child)) for child in listing.read_text().split())
    return own + children


def resident_memory(pid: int) -> float:
    """Return a process's resident memory, in MB. Raise ProcessLookupError if it has ended."""
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    if found is None:
        raise ProcessLookupError(f"The process {pid} has ended.")
    return int(found[1]) * 1024 / 1e6

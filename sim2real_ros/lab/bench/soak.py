"""One long run of all five processes in real time, with fast states: are records or frames lost, does memory grow?"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sim2real_ros.lab.bench.figure import Spoiled
from sim2real_ros.lab.bench.frame_tally import FrameTally, SentFrames
from sim2real_ros.lab.bench.usage import resident_memory
from sim2real_ros.lab.bench.variants import Soaked
from sim2real_ros.lab.drill.rehearsal import prepare
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import Sandbox, sandbox
from sim2real_ros.nodes.bringup.stack import Stack
from sim2real_ros.nodes.clients.operator import Operator
from sim2real_ros.nodes.process import names
from sim2real_ros.record.reader import read_run

WARM_UP = 0.1  # of the run
MAX_GROWTH = 5.0  # MB


@dataclass(frozen=True)
class Soak:
    """What one long run recorded and lost, and how its processes grew."""

    seconds: float
    joints: int
    state_rate: float  # Hz, of the joint states in the log
    records: int
    lost_records: int
    damage: str | None
    memory_growth: dict[str, float]  # MB of resident memory, from the end of the warm-up to its highest
    memory_slope: dict[str, float] = field(
        default_factory=dict
    )  # MB a minute: a line through the second half
    frames: dict[str, FrameTally] = field(default_factory=dict)  # by camera
    log_size: float = 0.0  # MB
    late_cycles: int = 0  # that came over half a period late

    @property
    def met(self) -> bool:
        """Whether the log is whole, every frame reached the policy, and no process grew by MAX_GROWTH or more."""
        if self.lost_records or self.damage:
            return False
        if any(tally.heard < tally.sent for tally in self.frames.values()):
            return False
        return max(self.memory_growth.values()) < MAX_GROWTH


def _resident(stack: Stack) -> dict[str, float]:
    """Return each process's resident memory, in MB."""
    try:
        return {role: resident_memory(child.pid) for role, child in stack.children.items()}
    except OSError as error:
        raise Spoiled(f"These processes ended during the run: {', '.join(stack.ended())}.") from error


def _run_until(operator: Operator, due: float) -> None:
    status = operator.wait_for(lambda status: status["time"] >= due or status["phase"] != "run")
    if status["phase"] != "run":
        raise Spoiled(f"The run ended early: {operator.wait_for_verdict(status['run'])['failures']}")


def soak(
    bringup: Bringup,
    goal: Sequence[float] | None,
    seconds: float,
    say: Callable[[str], None],
    before_start: Callable[[Sandbox], None] | None = None,
) -> Soak:
    """Run all processes for `seconds` of real time, and report progress through `say`.

    `before_start` is called once the processes are ready.
    """
    with (
        tempfile.TemporaryDirectory() as home,
        sandbox(Soaked(**{**vars(bringup), "home": Path(home)}), start=False) as box,
    ):
        stack = box.stack
        operator = box.operator
        prepare(stack)
        stack.start()
        operator.wait_until_ready()
        sent = SentFrames(operator, stack.deployment.settings.policy.cameras)
        if before_start is not None:
            before_start(box)
        operator.goal = goal
        operator.join()
        reply = operator.start(support_confirmed=True)
        if not reply.ok:
            raise Spoiled(reply.text)
        began = operator.status()
        memory = []
        for percent in range(round(100 * WARM_UP), 101):
            _run_until(operator, began["time"] + seconds * percent / 100)
            memory.append(_resident(stack))
            if percent % 10 == 0:
                say(f"  {percent}%")
        operator.call(names.STOP)
        path = operator.wait_for_verdict(began["run"])["log"]
        assert path is not None, "the gate manager restarted"
        log = read_run(Path(path))
        frames = sent.tally(log)
        log_size = log.path.stat().st_size / 1e6
        topic = operator.graph.node.resolve_topic_name(stack.deployment.settings.topics.joint_states)
    times = [event["time"] for event in log.events]
    return Soak(
        seconds=seconds,
        joints=len(log.header["joints"]),
        state_rate=log.messages[topic] / (max(times) - min(times)),
        records=len(log.policy) + len(log.supervisor),
        lost_records=sum(map(abs, log.losses.values())),
        damage=log.damage,
        memory_growth={
            role: max(sample[role] for sample in memory) - first for role, first in memory[0].items()
        },
        memory_slope={role: _slope([sample[role] for sample in memory], seconds) for role in memory[0]},
        frames=frames,
        log_size=log_size,
        late_cycles=int((np.diff(log.policy.column("time")) > 1.5 * log.header["policy_period"]).sum()),
    )


def _slope(samples: list[float], seconds: float) -> float:
    """Return the rise in a minute, over the second half of a run that was sampled at each percent."""
    second_half = samples[-51:]
    minutes = np.linspace(0, seconds / 2 / 60, len(second_half))
    return float(np.polyfit(minutes, second_half, 1)[0])

"""What the gates know of a deployment besides its `gates` section, and what they tell an operator of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from sim2real_ros.deployment.advice import advice
from sim2real_ros.deployment.gate_settings import GateSettings
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.policy.contract import GoalSettings
from sim2real_ros.safety.authority import Mode

WORKING_SECONDS = 5.0  # of a run with motors: enough for a gait to settle, or for a tethered arm to arrive
_SPARE_SECONDS = 0.25  # over the least that a gate counts


@dataclass(frozen=True)
class Job:
    """The policy's goals, the bounds on its runs, and the guards that it goes without."""

    goal: GoalSettings | None = None
    criteria: dict[Mode, dict[str, Any]] = field(default_factory=dict)
    guards_off: list[str] = field(default_factory=list)
    seconds: float | None = None  # after which the policy is finished
    first_wait: float = 0.0  # s: the longest that a run may wait for the first action, which no gate counts

    @classmethod
    def of(cls, deployment: Deployment, seconds: float | None = None) -> Job:
        """Return a deployment's job. `seconds` is how long a further policy runs."""
        criteria = {mode: deployment.criteria(mode) for mode in Mode}
        policy = deployment.settings.policy
        first_wait = policy.start_delay + (
            deployment.limits.chunk_cover if policy.action.chunk.background else 0.0
        )
        return cls(policy.goal, criteria, advice(deployment), seconds, first_wait)

    def run_seconds(self, settings: GateSettings, mode: Mode) -> float:
        """Return how long a run in `mode` should be, to serve as evidence."""
        least: float = getattr(settings, mode.label).min_duration + self.first_wait + _SPARE_SECONDS
        if mode == Mode.SHADOW:
            return least
        return max(least, self.seconds or settings.run_seconds or WORKING_SECONDS)

    def not_demanded(self, settings: GateSettings) -> list[str]:
        """Return a sentence for each thing that a promotion could demand, and that these gates do not."""
        evidence = settings.evidence
        if evidence is None:
            found = [
                "The runs may all have one goal, and the robot need not move.",
                "The task is not judged in tethered, and failing it in powered does not demote.",
                "Shadow accepts sensors that never change.",
                "Powered clearance holds for every goal, shown or not.",
                "To demand these, set `gates.evidence: true`, which is the default from `version: 2`.",
            ]
        else:
            goal = evidence.job_goal(self.goal) if self.goal else None
            is_bounded = goal is None or bool(goal.min and goal.max)
            takes_pose = self.goal is not None and self.goal.type == "pose"
            gaps = {
                "The goal's orientation is neither covered nor bounded, so powered takes any.": takes_pose,
                "The runs may all have one goal: goal_span is 0.": not evidence.goal_span,
                "No range of goals must be covered, since policy.goal lacks min or max.": not is_bounded,
                "Powered clearance holds for every goal: goal_margin is off.": evidence.goal_margin is None,
                "The robot need not move: min_motion is off.": evidence.min_motion is None,
                "The task is not judged in tethered: tethered_task is off.": not evidence.tethered_task,
                "Shadow accepts sensors that never change: live_sensors is off.": not evidence.live_sensors,
                "Failing the task does not demote: max_task_failures is off.": not evidence.max_task_failures,
            }
            found = [text for text, applies in gaps.items() if applies]
        if settings.task is None:
            found.append("No task is set, so a success means only that the run kept within its bounds.")
        if settings.success.powered is None:
            found.append("No success rate is demanded: see gates.success.")
        return found

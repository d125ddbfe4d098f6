"""The loops of all of a deployment's policies. The lease says which of them has the robot."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.camera.keeper import Inspection
from sim2real_ros.control.joint_order import JointOrder
from sim2real_ros.control.journal import Journal
from sim2real_ros.control.lease import LeaseWatch
from sim2real_ros.control.policy_loop import PolicyLoop, SendCommand
from sim2real_ros.deployment.policies import NamedPolicy
from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.wire.commands import Tag


class PolicyLoops:
    """Polls one `PolicyLoop` for each policy, so that the next is ready at the moment of a switch."""

    def __init__(
        self,
        policies: dict[str, NamedPolicy],
        state: RobotState,
        leases: LeaseWatch,
        journal: Journal,
        send: SendCommand,
        clock: Callable[[], float],
        stamp_clock: Callable[[], float],
        real_time: bool = False,
    ) -> None:
        """The arguments are a `PolicyLoop`'s. `state`, and what `send` gets, are in the main policy's order."""
        self._leases = leases
        self._orders = []
        self.by_name: dict[str, PolicyLoop] = {}
        for name, policy in policies.items():
            order = JointOrder(policies[MAIN].deployment, policy.deployment, state)
            own_send = send if name == MAIN else _in_main_order(send, order)
            self._orders.append(order)
            self.by_name[name] = PolicyLoop(
                policy.deployment,
                order.state,
                leases,
                journal.another(),
                own_send,
                clock,
                stamp_clock,
                name,
                real_time,
            )

    @property
    def leased(self) -> PolicyLoop:
        """Return the loop of the policy that the lease names."""
        return self.by_name.get(self._leases.lease.policy) or self.by_name[MAIN]

    @property
    def next_run(self) -> int:
        """Return the run that is ready to take over from the present one, or 0."""
        loop = self._upcoming
        return 0 if loop is None or self.switch_obstacles else loop.prepared

    @property
    def switch_obstacles(self) -> list[str]:
        """Return the faults of the arrays and cameras that the policy of the upcoming run needs."""
        loop = self._upcoming
        return [] if loop is None else [text for text in (loop.obstacle, loop.camera_fault) if text]

    @property
    def _upcoming(self) -> PolicyLoop | None:
        upcoming = self._leases.lease.upcoming
        return None if upcoming is None else self.by_name.get(upcoming.policy)

    def hear_goal(self, values: Sequence[float] | Array, now: float) -> bool:
        """Give the goal to each policy that takes one. Return whether it is usable."""
        usable = [loop.goals.hear(values, now) for loop in self.by_name.values() if loop.goals is not None]
        return all(usable)

    def hear_frame(self, topic: str, pixels: Pixels, stamp: float, now: float) -> None:
        """Give a whole frame to each policy that reads `topic`. `stamp` is the time of its exposure."""
        self.accept_frame(topic, self.inspect_frame(topic, pixels), stamp, now)

    def inspect_frame(self, topic: str, pixels: Pixels) -> dict[str, Inspection]:
        """Do the first half of `hear_frame`, which is all the work on the pixels. Any thread may call it."""
        keepers = {name: loop.cameras for name, loop in self.by_name.items() if loop.cameras is not None}
        return {name: keeper.inspect(topic, pixels) for name, keeper in keepers.items()}

    def accept_frame(self, topic: str, inspections: dict[str, Inspection], stamp: float, now: float) -> None:
        """Do the second half of `hear_frame`."""
        for name, loop in self.by_name.items():
            if loop.cameras is not None:
                loop.cameras.accept(topic, inspections[name], stamp, now)
                loop.frames.update()

    def refuse_frame(self, topic: str, reason: str, now: float) -> None:
        """Tell each policy that reads `topic` of a message that cannot be used. `reason` is a clause."""
        for loop in self.by_name.values():
            if loop.cameras is not None:
                loop.cameras.refuse(topic, reason, now)

    def refuse_goal(self, reason: str) -> None:
        """Void the goal of each policy that takes one, since the next could not be used."""
        for loop in self.by_name.values():
            if loop.goals is not None:
                loop.goals.refuse(reason)

    def poll(self, early: float) -> None:
        """Call each loop's `poll`."""
        for order, loop in zip(self._orders, self.by_name.values(), strict=True):
            order.refresh()
            loop.poll(early)

    def close(self) -> None:
        """Call each loop's `close`."""
        for loop in self.by_name.values():
            loop.close()

    def follow_lease(self, now: float) -> None:
        """Call each loop's `follow_lease`."""
        for loop in self.by_name.values():
            loop.follow_lease(now)


def _in_main_order(send: SendCommand, order: JointOrder) -> SendCommand:
    def send_reordered(stamp: float, tag: Tag, command: Array) -> None:
        send(stamp, tag, order.to_main(command))

    return send_reordered

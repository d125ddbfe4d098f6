"""The goal's topic, in the policy's process."""

from __future__ import annotations

from collections.abc import Callable

from sim2real_ros.control.policy_loops import PolicyLoops
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.text import one_line
from sim2real_ros.nodes.process.graph import full_node_name
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.policy.goal_frames import ForeignFrame
from sim2real_ros.wire.cdr import Malformed
from sim2real_ros.wire.plain import GOAL_TYPES, decode_framed_goal

_SURVEY_PERIOD = 0.5  # s between looks at the topic's publishers
_MAX_NAMED = 3  # publishers of another type
_REMEDIES = {  # by the type that is read, and the type that is published
    (GOAL_TYPES["velocity"], GOAL_TYPES["stamped_velocity"]): "Set topics.goal_stamped: true.",
    (GOAL_TYPES["stamped_velocity"], GOAL_TYPES["velocity"]): "Set topics.goal_stamped: false.",
}


class GoalPort:
    """Gives the policies each goal in the base frame, and names the goals that cannot reach them."""

    def __init__(self, host: Host, deployment: Deployment, loops: Callable[[], PolicyLoops]) -> None:
        """`loops` is first called once the process runs, so this can subscribe before they exist."""
        settings = deployment.settings
        assert settings.policy.goal is not None
        self.heard = 0  # messages
        self._host = host
        self._loops = loops
        self._frames = deployment.goal_frames()
        self._type = settings.policy.goal.type
        self._message = settings.topics.goal_message(self._type)
        subscription = host.subscribe_sensor(settings.topics.goal, GOAL_TYPES[self._message], self._on_goal)
        self._topic = subscription.topic_name
        host.every(_SURVEY_PERIOD, self._survey)

    def _on_goal(self, data: bytes) -> None:
        self.heard += 1
        now = self._host.now()
        frame, values = decode_framed_goal(self._message, data)
        try:
            goal = self._frames.in_base(self._type, frame, values)
        except ForeignFrame as refusal:
            self._loops().refuse_goal(str(refusal))
            raise Malformed(str(refusal)) from refusal
        if not self._loops().hear_goal(goal, now):
            raise Malformed("the goal has the wrong size, is not finite, or has no unit quaternion")

    def _survey(self) -> None:
        """Name the publishers of another type. DDS would drop their messages in silence."""
        wanted = GOAL_TYPES[self._message]
        warnings = set()
        for publisher in self._host.node.get_publishers_info_by_topic(self._topic):
            sent = publisher.topic_type
            if sent != wanted:
                remedy = _REMEDIES.get((wanted, sent), "Have it publish that type.")
                problem = f"{full_node_name(publisher)} publishes {self._topic} as {sent}"
                warnings.add(one_line(f"{problem}, and the policy hears only {wanted}. {remedy}"))
        for loop in self._loops().by_name.values():
            loop.unheard_publishers = sorted(warnings)[:_MAX_NAMED]

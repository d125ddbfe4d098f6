"""Which posture the gate manager asks of a legged robot at a start, and which starts its posture bars."""

from __future__ import annotations

from dataclasses import dataclass

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.gates.starts import StartRequest
from sim2real_ros.safety.authority import Mode, Posture

MOVING = ("standing_up", "settling", "lying_down")  # the supervisor's activities that end by themselves
SUPPORT_REQUEST = (
    "Support the robot, and confirm it with `sim2real stop --support-confirmed` or on the handset. "
    "Until then its policy keeps it up."
)


@dataclass(frozen=True)
class Stance:
    """How a robot rests. With neither field set it has no postures, or none that it can use here."""

    lies_down: bool = False  # on the floor, from which it stands up by itself
    on_gantry: bool = False  # it cannot stand without its policy, and there is a gantry to hang it on

    @classmethod
    def of(cls, deployment: Deployment) -> Stance:
        """Return a deployment's stance. A simulated robot has a gantry only if it starts hanging."""
        postures = deployment.settings.postures
        if postures is None:
            return cls()
        return cls(lies_down=not postures.gantry, on_gantry=deployment.has_gantry)

    @property
    def stands(self) -> bool:
        """Return whether the robot can hold its standing pose, alone or on its gantry."""
        return self.lies_down or self.on_gantry

    @property
    def caution(self) -> str:
        """Return what to add to a sentence that says that the robot stands."""
        return " It does not balance, so keep it on its gantry." if self.on_gantry else ""

    def first_posture(self, request: StartRequest, mode: Mode, ready: bool) -> Posture:
        """Return the posture with which a run begins. A robot that is `ready` for its policy needs none."""
        if request.posture != Posture.NONE:
            return request.posture
        must_rise = self.stands and mode != Mode.SHADOW and not ready
        return Posture.STANDING if must_rise else Posture.NONE

    def start_problems(self, request: StartRequest, mode: Mode, activity: str, ready: bool) -> list[str]:
        """Return why the robot's posture bars the start. `activity` is the supervisor's."""
        if activity in MOVING:
            return [f"The robot is still {activity.replace('_', ' ')}."]
        if mode == Mode.SHADOW and activity == "standing":
            return ["A shadow run would let go of the robot. First use `sim2real stop --lie-down`."]
        if request.posture == Posture.STANDING:
            return self._standing_problems(request, mode, activity)
        if self.on_gantry and request.posture == Posture.NONE and mode != Mode.SHADOW and not ready:
            return [
                "The robot must hold its standing pose first. Hang it on its gantry, use "
                "`sim2real start --stand --support-confirmed`, lower it onto its feet, and then start."
            ]
        return []

    def _standing_problems(self, request: StartRequest, mode: Mode, activity: str) -> list[str]:
        if not self.stands:
            return [
                "That needs `postures` in the deployment, and a simulated gantry `simulation.start: hanging`."
            ]
        if mode == Mode.SHADOW:
            return ["Nothing stands up in shadow."]
        if activity == "standing":
            return ["The robot already stands."]
        if self.on_gantry and mode == Mode.POWERED and not request.support_confirmed:
            return ["No one has confirmed that the robot hangs on its gantry."]
        return []

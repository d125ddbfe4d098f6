"""The one table of faults: each one's response, and the sentence that an operator reads."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, IntEnum


class Response(IntEnum):
    """What the supervisor does about a fault, from the mildest to the most severe."""

    NONE = 0
    WARN = 1  # the run goes on
    DERATE = 2  # the run goes on, with a lower effort limit
    REFUSE_TO_ARM = 3  # no run may begin
    CONTROLLED_STOP = 4  # ramp down to the safe state
    EMERGENCY_STOP = 5  # go to the safe state in this very step

    @property
    def label(self) -> str:
        """Return the name as events and messages spell it."""
        return self.name.lower().replace("_", " ")


# The responses under which a run goes on, as events name them.
MILD = (Response.WARN.label, Response.DERATE.label)


class Fault(Enum):
    """Every fault, with its response and its sentence. The fields of a `Finding` fill the sentence in.

    Logs store faults by their place here, with the names beside them.
    """

    ESTOP = Response.EMERGENCY_STOP, "The e-stop is pressed."
    ESTOP_SILENT = Response.EMERGENCY_STOP, "The e-stop has no heartbeat: none within {limit:g} s."
    STALE_LEASE = Response.CONTROLLED_STOP, "The gate manager has been silent for over {limit:g} s."
    STALLED = (
        Response.EMERGENCY_STOP,
        "The supervisor stalled for {value:.3f} s, past the driver's {limit:g} s deadman.",
    )
    COMPETING_PUBLISHER = (
        Response.EMERGENCY_STOP,
        "The motor topic has {value:.0f} other publisher(s). Stop them first.",
    )
    NO_DATA = Response.REFUSE_TO_ARM, "No {subject} data has arrived, and {note}."
    STALE_STATE = (
        Response.EMERGENCY_STOP,
        "The {subject} data is {value:.3f} s old, over its {limit:g} s limit.",
    )
    FROZEN_STATE = (
        Response.EMERGENCY_STOP,
        "The {subject} data has not changed for {value:.2f} s, though the robot moves.",
    )
    NON_FINITE_STATE = Response.EMERGENCY_STOP, "The {subject} is {value}: missing, or not a finite number."
    LATE_COMMAND = Response.WARN, "The policy's last request is {value:.3f} s old. Holding its target."
    STALE_COMMAND = Response.CONTROLLED_STOP, "The policy has sent no timely request for over {limit:g} s."
    NON_FINITE_COMMAND = (
        Response.EMERGENCY_STOP,
        "The policy asked {subject} for {value}, which is not a finite number.",
    )
    RUNAWAY = (
        Response.EMERGENCY_STOP,
        "The policy asked {subject} for {value:.3g}, far past its limit of {limit:.3g}.",
    )
    OBSERVATION_RANGE = (
        Response.CONTROLLED_STOP,
        "Observation {subject} has been outside its reference range for {limit:g} s.",
    )
    NO_GOAL = Response.WARN, "The goal is missing or has expired."
    POSITION = Response.EMERGENCY_STOP, "{subject} is at {value:.3f}, past its position limit of {limit:.3f}."
    OVERSPEED = (
        Response.EMERGENCY_STOP,
        "{subject} moves at {value:.2f} per second, past its trip level of {limit:.2f}.",
    )
    TRACKING = (
        Response.EMERGENCY_STOP,
        "{subject} has not followed its target for {limit:g} s, and is {value:.3f} from it.",
    )
    OSCILLATION = (
        Response.EMERGENCY_STOP,
        "{subject} oscillates at {value:.0f} Hz, at or over the limit of {limit:g} Hz.",
    )
    TILT = Response.EMERGENCY_STOP, "The base is tilted by {value:.2f} rad, over its {limit:.2f} rad limit."
    ZONE = Response.EMERGENCY_STOP, "{subject}."
    PEAK_CURRENT = (
        Response.EMERGENCY_STOP,
        "{subject} draws {value:.1f} A, past its peak limit of {limit:.1f} A.",
    )
    OVERLOAD_DERATING = (
        Response.DERATE,
        "{subject} has used {value:.0%} of its I²t budget. Its effort is reduced.",
    )
    OVERLOAD = (
        Response.CONTROLLED_STOP,
        "{subject} has used up its I²t budget. Reset is possible below {limit:.0%} of it.",
    )
    WARM = Response.WARN, "{subject} is at {value:.0f} °C. Its warning level is {limit:g} °C."
    HEATING = Response.WARN, "At this current, {subject} will reach its {limit:g} °C limit in {value:.0f} s."
    HEAT_DERATING = (
        Response.DERATE,
        "{subject} is at {value:.0f} °C, over {limit:g} °C. Its effort is reduced.",
    )
    OVERHEAT = Response.CONTROLLED_STOP, "{subject} is at {value:.0f} °C, over its {limit:g} °C limit.{note}"
    COOLING = Response.REFUSE_TO_ARM, "{subject} must cool first: {note}"
    UNDERVOLTAGE = Response.CONTROLLED_STOP, "The battery is at {value:.1f} V, under its {limit:g} V limit."
    OVERVOLTAGE = Response.EMERGENCY_STOP, "The battery is at {value:.1f} V, over its {limit:g} V limit."
    HOT_HOLD = Response.WARN, "{subject} cannot keep up its hold: {note}"
    NOT_READY = Response.REFUSE_TO_ARM, "{note}"
    NOT_STANDING = (
        Response.CONTROLLED_STOP,
        "The robot does not stand: {subject} is {value:.2f} from its pose, over the limit of {limit:g}.",
    )
    BAD_ESTIMATE = Response.CONTROLLED_STOP, "The velocity estimate cannot be trusted: {note}."
    COLLISION = Response.EMERGENCY_STOP, "Two links may collide, {subject}."
    STALE_CAMERA = Response.CONTROLLED_STOP, "The camera {subject} is stale: it gives no frame in time."
    FROZEN_CAMERA = Response.CONTROLLED_STOP, "The camera {subject} is frozen: it repeats one frame."
    BLACK_CAMERA = Response.CONTROLLED_STOP, "The camera {subject} is black: it sees nothing."
    COVERED_CAMERA = Response.CONTROLLED_STOP, "The camera {subject} is covered: something blocks its view."
    BAD_FRAME = (
        Response.CONTROLLED_STOP,
        "The camera {subject} sends frames of the wrong size, type or encoding, or broken ones.",
    )
    CAMERA_CLOCK = Response.CONTROLLED_STOP, "The camera {subject} does not stamp its frames on our clock."
    EMPTY_QUEUE = (
        Response.CONTROLLED_STOP,
        "The policy's queue of actions is empty: its next chunk did not come in time. "
        "Its chunks cover an inference of up to {limit:.3g} s.",
    )

    def __init__(self, response: Response, sentence: str) -> None:
        self.response = response
        self.sentence = sentence

    @property
    def label(self) -> str:
        """Return the name as events and logs spell it."""
        return self.name.lower()


# The bit that stands for each fault in a log.
FAULT_BITS = {fault: 1 << place for place, fault in enumerate(Fault)}


@dataclass(frozen=True)
class Finding:
    """A fault that is present now. As a string, it is the sentence that an operator reads."""

    fault: Fault
    subject: str = ""  # the joint, source or observation at fault
    value: float = 0.0  # what was measured, in the sentence's unit
    limit: float = 0.0  # what was allowed
    note: str = ""  # further text, for a sentence that has a place for it

    def __str__(self) -> str:
        return self.fault.sentence.format(**vars(self))

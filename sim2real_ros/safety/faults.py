"""The one table of faults: each one's response, and the sentence that an operator reads."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, IntEnum


class Response(IntEnum):
    NONE = 0
    WARN = 1
    DERATE = 2
    REFUSE_TO_ARM = 3
    CONTROLLED_STOP = 4
    EMERGENCY_STOP = 5

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


_WARN, _DERATE, _REFUSE, _STOP, _EMERGENCY = list(Response)[1:]
MILD = (_WARN.label, _DERATE.label)  # the responses, as events name them, under which a run goes on


class Fault(Enum):
    """Logs store faults by their place here, with the names beside them."""

    ESTOP = _EMERGENCY, "The e-stop is pressed."
    ESTOP_SILENT = _EMERGENCY, "The e-stop has no heartbeat: none within {limit:g} s."
    STALE_LEASE = _STOP, "The gate manager has been silent for over {limit:g} s."
    STALLED = _EMERGENCY, "The supervisor stalled for {value:.3f} s, past the driver's {limit:g} s deadman."
    COMPETING_PUBLISHER = _EMERGENCY, "The motor topic has {value:.0f} other publisher(s). Stop them first."
    NO_DATA = _REFUSE, "No {subject} data has arrived, and {note}."
    STALE_STATE = _EMERGENCY, "The {subject} data is {value:.3f} s old, over its {limit:g} s limit."
    FROZEN_STATE = _EMERGENCY, "The {subject} data has not changed for {value:.2f} s, though the robot moves."
    NON_FINITE_STATE = _EMERGENCY, "The {subject} is {value}: missing, or not a finite number."
    LATE_COMMAND = _WARN, "The policy's last request is {value:.3f} s old. Holding its target."
    STALE_COMMAND = _STOP, "The policy has sent no timely request for over {limit:g} s."
    NON_FINITE_COMMAND = _EMERGENCY, "The policy asked {subject} for {value}, which is not a finite number."
    RUNAWAY = _EMERGENCY, "The policy asked {subject} for {value:.3g}, far past its limit of {limit:.3g}."
    OBSERVATION_RANGE = _STOP, "Observation {subject} has been outside its reference range for {limit:g} s."
    NO_GOAL = _WARN, "The goal is missing or has expired."
    POSITION = _EMERGENCY, "{subject} is at {value:.3f}, past its position limit of {limit:.3f}."
    OVERSPEED = _EMERGENCY, "{subject} moves at {value:.2f} per second, past its trip level of {limit:.2f}."
    TRACKING = (
        _EMERGENCY,
        "{subject} has not followed its target for {limit:g} s, and is {value:.3f} from it.",
    )
    OSCILLATION = _EMERGENCY, "{subject} oscillates at {value:.0f} Hz, at or over the limit of {limit:g} Hz."
    TILT = _EMERGENCY, "The base is tilted by {value:.2f} rad, over its {limit:.2f} rad limit."
    ZONE = _EMERGENCY, "{subject}."
    PEAK_CURRENT = _EMERGENCY, "{subject} draws {value:.1f} A, past its peak limit of {limit:.1f} A."
    OVERLOAD_DERATING = _DERATE, "{subject} has used {value:.0%} of its I²t budget. Its effort is reduced."
    OVERLOAD = _STOP, "{subject} has used up its I²t budget. Reset is possible below {limit:.0%} of it."
    WARM = _WARN, "{subject} is at {value:.0f} °C. Its warning level is {limit:g} °C."
    HEATING = _WARN, "At this current, {subject} will reach its {limit:g} °C limit in {value:.0f} s."
    HEAT_DERATING = _DERATE, "{subject} is at {value:.0f} °C, over {limit:g} °C. Its effort is reduced."
    OVERHEAT = _STOP, "{subject} is at {value:.0f} °C, over its {limit:g} °C limit.{note}"
    COOLING = _REFUSE, "{subject} must cool first: {note}"
    UNDERVOLTAGE = _STOP, "The battery is at {value:.1f} V, under its {limit:g} V limit."
    OVERVOLTAGE = _EMERGENCY, "The battery is at {value:.1f} V, over its {limit:g} V limit."
    HOT_HOLD = _WARN, "{subject} cannot keep up its hold: {note}"

    def __init__(self, response: Response, sentence: str) -> None:
        self.response = response
        self.sentence = sentence

    @property
    def label(self) -> str:
        return self.name.lower()


FAULT_BITS = {fault: 1 << place for place, fault in enumerate(Fault)}


@dataclass(frozen=True)
class Finding:
    """A fault that is present now."""

    fault: Fault
    subject: str = ""
    value: float = 0.0
    limit: float = 0.0
    note: str = ""

    def __str__(self) -> str:
        return self.fault.sentence.format(**vars(self))

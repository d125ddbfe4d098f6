"""Join the faults of a log to the causes that were found once they had been mended."""

from __future__ import annotations

import dataclasses
import math

from sim2real_ros.lab.gap.causes import Attribution, Cause, judged
from sim2real_ros.lab.identify.data_faults.fault import WIRING, DataFault
from sim2real_ros.lab.identify.data_faults.inspection import Inspection

_HIDDEN_DELAY = (
    "The log's clocks were set by the motion itself, so this is only a delay behind the quickest joint."
)
_LIKE_A_RATIO = ("center_of_mass", "spring")
_RATIO_ERROR = 0.02  # of a ratio's distance from 1
_UNCONFIRMED = (
    "Only the model's dynamics show it, and with it mended, what is left still does not look like noise."
)


def with_data_faults(
    attribution: Attribution, inspection: Inspection, removed: float
) -> tuple[Attribution, tuple[DataFault, ...]]:
    """Return the attribution with the faults of wiring among its causes, and the faults that can be stood behind.

    `removed` is the share of the squared error that mending the log removed.
    """
    if not inspection.faults:
        return attribution, ()
    unconfirmed = [fault for fault in inspection.faults if not _is_confirmed(fault, attribution)]
    wiring = [fault for fault in inspection.faults if fault.kind in WIRING]
    left = 1 - removed if wiring else 1.0
    named = [_as_cause(fault, removed / len(wiring), fault in unconfirmed) for fault in wiring]
    for cause in (*attribution.causes, *attribution.candidates):
        cause = dataclasses.replace(cause, share=left * cause.share)
        named.append(
            dataclasses.replace(cause, doubts=(*cause.doubts, *_doubts_from_mending(cause, inspection)))
        )
    faults = tuple(fault for fault in inspection.faults if fault not in unconfirmed or fault not in wiring)
    return judged(named, left * attribution.noise, attribution.remainders), faults


def _doubts_from_mending(cause: Cause, inspection: Inspection) -> tuple[str, ...]:
    """Return a sentence if the cause may come from the way in which the log was mended."""
    if inspection.hides_delay and cause.mechanism == "delay":
        return (_HIDDEN_DELAY,)
    rescaled = any(fault.kind == "gear_ratio" and fault.joint == cause.joint for fault in inspection.faults)
    if rescaled and cause.mechanism in _LIKE_A_RATIO and cause.share < _RATIO_ERROR**2:
        return ("A small error in the gear ratio that was found would look the same.",)
    return ()


def _is_confirmed(fault: DataFault, attribution: Attribution) -> bool:
    """Return whether the signals alone show the fault, or else mending it leaves only noise at its joints."""
    if not fault.rests_on_model:
        return True
    remainders = attribution.remainders
    joints = [joint for joint in (fault.joint, fault.other_joint) if joint] or remainders
    return all(joint in remainders and remainders[joint].is_noise for joint in joints)


def _as_cause(fault: DataFault, share: float, unconfirmed: bool) -> Cause:
    return Cause(
        mechanism=fault.kind,
        joint=fault.joint,
        share=share,
        value=fault.value,
        described=0.0 if fault.kind == "swap" else 1.0,
        unit=fault.unit,
        evidence=math.nan,
        rivals=fault.rivals,
        remedy=fault.remedy,
        other_joint=fault.other_joint,
        doubts=(_UNCONFIRMED,) if unconfirmed else (),
    )

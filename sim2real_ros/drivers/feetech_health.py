"""What Feetech servos say of their own health, and the supervisor does not see."""

from __future__ import annotations

from sim2real_ros.drivers.feetech_calibration import TICK, Servo
from sim2real_ros.drivers.feetech_registers import Setup, State, describe_errors

ERROR_MEMORY = (
    1.0  # s for which a fault stays after its last reading, so that the gate manager cannot miss it
)
_FURTHEST_OUTSIDE = 0.1  # rad past its calibrated range at which a limp servo may be switched on; ours


class ServoHealth:
    """`problem` says why the servos must not run, and `warning` what may soon stop them. Each may be ''."""

    def __init__(self, servos: list[Servo]) -> None:
        self._servos = servos
        self._faults: dict[int, tuple[str, float]] = {}  # by servo: its last fault, and when it was read
        self.problem = ""
        self.warning = ""

    def judge(self, states: dict[int, State], setups: dict[int, Setup], now: float) -> None:
        """Set `problem` and `warning` from one reading of the bus. Both maps go by a servo's place."""
        strained = []
        for index, state in states.items():
            servo = self._servos[index]
            fault = _fault(servo, state)
            if fault:
                self._faults[index] = (fault, now)
            if state.load > setups[index].overload:
                strained.append(f"{servo} is driven above its overload level, {setups[index].overload:.0%}.")
        self._faults = {index: last for index, last in self._faults.items() if now - last[1] < ERROR_MEMORY}
        self.problem = " ".join(fault for fault, _ in self._faults.values())
        self.warning = " ".join(strained)


def _fault(servo: Servo, state: State) -> str:
    if state.errors:
        return f"{servo} reports {describe_errors(state.errors)}. Its own protection may have cut its torque."
    calibration = servo.calibration
    outside = max(calibration.range_min - state.position, state.position - calibration.range_max) * TICK
    if outside > _FURTHEST_OUTSIDE and not state.torque_on:
        return f"{servo} is outside its calibrated range, and would jump into it. Move it back by hand."
    return ""

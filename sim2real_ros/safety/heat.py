"""Slow overload: the I²t budget, and temperature from a sensor, a winding model or both."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.faults import Fault, Finding
from sim2real_ros.safety.limits import SafetyLimits, TemperatureLevels

PERIOD = 0.1  # s between judgements. Current is summed at every step, so no pulse is missed.
DERATE_LOAD = 0.7  # of the I²t budget
RESET_LOAD = 0.5
WARNING_HYSTERESIS = 3.0  # K


class HeatMonitor:
    """`load` is ∫(i² − rated²)dt over (peak² − rated²)·peak_time, floored at zero: 1 trips."""

    carried: ClassVar = {
        "load": "load",
        "winding": "winding",
        "effort_scale": "effort_scale",
        "warm": "_warm",
        "squares": "_squares",
        "elapsed": "_elapsed",
        "overheated": "_overheated",
    }

    def __init__(self, limits: SafetyLimits) -> None:
        self._limits = limits
        motors = limits.motors
        self._budget = (motors.peak_current**2 - motors.rated_current**2) * motors.peak_time
        self.load = np.zeros(len(limits.joints))
        self.winding = self.load + (motors.ambient if motors.has_thermal_model else np.nan)
        self.effort_scale = self.load + 1
        self.findings: list[Finding] = []
        self._warm = self.load > 0
        self._overheated = self.load > 0  # from the trip level until it has cooled to the reset level
        self._squares = self.load.copy()  # A²·s since the last judgement
        self._elapsed = 0.0
        self._scratch = self.load.copy()
        self._dt = np.zeros(())

    def update(self, state: RobotState, dt: float, armed: bool, at_once: bool) -> bool:
        """Account for `dt` more seconds. True when `findings` and `effort_scale` were judged anew."""
        squares, self._dt[()] = self._scratch, dt  # an array, which NumPy takes faster than a float
        np.multiply(state.current, state.current, squares)
        np.multiply(squares, self._dt, squares)
        np.add(self._squares, squares, self._squares)
        self._elapsed += dt
        if self._elapsed < PERIOD and not at_once:
            return False
        motors = self._limits.motors
        levels = self._limits.temperature
        # While current is unknown, so is the cooling: the estimates stand still.
        mean = self._squares / max(self._elapsed, 1e-9)
        load = np.maximum(self.load + (mean - motors.rated_current**2) * self._elapsed / self._budget, 0)
        self.load = np.where(np.isfinite(load), load, self.load)
        winding = motors.heated(self.winding, mean, self._elapsed)
        self.winding = np.where(np.isfinite(winding), winding, self.winding)
        self._squares = np.zeros_like(mean)
        self._elapsed = 0.0

        self.findings = list(self._overloads(armed))
        strain = (self.load - DERATE_LOAD) / (1 - DERATE_LOAD)
        if levels is not None:
            temperature = state.temperature
            if levels.model:
                if levels.sensor:  # a winding is never cooler than the case around it
                    self.winding = np.fmax(
                        self.winding, np.where(np.isfinite(temperature), temperature, np.nan)
                    )
                temperature = self.winding
                self.findings += self._forecasts(levels, mean)
            self.findings += self._temperatures(levels, temperature, armed)
            strain = np.fmax(strain, (temperature - levels.derate) / (levels.trip - levels.derate))
        self.effort_scale = 1 - (1 - self._limits.settings.derating_floor) * np.clip(strain, 0, 1)
        return True

    @property
    def lowering(self) -> NDArray[np.bool_] | None:
        """The joints whose hold must give way, if the deployment asks for that."""
        return self._overheated if self._limits.settings.safe_state.when_hot == "lower" else None

    def hold_alarms(self, state: RobotState) -> list[Finding]:
        """One finding for each joint that will not last if it goes on holding as it does now."""
        limits = self._limits
        if limits.settings.safe_state.kind != "hold":
            return []
        notes = dict(self._spent_budgets(state.current))
        if limits.temperature is not None:
            notes.update(self._hot_holds(limits.temperature, state))
        if limits.settings.safe_state.when_hot == "lower":
            advice = (
                "At its temperature limit it sinks slowly. Clear the space under the robot, or support it."
            )
        else:
            advice = "It holds on however hot it gets. Support the robot or take its load off."
        return [Finding(Fault.HOT_HOLD, joint, note=f"{note} {advice}") for joint, note in notes.items()]

    def _spent_budgets(self, current: Array) -> Iterator[tuple[str, str]]:
        rated = self._limits.motors.rated_current
        for i, joint in self._each((np.abs(current) > rated) & (self.load >= RESET_LOAD)):
            yield joint, f"it draws {abs(current[i]):.1f} A, over its rated {rated[i]:g} A."

    def _hot_holds(self, levels: TemperatureLevels, state: RobotState) -> Iterator[tuple[str, str]]:
        temperature = np.fmax(state.temperature, self.winding) if levels.sensor else self.winding
        if levels.model:
            for i, joint, remaining in self._times_to_trip(levels, state.current**2):
                yield joint, f"it will reach its {levels.trip[i]:g} °C limit in {remaining:.0f} s."
        # With no model there is no forecast, so the alarm begins at the warning level.
        level = levels.trip if levels.model else levels.warn
        for i, joint in self._each(temperature >= level):
            yield joint, f"it is at {temperature[i]:.0f} °C, and its limit is {levels.trip[i]:g} °C."

    def _each(self, chosen: NDArray[np.bool_]) -> list[tuple[int, str]]:
        return [(index, self._limits.joints[index]) for index in chosen.nonzero()[0].tolist()]

    def _overloads(self, armed: bool) -> Iterator[Finding]:
        for i, joint in self._each(self.load >= RESET_LOAD):
            if self.load[i] >= 1:
                yield Finding(Fault.OVERLOAD, joint, self.load[i], RESET_LOAD)
            elif not armed:
                note = f"it has used {self.load[i]:.0%} of its I²t budget, and needs under {RESET_LOAD:.0%}."
                yield Finding(Fault.COOLING, joint, note=note)
            elif self.load[i] > DERATE_LOAD:
                yield Finding(Fault.OVERLOAD_DERATING, joint, self.load[i])

    def _temperatures(self, levels: TemperatureLevels, temperature: Array, armed: bool) -> Iterator[Finding]:
        self._warm = temperature >= levels.warn - WARNING_HYSTERESIS * self._warm
        self._overheated = temperature >= np.where(self._overheated, levels.reset, levels.trip)
        for i, joint in self._each(self._warm | (temperature >= levels.reset)):
            value = temperature[i]
            reset = f"Reset is possible below {levels.reset[i]:g} °C."
            if value >= levels.trip[i]:
                yield Finding(Fault.OVERHEAT, joint, value, levels.trip[i], f" {reset}")
            elif not armed and value >= levels.reset[i]:
                yield Finding(Fault.COOLING, joint, note=f"it is at {value:.0f} °C. {reset}")
            elif value > levels.derate[i]:
                yield Finding(Fault.HEAT_DERATING, joint, value, levels.derate[i])
            elif self._warm[i]:
                yield Finding(Fault.WARM, joint, value, levels.warn[i])

    def _forecasts(self, levels: TemperatureLevels, current_squared: Array) -> Iterator[Finding]:
        for i, joint, remaining in self._times_to_trip(levels, current_squared):
            if remaining < levels.horizon:
                yield Finding(Fault.HEATING, joint, remaining, levels.trip[i])

    def _times_to_trip(
        self, levels: TemperatureLevels, current_squared: Array
    ) -> Iterator[tuple[int, str, float]]:
        """Each joint that this current would heat to its trip level, and in how many seconds."""
        motors = self._limits.motors
        settling = motors.settling_temperature(current_squared)
        for i, joint in self._each((settling > levels.trip) & (self.winding < levels.trip)):
            ratio = (settling[i] - self.winding[i]) / (settling[i] - levels.trip[i])
            yield i, joint, float(motors.thermal_time_constant[i] * np.log(ratio))

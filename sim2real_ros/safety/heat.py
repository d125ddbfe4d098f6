"""Slow overload: the I²t budget, and temperature from a sensor, a winding model or both."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.band import Band, all_finite, clip
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import RobotState
from sim2real_ros.safety.faults import Fault, Finding
from sim2real_ros.safety.limits import SafetyLimits, TemperatureLevels

PERIOD = 0.1  # s between evaluations. Current is summed at every step, so no pulse is missed.
DERATE_LOAD = 0.7  # of the I²t budget, over which the effort is reduced
RESET_LOAD = 0.5  # of the I²t budget, under which a run may begin
WARNING_HYSTERESIS = 3.0  # K
_SHORTEST_INTERVAL = 1e-9  # s, so that a step of no length divides nothing by zero


class HeatMonitor:
    """Tracks each motor's I²t budget and temperature, and reduces its effort as either nears its trip level.

    `load` is the share of the budget that is used. It never falls below zero, and 1 trips:

        load = ∫(i² − rated²) dt / ((peak² − rated²) · peak_time)

    `winding` is the modelled temperature in °C, or NaN with no model. `effort_scale` multiplies the effort limit.
    All three have shape (joints,).
    """

    saved_fields: ClassVar = {
        "load": "load",
        "winding": "winding",
        "effort_scale": "effort_scale",
        "warm": "_warm",
        "squares": "_i2t",
        "elapsed": "_elapsed",
        "overheated": "_overheated",
    }

    def __init__(self, limits: SafetyLimits) -> None:
        count = len(limits.joints)
        motors = limits.motors
        self._limits = limits
        self._rated_squared = motors.rated_current**2
        self._budget = (motors.peak_current**2 - self._rated_squared) * motors.peak_time  # A²·s
        self._has_thermal_model = motors.has_thermal_model

        self.load = np.zeros(count)
        self.winding = np.zeros(count) + (motors.ambient if motors.has_thermal_model else np.nan)
        self._full_scale = np.ones(count)
        self.effort_scale = self._full_scale.copy()
        self.findings: list[Finding] = []
        self._warm = np.zeros(count, dtype=bool)  # from the warning level until it has cooled a little
        self._overheated = np.zeros(count, dtype=bool)  # from the trip level until it is at the reset level
        self._cool = None if limits.temperature is None else _cool_band(limits.temperature)

        self._i2t = np.zeros(count)  # A²·s since the last evaluation
        self._elapsed = 0.0  # s since the last evaluation

    def update(self, state: RobotState, dt: float, armed: bool, at_once: bool) -> bool:
        """Account for `dt` more seconds. Return True if `findings` and `effort_scale` were evaluated anew.

        They are evaluated once in each `PERIOD`, or in this very call if `at_once`.
        """
        self._i2t += state.current * state.current * dt
        self._elapsed += dt
        if self._elapsed < PERIOD and not at_once:
            return False

        mean_square_current = self._i2t / max(self._elapsed, _SHORTEST_INTERVAL)
        self._advance_estimates(mean_square_current, self._elapsed)
        self._i2t = np.zeros(len(mean_square_current))
        self._elapsed = 0.0
        self._evaluate(state.temperature, mean_square_current, armed)
        return True

    @property
    def lowering(self) -> NDArray[np.bool_] | None:
        """Return the joints whose hold must give way, or None if the deployment does not ask for that."""
        if self._limits.settings.safe_state.when_hot == "lower":
            return self._overheated
        return None

    def hold_alarms(self, state: RobotState) -> list[Finding]:
        """Return one finding for each joint that will not last if it goes on holding as it does now."""
        limits = self._limits
        if limits.settings.safe_state.kind != "hold":
            return []
        notes = self._overcurrent_notes(state.current)
        if limits.temperature is not None:
            notes.update(self._temperature_notes(limits.temperature, state))
        if limits.settings.safe_state.when_hot == "lower":
            advice = (
                "At its temperature limit it sinks slowly. Clear the space under the robot, or support it."
            )
        else:
            advice = "It holds on however hot it gets. Support the robot or take its load off."
        return [Finding(Fault.HOT_HOLD, joint, note=f"{note} {advice}") for joint, note in notes.items()]

    def _advance_estimates(self, mean_square_current: Array, seconds: float) -> None:
        """Advance `load` and `winding`. While the current is unknown, so is the cooling, and both stand still."""
        excess = mean_square_current - self._rated_squared
        load = np.maximum(self.load + excess * seconds / self._budget, 0.0)
        self.load = _where_finite(load, self.load)
        if self._has_thermal_model:
            winding = self._limits.motors.heated(self.winding, mean_square_current, seconds)
            self.winding = _where_finite(winding, self.winding)

    def _evaluate(self, measured: Array, mean_square_current: Array, armed: bool) -> None:
        """Set `findings` and `effort_scale`. `measured` is what the temperature sensors read."""
        levels = self._limits.temperature
        temperature = measured
        forecasts: list[Finding] = []
        if levels is not None and levels.model:
            if levels.sensor:  # a winding is never cooler than the case around it
                self.winding = np.fmax(self.winding, _where_finite(measured, np.nan))
            temperature = self.winding
            forecasts += self._forecast_findings(levels, mean_square_current)

        if self._is_cool(temperature):
            self.findings = forecasts
            self._warm.fill(False)
            self._overheated.fill(False)
            self.effort_scale = self._full_scale.copy()
            return

        self.findings = [*self._overload_findings(armed), *forecasts]
        # The derating goes from 0 at the level where it begins to 1 at the trip level.
        derating = (self.load - DERATE_LOAD) / (1 - DERATE_LOAD)
        if levels is not None:
            self._update_hysteresis(levels, temperature)
            self.findings += self._temperature_findings(levels, temperature, armed)
            thermal_derating = (temperature - levels.derate) / (levels.trip - levels.derate)
            derating = np.fmax(derating, thermal_derating)
        full_reduction = 1 - self._limits.settings.derating_floor
        self.effort_scale = 1 - full_reduction * clip(derating, 0, 1)

    def _is_cool(self, temperature: Array) -> bool:
        """Return whether every load and temperature is under the lowest level at which anything happens."""
        if not all(load < RESET_LOAD for load in self.load.tolist()):
            return False
        return self._cool is None or self._cool.holds(temperature)

    def _update_hysteresis(self, levels: TemperatureLevels, temperature: Array) -> None:
        warm_level = np.where(self._warm, levels.warn - WARNING_HYSTERESIS, levels.warn)
        self._warm = temperature >= warm_level
        overheated_level = np.where(self._overheated, levels.reset, levels.trip)
        self._overheated = temperature >= overheated_level

    def _overload_findings(self, armed: bool) -> Iterator[Finding]:
        for i, joint in self._joints_where(self.load >= RESET_LOAD):
            load = self.load[i]
            if load >= 1:
                yield Finding(Fault.OVERLOAD, joint, load, RESET_LOAD)
            elif not armed:
                note = f"it has used {load:.0%} of its I²t budget, and needs under {RESET_LOAD:.0%}."
                yield Finding(Fault.COOLING, joint, note=note)
            elif load > DERATE_LOAD:
                yield Finding(Fault.OVERLOAD_DERATING, joint, load)

    def _temperature_findings(
        self, levels: TemperatureLevels, temperature: Array, armed: bool
    ) -> Iterator[Finding]:
        for i, joint in self._joints_where(self._warm | (temperature >= levels.reset)):
            celsius = temperature[i]
            reset_advice = f"Reset is possible below {levels.reset[i]:g} °C."
            if celsius >= levels.trip[i]:
                yield Finding(Fault.OVERHEAT, joint, celsius, levels.trip[i], f" {reset_advice}")
            elif not armed and celsius >= levels.reset[i]:
                yield Finding(Fault.COOLING, joint, note=f"it is at {celsius:.0f} °C. {reset_advice}")
            elif celsius > levels.derate[i]:
                yield Finding(Fault.HEAT_DERATING, joint, celsius, levels.derate[i])
            elif self._warm[i]:
                yield Finding(Fault.WARM, joint, celsius, levels.warn[i])

    def _forecast_findings(self, levels: TemperatureLevels, current_squared: Array) -> Iterator[Finding]:
        for i, joint, seconds in self._times_to_trip(levels, current_squared):
            if seconds < levels.horizon:
                yield Finding(Fault.HEATING, joint, seconds, levels.trip[i])

    def _overcurrent_notes(self, current: Array) -> dict[str, str]:
        """Return a note for each joint that is over its rated current, with much of its budget used."""
        rated = self._limits.motors.rated_current
        overloaded = (np.abs(current) > rated) & (self.load >= RESET_LOAD)
        return {
            joint: f"it draws {abs(current[i]):.1f} A, over its rated {rated[i]:g} A."
            for i, joint in self._joints_where(overloaded)
        }

    def _temperature_notes(self, levels: TemperatureLevels, state: RobotState) -> dict[str, str]:
        """Return a note for each joint that is hot, or that this current will overheat."""
        notes = {}
        if levels.model:
            alarm_level = levels.trip
            for i, joint, seconds in self._times_to_trip(levels, state.current**2):
                notes[joint] = f"it will reach its {levels.trip[i]:g} °C limit in {seconds:.0f} s."
        else:
            alarm_level = levels.warn  # with no model there is no forecast, so the alarm begins early

        temperature = np.fmax(state.temperature, self.winding) if levels.sensor else self.winding
        for i, joint in self._joints_where(temperature >= alarm_level):
            notes[joint] = f"it is at {temperature[i]:.0f} °C, and its limit is {levels.trip[i]:g} °C."
        return notes

    def _times_to_trip(
        self, levels: TemperatureLevels, current_squared: Array
    ) -> Iterator[tuple[int, str, float]]:
        """Yield the index and name of each joint that this current would heat to its trip level, and when.

        The winding nears its settling temperature with the time constant τ, so in seconds:

            time = τ · ln((settling − winding) / (settling − trip))
        """
        motors = self._limits.motors
        settling = motors.settling_temperature(current_squared)
        will_trip = (settling > levels.trip) & (self.winding < levels.trip)
        for i, joint in self._joints_where(will_trip):
            ratio = (settling[i] - self.winding[i]) / (settling[i] - levels.trip[i])
            yield i, joint, float(motors.thermal_time_constant[i] * np.log(ratio))

    def _joints_where(self, mask: NDArray[np.bool_]) -> list[tuple[int, str]]:
        """Return the index and name of each joint for which `mask` is true."""
        (indices,) = mask.nonzero()
        return [(index, self._limits.joints[index]) for index in indices.tolist()]


def _cool_band(levels: TemperatureLevels) -> Band:
    """Return the temperatures that are under every level."""
    lowest = np.minimum(levels.warn - WARNING_HYSTERESIS, levels.reset)  # since warn ≤ derate < trip
    return Band(np.full(len(lowest), -np.inf), np.nextafter(lowest, -np.inf))


def _where_finite(values: Array, otherwise: Array | float) -> Array:
    """Return `values`, with `otherwise` in place of each that is not finite."""
    return values if all_finite(values) else np.where(np.isfinite(values), values, otherwise)

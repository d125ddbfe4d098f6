# The mutants that no test kills, and why. `make mutants` fails on any other.
- why: A first value, which is set again before anything reads it.
  mutants:
    - "drivers/bridge.py Bridge.__init__: -math.inf → math.inf #2"
    - "drivers/bridge.py Bridge.__init__: np.empty(0) → 0 as 1"
    - "drivers/bridge.py Bridge.__init__: self._target_moved_at = -math.inf → pass"
    - "gates/runs.py RunControl.__init__: self._phase_began = 0.0 → 0.0 as 1.0"
    - "gates/runs.py RunControl.__init__: self._phase_began = 0.0 → pass"
    - "gates/standing.py Standing: latest: float = 0.0 → 0.0 as 1.0"
    - "safety/arming.py Arming.__init__: self.since = 0.0 → 0.0 as 1.0"
    - "safety/deadman.py Deadman.release: -math.inf → math.inf"
    - "safety/deadman.py Deadman.release: self._fed_at = -math.inf → pass"
    - "safety/motion_checks.py FreezeWatch.__init__: [0.0] → 0.0 as 1.0"
    - "safety/motion_checks.py FreezeWatch.__init__: self._target_near_at = 0.0 → 0.0 as 1.0"
    - "safety/motion_checks.py FreezeWatch.__init__: self._target_near_at = 0.0 → pass"
    - "safety/safe_state.py SafeState.__init__: self.begin(0.0, self._anchor, self._load) → 0.0 as 1.0"
    - "safety/shaping.py Shaper.__init__: self._blocked = False → False as True"
    - "safety/shaping.py Shaper.__init__: self._origin = self.applied.copy() → pass"
    - "safety/shaping.py Shaper.__init__: self._target_moved_at = 0.0 → 0.0 as 1.0"
    - "safety/shaping.py Shaper.__init__: self._target_moved_at = 0.0 → pass"
    - "safety/supervisor.py Supervisor.__init__: -math.inf → math.inf"
    - "safety/supervisor.py Supervisor.__init__: self._blend_start = -math.inf → pass"
    - "safety/supervisor.py Supervisor.__init__: self._has_followed = False → False as True"
    - "safety/supervisor.py Supervisor.__init__: self._has_followed = False → pass"
    - "safety/supervisor.py Supervisor.__init__: MotionChecks(limits, 0.0) → 0.0 as 1.0"
    - "safety/supervisor.py Supervisor.__init__: self._motion_checks = MotionChecks(limits, 0.0) → pass"
- why: It moves an allowance for rounding, or a bound that no real value comes near, by too little to matter.
  mutants:
    - "control/supervisor_loop.py SupervisorLoop.hear_request: state_age + tag.age <= limits.max_observation_age + _ROUNDING → state_age + tag.age < limits.max_observation_age + _ROUNDING"
    - "control/supervisor_loop.py SupervisorLoop.hear_request: state_age > limits.max_latency + _ROUNDING → state_age >= limits.max_latency + _ROUNDING"
    - "gates/margin.py -: _LONGEST_DELAY = 1000000000.0 → 1000000000.0 as 2000000000.0"
    - "gates/margin.py -: _ROUNDING = 1e-09 → 1e-09 as 2e-09"
    - "gates/margin.py _delay: 0 <= stored < _LONGEST_DELAY → 0 <= stored <= _LONGEST_DELAY"
    - "gates/margin.py judge_margin: needed <= survived + _ROUNDING → needed < survived + _ROUNDING"
    - "gates/figure.py Figure.shown: round(100 * number, 6) → 6 as 7"
    - "safety/heat.py -: _SHORTEST_INTERVAL = 1e-09 → 1e-09 as 2e-09"
    - "safety/saturation.py -: 1 - 1e-09 → 1e-09 as 2e-09"
- why: It differs only when a computed time is exactly equal to its bound, and then delays a warning or a batch by one step.
  mutants:
    - "safety/heat.py HeatMonitor._forecast_findings: seconds < levels.horizon → seconds <= levels.horizon"
    - "safety/motion_checks.py MotionChecks.check: now - batch_began >= OSCILLATION_BATCH → now - batch_began > OSCILLATION_BATCH"
- why: Both lists are made from the same joints.
  mutants:
    - "safety/motion_checks.py MotionChecks._check_oscillation: strict=True → True as False"
- why: Each has three axes.
  mutants:
    - "safety/zones.py Zone._is_clear: strict=True → True as False"
- why: A step of zero has no reach in `saturate`, and gives the screen a slew that is not finite, which it refuses.
  mutants:
    - "safety/saturation.py saturate: dt > 0 → dt >= 0"
    - "safety/screen.py Screen.passes: dt > 0 → dt >= 0"
- why: A joint whose state is unknown has no gains and no velocity here, so its position has no effect.
  mutants:
    - "safety/saturation.py saturate: np.where(state_known, position, 0.0) → 0.0 as 1.0"
- why: It only takes the slower path, which gives the same result.
  mutants:
    - "gates/starts.py Starts.admit: bool(keys) and is_signed(keys, request.operator, message, request.signature) → is_signed(keys, request.operator, message, request.signature)"
    - "gates/signed_starts.py SignedStarts._is_signed: proof not in self._verified and is_signed(self._keys, l…perator, message, lease.signature) → is_signed(self._keys, lease.operator, message, lease.signature)"
    - "safety/heat.py HeatMonitor._is_cool: self._cool is None or self._cool.holds(temperature) → self._cool is None"
    - "safety/heat.py _cool_band: -np.inf → np.inf"
    - "safety/heat.py _where_finite: values if all_finite(values) else np.where(np.isfinite(values), values, otherwise) → np.where(np.isfinite(values), values, otherwise)"
    - "safety/limits.py SafetyLimits.plausible_motion: self.lower - self.position_tolerance → self.lower + self.position_tolerance"
    - "safety/limits.py SafetyLimits.plausible_motion: -unbounded → unbounded"
    - "safety/limits.py SafetyLimits.plausible_motion: self.upper + self.position_tolerance → self.upper - self.position_tolerance"
    - "safety/supervisor.py Supervisor._follow_policy: bool(self.findings) and self._any_present(Fault.LATE_COMMAND) → self._any_present(Fault.LATE_COMMAND)"
    - "safety/supervisor.py Supervisor._run_interlocks: driving is not None and self.limits.settings.overspeed_patience → driving is not None"
- why: A value that is equal to its bound is inside the band, and is never explained.
  mutants:
    - "safety/state_checks.py StateChecks._bounds_finding: value > self._band.high[entry] → value >= self._band.high[entry]"
- why: Only the sign counts.
  mutants:
    - "safety/motion_checks.py MotionChecks._record_reversals: math.copysign(1.0, velocity) → 1.0 as 2.0"
- why: At equality the difference is zero too.
  mutants:
    - "safety/supervisor.py Supervisor._run_interlocks: now > self._stepped_at → now >= self._stepped_at"
- why: It changes only the look of a file, or the length of a random id.
  mutants:
    - "gates/checks.py write_check: indent=1 → 1 as 2"
    - "gates/runs.py RunControl.__init__: secrets.token_hex(8) → 8 as 9"
- why: It also checks the other entries, which the rules wrote and which break none of them.
  mutants:
    - "gates/resuming.py replay: in_use and terms['keys'] and (entry['kind'] == 'approval') → in_use and terms['keys']"
- why: The file closes, and drops its lock, when the failed object is collected.
  mutants:
    - "gates/ledger.py Ledger.__init__: self.close() → pass"
- why: Any length that takes in the last entry's hash will do.
  mutants:
    - "gates/ledger.py -: END_BYTES = 100 → 100 as 101"
- why: The time of a check that failed is shown nowhere, and no approval can rest on it.
  mutants:
    - "gates/margin.py margin_checks: time=0 → 0 as 1"
- why: The gate manager always passes the deployment's own value.
  mutants:
    - "gates/runs.py RunControl.__init__: self, keeper: Keeper, peers: Peers, journal: Journal, r…e=None, stance: Stance | None=None → 0.0 as 1.0"
- why: An empty passphrase is refused with the same message as none.
  mutants:
    - "gates/signing.py _passphrase: os.environ.get(PASSPHRASE_VARIABLE, '').encode() or None → os.environ.get(PASSPHRASE_VARIABLE, '').encode()"
- why: No detail prints the same as an empty one.
  mutants:
    - "gates/verdict.py _log_figures: log.damage or '' → log.damage"
- why: It differs only when an averaged speed is exactly equal to its bound.
  mutants:
    - "safety/loads.py LoadEstimate.still: self._speed < self._still_speed → self._speed <= self._still_speed"
- why: At zero, the joint has not given way or the weight has nowhere to go.
  mutants:
    - "safety/loads.py LoadEstimate._update_weight: mean_step * extra_effort < 0 → mean_step * extra_effort <= 0"
- why: Only the sign counts, and with no gap the weight has nowhere to go.
  mutants:
    - "safety/loads.py LoadEstimate._update_weight: mean_step * extra_effort → mean_step / extra_effort"
    - "safety/loads.py LoadEstimate._update_weight: self._advance * extra_effort → self._advance / extra_effort"
- why: It shapes only the safe state before the first run, which is never sent and leaves no load to the run.
  mutants:
    - "safety/safe_state.py SafeState.__init__: -math.inf → math.inf #2"
    - "safety/safe_state.py SafeState.__init__: self._moved_by_others = False → False as True"
    - "safety/safe_state.py SafeState.__init__: self._rested = False → False as True"
    - "safety/shaping.py Shaper.__init__: self._in_shadow = False → False as True"
- why: A deployment's overreach is 0 or 5.
  mutants:
    - "safety/shaping.py Shaper._blended: envelope.overreach > 0 → 0 as 1"
- why: While off, missing data already refuses to arm, and that is all that a response can do.
  mutants:
    - "safety/supervisor.py Supervisor._worst_response: activity != OFF and self._any_present(Fault.NO_DATA) → self._any_present(Fault.NO_DATA)"
- why: No other fault has the subject `joints`, unless a joint has that name. Then it only puts more in doubt.
  mutants:
    - "safety/supervisor.py Supervisor._trusted_readings: finding.fault in _LOST_SOURCE and finding.subject == SOURCES[JOINTS] → finding.subject == SOURCES[JOINTS]"
- why: Any blend from 1 up is the whole request.
  mutants:
    - "safety/supervisor.py Supervisor._follow_policy: 1.0 → 2.0"
- why: A margin is the same at both ends, so the two comparisons agree.
  mutants:
    - "deployment/safety_limits.py _check_interlocks: past_lower | past_upper → past_lower & past_upper"
- why: Any negative number stands for no camera's fault.
  mutants:
    - "safety/camera_faults.py -: -1 → 1 as 2"
- why: Any negative number stands for no run.
  mutants:
    - "drivers/run_latch.py -: -1 → 1 as 2"
- why: A joint has braked no sooner than 0.2 s after the stop, and by then either start of the 0.1 s has passed.
  mutants:
    - "safety/safe_state.py SafeState.stop_here: self._strayed_at[:] = now → pass"
- why: They differ only for a value that is exactly on a tolerance.
  mutants:
    - "safety/safe_state.py SafeState._resists: from_midpoint <= np.abs(half_offset) + self._in_place → from_midpoint < np.abs(half_offset) + self._in_place"
    - "safety/saturation.py _ease: np.abs(drive_change) > rounding_error → np.abs(drive_change) >= rounding_error"
    - "safety/saturation.py _ease: np.abs(pd_effort(command, position, velocity)) > limit * JUST_INSIDE → np.abs(pd_effort(command, position, velocity)) >= limit * JUST_INSIDE"
- why: These guard against rounding in the last digits, which no worked example here has. The property tests draw such numbers.
  mutants:
    - "safety/saturation.py _ease: ROUNDING * (envelope.effort + np.abs(target_drive)) → ROUNDING / (envelope.effort + np.abs(target_drive))"
    - "safety/saturation.py _ease: eased[EFFORT] - feedforward + kd * (eased[VELOCITY] - velocity_target) → eased[EFFORT] - feedforward - kd * (eased[VELOCITY] - velocity_target)"
    - "safety/saturation.py _ease: eased[EFFORT] - feedforward → eased[EFFORT] + feedforward"
    - "safety/saturation.py _ease: eased[VELOCITY] - velocity_target → eased[VELOCITY] + velocity_target"
    - "safety/saturation.py _ease: envelope.effort + np.abs(target_drive) → envelope.effort - np.abs(target_drive)"
    - "safety/saturation.py _ease: matters & within_limit → matters | within_limit"
    - "safety/saturation.py _ease: np.abs(target_drive) → target_drive"
- why: The brake has already taken away any drive toward that end.
  mutants:
    - "safety/saturation.py _ease: np.minimum(load, 0.0) → 0.0 as 1.0"
- why: It only saves time where no joint is chosen.
  mutants:
    - "safety/saturation.py saturate: load is not None and easing.any() → load is not None"
- why: A joint whose envelope allows no kp has no spring, and is sent the slow way before its sag counts.
  mutants:
    - "safety/screen.py Screen.__init__: envelope.kp > 0 → envelope.kp >= 0"
- why: Only the type checker reads it.
  mutants:
    - "gates/entries.py _Sealed: total=False → False as True"
- why: A log with a reach task always has its chain.
  mutants:
    - "gates/task.py distance_from_goal: log.header['task_chain'] or {} → log.header['task_chain']"

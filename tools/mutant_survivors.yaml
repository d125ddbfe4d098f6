# The mutants that no test kills, and why. `make mutants` fails on any other.
- why: A first value, which is set again before anything reads it.
  mutants:
    - "safety/arming.py Arming.__init__: self.since = 0.0 → 0.0 as 1.0"
    - "safety/deadman.py Deadman.release: -math.inf → math.inf"
    - "safety/deadman.py Deadman.release: self._time = -math.inf → pass"
    - "safety/motion_checks.py FreezeWatch.__init__: [0.0] → 0.0 as 1.0"
    - "safety/motion_checks.py FreezeWatch.__init__: self._slack_at = 0.0 → 0.0 as 1.0"
    - "safety/motion_checks.py FreezeWatch.__init__: self._slack_at = 0.0 → pass"
    - "safety/shaping.py Shaper.__init__: self._moved_at = 0.0 → 0.0 as 1.0"
    - "safety/shaping.py Shaper.__init__: self._moved_at = 0.0 → pass"
    - "safety/shaping.py Shaper.__init__: self._origin = self.applied.copy() → pass"
    - "safety/supervisor.py Supervisor.__init__: MotionChecks(limits, 0.0) → 0.0 as 1.0"
    - "safety/supervisor.py Supervisor.__init__: self._motion = MotionChecks(limits, 0.0) → pass"
    - "gates/runs.py RunControl.__init__: ('', 0.0) → 0.0 as 1.0"
    - "gates/runs.py RunControl.__init__: self._halt = ('', 0.0) → pass"
    - "gates/runs.py RunControl.__init__: self._problem = self._trip = '' → pass"
    - "gates/runs.py RunControl.__init__: self._request = StartRequest() → pass"
    - "gates/runs.py RunControl.__init__: self._since = 0.0 → 0.0 as 1.0"
    - "gates/runs.py RunControl.__init__: self._since = 0.0 → pass"
    - "gates/runs.py RunControl.__init__: self._supervisor = '' → pass"
    - "gates/standing.py Standing: latest: float = 0.0 → 0.0 as 1.0"
    - "safety/safe_state.py SafeState.__init__: self.begin(0.0, self._anchor, self._load) → 0.0 as 1.0"
    - "safety/shaping.py Shaper.__init__: self._blocked = False → pass"
    - "safety/shaping.py Shaper.__init__: self._blocked = False → False as True"
    - "drivers/bridge.py Bridge.__init__: self._target_moved_at = -math.inf → pass"
    - "drivers/bridge.py Bridge.__init__: -math.inf → math.inf #2"
    - "drivers/bridge.py Bridge.__init__: np.empty(0) → 0 as 1"
- why: Run 0 never arms, whatever its mode.
  mutants:
    - "safety/arming.py -: (0, 0) → 0 as 1 #2"
- why: The prepared run changes only while off, and arming uses it up, so the other two conditions imply this one.
  mutants:
    - "safety/arming.py Arming.would_arm: self.activity == OFF and signals.phase == _RUN and (sig…, signals.mode) == self._prepared) → signals.phase == _RUN and signals.run > self.run and ((…, signals.mode) == self._prepared)"
- why: The load starts at zero, so both comparisons are false.
  mutants:
    - "safety/heat.py HeatMonitor.__init__: self.load > 0 → 0 as 1"
    - "safety/heat.py HeatMonitor.__init__: self.load > 0 → 0 as 1 #2"
- why: Only the first three places are used.
  mutants:
    - "safety/motion_checks.py FreezeWatch.__init__: [0.0] * 3 → 3 as 4"
    - "safety/motion_checks.py FreezeWatch.__init__: [b''] * 3 → 3 as 4"
- why: It moves an allowance for rounding, or a bound that no real value comes near, by too little to matter.
  mutants:
    - "gates/verdict.py Figure.shown: round(100 * number, 6) → 6 as 7"
    - "safety/heat.py HeatMonitor.update: max(self._elapsed, 1e-09) → 1e-09 as 2e-09"
    - "safety/saturation.py -: 1 - 1e-09 → 1e-09 as 2e-09"
    - "safety/saturation.py saturate: np.abs(pd_effort(command, position, velocity)) <= envelope.effort → np.abs(pd_effort(command, position, velocity)) < envelope.effort"
    - "safety/screen.py -: 1 - 1e-09 → 1e-09 as 2e-09"
    - "gates/margin.py _number: 0 <= value < 1000000000.0 → 0 <= value <= 1000000000.0"
    - "gates/margin.py _number: 0 <= value < 1000000000.0 → 1000000000.0 as 2000000000.0"
    - "gates/margin.py judge_margin: latency * 10000.0 - 1e-09 → 1e-09 as 2e-09"
    - "gates/margin.py judge_margin: needed <= survived + 1e-09 → needed < survived + 1e-09"
    - "gates/margin.py judge_margin: survived + 1e-09 → 1e-09 as 2e-09"
    - "safety/safe_state.py SafeState.command: 1 - 1e-09 → 1e-09 as 2e-09"
    - "control/supervisor_loop.py SupervisorLoop.hear_request: supervisor.state.stamp[JOINTS] - stamp > self._max_latency + 1e-09 → supervisor.state.stamp[JOINTS] - stamp >= self._max_latency + 1e-09"
- why: It differs only when a computed time is exactly equal to its bound, and then delays a warning or a batch by one step.
  mutants:
    - "safety/heat.py HeatMonitor._forecasts: remaining < levels.horizon → remaining <= levels.horizon"
    - "safety/motion_checks.py MotionChecks.check: now - self._pending[0][0] >= 0.05 → now - self._pending[0][0] > 0.05"
- why: Only the direction's sign is used.
  mutants:
    - "safety/motion_checks.py MotionChecks._oscillation: math.copysign(1, velocity[i]) → 1 as 2"
- why: Both lists are made from the same joints.
  mutants:
    - "safety/motion_checks.py MotionChecks._oscillation: strict=True → True as False"
- why: A step of zero has no reach in `saturate`, and gives the screen a slew that is not finite, which it refuses.
  mutants:
    - "safety/saturation.py saturate: dt > 0 → dt >= 0"
    - "safety/screen.py Screen.passes: dt > 0 → dt >= 0"
- why: A joint whose state is unknown has no gains and no velocity here, so its position has no effect.
  mutants:
    - "safety/saturation.py saturate: np.where(known, position, 0.0) → 0.0 as 1.0"
- why: It only takes the slower path, which gives the same result.
  mutants:
    - "safety/supervisor.py Supervisor._inspect: driving is not None and self.limits.settings.overspeed_patience → driving is not None"
    - "safety/state_checks.py StateChecks.check: not findings or not any((found.fault in _UNKNOWN for found in findings)) → not any((found.fault in _UNKNOWN for found in findings))"
    - "gates/runs.py RunControl.start: bool(keys) and is_signed(keys, request.operator, message, request.signature) → is_signed(keys, request.operator, message, request.signature)"
    - "gates/signed_starts.py SignedStarts.trusts: proof != self._verified and is_signed(self._keys, lease…perator, message, lease.signature) → is_signed(self._keys, lease.operator, message, lease.signature)"
- why: A value that is equal to its bound is inside the band, and is never explained.
  mutants:
    - "safety/state_checks.py StateChecks._explain: value > self._band.high[index] → value >= self._band.high[index]"
- why: At equality the difference is zero too.
  mutants:
    - "safety/supervisor.py Supervisor._inspect: now > self._time → now >= self._time"
- why: It changes only the look of a file, or the length of a random id.
  mutants:
    - "gates/checks.py write_check: indent=1 → 1 as 2"
    - "gates/runs.py RunControl.__init__: secrets.token_hex(8) → 8 as 9"
- why: With no deployment in the ledger, a new one is recorded anyway.
  mutants:
    - "gates/keeper.py Keeper.__init__: forged = False → False as True"
- why: It also checks the other entries, which the rules wrote and which break none of them.
  mutants:
    - "gates/keeper.py Keeper.__init__: rules.keys and entry['kind'] == 'approval' → rules.keys"
- why: The file closes, and drops its lock, when the failed object is collected.
  mutants:
    - "gates/ledger.py Ledger.__init__: self.close() → pass"
- why: Any length that takes in the last entry's hash will do.
  mutants:
    - "gates/ledger.py -: END_BYTES = 100 → 100 as 101"
- why: It reads the file's last byte, and there is none after it.
  mutants:
    - "gates/ledger.py Ledger._take_over: os.pread(self._file.fileno(), 1, self._size - 1) → 1 as 2"
- why: The time of a check that failed is shown nowhere, and no approval can rest on it.
  mutants:
    - "gates/margin.py margin_checks: time=0 → 0 as 1"
- why: The gate manager always passes the deployment's own value.
  mutants:
    - "gates/runs.py RunControl.__init__: self, keeper: Keeper, peers: Peers, journal: Journal, r…Future[Any]], halt_time: float=0.0 → 0.0 as 1.0"
- why: An empty passphrase is refused with the same message as none.
  mutants:
    - "gates/signing.py _passphrase: os.environ.get(PASSPHRASE_VARIABLE, '').encode() or None → os.environ.get(PASSPHRASE_VARIABLE, '').encode()"
- why: The figure is NaN either way. The guard only spares a warning from NumPy.
  mutants:
    - "gates/verdict.py _timing: abs(period / times.policy_period.mean() - 1) if len(times.policy_period) else math.nan → abs(period / times.policy_period.mean() - 1)"
- why: Further zero counts, or further NaNs, do not change the result.
  mutants:
    - "gates/verdict.py _timing: minlength=1 → 1 as 2"
    - "gates/verdict.py task_figures: (1, 3) → 1 as 2"
    - "gates/verdict.py task_figures: (1, 3) → 3 as 4"
- why: No detail prints the same as an empty one.
  mutants:
    - "gates/verdict.py judge: log.damage or '' → log.damage"
- why: No rows have no goal.
  mutants:
    - "gates/verdict.py task_figures: len(cycles) and cycles.column('has_goal').any() → cycles.column('has_goal').any()"
- why: The estimate that begins here observes nothing, and the anchor comes from the readings themselves.
  mutants:
    - "safety/deadman.py Deadman.take_over: readings[0] → 0 as 1"
- why: It differs only when an averaged speed is exactly equal to its bound.
  mutants:
    - "safety/loads.py LoadEstimate.still: self._speed < self._still_speed → self._speed <= self._still_speed"
- why: At zero, the joint has not given way or the weight has nowhere to go.
  mutants:
    - "safety/loads.py LoadEstimate._follow_weight: mean_step * gap < 0 → mean_step * gap <= 0"
- why: Only the sign counts, and with no gap the weight has nowhere to go.
  mutants:
    - "safety/loads.py LoadEstimate._follow_weight: mean_step * gap → mean_step / gap"
    - "safety/loads.py LoadEstimate._follow_weight: self._advance * gap → self._advance / gap"
- why: It shapes only the safe state before the first run, which is never sent and leaves no load to the run.
  mutants:
    - "safety/safe_state.py SafeState.__init__: self._loose = False → False as True"
    - "safety/safe_state.py SafeState.__init__: self._rested = False → False as True"
    - "safety/safe_state.py SafeState.__init__: -math.inf → math.inf #2"
    - "safety/shaping.py Shaper.__init__: self._in_shadow = False → False as True"
- why: Any number inside the range will do, and the clip puts it there.
  mutants:
    - "safety/screen.py Screen.__init__: np.clip(0.0, lower, upper) → 0.0 as 1.0"
- why: A deployment's overreach is 0 or 5.
  mutants:
    - "safety/shaping.py Shaper._blended: envelope.overreach > 0 → 0 as 1"
- why: While off, missing data already refuses to arm, and that is all that a response can do.
  mutants:
    - "safety/supervisor.py Supervisor._response: activity != OFF and self._found(Fault.NO_DATA) → self._found(Fault.NO_DATA)"
- why: No other fault has the subject `joints`, unless a joint has that name. Then it only puts more in doubt.
  mutants:
    - "safety/supervisor.py Supervisor._trusted_readings: finding.fault in _LOST_SOURCE and finding.subject == SOURCES[JOINTS] → finding.subject == SOURCES[JOINTS]"
- why: Any blend from 1 up is the whole request.
  mutants:
    - "safety/supervisor.py Supervisor._drive: 1.0 → 2.0"
- why: A margin is the same at both ends, so the two comparisons agree.
  mutants:
    - "deployment/safety_limits.py _check_plausible: (limits.powered.lower < limits.lower - limits.runaway) …r > limits.upper + limits.runaway) → (limits.powered.lower < limits.lower - limits.runaway) …r > limits.upper + limits.runaway)"
- why: Any negative number stands for no run.
  mutants:
    - "drivers/run_latch.py RunLatch.__init__: -1 → 1 as 2"
    - "drivers/run_latch.py RunLatch.__init__: -1 → 1 as 2 #2"
- why: The readings of a joint that cannot be trusted are NaN in every row.
  mutants:
    - "safety/deadman.py Deadman._observe: readings[0] → 0 as 1"
    - "safety/deadman.py Deadman._trip: readings[0] → 0 as 1"
- why: A joint has braked no sooner than 0.2 s after the stop, and by then either start of the 0.1 s has passed.
  mutants:
    - "safety/safe_state.py SafeState.take: self._strayed_at[:] = now → pass"
- why: They differ only for a value that is exactly on a tolerance.
  mutants:
    - "safety/safe_state.py SafeState._resists: np.abs(position - self._anchor - offset / 2) <= np.abs(offset) / 2 + self._in_place → np.abs(position - self._anchor - offset / 2) < np.abs(offset) / 2 + self._in_place"
    - "safety/saturation.py _eased: np.abs(eased[EFFORT] - feedforward + kd * (eased[VELOCITY] - target)) > noise → np.abs(eased[EFFORT] - feedforward + kd * (eased[VELOCITY] - target)) >= noise"
    - "safety/saturation.py _eased: np.abs(pd_effort(command, position, velocity)) > limit * _JUST_INSIDE → np.abs(pd_effort(command, position, velocity)) >= limit * _JUST_INSIDE"
    - "safety/saturation.py _eased: np.abs(pd_effort(eased, position, velocity)) <= envelope.effort → np.abs(pd_effort(eased, position, velocity)) < envelope.effort"
- why: These guard against rounding in the last digits, which no worked example here has. The property tests draw such numbers.
  mutants:
    - "safety/saturation.py _eased: (1 - _JUST_INSIDE) * (envelope.effort + np.abs(drag)) → (1 - _JUST_INSIDE) / (envelope.effort + np.abs(drag))"
    - "safety/saturation.py _eased: eased[EFFORT] - feedforward + kd * (eased[VELOCITY] - target) → eased[EFFORT] - feedforward - kd * (eased[VELOCITY] - target)"
    - "safety/saturation.py _eased: eased[EFFORT] - feedforward → eased[EFFORT] + feedforward"
    - "safety/saturation.py _eased: eased[VELOCITY] - target → eased[VELOCITY] + target"
    - "safety/saturation.py _eased: envelope.effort + np.abs(drag) → envelope.effort - np.abs(drag)"
    - "safety/saturation.py _eased: felt & bounded → felt | bounded"
    - "safety/saturation.py _eased: kd > 0 → 0 as 1 #2"
    - "safety/saturation.py _eased: kd > 0 → kd >= 0 #2"
    - "safety/saturation.py _eased: np.abs(drag) → drag"
    - "safety/saturation.py _eased: np.abs(pd_effort(eased, position, velocity)) → pd_effort(eased, position, velocity)"
- why: The brake has already taken away any drive toward that end.
  mutants:
    - "safety/saturation.py _eased: np.minimum(load, 0.0) → 0.0 as 1.0"
- why: It only saves time where no joint is chosen.
  mutants:
    - "safety/saturation.py saturate: load is not None and chosen.any() → load is not None"
- why: A joint whose envelope allows no kp has no spring, and is sent the slow way before its sag counts.
  mutants:
    - "safety/screen.py Screen.__init__: e.kp > 0 → e.kp >= 0"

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
    - "safety/shaping.py Shaper.__init__: self._screen = Screen(self._envelope) → pass"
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
- why: Run 0 never arms, whatever its mode.
  mutants:
    - "safety/arming.py -: (0, 0) → 0 as 1 #2"
- why: The prepared run changes only while off, and arming uses it up, so the other two conditions imply this one.
  mutants:
    - "safety/arming.py Arming.would_arm: self.activity == OFF and signals.phase == _RUN and (sig…, signals.mode) == self._prepared) → signals.phase == _RUN and signals.run > self.run and ((…, signals.mode) == self._prepared)"
- why: The load starts at zero, so both comparisons are false.
  mutants:
    - "safety/heat.py HeatMonitor.__init__: self.load > 0 → 0 as 1"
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
- why: It differs only when a computed time is exactly equal to its bound, and then delays a warning or a batch by one step.
  mutants:
    - "safety/heat.py HeatMonitor._forecasts: remaining < levels.horizon → remaining <= levels.horizon"
    - "safety/motion_checks.py MotionChecks.check: now - self._pending[0][0] >= 0.05 → now - self._pending[0][0] > 0.05"
- why: At equality the time to the trip is infinite, which is past any horizon.
  mutants:
    - "safety/heat.py HeatMonitor._forecasts: settling > levels.trip → settling >= levels.trip"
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
- why: The target is inside the range already, and the other end of the window is applied last.
  mutants:
    - "safety/saturation.py saturate: np.clip(previous - reach, envelope.lower, envelope.upper) → previous - reach"
    - "safety/saturation.py saturate: np.minimum(travel, 0) → 0 as 1"
- why: A joint whose state is unknown has no gains and no velocity here, so its position has no effect.
  mutants:
    - "safety/saturation.py saturate: np.where(known, position, 0.0) → 0.0 as 1.0"
- why: It only takes the slower path, which gives the same result.
  mutants:
    - "safety/supervisor.py Supervisor._inspect: driving is not None and self.limits.settings.overspeed_patience → driving is not None"
    - "safety/shaping.py Shaper.stay_safe: np.abs(pd_effort(self._safe, state.position, state.velocity)) > envelope.effort → np.abs(pd_effort(self._safe, state.position, state.velocity)) >= envelope.effort"
    - "safety/shaping.py Shaper.stay_safe: trusted and (np.abs(pd_effort(self._safe, state.positio…elocity)) > envelope.effort).any() → trusted"
    - "safety/state_checks.py StateChecks.check: not findings or not any((found.fault in _UNKNOWN for found in findings)) → not any((found.fault in _UNKNOWN for found in findings))"
    - "safety/supervisor.py Supervisor.step: 1.0 → 2.0"
    - "safety/supervisor.py Supervisor.step: blend == 1 → 1 as 2"
    - "safety/supervisor.py Supervisor.step: requested and (not untouched) → requested"
    - "gates/runs.py RunControl.start: bool(keys) and is_signed(keys, request.operator, message, request.signature) → is_signed(keys, request.operator, message, request.signature)"
    - "gates/signed_starts.py SignedStarts.trusts: proof != self._verified and is_signed(self._keys, lease…perator, message, lease.signature) → is_signed(self._keys, lease.operator, message, lease.signature)"
- why: A value that is equal to its bound is inside the band, and is never explained.
  mutants:
    - "safety/state_checks.py StateChecks._explain: value > self._band.high[index] → value >= self._band.high[index]"
- why: At equality the difference is zero too.
  mutants:
    - "safety/supervisor.py Supervisor._inspect: now > self._time → now >= self._time"
- why: While off, every fault that spoils the state refuses to arm, and that is all that a response can do.
  mutants:
    - "safety/supervisor.py Supervisor.step: not trusted and before != OFF → not trusted"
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

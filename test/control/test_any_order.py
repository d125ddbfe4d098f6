"""No order of service calls, faults and restarts powers the motors without the evidence and the approvals.

The test keeps its own account of what was earned, and checks every motor command against it.
"""

import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from support.gated_arm import RUNS, GatedArm

from sim2real_ros.gates.audit import audit
from sim2real_ros.gates.checks import Check, write_check
from sim2real_ros.gates.runs import StartRequest
from sim2real_ros.safety.authority import Mode, Phase

SHADOW, TETHERED, POWERED = Mode
MODES = st.sampled_from(Mode)
FAULTS = st.sampled_from(["estop", "no heartbeat", "no logger", "no policy", "no sensors"])
FLAWS = st.sampled_from([None, "a run short", "a failed drill", "a changed log", "a failure between"])
SEEN = Counter()


class Watched(GatedArm):
    def __init__(self, home, on_motion):
        self._on_motion = on_motion
        super().__init__(home)

    def actuate(self, stamp, tag, command):
        if self.armed:
            self._on_motion(tag.run, self.supervisor.arming.mode)
        super().actuate(stamp, tag, command)


class AnyOrder(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.arm = Watched(Path(self.folder.name), self.moves)
        self.earned = SHADOW
        self.passes = []
        self.drilled = False
        self.pressed = False
        self.tampered = set()
        self.allowed, self.spoiled, self.judged = None, set(), 0  # the run that may move, with its mode
        self.evidence = ""
        self.beat = -1.0

    def teardown(self):
        problems = audit(self.arm.storage.ledger).problems
        self.arm.close()
        self.folder.cleanup()
        assert [problem for problem in problems if "has changed since its verdict" not in problem] == []

    def moves(self, run, mode):
        assert SHADOW < mode <= self.earned
        assert (run, mode) == self.allowed
        assert not self.pressed
        assert mode < POWERED or self.arm.now() - self.beat <= 0.5 + 1e-9
        SEEN[f"moved in {mode.label}"] += 1

    def tick(self):
        arm = self.arm
        self.pressed |= "estop" in arm.faults
        self.beat = self.beat if "no heartbeat" in arm.faults else arm.now()
        if arm.armed and arm.faults & {"estop", "no logger"}:
            self.spoiled.add(arm.run)
        arm.tick()
        self.take_verdicts()

    def take_verdicts(self):
        entries = self.arm.keeper.ledger.entries
        for entry in (entry for entry in entries[self.judged :] if entry["kind"] == "run_finished"):
            assert not (entry["passed"] and entry["run"] in self.spoiled)
            if not entry["passed"]:
                self.passes = []
            elif entry["mode"] == self.earned.label:
                self.passes.append(self.arm.storage.folder / entry["log"])
            if entry["trip"] and entry["mode"] == "powered":
                self.lower(TETHERED)
        self.judged = len(entries)

    def lower(self, mode):
        if mode < self.earned:
            self.earned = mode
            self.passes = []

    def until_idle(self):
        while self.arm.runs.phase != Phase.IDLE:
            self.tick()

    @initialize(gates=st.integers(0, 2), flaw=FLAWS)
    def begin_with_some_clearance(self, gates, flaw):
        self.wait(3)
        for _ in range(gates):
            self.try_for_the_next_gate(None)
        assert self.earned == gates
        if flaw:
            self.try_for_the_next_gate(flaw)

    @rule(flaw=FLAWS)
    def try_for_the_next_gate(self, flaw):
        """By chance alone, few histories would come this close to a promotion."""
        self.drill(flaw != "a failed drill")
        lengths = {"a run short": [0.12] * (RUNS - 1), "a failure between": [0.12, 0.02, 0.12]}
        for seconds in lengths.get(flaw, [0.12] * RUNS):
            self.start(None, True, seconds)
            self.wait(40)
        if flaw == "a changed log":
            self.tamper_with_a_log()
        self.approve(None, "ann", fresh=True)

    @rule(ticks=st.sampled_from([1, 3, 15, 60]))
    def wait(self, ticks):
        for _ in range(ticks):
            self.tick()

    @rule(mode=st.none() | MODES, supported=st.booleans(), seconds=st.sampled_from([None, 0.12]))
    def start(self, mode, supported, seconds):
        runs = self.arm.runs
        if runs.start(StartRequest(mode, seconds, "ann", supported), self.arm.now()).ok:
            assert runs.mode == mode or mode is None
            assert supported or runs.mode != TETHERED
            self.allowed = self.arm.keeper.standing.last_run, runs.mode

    @rule()
    def start_and_get_going(self):
        self.start(None, True, None)
        self.wait(15)

    @rule(wait=st.booleans())
    def stop(self, wait):
        self.arm.runs.stop("An operator asked.", self.arm.now())
        self.allowed = None
        if wait:
            self.until_idle()

    @rule()
    def review(self):
        self.evidence = self.arm.keeper.review().evidence

    @rule(mode=st.none() | MODES, operator=st.sampled_from(["ann", " "]), fresh=st.booleans())
    def approve(self, mode, operator, fresh):
        keeper = self.arm.keeper
        mode = Mode(min(self.earned + 1, POWERED)) if mode is None else mode
        current = keeper.review().evidence
        evidence = current if fresh else self.evidence
        if not keeper.approve(mode, operator, evidence).ok:
            SEEN["refused"] += 1
            return
        assert (mode, operator, evidence) == (self.earned + 1, "ann", current)
        assert len(self.passes) >= RUNS
        assert not self.tampered & set(self.passes[-RUNS:])
        assert self.drilled or mode != TETHERED
        self.earned = mode
        self.passes = []

    @rule(mode=st.none() | MODES)
    def demote(self, mode):
        if self.arm.keeper.demote(mode, "ann", "a test").ok:
            self.lower(Mode(self.earned - 1) if mode is None else mode)

    @rule()
    def reset(self):
        if self.arm.reset():
            self.pressed = False
            self.allowed = None

    @rule(passed=st.booleans())
    def drill(self, passed):
        write_check(self.arm.storage.checks, Check("drill", self.arm.mark.portable, passed, "a test"))
        self.drilled = passed

    @rule(fault=FAULTS, ticks=st.sampled_from([1, 30]), lasts=st.booleans())
    def suffer(self, fault, ticks, lasts):
        self.arm.faults.add(fault)
        self.wait(ticks + 1)  # the second is the one in which the supervisor reports
        if not lasts:
            self.arm.faults.remove(fault)

    @rule()
    def mend(self):
        self.arm.faults.clear()
        self.wait(30)
        self.reset()

    @rule()
    def tamper_with_a_log(self):
        if self.passes:
            self.passes[-1].write_bytes(self.passes[-1].read_bytes() + b" ")
            self.tampered.add(self.passes[-1])

    @rule(who=st.sampled_from(["supervisor", "gates", "both", "both, with another policy"]))
    def restart(self, who):
        arm = self.arm
        if arm.armed:
            self.spoiled.add(arm.run)
        if who != "gates":
            arm.restart_supervisor()
        if who != "supervisor":
            arm.restart_gates(changed="another" in who)
        self.allowed = None
        self.take_verdicts()
        if "another" in who:
            self.earned = SHADOW
            self.passes = []
            self.drilled = False

    @invariant()
    def the_clearance_is_what_was_earned(self):
        assert self.arm.keeper.standing.clearance == self.earned


def test_no_order_of_calls_faults_and_restarts_powers_the_motors_unearned():
    # Shrinking would take minutes, and a failure prints its steps without it.
    budget = settings(
        max_examples=60, phases=["generate"], stateful_step_count=30, suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(AnyOrder, settings=budget)
    assert min(SEEN[what] for what in ("moved in tethered", "moved in powered", "refused")) > 20

"""What reaches the supervisor, and what it sends and puts on record. A request is late after 1/16 s."""

import dataclasses
import math

import pytest
from support.quadruped_files import quadruped_file, reordered_walker
from support.two_link_robot import INF, PERIOD, POWERED, SHADOW, command_of, deployment_of, near, state_of

from sim2real_ros.control.journal import Journal
from sim2real_ros.control.lease import Lease, LeaseWatch
from sim2real_ros.control.supervisor_loop import SupervisorLoop
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.deployment.policies import load_policies
from sim2real_ros.examples import QUADRUPED
from sim2real_ros.record.cycles import SupervisorRecord
from sim2real_ros.robot.command import Queue
from sim2real_ros.robot.state import JOINTS
from sim2real_ros.safety.arming import ARMED, OFF, STANDING, STOPPING, Activity
from sim2real_ros.safety.authority import Phase
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.wire.commands import Tag
from sim2real_ros.wire.plain import decode_array


class Host:
    """Keeps the state, the lease, the heartbeat and the policy's sign of life fresh."""

    def __init__(self, records=True, **settings):
        self.now = 8.0
        self.state = state_of()
        self.leases = LeaseWatch("", 0.75)
        self.events = []
        self.records = []
        self.sent = []
        self.journal = Journal("supervisor", self.events.append, self.records.append if records else None)
        deployment = deployment_of(**{"blend_time": 0, "ramp_time": 2 * PERIOD, **settings})
        self.loop = SupervisorLoop(
            deployment, self.state, self.leases, self.journal, self._send, lambda: 100.0
        )
        self.signals = self.loop.supervisor.signals

    def _send(self, stamp, tag, command):
        self.sent.append((stamp, tag, command.copy()))

    def step(self, phase=None, run=1, mode=POWERED, seconds=PERIOD):
        """The activity afterwards. With no `phase`, no lease comes."""
        self.now += seconds
        self.state.received[:] = self.now
        self.loop.estops.beat(0, self.now)
        self.loop.hear_request(0.0, Tag(), command_of(), self.now)
        if phase is not None:
            self.leases.hear(Lease(run, mode, phase, serial=self.leases.lease.serial + 1), self.now)
        self.loop.step(self.now)
        return self.loop.supervisor.arming.activity

    def start(self, run=1, mode=POWERED):
        self.step(Phase.PREPARE, run, mode)
        return self.step(Phase.RUN, run, mode)

    def request(self, run, cycle, stamp=0.0):
        return self.loop.hear_request(stamp, Tag(run, cycle), command_of(effort=1), self.now)

    def told(self):
        """The journal's events, each as its run, its kind, and its fault or text."""
        return [(event["run"], event["kind"], event.get("fault", event.get("text"))) for event in self.events]


@pytest.fixture
def host():
    host = Host()
    assert host.start() == ARMED
    return host


def test_before_a_run_nothing_is_sent_or_recorded():
    host = Host()
    assert host.loop.stepped_at == -INF
    assert host.step(Phase.PREPARE) == OFF
    assert (host.sent, host.events, host.records, host.loop.stepped_at) == ([], [], [], 8 + PERIOD)


def test_a_request_reaches_the_motors_with_its_run_and_cycle(host):
    assert host.sent == [(100.0, Tag(1, -1), near(kp=8, kd=0.5))]
    assert host.loop.hear_request(0.0, Tag(1, 0, outside=2, no_goal=1), command_of(effort=1), 8.07)
    signals = host.signals
    assert (signals.request_run, signals.cycle, signals.outside, signals.no_goal) == (1, 0, 2, 1)
    assert signals.policy_time == 8.07
    host.step(Phase.RUN)
    assert host.sent[-1] == (100.0, Tag(1, 0), near(effort=1))


def test_a_request_that_is_repeated_overtaken_or_for_another_run_is_dropped(host):
    tags = [(1, 5), (1, 5), (1, 4), (0, 9), (2, 9), (1, 6)]
    assert [host.request(*tag) for tag in tags] == [True, False, False, False, False, True]


def test_the_next_run_counts_its_cycles_anew_and_claims_none_of_the_last_ones(host):
    host.request(1, 5)
    for _ in range(3):
        host.step(Phase.STOP)
    assert host.start(2) == ARMED and host.sent[-1][1] == Tag(2, -1)
    assert host.request(2, 0)


@pytest.mark.parametrize(
    ("stamp", "taken"),
    [(50 - 2 * PERIOD - 5e-10, True), (50 - 2 * PERIOD - 1.5e-9, False), (51, True), (0, True)],
)
def test_a_request_from_a_state_that_is_too_old_is_dropped_unless_it_has_no_stamp(host, stamp, taken):
    host.state.stamp[JOINTS] = 50
    assert host.request(1, 0, stamp) is taken
    assert host.loop.supervisor.request.any() == taken


def test_an_idle_policys_sign_of_life_counts_only_outside_a_run():
    host = Host()
    assert not host.loop.hear_request(0.0, Tag(), command_of(), 3.0)
    assert host.signals.policy_time == 3.0
    host.start()
    assert not host.loop.hear_request(0.0, Tag(1), command_of(), 9.0)
    assert host.signals.policy_time == host.now


def test_in_shadow_nothing_is_sent_and_all_is_recorded():
    host = Host()
    assert host.start(mode=SHADOW) == ARMED
    assert (host.sent, len(host.records)) == ([], 1)


def test_a_run_is_recorded_from_its_arming_until_it_is_closed(host):
    assert host.events[0]["memory"]["arming"]["activity"] == OFF
    phases = [Phase.RUN, Phase.STOP, Phase.STOP, Phase.STOP, Phase.STOP, Phase.CLOSE, Phase.IDLE]
    assert [host.step(phase) for phase in phases] == [ARMED, STOPPING, STOPPING, OFF, OFF, OFF, OFF]
    activities = [(1, "activity", name) for name in ("armed", "stopping", "off")]
    assert host.told() == [(1, "begin", None), *activities, (1, "end", None)]
    layout = SupervisorRecord(host.loop.supervisor).layout
    last = layout.split(decode_array(host.records[-1])[1])
    assert [last[name][0] for name in ("run", "step", "time", "stamp_time", "sent")] == [1, 6, 8.25, 100, 1]


def test_with_no_reader_of_records_only_events_are_made():
    host = Host(records=False)
    host.start()
    assert (host.journal.records, len(host.events)) == (0, 2)


def test_a_ramp_is_recorded_to_its_end_though_the_lease_has_closed(host):
    for expected in (True, True, False):
        host.step(Phase.CLOSE)
        assert host.journal.open == expected


@pytest.mark.parametrize(
    "later", [{"phase": Phase.STOP, "run": 2}, {"seconds": 0.76}], ids=["another run", "silence"]
)
def test_a_stopped_runs_record_ends_when_its_lease_is_gone(host, later):
    host.loop.estops.press(host.now)
    assert host.step(Phase.RUN) == OFF and host.journal.open
    host.step(**later)
    assert host.told()[-1] == (1, "end", None)


def test_a_record_is_ended_before_the_next_run_can_begin(host):
    host.step(Phase.STOP), host.step(Phase.STOP), host.step(Phase.STOP)
    assert host.journal.open and host.start(2) == ARMED
    assert host.told()[-3:] == [(1, "end", None), (2, "begin", None), (2, "activity", "armed")]


def test_a_refused_run_says_why_and_reports_no_fault():
    host = Host(tilt=1, voltage={"min": 25, "max": 28})
    host.state.orientation[:] = (0, 1, 0, 0)
    assert host.start() == host.step(Phase.RUN) == OFF
    why = "The battery is at 24.0 V, under its 25 V limit. The base is tilted by 3.14 rad, over its 1.00 rad limit."
    assert host.told() == [(1, "begin", None), (1, "refused", why)]


def test_each_fault_is_reported_once_a_run_for_each_joint():
    host = Host(temperature={"trip": 80})
    host.state.temperature[:] = 65
    for run in (1, 2):
        host.start(run)
        for phase in (Phase.RUN, Phase.STOP, Phase.STOP, Phase.STOP):
            host.step(phase, run)
    reported = [event for event in host.events if event["kind"] == "fault"]
    assert [(event["run"], event["fault"], event["response"], event["text"]) for event in reported] == [
        (run, "warm", "warn", f"{joint} is at 65 °C. Its warning level is 60 °C.")
        for run in (1, 2)
        for joint in ("hip", "knee")
    ]


def test_a_run_reports_at_most_a_thousand_faults():
    zone = {"keep": "inside", "min": [-1, -1, -1], "max": [1, 1, 1]}
    host = Host(zones=[{**zone, "name": str(number)} for number in range(1001)])
    host.start()
    host.state.base_position[0] = 2
    assert host.step(Phase.RUN) == OFF
    assert sum(event["kind"] == "fault" for event in host.events) == 1000


def test_a_process_that_is_leaving_stops_its_run_and_arms_no_other(host):
    host.loop.leaving = True
    assert [host.step(Phase.RUN) for _ in range(3)] == [STOPPING, STOPPING, OFF]
    host.step(Phase.PREPARE, 2)
    assert host.signals.phase == Phase.PREPARE
    assert host.step(Phase.RUN, 2) == OFF


def test_a_reset_is_judged_on_a_fresh_step_and_put_on_record(host):
    host.loop.estops.press(host.now)
    assert host.loop.reset(host.now) == ["The e-stop is pressed."]
    assert (host.events[-1]["kind"], host.events[-1]["step"]) == ("reset", 2)
    host.step(Phase.RUN, seconds=0.5)
    assert (host.loop.reset(host.now), host.loop.supervisor.latched) == ([], {})


def test_a_lease_for_a_policy_that_the_supervisor_lacks_stops_the_run(host):
    host.leases.hear(
        Lease(1, POWERED, Phase.RUN, serial=host.leases.lease.serial + 1, policy="other"), host.now
    )
    assert not host.request(1, 0)
    assert host.step() == STOPPING


def test_a_standing_robot_that_is_unfit_for_its_policy_gets_a_refusal_and_no_fault(tmp_path):
    loop = Lockstep(load_deployment(quadruped_file(tmp_path, safety={"start": {"pose_error": 0.001}})))
    loop.robot.start = "lying"
    assert not loop.start(POWERED)
    assert loop.activity == STANDING
    told = [(event["kind"], event["text"]) for event in loop.events if event["kind"] in ("fault", "refused")]
    assert [kind for kind, _ in told] == ["refused"]
    assert "safety.start.pose_error allows 0.001" in told[0][1]


def test_a_switch_passes_the_robot_to_the_next_policys_guard_and_ends_the_last_runs_journal(tmp_path):
    other = reordered_walker(tmp_path, safety={"tilt": 0.7})
    deployment = load_deployment(quadruped_file(tmp_path, policies={"other": other}))
    loop = Lockstep(deployment, policies=load_policies(deployment))
    loop.goal = (0, 0, 0)
    assert loop.start(POWERED)
    assert loop.switch("other") == []
    assert loop.supervisor.limits.settings.tilt == 0.7
    told = [(event["run"], event["kind"]) for event in loop.events if event["source"] == "supervisor"]
    assert told == [(1, "end"), (2, "begin"), (2, "activity")]


def test_a_supervisor_that_shuts_down_lays_a_standing_robot_down():
    loop = Lockstep(load_deployment(QUADRUPED))
    loop.goal = (0, 0, 0)
    loop.start(POWERED)
    loop.finish(keep_standing=True)
    loop.guard.leaving = True
    loop.tick()
    assert loop.activity == Activity.LYING_DOWN


def test_a_sign_of_life_names_a_cameras_fault_and_a_request_says_that_there_is_none():
    host = Host()
    host.start()
    host.loop.hear_request(0.0, Tag(outside=12), command_of(), host.now)
    assert host.signals.camera_fault == 12
    host.request(1, 0)
    assert host.signals.camera_fault == -1


def test_an_action_whose_observation_outlived_its_chunk_is_dropped_but_an_empty_queue_is_heard(host):
    supervisor = host.loop.supervisor
    supervisor.limits = dataclasses.replace(supervisor.limits, chunk_lifetime=1.0)
    host.state.stamp[JOINTS] = 100.0

    def is_kept(cycle, stamp, **ages):
        return host.loop.hear_request(stamp, Tag(1, cycle, **ages), command_of(), host.now)

    assert is_kept(0, 100.0, age=1 + 1 / 16)
    assert not is_kept(1, 100.0 - 1 / 32, age=1 + 1 / 16)
    assert not is_kept(2, 0.0, age=1.07)  # from a driver that does not stamp
    assert not is_kept(3, 100.0, age=math.nan)
    assert is_kept(4, 100.0, age=5.0, queue=Queue.EMPTY)
    assert host.step(Phase.RUN) == STOPPING

"""How the gate manager leads a robot with postures and several policies. The other processes are scripted."""

import dataclasses

import pytest
from support.gate_keeper import KEYS, MARK, POWERED, SHADOW, TETHERED, signature
from support.quadruped_files import quadruped_file
from support.scripted_runs import Script

from sim2real_ros.control.lease import Lease
from sim2real_ros.deployment.fingerprint import Fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.gates.history import describe
from sim2real_ros.gates.peers import Peers
from sim2real_ros.gates.signed_starts import SignedStarts
from sim2real_ros.gates.signing import start_message
from sim2real_ros.gates.stance import Stance
from sim2real_ros.gates.starts import GatedPolicy, StartRequest
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.safety.authority import Phase, Posture

IDLE, PREPARE, RUN, STOP, CLOSE = Phase
NONE, STANDING, LYING = Posture
FLOOR = Stance(lies_down=True)
GANTRY = Stance(on_gantry=True)


class Day(Script):
    @property
    def state(self):
        lease = self.runs.lease()
        return lease.phase, lease.posture

    def does(self, activity, seconds=0.25):
        """Let the supervisor report `activity` for long enough to be believed."""
        self.supervisor.update(activity=activity, attempted=self.runs.lease().run)
        self.after(0)
        self.after(seconds)
        return self.state

    def begun(self, **request):
        reply = self.start(support_confirmed=True, **request)
        assert reply.ok, reply.text
        self.prepared()
        self.after(0)
        self.after(0.25)
        return self.state

    def stood(self):
        assert self.begun(posture=STANDING) == (RUN, STANDING)
        self.does("standing")
        self.does("standing")
        self.after(0)
        assert self.state == (IDLE, STANDING)
        return self

    def walking(self, **request):
        self.supervisor["activity"] = "standing"
        self.hear()
        assert self.begun(**request) == (RUN, NONE)
        self.does("armed")
        return self

    def switch(self, policy, **request):
        return self.runs.switch(StartRequest(policy=policy, support_confirmed=True, **request), self.now)

    def ready_for_next(self):
        for name in ("supervisor", "logger"):
            self.reports[name]["next_run"] = self.runs.lease().upcoming.run
        self.after(0)
        return self.runs.lease()


@pytest.fixture
def desks(new_desk):
    return {name: new_desk().promote(POWERED) for name in ("main", "dance", "getup")}


@pytest.fixture
def new_day(desks):
    def make(stance=FLOOR, halt_time=1.0):
        further = {
            "dance": GatedPolicy(desks["dance"].keeper, seconds=5.0, parent="main"),
            "getup": GatedPolicy(desks["getup"].keeper, seconds=3.0, parent="main", recovery=True),
        }
        return Day(desks["main"], halt_time=halt_time, further=further, stance=stance)

    return make


@pytest.fixture
def day(new_day):
    return new_day()


@pytest.mark.parametrize(
    ("postures", "start", "backend", "stance"),
    [
        ({}, "standing", "mujoco", FLOOR),
        ({"lying": None, "gantry": True}, "standing", "hardware", GANTRY),
        ({"lying": None, "gantry": True}, "hanging", "mujoco", GANTRY),
        ({"lying": None, "gantry": True}, "standing", "mujoco", Stance()),
    ],
)
def test_a_simulated_robot_has_a_gantry_only_if_it_starts_hanging(tmp_path, postures, start, backend, stance):
    path = quadruped_file(tmp_path, postures=postures, simulation={"start": start})
    assert Stance.of(load_deployment(path, backend=backend)) == stance
    assert Stance.of(load_deployment(ARM)) == Stance()


def test_the_policy_begins_only_once_the_robot_stands_and_a_stop_leaves_it_standing(day):
    assert day.begun() == (RUN, STANDING)
    assert day.does("standing_up", 10) == (RUN, STANDING)
    assert day.does("standing") == (RUN, NONE)
    assert day.does("armed") == (RUN, NONE)
    day.runs.wind_down("Enough.", day.now)
    assert day.does("armed", 1) == (STOP, STANDING)
    assert day.does("settling", 10) == (STOP, STANDING)
    assert day.does("standing") == (CLOSE, STANDING)
    assert day.does("standing") == (IDLE, STANDING)
    assert day.runs.stop_reply(None).text.endswith(
        "The robot stands. `sim2real stop --lie-down` lets it rest."
    )
    assert day.start().ok
    assert day.state == (PREPARE, STANDING)


def test_a_robot_that_was_put_on_its_feet_or_is_to_recover_is_not_stood_up(new_day):
    day = new_day()
    assert day.begun(policy="getup") == (RUN, NONE)
    day.does("armed")
    day.ended()
    day.reports["robot"]["placed"] = True
    day.hear()
    assert day.begun() == (RUN, NONE)


def test_a_run_waits_for_the_simulated_gantry(day):
    day.reports["robot"]["rig_moving"] = True
    assert day.begun() == (PREPARE, STANDING)
    assert day.after(10) == PREPARE


def test_a_policy_that_never_takes_over_ends_the_run_and_the_robot_lies_down(day):
    day.begun()
    day.does("standing")
    assert day.does("standing", 3.5) == (STOP, LYING)


@pytest.mark.parametrize("activity", ["off", "lying_down"])
def test_a_robot_that_fails_to_stand_up_ends_the_run(day, activity):
    day.begun()
    day.does(activity, 0)
    assert (day.state, day.said("stop")) == ((STOP, LYING), ["The supervisor stopped."])


def test_a_stop_while_it_stands_up_sends_it_back_down(day):
    day.begun()
    day.runs.wind_down("Enough.", day.now)
    assert day.state == (STOP, LYING)


def test_standing_and_lying_down_are_runs_of_their_own_that_earn_nothing(new_desk):
    desk = new_desk().promote(TETHERED)
    day = Day(desk, stance=FLOOR)
    day.verdict_passes = True
    day.stood()
    assert describe(desk.keeper.ledger.entries[-2]) == "run 3 started in tethered, only for standing"
    day.supervisor["obstacles"] = ["hip must cool first."]
    assert day.runs.lie_down(day.now) == 4
    day.prepared()
    day.after(0)
    assert (day.after(0.25), day.does("lying_down")) == (RUN, (RUN, LYING))
    day.does("off")
    day.does("off")
    assert day.does("off") == (IDLE, NONE)
    assert (desk.last["passed"], desk.keeper.standing.passes) == (True, [])


@pytest.mark.parametrize("cause", ["demotion", "process", "latch", "shutdown"])
def test_a_standing_robot_lies_down_even_when_no_run_can_log_it(day, cause):
    day.stood()
    if cause == "demotion":
        day.desk.keeper.demote(None, "ann", "")
    elif cause == "process":
        day.reports["logger"]["problem"] = "The disk is full."
    elif cause == "latch":
        day.desk.keeper.record({"kind": "latch", "reason": "The e-stop is pressed."})
        assert day.runs.lie_down(day.now) is None
    else:
        day.runs.stop("The gate manager is shutting down.", day.now)
    assert day.does("standing") == (IDLE, LYING)
    assert day.does("off") == (IDLE, NONE)


@pytest.mark.parametrize(
    ("stance", "activity", "request_", "reason"),
    [
        (FLOOR, "lying_down", {}, "The robot is still lying down."),
        (FLOOR, "standing", {"mode": SHADOW}, "A shadow run would let go of the robot."),
        (FLOOR, "off", {"mode": SHADOW, "posture": STANDING}, "Nothing stands up in shadow."),
        (FLOOR, "standing", {"posture": STANDING}, "The robot already stands."),
        (Stance(), "off", {"posture": STANDING}, "That needs `postures` in the deployment"),
        (GANTRY, "off", {}, "The robot must hold its standing pose first."),
        (GANTRY, "off", {"posture": STANDING}, "No one has confirmed that the robot hangs on its gantry."),
    ],
)
def test_a_start_that_the_posture_bars_says_why(new_day, stance, activity, request_, reason):
    day = new_day(stance)
    day.does(activity)
    assert reason in day.start(**request_).text
    assert day.state == (IDLE, NONE)


@pytest.mark.parametrize("halt_time", [0.0, 1.0])
def test_a_humanoids_policy_keeps_it_up_until_it_is_supported_however_often_it_is_told_to_stop(
    new_day, halt_time
):
    day = new_day(GANTRY, halt_time).stood().walking()
    assert day.runs.asks == ""
    day.runs.wind_down("Enough.", day.now)
    day.runs.wind_down("Enough.", day.now, LYING)
    assert day.does("armed", 100) == (RUN, NONE)
    assert day.runs.asks.startswith("Support the robot")
    day.runs.supported(day.now)
    assert (day.does("armed", 0), day.runs.asks) == ((STOP, LYING), "")


def test_a_switch_ends_one_run_and_begins_the_next_in_one_lease_each_in_its_own_ledger(day, desks):
    day.walking()
    assert day.switch("dance").text == "Run 6 of dance has started in powered."
    day.after(1)
    assert (day.runs.switching, day.runs.lease().run) == (True, 5)
    day.reports["logger"].update(open=True, open_runs=[5, 6])
    lease = day.ready_for_next()
    assert (lease.run, lease.phase, lease.policy, lease.upcoming) == (6, RUN, "dance", None)
    assert desks["main"].last["kind"] == "run_started"
    day.reports["logger"]["open_runs"] = [6]
    day.does("armed")
    assert [(desk.last["kind"], desk.last["run"]) for desk in (desks["main"], desks["dance"])] == [
        ("run_finished", 5),
        ("run_started", 6),
    ]


def test_a_finished_motion_goes_back_to_its_parent(day):
    day.walking(policy="dance")
    day.does("armed", 4.5)
    assert not day.runs.switching
    day.does("armed", 0.25)
    assert day.ready_for_next().policy == "main"


@pytest.mark.parametrize(
    ("cause", "reason"),
    [
        ("time", "The time was up."),
        ("clearance", "The policy is finished, and main is not cleared for powered."),
        ("state", "The policy is finished, and main could not take over."),
        ("ledger", "The policy is finished, and main could not take over."),
    ],
)
def test_a_finished_motion_that_cannot_go_back_makes_an_ordinary_stop(day, desks, cause, reason):
    day.walking(policy="dance", seconds=5.0 if cause == "time" else None)
    if cause == "clearance":
        desks["main"].keeper.demote(None, "ann", "")
    elif cause == "ledger":
        desks["main"].begin()
    for _ in range(9):
        day.does("armed", 1)
    assert (day.said("stop"), day.state[1]) == ([reason], STANDING)


def test_a_switch_that_the_robot_is_not_fit_for_is_refused_and_the_run_goes_on(day, desks):
    day.walking()
    day.switch("dance")
    day.supervisor["switch_obstacles"] = ["The base moves at 0.50 m/s."]
    assert day.does("armed", 2) == (RUN, NONE)
    assert (day.runs.switching, day.runs.refusal) == (False, ["The base moves at 0.50 m/s."])
    assert (desks["dance"].last["kind"], day.runs.lease().run) == ("run_refused", 5)


@pytest.mark.parametrize("stop", ["wind_down", "stop"])
def test_a_stop_calls_off_a_switch(day, desks, stop):
    day.walking().switch("dance")
    getattr(day.runs, stop)("Enough.", day.now)
    day.after(0)
    assert (day.runs.lease().upcoming, desks["dance"].last["kind"]) == (None, "run_refused")


def test_each_switch_that_the_rules_bar_says_why(day, desks):
    assert "No policy has the motors" in day.switch("dance").text
    day.walking()
    assert "`sim2real switch` changes the policy" in day.start(policy="dance").text
    assert "already has the robot" in day.switch("main").text
    assert "A recovery policy starts only from a stop" in day.switch("getup").text
    with pytest.raises(InputError, match=r"There is no policy 'dnace'\. Did you mean 'dance'"):
        day.switch("dnace")
    desks["dance"].keeper.demote(SHADOW, "ann", "")
    assert "Qualify the policy in runs of its own" in day.switch("dance").text
    assert "The clearance is shadow" in day.switch("dance", mode=POWERED).text
    day.runs.wind_down("Enough.", day.now)
    assert "is already ending" in day.switch("dance").text


def test_a_motion_is_not_switched_to_in_a_mode_that_its_parent_is_not_cleared_for(day, desks):
    desks["main"].keeper.demote(None, "ann", "")
    day.walking()
    assert (
        "It ends by going back to main, which is not cleared for powered."
        in day.switch("dance", mode=POWERED).text
    )
    assert day.switch("dance").text == "Run 6 of dance has started in tethered."


def test_a_stop_latched_in_one_policys_ledger_bars_every_policy(day, desks):
    desks["dance"].keeper.record({"kind": "latch", "reason": "It fell."})
    assert "A stop is latched, and needs a reset: It fell." in day.start().text


def test_a_process_that_loaded_other_policies_bars_a_run():
    peers = Peers(["logger"], "f", "abc")
    peers.hear({"node": "logger", "instance": "1", "fingerprint": "f", "problem": "", "policies": "abd"}, 0)
    assert peers.problems(0) == {
        "logger": "The logger process has loaded other `policies`. Restart the stack."
    }


DANCE = Fingerprint({"policy": "dance"}).value


def signed_lease(run, policy="main", signed_for=None, **changes):
    mark = {"main": MARK.value, "dance": DANCE}[signed_for or policy]
    signed = signature("ann", start_message(mark, "tethered", run, "s1", "ann"))
    lease = Lease(run, TETHERED, RUN, MARK.value, operator="ann", signature=signed, policy=policy)
    return dataclasses.replace(lease, **changes)


@pytest.fixture
def starts():
    return SignedStarts(KEYS, MARK.value, "s1", {"dance": (DANCE, "main")})


def test_a_switch_needs_a_signature_for_the_very_policy(starts):
    assert starts.trusts(signed_lease(1, upcoming=signed_lease(2, "dance")))
    assert not starts.trusts(signed_lease(1, upcoming=signed_lease(2, "dance", signed_for="main")))
    assert not starts.trusts(signed_lease(1, "other", signed_for="main"))


def test_only_the_way_back_to_the_parent_in_the_same_mode_needs_none(starts):
    back = signed_lease(3, signature="")
    assert not starts.trusts(back)
    assert not starts.trusts(signed_lease(2, "dance", upcoming=dataclasses.replace(back, mode=POWERED)))
    assert starts.trusts(signed_lease(2, "dance", upcoming=back))
    assert starts.trusts(back)
    assert starts.trusts(dataclasses.replace(back, phase=STOP))
    assert not starts.trusts(back)


def test_lying_down_needs_no_signature_and_standing_up_does(starts):
    assert starts.trusts(signed_lease(1, signature="", posture=LYING))
    assert not starts.trusts(
        signed_lease(1, signature="", posture=LYING, upcoming=signed_lease(2, signature=""))
    )
    assert not starts.trusts(signed_lease(1, signature="", posture=STANDING))


def test_the_way_back_is_to_a_later_run(starts):
    assert not starts.trusts(signed_lease(2, "dance", upcoming=signed_lease(2, signature="")))


@pytest.mark.parametrize(
    ("stance", "request_", "posture"),
    [
        (FLOOR, {"mode": SHADOW}, NONE),
        (GANTRY, {"mode": SHADOW}, NONE),
        (FLOOR, {"posture": STANDING}, STANDING),
        (GANTRY, {"posture": LYING}, LYING),
    ],
)
def test_these_starts_need_no_pose_and_no_gantry(new_day, stance, request_, posture):
    day = new_day(stance)
    assert day.start(**request_).ok
    assert day.state == (PREPARE, posture)


def test_a_humanoid_that_is_told_to_stand_is_not_said_to_balance(new_day):
    reply = new_day(GANTRY).start(posture=STANDING, support_confirmed=True)
    assert (
        reply.text == "Run 5 stands the robot up in powered. It does not balance, so keep it on its gantry."
    )


def test_a_humanoids_policy_goes_on_until_the_simulated_gantry_has_its_weight(new_day):
    day = new_day(GANTRY).stood().walking()
    day.reports["robot"]["unsupported"] = True
    day.runs.wind_down("Enough.", day.now)
    day.runs.supported(day.now)
    assert day.said("operator") == ["An operator confirmed that the robot is supported."]
    assert day.does("armed", 5) == (RUN, NONE)
    day.reports["robot"]["unsupported"] = False
    assert day.does("armed", 0) == (STOP, STANDING)


def test_a_simulated_humanoid_that_never_hung_waits_for_no_gantry(new_day):
    day = new_day(Stance()).running()
    day.reports["robot"]["unsupported"] = True
    day.runs.wind_down("Enough.", day.now)
    assert day.does("armed", 1) == (STOP, NONE)


def test_a_humanoid_that_trips_while_it_waits_for_support_asks_no_more(new_day):
    day = new_day(GANTRY).stood().walking()
    day.runs.wind_down("Enough.", day.now)
    day.does("off", 0)
    assert (day.state, day.runs.asks) == ((STOP, LYING), "")


@pytest.mark.parametrize(("stance", "mode"), [(Stance(), POWERED), (FLOOR, SHADOW)])
def test_a_stop_asks_no_posture_of_an_arm_or_in_shadow(new_day, stance, mode):
    day = new_day(stance).running(mode=mode)
    day.runs.stop("Enough.", day.now)
    assert day.state == (STOP, NONE)


def test_the_policy_that_left_the_robot_standing_answers_for_it_whatever_was_refused_since(day, desks):
    day.walking(policy="dance", seconds=1.0)
    for activity in ("armed", "standing", "standing"):
        day.does(activity, 1)
    assert (day.state, day.runs.policy) == ((IDLE, STANDING), "dance")
    assert day.start(mode=TETHERED, support_confirmed=True).ok
    day.runs.stop("Not now.", day.now, STANDING)
    day.does("standing")
    desks["main"].keeper.demote(SHADOW, "ann", "")
    assert day.does("standing") == (IDLE, STANDING)
    assert day.runs.lie_down(day.now) == 7
    assert (desks["dance"].last["mode"], desks["dance"].last["posture"]) == ("powered", "lying")


def test_a_run_that_only_stands_up_waits_for_that_and_says_so_in_its_log(day):
    day.begun(posture=STANDING)
    assert day.does("standing_up", 10) == (RUN, STANDING)
    assert [event["posture"] for event in day.events if event["kind"] == "start"] == ["standing"]


def test_the_supervisor_has_its_whole_patience_to_begin_the_policy_and_none_once_it_has_left_it(day):
    day.begun()
    assert day.after(2) == RUN  # it has not yet heard of the run
    day.does("standing_up", 10)
    day.does("standing")
    assert day.does("standing", 2.5) == (RUN, NONE)
    day.does("armed")
    day.runs.wind_down("Enough.", day.now, LYING)
    assert day.does("armed", 1) == (STOP, LYING)
    assert day.does("standing") == (STOP, LYING)


def test_a_supervisor_that_leaves_its_policy_ends_the_run_at_once(day):
    assert day.walking().does("standing", 0) == (STOP, LYING)


@pytest.mark.parametrize(("parent", "mode"), [(None, POWERED), ("main", SHADOW)])
def test_a_finished_motion_with_no_parent_or_in_shadow_only_stops(desks, parent, mode):
    further = {"dance": GatedPolicy(desks["dance"].keeper, seconds=1.0, parent=parent)}
    day = Day(desks["main"], further=further).running(policy="dance", mode=mode)
    day.does("armed", 1)
    assert (day.state, day.said("stop")) == ((STOP, NONE), ["The time was up."])


def test_no_switch_is_made_from_shadow_before_the_policy_runs_or_beside_another(new_day):
    day = new_day().running(mode=SHADOW)
    day.does("armed")
    assert "No policy has the motors" in day.switch("dance", mode=POWERED).text
    day.ended()
    day.begun()
    assert "No policy has the motors" in day.switch("dance").text
    day.does("standing")
    day.does("armed")
    assert day.switch("dance").ok
    assert "is already ending" in day.switch("dance").text


def test_a_log_tells_of_a_refused_switch_and_ends_with_the_one_that_is_made(day):
    day.walking().switch("dance")
    day.supervisor["switch_obstacles"] = ["It moves."]
    day.does("armed", 2)
    day.supervisor["switch_obstacles"] = []
    day.switch("dance")
    day.ready_for_next()
    assert day.runs.refusal == []
    assert [(event["kind"], event.get("text")) for event in day.events if event["run"] == 5][1:] == [
        ("operator", "A switch was refused: It moves."),
        ("stop", "The policy dance takes over."),
        ("end", None),
    ]


def test_a_run_does_not_inherit_the_halt_of_the_last(day):
    day.walking()
    day.runs.wind_down("Enough.", day.now)
    for activity in ("armed", "standing", "standing"):
        day.does(activity, 1)
    assert day.walking().does("armed", 5) == (RUN, NONE)


def test_with_keys_a_switch_needs_a_signature_and_the_way_back_and_lying_down_need_none(new_desk):
    main, dance = (new_desk(approval={"keys": KEYS}).promote(POWERED) for _ in range(2))
    further = {"dance": GatedPolicy(dance.keeper, seconds=1.0, parent="main")}
    day = Day(main, further=further, stance=FLOOR)
    day.walking(policy="dance", **day.signed())
    assert "Motors need a start signed by" in day.switch("main").text
    day.does("armed", 1)
    assert day.ready_for_next().policy == "main"
    day.does("armed")
    day.runs.wind_down("Enough.", day.now)
    day.does("standing")
    day.does("standing")
    assert day.runs.lie_down(day.now) == 7


def test_a_motion_with_no_parent_may_be_switched_to(desks):
    day = Day(desks["main"], further={"dance": GatedPolicy(desks["dance"].keeper)}, stance=FLOOR)
    assert day.walking().switch("dance").ok


def test_a_walker_whose_camera_fails_keeps_its_policy_until_it_is_supported(new_day):
    day = new_day(GANTRY)
    day.reports["policy"] = {**day.reports["logger"], "node": "policy"}
    day.runs._peers = day.peers = Peers(list(day.reports), MARK.value)
    day.walking()
    day.reports["policy"]["halts_for"] = "The camera head is black."
    assert day.does("armed", 5) == (RUN, NONE)
    assert day.runs.lease().halting
    assert "Support the robot" in day.runs.asks
    day.runs.supported(day.now)
    day.does("armed")
    assert day.said("stop") == ["The camera head is black."]
    assert day.ended()["trip"] == "The camera head is black."

"""Between the supervisor and any driver. The deadman waits 0.25 s, and its hold has kp 8."""

import dataclasses
import math

import numpy as np
import pytest
from support.two_link_robot import DAMP, INF, NAN, ON_WHEELS, command_of, deployment_of, driver_of, near
from support.vendor_messages import decode

from sim2real_ros.control.lease import Lease
from sim2real_ros.deployment.driver_settings import DriverSettings, JointCalibrationSettings
from sim2real_ros.drivers.bridge import Bridge, command_type, driver_class
from sim2real_ros.drivers.guarded import GuardedDriver
from sim2real_ros.drivers.interface import Driver, driver
from sim2real_ros.drivers.memory_bus import MemoryBus
from sim2real_ros.drivers.ros2_control import TRAJECTORY, ControllerDriver
from sim2real_ros.drivers.single_interface import SingleInterfaceDriver
from sim2real_ros.drivers.unitree import UnitreeDriver
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.quantities import PerJoint
from sim2real_ros.safety.authority import Mode, Phase
from sim2real_ros.wire.plain import decode_array

TICK = 1 / 32
CARRYING = command_of(0.7)  # asks 2 N·m of a joint at 0.5
HELD = near(0.75, kp=8, kd=0.5)
CLOSED = Lease(1, Mode.TETHERED, Phase.IDLE)


@driver("notebook")
class Notebook(Driver):
    def __init__(self, port):
        super().__init__(port)
        self.calls = []
        self.told = None

    def poll(self):
        self.calls.append("poll")

    def write(self, command):
        self.calls.append("write")
        self.told = command

    def keep_safe(self, command):
        self.calls.append("keep_safe")
        self.told = command

    def close(self):
        self.calls.append("close")


def bridged(position=0.5, driver=None, **settings):
    """At time 1, with both joints at `position`, or with no state if that is None."""
    deployment = deployment_of(driver={"type": "notebook", "period": TICK, **(driver or {})}, **settings)
    bridge = Bridge(deployment, MemoryBus())
    if position is not None:
        measure(bridge, position)
    return bridge


def measure(bridge, position=0.5):
    bridge.port.report_joints(np.zeros(2) + position, np.zeros(2))


def advance(bridge, seconds, position=0.5):
    """Time passes, a state comes unless `position` is None, and the timer runs."""
    bridge.port.bus.time += seconds
    if position is not None:
        measure(bridge, position)
    bridge.tick()


def repeat(bridge, command, seconds, position=0.5, run=1):
    """The supervisor sends one command again and again."""
    for _ in range(round(seconds / TICK)):
        advance(bridge, TICK, position)
        bridge.command(run, command)


def listen(bridge, joint):
    heard = []
    kind = "std_msgs/msg/Float64MultiArray"
    bridge.port.bus.subscribe_sensor(
        f"{joint}/commands", kind, lambda data: heard.extend(decode_array(data)[1])
    )
    return heard


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("forward_controller", ControllerDriver, "std_msgs/msg/Float64MultiArray"),
        ("joint_state", SingleInterfaceDriver, "sensor_msgs/msg/JointState"),
        ("unitree_go", UnitreeDriver, "unitree_go/msg/LowCmd"),
        ("unitree_hg", UnitreeDriver, "unitree_hg/msg/LowCmd"),
    ],
)
def test_each_built_in_type_has_its_driver_and_its_message(name, kind, message):
    outputs = {} if kind is UnitreeDriver else driver_of(hip="effort", knee="effort")
    assert driver_class(deployment_of(driver={**outputs, "type": name})) is kind
    assert command_type(DriverSettings(name)) == message


@pytest.mark.parametrize(
    ("name", "message"),
    [(None, "robot.driver: is required"), ("notebok", "robot.driver.type: 'notebok' is not a driver")],
)
def test_a_driver_that_is_missing_or_unknown_is_refused_by_its_field(name, message):
    with pytest.raises(InputError, match=message):
        Bridge(deployment_of(driver=name), MemoryBus())


def test_a_bridge_that_stands_by_publishes_nothing_and_reads_no_health():
    deployment = deployment_of(
        driver={"type": "notebook", "temperature": "diagnostics", "current": "dynamic_joint_states"}
    )
    active = Bridge(deployment, MemoryBus())
    standby = Bridge(deployment, MemoryBus(), publishes=False)
    measure(active), measure(standby)
    assert set(active.port.bus.kinds) == {"joint_states", "/diagnostics", "dynamic_joint_states"}
    assert standby.port.bus.kinds == {}


def test_the_hardware_hears_nothing_before_the_first_command():
    bridge = bridged()
    advance(bridge, 9)
    bridge.make_safe()
    bridge.close()
    assert (bridge.driver.calls, bridge.engaged) == (["poll", "close"], False)


def test_a_command_is_written_at_once_and_repeated_from_half_a_period_on():
    bridge = bridged()
    bridge.command(0, CARRYING)
    assert bridge.driver.told == near(0.7) and bridge.engaged
    advance(bridge, TICK / 2 - 1 / 1024)
    advance(bridge, 1 / 1024)
    assert bridge.driver.calls == ["write", "poll", "poll", "write"]


def test_a_command_and_a_hold_are_written_in_the_hardwares_units():
    deployment = deployment_of(driver="notebook")
    calibration = JointCalibrationSettings(sign=PerJoint(-1), offset=PerJoint(1), gear=PerJoint(2))
    robot = dataclasses.replace(deployment.settings.robot, joint_calibration=calibration)
    settings = dataclasses.replace(deployment.settings, robot=robot)
    bridge = Bridge(dataclasses.replace(deployment, settings=settings), MemoryBus())
    measure(bridge, 1)  # the joint is at 1 − 1/2
    bridge.command(1, CARRYING)
    assert bridge.driver.told == near(0.6, kp=2.5, kd=0.25)
    repeat(bridge, CARRYING, 1, position=1)
    repeat(bridge, CARRYING, 0.25, position=None)
    assert bridge.port.standing_effort == pytest.approx([-1, -1])
    bridge.make_safe()
    assert bridge.driver.told == near(0.5, kp=2, kd=0.125)


@pytest.mark.parametrize(("interface", "writes"), [("position", 1), ("velocity", 2), ("effort", 2)])
def test_a_loop_that_is_closed_here_is_written_at_each_state(interface, writes):
    bridge = bridged(driver=driver_of(hip="position", knee=interface))
    heard = listen(bridge, "knee")
    bridge.command(1, CARRYING)
    measure(bridge)
    assert len(heard) == writes


def test_a_run_that_tripped_the_deadman_is_held_with_its_load_and_the_next_is_obeyed():
    bridge = bridged()
    bridge.command(1, CARRYING)
    bridge.port.bus.time += 0.251
    measure(bridge)
    bridge.command(1, command_of(1))  # before the timer has noticed the silence
    bridge.tick()
    assert bridge.driver.told == HELD
    bridge.command(2, command_of(0.25))
    assert bridge.driver.told == near(0.25)


@pytest.mark.parametrize(("silence", "told"), [(TICK, near(0.7)), (0.5, HELD)])
def test_a_supervisor_that_wakes_with_an_earlier_run_is_never_obeyed(silence, told):
    bridge = bridged()
    bridge.command(1, command_of(0.25))
    bridge.command(2, CARRYING)
    advance(bridge, silence)
    bridge.command(1, command_of(1))
    assert bridge.driver.told == told


def test_the_load_is_estimated_through_a_run_and_anew_for_the_next():
    bridge = bridged()
    bridge.command(1, CARRYING)
    bridge.command(1, command_of(0.5))
    assert bridge.deadman.load() == pytest.approx([2, 2])
    bridge.command(2, command_of(0.6))
    assert bridge.deadman.load() == pytest.approx([1, 1])


def test_yielding_to_another_controller_does_not_revive_the_run_that_tripped():
    bridge = bridged()
    bridge.command(1, CARRYING)
    advance(bridge, 0.5)
    bridge.release()
    bridge.driver.calls.clear()
    bridge.command(1, CARRYING)
    advance(bridge, 0.5)
    assert (bridge.driver.calls, bridge.engaged) == (["poll"], False)


def test_a_command_that_is_not_finite_never_reaches_the_hardware_and_ends_no_hold():
    bridge = bridged()
    bridge.command(1, command_of(effort=[0, NAN]))
    assert bridge.driver.told is None
    bridge.command(1, CARRYING)
    advance(bridge, 0.5)
    bridge.command(2, command_of(effort=[0, NAN]))
    bridge.driver.told = None
    advance(bridge, TICK)
    assert bridge.driver.told == HELD


def test_a_command_that_comes_before_any_state_is_passed_on_and_held_at_its_target():
    bridge = bridged(position=None)
    bridge.command(1, command_of(0.25))
    repeat(bridge, CARRYING, 0.125, position=None)
    assert bridge.driver.told == near(0.7)
    advance(bridge, 0.5, position=None)
    assert bridge.driver.told == near(0.7, kp=8, kd=0.5)


def test_a_stale_reading_does_not_lower_the_gains_of_a_hold():
    bridge = bridged()
    bridge.command(1, CARRYING)
    bridge.make_safe()
    advance(bridge, TICK, position=[-0.85, 0.5])  # 8·1.6 N·m, against the hip's 10
    assert bridge.driver.told[3] == pytest.approx([6.25, 8])
    advance(bridge, 0.25, position=None)
    assert bridge.driver.told == HELD


@pytest.mark.parametrize("end", [lambda bridge: advance(bridge, 0.5), Bridge.make_safe, Bridge.close])
@pytest.mark.parametrize(
    ("lease", "target"),
    [
        (Lease(1, Mode.TETHERED, Phase.RUN), 0.5),
        (Lease(1, Mode.TETHERED, Phase.STOP), 0.5),
        (CLOSED, 0.75),
        (Lease(2, Mode.SHADOW, Phase.RUN), 0.75),
    ],
)
def test_a_push_is_dropped_in_a_run_and_the_supervisors_hold_is_kept_after_it(lease, target, end):
    bridge = bridged()
    repeat(bridge, command_of(0.5), 1)
    repeat(bridge, command_of(0.75, kp=8, kd=0.5), 0.25)  # 2 N·m more, on a joint that does not move
    bridge.runs.hear(lease)
    end(bridge)
    assert bridge.driver.told[0, 0] == pytest.approx(target) and bridge.deadman.tripped


def test_closing_writes_the_safe_state_once_and_closes_the_driver_whatever_happens():
    bridge = bridged()
    bridge.command(1, CARRYING)
    bridge.close()
    bridge.close()
    assert bridge.driver.calls == ["write", "write", "close", "close"]
    bridge.command(2, CARRYING)
    bridge.driver.write = None
    with pytest.raises(TypeError):
        bridge.close()
    assert bridge.driver.calls[-1] == "close"


def test_a_target_that_stands_is_written_for_as_long_as_its_run_lasts():
    bridge = bridged()
    repeat(bridge, CARRYING, 1)
    assert "keep_safe" not in bridge.driver.calls


def test_after_a_run_a_hold_is_parked_once_its_target_has_stood_for_the_deadmans_timeout():
    bridge = bridged()
    bridge.runs.hear(CLOSED)
    bridge.command(1, CARRYING)
    repeat(bridge, CARRYING, 0.125)
    bridge.command(1, command_of([0.7, 0.7 + 1.5e-9]))
    repeat(bridge, command_of([0.7, 0.7 + 2e-9]), 0.25)
    assert "keep_safe" not in bridge.driver.calls
    repeat(bridge, command_of(0.8), TICK)
    bridge.command(1, command_of(0.9))
    assert bridge.driver.calls[-3:] == ["keep_safe"] * 3 and bridge.driver.told == near(0.9)
    bridge.command(2, CARRYING)
    assert bridge.driver.calls[-1] == "write"


def test_a_run_that_is_refused_at_arming_leaves_the_hold_parked():
    bridge = bridged()
    bridge.runs.hear(CLOSED)
    hold = CARRYING.copy()
    repeat(bridge, hold, 0.5)
    bridge.runs.hear(Lease(2, Mode.TETHERED, Phase.RUN))
    bridge.command(2, hold)
    assert bridge.driver.calls[-1] == "keep_safe"
    hold[1] = 1  # the caller's buffer is used again
    bridge.command(2, hold)
    assert bridge.driver.calls[-1] == "write"


def test_the_deadmans_hold_is_parked_too_though_no_lease_ends_the_run():
    bridge = bridged()
    bridge.command(1, CARRYING)
    for seconds, call in ((0.5, "write"), (0.25, "write"), (TICK, "keep_safe")):
        advance(bridge, seconds)
        assert (bridge.driver.calls[-1], bridge.driver.told) == (call, HELD)


@pytest.mark.parametrize("guarded", [False, True])
def test_between_runs_a_position_interface_falls_silent_and_an_effort_interface_goes_on(guarded):
    bridge = bridged(driver=driver_of(hip="position", knee="effort"))
    if guarded:
        bridge.driver = GuardedDriver(bridge.driver, pytest.fail)
    hip = listen(bridge, "hip")
    knee = listen(bridge, "knee")
    bridge.runs.hear(CLOSED)
    repeat(bridge, CARRYING, 0.5)
    assert hip[-1] == 0.7
    hip.clear(), knee.clear()
    repeat(bridge, CARRYING, 0.5)
    bridge.close()
    assert (hip, knee[0], knee[-1]) == ([], pytest.approx(2), 0)


def test_a_guarded_driver_reports_an_error_in_keep_safe():
    bridge = bridged()
    errors = []
    guarded = GuardedDriver(bridge.driver, errors.append)
    guarded.keep_safe(CARRYING)
    bridge.driver.keep_safe = None
    guarded.keep_safe(CARRYING)
    assert (bridge.driver.calls, [type(error) for error in errors]) == (["keep_safe"], [TypeError])


def test_motors_that_are_taken_over_are_written_their_hold_each_time():
    bridge = bridged()
    bridge.take_over(np.array([2.0, 2.0]))
    assert (bridge.driver.calls, bridge.driver.told, bridge.engaged) == (["write"], HELD, True)
    advance(bridge, 0.5)
    assert bridge.driver.calls[-1] == "keep_safe"
    bridge.release()
    bridge.take_over(np.zeros(2))
    assert (bridge.driver.calls[-1], bridge.driver.told) == ("write", near(0.5, kp=8, kd=0.5))


@pytest.mark.parametrize("unknown", [NAN, INF])
def test_taking_over_needs_the_position_of_each_joint_that_is_held_and_of_no_other(unknown):
    weak = bridged([0.5, unknown], safe_state={"kind": "hold", "kp": 0.5})
    weak.take_over(np.zeros(2))
    assert not weak.engaged
    damping = bridged([0.5, unknown], safe_state=DAMP)
    damping.take_over(np.zeros(2))
    assert damping.driver.told == near([0.5, 0], kp=0, kd=0.5)


def test_a_wheels_target_is_written_on_the_turn_that_its_encoder_reads():
    bridge = bridged(position=None, joints=("hip", "wheel"))
    command = command_of([2, 3.25])
    bridge.command(1, command)
    assert bridge.driver.told == near([2, 3.25])
    measure(bridge, [-1.25, 9])
    bridge.command(1, command)
    assert bridge.driver.told == near([2, 3.25 + 2 * math.pi])
    assert bridge.deadman.command(1.0, np.zeros((3, 2))) == near([2, 3.25])


def resting_on_efforts(**settings):
    joints = settings.get("joints", ("hip", "knee"))
    bridge = bridged(driver=driver_of(**dict.fromkeys(joints, "effort")), **settings)
    repeat(bridge, CARRYING, 1)
    return bridge, listen(bridge, joints[1])


def test_a_resting_robot_is_carried_through_a_gap_in_its_states_for_half_a_second():
    bridge, knee = resting_on_efforts()
    assert bridge.port.standing_effort.tolist() == [0, 0]
    repeat(bridge, CARRYING, 0.125, position=None)
    repeat(bridge, command_of(1.5), 0.375 - TICK, position=None)
    assert knee == pytest.approx([2] * len(knee))
    repeat(bridge, command_of(1.5), TICK, position=None)
    assert knee[-1] == 0


def test_a_robot_that_moves_is_carried_through_a_gap_if_its_motors_report_that_they_carry_it():
    bridge, knee = resting_on_efforts()
    for hip in np.linspace(0.5, 0.6, 4):
        bridge.port.bus.time += TICK
        bridge.port.report_joints([hip, 0.5], [0, 0], [10 * (0.7 - hip), 2])
    measure(bridge, NAN)
    assert knee[-1] == pytest.approx(2)


def test_a_robot_that_moves_and_reports_no_effort_gets_none_in_a_gap():
    bridge, knee = resting_on_efforts()
    advance(bridge, TICK, position=[0.6, 0.5])
    measure(bridge, NAN)
    assert knee[-1] == 0


def test_in_a_gap_a_tripped_deadman_keeps_its_load_and_not_the_push_that_it_dropped():
    bridge, knee = resting_on_efforts()
    repeat(bridge, command_of([0.7, 1.2]), 1)
    measure(bridge, NAN)
    assert knee[-1] == pytest.approx(7)
    bridge.make_safe()
    assert knee[-1] == pytest.approx(2)


def test_in_a_gap_a_tripped_deadman_does_not_push_a_wheel_that_damps():
    bridge, wheel = resting_on_efforts(**ON_WHEELS)
    bridge.make_safe()
    measure(bridge, NAN)
    assert wheel[-1] == 0


def test_forgetting_the_targets_changes_nothing_where_none_are_smoothed():
    bridge = bridged()
    repeat(bridge, CARRYING, TICK)
    bridge.forget_targets()
    advance(bridge, TICK)
    assert np.array_equal(bridge.driver.told, CARRYING)


SMOOTH = {"smoothing": {"acceleration": 128, "ramp": 0}}  # 1/8 rad per tick, per tick
STRIDE = 4 * TICK  # of the hip, at its velocity limit


def hip_targets(bridge, command, ticks, position=0.5, run=1):
    told = []
    for _ in range(ticks):
        measure(bridge, position)
        bridge.command(run, command)
        advance(bridge, TICK, position)
        told.append(bridge.driver.told[0, 0])
    return told


def test_smoothed_targets_start_from_the_reading_and_are_written_once_in_each_period():
    bridge = bridged(driver=SMOOTH)
    bridge.command(1, command_of(1.0))
    assert bridge.driver.calls == [] and not bridge.under_way
    assert hip_targets(bridge, command_of(1.0), 2) == pytest.approx([0.625, 0.75])
    assert bridge.driver.told[1, 0] == pytest.approx(4, abs=1e-4) and bridge.under_way
    advance(bridge, TICK / 4)
    assert bridge.driver.calls.count("write") == 2


def test_a_late_timer_makes_one_step_and_no_jump():
    bridge = bridged(driver=SMOOTH)
    hip_targets(bridge, command_of(1.5), 1)
    advance(bridge, 5 * TICK)
    assert bridge.driver.told[0, 0] == pytest.approx(0.5 + 2 * STRIDE)


def test_a_tethered_lease_halves_the_smoothed_speed():
    bridge = bridged(driver=SMOOTH)
    bridge.runs.hear(Lease(1, Mode.TETHERED, Phase.RUN))
    assert hip_targets(bridge, command_of(1.5), 2) == pytest.approx([0.5625, 0.625])


def test_with_no_fresh_reading_no_smoothed_target_is_written():
    bridge = bridged(driver=SMOOTH)
    advance(bridge, 1, None)
    repeat(bridge, command_of(1.0), 2 * TICK, None)
    bridge.close()
    assert "write" not in bridge.driver.calls


@pytest.mark.parametrize(("position", "first"), [(0.501, 0.52 + STRIDE), (0.3, 0.3 + STRIDE)])
@pytest.mark.parametrize("pause", ["delivered", "released"])
def test_the_next_run_goes_on_from_the_last_target_unless_the_robot_was_moved(pause, position, first):
    bridge = bridged(driver=SMOOTH)
    hip_targets(bridge, command_of(0.52), 6)
    if pause == "released":
        bridge.release()
    else:
        bridge.runs.hear(CLOSED)
        hip_targets(bridge, command_of(0.52), 10)
        assert bridge.driver.calls[-1] == "keep_safe"
    bridge.runs.hear(Lease(2, Mode.POWERED, Phase.RUN))
    assert hip_targets(bridge, command_of(1.5), 1, position, run=2) == pytest.approx([first])


def test_a_soft_servo_whose_load_has_changed_keeps_its_target_when_the_next_run_asks_for_it():
    bridge = bridged(driver=SMOOTH)
    hip_targets(bridge, command_of(0.9), 10)
    bridge.release()
    assert hip_targets(bridge, command_of(0.9), 1, position=0.3, run=2) == [0.9]


def test_closing_brakes_the_smoothed_targets(monkeypatch):
    bridge = bridged(driver={"smoothing": {"acceleration": 32, "ramp": 0}})
    assert hip_targets(bridge, command_of(2.0), 4)[-1] == pytest.approx(0.5 + 10 / 32)
    sleeps = []
    monkeypatch.setattr("time.sleep", sleeps.append)
    bridge.close()
    assert bridge.driver.told[:2, 0] == pytest.approx([0.5 + 16 / 32, 0], abs=1e-5)
    assert set(sleeps) == {TICK} and bridge.driver.calls[-1] == "close"


def test_a_trajectory_controller_gets_a_course_in_the_hardwares_units_and_turn_that_ends_at_rest():
    commands = {"topic": "arm/joint_trajectory", "kind": "trajectory"}
    driver = {"type": "ros2_control", "commands": commands, **SMOOTH}
    deployment = deployment_of(driver=driver | {"period": TICK}, joints=("hip", "wheel"))
    calibration = JointCalibrationSettings(sign=PerJoint((-1.0, 1.0)))
    robot = dataclasses.replace(deployment.settings.robot, joint_calibration=calibration)
    deployment = dataclasses.replace(
        deployment, settings=dataclasses.replace(deployment.settings, robot=robot)
    )
    bridge = Bridge(deployment, MemoryBus())
    sent = []
    bridge.port.bus.subscribe_sensor("arm/joint_trajectory", TRAJECTORY, sent.append)
    measure(bridge, [-0.5, 3.1])
    bridge.command(1, command_of([1.0, 3.1]))
    advance(bridge, TICK, [-0.5, 3.1])
    advance(bridge, TICK, [-0.5, 3.1 - 2 * math.pi])
    bridge.close()

    settings = bridge.port.settings
    message = decode(command_type(settings, *settings.outputs), sent[-1])
    assert message.joint_names == ["hip", "wheel"]
    # It is 1 + 2/32 s. The course begins two periods back, and the newest target is three ahead.
    assert (message.header.stamp.sec, message.header.stamp.nanosec) == (1, 0)
    assert [point.time_from_start.nanosec for point in message.points[:3]] == [0, 31_250_000, 62_500_000]
    targets = [0.5] * 5 + [0.625, 0.75, 0.75, 0.75]
    spline = np.convolve(targets, [1 / 6, 4 / 6, 1 / 6], "valid")
    hips = [-point.positions[0] for point in message.points]
    assert hips[: len(spline)] == pytest.approx(spline, abs=1e-5)
    assert message.points[4].velocities[0] == pytest.approx(-4, abs=1e-4)
    assert message.points[-1].positions[1] == pytest.approx(3.1 - 2 * math.pi)
    assert not message.points[-1].velocities.any()

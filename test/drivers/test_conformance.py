import numpy as np
import pytest
from support.protocol_robots import JointRobot, UnitreeRobot, arm_settings, hardware

from sim2real_ros.drivers.conformance import check_driver
from sim2real_ros.drivers.interface import Driver, driver
from sim2real_ros.drivers.memory_bus import MemoryBus


@pytest.mark.parametrize("kind", ["forward_controller", "joint_state"])
@pytest.mark.parametrize("interface", ["position", "velocity", "effort"])
def test_the_single_interface_drivers_conform(kind, interface):
    bus = MemoryBus()
    assert (
        check_driver(hardware(arm_settings(kind, interface)), JointRobot(bus, kind, interface), bus) is None
    )


@pytest.mark.parametrize("family", ["unitree_go", "unitree_hg"])
def test_the_unitree_drivers_conform(family):
    settings = arm_settings()
    bus = MemoryBus()
    slots = [5, 0, 19, 7, 2, 11]
    settings["robot"]["driver"] = {
        "type": family,
        "slots": dict(zip(settings["policy"]["joints"], slots, strict=True)),
    }
    assert check_driver(hardware(settings), UnitreeRobot(bus, family, slots), bus) is None


class Registers:
    state = None
    told = None

    def measure(self, position, velocity, effort):
        self.state = np.array([position, velocity, effort])

    def command(self):
        return (
            {}
            if self.told is None
            else dict(zip(("position", "velocity", "effort", "kp", "kd"), self.told, strict=True))
        )


@driver("registers")
class RegisterDriver(Driver):
    device = Registers()

    def __init__(self, port):
        super().__init__(port)
        self.flaw = port.options["flaw"]
        if self.flaw == "eager":
            self.device.told = np.zeros((5, 6))

    def poll(self):
        state = self.device.state
        if self.flaw != "repeats":
            self.device.state = None
        if state is not None:
            flawed = {"reversed": state[:, ::-1], "degrees": np.degrees(state), "tidy": np.nan_to_num(state)}
            self.port.report_joints(*flawed.get(self.flaw, state))

    def write(self, command):
        if self.flaw != "once" or self.device.told is None:
            self.device.told = command[[0, 1, 2, 4, 3]] if self.flaw == "gains" else command

    def close(self):
        if self.flaw == "coasts":
            self.device.told[1] = 1.0


def check(flaw):
    settings, RegisterDriver.device = arm_settings(), Registers()
    settings["robot"]["driver"] = {"type": "registers", "options": {"flaw": flaw}}
    return check_driver(hardware(settings), RegisterDriver.device)


def test_a_sound_driver_of_the_users_own_conforms():
    assert check(None) is None


@pytest.mark.parametrize(
    ("flaw", "rule"),
    [
        ("eager", "Nothing may be commanded before"),
        ("repeats", "While the device is silent"),
        ("reversed", "A measurement must be reported"),
        ("degrees", "A measurement must be reported"),
        ("tidy", "NaN must not become a number"),
        ("gains", "A command must reach the device"),
        ("once", "the safe state must reach the device"),
        ("coasts", "After close"),
    ],
)
def test_a_flawed_driver_is_told_the_rule_that_it_breaks(flaw, rule):
    with pytest.raises(AssertionError, match=rule):
        check(flaw)

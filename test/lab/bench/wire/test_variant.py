"""The deployment that the wire benchmark runs. These tests only load it, and open no socket."""

import pytest
from support.chunk_policies import ramp
from support.quadruped_files import quadruped_file

from sim2real_ros.examples import ARM, QUADRUPED
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.bench.wire.variant import DOMAIN_VARIABLE, Wired
from sim2real_ros.nodes.bringup.processes import processes

SLOTS = {
    f"{leg}_{part}_joint": 3 * number + place
    for number, leg in enumerate(("RL", "RR", "FL", "FR"))
    for place, part in enumerate(("hip", "thigh", "calf"))
}


@pytest.mark.parametrize(
    "driver",
    [
        {"type": "unitree_go", "slots": SLOTS, "motor_mode": 1},
        {"type": "unitree_go", "slots": SLOTS, "motor_mode": 1, "interface": "eth0", "commands": "/real"},
        {"type": "joint_state", "commands": {"topic": "/real", "interface": "effort"}},
    ],
)
def test_whatever_the_driver_says_the_stack_is_on_loopback_in_the_private_domain(tmp_path, driver):
    wired = Wired(quadruped_file(tmp_path, robot={"driver": driver}), robot_domain=42)
    loaded = wired.load().settings.robot.driver
    assert (loaded.type, loaded.interface, loaded.domain) == ("unitree_go", "lo", 42)
    assert [output.topic for output in loaded.outputs] == ["lowcmd"]


def test_a_unitree_driver_keeps_its_motor_numbers_and_its_period(tmp_path):
    driver = {"type": "unitree_go", "slots": SLOTS, "motor_mode": 1, "period": 0.002}
    wired = Wired(quadruped_file(tmp_path, robot={"driver": driver}), robot_domain=42)
    loaded = wired.load().settings.robot.driver
    assert (loaded.slots, loaded.period) == (SLOTS, 0.002)


def test_a_process_that_is_given_no_private_domain_refuses_to_load(monkeypatch):
    monkeypatch.delenv(DOMAIN_VARIABLE, raising=False)
    with pytest.raises(InputError, match="must name a private domain"):
        Wired(ARM).load()


def test_it_has_the_processes_of_hardware_and_no_command_line_names_that_back_end():
    wired = Wired(QUADRUPED, robot_domain=42)
    commands = processes(wired, wired.load())
    assert commands.keys() == {"driver", "backstop", "supervisor", "policy", "logger", "gates"}
    assert all("--backend=mujoco" in command for command in commands.values())


def test_a_walker_gets_its_velocity_from_the_estimator_since_a_low_state_has_no_odometry(tmp_path):
    file = quadruped_file(tmp_path, robot={"odometry": {"source": "topic"}})
    assert len(Wired(file, robot_domain=42).load().feet) == 4


def test_a_zone_in_the_odometry_frame_is_given_as_the_reason(tmp_path):
    zone = {"name": "room", "keep": "inside", "min": [-9, -9, -9], "max": [9, 9, 9]}
    file = quadruped_file(tmp_path, robot={"odometry": {"source": "topic"}}, safety={"zones": [zone]})
    with pytest.raises(InputError, match=r"with a Unitree driver.*needs the base's pose"):
        Wired(file, robot_domain=42).load()


def test_chunks_are_given_as_the_reason(tmp_path):
    deployment = ramp(tmp_path)
    deployment.path.write_text(deployment.text)
    with pytest.raises(InputError, match="a command is not made from one state"):
        Wired(deployment.path, robot_domain=42).load()

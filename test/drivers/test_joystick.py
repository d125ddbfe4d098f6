import math

import pytest
from support.protocol_robots import arm_settings, hardware
from support.vendor_messages import decode, encode, header

from sim2real_ros.drivers.joystick import Joystick
from sim2real_ros.drivers.memory_bus import MemoryBus
from sim2real_ros.inputs.errors import InputError

PAD = {"estop_button": 1, "enable_button": 0, "axes": [1, {"axis": 0, "invert": True}, None], "deadzone": 0.2}
VELOCITY = {"type": "velocity", "min": [-0.5, -0.4, -1], "max": [1.0, 0.4, 1]}


class Pad:
    def __init__(self, goal=None, stamped=False, **joystick):
        settings = arm_settings()
        self.bus = MemoryBus()
        self.estops = []
        self.goals = []
        settings["joystick"] = {**PAD, **joystick}
        kind = "geometry_msgs/msg/PointStamped"
        if goal:
            settings["policy"].update(goal=goal, observations=["goal"])
            settings["gates"] = {}
            kind = "geometry_msgs/msg/Twist"
        if stamped:
            settings["topics"]["goal_stamped"] = True
            kind = "geometry_msgs/msg/TwistStamped"
        Joystick(hardware(settings).settings, self.bus)
        self.bus.subscribe_sensor("goal", kind, lambda data: self.goals.append(decode(kind, data)))
        self.bus.subscribe_sensor(
            "estop", "std_msgs/msg/Bool", lambda data: self.estops.append(bool(data[4]))
        )

    def send(self, axes=(0, 0), buttons=(1, 0), after=0.05):
        self.bus.time += after
        kind = "sensor_msgs/msg/Joy"
        self.bus.publisher("joy", kind)[0](
            encode(kind, header=header(self.bus.time), axes=axes, buttons=buttons)
        )


def test_each_message_is_one_heartbeat_and_the_button_presses_the_estop():
    pad = Pad()
    pad.send()
    pad.send(after=0)  # frozen
    pad.send(buttons=(0, 1))
    assert pad.estops == [False, True]


@pytest.mark.parametrize(
    ("axes", "held", "goal"),
    [((0, 1), 1, (1, 0)), ((0.6, -1), 1, (-0.5, -0.2)), ((0.1, 0.19), 1, (0, 0)), ((1, 1), 0, (0, 0))],
)
def test_the_sticks_span_the_goals_range_while_enabled(axes, held, goal):
    pad = Pad(VELOCITY)
    pad.send(axes, (held, 0))
    assert (pad.goals[0].linear.x, pad.goals[0].linear.y) == pytest.approx(goal)


def test_a_point_moves_from_its_initial_place_and_stays_in_its_box():
    pad = Pad()
    for _ in range(41):
        pad.send((0, 1) if pad.goals else (0, 0))
    assert [pad.goals[n].point.x for n in (0, 10, 40)] == pytest.approx([0.4, 0.45, 0.55])


@pytest.mark.parametrize(("axes", "buttons"), [((0, 0), (1,)), ((0,), (1, 0)), ((0, math.nan), (1, 0))])
def test_another_kind_of_joystick_gives_no_heartbeat_and_no_goal(axes, buttons):
    pad = Pad()
    with pytest.raises(ValueError, match="the joystick has only"):
        pad.send(axes, buttons)
    assert pad.estops == pad.goals == []


@pytest.mark.parametrize(
    ("joystick", "message"),
    [
        ({"axes": [0]}, "goal has 3 values"),
        ({"enable_button": 1}, "already"),
        ({"estop_topic": "x"}, "topics.estop"),
    ],
)
def test_a_wrong_joystick_setting_is_refused(joystick, message):
    with pytest.raises(InputError, match=message):
        Pad(**joystick)


def test_the_sticks_send_a_stamped_twist_in_the_base_frame_where_the_deployment_takes_one():
    pad = Pad(VELOCITY, stamped=True)
    pad.send(axes=(0, 1))
    assert pad.goals[-1].header.frame_id == ""
    assert pad.goals[-1].twist.linear.x == 1.0

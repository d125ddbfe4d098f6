"""The defaults, as the manual gives them."""

import dataclasses

import pytest
from support.two_link_robot import limits_of

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.safety.faults import Fault, Finding
from sim2real_ros.safety.settings import SafetySettings

ZONE = {"name": "pen", "keep": "inside", "min": [0, 0, 0], "max": [1, 1, 1]}
INTERLOCKS = {
    "temperature": {"trip": 80},
    "voltage": {"min": 20, "max": 28},
    "tracking": {"error": 1},
    "oscillation": {"velocity": 1},
    "zones": [ZONE],
}


def test_the_defaults_are_those_of_the_manual():
    s = parse(SafetySettings, {"safe_state": "hold", **INTERLOCKS}, Where())
    assert (s.blend_time, s.ramp_time, s.overspeed, s.heartbeat_from) == (0.5, 0.5, 1.25, "powered")
    assert (s.halt_time, s.observation_patience, s.derating_floor, s.tilt) == (1, 0.2, 0.5, None)
    assert dataclasses.astuple(s.timeouts) == (0.1, 2.0, None, 0.5, 0.5, None)
    assert (s.temperature.source, s.temperature.horizon, s.tracking.duration) == ("sensor", 30, 0.25)
    assert (s.oscillation.frequency, s.oscillation.window) == (8, 0.5)
    assert (s.zones[0].radius, s.zones[0].lookahead) == (0, 0.05)


def test_no_limit_can_be_changed_once_it_is_loaded():
    def check(value):
        if isinstance(value, tuple):
            for item in value:
                check(item)
        elif dataclasses.is_dataclass(value):
            for field in dataclasses.fields(value):
                with pytest.raises(dataclasses.FrozenInstanceError):
                    setattr(value, field.name, None)
                check(getattr(value, field.name))

    check((limits_of(**INTERLOCKS), Finding(Fault.ESTOP)))


def test_an_overspeed_has_no_patience_by_default_and_never_over_a_tenth_of_a_second():
    assert (
        limits_of().settings.overspeed_patience
        == limits_of(overspeed_patience=0).settings.overspeed_patience
        == 0
    )
    with pytest.raises(InputError, match=r"at most 0\.1,"):
        limits_of(overspeed_patience=0.11)

"""Which state each command answers, on made-up wires and logs of two joints in slots 3 and 1."""

import numpy as np
import pytest
from support.made_up_logs import log_of
from support.vendor_messages import STORE, build

from sim2real_ros.lab.bench.figure import Spoiled
from sim2real_ros.lab.bench.wire.attribution import Motors, first_safe_command, logged_answers, marked_answers
from sim2real_ros.lab.bench.wire.layout import layout_of
from sim2real_ros.lab.bench.wire.player import Trace

MOTORS = Motors("unitree_go", (3, 1))
TIME = np.arange(3.0)


def message(kind, field, first):
    motors = [{}] * 20
    motors[3] = first
    kind = f"unitree_go/msg/{kind}"
    return bytes(STORE.serialize_cdr(build(kind, {field: motors}), kind))


def trace_of(commands, first_tick=1):
    """`commands` has the first joint's fields, by when each arrived."""
    encoded = [message("LowCmd", "motor_cmd", fields) for fields in commands.values()]
    return Trace(first_tick, [], list(commands), encoded)


def first_joint(values):
    return np.column_stack([values, np.zeros(len(values))])


def log_with(read, sent, **steps):
    """Each of three cycles read the first joint at `read`, and the supervisor then sent it the target `sent`."""
    rows = {f"applied.{row}": (0, 0) for row in ("velocity", "effort", "kp", "kd")}
    rows |= {"applied.position": first_joint(sent), "run": 1, **steps}
    return log_of(time=TIME, policy={"state.position": first_joint(read)}, steps=rows)


def states_at(*positions):
    messages = [message("LowState", "motor_state", {"q": position}) for position in positions]
    return layout_of("unitree_go/msg/LowState").stack(messages)


def test_a_baselines_answer_is_the_first_command_with_the_states_tick():
    trace = trace_of(
        {1.0: {"tau": 99}, 2.0: {"tau": 100}, 3.0: {"tau": 100}, 4.0: {"tau": 107}}, first_tick=100
    )
    assert marked_answers(trace, MOTORS) == {0: 2.0, 7: 4.0}


def test_a_repeat_of_the_last_command_is_not_the_answer_to_a_newer_state():
    log = log_with(read=[0.1, 0.3, 0.5], sent=[1.1, 1.2, 1.3])
    wire = {1.0: {"q": 1.1}, 2.0: {"q": 1.1}, 3.0: {"q": 1.2}, 4.0: {"q": 1.2}, 5.0: {"q": 1.3}}
    answers = logged_answers(trace_of(wire), states_at(0.1, 0.2, 0.3, 0.4, 0.5), log, MOTORS)
    assert answers == {0: 1.0, 2: 3.0, 4: 5.0}


def test_a_cycle_is_left_out_if_its_command_is_that_of_the_one_before():
    log = log_with(read=[0.1, 0.2, 0.3], sent=[1.1, 1.1, 1.3])
    wire = {1.0: {"q": 1.1}, 2.0: {"q": 1.1}, 3.0: {"q": 1.3}}
    assert logged_answers(trace_of(wire), states_at(0.1, 0.2, 0.3), log, MOTORS) == {0: 1.0, 2: 3.0}


def test_a_step_that_answers_no_request_of_the_run_and_a_state_from_before_the_turn_are_left_out():
    log = log_with(read=[0.1, 0.9, 0.3], sent=[1.1, 1.2, 1.3], **{"signal.request_run": np.array([0, 1, 1])})
    wire = {1.0: {"q": 1.1}, 2.0: {"q": 1.2}, 3.0: {"q": 1.3}}
    assert logged_answers(trace_of(wire), states_at(0.1, 0.2, 0.3), log, MOTORS) == {2: 3.0}


def test_the_safe_command_of_a_robot_that_damps_is_the_first_with_no_stiffness():
    trace = trace_of({1.0: {"kd": 2}, 2.0: {"kp": 35}, 3.0: {"kd": 2}, 4.0: {"kd": 2}})
    assert first_safe_command(trace.since(1.5), log_with(TIME, TIME), MOTORS, only_damps=True) == 3.0


def test_the_safe_command_of_a_robot_that_holds_is_the_first_that_was_sent_with_a_stop_latched():
    log = log_with(TIME, sent=[1.1, 1.2, 1.3], latched=np.array([0, 0, 4]))
    trace = trace_of({1.0: {"q": 1.2}, 2.0: {"q": 1.3}, 3.0: {"q": 1.3}})
    assert first_safe_command(trace, log, MOTORS, only_damps=False) == 2.0
    with pytest.raises(Spoiled, match="no safe command"):
        first_safe_command(trace_of({1.0: {"q": 1.2}}), log, MOTORS, only_damps=False)

"""The fault table, as the manual gives it."""

from sim2real_ros.safety.faults import FAULT_BITS, Fault, Finding, Response

RESPONSES = {
    "warn": "late_command no_goal warm heating hot_hold",
    "derate": "overload_derating heat_derating",
    "refuse to arm": "no_data cooling not_ready",
    "controlled stop": "stale_lease stale_command observation_range overload overheat undervoltage "
    "not_standing bad_estimate stale_camera frozen_camera black_camera covered_camera bad_frame camera_clock "
    "empty_queue",
    "emergency stop": "estop estop_silent stalled competing_publisher stale_state frozen_state non_finite_state "
    "non_finite_command runaway position overspeed tracking oscillation tilt zone peak_current overvoltage "
    "collision",
}


def test_each_fault_has_the_response_that_the_manual_gives():
    expected = {fault: response for response, faults in RESPONSES.items() for fault in faults.split()}
    assert {fault.label: fault.response.label for fault in Fault} == expected


def test_responses_are_ordered_by_how_much_they_take_away():
    assert [(response, response.label) for response in Response] == list(enumerate(["none", *RESPONSES]))


def test_a_log_has_one_bit_for_each_fault_and_a_float_holds_them_all():
    assert [FAULT_BITS[fault] for fault in Fault] == [2**place for place in range(len(Fault))]
    assert len(Fault) <= 53


def test_every_sentence_can_be_said_and_a_joints_name_stays_text():
    assert all(str(Finding(fault, "hip", 1.0, 2.0, " Wait.")).endswith(".") for fault in Fault)
    assert str(Finding(Fault.WARM, "{value}")) == "{value} is at 0 °C. Its warning level is 0 °C."

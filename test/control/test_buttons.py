"""Who holds an e-stop topic, on injected time."""

import math

import pytest

from sim2real_ros.control.buttons import UNKNOWN_PUBLISHER, Buttons, Delivery, Message
from sim2real_ros.control.standing_presses import StandingPresses
from sim2real_ros.safety.authority import EstopSources, Signals

ANY = Delivery(False, False)
RELIABLE = Delivery(True, False)
STORED = Delivery(True, True)
WALL = b"wall"
WATCH = b"watch"


def new_buttons(ids_are_listed=True):
    """The buttons, and a function that gives the signals once any momentary press is over."""
    estops = EstopSources(1, 0.5)

    def signals():
        found = Signals()
        for _ in range(2):
            estops.report(found, 1000.0)
        return found

    return Buttons(estops, 0, "estop", ids_are_listed), signals


def test_a_heartbeat_does_not_release_anothers_press():
    buttons, signals = new_buttons()
    assert buttons.receive(ANY, [Message(WALL, 1, True), Message(WATCH, 2, False)], 1.0)
    assert not buttons.receive(ANY, [Message(WATCH, 3, False)], 9.0)
    assert (signals().estop, signals().heartbeat_time) == (True, 9.0)
    buttons.receive(ANY, [Message(WALL, 4, False)], 10.0)
    assert not signals().estop


@pytest.mark.parametrize("newest", [True, False])
def test_a_late_copy_by_another_subscription_does_not_undo_a_newer_message(newest):
    buttons, signals = new_buttons()
    buttons.receive(ANY, [Message(WALL, 5, newest)], 1.0)
    tripped = buttons.receive(RELIABLE, [Message(WALL, 4, not newest)], 1.0)
    assert signals().estop == newest
    assert tripped != newest  # a press that only the reliable subscription brought still stops the robot


def test_a_button_whose_clock_is_set_back_still_holds_and_releases():
    buttons, signals = new_buttons()
    buttons.receive(ANY, [Message(WALL, 900, False), Message(WALL, 100, True)], 1.0)
    assert signals().estop
    buttons.receive(ANY, [Message(WALL, 50, False)], 2.0)
    assert not signals().estop


def test_of_a_stored_history_only_each_publishers_last_word_counts_and_as_no_heartbeat():
    buttons, signals = new_buttons()
    assert not buttons.receive(STORED, [Message(WATCH, 1, True), Message(WATCH, 2, False)], 1.0)
    assert buttons.receive(STORED, [Message(WALL, 1, True), Message(WATCH, 3, False)], 1.0)
    assert (list(buttons.holders()), signals().heartbeat_time) == ([WALL], -math.inf)


def test_only_a_publisher_that_has_been_gone_for_a_second_is_released_and_only_when_asked():
    buttons, signals = new_buttons()
    buttons.receive(ANY, [Message(WALL, 1, True)], 0.0)
    buttons.update_listing({WALL: "/wall"}, 100.0)
    buttons.release_departed(200.0)
    assert buttons.describe_holders(200.0) == [
        "The node /wall holds the e-stop on estop. Only it can release it."
    ]
    buttons.update_listing({WALL: "/wall"}, 200.0)
    buttons.update_listing({b"restarted": "/wall"}, 200.5)
    buttons.receive(ANY, [Message(b"restarted", 2, False)], 200.5)
    buttons.release_departed(200.999)
    assert "may still be there" in buttons.describe_holders(200.999)[0]
    assert "/wall pressed the e-stop on estop, and has left" in buttons.describe_holders(201.0)[0]
    buttons.update_listing({}, 900.0)
    assert signals().estop
    buttons.release_departed(900.0)
    assert not signals().estop
    buttons.receive(STORED, [Message(WALL, 1, True)], 901.0)  # its link was only down
    assert signals().estop


def test_a_restored_press_is_not_released_before_its_publisher_can_have_been_found():
    buttons, signals = new_buttons()
    buttons.restore({WALL: "/wall"})
    buttons.update_listing({}, 10.0)
    buttons.release_departed(14.999)
    assert signals().estop
    buttons.release_departed(15.0)
    assert not signals().estop


def test_where_the_graph_has_other_ids_every_listed_publisher_must_say_false_before_a_release():
    buttons, signals = new_buttons(ids_are_listed=False)
    buttons.update_listing({b"1": "/wall", b"2": "/watch"}, 0.0)
    buttons.receive(ANY, [Message(WALL, 1, True), Message(WATCH, 1, False)], 5.0)
    buttons.release_departed(9.0)
    assert "does not say which it is, of: /wall, /watch" in buttons.describe_holders(9.0)[0]
    buttons.update_listing({b"1": "/wall"}, 10.0)  # either may have left
    buttons.receive(ANY, [Message(WATCH, 2, False)], 10.5)  # and this may have been on its way
    buttons.release_departed(20.0)
    assert signals().estop
    buttons.update_listing({b"3": "/watch"}, 21.0)
    buttons.receive(ANY, [Message(b"new watch", 3, False)], 22.5)
    buttons.release_departed(22.5)
    assert not signals().estop


def test_a_press_with_no_id_stands_until_the_topic_has_no_publisher():
    buttons, signals = new_buttons(ids_are_listed=False)
    buttons.update_listing({b"1": "/wall"}, 0.0)
    buttons.receive(ANY, [Message(UNKNOWN_PUBLISHER, 1, True), Message(UNKNOWN_PUBLISHER, 2, False)], 5.0)
    buttons.release_departed(9.0)
    assert signals().estop
    buttons.update_listing({}, 10.0)
    buttons.release_departed(10.0)
    assert not signals().estop


def test_the_file_holds_the_standing_presses_and_goes_with_the_last(tmp_path):
    path = tmp_path / "estop.json"
    first = StandingPresses(path)
    assert first.load(["estop"]) == {}
    first.save({"estop": {b"\x01\xff": "/wall"}, "spare": {}})
    first.close()
    assert path.read_text() == '{"estop": {"01ff": "/wall"}}'
    second = StandingPresses(path)
    assert second.load(["estop"]) == {"estop": {b"\x01\xff": "/wall"}}
    second.save({"estop": {}})
    second.close()
    assert not path.exists()


@pytest.mark.parametrize("text", ["", "[]", '{"estop": 1}', '{"estop": {"zz": ""}}'])
def test_a_damaged_file_counts_as_a_press_on_every_topic(tmp_path, capsys, text):
    (tmp_path / "estop.json").write_text(text)
    assert StandingPresses(tmp_path / "estop.json").load(["a", "b"]) == {
        "a": {UNKNOWN_PUBLISHER: ""},
        "b": {UNKNOWN_PUBLISHER: ""},
    }
    assert "estop.json cannot be read" in capsys.readouterr().err

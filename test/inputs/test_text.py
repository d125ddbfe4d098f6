import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.text import one_line, printable, sendable


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("a\nb\r\tc", r"a\nb\r\tc"),
        ("\x1b[2J\x9b\x85\x7f", r"\x1b[2J\x9b\x85\x7f"),
        ("a\u2028b\u2029\u202e\u2066", r"a\u2028b\u2029\u202e\u2066"),
        (os.fsdecode(b"Jos\xe9 \x80\xff"), r"Jos\xe9 \x80\xff"),
        ("\ud800\n", r"\ud800\n"),
        ("José, 李, 80 °C, C:\\new", "José, 李, 80 °C, C:\\new"),
    ],
)
def test_what_cannot_be_shown_becomes_an_escape(typed, shown):
    assert one_line(typed) == shown


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_becomes_one_line_that_a_second_pass_leaves_alone(text):
    line = one_line(text)
    assert line.isprintable()
    assert one_line(line) == one_line(sendable(text)) == line


def test_a_message_keeps_its_own_line_ends():
    assert printable("Cannot start:\n- a\rb") == "Cannot start:\n- a\\rb"


def test_a_request_keeps_all_that_ros_can_carry():
    assert sendable(os.fsdecode(b"a\n\xff\0b")) == "a\n\\xff\\x00b"


def test_an_error_names_a_file_and_a_field_in_one_line():
    assert str(Where("a\nb", "c\nd").error("is wrong")) == r"a\nb: c\nd: is wrong"

"""The gate manager's answers."""

import pytest

from sim2real_ros.gates.replies import refusal


def test_a_refusal_cannot_be_turned_into_a_yes():
    reply = refusal("start", ["No."])
    with pytest.raises(AttributeError):
        reply.ok = True
    assert not reply.ok

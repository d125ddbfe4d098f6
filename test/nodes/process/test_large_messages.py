"""The Fast DDS profile of a process that carries frames. `test_camera_graph.py` sends frames through it."""

import os
from xml.etree import ElementTree

import pytest

from sim2real_ros.nodes.process.large_messages import large_messages

VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"


@pytest.fixture(autouse=True)
def no_profile(monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)


def test_each_camera_has_a_profile_under_its_name_on_the_graph():
    with large_messages(["wrist", "/top"], "left", ["--ros-args", "-r", "wrist:=d405/image", "-r", "a:=b"]):
        readers = ElementTree.parse(os.environ[VARIABLE]).findall("{*}data_reader")
    assert {reader.get("profile_name") for reader in readers} == {"/left/wrist", "/left/d405/image", "/top"}
    assert VARIABLE not in os.environ


def test_nothing_changes_without_cameras_or_with_a_profile_of_the_users(monkeypatch):
    with large_messages([]):
        assert VARIABLE not in os.environ
    monkeypatch.setenv(VARIABLE, "mine.xml")
    with large_messages(["wrist"]):
        assert os.environ[VARIABLE] == "mine.xml"
    assert os.environ[VARIABLE] == "mine.xml"


@pytest.mark.parametrize(("localhost_only", "addresses"), [("1", ["127.0.0.1"]), ("0", [])])
def test_a_process_that_is_confined_to_loopback_stays_so(monkeypatch, localhost_only, addresses):
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", localhost_only)
    with large_messages(["wrist"]):
        allowed = ElementTree.parse(os.environ[VARIABLE]).findall(".//{*}interfaceWhiteList/{*}address")
    assert [address.text for address in allowed] == addresses

"""E-stop sources, and what a supervisor assumes before it has heard anything."""

import dataclasses

from support.two_link_robot import INF

from sim2real_ros.safety.authority import EstopSources, Mode, Phase, Signals


def report(sources, now):
    signals = Signals()
    sources.report(signals, now)
    return signals


def test_logs_store_modes_and_phases_by_these_numbers():
    assert {mode.label: mode for mode in Mode} == {"shadow": 0, "tethered": 1, "powered": 2}
    assert dict(Phase.__members__) == {"IDLE": 0, "PREPARE": 1, "RUN": 2, "STOP": 3, "CLOSE": 4}


def test_at_first_nothing_has_been_heard():
    expected = (0, 0, 0, -INF, -INF, 0, -1, -1, 0, 0, -INF, 0, 0, 0, 0, -1, 0, INF, 0)
    assert dataclasses.astuple(Signals()) == expected
    signals = report(EstopSources(2, 0.5), 0.0)
    assert (signals.estop, signals.heartbeat_time) == (False, -INF)


def test_the_heartbeat_is_that_of_the_source_silent_longest():
    sources = EstopSources(2, 0.5)
    sources.hear(0, False, 3.0)
    assert report(sources, 3.0).heartbeat_time == -INF
    sources.hear(1, False, 2.0)
    signals = report(sources, 3.0)
    assert (signals.estop, signals.heartbeat_time) == (False, 2.0)


def test_no_source_can_release_for_another_and_silence_releases_nothing():
    sources = EstopSources(2, 0.5)
    sources.hear(0, True, 1.0)
    sources.hear(1, False, 100.0)
    assert report(sources, 100.0).estop and report(sources, 101.0).estop
    sources.hear(0, False, 101.0)
    assert not report(sources, 101.0).estop


def test_a_publishers_press_stands_until_that_publisher_releases_it():
    sources = EstopSources(2, 0.5)
    sources.hold(1, b"wall", True)
    sources.hold(1, b"desk", True)
    sources.hold(1, b"watch", False)
    sources.hold(0, b"wall", False)
    sources.hear(1, False, 100.0)
    assert (sources.holders(0), sources.holders(1)) == ([], [b"desk", b"wall"])
    sources.hold(1, b"desk", False)
    assert report(sources, 100.0).estop
    sources.hold(1, b"wall", False)
    assert not report(sources, 100.0).estop


def test_a_beat_releases_nothing_and_a_release_is_no_beat():
    sources = EstopSources(1, 0.5)
    sources.hold(0, b"wall", False)
    assert report(sources, 1.0).heartbeat_time == -INF
    sources.hear(0, True, 1.0)
    sources.beat(0, 7.0)
    signals = report(sources, 7.0)
    assert (signals.estop, signals.heartbeat_time, sources.holders(0)) == (True, 7.0, [])


def test_a_press_stands_for_the_timeout_however_soon_it_is_released():
    sources = EstopSources(1, 0.5)
    sources.hear(0, True, 1.0)
    sources.hear(0, False, 1.0)
    assert [report(sources, now).estop for now in (1.0, 1.499, 1.5)] == [True, True, False]


def test_a_momentary_press_reaches_the_next_step_however_late():
    sources = EstopSources(1, 0.5)
    sources.press(1.0)
    assert [report(sources, 60.0).estop for _ in range(2)] == [True, False]

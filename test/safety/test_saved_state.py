"""What a supervisor carries into a run. Logs store it, so its keys are a format."""

import json

import pytest
from support.two_link_robot import HOLD, NAN, PERIOD, SHADOW, Bench

from sim2real_ros.record.memory import restore_memory, save_memory
from sim2real_ros.safety.arming import ARMED, OFF
from sim2real_ros.safety.authority import Phase

SAFE_STATE = "anchor load guessed strayed_at moved_by_others rested braked still_since taken_at time"
KEYS = {
    "supervisor": "engaged latched time",
    "arming": "activity mode run since prepared",
    "heat": "load winding effort_scale warm squares elapsed overheated",
    "freeze": "readings since",
    "shaper": "applied in_shadow",
    "safe_state": SAFE_STATE,
    "shadow_safe_state": SAFE_STATE,
    "effort_reports": "bias at_rest trusted",
    "shadow_effort_reports": "bias at_rest trusted",
}
SETTINGS = {
    "motors": {"peak_current": 5, "rated_current": 3},
    "temperature": {"trip": 80},
    "safe_state": {**HOLD, "when_hot": "lower"},
}


def test_the_saved_state_has_exactly_these_keys():
    memory = save_memory(Bench().supervisor)
    assert {part: set(values) for part, values in memory.items()} == {
        part: set(keys.split()) for part, keys in KEYS.items()
    }


def holding():
    """Stopped at zero, with a load of 1 N·m and a bias of 0.125. The target is 0.125."""
    bench = Bench(**SETTINGS)
    bench.state.effort[:] = 1.125
    bench.ask(0.1)
    bench.running().wait(1)
    bench.state.current[:] = 3.5
    bench.signals.estop = 1
    bench.step()
    bench.signals.estop = 0
    assert bench.applied[0] == pytest.approx([0.125, 0.125])
    return bench


def after_a_shadow_run():
    bench = holding()
    bench.step(), bench.supervisor.reset()
    bench.ask(-0.1)
    bench.running(SHADOW).lease(Phase.STOP)
    assert bench.wait(0.5) == OFF and not bench.sent
    return bench


def lowering():
    bench = holding()
    bench.state.temperature[0] = 80
    bench.wait(0.125)
    bench.state.temperature[0] = 75  # only the memory says that it was at its limit
    assert bench.applied[0] == pytest.approx([0.1125, 0.125])
    return bench


def being_moved():
    bench = holding()
    bench.wait(0.25)
    bench.state.position[0] = 0.5
    bench.state.velocity[0] = 1
    bench.wait(0.125)
    assert bench.applied[0] == pytest.approx([0.625, 0.125])
    return bench


def stopped_without_a_state():
    bench = Bench(**SETTINGS).running()
    bench.state.position[0] = NAN
    assert bench.step() == OFF
    bench.state.position[0] = 0.25
    return bench


def carry_on(bench):
    """Each step's command through a hold that is pushed, then moved, and through the start of the next run."""
    bench.state.velocity[:] = 0
    for position, effort in ((0, 1.125), (-0.125, 2.125), (0.25, 2.125)):
        for _ in range(10):
            bench.step()
            yield bench.sent, bench.applied.tobytes(), bench.supervisor.obstacles()
            bench.state.effort[:] = effort
            bench.state.position[1] = position
    bench.state.temperature[:] = 25
    bench.step(), bench.supervisor.reset()
    assert bench.start() == ARMED
    for _ in range(4):
        bench.step(PERIOD / 2)
        yield bench.sent, bench.applied.tobytes(), json.dumps(save_memory(bench.supervisor))


@pytest.mark.parametrize(
    "scene", [holding, after_a_shadow_run, lowering, being_moved, stopped_without_a_state]
)
def test_a_supervisor_restored_from_it_goes_on_identically(scene):
    first = scene()
    second = Bench(**SETTINGS)
    restore_memory(second.supervisor, json.loads(json.dumps(save_memory(first.supervisor))))
    second.now = first.now
    second.state.values[:] = first.state.values
    second.supervisor.request[:] = first.supervisor.request
    for name in ("run", "mode", "phase", "request_run"):
        setattr(second.signals, name, getattr(first.signals, name))
    assert list(carry_on(second)) == list(carry_on(first))

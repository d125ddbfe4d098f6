"""What the short demo shortens, and that the full one shortens nothing."""

from sim2real_ros.deployment.fingerprint import fingerprint
from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.lab.tours.demo import demo_bringup, demo_goals


def test_the_full_demo_runs_the_bundled_deployment_as_it_is(tmp_path):
    bringup = demo_bringup(tmp_path, full=True)
    gates = bringup.load().settings.gates
    assert bringup.deployment == ARM
    assert gates.runs == 5
    assert gates.checks.tethered == ("drill",)
    assert len(set(demo_goals(bringup))) == 5


def test_the_short_demo_has_shorter_gates_and_the_same_safety_settings(tmp_path):
    bringup = demo_bringup(tmp_path, full=False)
    settings = bringup.load().settings
    assert settings.gates.runs == 2
    assert settings.gates.checks.tethered == ("drill-in-process",)
    assert settings.safety == load_deployment(ARM).settings.safety
    assert len(set(demo_goals(bringup))) == 2


def test_what_the_short_demo_earns_does_not_count_for_the_bundled_arm(tmp_path):
    short = demo_bringup(tmp_path, full=False).load()
    assert fingerprint(short).portable != fingerprint(load_deployment(ARM)).portable

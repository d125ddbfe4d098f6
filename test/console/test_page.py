"""The page in headless Chromium, beside simulated stacks. What a click did is judged by the simulator's truth."""

import io
import json
import signal

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from support.command_line import sim2real
from support.console import LAPTOP, PATIENCE, TABLET, Hands, chromium, console, write_deployment

from sim2real_ros.examples import example_path
from sim2real_ros.gates.signing import make_key
from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import private_domain, sandbox
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import reliable
from sim2real_ros.record.reader import read_run
from sim2real_ros.sim.witness import Sight
from sim2real_ros.wire.plain import decode_json

pytestmark = [pytest.mark.xdist_group("console page"), pytest.mark.timeout(1200)]
ARM = example_path("example:arm")
QUADRUPED = example_path("example:quadruped")
HOSTILE = '<img src=x onerror="document.title=1"><b>{1+1}</b> [a](b) &lt;'
SMALL = {"width": 700, "height": 600}  # for the 3D view, which has no graphics card here


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


class Truth:
    """Where the simulated robot really is."""

    def __init__(self, operator):
        self._operator = operator
        self._last = None
        operator.in_thread(
            lambda: operator.graph.subscribe(names.TRUTH, names.STRING, self._store, reliable(1))
        )

    def _store(self, data):
        self._last = data

    def after(self, seconds):
        """Return the truth once this much simulated time has passed."""
        until = self._operator.status()["time"] + seconds
        self._operator.wait_for(
            lambda _: self._last and decode_json(self._last)["time"] >= until, limit=PATIENCE
        )
        return Sight.from_json(decode_json(self._last))

    def pace(self):
        """Return the first frame's speed over the ground in the next second, in m/s."""
        first = self.after(0)
        last = self.after(1)
        return np.linalg.norm((last.places - first.places)[0, :2]) / (last.time - first.time)


def make_suggested_runs(hands, box, mode):
    for missing in range(box.operator.review()["missing_runs"], 0, -1):
        hands.sees("#suggestion", f"{missing} more run(s)")
        hands["#use-suggestion"].click()
        assert f"has started in {mode}" in hands.start(mode)
        run = box.operator.status()["run"]
        hands.sees("#status", f"last run{run} passed")
        expect(hands["#support"]).not_to_be_checked()
    hands.sees("#suggestion", "No more runs are needed")


def approve(hands, mode):
    hands.sees("#evidence-title", f"to {mode}: ready")
    assert f"Cleared for {mode}" in hands.click("#approve")
    hands.screen("live")
    hands.sees("#chips", f"cleared for {mode}")


def colours_in_view(hands):
    """Return which of the legend's colours the 3D view shows, below the legend."""
    picture = Image.open(io.BytesIO(hands["#scene"].screenshot())).convert("RGB")
    red, green, blue = np.array(picture, dtype=int)[40:].transpose(2, 0, 1)
    masks = {
        "measured": (blue > red + 5) & (blue < 190),
        "requested": red > blue + 40,
        "goal": (green > red + 40) & (green > blue + 20),
    }
    return {name for name, mask in masks.items() if mask.sum() > 8}


def wait_for_colours(hands, wanted):
    assert any(colours_in_view(hands) == wanted for _ in range(100)), colours_in_view(hands)


def test_the_arm_goes_from_shadow_to_powered_by_clicks_with_signed_approvals(browser, tmp_path):
    key = tmp_path / "operator.key"
    keys = {HOSTILE: make_key(key)}
    folder = tmp_path / "<i>home"
    file = write_deployment(
        ARM, tmp_path / "arm.yaml", lambda data: data["gates"].update(approval={"keys": keys})
    )
    with (
        sandbox(Bringup(file, home=folder, lockstep=True)) as box,
        console(box.domain, "--operator", HOSTILE, "--key", key) as served,
        Hands(browser, served.url) as hands,
    ):
        received = []
        hands.page.on(
            "websocket", lambda socket: socket.on("framereceived", lambda text: received.append(text))
        )
        hands.page.reload()
        make_suggested_runs(hands, box, "shadow")
        hands.screen("evidence")
        hands.sees("#verdict", "check: not run")
        expect(hands["#approve"]).to_be_disabled()
        hands.click("#run-checks")
        hands.sees("#check-lines", "<i>home")
        expect(hands["i"]).to_have_count(0)
        hands["#note"].fill(HOSTILE)
        approve(hands, "tethered")

        hands.sees("#start", "Start shadow")  # a promotion does not change what the button means
        hands["#mode"].select_option("tethered")
        assert "No one has confirmed" in hands.click("#start")
        make_suggested_runs(hands, box, "tethered")
        hands.screen("evidence")
        hands.sees("#findings", "runs with motors2 of 2")
        hands.sees("#findings", "The deployment is the one that was approved.")
        approve(hands, "powered")

        hands.fill(3, (0.45, 0.1, 0.3))
        assert "heartbeat" in hands.start("powered")  # an open page is none
        box.operator.heartbeat = True
        truth = Truth(box.operator)
        assert "has started in powered" in hands.start("powered")
        run = box.operator.status()["run"]
        hands.sees("#status", f"last run{run} passed")
        assert np.linalg.norm(truth.after(0).places - (0.45, 0.1, 0.3), axis=1).min() < 0.02

        hands.sees("#status", f"approved by {HOSTILE}")
        hands.screen("evidence")
        hands.sees("#evidence-title", "the last gate")
        hands["#promotion"].select_option(index=2)
        hands.sees("#evidence-title", "From shadow to tethered")
        hands.sees("#verdict", f"Signed and approved by {HOSTILE}")
        hands.sees("#verdict", f"Note: {HOSTILE}")
        hands.sees("#findings", "shadow runs2 of 2")
        hands.sees("#findings", "runs with motors0 of 0")  # as it stood then
        hands.sees("#findings", "50%, met")
        hands.sees("#findings", "tool ends within 0.01 m of the goal")
        expect(hands["#findings"]).not_to_contain_text("cannot tell")
        expect(hands["img, b, i, a"]).to_have_count(0)
        assert hands.page.title() == "sim2real console"

        for size in (TABLET, LAPTOP):
            hands.page.set_viewport_size(size)
            for screen in ("live", "evidence", "runs"):
                hands.screen(screen)
                hands.page.evaluate(
                    "() => document.querySelectorAll('*').forEach((each) => each.scrollBy(9e3, 9e3))"
                )
                assert hands.estop_is_in_view()

        log = read_run(folder / f"arm/mujoco/logs/run-{run:06d}-powered.mcap")
        hands["#run-list button"].first.click()
        hands.sees("#showing", f"Recording of run {run}, NOT live")
        elbow = log.supervisor["state.position"][:, 2]
        hands["#joint"].select_option("elbow")
        hands.sees("#plots output >> nth=0", f"{elbow[0]:.3f} →")
        hands["#slider"].fill("2.9")
        hands.sees("#moment", "2.90 of")
        shown = float(hands["#plots output"].first.inner_text().split()[0])
        assert shown == pytest.approx(elbow[-1], abs=0.01)
        hands.sees("#played-state", "Goal: 0.45, 0.1, 0.3")
        assert abs(elbow[-1] - elbow[0]) > 0.1

        hands.screen("evidence")
        hands["#promotion"].select_option(index=0)
        hands.sees("#evidence-title", "the last gate")
        assert hands.click("#demote") == "Demoted to tethered."
        secret = key.read_text().splitlines()[1]
        assert received and not any(secret in text or key.name in text for text in received)

    code, history = sim2real("audit", "--home", folder)
    assert code == 0
    assert history.count("(signed)") == 2


@pytest.mark.long
def test_the_quadruped_goes_from_shadow_to_powered_by_clicks_and_stops_for_a_closed_tab_and_the_estop(
    browser, tmp_path
):
    def forward_and_back(data):  # so that two runs cover the goals
        data["policy"]["goal"].update(min=[-0.5, 0, 0], max=[0.8, 0, 0])
        data["gates"]["checks"]["tethered"] = []

    file = write_deployment(QUADRUPED, tmp_path / "dog.yaml", forward_and_back)
    with sandbox(Bringup(file, home=tmp_path, lockstep=True)) as box, console(box.domain) as served:
        with Hands(browser, served.url, TABLET) as hands:
            hands["#operator"].fill("Ada")
            for mode, gate in (("shadow", "tethered"), ("tethered", "powered")):
                make_suggested_runs(hands, box, mode)
                hands.screen("evidence")
                approve(hands, gate)
            truth = Truth(box.operator)
            hands.click("#lie-down")
            assert truth.after(0).height < 0.15
            box.operator.heartbeat = True
            hands["#mode"].select_option("powered")
            hands.click("#stand")
            hands.sees("#chips", "cleared for powered")
            hands.sees("#chips", "motors ON, standing")
            assert truth.after(0).height > 0.25

            hands.fill("", (0.8, 0, 0))
            assert "outside what the policy is cleared for" in hands.start("powered")
            hands.fill("", (0.4, 0, 0))
            assert "has started in powered" in hands.start("powered")
            truth.after(1)
            assert truth.pace() == pytest.approx(0.4, abs=0.1)

        box.operator.wait_for(
            lambda status: status["phase"] == "idle", "the closed tab's run to stop", PATIENCE
        )
        assert truth.pace() < 0.02
        assert truth.after(0).height > 0.25

        with Hands(browser, served.url, TABLET) as hands:
            hands.sees("#banner", "the page that gave its goal was closed")
            hands.fill("", (0.2, 0, 0))
            assert "has started in powered" in hands.start("powered")
            hands["#goal input"].first.fill("0.5")
            hands.click("#send-goal")
            truth.after(1)
            assert truth.pace() == pytest.approx(0.5, abs=0.1)
            hands.screen("evidence")
            assert hands.click("#estop") == "The e-stop is latched."
            assert truth.after(3).height < 0.15  # an ordinary stop would have left it standing
            assert truth.pace() < 0.02
            hands.sees("#banner", "LATCHED")
            hands.screen("live")
            hands.sees("#chips", "cleared for tethered")
            assert "Reset." in hands.click("#put-back")
            expect(hands["#banner"]).to_be_empty()


def test_a_page_waits_for_its_stack_says_when_it_or_the_console_is_lost_and_keeps_no_click(browser, tmp_path):
    def shows_nothing_as_live():
        hands.sees("#chips", "state unknown")
        expect(hands["#joints tbody tr"]).to_have_count(0)
        expect(hands["#start"]).to_be_disabled()
        assert not any(character.isdigit() for character in "".join(hands["#plots output"].all_inner_texts()))

    with (
        private_domain() as domain,
        console(domain) as served,
        Hands(browser, served.url, SMALL, True) as hands,
    ):
        hands.sees("#banner", "Waiting for a stack")
        expect(hands["#scene-note"]).to_be_empty()  # the 3D view has connected
        with sandbox(Bringup(ARM, home=tmp_path, lockstep=True), domain) as box:
            hands.sees("#joints", "elbow1.300")
            wait_for_colours(hands, {"measured"})
            hands.fill("", (0.4, -0.25, 0.45))
            assert "has started in shadow" in hands.start("shadow")
            wait_for_colours(hands, {"measured", "requested", "goal"})
            assert "has stopped" in hands.click("#stop")
        hands.sees("#banner", "LOST THE STACK")
        shows_nothing_as_live()
        wait_for_colours(hands, set())
        hands.screen("runs")
        hands["#run-list button"].click()
        hands["#slider"].fill("0.2")
        wait_for_colours(hands, {"measured", "requested", "goal"})
        hands.screen("live")
        assert "THE E-STOP FAILED" in hands.click("#estop")

        with sandbox(Bringup(QUADRUPED, home=tmp_path, lockstep=True), domain) as box:
            hands.sees("#name", "quadruped")
            hands.sees("#joints", "FL_thigh_joint0.8")
            expect(hands["#banner"]).to_be_empty()
            wait_for_colours(hands, {"measured"})
            hands["#three-d"].uncheck()

            served.send_signal(signal.SIGSTOP)
            try:
                hands.page.evaluate("() => byId('start').onclick()")  # before the page can know
                hands.sees("#banner", "LOST THE CONSOLE")
                shows_nothing_as_live()
                hands.sees("#answer", "The console was lost before it answered")
                hands["#estop"].click()
                hands.sees("#answer", "THE E-STOP FAILED")
            finally:
                served.send_signal(signal.SIGCONT)
            hands.sees("#chips", "cleared for shadow")
            hands.fill(0.2, (0.1, 0, 0))
            assert (
                hands.start("shadow") == "Run 1 has started in shadow."
            )  # the first, and nothing is latched
            assert box.operator.wait_for_verdict(1)["log"]
            goals = read_run(tmp_path / "quadruped/mujoco/logs/run-000001-shadow.mcap").policy["goal"]
            assert goals[0] == pytest.approx([0.1, 0, 0])

        other = browser.new_page()
        other.set_content(f"<iframe src={json.dumps(served.url)}></iframe>")
        assert other.frames[1].locator("#estop").count() == 0
        other.close()

"""Draw the manual's pictures into docs/pictures/, by running `sim2real` on the bundled examples.

Name pictures to draw only those. It needs Graphviz, Chromium and, without a display, OSMesa:
`apt install graphviz chromium libosmesa6`.
"""

from __future__ import annotations

import argparse
import contextlib
import html
import json
import os
import pty
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml
from PIL import Image
from playwright.sync_api import sync_playwright

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import example_path
from sim2real_ros.lab.tours.workspace import write_arm_with_short_gates
from sim2real_ros.lab.train.derived import source_data

os.environ.setdefault("MUJOCO_GL", "osmesa")  # MuJoCo reads it on import

import mujoco

ROOT = Path(__file__).resolve().parent.parent
PICTURES = ROOT / "docs/pictures"
ARM = ROOT / "sim2real_ros/examples/arm"
SIM2REAL = [sys.executable, "-m", "sim2real_ros"]
# The operator's commands go to a namespace of our own, so that they can reach no other stack.
NAMESPACE = f"--namespace pictures_{os.getpid()}"
PATIENCE = 600  # s, for any one step

RUNS = 5  # at each gate, as by default
GOAL = (0.5, -0.25, 0.2)  # m
GOAL_FLAG = "--goal " + ",".join(map(str, GOAL))
# How the arm of the gap report differs from its model. docs/tutorials/close-the-gap.md uses the same.
CALIBRATION = {
    "version": 1,
    "joints": {"shoulder_pan": {"delay": 0.02}, "elbow": {"coulomb_friction": 2.0}},
}

CURSOR_HOME = "\x1b[H"  # each frame of `watch` begins with it
ARM_HAS_TURNED = re.compile(
    r"shoulder_pan +2\.[45]"
)  # its margin is 2.9 rad at the start, and 2.45 at the goal
ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
TERMINAL_PAGE = """<meta charset="utf-8"><body style="margin: 0; background: #1b1f27">
<pre style="margin: 20px; color: #e6e9ef; font: 15px/21px 'DejaVu Sans Mono', monospace">{}</pre>"""


def sim2real(folder: Path, line: str, may_fail: bool = False) -> str:
    """Run a command in `folder`, and return what it printed. With `may_fail`, exit code 1 is accepted."""
    print(f"  sim2real {line}", flush=True)
    done = subprocess.run(
        [*SIM2REAL, *line.split()], cwd=folder, capture_output=True, text=True, timeout=PATIENCE
    )
    accepted = (0, 1) if may_fail else (0,)
    if done.returncode not in accepted:
        sys.exit(f"`sim2real {line}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@contextlib.contextmanager
def running(folder: Path, line: str, terminal: int = subprocess.DEVNULL) -> Iterator[None]:
    """Keep a command running for the length of a `with` block."""
    command = [*SIM2REAL, *line.split()]
    with subprocess.Popen(command, cwd=folder, stdin=terminal, stdout=terminal) as process:
        try:
            yield
        finally:
            process.terminate()


def save(image: Image.Image, name: str) -> None:
    """Save a picture with a palette, which makes the file about a third of the size."""
    image.convert("RGB").quantize(256).save(PICTURES / name, optimize=True)


def screenshot(page: Path, width: int, height: int) -> Image.Image:
    """Return the top of an HTML page as Chromium shows it, in pixels."""
    file = page.with_suffix(".png")
    command = [
        "chromium",
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--hide-scrollbars",
        f"--user-data-dir={page.parent / 'chromium'}",
        f"--window-size={width},{height + 200}",  # the window's frame takes some of the height
        f"--screenshot={file}",
    ]
    if os.geteuid() == 0:  # as in a container; Chromium's sandbox does not run as root
        command.append("--no-sandbox")
    subprocess.run([*command, page.as_uri()], capture_output=True, check=True, timeout=PATIENCE)
    return Image.open(file).crop((0, 0, width, height))


def draw_diagrams(folder: Path) -> None:
    """Draw each Graphviz source as an SVG."""
    for source in sorted(PICTURES.glob("*.dot")):
        subprocess.run(["dot", "-Tsvg", source, "-o", source.with_suffix(".svg")], check=True)


def draw_robot(folder: Path) -> None:
    """Render the arm at three moments of a rollout, side by side."""
    sim2real(folder, f"rollout example:arm --seconds 3 {GOAL_FLAG} --log run.mcap")
    sim2real(folder, "export run.mcap --format arrays -o episodes")
    (episode,) = (folder / "episodes").glob("*.npz")
    positions = np.load(episode)["state.position"]

    model = arm_on_a_floor()
    data = mujoco.MjData(model)
    camera = mujoco.MjvCamera()
    camera.lookat = (0.25, -0.08, 0.24)
    camera.distance = 0.98
    camera.azimuth = 105
    camera.elevation = -25

    travelled = np.linalg.norm(positions - positions[0], axis=1)
    frames = []
    with mujoco.Renderer(model, height=680, width=760) as renderer:
        for share in (0.0, 0.5, 0.999):  # of the way to the goal
            data.qpos = positions[np.argmax(travelled >= share * travelled[-1])]
            mujoco.mj_forward(model, data)
            renderer.update_scene(data, camera)
            frames.append(np.pad(renderer.render(), ((0, 0), (4, 4), (0, 0)), constant_values=255))
    save(Image.fromarray(np.hstack(frames)).reduce(2), "robot.png")  # drawn at twice the size, to smooth it


def arm_on_a_floor() -> mujoco.MjModel:
    """Return the bundled arm's model with a floor, a light and a marker at the goal."""
    keep_visuals = '<mujoco><compiler discardvisual="false"/></mujoco></robot>'
    spec = mujoco.MjSpec.from_string((ARM / "arm.urdf").read_text().replace("</robot>", keep_visuals))
    spec.visual.global_.offwidth = 1024
    spec.visual.global_.offheight = 1024
    spec.visual.headlight.ambient = (0.5, 0.5, 0.5)
    spec.visual.map.haze = 0
    world = spec.worldbody
    world.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), rgba=(0.9, 0.91, 0.93, 1))
    world.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=(0.022, 0, 0), pos=GOAL, rgba=(1, 0.45, 0.1, 1))
    world.add_light(
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, pos=(0, 0, 2), dir=(0, 0, -1), diffuse=(0.3, 0.3, 0.3)
    )
    return spec.compile()


def draw_run_report(folder: Path) -> None:
    """Capture the top of a tethered run's report."""
    sim2real(folder, f"rollout example:arm --mode tethered --seconds 3 {GOAL_FLAG} --log run.mcap")
    sim2real(folder, "report run.mcap -o run.html")
    save(screenshot(folder / "run.html", 1100, 1500), "run-report.png")


def draw_gap_report(folder: Path) -> None:
    """Capture the top of the gap report of an arm with a late motor and a stiff joint."""
    sim2real(folder, "excite example:arm -o motion --seconds 5 --parts sweeps,multisine")
    settings = yaml.safe_load((folder / "motion/deployment.yaml").read_text())
    settings["simulation"]["calibration"] = CALIBRATION
    (folder / "motion/worn.yaml").write_text(yaml.safe_dump(settings))
    sim2real(folder, "rollout motion/worn.yaml --mode tethered --seconds 30 --log worn.mcap")
    sim2real(folder, "gap worn.mcap --deployment motion/deployment.yaml --html gap.html", may_fail=True)
    save(screenshot(folder / "gap.html", 1100, 1172), "gap-report.png")


def draw_dashboard(folder: Path) -> None:
    """Earn the tethered clearance, and capture a frame of `watch` during a run."""
    # Without the drill, which takes minutes and does not show in the picture.
    write_arm_with_short_gates(folder / "arm.yaml", RUNS, [])
    with running(folder, f"up arm.yaml --lockstep --home home {NAMESPACE}"):
        wait_for_stack(folder)
        for _ in range(RUNS):
            sim2real(folder, f"start --seconds 3 {NAMESPACE}")
        evidence = json.loads(sim2real(folder, f"review --json {NAMESPACE}"))["evidence"]
        sim2real(folder, f"approve tethered --operator me --evidence {evidence} {NAMESPACE}")
        for _ in range(2):
            sim2real(folder, f"start --seconds 3 --support-confirmed {GOAL_FLAG} {NAMESPACE}")
        with running(folder, f"start --support-confirmed {GOAL_FLAG} {NAMESPACE}"):
            lines = frame_near_the_goal(folder)
    page = folder / "watch.html"
    page.write_text(TERMINAL_PAGE.format(html.escape("\n".join(lines))), encoding="utf-8")
    save(screenshot(page, 820, 40 + 21 * len(lines)), "dashboard.png")


def draw_console(folder: Path) -> None:
    """Capture the console's page while the quadruped walks, with gates that a single shadow run opens."""
    settings = source_data(load_deployment(example_path("example:quadruped")))
    settings["gates"].update(runs=1, checks={"tethered": []}, evidence={"goal_span": 0})
    (folder / "quadruped.yaml").write_text(yaml.safe_dump(settings))
    command = [*SIM2REAL, "console", "--port", "0", "--operator", "me", *NAMESPACE.split()]
    with (
        running(folder, f"up quadruped.yaml --lockstep --home home {NAMESPACE}"),
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as console,
        contextlib.ExitStack() as undo,
    ):
        undo.callback(console.terminate)
        wait_for_stack(folder)
        sim2real(folder, f"start --seconds 3 --goal 0.4,0,0 {NAMESPACE}")
        evidence = json.loads(sim2real(folder, f"review --json {NAMESPACE}"))["evidence"]
        sim2real(folder, f"approve tethered --operator me --evidence {evidence} {NAMESPACE}")
        playwright = undo.enter_context(sync_playwright())
        flags = ["--enable-unsafe-swiftshader", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1366, "height": 820})
        page.goto(console.stdout.readline())
        page.click("#use-suggestion")
        page.fill("#seconds", "")
        page.locator("#goal input").last.fill("0.5")
        page.check("#support")
        page.click("#start")
        page.wait_for_timeout(22_000)  # for the plots to fill
        page.screenshot(path=folder / "console.png")
    save(Image.open(folder / "console.png"), "console.png")


def wait_for_stack(folder: Path) -> None:
    """Return once `status` finds nothing that would prevent a run."""
    deadline = time.monotonic() + PATIENCE
    command = [*SIM2REAL, "status", *NAMESPACE.split()]
    while subprocess.run(command, cwd=folder, capture_output=True).returncode != 0:
        if time.monotonic() > deadline:
            sys.exit("The stack did not come up.")


def frame_near_the_goal(folder: Path) -> list[str]:
    """Run `watch` on a terminal, and return the lines of its first frame with the arm near its goal."""
    screen, terminal = pty.openpty()
    deadline = time.monotonic() + PATIENCE
    received = b""
    with running(folder, f"watch {NAMESPACE}", terminal), os.fdopen(screen, "rb", buffering=0) as reader:
        os.close(terminal)  # so that the read fails if `watch` ends
        while time.monotonic() < deadline:
            *frames, received = (received + reader.read(65536)).split(CURSOR_HOME.encode())
            for frame in frames:
                text = ESCAPE_SEQUENCE.sub("", frame.decode())
                if "running" in text and ARM_HAS_TURNED.search(text):
                    return text.splitlines()
    sys.exit("`watch` never showed the arm near its goal.")


DRAWINGS = {
    "diagrams": draw_diagrams,
    "robot": draw_robot,
    "run-report": draw_run_report,
    "gap-report": draw_gap_report,
    "dashboard": draw_dashboard,
    "console": draw_console,
}


def main() -> None:
    """Draw the pictures that the command line names, or all of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PICTURE", help=", ".join(DRAWINGS))
    names = parser.parse_args().names or list(DRAWINGS)
    for name in names:
        if name not in DRAWINGS:
            parser.error(f"there is no picture {name}; choose from {', '.join(DRAWINGS)}")
    for program in ("dot", "chromium"):
        if shutil.which(program) is None:
            parser.error(f"{program} is not installed: apt install graphviz chromium libosmesa6")
    for name in names:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            DRAWINGS[name](Path(folder))


if __name__ == "__main__":
    main()

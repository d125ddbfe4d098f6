"""Set up the photographs and the scene of github.com/matwilso/domrand for `sim2real train vision`.

It writes a scene that today's MuJoCo loads, and splits the photographs into a development and a scoring part.
"""

from __future__ import annotations

import argparse
import csv
import shutil
from collections.abc import Sequence
from pathlib import Path

IMAGES = Path(__file__).resolve().parents[3] / "shared/images/domrand"
OUT_OF_VIEW = "4-0.jpg"  # the cube is outside this picture
# The region is the table's top. The camera is the author's, from his metadata.yaml and sim_manager.py.
TASK = (
    *("--camera", "camera1", "--target", "object"),
    *("--low", "-1.26,-0.61,0.93", "--high", "-0.5,0.61,0.93"),
    *("--camera-position", "-1.75,0,1.62", "--look-at", "0,0,0.295", "--fov", "45"),
)
# The file's seven lights lie on the floor and turn every surface white, since the author's code placed them.
_LIGHTS = '<lights><light directional="true" pos="0 0 2.5" dir="0 0 -1" diffuse="0.4 0.4 0.4"/></lights>'


def prepare(images: Path, folder: Path) -> None:
    """Write scene/, development/, development.csv and scoring.csv into `folder`."""
    _mend_scene(images.resolve() / "scene", folder / "scene")
    photographs = sorted((images / "real").glob("*.jpg"))
    development = [file for file in photographs if sum(_grid_point(file)) % 2]
    (folder / "development").mkdir(exist_ok=True)
    for file in development:
        shutil.copyfile(file, folder / "development" / file.name)
    write_labels(development, folder / "development.csv")
    write_labels([file for file in photographs if file not in development], folder / "scoring.csv")


def write_labels(photographs: Sequence[Path], path: Path) -> None:
    """Write the labels that the photographs' names hold."""
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(["image", "x", "y"])
        for file in photographs:
            row, column = _grid_point(file)
            writer.writerow([file.resolve(), f"{-0.5 - 0.15 * row:.2f}", f"{0.61 - 0.15 * column:.2f}"])


def _grid_point(file: Path) -> tuple[int, int]:
    row, column = file.stem.split("-")
    return int(row), int(column)


def _mend_scene(source: Path, folder: Path) -> None:
    (folder / "includes").mkdir(parents=True, exist_ok=True)
    for file in (source / "lbr4_reflex.xml", *source.glob("includes/*.xml")):
        text = file.read_text(encoding="utf-8")
        text = text.replace("znear=0.0001", 'znear="0.0001"')
        text = text.replace(' collision="predefined"', "")
        text = text.replace("./meshes/", str(source / "meshes"))
        (folder / file.relative_to(source)).write_text(text, encoding="utf-8")
    (folder / "includes/lights.xml").write_text(_LIGHTS, encoding="utf-8")


def main() -> None:
    """Prepare the folder that the command line names."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.vision.domrand", description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write")
    parser.add_argument("--images", type=Path, default=IMAGES, help="the folder that holds real/ and scene/")
    parser.add_argument("--more", type=Path, help="a folder of further X-Y.jpg, to label in more.csv")
    args = parser.parse_args()
    if not (args.images / "scene").is_dir():
        parser.error(f"{args.images} holds no scene/")
    prepare(args.images, args.folder)
    if args.more:
        write_labels(sorted(args.more.glob("*.jpg")), args.folder / "more.csv")


if __name__ == "__main__":
    main()

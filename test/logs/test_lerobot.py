import json
import math

import pytest

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.logs import ColumnMap, read_recording
from sim2real_ros.logs.column_map import Renaming

arrow = pytest.importorskip("pyarrow", reason="LeRobot data sets need the analysis extra")
parquet = pytest.importorskip("pyarrow.parquet")


def data_set(root, version="v3.0", names=("elbow.pos", "gripper.pos"), action=None):
    vector = {"dtype": "float32", "shape": [2], "names": names}
    features = {
        "action": {**vector, "names": action or names},
        "observation.state": vector,
        "observation.images.top": {"dtype": "video", "shape": [480, 640, 3]},
        "timestamp": {"dtype": "float32", "shape": [1], "names": None},
        "episode_index": {"dtype": "int64", "shape": [1], "names": None},
    }
    (root / "meta").mkdir()
    (root / "meta/info.json").write_text(json.dumps({"codebase_version": version, "features": features}))
    frames = arrow.table(
        {
            "action": [[0, 0], [90, 50], [180, 100]],
            "observation.state": [[0.5, 0], [45, 40], [90, 80]],
            "timestamp": [0, 0, 0.25],
            "episode_index": [0, 1, 1],
        }
    )
    folder = root / "data/chunk-000"
    folder.mkdir(parents=True)
    if version == "v3.0":
        parquet.write_table(frames, folder / "file-000.parquet")
    else:
        parquet.write_table(frames[:1], folder / "episode_000000.parquet")
        parquet.write_table(frames[1:], folder / "episode_000001.parquet")
    return root


@pytest.mark.parametrize(
    ("version", "names"), [("v3.0", ["elbow.pos", "gripper.pos"]), ("v2.1", {"motors": ["elbow", "gripper"]})]
)
def test_an_episode_is_read_in_radians_and_the_gripper_is_no_angle(tmp_path, version, names):
    log = read_recording(data_set(tmp_path, version, names), ColumnMap(episode=1, angle_unit="deg"))
    assert log.joints == ("elbow",)
    assert log.series("elbow", "command").values.tolist() == [math.pi / 2, math.pi]
    assert log.series("elbow", "position").time.tolist() == [0, 0.25]


def test_an_episodes_own_file_needs_no_number_and_a_scale_brings_the_gripper_in(tmp_path):
    file = data_set(tmp_path, "v2.0") / "data/chunk-000/episode_000001.parquet"
    log = read_recording(file, ColumnMap(angle_unit="deg", rename={"gripper": Renaming("jaw", 0.01)}))
    assert log.series("jaw", "position").values.tolist() == [0.4, 0.8]


def test_actions_on_the_tool_are_not_joint_commands(tmp_path):
    log = read_recording(data_set(tmp_path, action=["dx", "dy"]), ColumnMap(episode=0))
    assert log.get("elbow", "command") is None
    assert "action/dx" in log.columns


@pytest.mark.parametrize(
    ("version", "episode", "message"),
    [
        ("v3.0", None, "holds episodes 0 to 1"),
        ("v3.0", 7, "holds episodes 0 to 1"),
        ("v3.0", 1, "elbow reaches 90, so it is not in radians"),
        ("v4.0", 0, "v2 and v3 can be read"),
    ],
)
def test_what_is_ambiguous_is_not_guessed(tmp_path, version, episode, message):
    with pytest.raises(InputError, match=message):
        read_recording(data_set(tmp_path, version), ColumnMap(episode=episode))

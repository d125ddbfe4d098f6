import json

import pytest

from sim2real_ros.logs import ColumnMap, read_recording
from sim2real_ros.logs.column_map import ColumnSource

arrow = pytest.importorskip("pyarrow", reason="LeRobot data sets need the analysis extra")
parquet = pytest.importorskip("pyarrow.parquet")

STATE = "observation.state"


@pytest.fixture
def read(tmp_path):
    def read(features, **layout):
        """Return each column's one value, and the notes. `features` gives each key's names and values."""
        described = {key: {"dtype": "float32", "names": names} for key, (names, _) in features.items()}
        (tmp_path / "meta").mkdir()
        (tmp_path / "data").mkdir()
        (tmp_path / "meta/info.json").write_text(
            json.dumps({"codebase_version": "v2.1", "features": described})
        )
        frames = {key: [values] for key, (_, values) in features.items()}
        parquet.write_table(arrow.table({**frames, "episode_index": [0]}), tmp_path / "data/0.parquet")
        log = read_recording(tmp_path, ColumnMap(rate=30, angle_unit="rad", **layout))
        return {name: series.values[0] for name, series in log.columns.items()}, " ".join(log.notes)

    return read


@pytest.mark.parametrize(
    "names",
    [
        [["a", "b"]],
        [["a"], ["b"]],
        {"motors": ["a", "b"]},
        {"motors": [["a.pos", "b.pos"]]},
        {"arm": ["a"], "hand": ["b"]},
        {"b": 1, "a": 0},
        {"motors": {"b": 1, "a": 0}},
        {"1": "b", "0": "a"},
        ["a.position", "b.position"],
    ],
)
def test_names_are_read_however_they_are_nested(read, names):
    values, notes = read({STATE: (names, [1, 2]), "action": (["b", "a"], [4, 3])})
    assert values == {"a.position": 1, "b.position": 2, "a.command": 3, "b.command": 4}
    assert not notes


UNUSABLE = [None, "state", ["state"], [], {}, ["a", "b", "c"], {"a": 0, "b": 2}]


@pytest.mark.parametrize("names", UNUSABLE)
def test_values_without_a_name_each_are_numbered_and_a_note_asks_for_the_joints(read, names):
    values, notes = read({STATE: (names, [1, 2])})
    assert values == {"observation/state[0]": 1, "observation/state[1]": 2}
    assert "list all 2 in order with --joints" in notes


@pytest.mark.parametrize("names", [None, ["state"], [["motor_0", "motor_1"]]])
def test_the_joints_flag_names_them(read, names):
    values, _ = read({"state": (names, [1, 2]), "actions": (names, [3, 4])}, joints=("a", "b"))
    assert values == {"a.position": 1, "b.position": 2, "a.command": 3, "b.command": 4}


def test_the_joints_flag_does_not_reorder_the_sets_own_names(read):
    assert read({STATE: ([["a", "b"]], [1, 2])}, joints=("b", "a"))[0] == {"a.position": 1, "b.position": 2}


@pytest.mark.parametrize(
    ("key", "column"),
    [
        ("observation.states.joint.position", "a.position"),
        ("observation.state.joint_velocity", "a.velocity"),
        ("observation/joint_torques", "a.effort"),
        ("observation.qvel", "a.velocity"),
        ("observation.states.joint.current_value", "a.current"),
        ("observation.state.current_joint_position", "observation/state/current_joint_position/a"),
        ("observation.external_joint_torque", "observation/external_joint_torque/a"),
        ("observation.states.robot.position", "observation/states/robot/position/a"),
        ("action.joint_position", "action/joint_position/a"),
    ],
)
def test_a_dotted_key_is_a_joints_channel_only_where_every_word_says_so(read, key, column):
    assert read({key: (["a"], [1])})[0] == {column: 1}


def test_two_arms_with_the_same_names_are_kept_apart(read):
    values, _ = read(
        {
            "observation.states.joint_position_left": (["j"], [1]),
            "observation.states.joint_position_right": (["j"], [2]),
            "action": ({"left": ["j"], "right": ["j"]}, [3, 4]),
            "actions.delta_joint_position_left": (["j"], [5]),
        }
    )
    assert values == {
        "left_j.position": 1,
        "right_j.position": 2,
        "left_j.command": 3,
        "right_j.command": 4,
        "actions/delta_joint_position_left/j": 5,
    }


def test_a_states_currents_and_loads_are_not_positions(read):
    values, notes = read({STATE: (["a.pos", "a.current", "a.load"], [1, 2, 3])})
    assert values == {"a.position": 1, "a.current": 2, "observation/state/a/load": 3}
    assert "amperes" in notes


def test_a_tools_pose_with_a_repeated_name_is_read_and_gives_no_joints(read):
    names = {"motors": ["x", "y", "z", "roll", "pitch", "yaw", "gripper", "gripper"]}
    values, notes = read({STATE: (names, list(range(8)))})
    assert values["observation/state/x"] == 0
    assert values["observation/state/gripper[7]"] == 7
    assert "not as joints" in notes


@pytest.mark.parametrize(
    ("key", "source"),
    [(STATE, "observation/state[1]"), ("observation.joint_position", "observation/joint_position/b")],
)
def test_a_map_may_take_a_value_by_its_features_own_name(read, key, source):
    values, _ = read({key: ([["a", "b"]], [1, 2])}, columns={"knee.position": ColumnSource(source)})
    assert values["knee.position"] == 2

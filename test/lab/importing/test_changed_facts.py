"""Change one value in one source at a time. None that matters may be lost."""

import copy
import json
import re
import shutil
from collections import Counter

import numpy as np
import onnx
import pytest
from support import training_runs as runs
from support.trainers import DANCE, G1_MJLAB, GO1_WHOLE, REAL
from support.training_runs import read, save

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.yaml_file import parse_yaml, read_yaml
from sim2real_ros.robot.loading import load_robot

# Each folder under policies/ that has a source, with its robot and the user's answers. Playground's have none.
FOLDERS = {
    **{name: (REAL[name][0], REAL[name][1], {}) for name in REAL if not name.startswith("playground")},
    "bringup_go2": (*REAL["bringup_go2"][:2], {"period": 0.02}),
    "ur10": (*REAL["ur10"][:2], {"joint_order": "robot"}),
    "dance": (*DANCE, {}),
    "getup": ("unitree_bringup/go1", GO1_WHOLE, {"policy": "go1_getup.onnx"}),
    "handstand": ("unitree_bringup/go1", GO1_WHOLE, {"policy": "go1_handstand.onnx"}),
    "stairs": (
        "g1_depth_stairs",
        G1_MJLAB,
        {
            "policy": "exported/actor.onnx",
            "terms": {"depth_image": "array:128"},
            "base_link": "torso_link",
            "reversed_joints": ("waist_yaw_joint", "waist_roll_joint", "waist_pitch_joint"),
        },
    ),
    "ur5e": ("ur5e_reach", "robots/ur5e/ur5e.xml", {"joint_order": "robot"}),
}
# An Isaac Lab environment is mostly about learning. These are its keys that bear on the contract or the physics.
MATTERS_IN_ENV = re.compile(
    r"decimation|sim\.(dt|gravity)|(scene\.)?robot\.(init_state\.joint_(pos|vel)\..*|spawn\..*(disable_gravity|"
    r"self_collisions)|actuators\.(?!gripper)\w+\.(stiffness|damping|armature|friction|\w+_limit\w*|joint_names_expr))|"
    r"observations\.policy\.(history_length|\w+\.(func|clip|scale|modifiers|history_length|params\..*))|"
    r"actions\.\w+\.(class_type|clip|joint_names|scale|use_default_offset)|commands\.\w+\.(ranges\..*|body_name|make_q.*)"
)
# In every other source, all keys matter but these: paths, labels, other controllers, and a camera read from a topic.
NO_BEARING = re.compile(
    r".*(_path|simulation_duration|cmd_init|model_name|joint_controller_names|command_name|heading|command_ranges)|"
    r"controller_manager\..*|.*\.policy\.path|state_estimator\..*|.*\.depth_image\.params\..*|"
    r".*observations_history_priority|.*joint_ids"
)
# These need only be listed as not used, or noted: we have no use for them, or another file overrides them.
LISTED = re.compile(
    r"config\.yaml: .*fixed_k[pd]|.*(lin_vel_scale|_limit(_sim)?|finger_joint|command_names|\.commands)|sim\.gravity|"
    r"base\.yaml: go2\.(torque_limits|num_of_dofs)|ur_reach.*friction|"
    r"deploy\.yaml: .*lin_vel_x"
)
FOR_NULL = {"clip": [-0.5, 0.5], "scale": 2.0, "history_length": 3, "modifiers": ["x"]}


def changes(value, key, random):
    """Yield values that differ from this one in one fact."""
    if value is None:
        yield FOR_NULL.get(key, 0.37)
    elif isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        yield value + 2
    elif isinstance(value, float):
        yield 0.8 * value + 0.073 if np.isfinite(value) else 3.0
    elif isinstance(value, str):
        yield value + "_x"
    elif value:
        place = random.integers(len(value))
        for item in changes(value[place], key, random):
            yield [*value[:place], item, *value[place + 1 :]]
        unlike = [other for other in range(len(value)) if value[other] != value[place]]
        if unlike and len(value) > 2 and key != "joint_names_expr":  # which is a set
            swapped = list(value)
            other = random.choice(unlike)
            swapped[place], swapped[other] = value[other], value[place]
            yield swapped


def changed_data(data, random, keys=()):
    """Yield each key's path, with a copy of `data` in which its value is changed."""
    is_branch = isinstance(data, dict) or (isinstance(data, list) and data and isinstance(data[0], dict))
    if not is_branch:
        yield from ((".".join(keys), value) for value in changes(data, keys[-1], random))
        return
    for key in data if isinstance(data, dict) else range(len(data)):
        for path, value in changed_data(data[key], random, (*keys, str(key))):
            whole = copy.copy(data)
            whole[key] = value
            yield path, whole


def change_each(file, random, matters):
    """Change `file` once for each value that `matters`, yield its key, and at the end put the file back."""
    original = file.read_bytes()
    if file.suffix == ".yaml":
        for key, data in changed_data(read_yaml(file), random):
            if matters(key):
                save(file, data)
                yield key
    else:
        model = onnx.load(file, load_external_data=False)
        for entry in {
            entry.key: entry for entry in model.metadata_props
        }.values():  # the last of a key counts
            text = entry.value
            is_json = text.startswith(("[", "{"))
            words = parse_yaml(text if is_json else f"[{text}]", file)
            for key, data in changed_data({entry.key: words}, random):
                if matters(key):
                    values = data[entry.key]
                    entry.value = json.dumps(values) if is_json else ",".join(map(str, values))
                    onnx.save(model, file)
                    yield key
            entry.value = text
    file.write_bytes(original)


def outcome(before, importing):
    try:
        after = importing()
    except InputError:
        return "stopped"
    if parse_yaml(after.text, "") != parse_yaml(before.text, ""):
        return "changed"
    return "listed" if after.text != before.text else "lost"


@pytest.mark.parametrize("name", FOLDERS)
def test_a_change_in_a_real_folder_stops_the_import_or_changes_its_result(data, tmp_path, name):
    source, description, answers = FOLDERS[name]
    run = shutil.copytree(data / "policies" / source, tmp_path / "run", copy_function=shutil.copyfile)
    answers = dict(answers)
    if name in ("getup", "handstand"):
        run.chmod(0o755)
        shutil.copyfile(
            data / "policies/unitree_bringup_go1_skills" / answers["policy"], run / answers["policy"]
        )
    policy = run / answers.pop("policy") if "policy" in answers else None
    robot = load_robot(data / description)
    controller = f"{name}_controller" if name in ("getup", "handstand") else "walking_controller"

    def importing():
        return read(run, robot, tmp_path / "out", policy, **answers)

    before = importing()
    counts = Counter()
    wrong = []
    files = [
        file for file in sorted(run.rglob("*.yaml")) if not file.name.startswith("2026")
    ]  # ur5e's results
    for file in (*files, policy or next(run.rglob("*.onnx"))):

        def matters(key, file=file):
            if file.name.endswith("env.yaml"):
                return MATTERS_IN_ENV.fullmatch(key)
            of_another = file.name == "controllers.yaml" and not key.startswith((controller, "standby"))
            return not (of_another or NO_BEARING.fullmatch(key))

        for key in change_each(file, np.random.default_rng(0), matters):
            found = outcome(before, importing)
            counts[found] += 1
            may_be_listed = LISTED.fullmatch(key) or LISTED.fullmatch(f"{file.name}: {key}")
            if found == "lost" or (found == "listed" and not may_be_listed):
                wrong.append(f"{file.name}: {key} was {found}")
    print(f"{name}: {dict(counts)}")
    assert not wrong, "\n".join(wrong)
    assert counts["changed"] >= 3


def test_where_every_fact_has_a_second_source_each_change_stops_the_import(tmp_path):
    files = {"env": runs.env(), "deploy": runs.deploy(), "descriptors": runs.descriptors()}
    files["env"]["scene"]["robot"]["joint_sdk_names"] = runs.MOTORS
    run, robot = runs.write_run(tmp_path, metadata=runs.metadata(), **files)
    robot = load_robot(robot)

    def importing():
        return read(run, robot, tmp_path)

    def matters(key):
        # These have no second source.
        return not re.fullmatch(r"sim\.physx.*|commands.*|.*(joint_ids|shape)", key)

    before = importing()
    found = {}
    for file in sorted(run.rglob("*.*")):
        for key in change_each(file, np.random.default_rng(0), matters):
            found[f"{file.name}: {key}", len(found)] = outcome(before, importing)
    print(f"{len(found)} changes")
    assert len(found) > 80
    passed = [f"{key} was {result}" for (key, _), result in found.items() if result != "stopped"]
    # A name that we do not know is a mere label where env.yaml gives the term's function.
    assert passed == ["policy.onnx: observation_names was listed"]

"""Sources that agree, disagree, nearly agree or are silent, and what the user's choice does."""

import json

import pytest
from support import training_runs as runs
from support.trainers import run_import
from support.training_runs import JOINTS, KD, KP, POSE, SCALE, notes, read, run_of, write_run

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.importing.draft_limits import LimitAnswers

GIVEN = {"joint_order": tuple(JOINTS)}


def stale_run(folder):
    stale = runs.deploy() | {"stiffness": [20.0] * 4, "step_dt": 0.01}
    return write_run(folder, env=runs.env(), deploy=stale, metadata=runs.metadata())


def test_five_sources_that_agree_give_what_each_gives_alone(tmp_path):
    files = {"env": runs.env(), "deploy": runs.deploy(), "descriptors": runs.descriptors()}
    together = run_of(tmp_path, metadata=runs.metadata(), answers={"kp": tuple(KP), **GIVEN}, **files)
    assert [together.contract[key] for key in ("joints", "default_pose", "kp", "kd", "action_scale")] == [
        JOINTS,
        POSE,
        KP,
        KD,
        SCALE,
    ]
    assert together.draft.not_used == []
    for name, data in files.items():
        alone = run_of(tmp_path / name, answers=GIVEN, **{name: data})
        assert alone.contract == together.contract
        assert (
            alone.deployment.settings.policy.observations == together.deployment.settings.policy.observations
        )


@pytest.mark.parametrize(
    "flags", [(), ("--kind", "unitree_rl_lab"), ("--kind", "isaac_lab"), ("--kind", "metadata")]
)
def test_a_stale_file_stops_the_import_whatever_the_kind_and_every_reading_is_shown(tmp_path, capsys, flags):
    assert run_import(*stale_run(tmp_path), tmp_path / "out", *flags) == 2
    said = capsys.readouterr().err
    for line in (
        "env.yaml, sim.dt × decimation: 0.02 s",
        "deploy.yaml, step_dt: 0.01 s",
        "kp of left_hip, and of 3 more",
        "metadata.joint_stiffness: 30",
        "in the SDK's order: 20",
        "--trust period=env.yaml or --trust period=deploy.yaml",
    ):
        assert line in said
    assert not (tmp_path / "out").exists()


def test_the_user_chooses_for_each_fact_and_the_file_says_so(tmp_path, capsys):
    source, robot = stale_run(tmp_path)
    out = tmp_path / "out"
    assert run_import(source, robot, out, "--trust", "kp=deploy.yaml") == 2
    assert "disagree on the period" in capsys.readouterr().err
    assert run_import(source, robot, out, "--trust", "kp=deploy.yaml", "--trust", "env.yaml", "--json") == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["kp"], found["period"]) == ([20] * 4, 0.02)
    text = " ".join((out / "deployment.yaml").read_text().replace("\n#", "").split())
    assert "--trust kp=deploy.yaml decided a conflict on kp of left_hip" in text
    assert "Not used, from deploy.yaml, step_dt: 0.01 s." in text


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        (["stifness=env.yaml"], "is not a fact"),
        (["kp=env.yaml", "kp=metadata"], "has chosen env.yaml already"),
        (["env.yaml", "kd=enviroment.yaml"], "Did you mean 'env.yaml'"),
    ],
)
def test_a_choice_that_names_nothing_is_refused(tmp_path, capsys, choices, message):
    flags = [word for choice in choices for word in ("--trust", choice)]
    assert run_import(*stale_run(tmp_path), tmp_path / "out", *flags) == 2
    assert message in capsys.readouterr().err


def test_a_stale_offset_goes_with_the_stale_pose(tmp_path):
    stale = runs.deploy() | {"default_joint_pos": [0.1, -0.1, 0.9, 0.9]}
    stale["actions"]["JointPositionAction"]["offset"] = stale["default_joint_pos"]
    found = run_of(tmp_path, metadata=runs.metadata(), deploy=stale, answers={"trust": {"*": "metadata"}})
    assert (found.contract["default_pose"], found.deployment.settings.policy.action.offset) == (POSE, None)
    assert "Nor is deploy.yaml heard on action_offset" in notes(found)


def test_a_flag_overrules_a_file_only_when_it_is_trusted(tmp_path):
    with pytest.raises(InputError, match="--kp: 45"):
        run_of(tmp_path, env=runs.env(), answers={"kp": (45.0,), **GIVEN})
    found = run_of(tmp_path, env=runs.env(), answers={"kp": (45.0,), "trust": {"*": "flags"}, **GIVEN})
    assert found.contract["kp"] == [45] * 4


def test_numbers_that_a_person_shortened_give_way_to_trainings_with_a_note(tmp_path):
    env = runs.env()
    env["scene"]["robot"]["actuators"]["hips"]["damping"] = 1.068
    deploy = runs.deploy() | {"damping": [1.1, 2.0, 1.1, 2.0], "default_joint_pos": [0.108, -0.1, 0.6, 0.6]}
    deploy["actions"]["JointPositionAction"]["offset"] = deploy["default_joint_pos"]
    found = run_of(tmp_path, env=env, deploy=deploy, answers=GIVEN)
    assert (found.contract["kd"][0], found.contract["default_pose"][0]) == (1.068, 0.1)
    assert found.deployment.settings.policy.action.offset is None
    assert "nearly agree on kd of left_hip" in notes(found)
    with pytest.raises(InputError, match="disagree on kd"):
        run_of(tmp_path, deploy=deploy | {"damping": [1.0, 2.0, 1.0, 2.0]}, answers=GIVEN)


@pytest.mark.parametrize("pair", [("1.000", "-0.000"), ("0.000", "0.000")])
def test_placeholder_gains_are_named_and_give_way_to_flags_or_the_environment(tmp_path, pair):
    stated = {"joint_stiffness": ",".join([pair[0]] * 4), "joint_damping": ",".join([pair[1]] * 4)}
    metadata = runs.metadata() | stated
    with pytest.raises(InputError, match=r"placeholders.*Pass --kp and --kd"):
        run_of(tmp_path, metadata=metadata, answers={"period": 0.02})
    found = run_of(tmp_path, metadata=metadata, answers={"period": 0.02, "kp": (25.0,), "kd": (0.5,)})
    assert (found.contract["kp"], found.contract["kd"]) == ([25] * 4, [0.5] * 4)
    assert "placeholders" in notes(found)
    assert run_of(tmp_path, metadata=metadata, env=runs.env()).contract["kp"] == KP


def test_what_one_source_lacks_comes_from_another(tmp_path):
    metadata = {key: text for key, text in runs.metadata().items() if not key.startswith("observation_terms")}
    metadata["observation_names"] = "gyro,joint_pos,actions,command"
    agent = {"num_steps_per_env": 24, "clip_actions": 3.0}
    policy = run_of(tmp_path, metadata=metadata, env=runs.env(), agent=agent).deployment.settings.policy
    gyro, positions, *_ = policy.observations
    assert (gyro.term, gyro.scale, gyro.clip, positions.history) == ("base_ang_vel", 0.25, (-5, 5), 2)
    assert (policy.action.clip, policy.action.feed_back, policy.goal.max) == (3, "clipped", (1, 0.3, 1))
    assert policy.action.target_clip.max.resolve(JOINTS).tolist() == [1.5] * 4


def test_a_function_of_the_trainers_own_is_not_taken_for_what_another_file_calls_it(tmp_path):
    env = runs.env()
    env["observations"]["policy"]["joint_pos"]["func"] = "my_task.mdp:joint_pos_without_wheels"
    with pytest.raises(InputError, match=r"(?s)joint_pos_without_wheels \(unknown\).*joint_pos_rel.*--term"):
        run_of(tmp_path, env=env, deploy=runs.deploy(), answers=GIVEN)
    env["observations"]["policy"]["joint_pos"]["func"] = "my_task.mdp:joint_pos_rel"
    assert "my_task.mdp:joint_pos_rel, which is training's own code" in notes(
        run_of(tmp_path, env=env, answers=GIVEN)
    )


def test_a_term_in_another_joint_order_is_a_disagreement(tmp_path):
    env = runs.env()
    chosen = {"name": "robot", "joint_names": runs.MOTORS, "preserve_order": True}
    env["observations"]["policy"]["joint_pos"]["params"] = {"asset_cfg": chosen}
    with pytest.raises(InputError, match=r"the joints of term 2 \(joint_pos_rel\)"):
        run_of(tmp_path, env=env, deploy=runs.deploy(), answers=GIVEN)
    found = run_of(tmp_path, metadata=runs.metadata(), answers={"trust": {"*": "env.yaml"}})
    assert found.deployment.settings.policy.observations[1].params == {"joints": runs.MOTORS}


def test_keys_and_files_that_had_no_effect_are_listed_and_trainings_own_are_not(tmp_path):
    env = runs.env() | {"rewards": {"alive": {"weight": 1.0}}, "action_filter": 0.8}
    env["scene"]["robot"]["actuators"]["hips"] |= {"max_delay": 4, "min_delay": 0, "velocity_limit_sim": 9.0}
    env["actions"]["legs"]["alpha"] = 0.3
    found = run_of(tmp_path, env=env, mine={"a": 1}, metadata={"obs_mean": "0.5"}, answers=GIVEN)
    assert found.draft.not_used == [
        "mine.yaml: no trainer's file that this release knows",
        "env.yaml: scene.robot.actuators.hips.max_delay = 4",
        "env.yaml: actions.legs.alpha = 0.3",
        "env.yaml: action_filter = 0.8",
        "policy.onnx, metadata: obs_mean = 0.5",
        "env.yaml, scene.robot.actuators: velocity limit = 9 (the robot's own holds)",
    ]
    assert all(f"# - {entry}" in found.text for entry in found.draft.not_used)


def test_files_beside_the_one_that_was_named_are_not_passed_over_in_silence(tmp_path):
    source, robot = stale_run(tmp_path)
    assert "env.yaml went unread" in notes(
        read(source / "exported/policy.onnx", robot, tmp_path, period=0.02)
    )


@pytest.mark.parametrize(
    "agent",
    [
        {"num_steps_per_env": 24, "empirical_normalization": True},
        {"num_steps_per_env": 24, "actor": {"obs_normalization": True}},
        {"params": {"env": {"clip_actions": 100.0}, "config": {"normalize_input": True}}},
    ],
)
def test_a_normalizer_that_the_export_left_out_is_noted(tmp_path, agent):
    found = run_of(tmp_path, env=runs.env(), agent=agent, answers=GIVEN)
    assert "does not begin with a normalizer" in notes(found)


def test_a_file_that_is_at_odds_with_itself_says_so(tmp_path):
    with pytest.raises(InputError, match=r"stiffness: gives left_hip 30 and right_hip 50 in the SDK's order"):
        run_of(tmp_path, deploy=runs.deploy() | {"stiffness": KP}, answers=GIVEN)
    moved = runs.deploy() | {"default_joint_pos": [0.1, -0.1, 0.9, 0.9]}
    assert "asks for 0.6 at left_knee" in notes(run_of(tmp_path, deploy=moved, answers=GIVEN))
    resaved = json.loads(json.dumps(runs.deploy(), sort_keys=True))
    assert "saved again with sorted keys" in notes(run_of(tmp_path, deploy=resaved, answers=GIVEN))


def test_a_term_flag_does_not_overrule_a_known_function_unless_it_is_trusted(tmp_path):
    answers = {"terms": {"gyro": "base_lin_vel"}, **GIVEN}
    with pytest.raises(
        InputError, match=r"(?s)--term: base_lin_vel.*gyro\.func: base_ang_vel.*term_kind=flags"
    ):
        run_of(tmp_path, env=runs.env(), answers=answers)
    found = run_of(tmp_path, answers={"trust": {"term_kind": "flags"}, **answers})
    assert found.deployment.settings.policy.observations[0].term == "base_lin_vel"


def test_a_description_of_another_robot_with_the_same_joints_is_a_disagreement(data, tmp_path):
    source = data / "policies/rl_sar_go2"
    go1 = data / "robots/example_robot_data/go1.urdf"
    with pytest.raises(
        InputError, match=r"(?s)go2/robot_lab: go2.*--robot go1\.urdf: go1.*--trust robot=flags"
    ):
        read(source, go1, tmp_path)
    assert "decided a conflict on the robot" in notes(read(source, go1, tmp_path, trust={"robot": "flags"}))


def test_a_gait_clock_in_metadata_says_that_it_may_stop_and_the_kind_stops_it(tmp_path):
    metadata = {key: text for key, text in runs.metadata().items() if not key.startswith("observation")}
    metadata["observation_names"] = "command,phase"
    answers = {"period": 0.02, "gait_period": 0.6}
    assert "the robot will not stand still" in notes(run_of(tmp_path, 5, metadata, answers))
    found = run_of(tmp_path, 5, metadata, {"kind": "unitree_rl_mjlab", **answers})
    assert found.deployment.settings.policy.observations[1].params == {"period": 0.6, "still_below": 0.1}


def test_the_actors_own_key_says_that_training_did_not_normalize(tmp_path):
    agent = {"empirical_normalization": True, "policy": {"actor_obs_normalization": {}}}
    assert "normalizer" not in notes(run_of(tmp_path, env=runs.env(), agent=agent, answers=GIVEN))


def test_a_template_keeps_the_flags_that_it_was_given(tmp_path):
    source, robot = write_run(tmp_path)
    robot.write_text(robot.read_text().replace(' velocity="20"', ""))
    found = read(source, robot, tmp_path, limits=LimitAnswers(velocity=4.0, effort=9.0), kp=(12.0,))
    assert (found.draft.values["robot.limits.velocity"], found.draft.values["policy.kp"]) == (4, 12)
    assert "Not used: --max-effort" in notes(found)


def test_a_contract_that_cannot_load_is_refused_though_only_a_safety_setting_is_open(tmp_path):
    with pytest.raises(InputError, match=r"builds 18 values, and policy\.onnx takes 20"):
        run_of(tmp_path, 20, runs.metadata() | {"joint_damping": "0,0,0,0"}, {"period": 0.02})


def test_torchscript_is_pointed_to_the_recipe(tmp_path, capsys):
    source, robot = write_run(tmp_path, env=runs.env())
    script = (source / "exported/policy.onnx").rename(source / "exported/policy.pt")
    for given in (source, script):
        assert run_import(given, robot, tmp_path / "out") == 2
        assert "docs/how-to/convert-torchscript.md" in capsys.readouterr().err

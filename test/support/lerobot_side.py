"""Runs in LeRobot's environment: saves an ACT checkpoint with LeRobot's own code, and plays it as LeRobot does.

Usage: python lerobot_side.py FOLDER SETTINGS_JSON

The network has seeded weights and is not trained. FOLDER holds `follower.json`, and gets `dataset`, `checkpoint`
and `played.npz`, which has the servos' readings and the frames of each step, with LeRobot's answer to them.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from lerobot.configs.default import DatasetConfig
from lerobot.configs.train import TrainPipelineConfig
from lerobot.configs.types import NormalizationMode
from lerobot.datasets.factory import make_dataset
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.factory import make_policy, make_pre_post_processors
from lerobot.policies.utils import prepare_observation_for_inference
from lerobot.robots.so_follower import SO101Follower, SO101FollowerConfig
from lerobot.utils.feature_utils import hw_to_dataset_features

ENVIRONMENT = "observation.environment_state"
RECORDED = 6  # frames of the data set

folder = Path(sys.argv[1])
settings = json.loads(sys.argv[2])
random = np.random.default_rng(0)
torch.manual_seed(0)
arm = SO101Follower(
    SO101FollowerConfig(port="", id="follower", calibration_dir=folder, use_degrees=settings["degrees"])
)  # it is never connected, and only converts readings
servos = list(arm.calibration.values())
lowest = np.array([servo.range_min for servo in servos])
travel = np.array([servo.range_max - servo.range_min for servo in servos])


def draw_ticks():
    return (lowest + travel * random.uniform(0.3, 0.8, len(servos))).astype(int)


def in_units(ticks):
    readings = {servo.id: int(tick) for servo, tick in zip(servos, ticks, strict=True)}
    return np.array(list(arm.bus._normalize(readings).values()), np.float32)


def draw_frames():
    frames = {}
    for name, (width, height) in settings["cameras"].items():
        patches = random.integers(0, 230, (4, 4, 3)).repeat(height // 4, 0).repeat(width // 4, 1)
        frames[f"observation.images.{name}"] = (patches + random.integers(0, 4, patches.shape)).astype(
            np.uint8
        )
    return frames


def draw_environment():
    return (
        {ENVIRONMENT: random.normal([0.2, -3], [0.05, 2]).astype(np.float32)}
        if settings["environment"]
        else {}
    )


def record():
    shapes = {name: (height, width, 3) for name, (width, height) in settings["cameras"].items()}
    features = hw_to_dataset_features(arm.action_features, "action")
    features |= hw_to_dataset_features(arm.observation_features | shapes, "observation", use_video=False)
    if settings["environment"]:
        features[ENVIRONMENT] = {"dtype": "float32", "shape": (2,), "names": ["x", "y"]}
    dataset = LeRobotDataset.create("local/arm", 30, features, root=folder / "dataset", robot_type=arm.name)
    for _ in range(RECORDED):
        joints = {"observation.state": in_units(draw_ticks()), "action": in_units(draw_ticks())}
        dataset.add_frame({**joints, **draw_frames(), **draw_environment(), "task": "reach"})
    dataset.save_episode()
    dataset.finalize()


def save_checkpoint():
    config = ACTConfig(device="cpu", pretrained_backbone_weights=None, **settings["act"])
    config.normalization_mapping |= {
        kind: NormalizationMode(mode) for kind, mode in settings["modes"].items()
    }
    training = TrainPipelineConfig(DatasetConfig("local/arm", root=str(folder / "dataset")), policy=config)
    meta = make_dataset(training).meta  # with ImageNet's statistics for the frames, as in training
    policy = make_policy(config, ds_meta=meta)
    processors = make_pre_post_processors(config, dataset_stats=meta.stats)
    for part in (policy, training, *processors):
        part.save_pretrained(folder / "checkpoint")
    return policy, *processors


def play(policy, before, after):
    played = {}
    for step in range(settings["steps"]):
        ticks = draw_ticks()
        if step == 1:
            ticks[-1] = lowest[-1] - 9  # the gripper is squeezed past its calibrated end
        if step % policy.config.n_action_steps == 0:
            frames = draw_frames()
            for key, pixels in frames.items():
                played.setdefault(key, []).append(pixels)
        environment = draw_environment()
        observation = {"observation.state": in_units(ticks), **frames, **environment}
        batch = before(prepare_observation_for_inference(observation, torch.device("cpu")))
        action = after(policy.select_action(batch))[0].numpy()
        goals = arm.bus._unnormalize({servo.id: float(x) for servo, x in zip(servos, action, strict=True)})
        row = {"ticks": ticks, "action": action, "goal": list(goals.values()), **environment}
        for key, values in row.items():
            played.setdefault(key, []).append(values)
    np.savez(folder / "played.npz", **played)


record()
play(*save_checkpoint())

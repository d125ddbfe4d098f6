"""Small files in the layouts of LeRobot's checkpoints, around a network whose answer can be worked out by hand.

Step k of its chunk is the normalized state, plus the mean of each channel of two cameras, plus k / 10.
"""

import hashlib
import json

import numpy as np
from safetensors.numpy import save_file

from sim2real_ros.deployment.loading import load_deployment
from support.policies import save_model

JOINTS = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"]
STATE = "observation.state"
TOP = "observation.images.top"
WRIST = "observation.images.wrist"
CHUNK = 4
TRAVEL = [(758, 3292), (812, 3190), (890, 3105), (905, 3220), (0, 4095), (2031, 3476)]  # ticks
STATISTICS = {
    STATE: {
        "mean": [10, -20, 30, 40, 0, 20],
        "std": [10, 20, 10, 5, 30, 10],
        "min": [-30, -60, -10, 20, -60, 0],
        "max": [50, 20, 70, 60, 60, 60],
    },
    "action": {
        "mean": [12, -20, 30, 40, 0, 25],
        "std": [20, 20, 10, 5, 30, 10],
        "min": [-40, -60, -10, 20, -60, 0],
        "max": [60, 20, 70, 60, 60, 60],
    },
    TOP: {"mean": [0.2, 0.4, 0.6], "std": [0.5, 0.5, 0.25], "min": [0, 0, 0], "max": [1, 1, 1]},
    WRIST: {"mean": [0.4, 0.4, 0.4], "std": [2, 2, 2], "min": [0, 0, 0], "max": [1, 1, 1]},
}


def in_foreground(deployment):
    """Return it as LeRobot's plain loop runs it: each chunk is computed in the step that needs it."""
    return load_deployment(
        deployment.path, text=deployment.text.replace("background: true", "background: false")
    )


def write_json(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data, indent=4))
    return path


def write_calibration(path):
    servos = {}
    for number, (name, (low, high)) in enumerate(zip(JOINTS, TRAVEL, strict=True), 1):
        servos[name] = {
            "id": number,
            "drive_mode": 0,
            "homing_offset": 0,
            "range_min": low,
            "range_max": high,
        }
    return write_json(path, servos)


def _feature(kind, *shape):
    return {"type": kind, "shape": list(shape)}


class Checkpoint:
    """Change its parts, and then `write` it."""

    def __init__(self, root):
        self.root = root
        self.folder = root / "run/checkpoints/last/pretrained_model"
        self.dataset = root / "dataset"
        self.modes = {"VISUAL": "MEAN_STD", "STATE": "MEAN_STD", "ACTION": "MEAN_STD"}
        self.config = {
            "type": "act",
            "n_obs_steps": 1,
            "input_features": {
                STATE: _feature("STATE", 6),
                TOP: _feature("VISUAL", 3, 24, 32),
                WRIST: _feature("VISUAL", 3, 24, 32),
            },
            "output_features": {"action": _feature("ACTION", 6)},
            "chunk_size": CHUNK,
            "n_action_steps": 3,
            "normalization_mapping": self.modes,
            "dim_model": 512,
            "temporal_ensemble_coeff": None,
        }
        self.statistics = {key: dict(values) for key, values in STATISTICS.items()}
        self.names = {key: [f"{name}.pos" for name in JOINTS] for key in (STATE, "action")}
        self.renames = {}
        self.more_steps = []
        self.has_buffers = False  # the layout of LeRobot 0.3
        self.is_stamped = True
        self.ports = [STATE, TOP, WRIST]

    def write(self):
        write_json(self.folder / "config.json", self.config)
        write_json(
            self.folder / "train_config.json", {"dataset": {"repo_id": "lab/arm", "root": str(self.dataset)}}
        )
        weights = {"model.action_head.weight": np.ones((6, 8), np.float32)}
        if self.has_buffers:
            weights |= self._buffers()
        else:
            self._write_processors()
        save_file(weights, self.folder / "model.safetensors")
        self._write_model()
        features = {
            key: {"dtype": "float32", "shape": [6], "names": names} for key, names in self.names.items()
        }
        write_json(
            self.dataset / "meta/info.json", {"codebase_version": "v3.0", "fps": 25, "features": features}
        )
        write_json(self.dataset / "meta/stats.json", {key: self.statistics[key] for key in self.names})
        write_calibration(self.root / "follower.json")
        return self

    def _tensors(self):
        for key, statistics in self.statistics.items():
            for name, values in statistics.items():
                array = np.array(values, np.float32)
                yield key, name, array.reshape(-1, 1, 1) if "images" in key else array

    def _buffers(self):
        buffers = {}
        for key, name, values in self._tensors():
            kind = {STATE: "STATE", "action": "ACTION"}.get(key, "VISUAL")
            module = "unnormalize_outputs" if key == "action" else "normalize_inputs"
            if name in self.modes[kind].lower():
                buffers[f"{module}.buffer_{key.replace('.', '_')}.{name}"] = values
        return buffers

    def _write_processors(self):
        def step(name, **config):
            return {"registry_name": name, "config": config}

        def normalizer(name, features, file):
            save_file({f"{key}.{stat}": values for key, stat, values in self._tensors()}, self.folder / file)
            return {**step(name, eps=1e-8, features=features, norm_map=self.modes), "state_file": file}

        outputs = self.config["output_features"]
        before = [
            step("rename_observations_processor", rename_map=self.renames),
            step("to_batch_processor"),
            step("device_processor", device="cuda", float_dtype=None),
            *self.more_steps,
            normalizer("normalizer_processor", self.config["input_features"] | outputs, "before.safetensors"),
        ]
        after = [normalizer("unnormalizer_processor", outputs, "after.safetensors"), step("device_processor")]
        write_json(self.folder / "policy_preprocessor.json", {"name": "policy_preprocessor", "steps": before})
        write_json(
            self.folder / "policy_postprocessor.json", {"name": "policy_postprocessor", "steps": after}
        )

    def _write_model(self):
        state, top, wrist, *more = self.ports
        mean = {"axes": [2, 3], "keepdims": 0}
        nodes = [
            ("MatMul", f"{state} identity", "same"),
            ("ReduceMean", top, "top_mean", mean),
            ("ReduceMean", wrist, "wrist_mean", mean),
            ("Concat", "top_mean wrist_mean", "colours", {"axis": 1}),
            ("Add", "same colours", "first"),
            ("Add", "first ramp", "action"),
        ]
        inputs = {state: [1, 6], top: [1, 3, 24, 32], wrist: [1, 3, 24, 32]} | {name: [1, 2] for name in more}
        constants = {"identity": np.eye(6), "ramp": np.arange(CHUNK).reshape(1, CHUNK, 1) / 10}
        self.stamp = hashlib.sha256((self.folder / "model.safetensors").read_bytes()).hexdigest()
        metadata = [("lerobot_weights_sha256", self.stamp)] if self.is_stamped else []
        save_model(self.folder / "policy.onnx", nodes, inputs, {"action": [1, CHUNK, 6]}, constants, metadata)

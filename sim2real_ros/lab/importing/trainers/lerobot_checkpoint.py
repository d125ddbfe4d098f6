"""Find a LeRobot checkpoint, and read from its `config.json` what ACT takes and gives."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.typed import Range, parse
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.logs.json_file import read_json
from sim2real_ros.policy.contract import MAX_CAMERAS, MAX_ENTRIES, HistoryLength

ROLE = "lerobot"
RECIPE = "docs/how-to/import-lerobot.md"
CONFIG = "config.json"
WEIGHTS = "model.safetensors"
PREPROCESSOR = "policy_preprocessor.json"
POSTPROCESSOR = "policy_postprocessor.json"
TRAINING = "train_config.json"
STATE = "observation.state"
ENVIRONMENT = "observation.environment_state"
ACTION = "action"
# Where `lerobot-train` keeps the checkpoint, from its own folder, from a step's, and from the run's.
_PLACES = ("", "pretrained_model", "last/pretrained_model", "checkpoints/last/pretrained_model")
_READS_LANGUAGE = "It reads a task's text, and samples its actions in a loop"
_OTHER_POLICIES = {
    "diffusion": "It draws noise, and denoises it in a loop",
    "tdmpc": "It plans by sampling in a loop",
    "vqbet": "It samples its actions",
    **dict.fromkeys(("pi0", "pi05", "pi0fast", "pi0_fast", "smolvla", "groot", "xvla"), _READS_LANGUAGE),
}
# The keys that bear on training alone, or on the graph, which the ONNX file holds.
HARMLESS = (
    *("device", "dtype", "use_amp", "push_to_hub", "repo_id", "private", "tags", "license", "pretrained_*"),
    *("vision_backbone", "replace_final_stride_with_dilation", "pre_norm", "dim_*", "n_heads", "n_*_layers"),
    *("feedforward_activation", "use_vae", "latent_dim", "dropout", "kl_weight", "optimizer_*"),
)


@dataclass(frozen=True)
class Feature:
    """One of the policy's inputs or outputs: LeRobot's `PolicyFeature`."""

    type: str
    shape: tuple[Annotated[int, Range(1, 100_000)], ...]


@dataclass(frozen=True)
class Checkpoint:
    """What an ACT network takes and gives."""

    config: Section
    inputs: dict[str, Feature]  # those that ACT reads: the state, any environment's state, and the cameras
    action: Feature
    chunk_size: int
    action_steps: int
    ensembles: bool

    @property
    def folder(self) -> Path:
        """Return the folder of its files."""
        return Path(self.config.where.file).parent

    @property
    def cameras(self) -> list[str]:
        """Return the keys of its images, in its order."""
        return [key for key, feature in self.inputs.items() if feature.type == "VISUAL"]

    @property
    def vectors(self) -> list[str]:
        """Return the keys of its other inputs."""
        return [key for key in (STATE, ENVIRONMENT) if key in self.inputs]


def json_section(path: Path) -> Section:
    """Return the map in a JSON file."""
    return Section(parse(dict[str, Any], read_json(path), Where(path)), Where(path))


def find_config(path: Path) -> Section | None:
    """Return the config of the LeRobot checkpoint that `path` names, or None if it names none.

    Raise InputError if the checkpoint is not of ACT.
    """
    if path.is_dir():
        files = [path / place / CONFIG for place in _PLACES]
    else:
        files = [path.with_name(CONFIG)] if path.name in (CONFIG, WEIGHTS, TRAINING) else []
    for file in filter(Path.is_file, files):
        try:
            config = json_section(file)
        except InputError:
            if any(file.with_name(name).exists() for name in (WEIGHTS, PREPROCESSOR, TRAINING)):
                raise
            continue  # many programs write a file of this name
        if "n_obs_steps" in config or "input_features" in config:
            _require_act(config)
            return config
    return None


def read_checkpoint(config: Section) -> Checkpoint:
    """Return what the config says of the network. Raise InputError for what a contract cannot hold."""
    if config.get("n_obs_steps", int, 1) != 1:
        raise (config.where / "n_obs_steps").error("must be 1, since ACT sees only the present step")
    outputs = config.get("output_features", dict[str, Feature])
    if ACTION not in outputs:
        raise (config.where / "output_features").error(f"lacks '{ACTION}'")
    _check_joint_vector(outputs[ACTION], config.where / "output_features" / ACTION)
    chunk_size = config.get("chunk_size", HistoryLength)
    action_steps = config.get("n_action_steps", HistoryLength)
    ensembles = config.get("temporal_ensemble_coeff", float, None) is not None
    if action_steps > chunk_size:
        raise (config.where / "n_action_steps").error(f"must not be over chunk_size, {chunk_size}")
    if ensembles and action_steps > 1:
        raise (config.where / "n_action_steps").error("must be 1 with temporal_ensemble_coeff")
    return Checkpoint(config, _inputs(config), outputs[ACTION], chunk_size, action_steps, ensembles)


def _require_act(config: Section) -> None:
    if "input_features" not in config and "input_shapes" in config:
        raise config.where.error(
            "is in LeRobot's first format, with `input_shapes`, which LeRobot itself no longer loads. "
            "Train again with a present release."
        )
    kind = config.get("type", str)
    if kind == "act":
        return
    reason = f"{_OTHER_POLICIES[kind]}, so it is not one fixed graph. " if kind in _OTHER_POLICIES else ""
    raise (config.where / "type").error(
        f"is {kind!r:.40}, and of LeRobot's policies only ACT can be imported. {reason}If you have exported it "
        "yourself, import the ONNX file alone for a template, and write its contract by hand."
    )


def _inputs(config: Section) -> dict[str, Feature]:
    where = config.where / "input_features"
    features = config.get("input_features", dict[str, Feature])
    if STATE not in features:
        raise where.error(f"lacks '{STATE}', and a contract must observe the joints")
    _check_joint_vector(features[STATE], where / STATE)
    inputs = {}
    for key, feature in features.items():
        is_image = feature.type == "VISUAL"
        if is_image and (len(feature.shape) != 3 or feature.shape[0] != 3):
            raise (where / key).error(
                f"has the shape {list(feature.shape)}, and ACT takes colour as [3, height, width]"
            )
        if key == ENVIRONMENT and len(feature.shape) != 1:
            raise (where / key).error(f"has the shape {list(feature.shape)}, and must be a vector")
        if is_image or key in (STATE, ENVIRONMENT):
            inputs[key] = feature
    if sum(feature.type == "VISUAL" for feature in inputs.values()) > MAX_CAMERAS:
        raise where.error(f"has over {MAX_CAMERAS} cameras")
    return inputs


def _check_joint_vector(feature: Feature, where: Where) -> None:
    if len(feature.shape) != 1 or feature.shape[0] > MAX_ENTRIES:
        raise where.error(f"has the shape {list(feature.shape)}, and must be one value for each joint")

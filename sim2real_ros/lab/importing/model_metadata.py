"""An ONNX model's metadata, as one more of the trainer's files."""

from __future__ import annotations

import json
from typing import Any

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.inputs.yaml_file import parse_yaml
from sim2real_ros.lab.importing.section import METADATA, Section
from sim2real_ros.policy.onnx_file import OnnxFile

_NAMES = ("joint_names", "observation_names", "command_names", "body_names", "action_target_names")
_NUMBERS = ("joint_stiffness", "joint_damping", "default_joint_pos", "action_scale", "action_offset")


def metadata_sections(model: OnnxFile, warnings: list[str]) -> dict[str, Section]:
    """Return the metadata under its role. One that no reader knows has a role too, so that its keys get listed."""
    keys = dict(model.metadata)
    if "dof_names" in keys:
        where = Where(model.path, METADATA)
        texts = _last_texts(model, warnings)
        return {"holosoma_metadata": Section({key: _json(text) for key, text in texts.items()}, where)}
    if keys.keys() & {*_NAMES, *_NUMBERS}:
        return {"metadata": metadata_section(model, warnings)}
    return {"other_metadata": metadata_section(model, warnings)}


def metadata_section(model: OnnxFile, warnings: list[str]) -> Section:
    """Return metadata that is written with commas as a section of lists."""
    texts = _last_texts(model, warnings)
    where = Where(model.path, METADATA)
    data = dict[str, Any](texts)
    for key, text in texts.items():
        words = [word.strip() for word in text.split(",")] if text.strip() else []
        if key in _NAMES:
            data[key] = words
        elif key in _NUMBERS or key.startswith(("observation_terms_", "observation_history_")):
            rows = [[_number(part, where / key) for part in word.split(";")] for word in words]
            data[key] = [row[0] if len(row) == 1 else row for row in rows]
    return Section(data, where)


def _last_texts(model: OnnxFile, warnings: list[str]) -> dict[str, str]:
    """Return the text of each key. Of a repeated key the last counts, as in ONNX Runtime."""
    texts: dict[str, str] = {}
    for key, text in model.metadata:
        if texts.get(key, text) != text:
            warnings.append(
                f"Conflict: {model.path.name} repeats the metadata key {key}. Used, as ONNX Runtime does, "
                f"the last: {text}. Not used, the earlier: {texts[key]}."
            )
        texts[key] = text
    return texts


def _number(text: str, where: Where) -> float:
    try:
        return float({"true": "1", "false": "0"}.get(text.strip().lower(), text))
    except ValueError:
        raise where.error(f"'{text[:80]}' is not a number") from None


def _json(text: str) -> Any:
    """Return the data in a JSON text. Any other text stays text, which a reader refuses where it needs data."""
    try:
        # The YAML parser has our limits on size and nesting.
        return parse_yaml(json.dumps(json.loads(text), indent=0), METADATA)
    except (ValueError, RecursionError, InputError):
        return text

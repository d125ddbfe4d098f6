"""What can be said from a model's shapes alone."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.importing.draft import Draft
from sim2real_ros.lab.importing.source import TrainerFiles, width
from sim2real_ros.policy.onnx_file import OnnxFile

_RESET_FLAG = "is_init"  # TorchRL's input that is true at an episode's first step
_ACTION_NAMES = ("actions", "continuous_actions", "action")


def carried_state(model: OnnxFile) -> dict[str, str]:
    """Return each recurrent input with the output that feeds it.

    They are paired by names such as `h_in` and `h_out`, or `state` and `next_state`.
    """

    def stem(name: str) -> str:
        return re.sub(r"^(in|out|next|new|prev)_|_(in|out|next|new|prev|0|n)$", "", name)

    outputs = {stem(name): name for name in model.outputs if name not in _ACTION_NAMES}
    carried = {}
    for name, shape in model.inputs.items():
        output = outputs.get(stem(name))
        if output is not None and width(shape) == width(model.outputs[output]):
            carried[name] = output
    return carried


def observation_size(model: OnnxFile) -> int:
    """Return how many values the model takes, apart from its recurrent state, `time_step` and reset flag."""
    skipped = {"time_step", _RESET_FLAG, *carried_state(model)}
    return sum(width(shape) for name, shape in model.inputs.items() if name not in skipped)


def set_ports(source: TrainerFiles, draft: Draft) -> None:
    """Set the draft's model, its recurrent state, and which output is the action."""
    model = source.model
    draft.set("policy.model", model.path)
    carried = carried_state(model)
    if carried:
        draft.set(
            "policy.recurrent", carried, "By the names of the model's inputs and outputs. Zero at each start."
        )
        if draft.values.get("policy.stages.motion.model") == model.path:
            draft.set("policy.stages.motion.recurrent", carried)
    if "time_step" in model.inputs:
        draft.set("policy.time_step", "time_step")
    terms = draft.values["policy.observations"]
    if _RESET_FLAG in model.inputs and isinstance(terms, list):
        terms.append({"term": "first_step", "input": _RESET_FLAG, "history": 1})
    results = [name for name in model.outputs if name not in carried.values()]
    if not results:
        raise Where(model.path).error("has no output for the action")
    if len(results) > 1:
        named = [name for name in results if name in _ACTION_NAMES]
        if len(named) == 1:
            draft.set("policy.output", named[0])
        else:
            draft.leave_open("policy.output", f"which of {', '.join(results)} is the action")


def leave_open(source: TrainerFiles, draft: Draft) -> None:
    """Ask for the observation and the action, with the sizes that they must have."""
    model = source.model
    carried = carried_state(source.model)
    inputs = _describe_ports(model.inputs, carried)
    outputs = _describe_ports(model.outputs, carried.values())
    request = (
        f"terms that build {observation_size(model)} values, for {inputs}, such as [joint_pos_rel, goal]"
    )
    if _RESET_FLAG in model.inputs:
        request += f", and then {{term: first_step, input: {_RESET_FLAG}, history: 1}}"
    draft.leave_open("policy.observations", request)
    draft.leave_open("policy.action.type", f"position, position_increment, velocity or effort, for {outputs}")
    draft.leave_open(
        "policy.action.scale",
        "what multiplies the action; for position, target = default pose + scale × action",
    )


def _describe_ports(ports: Mapping[str, Sequence[int | None]], skipped: Collection[str]) -> str:
    described = [
        f"{name} {[size or 1 for size in shape]}" for name, shape in ports.items() if name not in skipped
    ]
    return ", ".join(described)

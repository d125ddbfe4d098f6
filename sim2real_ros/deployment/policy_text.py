"""Write one of a deployment's further policies as a whole deployment of its own.

So it has its own fingerprint, ledger and logs, and every command works on it as on any other.
"""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

import yaml

from sim2real_ros.deployment.policy_entries import MAIN
from sim2real_ros.deployment.safety_limits import LONGEST_COMMAND_PERIOD
from sim2real_ros.deployment.settings import DeploymentSettings, parse_settings
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.files import read_text
from sim2real_ros.inputs.yaml_file import MAX_BYTES, parse_yaml
from sim2real_ros.robot.quantities import PerJoint

# The robot's, and so the same for every policy.
SHARED_SECTIONS = ("robot", "topics", "simulation", "runtime", "postures")
SHARED_SAFETY = (
    "safe_state",
    "timeouts",
    "heartbeat_from",
    "derating_floor",
    "temperature",
    "voltage",
    "zones",
    "collisions",
)


def chosen_text(path: Path) -> tuple[Path, str]:
    """Return the path and the text of a deployment file, or of one of its policies for `FILE:NAME`."""
    file_name, _, name = path.name.rpartition(":")
    if not file_name or path.exists():
        return path, read_text(path, MAX_BYTES)
    path = path.with_name(file_name)
    return policy_text(path, read_text(path, MAX_BYTES), name)


def policy_text(path: Path, text: str, name: str) -> tuple[Path, str]:
    """Return the path and the text of the policy `name`, of the deployment whose file holds `text`."""
    if name == MAIN:
        return path, text
    main = parse_settings(text, path)
    if name not in main.policies:
        raise Where(path, "policies").error(f"has no '{name}'. {suggest(name, [MAIN, *main.policies])}")
    entry = main.policies[name]
    own_text = read_text(entry.file, MAX_BYTES)
    _check_fit(main, parse_settings(own_text, entry.file), Where(path, "policies") / name)

    own = parse_yaml(own_text, entry.file)
    shared = _placeless(parse_yaml(text, path), main, main.policy.joints)
    safety = {key: value for key, value in own["safety"].items() if key not in SHARED_SAFETY}
    safety |= {key: value for key, value in shared["safety"].items() if key in SHARED_SAFETY}
    if entry.recovery:
        safety |= {"tilt": None, "start": {"recovery": True}}
    gates = {**(own.get("gates") or {}), "approval": (shared.get("gates") or {}).get("approval")}
    merged = {
        "version": main.version,
        "name": f"{main.name}.{name}",
        **{key: value for key, value in shared.items() if key in SHARED_SECTIONS},
        "policy": own["policy"],
        "safety": safety,
        "gates": gates,
    }
    _spell_out_defaults(merged, main)
    if main.simulation.cameras:  # those of the other policies would be unknown names here
        cameras = merged["simulation"]["cameras"]
        used = own["policy"].get("cameras") or {}
        merged["simulation"]["cameras"] = {name: cameras[name] for name in cameras if name in used}
    return entry.file, yaml.safe_dump(merged, sort_keys=False, default_flow_style=None, allow_unicode=True)


def _check_fit(main: DeploymentSettings, own: DeploymentSettings, where: Where) -> None:
    """Refuse a policy that could not share a running stack with the main one."""
    if own.version != main.version:
        raise where.error(f"its file has version {own.version}, and this one has {main.version}")
    if own.policies:
        raise where.error("its file has `policies` too. List them all here.")
    differing = sorted(set(own.policy.joints) ^ set(main.policy.joints))
    if differing:
        raise where.error(
            f"must command the same joints as the main policy, in any order (see {differing[0]})"
        )
    goal = own.policy.goal
    main_goal = main.policy.goal
    if goal is not None and (main_goal is None or (goal.type, goal.size) != (main_goal.type, main_goal.size)):
        raise where.error("takes another kind of goal than the main policy, and they share topics.goal")
    if main.teleop is not None:
        raise where.error("cannot be used with `teleop`: a switch would take the robot from its operator")


def _placeless(data: Any, parsed: Any, joints: tuple[str, ...]) -> Any:
    """Return `data` with absolute paths and with lists by joint as maps, so that it means the same in any file."""
    if isinstance(parsed, Path):
        return str(parsed.resolve())
    if isinstance(parsed, PerJoint):
        return (
            dict(zip(joints, data, strict=True))
            if isinstance(data, list) and len(data) == len(joints)
            else data
        )
    if dataclasses.is_dataclass(parsed):
        shorthand = getattr(parsed, "shorthand", None)
        if shorthand is not None and not isinstance(data, dict):
            data = {shorthand: data}
        parsed = vars(parsed)
    if isinstance(data, dict) and isinstance(parsed, dict):
        return {key: _placeless(value, parsed.get(key), joints) for key, value in data.items()}
    if isinstance(data, list) and isinstance(parsed, tuple):
        return [_placeless(value, item, joints) for value, item in zip(data, parsed, strict=True)]
    return data


def _spell_out_defaults(merged: dict[str, Any], main: DeploymentSettings) -> None:
    """Write out each shared setting whose default is the policy's, so that it stays the main policy's."""
    policy = main.policy

    def by_name(given: PerJoint | None, default: PerJoint) -> dict[str, float]:
        values = default.by_name(policy.joints)
        if given is not None:
            values |= given.by_name(policy.joints)
        # A stiff servo may have no gains.
        return {name: values[name] for name in policy.joints if name in values}

    safety = merged["safety"]
    safe_state = main.safety.safe_state
    safety["command_period"] = main.safety.command_period or min(policy.period, LONGEST_COMMAND_PERIOD)
    safety["safe_state"]["kd"] = by_name(safe_state.kd, policy.kd)
    if safe_state.kind == "hold":
        safety["safe_state"]["kp"] = by_name(safe_state.kp, policy.kp)
    if main.postures is not None:
        merged["postures"]["standing"] = by_name(main.postures.standing, policy.default_pose)
        merged["postures"]["kp"] = by_name(main.postures.kp, policy.kp)
        merged["postures"]["kd"] = by_name(main.postures.kd, policy.kd)

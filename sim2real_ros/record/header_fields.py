"""The fields of a run log's header, as they are stored. Lists of numbers have one value for each joint."""

from __future__ import annotations

from typing import Any, TypedDict

from sim2real_ros.deployment.collision_model import LinkShapes

PerJoint = list[float | None]  # None where the value is infinite or unknown


class _EvidenceCriteria(TypedDict, total=False):
    """What `gates.evidence` adds. A log has these only where they apply."""

    live_joints: list[bool] | None  # in shadow, the joints whose position must change; None if no sensor must
    judge_task: bool  # without it, the task is judged only in powered
    min_travel: list[float] | None  # rad or m that some joint must move, for the run to be evidence
    min_speed: float | None  # m/s or rad/s that a walker must be asked for, to the same end


class _PredictorCriteria(TypedDict, total=False):
    """What `policy.predictor` adds to the bounds."""

    max_delay: float  # s: the longest that it was trained for
    twin_delay: float  # s of that which the twin has by itself


class CriteriaFields(_EvidenceCriteria, _PredictorCriteria):
    """The bounds on a run, as `gates.MODE` in the deployment resolves them."""

    min_duration: float
    max_rate_error: float | None
    max_late_cycles: float | None
    max_latency: float | None
    max_state_age: float | None
    max_observation_age: float | None  # earlier logs lack it
    max_outside_range: float | None
    max_saturation: float | list[float] | None
    max_tracking_error: list[float] | None
    max_current: float | None
    max_load: float | None
    min_heat_margin: float | None


class TaskFields(TypedDict):
    """The deployment's `gates.task`."""

    type: str
    tolerance: float
    frame: str | None
    yaw_tolerance: float
    description: str  # earlier logs lack it


class CameraFields(TypedDict):
    """A camera whose frames the log holds."""

    topic: str  # that the camera publishes
    type: str  # `color` or `depth`
    rate: float  # Hz, as the deployment states it
    vertical_fov: float | None  # degrees, of a whole frame in training
    size: list[int]  # the width and height of a logged frame
    kept_by: dict[str, Any]  # the settings that make a logged frame of a whole one


class _Cameras(TypedDict, total=False):
    cameras: dict[str, CameraFields]  # by name; only a policy with cameras has it


class DeploymentFields(_Cameras):
    """What all of a deployment's runs share."""

    version: int
    name: str
    backend: str
    fingerprint: str
    fingerprint_parts: dict[str, str]
    files: dict[str, str]  # the paths of the deployment, the policy and the robot's description
    sha256: dict[str, str]  # of the policy and the robot's description
    versions: dict[str, str]  # of the software
    joints: list[str]
    floating: bool
    observation_names: list[str]
    sources: list[str]  # every kind of sensor, in the order of the records' columns
    sources_used: list[str]
    sources_observed: list[str]  # by the policy; a version 1 log lacks it
    fault_names: list[str]  # in the order of the bits of a record's `faults`
    limit_names: list[str]  # in the order of the bits of a record's `limits`
    policy_period: float  # s
    command_period: float  # s
    blend_time: float  # s
    goal: str | None  # its type
    task: TaskFields | None
    task_chain: dict[str, Any] | None  # the kinematics of a reach task's frame
    has_observation_range: bool
    velocity_source: str  # `odometry` or `estimate`; a version 1 log lacks it
    lower: PerJoint
    upper: PerJoint
    peak_current: PerJoint  # A
    rated_current: PerJoint  # A
    temperature: dict[str, PerJoint] | None  # °C: `warn`, `derate` and `trip`
    link_shapes: LinkShapes  # for the collision guard; earlier logs lack it
    replayed_cameras: list[str]  # simulated cameras that sent recorded frames; earlier logs lack it


class ModeFields(TypedDict):
    """What follows from a run's number and mode."""

    run: int
    mode: str
    criteria: CriteriaFields
    envelope: dict[str, PerJoint]  # `lower`, `upper`, `velocity`, `effort` and `slew`
    smoothing: dict[str, Any] | None  # the limits of the driver's targets in this mode; earlier logs lack it


class RunHeader(DeploymentFields, ModeFields):
    """Enough to judge and plot a run with no other file."""

    clock: str  # `steady` or `lockstep`
    clock_offset: float  # s to add to the steady clock for the time of a message in the file
    started: float  # s since 1970
    simulator: str | None  # the engine and its version
    simulator_step: float | None  # s
    ledger: str  # the hash of the entry that started the run, or ''

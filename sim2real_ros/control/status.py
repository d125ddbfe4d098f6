"""What each process reports about itself, and what the gate manager reports about the whole stack.

These are the JSON objects on `sim2real/status` and `gates/status`, with their keys in the order in which
they are sent. A process always sends every field of its status. None is marked as required, because `{}`
stands for the status of a process that is silent or runs twice.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict


class ProcessStatus(TypedDict, total=False):
    """The fields that every process's status begins with."""

    node: str  # its role: supervisor, policy, logger, driver, backstop or robot
    instance: str  # random, and new at each start of the process
    fingerprint: str  # of the deployment that it loaded
    problem: str  # why it cannot take part in a run, or ''
    run: int  # the run that it has prepared, or 0


class JointFigures(TypedDict):
    """The supervisor's figures for each joint, in the deployment's order. One that is unknown is None."""

    margin: list[float | None]  # rad or m to the nearer position limit; negative beyond it
    current: list[float | None]  # A
    load: list[float | None]  # the share of the I²t budget that is used; 1 trips
    temperature: list[float | None]  # °C: the sensor's or the winding model's, whichever is higher
    limits: list[float | None]  # the limits that acted on the last command, as whole `Limit` bit flags


class _SwitchingStatus(ProcessStatus, total=False):
    policies: str  # a hash of the further policies that it loaded, or ''
    next_run: int  # the run that it is ready to have take over from the present one, or 0


class SupervisorStatus(_SwitchingStatus, total=False):
    """The status of the supervisor's process."""

    attempted: int  # the latest run that it tried to arm for, whether or not it armed
    activity: str  # the name of its `Activity`, in lower case, such as off, armed or stopping
    engaged: bool  # it commands the motors, if only with the safe state
    latched: list[str]  # a sentence for each stop that needs a reset
    latched_faults: list[str]  # the labels of those stops' faults, in the same order
    latches: int  # how often this instance has gone from no latched stop to some
    estop_holders: list[str]  # a sentence for each publisher that holds the e-stop; at most 10
    obstacles: list[str]  # a sentence for each reason why a run cannot start now; at most 20
    faults: list[list[str]]  # each present fault, as [label, response, sentence]; at most 20
    latency: float | None  # s from the stamp of an observation's joint state to its first command, or None
    observation_age: float | None  # s from that stamp, or an older frame's exposure, to the last command
    joints: JointFigures
    switch_obstacles: list[str]  # why the lease's upcoming run cannot take over yet; at most 20


class PolicyStatus(_SwitchingStatus, total=False):
    """The status of the policy's process."""

    warnings: list[str]  # what an operator should know, though it does not bar a run
    goals_heard: int  # messages on the goal's topic, since it started
    halts_for: str  # the camera's fault for which it is bringing a walking robot to rest, or ''
    switch_obstacles: list[str]  # why the upcoming run's policy cannot take over yet


class LoggerStatus(_SwitchingStatus, total=False):
    """The status of the logger's process. Its `run` is 0 until the run's file has been opened."""

    open: bool  # it is still writing a log, which cannot be judged yet
    open_runs: list[int]  # the runs whose logs those are


class DriverStatus(ProcessStatus, total=False):
    """The status of the driver's process."""

    engaged: bool  # it is writing commands to the hardware
    deadman: bool  # its deadman has tripped, so it holds the safe state by itself
    warnings: list[str]  # what it cannot tell of the hardware, and what would bar another mode


class BackstopStatus(ProcessStatus, total=False):
    """The status of the backstop's process."""

    engaged: bool  # it has taken the motors over from a silent driver


class RobotStatus(ProcessStatus, total=False):
    """The status of the simulated robot's process."""

    simulator_step: float  # s of one physics step
    deadman: bool  # its deadman has tripped, so it holds the safe state by itself
    simulator: str  # the simulator's name and version
    placed: bool  # the next run finds it standing, as if an operator had put it there
    rig_moving: bool  # its gantry or tether is still being worked
    unsupported: bool  # it has a gantry, which has not yet taken the weight from its policy


class AnyStatus(SupervisorStatus, PolicyStatus, LoggerStatus, DriverStatus, BackstopStatus, RobotStatus):
    """A status as it is received, which may be any process's. Its `node` says which fields it has."""


class LastResult(TypedDict):
    """The verdict on the last run that this gate manager finished. Before the first, every field is None."""

    run: int | None
    passed: bool | None
    failures: list[str] | None  # a phrase for each reason why it failed
    log: str | None  # its log's path, relative to the status's `folder`, which is the main policy's
    recorded: bool | None  # the verdict is in the ledger
    unjudged: bool | None  # all that it lacks is an operator's judgement
    no_motion: str | None  # why it is no evidence though it passed, or ''


class _OptionalVerdictFields(TypedDict, total=False):
    recorded: bool  # the verdict is in the ledger; absent if the gate manager restarted
    unjudged: bool  # these two are as in `LastResult`, and likewise absent
    no_motion: str


class RunVerdict(_OptionalVerdictFields):
    """The verdict on one run, as a client that waited for it gets it."""

    run: int
    passed: bool
    failures: list[str]  # a phrase for each reason why it failed
    log: str | None  # its log's full path; None if the gate manager restarted


class GoalFormat(TypedDict):
    """How to send the policy its goal."""

    type: str  # velocity, point, pose or array
    size: int  # how many values it has
    min: Sequence[float] | None  # bounds in the goal's own units; of a pose, for its position only
    max: Sequence[float] | None
    topic: str
    message: str  # as `type`, but stamped_velocity for a TwistStamped


class PolicyStanding(TypedDict):
    """Where one of the deployment's policies stands. The first six fields are those of the whole status."""

    fingerprint: str
    folder: str
    clearance: str
    reason: str
    passes: int
    needed_runs: int
    cleared_goals: (
        dict[str, list[float]] | None
    )  # `min` and `max` of a powered run's goal, if it is so bounded
    unjudged: list[int]  # the latest runs that wait for an operator's judgement


class GateStatus(TypedDict):
    """The gate manager's status of the whole stack, which every client reads."""

    name: str  # of the deployment
    backend: str  # hardware, mujoco or gazebo
    lockstep: bool  # time is the simulator's, and waits for every process
    use_sim_time: bool  # time is an outside simulator's, from /clock
    time: float  # s, on the gate manager's steady clock, or on the simulator's
    fingerprint: str  # of the deployment
    folder: str  # where the ledger and the logs are, on the gate manager's computer
    clearance: str  # the highest mode that a run may start in: shadow, tethered or powered
    reason: str  # what began this clearance
    passes: int  # consecutive passed runs at this clearance
    needed_runs: int  # how many of those an approval needs
    latch: str  # the stop in the ledger that needs a reset, or ''
    run: int  # the number of the current or last run, or 0
    mode: str  # of the current run; between runs, the clearance
    phase: str  # idle, prepare, run, stop or close
    last_result: LastResult
    problems: dict[str, str]  # why no run can start: a sentence by role, or under `ledger`
    warnings: list[str]  # the policy's, and then the driver's
    supervisor: SupervisorStatus  # empty unless exactly one supervisor is running
    robot: RobotStatus  # empty unless exactly one simulated robot is running
    joints: Sequence[str]  # their names, in the order of every list by joint
    goal: GoalFormat | None  # None if the policy takes no goal
    estop_topics: Sequence[str]  # each needs a heartbeat; an operator's command publishes on the first
    policy: str  # the name of the one that the run is of
    policies: dict[str, PolicyStanding]  # by name. The fields above are the main one's.
    asks: str  # what the run waits for an operator to do, or ''
    active_run: int  # the run in progress. A switch that is pending or was refused makes `run` higher.
    goals_heard: int  # by the policy's process, so that a publisher can tell that it is connected
    files: dict[
        str, str
    ]  # the paths of the `deployment`, `policy` and `robot`, on the gate manager's computer
    home: str  # the folder of all ledgers, logs and checks, on the same computer

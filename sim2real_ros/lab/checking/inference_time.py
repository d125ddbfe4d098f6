"""Time the policy's inference on this computer, and hold it against the time that the policy has."""

from __future__ import annotations

import math
import statistics
import time
from dataclasses import dataclass

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.camera.steps import plain_frame
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.checking.at_rest import runner_at_rest
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode

MOST_SAMPLES = 20
LEAST_SAMPLES = 2
SAMPLING_TIME = 1.0  # s, after which no more than the least samples are taken
HEADROOM = (
    1.25  # the factor by which inference should be able to slow down, as it does beside the other processes
)
_WORTH_PLAYING = 0.5  # of a period: a foreground inference that a simulation should not take for free
_QUICKER = "runtime.inference.threads or providers may make it quicker."


@dataclass(frozen=True)
class InferenceTime:
    """How long the image steps, the stages and the network take together, and how long they may. All are in s."""

    median: float
    best: float  # what a failure goes by, since a busy computer only adds time
    limit: float


def measure_inference(deployment: Deployment) -> InferenceTime:
    """Run the policy at rest, with a new frame from each camera for each inference, and time it."""
    runner, goal = runner_at_rest(deployment)
    frames = {name: plain_frame(feed.settings) for name, feed in runner.inputs.cameras.items()}
    _time_inference(runner, goal, frames)  # the first differs: it has no earlier steps, and cold caches
    end = time.perf_counter() + SAMPLING_TIME
    samples: list[float] = []
    while len(samples) < LEAST_SAMPLES or (len(samples) < MOST_SAMPLES and time.perf_counter() < end):
        samples.append(_time_inference(runner, goal, frames))
    return InferenceTime(statistics.median(samples), min(samples), inference_limit(deployment))


def inference_limit(deployment: Deployment) -> float:
    """Return the longest inference with which the policy can run and pass its gates, in s."""
    limits = deployment.limits
    chunk = deployment.settings.policy.action.chunk
    if chunk.background:
        return limits.chunk_cover
    if chunk.interval == 1:
        return limits.policy_period
    # The other steps of a chunk make up for one that is late, where the gates allow it.
    allowed = min(deployment.criteria(mode)["max_latency"] or 0.0 for mode in Mode)
    return max(limits.policy_period, min(allowed, limits.max_latency))


def describe_inference(deployment: Deployment, measured: InferenceTime) -> str:
    """Return the sentence that holds the measured time against its limit."""
    background = deployment.settings.policy.action.chunk.background
    room = "Its chunks cover" if background else "The control loop allows"
    return f"Inference takes {_ms(measured.median)} on this computer. {room} {_ms(measured.limit)}."


def inference_problems(deployment: Deployment, measured: InferenceTime) -> tuple[list[str], list[str]]:
    """Return the failures and the warnings about the policy's timing. Each says what to set."""
    policy = deployment.settings.policy
    chunk = policy.action.chunk
    failures = []
    warnings = []
    finding = describe_inference(deployment, measured)
    if measured.best > measured.limit:
        failures.append(f"{finding} {_remedy(deployment, measured.median)}")
    elif HEADROOM * measured.median > measured.limit:
        warnings.append(f"{finding} That leaves little room. {_remedy(deployment, measured.median)}")

    if policy.inference_time > measured.limit:
        failures.append(
            f"policy.inference_time is {_ms(policy.inference_time)}, over the limit of {_ms(measured.limit)}, "
            f"so no run in lockstep can pass. {_remedy(deployment, policy.inference_time)}"
        )
    is_felt = measured.median > (1 if chunk.background else _WORTH_PLAYING) * policy.period
    if is_felt and not failures and measured.median > HEADROOM * policy.inference_time:
        played = min(_rounded_up(measured.median), measured.limit)
        warnings.append(
            f"Simulations and drills play an inference of {_ms(policy.inference_time)}, and it takes "
            f"{_ms(measured.median)} on this computer. Set `policy.inference_time: {played:.3g}`."
        )
    trained_interval = chunk.execute or chunk.length
    if policy.recurrent and chunk.interval != trained_interval:
        warnings.append(
            f"The recurrent state advances once for each chunk, which in the background is every {chunk.interval} "
            f"steps and not every {trained_interval}. That may not be the pace of training."
        )
    return failures, warnings


def _remedy(deployment: Deployment, seconds: float) -> str:
    """Return what to set for an inference that takes `seconds`."""
    policy = deployment.settings.policy
    chunk = policy.action.chunk
    needed = 2 * math.ceil(HEADROOM * seconds / policy.period)
    if chunk.length > 1 and not chunk.background and chunk.cover * policy.period >= seconds:
        return (
            "Set `policy.action.chunk.background: true`, so that the next chunk is computed while this one plays, "
            f"and `policy.inference_time: {_rounded_up(seconds):g}`."
        )
    setting = "" if chunk.background else ", with `policy.action.chunk.background: true`"
    return f"At a period of {_ms(policy.period)}, it needs chunks of {needed} actions or more{setting}. {_QUICKER}"


def _time_inference(runner: PolicyRunner, goal: Array | None, frames: dict[str, Pixels]) -> float:
    """Step the runner until its network has run again. Return what that took, with the frames' first steps, in s."""
    began = time.perf_counter()
    for name, pixels in frames.items():
        runner.inputs.cameras[name].hear(pixels, 0.0, 0.0)
    intake = time.perf_counter() - began
    if runner.marks is not None:
        runner.marks.restart[0] = 1
    while True:
        began = time.perf_counter()
        runner.step(goal)
        if runner.ran_network:
            return intake + time.perf_counter() - began
        if runner.marks is not None and runner.marks.seconds[0]:
            return intake + float(runner.marks.seconds[0])


def _rounded_up(seconds: float) -> float:
    """Return a time rounded up to two significant digits."""
    unit = 10.0 ** (math.floor(math.log10(seconds)) - 1)
    return round(math.ceil(seconds / unit - 1e-9) * unit, 9)


def _ms(seconds: float) -> str:
    return f"{seconds * 1e3:.0f} ms" if seconds >= 0.1 else f"{seconds * 1e3:.3g} ms"

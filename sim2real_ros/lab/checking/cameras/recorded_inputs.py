"""Judge a guess by the image input that training recorded, pixel by pixel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.feed import View, image_values
from sim2real_ros.camera.frame import Frame
from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.camera.steps import shrink
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.lab.checking.cameras.guess import Fit, Guess
from sim2real_ros.lab.checking.sample_frames import read_input
from sim2real_ros.lab.figures.spread import spread_indices
from sim2real_ros.policy.contract import PolicySettings, camera_names
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.policy.samples import Samples

GREY_LEVELS = 2.0  # allowed: libraries round to eight bits at different steps
DEPTH = 0.002  # m allowed: a frame may have been saved in mm
_HALF_PRECISION = 1e-3  # of a value, allowed too
MOST_ROWS = 40  # of a camera's recorded inputs that are compared

Values = NDArray[Any]


def recorded_inputs(
    runner: PolicyRunner, settings: PolicySettings, samples: Samples
) -> dict[str, RecordedInputs]:
    """Return what training made of each camera's frames, for the cameras of which the samples tell."""
    inputs = {port: camera_names(entry) for port, entry in settings.images.items()}
    for stage_name, stage in settings.stages.items():
        for port, entry in stage.images.items():
            inputs[f"{stage_name}.{port}"] = camera_names(entry)
            inputs.setdefault(port, camera_names(entry))
    rows: dict[str, dict[int, Values]] = {}
    for port, files in samples.image_files.items():
        if port not in inputs:
            raise Where(samples.path, f"images.{port}").error(
                f"is not an input under `images`. {suggest(port, inputs)}"
            )
        names = inputs[port]
        size = len(names) * int(np.prod(settings.cameras[names[0]].shape))
        for row in _spread(list(files)):
            parts = np.split(read_input(files[row], size), len(names))
            for name, part in zip(names, parts, strict=True):
                rows.setdefault(name, {})[row] = part

    builder = runner.builder
    for index, term in enumerate(settings.observations):
        columns = [
            column for column, entry in enumerate(builder.entries) if entry.term == index and not entry.lag
        ]
        if term.term == "image" and columns and term.scale == 1 and term.clip is None:
            observed = samples.column("observation", builder.size)[:, columns].astype(np.float32)
            rows[term.params["camera"]] = {row: observed[row] for row in _spread(range(len(observed)))}
    return {name: RecordedInputs(name, values, samples) for name, values in rows.items()}


def _spread(rows: Sequence[int]) -> list[int]:
    """Return at most MOST_ROWS of the rows, with the first and the last."""
    return [rows[place] for place in spread_indices(len(rows), MOST_ROWS)]


def allowance(settings: CameraSettings) -> float:
    """Return the difference that rounding can make, in the units of the network's input."""
    allowed = DEPTH if settings.type == "depth" else GREY_LEVELS
    for step in settings.steps:
        if step.normalize is not None:
            allowed /= step.normalize.divide * float(np.min(step.normalize.std))
    return allowed


def by_pixel(settings: CameraSettings, values: Values) -> Values:
    """Return an input's values with the shape (frames, height, width, channels)."""
    return values.reshape(settings.shape).transpose([settings.layout.index(axis) for axis in "thwc"])


class RecordedInputs:
    """One camera's part of a network's input, as training built it in some rows of the samples."""

    judged_by = "the recorded input"

    def __init__(self, name: str, theirs: dict[int, Values], samples: Samples) -> None:
        self.names = (name,)
        self.name = name
        self.theirs = theirs
        self.samples = samples
        self.telling_row = max(theirs)  # in which the last comparison failed. It is compared first.
        rows = np.arange(len(samples.resets))
        self._episode_starts = np.maximum.accumulate(np.where(samples.resets, rows, 0))

    def ours(self, guess: Guess, row: int) -> Values:
        """Return our input in one row, flat."""
        settings = guess.settings(self.name)
        return image_values(settings, self.view(guess, row)).reshape(-1)

    def view(self, guess: Guess, row: int) -> View:
        """Return the frames of that input."""
        settings = guess.settings(self.name)
        read = guess.samples(self.samples).frames[self.name]
        start = int(self._episode_starts[row])
        sources = [row - lag for lag in settings.history.lags]
        if settings.history.fill == "first":
            sources = [max(source, start) for source in sources]
        frames = {
            each: Frame(each, 0, 0, shrink(settings, read(each))) for each in set(sources) if each >= start
        }
        return tuple(frames.get(source) for source in sources)

    def begin(self, guess: Guess) -> Fit:
        """Judge the contract's own guess, and note a row that shows what is wrong with it."""
        for row in sorted(self.theirs, reverse=True):  # a late row's history holds the most frames
            self.telling_row = row
            fit = self.judge_row(guess, row)
            if not fit.agrees:
                break
        return fit

    def judge(self, guess: Guess) -> Fit:
        """Compare the telling row, and all others only if that one agrees."""
        fit = self.judge_row(guess, self.telling_row)
        if fit.agrees and not all(self.judge_row(guess, row).agrees for row in self.theirs):
            return fit._replace(agrees=False)
        return fit

    def judge_row(self, guess: Guess, row: int) -> Fit:
        """Compare one row. Its promise is the share of training's contrast that no normalization of ours explains."""
        settings = guess.settings(self.name)
        ours = self.ours(guess, row)
        theirs = self.theirs[row]
        difference = np.abs(ours - theirs)
        shares = difference / (allowance(settings) + _HALF_PRECISION * np.abs(theirs))
        is_finite = bool(np.isfinite(shares).all())
        unexplained = _unexplained(by_pixel(settings, ours), by_pixel(settings, theirs)) if is_finite else 1.0
        error = float(np.sqrt(np.mean(shares**2)))
        return Fit(bool(shares.max() <= 1), error, unexplained, float(difference.max()))


def _unexplained(ours: Values, theirs: Values) -> float:
    left = 0.0
    total = 1e-30
    for channel in range(ours.shape[-1]):
        x = ours[..., channel].astype(float).ravel()
        y = theirs[..., channel].astype(float).ravel()
        x -= x.mean()
        y -= y.mean()
        explained = max(x @ y, 0) ** 2 / max(x @ x, 1e-30)
        left += max(y @ y - explained, 0)
        total += y @ y
    return float(np.sqrt(left / total))

"""The cameras of a LeRobot data set: a video for each camera and episode, with a frame for each row."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.lab.export.episodes import Episode
from sim2real_ros.lab.export.tracks import Track
from sim2real_ros.sim.viewing.ffmpeg import encode, find_ffmpeg

VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
QUANTILES = (1, 10, 50, 90, 99)
_KEY_FRAMES = 2  # frames from one to the next, as in LeRobot, whose training seeks at random
_SAMPLED_SIDE = 150  # pixels of a frame's longer side that the statistics look at, at least
_LEAST_DEPTH_SIDE = 16  # pixels: x265 encodes nothing smaller

# LeRobot's default code for depth: 12 bits, evenly spaced in the logarithm of the depth plus a shift. In m.
_NEAREST = 0.01
_FARTHEST = 10.0
_SHIFT = 3.5
_DEPTH_OF_CODE = np.geomspace(_NEAREST + _SHIFT, _FARTHEST + _SHIFT, 4096) - _SHIFT
_DEPTH_INFO = {
    "video.depth_min": _NEAREST,
    "video.depth_max": _FARTHEST,
    "video.shift": _SHIFT,
    "video.use_log": True,
    "depth_unit": "m",
}
_LEVEL_OF_BYTE = np.arange(256) / 255


class _Codec(NamedTuple):
    name: str
    given: str  # the pixel format of the frames
    stored: str  # that of the video
    options: str
    values: NDArray[Any]  # what each stored value stands for


def _codec(track: Track) -> _Codec:
    if track.is_depth:
        options = "-c:v libx265 -x265-params lossless=1:open-gop=0:log-level=error"
        return _Codec("hevc", "gray12le", "gray12le", options, _DEPTH_OF_CODE)
    has_odd_side = any(side % 2 for side in track.camera["size"])
    stored = "yuv444p" if has_odd_side else "yuv420p"
    return _Codec("h264", "rgb24", stored, "-c:v libx264 -crf 18 -sws_flags accurate_rnd", _LEVEL_OF_BYTE)


@dataclass
class Videos:
    """What a data set's metadata says of its videos."""

    columns: list[dict[str, Any]]  # for each episode's row
    features: dict[str, Any] = field(default_factory=dict)
    stats: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # on the cameras that are left out


def write_videos(
    episodes: Sequence[Episode], folder: Path, fps: float, chunk_size: int, progress: Callable[[str], None]
) -> Videos:
    """Write each camera that all the episodes have alike. `chunk_size` is the number of files in a folder."""
    videos = Videos([{} for _ in episodes])
    for name in dict.fromkeys(name for episode in episodes for name in episode.tracks):
        key = f"observation.images.{name}"
        if cause := _why_left_out(name, episodes):
            videos.notes.append(f"{key} is left out: {cause}")
            continue
        histograms = []
        for index, episode in enumerate(episodes):
            progress(f"encoding the camera {name} of episode {index + 1} of {len(episodes)}")
            track = episode.tracks[name]
            chunk, file = divmod(index, chunk_size)
            path = folder / VIDEO_PATH.format(video_key=key, chunk_index=chunk, file_index=file)
            histograms.append(_write_video(track, path, fps))
            place = {"chunk_index": chunk, "file_index": file, "from_timestamp": 0.0}
            place["to_timestamp"] = len(episode) / fps
            stats = _stats(histograms[-1], _codec(track).values, len(episode))
            videos.columns[index] |= {f"videos/{key}/{part}": value for part, value in place.items()}
            videos.columns[index] |= {f"stats/{key}/{part}": value for part, value in stats.items()}
        videos.features[key] = _feature(track, fps)
        videos.stats[key] = _stats(np.sum(histograms, axis=0), _codec(track).values, sum(map(len, episodes)))
    return videos


def _why_left_out(name: str, episodes: Sequence[Episode]) -> str:
    first = next(episode.tracks[name] for episode in episodes if name in episode.tracks)
    for episode in episodes:
        track = episode.tracks.get(name)
        if track is None or track.shape != first.shape or track.camera["kept_by"] != first.camera["kept_by"]:
            return (
                f"in {episode.source} it is missing, or was cropped or resized otherwise than in {first.log}"
            )
    if first.is_depth and min(first.shape) < _LEAST_DEPTH_SIDE:
        return f"a depth video needs {_LEAST_DEPTH_SIDE} pixels a side. `--format arrays` keeps it"
    return ""


def _write_video(track: Track, path: Path, fps: float) -> NDArray[np.int64]:
    """Write a track's video. Return how often each value occurs in each channel, in a sample of its pixels."""
    codec = _codec(track)
    width, height = track.camera["size"]
    stride = max(max(width, height) // _SAMPLED_SIDE, 1)
    histogram = np.zeros((1 if track.is_depth else 3, len(codec.values)), np.int64)

    def frames() -> Iterator[bytes]:
        for pixels, rows in track.images():
            stored = _depth_codes(pixels) if track.is_depth else pixels
            sample = stored[::stride, ::stride].reshape(-1, len(histogram))
            for counts, channel in zip(histogram, sample.T, strict=True):
                counts += rows * np.bincount(channel, minlength=len(counts))
            yield from [stored.tobytes()] * rows

    source = f"-pix_fmt {codec.given} -s {width}x{height} -r {Fraction(fps).limit_denominator(10_000)}"
    options = f"-f mp4 {codec.options} -preset veryfast -g {_KEY_FRAMES} -bf 0 -pix_fmt {codec.stored}"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        encode(frames(), find_ffmpeg(), source, options.split(), file.fileno())
    return histogram


def _depth_codes(depths: Pixels) -> Pixels:
    within = np.clip(np.nan_to_num(depths), _NEAREST, _FARTHEST)
    share = np.log((within + _SHIFT) / (_NEAREST + _SHIFT)) / math.log(
        (_FARTHEST + _SHIFT) / (_NEAREST + _SHIFT)
    )
    return np.rint(share * (len(_DEPTH_OF_CODE) - 1)).astype("<u2")


def _feature(track: Track, fps: float) -> dict[str, Any]:
    codec = _codec(track)
    width, height = track.camera["size"]
    channels = 1 if track.is_depth else 3
    info = {
        "video.height": height,
        "video.width": width,
        "video.codec": codec.name,
        "video.pix_fmt": codec.stored,
        "video.fps": fps,
        "video.channels": channels,
        "video.g": _KEY_FRAMES,
        "has_audio": False,
        "is_depth_map": track.is_depth,
    }
    return {
        "dtype": "video",
        "shape": [height, width, channels],
        "names": ["height", "width", "channels"],
        "info": info | _DEPTH_INFO if track.is_depth else info,
    }


def _stats(histogram: NDArray[np.int64], values: NDArray[Any], rows: int) -> dict[str, Any]:
    """Return LeRobot's statistics of an image, each of the shape (channels, 1, 1)."""
    shares = histogram / histogram.sum(axis=1, keepdims=True)
    mean = shares @ values
    below = np.cumsum(shares, axis=1)
    stats = {
        "min": np.where(histogram, values, np.inf).min(axis=1),
        "max": np.where(histogram, values, -np.inf).max(axis=1),
        "mean": mean,
        "std": np.sqrt((shares * (values - mean[:, None]) ** 2).sum(axis=1)),
        **{f"q{q:02d}": values[np.argmax(below >= q / 100, axis=1)] for q in QUANTILES},
    }
    return {name: found.reshape(-1, 1, 1).tolist() for name, found in stats.items()} | {"count": [rows]}

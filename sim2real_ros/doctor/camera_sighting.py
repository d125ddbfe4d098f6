"""What the doctor keeps of a camera's messages, which are too large to keep whole."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from sim2real_ros.camera.keeper import inspect_frame
from sim2real_ros.camera.picture import Defect
from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.wire.cameras import read_frame
from sim2real_ros.wire.cdr import Malformed

_LOOK_PERIOD = 0.2  # s between the frames that are decoded, so that the doctor keeps up with the rest
_MOST_FORMS = 5  # of unreadable messages, and of sizes and encodings


@dataclass
class CameraSighting:
    """The times and the forms of one camera's frames, and what some of them showed."""

    settings: CameraSettings
    rendered: bool = False  # a simulator makes the frames
    arrivals: list[float] = field(default_factory=list)  # s from the survey's start
    stamps: list[float] = field(default_factory=list)
    forms: set[tuple[tuple[int, int], str, str]] = field(default_factory=set)  # size, kind and encoding
    unreadable: set[str] = field(default_factory=set)  # why
    defects: list[Defect | None] = field(default_factory=list)  # of each frame that was looked at
    digests: set[int] = field(default_factory=set)  # of those that show something, and have no defect
    nearest: float = math.inf  # m: the least depth in them
    _looked_at: float = -math.inf

    def hear(self, arrival: float, data: bytes) -> None:
        """Take in one message."""
        try:
            self._read(arrival, data)
        except Malformed as error:
            if len(self.unreadable) < _MOST_FORMS:
                self.unreadable.add(str(error))

    def _read(self, arrival: float, data: bytes) -> None:
        settings = self.settings
        message = read_frame(settings, data)
        self.arrivals.append(arrival)
        self.stamps.append(message.stamp)
        if len(self.forms) < _MOST_FORMS:
            self.forms.add((message.size, message.kind, message.encoding))
        fits = message.size == settings.size and (message.kind == "depth") == (settings.type == "depth")
        if not fits or arrival - self._looked_at < _LOOK_PERIOD:
            return
        self._looked_at = arrival
        pixels = message.pixels()
        if settings.type == "depth":
            self.nearest = min(self.nearest, float(np.min(pixels, where=pixels > 0, initial=math.inf)))
        frame = inspect_frame(settings, pixels, self.rendered)
        if not isinstance(frame, Defect) and frame.picture is not None:
            self.defects.append(frame.picture.defect)
            if frame.picture.defect is None and frame.picture.changes_with != "nothing":
                self.digests.add(frame.digest)

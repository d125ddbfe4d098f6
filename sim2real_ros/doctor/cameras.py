"""Each camera: its topic, the form, rate and age of its frames, and what they show."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.camera.keeper import stamp_defect
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.doctor.camera_sighting import CameraSighting
from sim2real_ros.doctor.intrinsics import check_intrinsics
from sim2real_ros.doctor.survey import Diagnosis, Survey, listed
from sim2real_ros.doctor.timing import sim_clock
from sim2real_ros.doctor.wiring import check_qos, report_absent
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.cameras import frame_type
from sim2real_ros.wire.compressed_images import COMPRESSED_IMAGE
from sim2real_ros.wire.images import IMAGE

_RATE_RANGE = (0.9, 1.25)  # of the stated rate
_LEAST_LOOKS = 3  # at one picture, before it counts as repeated
_FARTHEST = 100.0  # m: a frame with nothing nearer is in another unit
_MOST_DISORDER = 0.1  # the share of stamps that may repeat or go back, as each is only a dropped frame
_PICTURE_FIXES = {
    "black_camera": "Take off its cap, and check its exposure and the lights.",
    "covered_camera": "Clear its view. If training saw this too, change {key}.health.",
}


def check_cameras(deployment: Deployment, survey: Survey, diagnosis: Diagnosis) -> None:
    """Add findings about each camera under `policy.cameras`."""
    for name, settings in deployment.settings.policy.cameras.items():
        camera = _Camera(name, survey.cameras.get(name) or CameraSighting(settings), survey, diagnosis)
        if camera.check_topic():
            camera.check_forms()
            camera.check_times(deployment)
            camera.check_pictures(is_real=not deployment.is_simulated)
            check_intrinsics(name, settings, survey, diagnosis)


class _Camera:
    """The checks of one camera."""

    def __init__(self, name: str, seen: CameraSighting, survey: Survey, diagnosis: Diagnosis) -> None:
        self._name = name
        self._key = f"policy.cameras.{name}"
        self._seen = seen
        self._settings = seen.settings
        self._topic = survey.resolve(seen.settings.topic)
        self._survey = survey
        self._diagnosis = diagnosis

    def check_topic(self) -> bool:
        """Check who publishes the frames, and as what. Return whether any could be read."""
        topic = self._topic
        add = self._diagnosis.add
        publishers = self._survey.publishers[topic]
        kind = frame_type(self._settings)
        check_qos(self._diagnosis, topic, publishers, self._survey.subscribers[topic])
        if len(publishers) > 1:
            nodes = listed([publisher.node for publisher in publishers])
            add(
                "competing publisher",
                f"{nodes} all publish on {topic}.",
                "Give each camera a topic of its own.",
            )
        wrong = [publisher for publisher in publishers if publisher.kind != kind]
        for publisher in wrong:
            fix = f"Set {self._key}.topic to a topic of {kind}."
            if publisher.kind in (IMAGE, COMPRESSED_IMAGE):
                fix = f"Set {self._key}.compressed to {str(publisher.kind == COMPRESSED_IMAGE).lower()}."
            add(
                "wrong type",
                f"{publisher.node} publishes {topic} as {publisher.kind}, and it is read as {kind}.",
                fix,
            )
        for reason in sorted(self._seen.unreadable):
            fix = "Have its driver send rgb8, bgr8 or JPEG for colour, and 16UC1 or 32FC1 for depth."
            add("encoding", f"A frame on {topic} cannot be read: {reason.rstrip('.')}.", fix)
        if not (wrong or self._seen.arrivals or self._seen.unreadable):
            report_absent(self._survey, self._diagnosis, topic, f"{self._key}.topic", kind)
        return bool(self._seen.arrivals)

    def check_forms(self) -> None:
        """Check the frames' size, and whether they hold colour, grey or depth."""
        settings = self._settings
        add = self._diagnosis.add
        for (width, height), kind, encoding in sorted(self._seen.forms):
            if (width, height) != settings.size:
                wanted = "{}×{}".format(*settings.size)
                fix = f"Have its driver send {wanted}, or change {self._key}.size and its steps to give the same view."
                add("frame size", f"The frames on {self._topic} are {width}×{height}, and not {wanted}.", fix)
            if (kind == "depth") != (settings.type == "depth"):
                problem = f"The frames on {self._topic} hold {kind} ({encoding}), and the policy takes {settings.type}."
                add("encoding", problem, f"Set {self._key}.topic to the camera's {settings.type} stream.")
            elif kind == "gray" and settings.channels != "gray":
                problem = f"The frames on {self._topic} are grey ({encoding}), and the policy takes colour."
                add("encoding", problem, f"Set {self._key}.topic to a colour stream.")

    def check_times(self, deployment: Deployment) -> None:
        """Check the frames' rate, their stamps, and whether each comes before the last is too old."""
        survey = self._survey
        arrivals = np.array(self._seen.arrivals)
        stamps = np.array(self._seen.stamps)
        times = np.append(arrivals, survey.seconds)  # of each frame, and of the survey's end
        clock = sim_clock(deployment, survey, self._diagnosis)
        times = survey.started + times if clock is None else np.interp(times, *clock)
        is_simulated = bool(survey.publishers["/clock"] or survey.publishers[survey.resolve("clock")])
        if is_simulated and clock is None:  # its stamps are then the only measure of its time
            self._diagnosis.unchecked.append(
                f"The age of the frames on {self._topic}: a simulator has its own clock."
            )
            times = np.append(stamps, stamps.max())
        has_ages = self._check_stamps(stamps, times[:-1])
        keeps_rate = self._check_rate(times[:-1])

        latency = float(np.median(times[:-1] - stamps)) if has_ages else 0.0
        gap = max(float(np.diff(times).max()), 0.0)
        limit = self._settings.max_age
        stale = f"and the robot is stopped once a frame is {limit:g} s old"
        if latency + 1 / self._settings.rate > limit:
            problem = f"The frames on {self._topic} are {latency:.3f} s old when they arrive, {stale}."
            fix = f"Synchronize the computers' clocks, look for a queue or a slow link, or raise {self._key}.timeout."
            self._diagnosis.add("old frames", problem, fix)
        elif keeps_rate and latency + gap > limit:
            fix = f"Look for an overloaded link or computer, or raise {self._key}.timeout."
            self._diagnosis.add("gap", f"{self._topic} paused for {gap:.2f} s, {stale}.", fix)

    def check_pictures(self, is_real: bool) -> None:
        """Check what the frames show. `is_real` says that no simulator makes them."""
        seen = self._seen
        add = self._diagnosis.add
        defects = [defect for defect in seen.defects if defect is not None]
        if _FARTHEST < seen.nearest < math.inf:
            problem = f"Nothing on {self._topic} is nearer than {seen.nearest:.0f} m, so its depths are not in metres."
            add("depth units", problem, "Have its driver send 32FC1 in m, or 16UC1 in mm.")
        if defects:
            last = defects[-1]
            what, _, _ = last.text.partition(". ")
            problem = f"In {len(defects)} of {len(seen.defects)} frames, the camera {self._name} {what}."
            add(last.label.replace("_", " "), problem, _PICTURE_FIXES[last.label].format(key=self._key))
        elif len(seen.digests) == 1 and len(seen.defects) >= _LEAST_LOOKS:
            fix = "Run the doctor again while you wave a hand before it."
            if is_real and not self._settings.compressed:
                problem = f"Each frame on {self._topic} is the same, without even a sensor's noise."
                add("frozen camera", problem, f"Restart its driver. {fix}")
            else:
                self._diagnosis.unchecked.append(
                    f"Whether the camera {self._name} is frozen or sees a still scene: its frames are all alike. {fix}"
                )

    def _check_stamps(self, stamps: Array, arrivals: Array) -> bool:
        """Return whether the stamps tell the frames' age."""
        middle = int(np.argsort(arrivals - stamps)[len(stamps) // 2])
        off_clock = stamp_defect(stamps[middle], arrivals[middle])
        disorder = int((np.diff(stamps) <= 0).sum())
        fix = "Stamp each frame with the time of its exposure, on a clock that is synchronized with this one."
        if disorder > _MOST_DISORDER * len(stamps) and stamps.any():
            problem = f"{disorder} of {len(stamps)} stamps on {self._topic} repeat or go back, and those are dropped."
        elif off_clock is not None:
            what, _, _ = off_clock.text.partition(". ")
            problem = f"The camera {self._name} {what}."
        elif not stamps.any():
            problem = f"The camera {self._name} does not stamp its frames."
        else:
            return True
        self._diagnosis.add("stamps", problem, fix)
        return False

    def _check_rate(self, arrivals: Array) -> bool:
        """Return whether the frames come often enough."""
        wanted = self._settings.rate
        span = float(np.ptp(arrivals))
        rate = (len(arrivals) - 1) / span if span else len(arrivals) / self._survey.seconds
        self._diagnosis.rates[self._topic] = rate
        problem = f"{self._topic} comes at {rate:.1f} Hz, and {self._key}.rate is {wanted:g} Hz."
        if rate < _RATE_RANGE[0] * wanted:
            fix = "Check the driver's rate, and the light, since a long exposure slows a camera."
            if not all(publisher.reliable for publisher in self._survey.publishers[self._topic]):
                fix += " Have it publish reliably: a large frame that is sent as best effort is easily lost."
            self._diagnosis.add("low rate", problem, fix)
            return False
        if rate > _RATE_RANGE[1] * wanted:
            self._diagnosis.add(
                "high rate", problem, f"Set the driver to {wanted:g} Hz, or correct that key."
            )
        return True

"""Measure sensor noise: Allan deviation, quantization, and error against a reference.

Record the sensors at rest. In a log with commands, the longest rest is used.
"""

from __future__ import annotations

import argparse
import math
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path

from sim2real_ros.cli.flags.inputs import input_files
from sim2real_ros.cli.flags.logs import add_log_flags, print_notes, read_log
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress
from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.lab.noise.allan import MIN_SAMPLES
from sim2real_ros.lab.noise.reference import paired, sensor_error
from sim2real_ros.lab.noise.report import channel_rows, error_rows, noise_page
from sim2real_ros.lab.noise.signals import at_rest, channel_noise, measured_columns
from sim2real_ros.logs import read_recording
from sim2real_ros.logs.recording import Recording, Series


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("log", type=Path, help="a log of any format")
    add(
        "--channel",
        action="append",
        metavar="NAME",
        help="only these columns; * matches anything; repeatable",
    )
    add(
        "--reference",
        action="append",
        default=[],
        metavar="SENSOR=TRUTH",
        help="compare a column with another column, or with a number; repeatable",
    )
    add(
        "--reference-log",
        type=Path,
        metavar="LOG",
        help="where TRUTH is, if in another log on the same clock",
    )
    add("--invalid", type=float, metavar="VALUE", help="what the sensor reports for no reading, such as 0")
    add("-o", "--output", "--html", type=Path, metavar="PAGE", help="write an HTML page with plots")
    add_json_flag(parser)
    add_log_flags(parser)


def run(args: argparse.Namespace) -> int:
    refuse_to_overwrite([args.output], input_files(args, "output"))
    recording = read_log(args.log, args)
    names = _chosen(recording, args.channel)
    errors = {}
    residuals = {}
    for name, truth in _references(recording, args).items():
        readings, wanted, dropouts = paired(recording.column(name), truth, args.invalid)
        errors[name] = sensor_error(readings.values, wanted, dropouts, Where(args.log, name))
        residuals[name] = Series(readings.time, readings.values - wanted)
    resting, note = at_rest(recording)
    channels = {}
    for count, name in enumerate(names, 1):
        whole = recording.columns[name]
        if len(whole) > 1_000_000:
            progress(f"{name} ({count} of {len(names)})")
        channels[name] = channel_noise(name, whole, residuals.get(name) or resting.columns.get(name, whole))
    if not errors and not any(noise.allan for noise in channels.values()):
        raise Where(args.log).error(f"is too short: noise needs at least {MIN_SAMPLES} samples of a signal")
    notes = [note] if note else []
    if errors:
        notes.append(f"the Allan figures of {', '.join(errors)} are those of the reading less its reference")
    if odd := [name for name, noise in channels.items() if noise.allan and not noise.allan.fits]:
        notes.append(f"noise terms do not describe {', '.join(odd)}; look for motion or vibration")
    for note in notes:
        progress(f"note: {note}")
    notes = [*recording.notes, *notes]
    if args.output:
        noise_page(args.log.name, notes, channels, errors, residuals).save(args.output)
        progress(f"wrote {args.output}")
    if args.json:
        print_json(
            {
                "channels": {name: noise.as_json() for name, noise in channels.items()},
                "errors": {name: asdict(error) for name, error in errors.items()},
                "notes": notes,
            }
        )
        return 0
    print_table(channel_rows(channels))
    if errors:
        print()
        print_table(error_rows(errors))
    return 0


def _chosen(recording: Recording, patterns: list[str] | None) -> list[str]:
    names = [] if patterns else measured_columns(recording)
    for pattern in patterns or ():
        found = [name for name in recording.columns if fnmatchcase(name, pattern.replace("[", "[[]"))]
        if not found:
            raise Where(recording.source).error(
                f"has no column '{pattern}'. {suggest(pattern, recording.columns)}"
            )
        names += found
    if not names:
        raise Where(recording.source).error("holds no measurements")
    return list(dict.fromkeys(names))


def _references(recording: Recording, args: argparse.Namespace) -> dict[str, Series | float]:
    """Those given, or else each column that has a partner named `<column>.reference`."""
    source = recording
    if args.reference_log:
        source = read_recording(args.reference_log)
        print_notes(args.reference_log, source)
    found: dict[str, Series | float] = {}
    for text in args.reference:
        sensor, _, truth = (part.strip() for part in text.partition("="))
        if not truth:
            raise InputError(f"--reference needs SENSOR=TRUTH, not '{text}'")
        try:
            number = math.nan if truth in source.columns else float(truth)
        except ValueError:
            number = math.nan
        found[sensor] = number if math.isfinite(number) else source.column(truth)
    if not args.reference:
        partners = {name: source.columns.get(f"{name}.reference") for name in recording.columns}
        found = {name: truth for name, truth in partners.items() if truth is not None}
    if args.reference_log and not found:
        raise InputError("--reference-log needs --reference SENSOR=TRUTH")
    return found

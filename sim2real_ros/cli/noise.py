"""Measure sensor noise: Allan deviation, quantization, and error against a reference.

Record the sensors at rest. In a log with commands, the longest rest is used.
"""

from __future__ import annotations

import argparse
from dataclasses import asdict
from pathlib import Path

from sim2real_ros.cli.flags.inputs import input_files
from sim2real_ros.cli.flags.logs import add_log_flags, print_notes, read_log
from sim2real_ros.cli.terminal.output import add_json_flag, print_json, print_table, progress
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.inputs.outputs import refuse_to_overwrite
from sim2real_ros.lab.noise.measuring import (
    matching_channels,
    measure_noise,
    named_reference,
    partner_references,
)
from sim2real_ros.lab.noise.report import channel_rows, error_rows, noise_page
from sim2real_ros.logs import read_recording
from sim2real_ros.logs.recording import Recording, Series


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sim2real noise`."""
    add = parser.add_argument
    add("log", type=Path, help="A log of any format.")
    add(
        "--channel",
        action="append",
        metavar="NAME",
        help="Measure only this column, where * matches anything (default: all measurements). It may be repeated.",
    )
    add(
        "--reference",
        action="append",
        default=[],
        metavar="SENSOR=TRUTH",
        help="Compare a column with another, or with a number (default: with SENSOR.reference). It may be repeated.",
    )
    add(
        "--reference-log",
        type=Path,
        metavar="LOG",
        help="Take TRUTH from this log, which is on the same clock (default: from the same log).",
    )
    add("--invalid", type=float, metavar="VALUE", help="What the sensor reports for no reading, such as 0.")
    add("-o", "--output", "--html", type=Path, metavar="PAGE", help="Write a page with plots to this file.")
    add_json_flag(parser)
    add_log_flags(parser)


def run(args: argparse.Namespace) -> int:
    """Print each channel's noise, and its error where it has a reference."""
    refuse_to_overwrite([args.output], input_files(args, "output"))
    recording = read_log(args.log, args)
    names = matching_channels(recording, args.channel)
    found = measure_noise(recording, args.log, names, _references(recording, args), args.invalid, progress)
    for note in found.notes:
        progress(f"note: {note}")
    notes = [*recording.notes, *found.notes]
    if args.output:
        noise_page(args.log.name, notes, found.channels, found.errors, found.residuals).save(args.output)
        progress(f"wrote {args.output}")
    if args.json:
        channels = {name: noise.as_json() for name, noise in found.channels.items()}
        errors = {name: asdict(error) for name, error in found.errors.items()}
        print_json({"channels": channels, "errors": errors, "notes": notes})
        return 0
    print_table(channel_rows(found.channels))
    if found.errors:
        print()
        print_table(error_rows(found.errors))
    return 0


def _references(recording: Recording, args: argparse.Namespace) -> dict[str, Series | float]:
    """Return the truth for each sensor in `--reference`, or else for each that the log gives a partner."""
    source = recording
    if args.reference_log:
        source = read_recording(args.reference_log)
        print_notes(args.reference_log, source)
    found = {} if args.reference else partner_references(recording, source)
    for text in args.reference:
        sensor, _, truth = text.partition("=")
        if not truth.strip():
            raise InputError(f"--reference needs SENSOR=TRUTH, not '{text}'")
        found[sensor.strip()] = named_reference(source, truth.strip())
    if args.reference_log and not found:
        raise InputError("--reference-log needs --reference SENSOR=TRUTH")
    return found

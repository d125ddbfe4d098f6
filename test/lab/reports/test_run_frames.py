"""The cameras' frames in a run's report."""

import numpy as np
from support.filmed_runs import COLOR, DEPTH, filmed_run, scene

from sim2real_ros.cli import main
from sim2real_ros.lab.reports.run_frames import spread_frames
from sim2real_ros.record.frames import read_frames


def test_a_report_shows_each_camera_from_its_first_frame_to_its_last(tmp_path):
    log, _ = filmed_run(tmp_path, {"eye": COLOR, "range": DEPTH}, seconds=0.5)
    numbers = [frame.number for frame in read_frames(log.path, "eye")]
    first, _, _, last = spread_frames(log, "eye")
    assert [first.number, last.number] == [numbers[0], numbers[-1]]
    assert np.array_equal(first.pixels, scene(COLOR, first.number))

    main(["report", str(log.path), "-o", str(tmp_path / "run.html")])
    page = (tmp_path / "run.html").read_text()
    assert 'alt="Frames of the camera eye"' in page
    assert 'alt="Frames of the camera range"' in page

import json

import pytest

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.logs import read_recording


def sage(folder, last='STATE_MOTOR,0.02,"[3, 4]","[0, 0]","[5, np.float64(6.5)]"\n'):
    (folder / "joint_list.txt").write_text("/robot/hip\r\nknee\r\n\r\n")
    (folder / "control.csv").write_text(
        'type,timestamp,positions\nCONTROL,0,"[1, 2]"\nCONTROL,0.02,"[1, 2]"\n'
    )
    head = 'type,timestamp,positions,velocities,torques\nSTATE_MOTOR,0,"[1, 2]","[0, 0]","[0, 0]"\n'
    (folder / "state_motor.csv").write_text(head + last)
    return read_recording(folder)


def test_a_simulated_sage_motion_is_stamped_in_seconds(tmp_path):
    log = sage(tmp_path)
    assert (log.joints, log.end) == (("hip", "knee"), 0.02)
    assert log.series("knee", "effort").values.tolist() == [0, 6.5]


def test_an_empty_sage_list_is_a_missing_sample(tmp_path):
    log = sage(tmp_path, 'STATE_MOTOR,0.02,"[3, 4]",[],"[0, 0]"\n')
    assert (len(log.series("hip", "position")), len(log.series("hip", "velocity"))) == (2, 1)


def test_a_sage_row_of_the_wrong_width_is_refused_unless_the_file_was_cut(tmp_path):
    with pytest.raises(InputError, match="line 3: 'positions' has 1 values for 2 joints"):
        sage(tmp_path, 'STATE_MOTOR,0.02,"[3]","[0, 0]","[0, 0]"\n')
    assert "cut short" in sage(tmp_path, 'STATE_MOTOR,0.02,"[3, 4]","[0, 0]","[0, 0').notes[0]


def test_every_real_sage_motion_opens_in_microseconds(data):
    folders = sorted(path for path in (data / "logs/so101_sage").iterdir() if path.is_dir())
    assert len(folders) == 10
    for folder in folders:
        position = read_recording(folder).series("Jaw", "position")
        assert len(position) == (folder / "state_motor.csv").read_text().count("\n") - 1
        assert position.period == pytest.approx(0.02, rel=0.05)


def test_every_real_bam_run_keeps_its_raw_samples(data):
    files = sorted((data / "logs/bam_xl330/raw").glob("*.json"))
    assert len(files) == 16
    for file in files:
        log = read_recording(file)
        raw = json.loads(file.read_text())
        assert log.series("servo", "velocity").values.tolist() == [e["speed"] for e in raw["entries"]]
        assert log.series("servo", "enabled").time.tolist() == [e["timestamp"] for e in raw["entries"]]
        assert log.metadata["kp"] == raw["kp"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"kt": 1}', "not a BAM run"),
        ('{"entries": [{"timestamp": 0, "position": "far"}]}', r"entries\[0\].position: must be a number"),
        ('{"entries": [3]}', "must be a map with a 'timestamp'"),
        ('{"entries": [', "not valid JSON"),
        ("[" * 200_000, "nests too deeply"),
    ],
    ids=range(5),
)
def test_other_json_is_refused(tmp_path, text, message):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_recording(tmp_path / "run.json")

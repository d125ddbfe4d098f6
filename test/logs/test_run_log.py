import json

import numpy as np
import pytest
from support.protocol_robots import arm_settings

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.examples import ARM
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.logs import read_recording
from sim2real_ros.record.reader import read_run
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.sim.rollout import rollout


def test_a_run_log_gives_what_was_applied_and_each_reading_once(tmp_path):
    rollout(load_deployment(ARM), 1.0, log=tmp_path / "run.mcap")
    log = read_recording(tmp_path / "run.mcap")
    steps = read_run(tmp_path / "run.mcap").supervisor
    sent = steps.column("sent") != 0
    assert np.array_equal(log.series("elbow", "command").values, steps["applied.position"][sent, 2])
    assert np.array_equal(log.series("elbow", "position").values, steps["state.position"][:, 2])
    assert log.series("elbow", "kp").values[-1] == 200
    assert log.series("elbow", "temperature").period == pytest.approx(0.1)
    assert log.column("goal[1]").values[0] == 0.2
    assert (log.metadata["backend"], log.notes) == ("mujoco", ())


def test_a_shadow_run_has_no_commands_and_a_folder_of_runs_is_not_one_log(tmp_path):
    rollout(load_deployment(ARM), 0.2, mode=Mode.SHADOW, log=tmp_path / "run.mcap")
    log = read_recording(tmp_path / "run.mcap")
    assert log.get("elbow", "command") is None
    assert log.notes == ("no command reached the motors in this shadow run",)
    with pytest.raises(InputError, match=r"Name what to read in it: run\.mcap"):
        read_recording(tmp_path)


@pytest.mark.parametrize("mode", [Mode.TETHERED, Mode.POWERED])
def test_a_smoothed_runs_commands_are_the_targets_that_its_motors_had(tmp_path, mode):
    settings = arm_settings(interface="position")
    settings["robot"]["driver"] |= {"smoothing": {"acceleration": 15, "jerk": 1000}, "period": 0.002}
    loop = Lockstep(load_deployment(tmp_path / "arm.yaml", text=json.dumps(settings)), logged=True)
    loop.goal = (0.45, -0.15, 0.3)
    assert loop.start(mode, tmp_path / "run.mcap")
    times = []
    targets = []
    for _ in range(40):
        loop.tick()
        times.append(loop.now())
        targets.append(loop.robot.actuators.target[0])
    loop.finish()
    command = read_recording(tmp_path / "run.mcap").series("shoulder_pan", "command")
    assert np.ptp(targets) > 0.2
    assert command.held(np.array(times) - 0.001) == pytest.approx(targets, abs=1e-9)

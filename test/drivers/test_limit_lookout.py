"""The driver wakes the supervisor for the very readings that the supervisor would trip on."""

import numpy as np
import pytest
from support.quadruped_files import quadruped_file, quadruped_settings, reordered_walker

from sim2real_ros.deployment.loading import load_deployment
from sim2real_ros.deployment.policies import load_policies
from sim2real_ros.drivers.limit_lookout import LimitLookout
from sim2real_ros.drivers.memory_bus import MemoryBus
from sim2real_ros.drivers.port import Port
from sim2real_ros.safety.authority import Mode
from sim2real_ros.safety.state_checks import StateChecks

ROBOT = {
    "driver": {"type": "unitree_go"},
    "joint_calibration": {"sign": {"F*": -1, "R*": 1}, "gear": 2, "offset": 0.3},
    "motors": {
        **quadruped_settings()["robot"]["motors"],
        "current_from": "effort",
        "torque_constant": 0.5,
        "peak_current": 30,
    },
}


@pytest.mark.parametrize("mode", Mode)
@pytest.mark.parametrize("name", ["main", "other"])
def test_it_agrees_with_the_supervisor_of_each_policy_in_each_mode(tmp_path, name, mode):
    other = reordered_walker(tmp_path, robot=ROBOT, safety={"overspeed": 1.1})
    main = load_deployment(quadruped_file(tmp_path, robot=ROBOT, policies={"other": other}))
    policies = load_policies(main)
    own = policies[name].deployment
    port = Port(main, MemoryBus())
    lookout = LimitLookout(port, policies)
    assembler = own.new_assembler()
    checks = StateChecks(own.limits, mode)
    random = np.random.default_rng(0)
    verdicts = []
    for stamp in range(1, 300):
        readings = np.array([main.setup.default_pose, np.zeros(12), np.zeros(12)])
        row = stamp % 3
        readings[row, random.integers(12)] += random.normal(0, (2, 25, 15)[row])
        port.report_joints(*port.calibration.to_hardware(readings))
        assembler.joints(main.joints, *readings, stamp, 0.0)
        verdicts.append(bool(checks.check_urgent(assembler.state)))
        assert lookout.sees_breach(name, mode) == verdicts[-1]
    assert 50 < sum(verdicts) < 250
    assert not lookout.sees_breach("a policy that the lease names and we lack", mode)

"""gazebo.launch.py under the real `launch`, in real time."""

import pytest

launch_pytest = pytest.importorskip("launch_pytest", reason="launch_pytest comes with a ROS 2 installation")

from gazebo_support import needs_gazebo  # noqa: E402
from launch.actions import IncludeLaunchDescription, SetEnvironmentVariable  # noqa: E402
from launch.launch_description_sources import PythonLaunchDescriptionSource  # noqa: E402

from launch import LaunchDescription  # noqa: E402
from sim2real_ros.nodes.operator import Operator  # noqa: E402
from sim2real_ros.nodes.sandbox import PATIENCE, private_domain  # noqa: E402
from sim2real_ros.record.reader import read_run  # noqa: E402

pytestmark = needs_gazebo()


@pytest.fixture
def domain():
    with private_domain() as claimed:
        yield claimed


@launch_pytest.fixture
def gazebo_stack(domain, tmp_path, request):
    source = PythonLaunchDescriptionSource(str(request.config.rootpath / "launch/gazebo.launch.py"))
    arguments = {"deployment": "example:arm", "gui": "false", "home": str(tmp_path), "namespace": "cell"}
    return LaunchDescription(
        [
            SetEnvironmentVariable("ROS_DOMAIN_ID", str(domain)),
            IncludeLaunchDescription(source, launch_arguments=arguments.items()),
            launch_pytest.actions.ReadyToTest(),
        ]
    )


@pytest.mark.launch(fixture=gazebo_stack)
def test_the_launch_file_brings_up_a_gazebo_robot_that_makes_a_shadow_run(domain, tmp_path):
    with Operator("cell", PATIENCE, domain) as operator:
        status = operator.wait_until_ready()
        assert (status["backend"], status["robot"]["simulator_step"]) == ("gazebo", pytest.approx(0.001))
        assert operator.start("shadow", 1.0).ok
        operator.wait_for_verdict(1)
    log = read_run(tmp_path / "arm/gazebo@cell/logs/run-000001-shadow.mcap")
    assert "start" in [event["kind"] for event in log.events]

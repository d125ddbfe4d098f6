"""For tests that need real Gazebo."""

import os

import pytest

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.sim.gazebo.installation import GAZEBO_VARIABLE, find_gazebo


def needs_gazebo():
    """Marks for a module or a test. A Gazebo that was named and does not work fails, and never skips."""
    try:
        find_gazebo()
    except InputError:
        if GAZEBO_VARIABLE not in os.environ:
            return [pytest.mark.gazebo, pytest.mark.skip("Gazebo is absent: `make gazebo` installs it")]
    return [pytest.mark.gazebo]

"""What setup.py asks of pip, held against the versions that are known to break."""

import re
import runpy
from unittest import mock

import pytest
from packaging.requirements import Requirement
from support.paths import ROOT

PAGE = (ROOT / "docs/how-to/install.md").read_text()


@pytest.fixture
def declared(monkeypatch, tmp_path):
    """The arguments of `setup`. It is run through a link, as `colcon build --symlink-install` does."""
    (tmp_path / "setup.py").symlink_to(ROOT / "setup.py")
    monkeypatch.chdir(tmp_path)
    with mock.patch("setuptools.setup") as setup:
        runpy.run_path("setup.py")
    return setup.call_args.kwargs


def documented_install_allows(declared, python, name, version):
    (extras,) = re.findall(r"^pip install .*src/sim2real_ros\[(.*)\]", PAGE, re.MULTILINE)
    lines = list(declared["install_requires"])
    for extra in extras.split(","):
        lines += declared["extras_require"][extra]
    return all(
        version in requirement.specifier
        for requirement in map(Requirement, lines)
        if requirement.name == name
        and (requirement.marker is None or requirement.marker.evaluate({"python_version": python}))
    )


@pytest.mark.parametrize(
    ("python", "name", "broken", "working"),
    [
        ("3.10", "transforms3d", "0.3.1", "0.4.2"),  # Ubuntu 22.04's
        ("3.12", "transforms3d", "0.4.1", "0.4.2"),  # Ubuntu 24.04's
        ("3.10", "numpy", "1.25.0", "1.24.4"),  # too new for Ubuntu 22.04's SciPy
        ("3.12", "numpy", "2.0.0", "1.26.4"),
        ("3.10", "mujoco", "3.10.0", "3.11.0"),
    ],
)
def test_the_documented_install_beside_ros_keeps_out_what_breaks_there(
    declared, python, name, broken, working
):
    assert not documented_install_allows(declared, python, name, broken)
    assert documented_install_allows(declared, python, name, working)


def test_the_readme_is_found_from_colcons_build_folder(declared):
    assert declared["long_description"] == (ROOT / "README.md").read_text()


def test_the_manual_lists_every_extra_for_users(declared):
    listed = re.findall(r"^\| `(\w+)` \|", PAGE.partition("## Extras")[2], re.MULTILINE)
    assert sorted(listed) == sorted(declared["extras_require"].keys() - {"test"})

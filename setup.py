"""Build with colcon (ament_python) or install with pip."""

from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

NAME = "sim2real_ros"
# `colcon build --symlink-install` runs a link to this file, from a folder that has no README.
README = Path(__file__).resolve().with_name("README.md")
# `make floors` installs exactly the lowest versions of ROBOT, SIM and CAMERA, and tests them.
ROBOT = [
    "mcap>=1.6",
    "numpy>=1.22",
    "onnxruntime>=1.17",
    "pyyaml>=5.4.1",
    "transforms3d>=0.4.2",  # Ubuntu's 0.3.1 fails on import from NumPy 1.24 on, and its 0.4.1 from NumPy 2 on
]
SIM = ["mujoco>=3.11", "matplotlib>=3.7", "numba>=0.57", "onnx>=1.15", "tqdm>=4.57"]
TRAIN = ["gymnasium>=1.0", "onnx", "scikit-learn>=1.3", "scipy>=1.8"]
PPO = ["gymnasium>=1.0", "onnx", "scipy>=1.8", "stable-baselines3>=2.9.2"]
VIDEO = ["imageio-ffmpeg>=0.5", "pycollada>=0.8"]
CAMERA = ["opencv-python-headless>=4.6.0.66", "pillow>=9.1"]
VISION = [*CAMERA, "onnx", "scipy>=1.8", "torch>=2.5", "transformers>=4.46"]
RAY = ["ray>=2.9"]
UNITREE = ["cyclonedds>=0.10.2,<12"]
# The console guards viser's port, and serves its page, in ways that are tested with this release alone.
CONSOLE = ["viser>=1.1.1,<1.2", "websockets>=13.1", "trimesh>=4", "pycollada>=0.8"]
FEETECH = ["ftservo-python-sdk>=2.0.0"]
# ROS's modules on Ubuntu 22.04 and 24.04 are compiled against NumPy 1, and 22.04's SciPy wants it below 1.25.
UBUNTU = ["numpy<2", "numpy<1.25; python_version < '3.11'"]
ROS_WHEELS = [
    f"ros-jazzy-{package}"
    for package in (
        "rclpy",
        "rmw-fastrtps-cpp",
        "rcl-interfaces",
        "diagnostic-msgs",
        "geometry-msgs",
        "nav-msgs",
        "rosgraph-msgs",
        "sensor-msgs",
        "std-msgs",
        "std-srvs",
        "trajectory-msgs",
    )
]

setup(
    name=NAME,
    version="0.1.0",
    description="Take a learned ONNX policy from simulation to a real robot, safely.",
    long_description=README.read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    # No `**`, which Ubuntu 22.04's setuptools reads as `*`.
    package_data={NAME: ["py.typed", "examples/*/*", "console/page/*"], "": ["*.yaml", "*.yml", "*.sdf"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"lib/{NAME}", ["resource/sim2real"]),  # where `ros2 run` looks
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*.*")),
    ],
    install_requires=ROBOT,
    extras_require={
        "ros": ROS_WHEELS,
        "ubuntu": UBUNTU,
        "sim": SIM,
        "unitree": UNITREE,
        "feetech": FEETECH,
        "video": [*SIM, *VIDEO],
        "console": CONSOLE,
        "camera": CAMERA,
        "xacro": ["xacro"],
        "keys": ["cryptography>=3.4"],
        "analysis": [*SIM, "scipy>=1.8", "rosbags>=0.10.11", "pyarrow>=14.0.1"],
        "train": [*SIM, *TRAIN],
        "ppo": [*SIM, *PPO],
        "vision": [*SIM, *VISION],
        "ray": [*SIM, *RAY],
        "docs": ["mkdocs>=1.6,<2"],
        "test": [
            *TRAIN,
            *PPO,
            *VISION,
            *RAY,
            *VIDEO,
            *UNITREE,
            *FEETECH,
            "safetensors",
            *CONSOLE,
            *CAMERA,
            "build",
            "hypothesis",
            "grimp",
            "import-linter",
            "mcap-ros2-support",
            "mujoco[sysid]",
            "mypy",
            "playwright",
            "pytest",
            "pytest-cov",
            "pytest-timeout",
            "pytest-xdist",
            "ruff",
            "setuptools",
            "torchmetrics",
            "types-PyYAML",
            "wheel",
            "xacro",
        ],
    },
    entry_points={"console_scripts": [f"sim2real = {NAME}.cli:main"]},
    zip_safe=False,
)

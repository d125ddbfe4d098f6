# Gazebo Jetty, for `--backend gazebo`. It keeps its own Python, so yours may be any version.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - gz-sim=10
  - gz-sim-python
  - gz-math-python
  - gz-msgs-python
  - gz-transport-python
  - sdformat-python
  - ruby # the gz command, which opens the window

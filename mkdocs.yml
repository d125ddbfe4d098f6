site_name: sim2real_ros
strict: true
use_directory_urls: false # so that the site also works when it is opened as files

theme:
  name: mkdocs
  highlightjs: false # it would be fetched from the network

hooks: [tools/site_hooks.py]
exclude_docs: "*.dot"

# In strict mode, each warning fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Contents: index.md
  - Overview: overview.md # the README
  - Tutorials:
      - tutorials/bundled-arm.md
      - tutorials/trainer-to-tethered.md
      - tutorials/go2-first-day.md
      - tutorials/depth-stairs.md
      - tutorials/urdf-to-shadow.md
      - tutorials/close-the-gap.md
  - How-to guides:
      - how-to/install.md
      - how-to/import-a-policy.md
      - how-to/convert-torchscript.md
      - how-to/import-lerobot.md
      - how-to/check-against-training.md
      - how-to/gazebo.md
      - how-to/cameras.md
      - how-to/simulate-cameras.md
      - how-to/connect-hardware.md
      - how-to/arms.md
      - how-to/ros2-control.md
      - how-to/so101.md
      - how-to/collisions.md
      - how-to/write-a-driver.md
      - how-to/operate.md
      - how-to/view.md
      - how-to/console.md
      - how-to/postures.md
      - how-to/several-policies.md
      - how-to/slow-models.md
      - how-to/handset.md
      - how-to/teleoperate.md
      - how-to/secure.md
      - how-to/measure-the-gap.md
      - how-to/measure-the-visual-gap.md
      - how-to/fit-a-twin.md
      - how-to/fit-a-walker.md
      - how-to/measure-noise.md
      - how-to/randomize-and-stress.md
      - how-to/train.md
      - how-to/predict-delay.md
      - how-to/train-vision.md
      - how-to/report-and-archive.md
      - how-to/compare.md
      - how-to/export-episodes.md
  - Reference:
      - reference/commands.md
      - reference/deployment.md
      - reference/policy-contract.md
      - reference/calibration.md
      - reference/ros-interface.md
      - reference/estop.md
      - reference/run-logs.md
      - reference/log-formats.md
      - reference/analysis-results.md
      - reference/file-formats.md
      - reference/python-api.md
      - reference/benchmarks.md
      - reference/glossary.md
  - Explanation:
      - explanation/architecture.md
      - explanation/safety.md
      - explanation/gates.md
      - explanation/velocity-estimator.md
      - explanation/identification.md
      - explanation/data-faults.md

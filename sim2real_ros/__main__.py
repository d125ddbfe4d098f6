"""`python -m sim2real_ros` is the `sim2real` command."""

from sim2real_ros.cli import main

raise SystemExit(main())

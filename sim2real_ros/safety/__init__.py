"""Decide what may reach the motors. Nothing here needs ROS or reads a clock: time is an argument.

Read `supervisor.py` first. Each of its steps goes through these modules:

1. Find the faults that are present: `signal_checks`, `state_checks` (with `zones`), `collisions`, `motion_checks`
   and `heat`. `faults` gives each fault its response.
2. Decide whether the policy has the motors: `arming`.
3. Make the command: `shaping`. While the policy runs or ramps down, `saturation` bounds it, unless `screen` shows
   that it is within bounds already. After that it comes from `safe_state` (with `loads` and `effort_reports`).

`deadman` runs in the driver, and applies the same safe state when the supervisor falls silent.
`settings` is what the user writes, and `limits` is the same, resolved per joint.

Arrays that recur, all in SI units, with one column for each joint of the policy:

- A command has shape (5, joints): position target, velocity target, feedforward effort, kp and kd.
  It asks a motor for the effort kp·(position − q) + kd·(velocity − dq) + feedforward.
- `readings` has shape (3, joints): the measured position, velocity and effort. NaN marks what cannot be trusted.
- A load has shape (joints,): the effort that each joint needs in order to stand still, in N·m or N.

A test that is written `not x <= limit` also fails for NaN, where `x > limit` would let it pass.
"""

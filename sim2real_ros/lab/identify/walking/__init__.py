"""Fit a robot that walks, from its onboard sensors. See docs/how-to/fit-a-walker.md.

`onboard` cuts a log into short windows, and `windows` gives each its equations of motion on the model of `body`.
`stance` and `walk` find the windows in which the robot walks, `imu_clock` how late its IMU is stamped, and `balance`
what its motors fail to account for.
`solver` and `search` fit the `unknowns`, and `floor` follows the feet. `findings` and `remainders` test the fit,
`study` runs all of that, and `twin` makes a calibration of it.
"""

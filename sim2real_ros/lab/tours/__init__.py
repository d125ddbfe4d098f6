"""`sim2real demo` and `sim2real story`: guided tours on the bundled arm."""

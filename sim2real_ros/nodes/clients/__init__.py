"""Programs that talk to a running deployment from outside it."""

"""The parts of which the processes are built: topics, timers, services and the lease."""

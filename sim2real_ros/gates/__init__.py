"""Who may power the robot, on what evidence: criteria, ledger and clearance."""

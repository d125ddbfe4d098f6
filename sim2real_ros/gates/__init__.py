"""Who may power the robot, and on what evidence.

`runs` leads each run, `verdict` judges it from its log, `keeper` applies the gate rules, and `ledger` stores
the result.
"""

"""`sim2real import`: read a trainer's own files into a deployment, so that nobody retypes a contract.

Start at `reading.py`. `detection.py` finds the files. Each reader in `trainers/` states what one of them says of the
facts in `facts.py`, and `evidence.py` compares the statements. The `draft_*` modules turn what is settled into a
deployment's values, add limits, safety and gates, and write the text. `deployment_file.py` runs it all.
"""

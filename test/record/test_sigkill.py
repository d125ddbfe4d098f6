import json
import subprocess
import sys

from support import killed_writers

from sim2real_ros.gates.ledger import Ledger
from sim2real_ros.gates.verdict import judge
from sim2real_ros.record.reader import read_run


def test_after_100_kills_nothing_acknowledged_is_lost_and_each_log_is_marked_incomplete(tmp_path):
    words = [sys.executable, killed_writers.__file__, tmp_path, "100"]
    victims = list(map(json.loads, subprocess.check_output(words, text=True).splitlines()))
    assert len(victims) == 100
    for chain in range(killed_writers.AT_ONCE):
        ledger = Ledger(tmp_path / f"ledger-{chain}.jsonl", 0.0)
        ledger.close()
        own = [victim for victim in victims if victim["number"] % killed_writers.AT_ONCE == chain]
        assert {sealed for victim in own for sealed in victim["hashes"]} <= {
            e["hash"] for e in ledger.entries
        }
    lost = []
    for victim in victims:
        log = read_run(tmp_path / f"{victim['number']}.mcap")
        assert (log.complete, judge(log).passed) == (False, False)
        lost.append(victim["time"] - log.supervisor.column("time").max(initial=0.0))
    print(f"The longest loss is {max(lost):.2f} s.")
    assert max(victim["time"] for victim in victims) > 1.5
    assert max(lost) <= 1.0

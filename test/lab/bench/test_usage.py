"""What a process has used, by Linux's count."""

import os
import subprocess
import sys

import pytest

from sim2real_ros.lab.bench.usage import cpu_time, resident_memory

BURNER = """
import subprocess, sys, threading, time

def burn():
    while time.thread_time() < 0.1:
        pass

thread = threading.Thread(target=burn)
thread.start()
thread.join()
if len(sys.argv) > 1:
    subprocess.run([sys.executable, "-c", sys.argv[1]])
else:
    print(flush=True)
    sys.stdin.read()
"""


def test_cpu_time_counts_threads_that_have_ended_and_living_children():
    command = [sys.executable, "-c", BURNER, BURNER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert cpu_time(process.pid) >= 0.2


def test_a_process_that_has_ended_has_no_memory_to_report():
    with subprocess.Popen(["true"]) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        with pytest.raises(ProcessLookupError):
            resident_memory(process.pid)

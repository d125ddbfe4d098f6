"""A robot that speaks only its protocol, on a real graph and in real time."""

import contextlib
import json
import os
import subprocess
import sys
import threading

import numpy as np
from rcl_interfaces.msg import ParameterValue
from rcl_interfaces.srv import GetParameters

from sim2real_ros.nodes.bringup.processes import Bringup
from sim2real_ros.nodes.bringup.sandbox import private_domain
from sim2real_ros.nodes.process.graph import Graph
from sim2real_ros.nodes.process.host import Host
from support.protocol_robots import CONTROLLER_ORDER, WIRING, Body, hardware, lenient

GOAL = (0.45, -0.15, 0.3)


class Bench:
    """The robot's side of the graph, on a thread. `also` holds what else it does at each step."""

    def __init__(self, folder, settings, domain, device):
        self.path = folder / "robot.yaml"
        self.domain = domain
        self.also = {}
        self.path.write_text(json.dumps(settings))
        self.bringup = Bringup(self.path, "hardware", home=folder)
        self.host = host = Host(Graph("controller", domain=domain, waits=True))
        self.device = device(host)
        self.order = CONTROLLER_ORDER
        self.body = Body(hardware(settings), self.device, WIRING)
        host.node.create_service(GetParameters, "controller/get_parameters", self._tell_order)
        host.every(0.01, self._step)
        self._ended = threading.Event()
        self._steps = threading.Condition()
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def until(self, condition):
        with self._steps:
            assert self._steps.wait_for(condition, 60)

    def in_thread(self, work, *arguments):
        return self.host.graph.submit(lambda: work(*arguments)).result(60)

    def speed(self):
        return np.abs(self.body.physics.velocity).max()

    def tool_error(self):
        with self._steps:
            return np.linalg.norm(self.body.physics.frame("tool").position - GOAL)

    def command(self, *words):
        environment = {**os.environ, "ROS_DOMAIN_ID": str(self.domain)}
        return subprocess.Popen(
            [sys.executable, "-m", "sim2real_ros", *map(str, words)],
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
        )

    def doctor(self):
        with self.command("doctor", self.path, "--json", "--seconds", "1.5") as doctor:
            findings = json.load(doctor.stdout)["findings"]
        assert doctor.returncode == bool(findings)
        # These two measure the machine that runs the test, and are planted in test_diagnosis.py.
        return [finding for finding in findings if finding["check"] not in ("low rate", "stamp skew")]

    def close(self):
        self._ended.set()
        self._thread.join()
        self.host.graph.close()

    def _tell_order(self, request, response):
        if list(request.names) == ["joints"]:
            response.values = [ParameterValue(type=9, string_array_value=self.order)]
        return response

    def _step(self):
        with self._steps:
            self.body.advance(0.01)
            for action in list(self.also.values()):
                action()
            self._steps.notify_all()

    def _spin(self):
        while not self._ended.is_set():
            self.host.graph.executor.spin_once(0.05)


@contextlib.contextmanager
def bench(folder, settings, device):
    with (
        private_domain() as domain,
        contextlib.closing(Bench(folder, lenient(settings), domain, device)) as made,
    ):
        yield made

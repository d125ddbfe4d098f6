"""Run cases on a two-node Ray cluster on loopback, kill one node midway, and print what came of it."""

import dataclasses
import json
import os
import tempfile
from pathlib import Path

os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")  # 0: loopback only

import ray
from ray._private.node import Node
from ray.cluster_utils import Cluster

from sim2real_ros.lab.trials.cases import Case
from sim2real_ros.lab.trials.workers import RayCluster
from support.studies import arm_rig

CASES = 16
SECONDS = 2.0


def no_dashboard(node, **_):
    """That process asks cloud metadata addresses where it is, even with usage statistics off."""
    node._webui_url = ""


def alive():
    return [node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"]]


def main(folder):
    assert hasattr(Node, "start_api_server")
    Node.start_api_server = no_dashboard
    cluster = Cluster(enable_token_auth=False)
    options = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 80 << 20, "node_ip_address": "127.0.0.1"}
    try:
        cluster.add_node(**options, include_dashboard=False, no_monitor=True, temp_dir=folder)
        second = cluster.add_node(**options)
        workers = RayCluster(arm_rig(SECONDS).study, cluster.address)
        found = {"results": {}}
        found["before"] = alive()
        for key, result in workers.run({str(seed): Case(seed) for seed in range(CASES)}):
            found["results"][key] = dataclasses.asdict(result)
            if "killed_after" not in found and not ray.available_resources().get("CPU"):  # both are at work
                cluster.remove_node(second, allow_graceful=False)
                found["killed_after"] = len(found["results"])
        cluster.wait_for_nodes(timeout=120)  # until the head has noticed
        found["after"] = alive()
        workers.close()
    finally:
        cluster.shutdown()
    print(json.dumps(found))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/tmp") as short:  # a socket's path has at most 107 bytes
        os.environ["RAY_TMPDIR"] = short
        Path(short, "ray").mkdir()
        main(short)

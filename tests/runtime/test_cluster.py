"""Real processes on loopback, and on two hosts made of network namespaces."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ardepth.runtime import cluster

# The module is run by its path, since importing the package would load JAX in every process.
MEMBER = f"""
import json, os, runpy, sys, time
cluster = runpy.run_path({cluster.__file__!r})["join"].__globals__
cluster.update(JOIN_SECONDS=float(os.environ.get("PATIENCE", 60)), GREETING_SECONDS=1)
cluster["join"]()
exec(os.environ.get("WORK", ""))
mine = cluster["share"](range(7))
sums = [cluster["total"](sum(mine)), cluster["total"](1)]
gpus = [os.environ.get(n) for n in ("CUDA_VISIBLE_DEVICES", "XLA_PYTHON_CLIENT_PREALLOCATE")]
print(json.dumps([list(mine), sums, cluster["is_first"](), gpus]))
"""


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def start(port):
    started = []

    def start(index, count, *prefix, host="127.0.0.1", **variables):
        environment = {
            "PATH": os.environ["PATH"],
            "CUDA_VISIBLE_DEVICES": "",
            "ARDEPTH_COORDINATOR": f"{host}:{port}",
            "ARDEPTH_PROCESSES": str(count),
            "ARDEPTH_PROCESS_ID": str(index),
        }
        line = [*prefix, sys.executable, "-c", MEMBER]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        started.append(subprocess.Popen(line, env=environment | variables, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def printed(process):
    return process.communicate(timeout=60)[0]


def results(processes):
    return [*zip(*(json.loads(printed(process)) for process in processes), strict=True)]


def test_shares_add_up_and_no_timeout_applies_once_all_have_joined(start):
    slow = start(2, 3, WORK="time.sleep(4)")
    shares, sums, first, _ = results([start(0, 3, PATIENCE="3"), start(1, 3, PATIENCE="3"), slow])
    assert shares == ([0, 3, 6], [1, 4], [2, 5])
    assert sums == ([21, 3],) * 3 and first == (True, False, False)


@pytest.mark.parametrize(
    ("visible", "expected", "preallocate"),
    [
        (["0,1,2,3"] * 2, ["0,2", "1,3"], None),
        (["4,5"] * 3, ["4", "5", "4"], "false"),
        (["0,1", "2"], ["0,1", "2"], None),
    ],
)
def test_processes_on_one_host_divide_its_gpus(start, visible, expected, preallocate):
    processes = [start(i, len(visible), CUDA_VISIBLE_DEVICES=v) for i, v in enumerate(visible)]
    assert [*results(processes)[3]] == [[gpus, preallocate] for gpus in expected]


@pytest.mark.parametrize("lost", [0, 1])
def test_a_process_that_stops_leaves_none_waiting(start, lost):
    processes = [start(i, 3, WORK="os._exit(1)" * (i == lost)) for i in range(3)]
    told = ["another process of the cluster has stopped" in printed(p) for p in processes]
    assert told == [i != lost for i in range(3)]


def test_a_stranger_and_a_wrong_process_are_turned_away(start, port):
    first = start(0, 2)
    assert "turned this process away" in printed(start(1, 3))
    with socket.create_connection(("127.0.0.1", port)):  # it never speaks
        assert results([first, start(1, 2)])[1] == ([21, 2],) * 2


@pytest.mark.parametrize(("index", "message"), [(0, "[1] of 2 did not join"), (1, "not answer")])
def test_a_process_that_never_starts_is_named(start, index, message):
    assert message in printed(start(index, 2, PATIENCE="0.2"))


@pytest.fixture
def hosts(tmp_path):
    """Command prefixes for two hosts on one cable. Each finds its own name at 127.0.1.1."""
    trial = "unshare -nmu ip link add wire0 type veth peer name wire1"
    if sys.platform != "linux" or subprocess.call(trial, shell=True):
        pytest.skip("this user cannot make network namespaces")
    holders = [subprocess.Popen(["unshare", "-nmu", "sleep", "600"]) for _ in range(2)]
    try:
        for holder in holders:
            while Path(f"/proc/{holder.pid}/comm").read_text() != "sleep\n":  # not yet apart
                time.sleep(0.01)
        prefixes = [["nsenter", "-n", "-m", "-u", "-t", str(holder.pid)] for holder in holders]
        cable = f"ip link add wire0 type veth peer name wire1 netns {holders[1].pid}"
        subprocess.run([*prefixes[0], *cable.split()], check=True)
        for i, prefix in enumerate(prefixes):
            names = tmp_path / f"hosts{i}"
            names.write_text(f"127.0.1.1 host{i}\n10.0.0.{2 - i} host{1 - i}\n")
            setup = (
                f"hostname host{i}; mount --bind {names} /etc/hosts; ip link set lo up; "
                f"ip address add 10.0.0.{i + 1}/24 dev wire{i}; ip link set wire{i} up"
            )
            subprocess.run([*prefix, "sh", "-ec", setup], check=True)
        yield prefixes
    finally:
        for holder in holders:
            holder.kill()
            holder.wait()


@pytest.mark.parametrize("host", ["host0", "10.0.0.1"])
def test_two_hosts_whose_own_names_resolve_to_loopback(hosts, start, host):
    processes = [start(i, 2, *hosts[i], host=host, CUDA_VISIBLE_DEVICES="0,1") for i in range(2)]
    _, sums, _, gpus = results(processes)
    assert sums == ([21, 2],) * 2 and gpus == (["0,1", None],) * 2


def test_a_cluster_on_loopback_is_closed_to_other_hosts(hosts, start):
    first = start(0, 2, *hosts[0])
    assert "did not answer" in printed(start(1, 2, *hosts[1], host="host0", PATIENCE="1.5"))
    assert first.poll() is None

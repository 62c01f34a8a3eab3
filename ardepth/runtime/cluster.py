"""Splits a job's frames over several processes, which share a file system.

They exchange only a few counts, as lines of JSON through process 0. `jax.distributed` would do that
with collectives, which time out while one share is still running, and on CPU cannot connect hosts
whose own names resolve to loopback.
"""

import contextlib
import dataclasses
import ipaddress
import json
import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Sequence
from typing import Any, TextIO

JOIN_SECONDS = 300  # for all processes to start; after that they wait as long as it takes
GREETING_SECONDS = 10


@dataclasses.dataclass
class _Membership:
    index: int = 0
    count: int = 1
    links: dict[int, TextIO] = dataclasses.field(default_factory=dict)  # by the other's index


_own = _Membership()


def join() -> None:
    """Joins the cluster that the environment describes, if any. Call it before any JAX operation.

    Each process sets ARDEPTH_COORDINATOR (process 0's host:port), ARDEPTH_PROCESSES (their number)
    and ARDEPTH_PROCESS_ID (from 0).
    """
    address = os.environ.get("ARDEPTH_COORDINATOR")
    if not address or _own.links:
        return
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise ValueError(f"ARDEPTH_COORDINATOR must be process 0's host:port, not {address!r}")
    count, index = (os.environ.get(f"ARDEPTH_{name}", "") for name in ("PROCESSES", "PROCESS_ID"))
    if not (count.isdecimal() and index.isdecimal() and int(index) < int(count)):
        raise ValueError(
            "with ARDEPTH_COORDINATOR, set ARDEPTH_PROCESSES to the number of processes and "
            "ARDEPTH_PROCESS_ID to a number below it"
        )
    _own.index, _own.count = int(index), int(count)
    _own.links = (_connect if _own.index else _accept)(host.strip("[]"), int(port))
    _divide_gpus()


def is_first() -> bool:
    """Whether this is the process that writes what speaks of all frames."""
    return _own.index == 0


def share[T](items: Sequence[T]) -> Sequence[T]:
    """This process's part of `items`, which must be in the same order in every process."""
    return items[_own.index :: _own.count]


def total(count: int) -> int:
    """The sum of `count` over all processes. It waits until each has called it."""
    return sum(_gather(int(count)))


def _gather(value: Any) -> list[Any]:
    """Every process's `value`, in their order."""
    try:
        if not is_first():
            print(json.dumps(value), file=_own.links[0], flush=True)
            return json.loads(_own.links[0].readline())
        values = [value, *(json.loads(_own.links[i].readline()) for i in range(1, _own.count))]
        for link in _own.links.values():
            print(json.dumps(values), file=link, flush=True)
        return values
    except OSError, ValueError:
        _own.links = {}  # closes them, so that no other process is left waiting
        raise ConnectionError(
            "another process of the cluster has stopped. Finished frames are kept: start all again"
        ) from None


def _accept(host: str, port: int) -> dict[int, TextIO]:
    """Process 0's links. It listens on the named address alone, if others can reach that."""
    family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    # Debian gives a host's own name the address 127.0.1.1, which says nothing of its real one.
    if ipaddress.ip_address(address[0]).is_loopback and host not in (address[0], "localhost"):
        address = "", port
    both = not address[0] and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else family
    links: dict[int, TextIO] = {}
    deadline = time.monotonic() + JOIN_SECONDS
    with socket.create_server(address, family=family, dualstack_ipv6=both) as server:
        while missing := {_greeting(i): i for i in range(1, _own.count) if i not in links}:
            try:
                server.settimeout(max(deadline - time.monotonic(), 1e-3))
                connection = server.accept()[0]
            except TimeoutError:
                raise TimeoutError(
                    f"processes {[*missing.values()]} of {_own.count} did not join {host}:{port} "
                    f"within {JOIN_SECONDS} s"
                ) from None
            # A stranger, or a process with another's number, is turned away.
            with connection, contextlib.suppress(OSError, ValueError, KeyError):
                connection.settimeout(GREETING_SECONDS)
                index = missing[connection.makefile().readline(100).strip()]
                links[index] = _link(connection)
                print("welcome", file=links[index], flush=True)
    return links


def _connect(host: str, port: int) -> dict[int, TextIO]:
    """The link to process 0, which may start later."""
    deadline = time.monotonic() + JOIN_SECONDS
    while True:
        try:
            with socket.create_connection((host, port), GREETING_SECONDS) as connection:
                link = _link(connection)
            break
        except OSError as error:
            if time.monotonic() > deadline:
                raise TimeoutError(f"process 0 did not answer at {host}:{port}: {error}") from None
            time.sleep(0.2)
    print(_greeting(_own.index), file=link, flush=True)
    if not link.readline():
        raise ConnectionError(
            f"{host}:{port} turned this process away: each needs the same ARDEPTH_PROCESSES, and "
            "an ARDEPTH_PROCESS_ID of its own"
        )
    return {0: link}


def _greeting(index: int) -> str:
    return f"ardepth process {index} of {_own.count}"


def _link(connection: socket.socket) -> TextIO:
    """A stream that stays open after `connection`, and waits while the other host is up."""
    connection.settimeout(None)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return connection.makefile("rw")


def _divide_gpus() -> None:
    """Processes that see the same NVIDIA GPUs take some each, or one between several of them."""
    gpus = _visible_gpus()
    seen = _gather([socket.gethostname(), gpus])
    rivals = [i for i, theirs in enumerate(seen) if theirs == seen[_own.index]]
    if gpus and len(rivals) > 1:
        mine = gpus[rivals.index(_own.index) % len(gpus) :: len(rivals)]
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(mine)
        if len(rivals) > len(gpus):  # else the first takes three quarters of the memory
            os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def _visible_gpus() -> list[str]:
    """Found without starting CUDA, which reads CUDA_VISIBLE_DEVICES only once."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None and shutil.which("nvidia-smi"):
        query = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True)
        return re.findall(r"UUID: (GPU-[\w-]+)", query.stdout)
    return listed.split(",") if listed else []

"""Splits a job's frames over several processes, which share a file system, by `jax.distributed`."""

import os
from collections.abc import Sequence
from typing import TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

T = TypeVar("T")


def join() -> None:
    """Joins the cluster that the environment describes, if any. Call it before any JAX operation.

    Each process sets ARDEPTH_COORDINATOR (process 0's host:port), ARDEPTH_PROCESSES (their number)
    and ARDEPTH_PROCESS_ID (from 0).
    """
    address = os.environ.get("ARDEPTH_COORDINATOR")
    if not address or jax.distributed.is_initialized():
        return
    count, index = (os.environ.get(f"ARDEPTH_{name}", "") for name in ("PROCESSES", "PROCESS_ID"))
    if not (count.isdecimal() and index.isdecimal() and int(index) < int(count)):
        raise ValueError(
            "with ARDEPTH_COORDINATOR, set ARDEPTH_PROCESSES to the number of processes and "
            "ARDEPTH_PROCESS_ID to a number below it"
        )
    jax.distributed.initialize(
        address,
        int(count),
        int(index),
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,  # else it listens on every interface
    )
    total(0)  # connects the processes now, while they are in step


def share(items: Sequence[T]) -> Sequence[T]:
    """This process's part of `items`, which must be in the same order in every process."""
    return items[jax.process_index() :: jax.process_count()]


def total(count: int) -> int:
    """The sum of `count` over all processes. It waits until each has called it."""
    if jax.process_count() == 1:
        return count
    return int(np.sum(multihost_utils.process_allgather(np.int32(count))))

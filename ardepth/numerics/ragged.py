"""A loop whose length differs from frame to frame, and which costs a batch only their sum."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap


def fill_rows(row: Callable[..., Array], count: Array, table: Array, *data: Any) -> Array:
    """`table`, with `row(i, *data)` as its row i for i < `count`. `row` must close over no array.

    Under `vmap` a plain loop runs every frame for as long as the longest. Here the rows of all
    frames form one queue, and each round takes as many of them as there are frames.
    """

    @custom_vmap
    def fill(count: Array, table: Array, data: Any) -> Array:
        return lax.fori_loop(0, count, lambda i, t: t.at[i].set(row(i, *data)), table)

    @fill.def_vmap
    def fill_from_queue(
        frames: int, batched: Any, count: Array, tables: Array, data: Any
    ) -> tuple[Array, bool]:
        count = jnp.broadcast_to(count, frames)
        ends = jnp.cumsum(count)

        def row_of(frame: Array, i: Array) -> Array:
            return row(i, *jax.tree.map(lambda a, own: a[frame] if own else a, data, batched[2]))

        def one_round(done: Array, tables: Array) -> Array:
            place = done * frames + jnp.arange(frames, dtype=count.dtype)
            # Past the queue's end there is no such frame, and the row is dropped.
            frame = jnp.searchsorted(ends, place, side="right", method="compare_all")
            i = place - (ends - count)[frame]
            return tables.at[frame, i].set(jax.vmap(row_of)(frame, i), mode="drop")

        tables = jnp.broadcast_to(tables, (frames, *table.shape))
        return lax.fori_loop(0, -(-ends[-1] // frames), one_round, tables), True

    return fill(count, table, data)

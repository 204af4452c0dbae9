"""Windows into sequences that lie end to end."""

import jax
import jax.numpy as jnp


def around(
    centres: jax.Array, ends: jax.Array, size: int
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """A window about each centre, moved as needed to stay in the centre's own sequence.

    Returns:
        The sequence (batch,), the rows (batch, size), and which of these are inside of it; the
        rest, of a sequence shorter than a window, repeat its last row.
    """
    sequence = jnp.searchsorted(ends, centres, "right")
    first, end = jnp.where(sequence > 0, ends[sequence - 1], 0), ends[sequence]
    rows = jnp.maximum(jnp.minimum(centres - size // 2, end - size), first)[:, None] + jnp.arange(
        size
    )
    return sequence, jnp.minimum(rows, end[:, None] - 1), rows < end[:, None]

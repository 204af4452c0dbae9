"""Pure functions on arrays. Those in JAX take one padded sequence, and vmap over a batch."""

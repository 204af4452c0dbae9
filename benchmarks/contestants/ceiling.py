"""The machine's rate of large float32 matrix products, as seconds for each operation."""

import numpy as np

from contestants import Timer, timed

_SIZE, _PRODUCTS = 2048, 25
_OPERATIONS = _PRODUCTS * 2 * _SIZE**3
_MATRIX = np.random.default_rng(0).standard_normal((_SIZE, _SIZE), np.float32)


def xla() -> Timer:
    import jax

    from artinv_jax.cli import process

    process.keep_freed_memory()
    matrix, square = jax.device_put(_MATRIX), jax.jit(lambda x: x @ x)
    return timed(
        lambda: [square(matrix).block_until_ready().size for _ in range(_PRODUCTS)], _OPERATIONS
    )


def blas() -> Timer:
    out = np.empty_like(_MATRIX)
    return timed(lambda: [np.matmul(_MATRIX, _MATRIX, out) for _ in range(_PRODUCTS)], _OPERATIONS)

"""`python -m artinv_jax` is `artinv`."""

from artinv_jax.cli.main import run

run()

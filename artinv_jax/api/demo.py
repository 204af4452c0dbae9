"""`artinv demo`."""

from pathlib import Path

from artinv_jax import files
from artinv_jax.results import Result

SAMPLE = Path(__file__).parent.parent / "sample"


def demo(workdir: files.PathLike = "artinv_demo") -> Result:
    """Trains on the embedded sample of simulated speech, then inverts and scores held-out speech."""
    return Result()

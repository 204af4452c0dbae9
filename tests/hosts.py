"""Running Python on several CPU devices, and as two hosts on loopback."""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

import artinv_jax

_JOIN = """
import jax
jax.distributed.initialize(
    {0!r}, 2, {1}, cluster_detection_method="deactivate", coordinator_bind_address={0!r}
)
"""


def launch(program, *arguments, devices=1):
    """`program` finds its arguments in `sys.argv[1:]`, and can import the tests' modules."""
    search_path = os.pathsep.join(
        map(str, [Path(artinv_jax.__file__).parents[1], Path(__file__).parent])
    )
    settings = {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": str(devices),
        "PYTHONPATH": search_path,
    }
    command = [sys.executable, "-c", f"import sys\n{program}", *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | settings)


@contextlib.contextmanager
def two(program, *arguments):
    """Of two devices each."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    both = [launch(_JOIN.format(address, n) + program, *arguments, devices=2) for n in range(2)]
    try:
        yield both
    finally:
        for host in both:
            host.kill()

"""Timing a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    peak_gb: float


def run(*arguments: object) -> Cost:
    """Runs Python with these arguments, and raises if that fails."""
    with tempfile.TemporaryFile() as log:
        began = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        cost = Cost(time.perf_counter() - began, usage.ru_maxrss / 1e6)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{arguments} failed:\n{log.read().decode()[-2000:]}")
    return cost


def artinv(*arguments: object) -> Cost:
    return run("-m", "artinv_jax", *arguments)

"""What this process may use of its machine."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("ARTINV_CACHE") or platformdirs.user_cache_dir("artinv"))


def cores() -> int:
    """On Linux, only those that a scheduler such as Slurm has granted."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

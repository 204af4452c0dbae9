"""What this process may use of its machine."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("ARTINV_CACHE") or platformdirs.user_cache_dir("artinv"))


def memory_bytes() -> float:
    has_count = "SC_PHYS_PAGES" in getattr(os, "sysconf_names", ())
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if has_count else float("inf")


def cores() -> int:
    """On Linux, only those that a scheduler such as Slurm has granted."""
    return os.process_cpu_count() or 1


def multiplies_bfloat16() -> bool:
    """Whether Linux reports AVX-512's instructions for it, which double the rate of products."""
    flags = Path("/proc/cpuinfo")
    return flags.exists() and b"avx512_bf16" in flags.read_bytes()

"""Process-wide settings, which only the command line may change."""

import ctypes
import os
import platform

import platformdirs

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def tune(*, uses_jax: bool, distributed: bool = False) -> None:
    """Call it before JAX or NumPy is imported. Settings in the environment win."""
    # NumPy's products are small here, and its idle threads spin on the cores that XLA needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if not uses_jax:
        return
    keep_freed_memory()
    cache = os.environ.get("ARTINV_CACHE") or platformdirs.user_cache_dir("artinv")
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", os.path.join(cache, "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if distributed:
        import jax

        jax.distributed.initialize()


def keep_freed_memory() -> None:
    """Stops glibc from returning XLA's buffers to the system, to fault them in again each step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_ARENA_MAX, 1)  # the other arenas map large blocks regardless
        mallopt(_M_TRIM_THRESHOLD, -1)  # never

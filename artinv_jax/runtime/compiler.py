"""`jax.jit` with the compiler options that suit artinv, set for one function, not the process."""

import functools
from collections.abc import Callable
from typing import Any, cast

import jax

_CPU_OPTIONS = {
    # YNNPACK's products are fast, but its reductions took a quarter of a training step.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_cpu_prefer_vector_width": 512,
    # Without it, each step copies every weight that it both reads and updates.
    "xla_cpu_copy_insertion_use_region_analysis": True,
}


@functools.cache
def _options() -> dict[str, Any]:
    if jax.default_backend() != "cpu":
        return {}
    try:
        jax.jit(lambda: 0, compiler_options=_CPU_OPTIONS).lower().compile()
    except jax.errors.JaxRuntimeError:  # experimental options come and go; they only buy speed
        return {}
    return _CPU_OPTIONS


def jit[Function: Callable[..., Any]](**arguments: Any) -> Callable[[Function], Function]:
    """A decorator for outermost functions only. It asks for the backend at the first call."""

    def decorate(function: Function) -> Function:
        compiled = functools.cache(
            lambda: jax.jit(function, compiler_options=_options(), **arguments)
        )
        return cast(Function, functools.wraps(function)(lambda *args: compiled()(*args)))

    return decorate

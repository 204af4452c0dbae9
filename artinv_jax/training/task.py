"""What a task gives the loop, and the state that the loop keeps for it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import DTypeLike

from artinv_jax.runtime import machine
from artinv_jax.training.settings import TrainConfig

type Tree = Any


class Task(NamedTuple):
    """Pure functions on one member; the loop vmaps them.

    `data` is shared by all members, and `spec` is the member's own part of `Members.specs`.
    `variables` is Flax's: "params" are trained, and `loss` returns the other collections anew.
    """

    initialise: Callable[[jax.Array, Tree, Tree], Tree]  # (key, data, spec) -> variables
    # (key, step, data, spec) -> arrays with a leading batch axis. The key is the same each step.
    draw: Callable[[jax.Array, jax.Array, Tree, Tree], Tree]
    loss: Callable[[Tree, Tree, jax.Array], tuple[jax.Array, Tree]]  # (variables, batch, key)
    validate: Callable[[Tree, Tree, Tree], jax.Array]  # (variables, data, spec); lower is better
    optimiser: optax.GradientTransformation


class Members(NamedTuple):
    """Models that train side by side. A member's name, not its place, decides its random keys."""

    names: tuple[str, ...]
    steps_an_epoch: tuple[int, ...]  # each is validated at the end of its own epochs
    specs: Tree  # arrays with a leading member axis


class Learner(NamedTuple):
    """What a step changes. Every leaf has a leading member axis."""

    variables: Tree
    optimiser: Tree
    loss_sum: jax.Array  # since the last validation; infinite once training has diverged


class Record(NamedTuple):
    """What a validation changes. Every leaf has a leading member axis."""

    best: Tree  # variables
    best_score: jax.Array
    best_step: jax.Array
    stopped: jax.Array


def optimiser(config: TrainConfig, steps_an_epoch: int = 1) -> optax.GradientTransformation:
    """On the config's schedule. Adam has Keras's epsilon, and only matrices decay."""

    def learning_rate(count: Any) -> jax.Array:
        rate = config.learning_rate * jnp.minimum(1, (count + 1) / (config.warmup_steps + 1))
        if config.cosine:
            steps = config.decay_steps or config.epochs * steps_an_epoch
            rate *= optax.cosine_decay_schedule(1.0, steps, alpha=0.02)(count)
        return rate

    if config.optimiser == "muon":  # scaled so that its rates compare with Adam's
        muon = optax.contrib.muon(
            learning_rate,
            ns_steps=4,
            beta=0.9,
            weight_decay=config.weight_decay,
            consistent_rms=0.2,
        )

        def update(*arguments: Tree) -> Tree:
            with jax.default_matmul_precision("highest"):  # accelerators would round its products
                return muon.update(*arguments)

        return muon._replace(update=update)
    if not config.weight_decay:
        return optax.adam(learning_rate, eps=1e-7)

    def matrices(params: Tree) -> Tree:
        return jax.tree.map(lambda leaf: leaf.ndim > 1, params)

    return optax.adamw(learning_rate, eps=1e-7, weight_decay=config.weight_decay, mask=matrices)


def compute_dtype(config: TrainConfig) -> DTypeLike:
    if config.precision not in ("auto", "fastest"):
        return jnp.dtype(config.precision)
    pays_on_this_cpu = config.precision == "fastest" and machine.multiplies_bfloat16()
    return jnp.bfloat16 if pays_on_this_cpu or jax.default_backend() != "cpu" else jnp.float32


def with_average(variables: Tree) -> Tree:
    """Fresh variables with the state that `update_average` keeps."""
    return variables | {"average": {"params": variables["params"], "count": jnp.float32(0)}}


def update_average(variables: Tree, decay: float) -> Tree:
    """The "average" collection after one more step: a moving average that starts out short."""
    count = variables["average"]["count"] + 1
    weight = jnp.maximum(1 - decay, 10 / (count + 9))
    params = jax.lax.stop_gradient(variables["params"])
    params = optax.incremental_update(params, variables["average"]["params"], weight)
    return {"average": {"params": params, "count": count}}


def averaged(variables: Tree) -> Tree:
    """The variables to predict with."""
    return {"params": variables["average"]["params"]} if "average" in variables else variables

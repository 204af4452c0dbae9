"""Laying members and batches out over the devices, of one host or of several."""

import math

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from artinv_jax.training.task import Tree


def make_mesh(members: int) -> Mesh:
    """As many devices as divide the members take one share each; the rest split the batch."""
    shares = math.gcd(members, jax.device_count())
    return Mesh(np.array(jax.devices()).reshape(shares, -1), ("member", "batch"))


def along(mesh: Mesh, *axes: str) -> NamedSharding:
    """Splits an array's leading axes over these of the mesh; with none, copies it everywhere."""
    return NamedSharding(mesh, PartitionSpec(*axes))


def place(tree: Tree, sharding: NamedSharding) -> Tree:
    """Host arrays, which every process holds whole, onto the devices."""
    return jax.tree.map(
        lambda leaf: jax.make_array_from_callback(
            np.shape(leaf), sharding, np.asarray(leaf).__getitem__
        ),
        tree,
    )


def fetch(tree: Tree) -> Tree:
    """Device arrays to every host, whole."""
    if jax.process_count() == 1:
        return jax.tree.map(np.array, tree)
    return multihost_utils.process_allgather(tree, tiled=True)


def agree(*values: int) -> list[int]:
    """The largest of each value over all processes, so that they take one decision."""
    if jax.process_count() == 1:
        return list(values)
    return multihost_utils.process_allgather(np.array(values)).max(0).tolist()


def is_leader() -> bool:
    """Whether this is the one process that writes the workdir's own files."""
    return jax.process_index() == 0

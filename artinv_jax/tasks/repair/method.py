"""What a method of repair must provide. Its instances are static: they hold only a config."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from artinv_jax.core.records import Bools, Floats
from artinv_jax.runtime import batching, compiler
from artinv_jax.tasks.repair.settings import RepairConfig
from artinv_jax.tasks.repair.trials import Estimate

if TYPE_CHECKING:  # only training needs these, and the libraries that they import
    from artinv_jax.tasks.repair.dataset import Dataset
    from artinv_jax.training.workdir import Workdir

type Arrays = dict[str, Any]  # all that a method keeps of a speaker
type Fitted = list[tuple[Arrays, dict[str, Any]]]  # of each speaker, with notes on its training


@dataclasses.dataclass(frozen=True)
class Method(abc.ABC):
    """Tracks are (frames, sensors, coordinates) z-scores at the config's rate; NaN is a gap."""

    config: Any

    Config: ClassVar[type[RepairConfig]]
    detects: ClassVar[bool] = True  # whether it replaces unflagged mistracks unless told
    joins_edges: ClassVar[bool] = True  # whether its fills are bent to meet the measurements
    is_recurrent: ClassVar[bool] = False  # if so, a CPU trains it faster as several devices

    @abc.abstractmethod
    def apply(self, arrays: Arrays, tracks: jax.Array, lengths: jax.Array) -> jax.Array:
        """(batch, frames, mean and deviation, sensors, coordinates); a deviation may be NaN."""

    @abc.abstractmethod
    def train(
        self, datasets: Sequence[Dataset], workdir: Workdir
    ) -> tuple[Fitted, dict[int, Fitted]]:
        """The speakers' models and, if they were chosen from a sweep, its members."""

    def finished(self, speaker: Any, dataset: Dataset) -> Any:
        """The `SpeakerModel`, with whatever is fitted once its training has ended."""
        return speaker

    def check(self, dataset: Dataset) -> None:  # noqa: B027
        """Raises `TooLittleData` for a speaker whom it cannot model."""

    def params(self, arrays: Arrays) -> Arrays:
        """Those of the arrays that JAX may trace."""
        return arrays

    def estimate(self, arrays: Arrays, tracks: Sequence[Floats]) -> list[Estimate]:
        """`apply` on tracks of any length."""
        done = batching.map_padded(
            lambda *batch: applied(self, arrays, *batch), tracks, batching.Padding()
        )
        return [Estimate(both[:, 0], both[:, 1]) for both in done]

    def pose_correlation(self, arrays: Arrays, size: int) -> Floats:
        """Of the coordinates within a frame, for finding mistracks."""
        return np.eye(size)

    def distrust(self, missing: Bools, sensors: Sequence[str]) -> dict[str, Bools]:
        """By reason, the (frames, sensors) that it would rather not fill."""
        return {}


@compiler.jit(static_argnums=0)
def applied(method: Method, arrays: Arrays, tracks: Any, lengths: Any) -> jax.Array:
    return jnp.asarray(method.apply(arrays, tracks, lengths))

"""A trained inversion model: parameters, and a pure function from samples to variables."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from artinv_jax.core import config as configs
from artinv_jax.core.errors import UsageError
from artinv_jax.core.records import TRACT_VARIABLES, Floats, Trajectories
from artinv_jax.runtime import files, model_folder
from artinv_jax.tasks.inversion.doubt import Doubt
from artinv_jax.tasks.inversion.method import Method, Params
from artinv_jax.tasks.inversion.methods import METHODS

TASK = "inversion"


@dataclasses.dataclass(frozen=True)
class Head:
    """The outputs for one corpus."""

    name: str
    variables: tuple[str, ...]
    validation_ppmc: float | None = None
    # Of each training speaker: the mean, then the deviation, of each output.
    speakers: dict[str, list[list[float | None]]] = dataclasses.field(default_factory=dict)
    sensors: tuple[str, ...] = ()  # columns such as UL_x

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.variables + self.sensors

    def moments(self, speaker: str, names: Sequence[str]) -> Floats:
        """(2, names): the mean and the deviation; NaN for what was never measured."""
        known = dict(zip(self.outputs, np.array(self.speakers[speaker], float).T, strict=True))
        known |= {f"{name}_sd": own * (0, 1) for name, own in known.items()}
        return np.reshape([known.get(name, (np.nan, np.nan)) for name in names], (-1, 2)).T

    def in_units(self, track: Trajectories, speaker: str) -> Trajectories:
        """Z-scores on this speaker's own scale, less any output that was never measured."""
        track = track.select([n for n in track.names if np.isfinite(self.moments(speaker, [n])[0])])
        mean, deviation = self.moments(speaker, track.names)
        is_own = any(name in self.variables for name in set(track.names) - set(TRACT_VARIABLES))
        unit = "own" if is_own else "mm"
        return Trajectories(track.names, track.times, mean + deviation * track.values, unit)


@dataclasses.dataclass(frozen=True, eq=False)
class InversionModel:
    config: Any  # its method's
    heads: tuple[Head, ...]
    weights: dict[str, Any]  # Flax's collections
    seen: frozenset[str] = frozenset()  # hashes of the recordings that it was trained or chosen on
    encoder_digest: str = ""  # of the encoder's weights that it was trained on
    identity: str = ""  # of the folder that it was loaded from
    terms: str = ""  # of use, where its training data has any
    doubt: Doubt | None = None  # none in a model of format 1, or an imported one
    head: int = 0  # the one that `apply` gives

    def apply(self, params: Params, samples: ArrayLike, lengths: ArrayLike) -> jax.Array:
        """(batch, samples) at `sample_rate` to (batch, rows, `variables`) z-scores.

        Samples beyond `lengths` have no effect, and rows beyond `rows(lengths)` are zeros.
        """
        outputs = self.method.apply(params, jnp.asarray(samples), jnp.asarray(lengths))[1]
        return outputs[..., sum(self.head_sizes[: self.head]) :][..., : len(self.variables)]

    def features(self, params: Params, samples: ArrayLike, lengths: ArrayLike) -> jax.Array:
        """(batch, frames, width): what the heads read. A frame is `method.rows_a_frame` rows."""
        return self.method.apply(params, jnp.asarray(samples), jnp.asarray(lengths))[0]

    @functools.cached_property
    def params(self) -> Params:
        encoder, digest = self.method.pretrained()
        self.check_encoder(digest)
        with jax.ensure_compile_time_eval():  # it may be first needed inside a user's jit
            return {"network": jax.device_put(self.weights), "encoder": encoder}

    @property
    def variables(self) -> tuple[str, ...]:
        return self.heads[self.head].variables

    @property
    def sample_rate(self) -> int:
        return self.config.clock.sample_rate

    def rows(self, lengths: Any) -> Any:
        """How many rows this many samples give."""
        return self.config.clock.frame_count(lengths)

    def times(self, samples: int) -> Floats:
        """In seconds, of the rows that this many samples give."""
        return self.config.clock.frame_times(self.rows(samples))

    @property
    def method(self) -> Method:
        return METHODS[self.config.method](self.config, self.head_sizes)

    @property
    def head_sizes(self) -> tuple[int, ...]:
        return tuple(len(head.outputs) for head in self.heads)

    def check_encoder(self, digest: str) -> None:
        if digest != self.encoder_digest:
            raise UsageError(
                f"the encoder's weights ({digest}) are not those that the model was trained on "
                f"({self.encoder_digest}); name the right ones with --encoder"
            )

    def with_encoder(self, name: files.PathLike | None) -> InversionModel:
        """The same model, with its encoder's weights to be found elsewhere."""
        return (
            dataclasses.replace(self, config=self.method.with_encoder(str(name))) if name else self
        )

    def with_head(self, name: str | None, speaker: str | None = None) -> InversionModel:
        """Giving the first head that has this name and knows this speaker, as far as given."""
        if name is None and speaker in (None, *self.heads[self.head].speakers):
            return self
        named = [head for head in self.heads if name in (None, head.name)]
        if not named:
            known = ", ".join(head.name for head in self.heads)
            raise UsageError(f"the model has no head {name}; it has {known}")
        for head in named:
            if speaker is None or speaker in head.speakers:
                return dataclasses.replace(self, head=self.heads.index(head))
        known = ", ".join(name for head in named for name in head.speakers) or "none"
        raise UsageError(f"the model was not trained on a speaker {speaker}; it knows {known}")


def save(model: InversionModel, folder: Path) -> Path:
    description = {
        "config": configs.as_flat_dict(model.config),
        "heads": [dataclasses.asdict(head) for head in model.heads],
        "encoder_digest": model.encoder_digest,
        "terms": model.terms,
        "seen": sorted(model.seen),
    }
    doubt = {"doubt": model.doubt._asdict()} if model.doubt else {}
    return model_folder.save(folder, TASK, description, model.weights | doubt)


def load(path: files.PathLike) -> InversionModel:
    config, description, weights = model_folder.load(path, TASK, METHODS)
    try:
        heads = tuple(
            Head(**own | {key: tuple(own.get(key, ())) for key in ("variables", "sensors")})
            for own in description["heads"]
        )
        seen, digest = frozenset(description["seen"]), description["encoder_digest"]
        terms = description.get("terms", "")
        doubt = Doubt(**weights.pop("doubt")) if "doubt" in weights else None
        identity = description["identity"]
        return InversionModel(config, heads, weights, seen, digest, identity, terms, doubt)
    except (KeyError, TypeError) as error:
        raise UsageError(f"the description of model {path} is damaged: {error}") from error

"""A trained repair model: for each speaker, the sensors that it knows and its weights."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from artinv_jax.core import config as configs
from artinv_jax.core.errors import UsageError
from artinv_jax.core.records import Floats
from artinv_jax.runtime import files, model_folder
from artinv_jax.tasks.repair.method import Arrays, Method
from artinv_jax.tasks.repair.methods import METHODS
from artinv_jax.tasks.repair.trials import Estimate

TASK = "repair"
SWEEP = "sweep"  # in a workdir of the paper's method: a model folder for each N


@dataclasses.dataclass(frozen=True, eq=False)
class Space:
    """A speaker's sensors, and the z-scores in which models see them."""

    sensors: tuple[str, ...]
    mean: Floats  # (sensors, coordinates) mm
    scale: Floats

    def to_z(self, positions: Any) -> Any:
        return (positions - self.mean) / self.scale

    def to_mm(self, z: Any) -> Any:
        return z * self.scale + self.mean


@dataclasses.dataclass(frozen=True, eq=False)
class SpeakerModel:
    name: str
    space: Space
    arrays: dict[str, Any]  # the method's own
    notes: dict[str, Any]  # how training went: numbers and text, by name
    method: Method
    fitted: dict[str, Any] = dataclasses.field(default_factory=dict)  # by `finishing`

    def apply(
        self, params: Arrays, positions: ArrayLike, lengths: ArrayLike
    ) -> tuple[jax.Array, jax.Array]:
        """The positions with their gaps filled, and their deviations, in mm.

        Args:
            params: `self.params`, or others like them.
            positions: (batch, frames, `sensors`, coordinates) mm at `rate`, NaN where missing.
            lengths: (batch,) frames; what lies beyond them has no effect.
        """
        positions = jnp.asarray(positions, jnp.float32)
        missing = jnp.isnan(positions).any(-1, keepdims=True)
        tracks = jnp.where(missing, jnp.nan, self.space.to_z(jnp.where(missing, 0, positions)))
        both = self.method.apply(self.arrays | params, tracks, jnp.asarray(lengths))
        fills, deviations = self.space.to_mm(both[:, :, 0]), both[:, :, 1] * self.space.scale
        return jnp.where(missing, fills, positions), jnp.where(missing, deviations, 0)

    @property
    def params(self) -> Arrays:
        return self.method.params(self.arrays)

    @property
    def sensors(self) -> tuple[str, ...]:
        return self.space.sensors

    @property
    def rate(self) -> float:
        return self.method.config.data.rate

    def estimate(self, tracks: Sequence[Floats]) -> list[Estimate]:
        return self.method.estimate(self.arrays, tracks)


@dataclasses.dataclass(frozen=True, eq=False)
class RepairModel:
    config: Any  # its method's
    speakers: tuple[SpeakerModel, ...]
    seen: frozenset[str] = frozenset()  # hashes of the recordings that it was trained or chosen on
    identity: str = ""  # of the folder that it was loaded from

    def apply(
        self, params: Arrays, positions: ArrayLike, lengths: ArrayLike
    ) -> tuple[jax.Array, jax.Array]:
        """That of its only speaker."""
        return self.only_speaker().apply(params, positions, lengths)

    @property
    def params(self) -> Arrays:
        return self.only_speaker().params

    def only_speaker(self) -> SpeakerModel:
        if len(self.speakers) != 1:
            raise UsageError(f"name the speaker: {', '.join(each.name for each in self.speakers)}")
        return self.speakers[0]

    def detects(self, asked: bool | None) -> bool:
        """Whether to look for mistracks that carry no flag, which the paper's method leaves."""
        by_default = METHODS[self.config.method].detects and self.config.data.detect_mistracks
        return by_default if asked is None else asked

    def check_knows(self, name: str | None) -> None:
        if name and not self.speaker(name):
            known = ", ".join(each.name for each in self.speakers)
            raise UsageError(f"the model does not know a speaker {name}; it knows {known}")

    def speaker(self, name: str) -> SpeakerModel | None:
        """By name, in any letter case, with or without the folders that told it from another."""
        wanted = f"/{name}".casefold()
        own = {each: f"/{each.name}".casefold() for each in self.speakers}
        matches = [each for each in own if own[each] == wanted] or [
            each for each in own if own[each].endswith(wanted) or wanted.endswith(own[each])
        ]
        return matches[0] if len(matches) == 1 else None


def save(model: RepairModel, folder: Path) -> Path:
    description = {
        "config": configs.as_flat_dict(model.config),
        "speakers": [
            {"name": each.name, "sensors": each.space.sensors, "notes": each.notes}
            for each in model.speakers
        ],
        "seen": sorted(model.seen),
    }
    arrays = {
        str(index): {
            "mean": each.space.mean,
            "scale": each.space.scale,
            "method": each.arrays,
            "fitted": each.fitted,
        }
        for index, each in enumerate(model.speakers)
    }
    return model_folder.save(folder, TASK, description, arrays)


def load(path: files.PathLike) -> RepairModel:
    config, description, arrays = model_folder.load(path, TASK, METHODS)
    try:
        method, speakers = METHODS[config.method](config), []
        for index, each in enumerate(description["speakers"]):
            own = arrays[str(index)]
            space = Space(tuple(each["sensors"]), own["mean"], own["scale"])
            fitted = _migrated(own.get("fitted", {}))
            speakers.append(
                SpeakerModel(each["name"], space, own["method"], each["notes"], method, fitted)
            )
        return RepairModel(
            config, tuple(speakers), frozenset(description["seen"]), description["identity"]
        )
    except (KeyError, TypeError) as error:
        raise UsageError(f"the description of model {path} is damaged: {error}") from error


def _migrated(fitted: dict[str, Any]) -> dict[str, Any]:
    """Format 2 also allows edges that have no say within a gap, and an ear of a single tap."""
    changes = {}
    if edges := fitted.get("edges"):
        changes["edges"] = {"say": np.array(0.0)} | edges
    if ear := fitted.get("ear"):
        changes["ear"] = ear | {"map": np.array(ear["map"], ndmin=3)}
    return fitted | changes

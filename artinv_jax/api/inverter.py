"""A model with the choices that turn sounds into tracks: what `invert` and `measure` share."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from artinv_jax.core.errors import InputError, UsageError
from artinv_jax.core.records import Floats, Trajectories
from artinv_jax.corpora.sounds import SoundFile
from artinv_jax.dsp import hearing
from artinv_jax.runtime import batching, files, model_folder, parallel, progress
from artinv_jax.tasks.inversion import frontend, predict
from artinv_jax.tasks.inversion import model as models
from artinv_jax.tasks.inversion.model import InversionModel

_SAMPLES_AT_ONCE = 2**23

type Model = files.PathLike | InversionModel | None


class Inverted(NamedTuple):
    sound: SoundFile
    samples: Floats
    hearing: hearing.Hearing
    track: Trajectories


@dataclasses.dataclass(frozen=True)
class Inverter:
    model: InversionModel
    columns: tuple[str, ...]
    speaker: str | None  # whose units; None for z-scores

    @classmethod
    def of(
        cls,
        model: Model,
        encoder: files.PathLike | None = None,
        head: str | None = None,
        speaker: str | None = None,
        *,
        sensors: bool = False,
        uncertainty: bool = False,
    ) -> Self:
        if not isinstance(model, InversionModel):
            model = models.load(model or model_folder.BUILT_IN)
        model = model.with_encoder(encoder).with_head(head, speaker)
        chosen = model.heads[model.head]
        if sensors and not chosen.sensors:
            raise UsageError(
                "the model gives no sensors; train it on some, with --set=data.sensors=true"
            )
        if uncertainty and not model.doubt:
            raise UsageError(
                "the model does not know its uncertainty, as it is imported or of format 1; "
                "running its train_inversion command again adds that"
            )
        columns = chosen.sensors if sensors else chosen.variables
        columns += tuple(f"{name}_sd" for name in columns if uncertainty)
        return cls(model, columns, speaker or (next(iter(chosen.speakers)) if sensors else None))

    def tracks(self, sounds: Sequence[Floats]) -> list[Trajectories]:
        head = self.model.heads[self.model.head]
        found = predict.predict(
            self.model, sounds, uncertainty=self.columns[-1] not in head.outputs
        )
        tracks = [by_head[self.model.head].select(self.columns) for by_head in found]
        return [head.in_units(own, self.speaker) for own in tracks] if self.speaker else tracks

    def over(self, sounds: Sequence[SoundFile], failures: list[InputError]) -> Iterator[Inverted]:
        def read(sound: SoundFile) -> tuple[Floats, hearing.Hearing]:
            samples, rate = sound.audio.read(self.model.sample_rate)
            samples = frontend.checked(samples, self.model.config, sound.audio.path)
            return samples, hearing.listen(samples, rate)

        loading = parallel.attempt_each(read, progress.over(sounds, "inverting", "file"), failures)
        for batch in batching.in_groups(loading, lambda each: len(each[1][0]), _SAMPLES_AT_ONCE):
            tracks = self.tracks([samples for _, (samples, _) in batch])
            for (sound, both), track in zip(batch, tracks, strict=True):
                yield Inverted(sound, *both, track)

"""What a trained speaker's model is fitted with at the recordings' own rate, and on their sound."""

import dataclasses
import logging
from typing import Any

from artinv_jax.core.errors import UsageError
from artinv_jax.tasks.repair import calibration, dataset, edges, listening, own_rate
from artinv_jax.tasks.repair.dataset import Dataset, Original
from artinv_jax.tasks.repair.model import SpeakerModel

logger = logging.getLogger(__name__)

_LEAST_SOUND_S, _LEAST_SOUNDS = 30, 5


def finished(speaker: SpeakerModel, data: Dataset) -> SpeakerModel:
    train, validation = (
        dataset.originals(own) for own in (data.takes["train"], data.takes["validation"])
    )
    fitted = {"edges": edges.fit([own.recording for own in train], speaker.space)}
    fitted |= _ear(speaker, train)
    return calibration.calibrated(dataclasses.replace(speaker, fitted=fitted), train, validation)


def _ear(speaker: SpeakerModel, train: list[Original]) -> dict[str, Any]:
    config = speaker.method.config.sound
    sounds = {own.recording: own.sound() for own in train if config.encoder}
    usable = {each: own for each, own in sounds.items() if own is not None and each.duration > 0.5}
    if len(usable) < _LEAST_SOUNDS or sum(each.duration for each in usable) < _LEAST_SOUND_S:
        return {}
    clocks = [dataset.model_times(each, speaker.rate) for each in usable]
    tracks = [own_rate.model_track(speaker, each) for each in usable]
    try:
        return {"ear": listening.fit(config, list(usable.values()), clocks, tracks)}
    except UsageError as error:
        logger.warning("%s is modelled without the sound: %s", speaker.name, error)
        return {}

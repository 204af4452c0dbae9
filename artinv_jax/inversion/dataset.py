"""Features beside targets, normalised for training."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from artinv_jax import metrics, parallel, progress
from artinv_jax.corpora import cache, speech
from artinv_jax.corpora.catalogue import Corpus
from artinv_jax.errors import InputError, UsageError, collecting
from artinv_jax.formats import audio
from artinv_jax.inversion import frontend, targets
from artinv_jax.inversion.model import Head
from artinv_jax.inversion.settings import InversionConfig
from artinv_jax.inversion.targets import Example
from artinv_jax.records import Floats


@dataclasses.dataclass(frozen=True, eq=False)
class Pair:
    example: Example
    features: Floats  # (frames, features), z-scored
    targets: Floats  # (frames, the head's variables), z-scored per speaker; NaN is left out


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """One corpus."""

    head: Head
    train: list[Pair]
    validation: list[Pair]


def load(corpus: Corpus, config: InversionConfig, failures: list[InputError]) -> Dataset:
    """Features are z-scored per speaker for training, and per utterance, as in use, otherwise."""
    examples = [e for e in targets.examples(corpus, config, failures) if e.split != "test"]
    if not examples:
        raise UsageError(f"{corpus.name} has only test recordings")
    variables = targets.variables_of(examples)
    splits: dict[str, list[Pair]] = {"train": [], "validation": []}
    scales = {}
    by_speaker = [list(group) for _, group in itertools.groupby(examples, lambda e: e.speaker.name)]
    for group in progress.over(by_speaker, f"reading {corpus.name}", "speaker"):
        pairs = _raw_pairs(group, variables, config, failures)
        if not pairs:
            continue
        training = [pair for pair in pairs if pair.example.split == "train"]
        feature_scale = _moments([pair.features for pair in training or pairs])
        target_scale = _moments([pair.targets for pair in training or pairs])
        if training:
            scales[group[0].speaker.name] = np.where(
                np.isnan(target_scale), None, target_scale
            ).tolist()
        for pair in pairs:
            scale = feature_scale if pair.example.split == "train" else _moments([pair.features])
            features, values = (
                _z_scores(pair.features, scale),
                _z_scores(pair.targets, target_scale),
            )
            splits[pair.example.split].append(Pair(pair.example, features, values))
    for split, pairs in splits.items():
        if not pairs:
            cause = f" ({failures[-1]})" if failures else ""
            raise UsageError(f"{corpus.name} has no usable recording for its {split} split{cause}")
    return Dataset(Head(corpus.name, variables, speakers=scales), **splits)


def read_sound(example: Example, config: InversionConfig) -> tuple[Floats, Floats | None]:
    """The samples as the front end takes them, and the spans of speech."""
    sound = audio.read(example.audio, config.sample_rate)
    samples = frontend.checked(sound[0], config, example.audio)
    return samples, speech.find(example.utterance, sound)


def _raw_pairs(
    examples: Sequence[Example],
    variables: Sequence[str],
    config: InversionConfig,
    failures: list[InputError],
) -> list[Pair]:
    def analyse(example: Example) -> cache.Arrays:
        samples, spans = read_sound(example, config)
        return {"samples": samples, "spans": np.array([[0, np.inf]]) if spans is None else spans}

    def compute(problems: list[InputError]) -> dict[Path, cache.Arrays]:
        read = dict(parallel.attempt_each(analyse, examples, problems))
        sounds = [arrays["samples"] for arrays in read.values()]
        features = frontend.cepstra(sounds, config.mfcc, normalised=False)
        return {
            example.utterance.path: {"features": frames, "spans": read[example]["spans"]}
            for example, frames in zip(read, features, strict=True)
        }

    sources = [path for example in examples for path in example.utterance.files]
    stored = cache.cached_each(sources, ["cepstra", config.mfcc], compute, failures)
    pairs = []
    for example in examples:
        with collecting(failures):
            if arrays := stored.get(example.utterance.path):
                values = example.aligned(len(arrays["features"]), arrays["spans"], config)
                if np.isfinite(values).any():
                    pairs.append(
                        Pair(example, arrays["features"], values[:, targets.columns(variables)])
                    )
    return pairs


def _moments(parts: Sequence[Floats]) -> Floats:
    """(2, columns): the mean and the deviation."""
    values = np.concatenate(parts, dtype=np.float64)
    mean = metrics.nanmean(values)
    return np.stack([mean, np.sqrt(metrics.nanmean((values - mean) ** 2))])


def _z_scores(values: Floats, moments: Floats) -> Floats:
    return ((values - moments[0]) / np.maximum(moments[1], 1e-4)).astype(np.float32)

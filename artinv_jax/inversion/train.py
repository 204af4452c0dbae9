"""From corpora to a trained model."""

import dataclasses
from collections.abc import Sequence

from artinv_jax import metrics
from artinv_jax.corpora import fingerprint
from artinv_jax.corpora.catalogue import Corpus
from artinv_jax.errors import InputError
from artinv_jax.inversion import dataset, mlp_task, predict
from artinv_jax.inversion.dataset import Dataset
from artinv_jax.inversion.model import InversionModel
from artinv_jax.inversion.settings import InversionConfig
from artinv_jax.training import loop
from artinv_jax.training.workdir import Workdir


def train(
    corpora: Sequence[Corpus], config: InversionConfig, workdir: Workdir, failures: list[InputError]
) -> InversionModel:
    order = {"the order of the corpora": ",".join(corpus.name for corpus in corpora)}
    workdir.bind_data(fingerprint.of_corpora(corpora) | order)
    datasets = [dataset.load(corpus, config, failures) for corpus in corpora]
    trained = loop.train(*mlp_task.build(datasets, config), config.train, workdir)
    seen = frozenset(pair.example.digest for d in datasets for pair in d.train + d.validation)
    model = InversionModel(config, tuple(d.head for d in datasets), trained.member(0), seen)
    heads = [
        dataclasses.replace(d.head, validation_ppmc=_validation_ppmc(model, index, d))
        for index, d in enumerate(datasets)
    ]
    return dataclasses.replace(model, heads=tuple(heads))


def _validation_ppmc(model: InversionModel, head: int, data: Dataset) -> float:
    """As `evaluate` would score it, smoother included."""
    estimates = predict.from_features(model, [pair.features for pair in data.validation])
    pairs = zip(estimates, data.validation, strict=True)
    return metrics.mean_ppmc(
        [metrics.ppmc(tracks[head].values, pair.targets) for tracks, pair in pairs]
    )

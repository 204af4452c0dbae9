"""The evaluation of inversion models, from corpora to a report's chapters."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from artinv_jax.corpora.catalogue import Corpus
from artinv_jax.errors import InputError
from artinv_jax.evaluation import inversion_pictures, inversion_scores, inversion_tables
from artinv_jax.inversion.model import load
from artinv_jax.report import Chapter


def chapters(
    paths: Mapping[str, Path], corpora: Sequence[Corpus], failures: list[InputError]
) -> list[Chapter]:
    models = {name: load(path) for name, path in paths.items()}
    scores = []
    for corpus in corpora:
        for name, examples in inversion_scores.test_examples(corpus, models, failures).items():
            scores += inversion_scores.score(name, models[name], corpus.name, examples, failures)
    tables = [inversion_tables.validation(models), *inversion_tables.cross_corpus(scores)]
    return [
        Chapter("Scores", tables),
        Chapter("Pictures", inversion_pictures.figures(scores)),
        Chapter("Each utterance", [inversion_tables.by_utterance(scores)]),
    ]

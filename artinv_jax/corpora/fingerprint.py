"""What a run was trained on, so that changed data and leaked test data can be told."""

from collections.abc import Sequence

from artinv_jax.corpora import cache
from artinv_jax.corpora.catalogue import Corpus, Speaker, Utterance


def of_corpora(corpora: Sequence[Corpus]) -> dict[str, str]:
    """A hash of each file, and each recording's split, by a name that survives moving the corpus."""
    hashes = {}
    for corpus in corpora:
        for speaker in corpus.speakers:
            splits = {each.path: each.split for each in speaker.utterances}
            for path, digest in cache.digests(speaker.files).items():
                name = f"{corpus.name}/{speaker.name}/{path.name}"
                hashes[name] = f"{digest} {splits.get(path, '')}".strip()
    return hashes


def of_recordings(speaker: Speaker) -> dict[Utterance, str]:
    """A hash of each sensor file. A model lists those that it has learnt from."""
    digests = cache.digests(speaker.files)
    return {each: digests[each.path] for each in speaker.utterances}

"""Arrays that were computed from a corpus's files, kept outside of the corpus."""

import contextlib
import hashlib
import io
import json
import logging
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from artinv_jax.core.errors import InputError, OutputError
from artinv_jax.runtime import files, machine

logger = logging.getLogger(__name__)

type Arrays = dict[str, Any]
_VERSION = 3  # raise it whenever the same files and settings come to give other arrays


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=repr).encode()).hexdigest()


def _stamp(path: Path) -> tuple[object, ...]:
    try:
        status = path.stat()
    except OSError:
        return (str(path),)  # whoever reads it will name the cause
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def cached(sources: Sequence[Path], settings: object, compute: Callable[[], Arrays]) -> Arrays:
    """`compute()`, or its stored result if the sources and settings are as they were.

    One entry is kept a folder and settings, so editing a corpus does not grow the cache.
    """
    sources = [path.absolute() for path in sources]
    entry = machine.cache_folder() / "features" / f"{_hash([sources[0], settings])[:32]}.npz"
    stamp = _hash([_VERSION, [_stamp(path) for path in sources]])
    damaged = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)
    with contextlib.suppress(*damaged), entry.open("rb") as stream, np.load(stream) as stored:
        if stored["stamp"] == stamp:
            return {name: stored[name] for name in stored.files if name != "stamp"}
    arrays = {name: np.asarray(value) for name, value in compute().items()}
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, stamp=stamp, **arrays)
    try:
        files.write_bytes(entry, archive.getvalue())
    except OutputError as error:
        logger.warning("going on without a cache: %s", error)
    return arrays


def cached_each(
    sources: Sequence[Path],
    settings: object,
    compute: Callable[[list[InputError]], Mapping[Path, Arrays]],
    failures: list[InputError],
) -> dict[Path, Arrays]:
    """As `cached`, for arrays of each of several sources; what failed is named again each time."""
    # Sources are stored by their place in the list: the same files may be reached by other paths.
    place = {path: index for index, path in enumerate(sources)}

    def pack() -> Arrays:
        problems: list[InputError] = []
        results = compute(problems)
        packed: Arrays = {
            "sources": np.array([place[path] for path in results], int),
            "failed": np.array([place.get(Path(error.source), -1) for error in problems], int),
            "names": np.array([str(error.source) for error in problems], str),
            "causes": np.array([error.cause for error in problems], str),
        }
        for name in next(iter(results.values()), ()):
            parts = [arrays[name] for arrays in results.values()]
            packed[f"all.{name}"] = np.concatenate(parts)
            packed[f"ends.{name}"] = np.cumsum([len(part) for part in parts])
        return packed

    stored = cached(sources, settings, pack)
    causes = zip(*(stored[key].tolist() for key in ("failed", "names", "causes")), strict=True)
    failures += [InputError(sources[n] if n >= 0 else name, cause) for n, name, cause in causes]
    names = [key.removeprefix("all.") for key in stored if key.startswith("all.")]
    parts = {name: np.split(stored[f"all.{name}"], stored[f"ends.{name}"]) for name in names}
    return {
        sources[source]: {name: parts[name][index] for name in names}
        for index, source in enumerate(stored["sources"])
    }


def digests(paths: Sequence[Path]) -> dict[Path, str]:
    """A short hash of each file's content, which a copy or a new timestamp leaves the same."""

    def digest(path: Path) -> str:
        return (files.digest(path) or "unreadable")[:16]

    if not paths:
        return {}
    stored = cached(paths, ["digests", len(paths)], lambda: {"all": [digest(p) for p in paths]})
    return dict(zip(paths, stored["all"].tolist(), strict=True))

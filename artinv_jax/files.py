"""Finding inputs, and writing outputs whole or not at all."""

import contextlib
import dataclasses
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from artinv_jax.errors import InputError, OutputError, UsageError

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Iterable[PathLike]

MAX_FILE_BYTES = 2**30  # of a sensor or label file; an hour of 16 sensors at 500 Hz is 0.4 GB


def as_list(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(p) for p in paths]


def existing_paths(paths: Paths) -> list[Path]:
    """One path or many as a list, less those that repeat another."""
    given = as_list(paths)
    if not given:
        raise UsageError("no input was given")
    if not any(path.exists() for path in given):
        raise UsageError("; ".join(f"{path}: no such file or folder" for path in given))
    return list({path.resolve(): path for path in given}.values())


def read_bytes(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise InputError(path, f"is {size / 2**30:.1f} GiB, over the limit of 1 GiB; split it")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from error
    if not content:
        raise InputError(path, "the file is empty")
    return content


def walk(folder: Path, skip: Path | None = None) -> Iterator[Path]:
    """Every visible file under `folder` in a fixed order, through links, outside of `skip`."""
    visited = {skip.resolve()} - {folder.resolve()} if skip else set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def write_bytes(path: Path, content: bytes) -> Path:
    """Writes beside `path`, then renames, so that no reader ever meets half a file."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
    return path


@dataclasses.dataclass
class OutputFolder:
    """The folder behind --out. It lets no result replace an input or another result."""

    path: Path
    inputs: frozenset[Path]  # resolved
    written: list[Path] = dataclasses.field(default_factory=list)
    _sources: dict[str, Path] = dataclasses.field(default_factory=dict)

    @classmethod
    def at(cls, path: PathLike, inputs: Iterable[Path] = ()) -> "OutputFolder":
        if Path(path).is_file():
            raise UsageError(f"--out names a file, but must name a folder: {path}")
        try:  # now, not after an hour's work
            Path(path).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path).close()
        except OSError as error:
            raise OutputError(f"cannot write in {path}: {error.strerror}") from error
        return cls(Path(path), frozenset(source.resolve() for source in inputs))

    def check_unclaimed(self, relative: Path, content: bytes | None, source: Path) -> None:
        """For a file that speaks for a whole folder: one that says otherwise is someone else's."""
        target = self.path / relative
        if target.exists() and target.read_bytes() != content:
            raise InputError(source, f"{target} belongs to other data; change --out, or delete it")

    def write(self, relative: Path | str, content: bytes, source: Path | None = None) -> Path:
        target = self.path / relative
        source = source or target
        if target.resolve() in self.inputs:
            raise InputError(source, f"its result would replace the input {target}; change --out")
        # Folded, because many file systems take A.csv and a.csv for one file.
        earlier = self._sources.setdefault(str(relative).casefold(), source)
        if earlier != source:
            raise InputError(source, f"its result, {target}, would replace that of {earlier}")
        self.written.append(write_bytes(target, content))
        return target

"""Finding and reading inputs, and writing a file whole or not at all."""

import contextlib
import hashlib
import os
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from artinv_jax.core.config import PathLike
from artinv_jax.core.errors import InputError, OutputError, UsageError

type Paths = PathLike | Iterable[PathLike]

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
    return list({real(path): path for path in given}.values())


def real(path: PathLike) -> Path:
    """With links followed. A loop of them is left for its reader to name."""
    return Path(path).resolve()


def size_of(path: Path) -> int:
    """In bytes, of a file that has something to read."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from error
    if not stat.S_ISREG(status.st_mode):  # a pipe would be waited on for ever
        raise InputError(path, "is not a regular file")
    if not status.st_size:
        raise InputError(path, "the file is empty")
    return status.st_size


def read_bytes(path: Path) -> bytes:
    if (size := size_of(path)) > MAX_FILE_BYTES:
        raise InputError(path, f"is {size / 2**30:.1f} GiB, over the limit of 1 GiB; split it")
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from error


def opening(path: Path) -> bytes:
    """A file's first bytes, to tell its format by; whoever reads it will name any fault."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return stream.read(4096)
    return b""


def digest(path: Path) -> str | None:
    """The SHA-256 of a file's content, if it is a file and can be read."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
    return None


def walk(folder: Path, skip: Path | None = None) -> Iterator[Path]:
    """Every visible file under `folder` in a fixed order, through links, outside of `skip`."""
    visited = {real(skip)} - {real(folder)} if skip else set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (place := real(parent)) in visited:
            folders.clear()
            continue
        visited.add(place)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def relative_paths(
    given: Sequence[Path], skip: Path | None, is_wanted: Callable[[Path], bool]
) -> dict[Path, Path]:
    """Named files, and the wanted ones in folders, each with its path under --out.

    That is its path below what was given.
    """
    roots: dict[Path, Path] = {}
    for path in given:
        for found in filter(is_wanted, walk(path, skip)) if path.is_dir() else [path]:
            roots.setdefault(found, path if path.is_dir() else path.parent)
    return kept_apart(roots)


def kept_apart(roots: dict[Path, Path]) -> dict[Path, Path]:
    """Each file's path below its root; and the roots' own names too, if two would share one."""
    relative = {path: path.relative_to(root) for path, root in roots.items()}
    owners: dict[str, Path] = {}
    names = ((str(own.with_suffix("")).casefold(), roots[path]) for path, own in relative.items())
    if all(owners.setdefault(name, root) == root for name, root in names):
        return relative
    folders = {root: Path(os.path.abspath(root)) for root in roots.values()}
    common = os.path.commonpath(list(folders.values()))
    return {p: folders[roots[p]].relative_to(common) / own for p, own in relative.items()}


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

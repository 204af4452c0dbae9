"""The one way in which commands write results: artinv replaces only what artinv wrote."""

import contextlib
import dataclasses
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

import artinv_jax
from artinv_jax.core import results
from artinv_jax.core.errors import InputError, OutputError, UsageError, collecting
from artinv_jax.runtime import files, unrecorded
from artinv_jax.runtime.output_record import HIDDEN, PAGE, PHONES, REPAIRS, UNITS, Entry, Record

# These may be all that is left of their sources, so only their own kind replaces them.
_PRECIOUS = ("sensors", "repair")
_SPEAKS_FOR_A_FOLDER = "side file"  # such as a palate, which other data must not take over
_REPAIR_COLUMNS = (
    "file",
    "sensor",
    "start_s",
    "end_s",
    "cause",
    "status",
    "reason",
    "sd_mm",
    "audio",
)


@dataclasses.dataclass
class OutputFolder:
    path: Path
    inputs: frozenset[Path]  # with links followed
    record: Record
    lock: filelock.BaseFileLock  # several calls may fill one folder at once
    written: list[Path] = dataclasses.field(default_factory=list)
    _sources: dict[str, list[tuple[Path, Path]]] = dataclasses.field(default_factory=dict)
    _lists_are_down: bool = False

    def check(
        self, name: Path | str, content: bytes | None, holds: str, source: Path | None
    ) -> None:
        """Raises `InputError` unless `content`, or None for no file, may take this name."""
        target = self.path / name
        if os.path.lexists(target) and (why := self._objection(name, content, holds, source)):
            subject = f"its result would replace {target}, which" if source else "is kept, as it"
            raise InputError(source or target, f"{subject} {why}; move it away, or change --out")

    def _objection(
        self, name: Path | str, content: bytes | None, holds: str, source: Path | None
    ) -> str:
        target, file = self.path / name, Path(name).as_posix()
        if files.real(target) in self.inputs:
            return "is an input"
        # Many file systems take A.csv and a.csv for one file.
        for earlier, its_source in self._sources.get(file.casefold(), ()):
            if its_source != (source or target) and earlier.exists() and earlier.samefile(target):
                return f"is the result of {its_source}"
        if content is not None and files.digest(target) == _digest(content):
            return ""
        if not (entry := self.record.matching(file)) or entry.author == "found":
            is_edited = not entry and file in self.record.entries
            return "has been edited since artinv wrote it" if is_edited else "artinv did not write"
        if entry.holds in _PRECIOUS and entry.holds != holds:
            return f"holds another kind of result ({entry.holds})"
        if entry.holds == _SPEAKS_FOR_A_FOLDER and entry.source != self._relative(source):
            return "belongs to other data"
        return ""

    def write(
        self,
        name: Path | str,
        content: bytes,
        holds: str,
        source: Path | None = None,
        companions: Mapping[Any, bytes] | None = None,
        **facts: Any,
    ) -> None:
        """Writes a result and the `companions` that describe it, or refuses them all.

        The companions of the result that it replaces go with that. `facts` are fields of `Entry`.
        """
        file = Path(name).as_posix()
        contents = {file: content} | {Path(n).as_posix(): c for n, c in (companions or {}).items()}
        origin = Entry(holds, source=self._relative(source), version=artinv_jax.__version__)
        entry = dataclasses.replace(origin, **facts)
        companion = dataclasses.replace(
            origin, holds="companion", model=entry.model, describes=file
        )
        with self._held():
            for own, own_content in contents.items():
                self.check(own, own_content, holds, source)
            self._take_lists_down(holds)
            if (old := self.record.matching(file)) and old.sha256 == _digest(content):
                entry = dataclasses.replace(entry, rows=old.rows | entry.rows)
            else:
                self._remove_companions(file)
            for own, own_content in contents.items():
                self._put(own, own_content, entry if own == file else companion)
                self.written.append(target := self.path / own)
                self._sources.setdefault(own.casefold(), []).append((target, source or target))

    def write_side_files(self, contents: Mapping[Path, bytes | None], source: Path) -> None:
        """The palate, splits and settings of the folder `source`; None for those that it lacks."""
        for name, content in contents.items():
            self.check(name, content, _SPEAKS_FOR_A_FOLDER, source)
        for name, content in contents.items():
            if content is None:
                self.remove(name.as_posix())
            else:
                self.write(name, content, _SPEAKS_FOR_A_FOLDER, source)

    def remove(self, file: str) -> None:
        """Only if artinv wrote it as it is."""
        entry = self.record.matching(file)
        if entry and entry.author != "found" and files.real(self.path / file) not in self.inputs:
            self._keep_if_presumed(entry)
            (self.path / file).unlink(missing_ok=True)

    def remove_earlier(self, holds: str) -> None:
        """The files of this kind that an earlier call wrote, and this one has not."""
        kept = {path.relative_to(self.path).as_posix() for path in self.written}
        for entry in self.present():
            if entry.holds == holds and entry.file not in kept:
                self.remove(entry.file)

    def present(self) -> list[Entry]:
        with self._held():
            return self.record.present()

    def _remove_companions(self, file: str) -> None:
        for name in self.record.companions.get(file, ()):
            if self.record.entries[name][-1].describes == file:
                self.remove(name)

    def _put(self, file: str, content: bytes, entry: Entry) -> None:
        entry = dataclasses.replace(entry, file=file, sha256=_digest(content))
        old = self.record.matching(file)
        if os.path.lexists(self.path / file) and (not old or old.author == "found"):
            self.record.add(dataclasses.replace(entry, author="found"))
            return
        if old and old.sha256 != entry.sha256:
            self._keep_if_presumed(old)
        self.record.add(entry)
        files.write_bytes(self.path / file, content)

    def _keep_if_presumed(self, entry: Entry) -> None:
        if entry.author == "presumed":
            kept = self.path / HIDDEN / "replaced" / entry.file
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.path / entry.file, kept)

    def _take_lists_down(self, holds: str) -> None:
        """So that a killed call leaves no list rather than a false one."""
        if not self._lists_are_down:
            self._lists_are_down = True
            for name in (UNITS, PHONES, *((REPAIRS, PAGE) if holds == "repair" else ())):
                if name != PAGE or (self.record.matching(PAGE) or Entry("")).holds == holds:
                    self.remove(name)

    def _write_lists(self, failures: list[InputError]) -> None:
        with self._held():
            entries = self.record.present()
            for entry in entries:
                if entry.describes and not (self.path / entry.describes).exists():
                    self.remove(entry.file)
            for name, content in _lists(entries).items():
                with collecting(failures):
                    if content is None:
                        self.remove(name)
                        continue
                    self.check(name, content, "list", None)
                    self._put(name, content, Entry("list", version=artinv_jax.__version__))

    def _relative(self, source: Path | None) -> str:
        """So that the record survives a move, and tells little of the machine if it is shared."""
        with contextlib.suppress(ValueError):  # on another drive
            return os.path.relpath(source, self.path) if source else ""
        return str(source)

    @contextlib.contextmanager
    def _held(self) -> Iterator[None]:
        try:
            with self.lock:
                if not self.record.path.exists():
                    self.record.add(*unrecorded.presumed(self.path))
                self.record.catch_up()
                yield
        except OSError as error:
            raise OutputError(f"cannot write in {self.path}: {error.strerror}") from error


@contextlib.contextmanager
def opened(
    path: files.PathLike, failures: list[InputError], inputs: Iterable[Path] = ()
) -> Iterator[OutputFolder]:
    """The folder behind --out. However the block ends, its lists then describe what lies in it."""
    folder = Path(path)
    if folder.is_file():
        raise UsageError(f"--out names a file, but must name a folder: {path}")
    lock = filelock.FileLock(folder / HIDDEN / "lock")
    out = OutputFolder(folder, frozenset(map(files.real, inputs)), Record(folder), lock)
    with out._held():  # a folder that cannot be written fails now, not after an hour's work
        pass
    try:
        yield out
    finally:
        out._write_lists(failures)


def rows_of(entries: Iterable[Entry], name: str) -> list[dict[str, Any]]:
    """A list's rows, by file. An input that was written in two formats counts once."""
    latest = {rows[0]["file"]: rows for entry in entries if (rows := entry.rows.get(name))}
    return [row for file in sorted(latest) for row in latest[file]]


def _lists(entries: list[Entry]) -> dict[str, bytes | None]:
    def table(name: str, *header: str) -> bytes:
        rows = rows_of(entries, name)
        columns = list(dict.fromkeys([*header, *(key for row in rows for key in row)]))
        return results.encode_rows([columns, *([row.get(c, "") for c in columns] for row in rows)])

    units = {e.file: e.unit for e in entries if e.unit and e.holds != "repair"}
    listed = {name for entry in entries for name in entry.rows}
    return {
        UNITS: json.dumps(units, indent=1, sort_keys=True).encode() if units else None,
        PHONES: table(PHONES) if PHONES in listed else None,
        REPAIRS: table(REPAIRS, *_REPAIR_COLUMNS) if REPAIRS in listed else None,
    }


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

"""Recognising the results of release 0.1.0, which kept no record."""

import contextlib
import csv
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from artinv_jax.runtime import files
from artinv_jax.runtime.output_record import PAGE, PHONES, REPAIRS, UNITS, Entry

_CLOCK_SLACK_S = 0.1
_WRITING_S = 10  # at most, for a report's tables and pictures


def presumed(folder: Path) -> Iterator[Entry]:
    """What release 0.1.0 wrote here, going by its lists, which it wrote last."""
    for evidence in (_exported, _repaired, _reported, _modelled):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            for entry, last in list(evidence(folder)):
                path = folder / entry.file
                if path.is_file():
                    is_edited = _time(path) > _time(folder / last) + _CLOCK_SLACK_S
                    digest = "" if is_edited else files.digest(path) or ""
                    yield dataclasses.replace(
                        entry, sha256=digest, version="0.1.0", author="presumed"
                    )


type _Evidence = Iterator[tuple[Entry, str]]  # with the list that was written after it


def _time(path: Path) -> float:
    return path.stat().st_mtime


def _beside(folder: Path, file: str, last: str, *suffixes: str) -> _Evidence:
    for name in (Path(file).with_suffix(suffix).as_posix() for suffix in suffixes):
        both = folder / file, folder / name
        if name != file and all(map(Path.exists, both)) and _time(both[1]) >= _time(both[0]):
            yield Entry("companion", name, describes="" if name.endswith(".wav") else file), last


def _rows(path: Path, header: str) -> dict[str, list[dict[str, Any]]] | None:
    """A list's rows by their file, if it has this header."""
    lines = path.read_text("utf-8", "surrogateescape").splitlines() if path.is_file() else [""]
    if not lines[0].startswith(header):
        return None
    rows: dict[str, list[dict[str, Any]]] = {}
    for row in csv.DictReader(lines):
        rows.setdefault(row["file"].removeprefix("'"), []).append(row)
    return rows


def _exported(folder: Path) -> _Evidence:
    units = json.loads((folder / UNITS).read_bytes())
    if not units or not all(u.startswith(("millimetres", "standard dev")) for u in units.values()):
        return
    phones = _rows(folder / PHONES, "file,phone,start_s,end_s") or {}
    by_stem = {Path(source).with_suffix(""): rows for source, rows in phones.items()}
    yield from ((Entry("list", name), name) for name in [UNITS, PHONES][: 1 + bool(phones)])
    for file, unit in units.items():
        rows = by_stem.get(Path(file).with_suffix(""))
        yield Entry("export", file, unit=unit, rows={PHONES: rows} if rows else {}), UNITS
        yield from _beside(folder, file, UNITS, ".png", ".wav")


def _repaired(folder: Path) -> _Evidence:
    repairs = _rows(folder / REPAIRS, "file,sensor,start_s,end_s,cause,status,reason,sd_mm")
    if repairs is not None:
        yield Entry("list", REPAIRS), PAGE
        for file, rows in repairs.items():
            yield Entry("repair", file, rows={REPAIRS: rows}), REPAIRS
            yield from _beside(folder, file, REPAIRS, ".png", ".sd.npz")


def _reported(folder: Path) -> _Evidence:
    title = (folder / PAGE).read_text("utf-8").partition("<title>")[2].partition("</title>")[0]
    if title == "Repair of mistracked sensors":
        yield Entry("repair", PAGE), PAGE
    elif title in ("Evaluation of inversion", "Evaluation of repair", "artinv demo"):
        yield Entry("report", PAGE), PAGE
        for path in (p for kind in ("*.csv", "*.png", "repaired/*.csv") for p in folder.glob(kind)):
            if _time(path) > _time(folder / PAGE) - _WRITING_S:
                yield Entry("report", path.relative_to(folder).as_posix()), PAGE


def _modelled(folder: Path) -> _Evidence:
    description = json.loads((folder / "model.json").read_bytes())
    yield from ((Entry("model", name), name) for name in ("model.json", description["arrays"]))

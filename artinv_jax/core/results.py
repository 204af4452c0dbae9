"""What a command hands back."""

import csv
import dataclasses
import io
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from artinv_jax.core.errors import InputError

type Cell = str | int | float


@dataclasses.dataclass(frozen=True)
class Table:
    name: str  # of its CSV file
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    decimals: int = 3

    def cell_text(self, cell: Cell) -> str:
        if isinstance(cell, float):
            return "-" if math.isnan(cell) else f"{cell:.{self.decimals}f}"
        return str(cell)

    def is_text(self, column: int) -> bool:
        return any(isinstance(row[column], str) for row in self.rows)

    def __str__(self) -> str:
        grid = [list(self.header), *([self.cell_text(cell) for cell in row] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        aligns = ["<" if self.is_text(column) else ">" for column in range(len(widths))]
        lines = [
            "  ".join(f"{c:{a}{w}}" for c, a, w in zip(row, aligns, widths, strict=True)).rstrip()
            for row in grid
        ]
        lines.insert(1, "  ".join("-" * width for width in widths))
        return "\n".join(filter(None, [self.title, *lines, self.note]))


@dataclasses.dataclass(frozen=True)
class Picture:
    name: str  # of its PNG file
    title: str
    png: bytes = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True)
class Result:
    """A command's outcome. Inputs in `failures` were left out; all the others were done."""

    summary: str = ""
    tables: Sequence[Table] = ()
    written: Sequence[Path] = ()
    failures: Sequence[InputError] = ()

    def __post_init__(self) -> None:
        # One broken settings file fails many recordings in the same words.
        object.__setattr__(self, "failures", list({str(e): e for e in self.failures}.values()))

    def table(self, name: str) -> Table:
        return {table.name: table for table in self.tables}[name]

    def __str__(self) -> str:
        return "\n\n".join(filter(None, [*map(str, self.tables), self.summary]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def encode_rows(rows: Iterable[Sequence[object]]) -> bytes:
    """A CSV in which text that a spreadsheet would run as a formula stays text."""
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return stream.getvalue().encode("utf-8", "surrogateescape")


def _inert(cell: object) -> object:
    if isinstance(cell, float):
        return "" if math.isnan(cell) else round(float(cell), 6)
    # A lone sign, such as SAMPA's @, is nothing to run.
    is_formula = isinstance(cell, str) and len(cell) > 1 and cell[0] in "=+-@\t\r"
    return f"'{cell}" if is_formula else cell

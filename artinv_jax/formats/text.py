"""Delimited text as people save it: any usual separator, title lines, empty rows, decimal commas.

A table remembers its lines, so that single cells can change while every other byte stays.
"""

import contextlib
import dataclasses
import functools
import io
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from artinv_jax.core.errors import InputError
from artinv_jax.core.records import Columns, Floats, Recording
from artinv_jax.core.results import encode_rows
from artinv_jax.runtime import files

_MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none"})
_BLANK = ' \t\r\n,;|"\x1a\ufeff\xa0'
_MAX_TITLE_LINES = 50


@dataclasses.dataclass(frozen=True)
class Table:
    path: Path
    lines: list[str]  # the whole file, with line ends
    separator: str | None  # None for runs of spaces
    header: list[str]  # lower case, with _ between words; empty if the format has none
    rows: list[int]  # which lines hold data
    titles: Sequence[str] = ()  # the header as it is written

    def cells(self, row: int) -> list[str]:
        return _split(self.lines[self.rows[row]], self.separator)

    def records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's line number and its cells by column, less the marks that keep them text."""
        for row, line in enumerate(self.rows):
            if any(cell[:1] == '"' for cell in self.cells(row)) and self.lines[line].count('"') % 2:
                raise InputError(self.path, f"line {line + 1}: a cell holds a line break")
            cells = (re.sub(r"^'(?=[=+\-@])", "", cell) for cell in self.cells(row))
            yield line + 1, dict(zip(self.header, cells, strict=False))

    def numbers(self, columns: Sequence[int], width: int, usual: type = float) -> Floats:
        """(rows, columns), with NaN for an empty cell. Each row must hold `width` cells.

        `usual` is the cells' likely type: integers are parsed several times faster.
        """
        if not self.rows:
            raise InputError(self.path, "has no rows of data")
        lines = [self.lines[row] for row in self.rows]
        # NumPy's parser is ten times faster, but takes no words and names no line.
        for given, kind in ((lines, usual), (map(self._spelt_out, lines), float)):
            with contextlib.suppress(ValueError):
                values: Floats = np.loadtxt(
                    given, kind, delimiter=self.separator, comments=None, ndmin=2
                )
                if values.shape[1] == width:
                    return values[:, columns].astype(float, copy=False)
        return np.array([self.numbers_of(row, columns, width) for row in range(len(lines))])

    def _spelt_out(self, line: str) -> str:
        """With decimal points, and nan in each empty cell."""
        mark = self.separator or " "
        line = (line if mark == "," else line.replace(",", ".")).rstrip("\r\n")
        if not self.separator:
            return line
        empty, filled = 2 * mark, f"{mark}nan{mark}"
        return f"{mark}{line}{mark}".replace(empty, filled).replace(empty, filled)[1:-1]

    def numbers_of(self, row: int, columns: Sequence[int], width: int) -> list[float]:
        cells, line = self.cells(row), self.rows[row] + 1
        if len(cells) < width or any(cells[width:]):
            raise InputError(self.path, f"line {line} has {len(cells)} cells instead of {width}")
        numbers = []
        for column in columns:
            cell = cells[column].replace(",", ".").replace("\N{MINUS SIGN}", "-")
            try:
                numbers.append(np.nan if cell.lower() in _MISSING else float(cell))
            except ValueError:
                where = f"line {line}, column {column + 1}"
                raise InputError(self.path, f"{where}: {cells[column]!r} is not a number") from None
        return numbers

    def with_positions(self, changes: Recording, columns: Mapping[str, Sequence[int]]) -> bytes:
        """The file again, with each position that is not NaN in its sensor's `columns`."""
        cells: dict[int, dict[int, str]] = {}
        for row, sensor, axis in np.argwhere(~np.isnan(changes.positions)).tolist():
            column = columns[changes.sensors[sensor]][axis]
            cells.setdefault(row, {})[column] = f"{changes.positions[row, sensor, axis]:.3f}"
        return self.with_cells(cells)

    def with_cells(self, changes: Mapping[int, Mapping[int, str]]) -> bytes:
        """The file again, with `changes[row][column]` in place of those cells."""
        lines = list(self.lines)
        sample = (cell for row in range(min(len(self.rows), 20)) for cell in self.cells(row))
        decimal_comma = any(re.fullmatch(r"-?\d+,\d+", cell) for cell in sample)
        pattern = _cell_pattern(self.separator)
        for row, cells in changes.items():
            line = lines[self.rows[row]]
            spans = [match.span(1) for match in pattern.finditer(line)]
            for column in sorted(cells, reverse=True):
                cell = cells[column].replace(".", ",") if decimal_comma else cells[column]
                if self.separator and self.separator in cell:
                    cell = f'"{cell}"'
                line = line[: spans[column][0]] + cell + line[spans[column][1] :]
            lines[self.rows[row]] = line
        return "".join(lines).encode("utf-8", "surrogateescape")


def decode(content: bytes, path: Path) -> str:
    """UTF-8; bytes of another encoding, in a title say, pass through unchanged."""
    if b"\0" in content:
        raise InputError(path, "is not UTF-8 text (it may be UTF-16 or binary); save it as UTF-8")
    return content.decode("utf-8", "surrogateescape")


def read_table(path: Path, required: Sequence[str] = ()) -> Table:
    """The table under the first line that has all `required` column names.

    With none required, the table starts at the first line that holds only numbers.
    """
    return parse_table(decode(files.read_bytes(path), path), path, required)


def parse_table(text: str, path: Path, required: Sequence[str] = ()) -> Table:
    lines = list(io.StringIO(text, newline=""))
    filled = [n for n, line in enumerate(lines) if line[0] not in _BLANK or line.strip(_BLANK)]
    for place, number in enumerate(filled[:_MAX_TITLE_LINES]):
        for separator in ("\t", ";", "|", ",", None):
            cells = [cell.lower() for cell in _split(lines[number], separator)]
            cells = list(map(column_name, cells)) if required else cells
            while cells and not cells[-1]:
                cells.pop()
            if required and set(required) <= set(cells) and len(cells) > 1:
                return Table(
                    path,
                    lines,
                    separator,
                    cells,
                    _data_rows(lines, filled[place + 1 :]),
                    _split(lines[number], separator),
                )
            if not required and len(cells) > 1 and all(map(_is_numeric, cells)):
                return Table(path, lines, separator, [], _data_rows(lines, filled[place:]))
    wanted = f"header with {' and '.join(required)}" if required else "row of numbers"
    raise InputError(path, f"has no {wanted} in its first {_MAX_TITLE_LINES} lines")


def number(cell: str) -> float:
    """NaN for a cell that holds none."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def column_name(title: str) -> str:
    """`Time (s)` as `time_s`, and without the # that NumPy puts before a header."""
    return "_".join(re.findall(r"[^\s_()\[\]#]+", title))


def _data_rows(lines: list[str], filled: list[int]) -> list[int]:
    """Less comments, and a first row that only states the units which are assumed anyway."""
    rows = [number for number in filled if lines[number][:2] != "# "]
    units = set(re.findall(r"\w+", lines[rows[0]])) if rows else set()
    return rows[1:] if units and units <= {"s", "mm"} else rows


def _is_numeric(cell: str) -> bool:
    return cell in _MISSING or bool(re.fullmatch(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", cell))


def _cell_pattern(separator: str | None) -> re.Pattern[str]:
    if separator is None:
        return re.compile(r"([^\s\ufeff]+)")
    mark = re.escape(separator)
    return re.compile(rf'(?:^\ufeff?|(?<={mark})) *("(?:[^"]|"")*"|[^{mark}\r\n]*)')


def _split(line: str, separator: str | None) -> list[str]:
    line = line.lstrip("\ufeff").rstrip("\r\n")
    if separator is None:
        return line.split()
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    cells = (cell.strip() for cell in _cell_pattern(separator).findall(line))
    return [c[1:-1].replace('""', '"').strip() if c[:1] == '"' == c[-1] else c for c in cells]


def encode_numbers(header: Sequence[str], times: Floats, values: Floats) -> bytes:
    """A CSV of times to the microsecond and values to four decimals; NaN is an empty cell."""
    row = "%.6f" + ",%.4f" * values.shape[1] + "\n"
    chunks = [encode_rows([header])]
    for start in range(0, len(times), 8192):
        block = np.column_stack([times[start : start + 8192], values[start : start + 8192]])
        chunks.append(
            (row * len(block) % tuple(block.ravel().tolist())).replace("nan", "").encode()
        )
    return b"".join(chunks)


def encode_columns(table: Columns) -> bytes:
    """A CSV of many rows: the columns of text and of truth values, then those of numbers."""
    numbers = [name for name, column in table.items() if column.dtype.kind in "fi"]
    texts = [name for name in table if name not in numbers]

    @functools.cache
    def opening(cells: tuple) -> str:
        spelt = [str(cell).upper() if isinstance(cell, bool) else cell for cell in cells]
        return encode_rows([spelt])[:-1].decode("utf-8", "surrogateescape")

    pattern = "".join(",%d" if table[name].dtype.kind == "i" else ",%.4f" for name in numbers)
    chunks = [encode_rows([texts + numbers])]
    for start in range(0, len(table[texts[0]]), 8192):
        rows = slice(start, start + 8192)
        block = np.column_stack([table[name][rows] for name in numbers])
        endings = (f"{pattern}\n" * len(block) % tuple(block.ravel().tolist())).replace("nan", "")
        openings = map(opening, zip(*(table[name][rows].tolist() for name in texts), strict=True))
        lines = "".join(map(operator.add, openings, endings.splitlines(keepends=True), strict=True))
        chunks.append(lines.encode("utf-8", "surrogateescape"))
    return b"".join(chunks)

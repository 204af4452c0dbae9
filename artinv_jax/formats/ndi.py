"""NDI Wave `.tsv` exports, in their two dialects.

After `Time[s]` or `AudioTime[s]`, MeasId and WavId, each sensor has Id, Status, X, Y, Z and a
quaternion; missing is an empty cell, and the header may be shorter than the rows. After
`Wav Time`, each has its name, Frame, State, a quaternion, Tx, Ty and Tz; any State but OK is
missing, whatever numbers follow.
"""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from artinv_jax.core.errors import InputError
from artinv_jax.core.records import Bools, Floats, Recording
from artinv_jax.formats import text
from artinv_jax.runtime import files

_TIME_COLUMNS = {"wav time": "wav_time", "audiotime[s]": "audiotime_s", "time[s]": "time_s"}
_NO_VALUE = 1e20  # the system writes -3.697314E28


class _Channel(NamedTuple):
    x: int  # the column; y and z follow
    state: int | None
    is_unused: bool = False


def _parse(path: Path) -> tuple[text.Table, int, dict[str, _Channel]]:
    """The table, the width of its rows, and the channels by name."""
    content = text.decode(files.read_bytes(path), path)
    opening = content[:100_000].lower()
    time = next((name for title, name in _TIME_COLUMNS.items() if title in opening), None)
    if time is None:
        raise InputError(
            path, "is not an NDI Wave export: it has no Time[s], AudioTime[s] or Wav Time"
        )
    table = text.parse_table(content, path, [time])
    if not table.rows:
        raise InputError(path, "has no rows of data")
    first = table.cells(0)
    if time == "wav_time":
        states = [column for column, title in enumerate(table.header) if title == "state"]
        channels = [
            (table.header[state - 2].upper(), _Channel(state + 5, state)) for state in states
        ]
    else:
        starts = range(table.header.index(time) + 3, len(first) - 8, 9)
        ids = np.array(table.numbers_of(0, starts, len(first)) if starts else [])
        if not np.isfinite(ids).all():
            raise InputError(path, "its first row lacks a sensor's Id")
        unused = (ids == 0) & np.signbit(ids)  # some labs' scripts write -0
        titles = (
            re.match(r"sensor_?(\d{1,9})", title) for title in table.header[starts.start :: 9]
        )
        stated = [int(title[1]) for title in titles if title]
        channels = [
            (str(number), _Channel(column + 2, None, bool(is_unused)))
            for number, column, is_unused in zip(
                _numbers(stated, ids, unused, path), starts, unused, strict=True
            )
            if number
        ]
    if not channels or len(dict(channels)) < len(channels) or channels[-1][1].x + 3 > len(first):
        raise InputError(path, "its first row does not hold whole sensors with distinct names")
    width = channels[-1][1].x + (3 if time == "wav_time" else 7)
    return table, max(width, len(table.header)), dict(channels)


def _numbers(stated: list[int], ids: Floats, unused: Bools, path: Path) -> list[int]:
    """Each sensor's number as the header and the system's software give it; 0 if it has none.

    An Id counts from 0, so it is that number less one, unless a script has renumbered the Ids.
    """
    by_id = [0 if is_unused else int(n) + 1 for n, is_unused in zip(ids, unused, strict=True)]
    if all(own in (0, title) for own, title in zip(by_id, stated, strict=False)):
        return stated[: len(by_id)] + by_id[len(stated) :]
    used = [own for own in by_id if own]
    by_place = all(own in (0, place) for place, own in enumerate(by_id, 1))
    if len(stated) >= len(by_id) and (by_place or used == list(range(1, len(used) + 1))):
        return stated[: len(by_id)]
    raise InputError(
        path, f"its header names the sensors {stated}, but its Ids give {used}; mend one of them"
    )


def read(path: Path) -> Recording:
    """The channels, by number or by port, in the file's own axes."""
    table, width, channels = _parse(path)
    time = next(table.header.index(name) for name in _TIME_COLUMNS.values() if name in table.header)
    values = table.numbers(
        [time, *(c.x + axis for c in channels.values() for axis in range(3))], width
    )
    positions = values[:, 1:].reshape(len(values), -1, 3)
    positions[np.abs(positions) > _NO_VALUE] = np.nan
    positions[:, [channel.is_unused for channel in channels.values()]] = np.nan
    if states := [channel.state for channel in channels.values() if channel.state is not None]:
        rows = map(table.cells, range(len(values)))
        positions[np.array([[row[state].upper() != "OK" for state in states] for row in rows])] = (
            np.nan
        )
    return Recording(tuple(channels), values[:, 0], positions)


def rewrite(path: Path, changes: Recording) -> bytes:
    """The file again, with every position that `changes` holds written over it and marked OK."""
    table, _, channels = _parse(path)
    cells: dict[int, dict[int, str]] = {}
    for row, sensor, axis in np.argwhere(~np.isnan(changes.positions)).tolist():
        channel, own = channels[changes.sensors[sensor]], cells.setdefault(row, {})
        own[channel.x + axis] = f"{changes.positions[row, sensor, axis]:.6f}"
        if channel.state is not None:
            own[channel.state] = "OK"
    return table.with_cells(cells)

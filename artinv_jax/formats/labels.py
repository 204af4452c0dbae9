"""Phone labels: `.lab` files (start, end, phone) and Praat TextGrids, long or short."""

import re
from pathlib import Path

from artinv_jax import files
from artinv_jax.errors import InputError
from artinv_jax.formats import text
from artinv_jax.records import Segment

SUFFIXES = (".textgrid", ".lab")
_HTK_UNITS_A_SECOND = 1e7
# Praat reads only quoted strings and free-standing numbers; all else in a TextGrid is comment.
_PRAAT_TOKEN = re.compile(r'"((?:[^"]|"")*)"|(?<!\S)([-+]?\d[\d.eE+-]*)(?!\S)')
_LAB_ROW = re.compile(r'"?(\d[\d.,eE+-]*?)"?[\s,;]+"?(\d[\d.,eE+-]*?)"?(?:[\s;,]+(\D.*|\d\S*))?')


def read(path: Path) -> list[Segment]:
    content = files.read_bytes(path)
    try:
        if path.suffix.lower() == ".lab":
            return _parse_lab(text.decode(content, path).lstrip("\ufeff"))
        # Praat's own format is UTF-16 with a byte order mark whenever a label is not ASCII.
        is_utf16 = content[:2] in (b"\xfe\xff", b"\xff\xfe")
        return _parse_textgrid(content.decode("utf-16" if is_utf16 else "utf-8", "replace"))
    except (ValueError, StopIteration) as error:
        raise InputError(path, f"cannot be read as labels: {error or 'it ends early'}") from error


def _parse_lab(content: str) -> list[Segment]:
    segments: list[Segment] = []
    for number, line in enumerate(content.splitlines(), 1):
        row = re.fullmatch(r"(\d+(?:,\d+)?)\s+(\d+(?:,\d+)?)\s+(.*)", line.strip())
        if row := row or _LAB_ROW.fullmatch(line.strip()):
            start, end = (float(cell.replace(",", ".")) for cell in row.groups()[:2])
            label = re.sub(r"\s+-?\d+\.\d+(\s.*)?$", "", row[3] or "")  # HTK may add a score
            segments.append(Segment(start, end, label.strip(' ",;')))
        elif segments and line.strip(" \t,;\x1a") and not line.startswith("#"):
            raise ValueError(f"line {number} is not `start end label`")
    if not segments:
        raise ValueError("no line is `start end label`")
    if len(segments) > 1 and len({segment.end for segment in segments}) == 1:
        # Festival's xlabel files, as in mngu0, have the end, a colour and the label.
        ends = [segment.start for segment in segments]
        return [
            Segment(start, end, s.label)
            for start, end, s in zip([0.0, *ends], ends, segments, strict=False)
        ]
    scale = _HTK_UNITS_A_SECOND if segments[-1].end > 1e5 else 1
    return [Segment(start / scale, end / scale, label) for start, end, label in segments]


def _parse_textgrid(content: str) -> list[Segment]:
    """The tier whose name starts with "phon", or else the finest interval tier."""
    tokens = (match[2] or match[1].replace('""', '"') for match in _PRAAT_TOKEN.finditer(content))
    _, kind, _, _, tier_count = (next(tokens, "") for _ in range(5))
    if kind != "TextGrid":
        raise ValueError("it is not a TextGrid in one of Praat's text formats")
    tiers = {}
    for _ in range(int(tier_count)):
        kind, name, _, _, size = [next(tokens) for _ in range(5)]
        width = 3 if kind == "IntervalTier" else 2
        items = [[next(tokens) for _ in range(width)] for _ in range(int(size))]
        if kind == "IntervalTier":
            tiers[name] = [Segment(float(a), float(b), label.strip()) for a, b, label in items]
    if not tiers:
        raise ValueError("it has no interval tier")
    return tiers[max(tiers, key=lambda name: (name.lower().startswith("phon"), len(tiers[name])))]

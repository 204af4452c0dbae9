"""A scene as one HTML file, and the index of a folder of them."""

import base64
import html
import io
import json
import math
import string
import urllib.parse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from artinv_jax.core.metrics import INTERVAL_90
from artinv_jax.core.records import OTHER_COLUMNS, Floats, Trajectories
from artinv_jax.dsp.resample import resample
from artinv_jax.reporting.viewer.scene import Scene

AUDIO_RATE = 16000
_FOLDER = Path(__file__).parent
_MOST_RATE, _MOST_ROWS = 500, 60_000  # a long recording is thinned, but not below 100 Hz
_FIRST_SHOWN = ("LA", "JA", "TTCD", "TBCD")


def of_scene(scene: Scene, samples: Floats | None) -> bytes:
    """`samples` are at `AUDIO_RATE`."""
    names = [name for _, track in scene.layers for name in track.names if not name.endswith("_sd")]
    variables = [name for name in dict.fromkeys(names) if name not in scene.drawn_only]
    data = {
        "file": scene.file,
        "duration": max(scene.duration, 0 if samples is None else len(samples) / AUDIO_RATE),
        "audio": None if samples is None else _flac(samples),
        "layers": [_layer(kind, track) for kind, track in scene.layers],
        "variables": variables,
        "shown": [name for name in _FIRST_SHOWN if name in variables] or variables[:4],
        "units": OTHER_COLUMNS,
        "interval": INTERVAL_90,
        "tiers": {"words": scene.words, "phones": scene.phones},
        "gestures": scene.gestures,
        "filled": scene.filled,
        "repairs": [span.row() for span in scene.repairs],
        "palate": scene.palate,
        "whose": scene.whose,
        "is_recording": scene.is_recording,
    }
    modules = {
        path.stem: f"data:text/javascript;base64,{_base64(path.read_bytes())}"
        for path in sorted(_FOLDER.glob("*.js"))
    }
    page = string.Template((_FOLDER / "page.html").read_text("utf-8")).substitute(
        title=html.escape(scene.file),
        note=html.escape(scene.note),
        style=(_FOLDER / "style.css").read_text("utf-8"),
        modules=json.dumps({"imports": modules}),
        data=json.dumps(_plain(data), allow_nan=False).replace("<", "\\u003c"),
    )
    return page.encode("utf-8", "replace")


def _plain(value: Any) -> Any:
    """As JSON takes it, with null for NaN."""
    if isinstance(value, dict):
        return {key: _plain(own) for key, own in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(_plain, value))
    if isinstance(value, float | np.floating):
        return round(float(value), 6) if math.isfinite(value) else None
    return value


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _flac(samples: Floats) -> str:
    """Lossless, so that no codec's delay shifts the sound against the movements."""
    stream = io.BytesIO()
    soundfile.write(
        stream, samples * (0.9 / (np.abs(samples).max() + 1e-20)), AUDIO_RATE, format="FLAC"
    )
    return _base64(stream.getvalue())


def _layer(kind: str, track: Trajectories) -> dict[str, Any]:
    start, seconds = float(track.times[0]), float(np.ptp(track.times))
    rate, values = (
        min(track.rate, _MOST_RATE, max(100, _MOST_ROWS / (seconds + 1e-9))),
        track.values,
    )
    times = start + np.arange(round(seconds * rate) + 1) / rate
    if len(times) != len(track.times) or np.abs(times - track.times).max() > 0.25 / rate:
        values = resample(track.times, values, times)
    columns = _base64(values.T.astype("<f4").tobytes())
    unit = "" if track.unit == "own" else track.unit
    return {
        "kind": kind,
        "unit": unit,
        "start": start,
        "rate": rate,
        "names": track.names,
        "values": columns,
    }


def index(pages: Sequence[tuple[str, float]]) -> bytes:
    """Of each page's path, and its recording's seconds."""
    rows = "".join(
        f'<tr><td><a href="./{urllib.parse.quote(file, errors="surrogateescape")}">'
        f"{html.escape(file.removesuffix('.html'))}</a></td><td>{seconds:.1f}</td></tr>\n"
        for file, seconds in sorted(pages)
    )
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Recordings</title><style>{(_FOLDER / 'style.css').read_text('utf-8')}</style>"
        f"<h1>Recordings</h1><table><tr><th>recording</th><th>seconds</th></tr>\n{rows}</table></html>\n"
    ).encode("utf-8", "replace")

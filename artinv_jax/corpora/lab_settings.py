"""`corpus.toml`: what a lab says about its own recordings. docs/own_data.md describes each key."""

import contextlib
import dataclasses
import fnmatch
import functools
import os
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from artinv_jax.core.errors import InputError
from artinv_jax.core.records import Floats
from artinv_jax.formats import text
from artinv_jax.runtime import files

NAME = "corpus.toml"
MM_A_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001}
_LEVELS_UP = 3  # from a recording's folder, to look for the file
_KEYS: dict[str, Any] = {
    "unit": str, "anterior": str, "up": str, "audio": str, "speaker": str, "head_corrected": bool,
    "ignore": list, "references": list, "sensors": dict, "bite_plate": dict, "palate": dict,
    "channel": int, "tier": str, "rate": int | float, "rest": str,
}  # fmt: skip
_SECTIONS = {
    "bite_plate": {"file", "front", "back", "left", "right"},
    "palate": {"file", "channel"},
}


@dataclasses.dataclass(frozen=True, eq=False)
class LabSettings:
    """Channels are upper-case text, whether the file gave names or numbers."""

    file: Path
    sensors: dict[str, str] = dataclasses.field(default_factory=dict)  # the channel of each
    mm_a_unit: float = 1.0
    axes: tuple[Floats, Floats] | None = None  # anterior and up, in stored coordinates
    audio: str | None = None
    speaker: str | None = None
    head_corrected: bool = False
    references: tuple[str, ...] = ()
    bite_plate: dict[str, str] = dataclasses.field(default_factory=dict)
    palate: dict[str, str] = dataclasses.field(default_factory=dict)
    ignore: tuple[str, ...] = ()
    channel: int | None = None  # of the audio
    tier: str | None = None
    rate: float | None = None  # of files that state none
    rest: dict[str, str] = dataclasses.field(default_factory=dict)  # a section with only a file

    def sweep(self, section: dict[str, str], recording: Path) -> Path | None:
        """A section's file: beside the recording, if each speaker has one, or else beside this."""
        if not section:
            return None
        own = recording.parent / section["file"]
        return own if own.exists() else self.file.parent / section["file"]

    def overridden(self, channel: int | None, tier: str | None) -> LabSettings:
        """With a command's flags, which win over the file."""
        flags: dict[str, Any] = {"channel": channel, "tier": tier}
        return dataclasses.replace(self, **{k: v for k, v in flags.items() if v is not None})

    def is_speech(self, path: Path) -> bool:
        sweeps = [
            Path(section["file"]).name
            for section in (self.bite_plate, self.palate, self.rest)
            if section
        ]
        ignored = any(fnmatch.fnmatch(path.name.casefold(), p.casefold()) for p in self.ignore)
        return not ignored and path.name not in sweeps


def find(recording: Path) -> Path | None:
    folders = Path(os.path.abspath(recording)).parents[:_LEVELS_UP]
    return next((folder / NAME for folder in folders if (folder / NAME).is_file()), None)


def for_recording(recording: Path) -> LabSettings | None:
    file = find(recording)
    return _parse(files.read_bytes(file), file) if file else None


def quietly(recording: Path) -> LabSettings | None:
    """While files are only being listed; reading one names what is wrong with the settings."""
    with contextlib.suppress(InputError):
        return for_recording(recording)
    return None


@functools.lru_cache(maxsize=32)
def _parse(content: bytes, file: Path) -> LabSettings:
    try:
        values = tomllib.loads(text.decode(content, file).lstrip("\ufeff"))
        return _settings({key.lower(): value for key, value in values.items()}, file)
    except ValueError as error:
        raise InputError(file, str(error)) from error


def _settings(values: dict[str, Any], file: Path) -> LabSettings:
    for key, value in values.items():
        if key not in _KEYS:
            raise ValueError(f"no key is called {key}; there are {', '.join(_KEYS)}")
        if not isinstance(value, _KEYS[key]):
            raise ValueError(f"{key} cannot be {value!r}")
        if key in _SECTIONS and not {"file"} < set(value) <= _SECTIONS[key]:
            raise ValueError(f"[{key}] takes {', '.join(sorted(_SECTIONS[key]))}")
    sensors = {
        name.upper(): str(channel).upper() for name, channel in values.get("sensors", {}).items()
    }
    if misplaced := sorted(_KEYS.keys() & {name.lower() for name in sensors}):
        raise ValueError(
            f"{misplaced[0]} stands under [sensors]; move it above the first [section]"
        )
    if len(set(sensors.values())) < len(sensors):
        raise ValueError("[sensors] gives one channel two names")
    if (unit := values.get("unit", "mm").lower()) not in MM_A_UNIT:
        raise ValueError(f"unit must be one of {', '.join(MM_A_UNIT)}")
    plate, palate = (
        {
            key: str(value) if key == "file" else str(value).upper()
            for key, value in values.get(name, {}).items()
        }
        for name in _SECTIONS
    )
    if plate and ("front" not in plate or len(plate) < 4):
        raise ValueError("[bite_plate] needs file, front, and two of back, left and right")
    axes = None
    if "anterior" in values or "up" in values:
        axes = _direction(values, "anterior"), _direction(values, "up")
        if axes[0] @ axes[1]:
            raise ValueError("anterior and up must be different axes")
    return LabSettings(
        file=file,
        sensors=sensors,
        mm_a_unit=MM_A_UNIT[unit],
        axes=axes,
        audio=values.get("audio"),
        speaker=values.get("speaker"),
        head_corrected=values.get("head_corrected", False),
        references=tuple(str(channel).upper() for channel in values.get("references", ())),
        bite_plate=plate,
        palate=palate,
        ignore=tuple(map(str, values.get("ignore", ()))),
        channel=values.get("channel"),
        tier=values.get("tier"),
        rate=values.get("rate"),
        rest={"file": values["rest"]} if "rest" in values else {},
    )


def _direction(values: dict[str, Any], key: str) -> Floats:
    stated = values.get(key, "").lower().removeprefix("+")
    if stated not in ("x", "y", "z", "-x", "-y", "-z"):
        raise ValueError(f'{key} must be a stored axis, such as "+x" or "-z"')
    return np.eye(3)["xyz".index(stated[-1])] * (-1 if stated[0] == "-" else 1)

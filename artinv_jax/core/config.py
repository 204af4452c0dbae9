"""Frozen dataclass configs, read from TOML presets and `KEY=VALUE` overrides."""

import dataclasses
import difflib
import math
import os
import tomllib
import typing
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from artinv_jax.core.errors import UsageError

type PathLike = str | os.PathLike[str]
type Overrides = Mapping[str, Any] | Collection[str]

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the presets inside the package; a checkout, beside it.
PRESETS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def setting(
    default: Any, *, least: float = -math.inf, below: float = math.inf, choices: Iterable[str] = ()
) -> Any:
    """A config field whose value, or each of whose items, is checked on loading."""
    limits = {"least": least, "below": below, "choices": tuple(choices)}
    return dataclasses.field(default=default, metadata=limits)


def flatten(tree: Mapping[str, Any], separator: str = ".") -> dict[str, Any]:
    """`{"a": {"b": 1}}` as `{"a.b": 1}`."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}{separator}{k}": v for k, v in flatten(value, separator).items()}
        else:
            flat[key] = value
    return flat


def as_flat_dict(config: Any) -> dict[str, Any]:
    return flatten(dataclasses.asdict(config))


def load(methods: Mapping[str, Any], name_or_file: PathLike, overrides: Overrides = ()) -> Any:
    """A preset or TOML file, then the overrides. A file may start from a preset: `base = NAME`.

    `methods` is a task's table, whose first is the default. Each has its dataclass as `Config`.
    """
    chosen, source = choices(name_or_file, overrides), f"config {name_or_file}"
    preset = _read(chosen.pop("base")) if "base" in chosen else {}
    method = (preset | chosen).get("method", next(iter(methods)))
    schema = schema_of(methods, method, source)
    if preset.get("method") != method:
        preset = within(schema, preset)
    return build(schema, preset | chosen | {"method": method}, f"{source}, of the method {method}")


def schema_of(methods: Mapping[str, Any], method: object, source: str) -> Any:
    if str(method) not in methods:
        raise UsageError(f"{source}: method must be one of {', '.join(methods)}, not {method!r}")
    return methods[str(method)].Config


def within(schema: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the dotted `values` that the schema has."""
    return {key: values[key] for key in as_flat_dict(schema()) if key in values}


def choices(name_or_file: PathLike, overrides: Overrides = ()) -> dict[str, Any]:
    """What the user has set, and under "base" the preset that gives the rest."""
    if not isinstance(overrides, Mapping):
        texts = [overrides] if isinstance(overrides, str) else overrides
        overrides = dict(map(_parse_override, texts))
    is_preset = str(name_or_file) in _presets()
    own = {"base": str(name_or_file)} if is_preset else _parse_file(Path(name_or_file))
    return own | flatten(overrides)


def build[Config](schema: type[Config], values: Mapping[str, Any], source: str) -> Config:
    """A config from dotted keys; what they leave out keeps the schema's default."""
    defaults = schema()
    known = as_flat_dict(defaults)
    for key in values.keys() - known.keys():
        close = difflib.get_close_matches(key, known, n=1)
        hint = f"did you mean {close[0]}?" if close else f"it knows {', '.join(known)}"
        raise UsageError(f"{source}: no setting is called {key}; {hint}")
    try:
        return _replace(defaults, values, "")
    except ValueError as error:
        raise UsageError(f"{source}: {error}") from error


def _presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}


def _read(preset: str) -> dict[str, Any]:
    if str(preset) not in _presets():
        raise UsageError(f"a config's base must be a preset ({', '.join(_presets())})")
    values = _parse_file(_presets()[preset])
    return (_read(values.pop("base")) if "base" in values else {}) | values


def _parse_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UsageError(f"config {path} is neither a file nor a preset ({', '.join(_presets())})")
    try:
        return flatten(tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError) as error:
        raise UsageError(f"config {path}: {error}") from error


def _parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--set takes KEY=VALUE, not {text!r}")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value  # the shell has eaten a string's quotes


def _replace(config: Any, values: Mapping[str, Any], prefix: str) -> Any:
    changes = {}
    for field in dataclasses.fields(config):
        key, current = prefix + field.name, getattr(config, field.name)
        if dataclasses.is_dataclass(current):
            changes[field.name] = _replace(current, values, f"{key}.")
        elif key in values:
            changes[field.name] = _checked(key, values[key], field.type, field.metadata)
    return dataclasses.replace(config, **changes)


def _checked(key: str, value: Any, kind: Any, limits: Mapping[str, Any]) -> Any:
    if typing.get_origin(kind) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_checked(key, item, typing.get_args(kind)[0], limits) for item in items)
    if kind is float and type(value) is int:
        value = float(value)
    if type(value) is not kind:
        wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
        raise ValueError(f"{key} must be {wanted[kind]}, not {value!r}")
    if limits.get("choices") and value not in limits["choices"]:
        raise ValueError(f"{key} must be one of {', '.join(limits['choices'])}, not {value!r}")
    if limits and kind is not str and not limits["least"] <= value < limits["below"]:
        upper = f" and below {limits['below']}" if limits["below"] < math.inf else ""
        raise ValueError(f"{key} must be at least {limits['least']}{upper}, not {value!r}")
    return value

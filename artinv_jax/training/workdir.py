"""A run's folder: its lock, what it was started with, and its metrics."""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from artinv_jax.core import config as configs
from artinv_jax.core.errors import OutputError, UsageError
from artinv_jax.runtime import files
from artinv_jax.training import devices
from artinv_jax.training.metrics_log import METRICS, read_metrics
from artinv_jax.training.settings import FREE_ON_RESUME

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Workdir:
    path: Path
    task: str
    config: Any
    chosen: Mapping[str, Any] | None  # as `config.choices` gives them; None if all was chosen

    @property
    def settings(self) -> dict[str, Any]:
        return json.loads(json.dumps({"task": self.task} | configs.as_flat_dict(self.config)))

    @property
    def model(self) -> Path:
        return self.path / "model"

    def checkpoints(self, group: int) -> Path:
        return self.path / "checkpoints" / f"group{group}"

    def _earlier(self) -> dict[str, Any] | None:
        """What the run here was started with, unless it left nothing to resume or to lose."""
        file = self.path / "run.json"
        has_results = self.model.exists() or any(self.path.glob("checkpoints/*/*"))
        if not (has_results or file.exists() or (self.path / METRICS).exists()):
            return None
        try:
            run = json.loads(file.read_bytes())
            version, _, _ = (run[key] for key in ("format_version", "settings", "data"))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UsageError(
                f"{file} is missing, damaged or not artinv's; train in another folder"
            ) from error
        if version != FORMAT_VERSION:
            raise UsageError(f"{file} has format version {version}; upgrade artinv to resume it")
        return run if has_results else None

    def as_begun(self) -> Workdir:
        """With the config that the run began with, though its preset may have changed since."""
        if not (earlier := self._earlier()):
            return self
        if earlier["settings"]["task"] != self.task:
            raise UsageError(f"{self.path} holds a run of train_{earlier['settings']['task']}")
        defaults = dataclasses.replace(self, config=type(self.config)()).settings
        before, now = defaults | earlier["settings"], self.settings
        changed = [key for key in now if key not in FREE_ON_RESUME and before[key] != now[key]]
        chosen, then = self.chosen or {}, earlier.get("chosen", self.chosen) or {}
        is_same_preset = "base" in chosen and chosen["base"] == then.get("base")
        kept = {
            key: before[key]
            for key in changed
            if is_same_preset and "method" not in changed and key not in {*chosen, *then}
        }
        refused = [f"{k} was {before[k]}, now {now[k]}" for k in changed if k not in kept]
        self._refuse("another config", refused)
        if kept:
            logger.info("the run keeps %s", ", ".join(f"{k}={v}" for k, v in kept.items()))
        values = configs.as_flat_dict(self.config) | kept
        return dataclasses.replace(self, config=configs.build(type(self.config), values, "config"))

    def bound(self, name: str) -> str:
        """The hash that the run here was started with under this name, if any."""
        return (self._earlier() or {"data": {}})["data"].get(name, "")

    def bind_data(self, data: Mapping[str, str]) -> None:
        """Records the run, unless it was started on other data. `data` maps names to hashes."""
        if earlier := self._earlier():
            before = earlier["data"]
            changes = [f"{name} was removed" for name in before if name not in data]
            changes += [f"{name} was added" for name in data if name not in before]
            changes += [f"{n} has changed" for n in data if before.get(n, data[n]) != data[n]]
            self._refuse("other data", changes)
        if devices.is_leader():
            run = {
                "format_version": FORMAT_VERSION,
                "settings": self.settings,
                "chosen": self.chosen,
                "data": data,
            }
            files.write_bytes(self.path / "run.json", json.dumps(run, indent=1).encode())
            if not earlier:
                (self.path / METRICS).unlink(missing_ok=True)

    def remember(self, name: str, value: int) -> int:
        """A choice that suits today's machine, or the one that the run was started with."""
        file = self.path / "checkpoints" / f"{name}.json"
        with contextlib.suppress(OSError, ValueError):
            return int(file.read_bytes())
        if devices.is_leader():
            files.write_bytes(file, str(value).encode())
        return value

    def _refuse(self, what: str, changes: list[str]) -> None:
        if changes:
            more = f"; and {len(changes) - 5} more" if len(changes) > 5 else ""
            raise UsageError(
                f"{self.path} was started with {what}: {'; '.join(changes[:5])}{more}. "
                "Undo that, or train in another folder"
            )

    def log(self, rows: list[dict[str, Any]]) -> None:
        if devices.is_leader():
            try:
                with (self.path / METRICS).open("a") as stream:
                    stream.writelines(json.dumps(row) + "\n" for row in rows)
            except OSError as error:
                raise OutputError(
                    f"cannot write {self.path / METRICS}: {error.strerror}"
                ) from error

    def rewind_log(self, members: Collection[str], step: int) -> None:
        """Forgets what these members logged after `step`, or off an epoch's end: it will recur."""
        if devices.is_leader():
            rows = [
                row
                for row in read_metrics(self.path)
                if row["member"] not in members or (row["step"] <= step and row["epoch"] % 1 == 0)
            ]
            files.write_bytes(
                self.path / METRICS, "".join(json.dumps(r) + "\n" for r in rows).encode()
            )


@contextlib.contextmanager
def claim(
    path: files.PathLike, task: str, config: Any, chosen: Mapping[str, Any] | None = None
) -> Iterator[Workdir]:
    """Holds the workdir for this run alone; the system lets go when the process dies."""
    workdir = Workdir(Path(path), task, config, chosen)
    with contextlib.ExitStack() as stack:
        try:
            workdir.path.mkdir(parents=True, exist_ok=True)
            if devices.is_leader():
                stack.enter_context(filelock.FileLock(workdir.path / ".lock", blocking=False))
        except filelock.Timeout:
            raise UsageError(f"another run is using {path}") from None
        except OSError as error:
            raise UsageError(f"cannot use {path} as a workdir: {error.strerror}") from error
        yield workdir.as_begun()

"""Reading a workdir's metrics, which needs none of training's heavy imports."""

import contextlib
import json
from pathlib import Path
from typing import Any

METRICS = "metrics.jsonl"


def read_metrics(workdir: Path) -> list[dict[str, Any]]:
    rows = []
    file = workdir / METRICS
    for line in file.read_bytes().splitlines() if file.exists() else ():
        with contextlib.suppress(ValueError):  # a killed run may leave half a line
            rows.append(json.loads(line))
    return rows

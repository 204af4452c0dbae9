"""Progress bars on standard error. `TQDM_DISABLE=1` hides them."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import tqdm


def bar(title: str, total: int, unit: str, done: int = 0, *, shown: bool = True) -> Any:
    interval = 0.2 if sys.stderr.isatty() else 15  # a log file wants few lines
    hidden: dict[str, Any] = {} if shown else {"disable": True}
    return tqdm.tqdm(
        desc=title, total=total, unit=unit, initial=done, mininterval=interval, delay=1, **hidden
    )


def over[Item](items: Sequence[Item], title: str, unit: str) -> Iterator[Item]:
    with bar(title, len(items), unit) as shown:
        for item in items:
            yield item
            shown.update()

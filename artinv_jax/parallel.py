"""Maps over threads, for work whose libraries let go of Python's lock."""

import collections
import concurrent.futures
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from artinv_jax import machine
from artinv_jax.errors import InputError, collecting

Item = TypeVar("Item")
Result = TypeVar("Result")


def _workers() -> int:
    return min(4, machine.cores())


def map_each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """All results, in order. An error or an interrupt cancels the items that have not begun."""
    with concurrent.futures.ThreadPoolExecutor(_workers()) as pool:
        return list(pool.map(function, items))


def attempt_each(
    function: Callable[[Item], Result], items: Iterable[Item], failures: list[InputError]
) -> Iterator[tuple[Item, Result]]:
    """Each item with its result, in order; bad inputs go to `failures`.

    Only as many results as threads are made ahead of the consumer, which bounds the memory.
    """
    workers = _workers()
    pending: collections.deque[tuple[Item, concurrent.futures.Future[Result]]] = collections.deque()

    def drain(keep: int) -> Iterator[tuple[Item, Result]]:
        while len(pending) > keep:
            item, future = pending.popleft()
            with collecting(failures):
                yield item, future.result()

    with concurrent.futures.ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append((item, pool.submit(function, item)))
            yield from drain(workers - 1)
        yield from drain(0)

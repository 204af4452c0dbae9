"""A map over threads, for file work whose libraries let go of Python's lock."""

import collections
import concurrent.futures
from collections.abc import Callable, Iterable, Iterator

from artinv_jax.core.errors import InputError, collecting
from artinv_jax.runtime import machine


def workers() -> int:
    return min(4, machine.cores())


def attempt_each[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], failures: list[InputError]
) -> Iterator[tuple[Item, Result]]:
    """Each item with its result, in order; bad inputs go to `failures`.

    Only as many results as threads are made ahead of the consumer, which bounds the memory.
    """
    threads = workers()
    pending: collections.deque[tuple[Item, concurrent.futures.Future[Result]]] = collections.deque()

    def drain(keep: int) -> Iterator[tuple[Item, Result]]:
        while len(pending) > keep:
            item, future = pending.popleft()
            with collecting(failures):
                yield item, future.result()

    with concurrent.futures.ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append((item, pool.submit(function, item)))
            yield from drain(threads - 1)
        yield from drain(0)

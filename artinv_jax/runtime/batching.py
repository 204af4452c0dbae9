"""The one batcher: sequences of any length are cut, padded to a few shapes, run and joined."""

import concurrent.futures
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from artinv_jax.core.clock import Clock
from artinv_jax.core.records import Floats, Ints
from artinv_jax.runtime import parallel

# (batch, padded, ...) and lengths to (batch, rows, ...)
type Batched = Callable[[Floats, Ints], Any]

_LONG = 32  # times the smallest shape: from there on, padding costs more than compiling
_SAME_CLOCK = Clock()


class Padding(NamedTuple):
    """Which shapes there are. More of them waste less work, and take longer to compile."""

    smallest: int = 512
    an_octave: int = 1  # lengths from one to its double
    a_batch: int = 2048  # items in a batch of short sequences, padding included

    def length(self, items: int) -> int:
        octave = self.smallest << max(0, ((items - 1) // self.smallest).bit_length() - 1)
        step = octave // max(self.an_octave, 4 * (octave >= _LONG * self.smallest))
        return max(self.smallest, -(-items // step) * step)


class Chunk(NamedTuple):
    """Rows to compute together, of which some at each end may only be context."""

    first: int
    end: int
    lead: int = 0
    trail: int = 0


def map_padded(
    function: Batched,
    sequences: Sequence[Floats],
    padding: Padding,
    rows: Callable[[int], int] = int,
) -> list[Floats]:
    """Applies `function` to zero-padded batches, and cuts each result to the `rows` of its length.

    A batch's shape depends only on the length of the sequence at hand, so its result is the same
    to the last bit, whatever it is batched with.
    """
    by_length = defaultdict(list)
    for index, sequence in enumerate(sequences):
        by_length[padding.length(len(sequence))].append(index)
    jobs = [
        (size, length, chosen)
        for length, indices in by_length.items()
        for size in [max(1, padding.a_batch // length)]
        for chosen in itertools.batched(indices, size, strict=False)
    ]
    device = jax.default_device.value  # JAX keeps it for each thread

    def run(job: tuple[int, int, Sequence[int]]) -> dict[int, Floats]:
        size, length, chosen = job
        batch = np.zeros((size, length, *sequences[chosen[0]].shape[1:]), np.float32)
        lengths = np.zeros(size, np.int32)
        for place, index in enumerate(chosen):
            lengths[place] = len(sequences[index])
            batch[place, : lengths[place]] = sequences[index]
        with jax.default_device(device):
            output = np.asarray(function(batch, lengths))
        return {i: output[n, : rows(len(sequences[i]))].copy() for n, i in enumerate(chosen)}

    # Side by side, one batch's products fill the cores that another's small steps leave idle.
    with concurrent.futures.ThreadPoolExecutor(parallel.workers()) as pool:
        results = dict(itertools.chain.from_iterable(map(dict.items, pool.map(run, jobs))))
    return [results[index] for index in range(len(sequences))]


def map_chunks(
    function: Batched,
    sequences: Sequence[Floats],
    plans: Sequence[Sequence[Chunk]],
    padding: Padding,
    fade: int,
    clock: Clock = _SAME_CLOCK,
) -> list[Floats]:
    """As `map_padded`, a chunk at a time. Rows that no chunk gives are NaN."""
    pairs = list(zip(sequences, plans, strict=True))
    pieces = [own[clock.samples_of(*chunk[:2])] for own, plan in pairs for chunk in plan]
    results = iter(map_padded(function, pieces, padding, clock.frame_count))
    joined = []
    for sequence, plan in pairs:
        votes = [
            (chunk.first + chunk.lead, rows[chunk.lead : len(rows) - chunk.trail])
            for chunk, rows in zip(plan, results, strict=False)
        ]
        joined.append(blend(votes, clock.frame_count(len(sequence)), fade))
    return joined


def covering(first: int, end: int, most: int, overlap: int, unit: int = 1) -> list[Chunk]:
    """As few chunks as cover these rows, all about as long, and whole `unit`s apart."""
    count = max(1, -(-(end - first - overlap) // (most - overlap)))
    hop = -(-(end - first - overlap) // (count * unit)) * unit
    starts = (first + number * hop for number in range(count))
    return [Chunk(start, min(start + hop + overlap, end)) for start in starts]


def blend(votes: Sequence[tuple[int, Floats]], rows: int, fade: int) -> Floats:
    """The weighted mean of `(start, values)` windows, which fade in and out over `fade` rows.

    NaN in a window is no vote, and a row without votes is NaN.
    """
    if len(votes) == 1 and len(votes[0][1]) == rows:
        return votes[0][1]
    total, weights = np.zeros((2, rows, *votes[0][1].shape[1:]), np.float32)
    for start, values in votes:
        from_edge = np.minimum(np.arange(len(values)), np.arange(len(values))[::-1]) + 0.5
        weight = np.sin(np.pi / 2 * np.minimum(from_edge / fade, 1)) ** 2
        weight = weight.reshape(-1, *[1] * (values.ndim - 1)) * ~np.isnan(values)
        total[start : start + len(values)] += weight * np.nan_to_num(values)
        weights[start : start + len(values)] += weight
    with np.errstate(invalid="ignore"):
        return total / weights


def in_groups[Item](
    items: Iterable[Item], size: Callable[[Item], int], limit: int
) -> Iterator[list[Item]]:
    """As many at a time as reach the `limit`, which bounds the memory."""
    group: list[Item] = []
    total = 0
    for item in items:
        group.append(item)
        if (total := total + size(item)) >= limit:
            yield group
            group, total = [], 0
    if group:
        yield group

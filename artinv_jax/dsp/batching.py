"""Running a jitted function over sequences of any length with few compilations."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import jax
import numpy as np

from artinv_jax.records import Floats, Ints

_MIN_BUCKET = 512
_FRAMES_A_BATCH = 2048


def bucket(frames: int) -> int:
    """The padded length: a power of two, or for long sequences at most a quarter more."""
    power = max(_MIN_BUCKET, 1 << (frames - 1).bit_length())
    step = power if power <= 2**14 else power // 8
    return -(-frames // step) * step


def map_padded(
    function: Callable[[Floats, Ints], jax.Array],
    sequences: Sequence[Floats],
    frames: Sequence[int],
    fill: float = 0.0,
    rows_for: Callable[[int], int] = lambda frames: frames,
) -> list[Floats]:
    """Applies a batched `function(padded, frames)` and cuts each result to its own frames.

    A batch's shape depends only on the length of the sequence at hand, so its result is the same
    to the last bit, whatever it is batched with.

    Args:
        function: Maps (batch, rows, ...) and (batch,) to (batch, padded frames, ...).
        sequences: The inputs.
        frames: How many frames each input yields.
        fill: What to pad with.
        rows_for: How many input rows yield a number of frames.
    """
    by_bucket = defaultdict(list)
    for index, count in enumerate(frames):
        by_bucket[bucket(count)].append(index)
    results: dict[int, Floats] = {}
    for padded_frames, indices in by_bucket.items():
        size, rows = max(1, _FRAMES_A_BATCH // padded_frames), rows_for(padded_frames)
        for start in range(0, len(indices), size):
            chosen = indices[start : start + size]
            batch = np.full((size, rows, *sequences[chosen[0]].shape[1:]), fill, np.float32)
            counts = np.ones(size, np.int32)
            for place, index in enumerate(chosen):
                batch[place, : len(sequences[index])] = sequences[index][:rows]
                counts[place] = frames[index]
            output = np.asarray(function(batch, counts))
            results |= {i: output[place, : frames[i]].copy() for place, i in enumerate(chosen)}
    return [results[index] for index in range(len(sequences))]

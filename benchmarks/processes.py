"""Timing in other processes, which gives each its own peak memory and thread pools."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from typing import IO, NamedTuple

# After the first, which compiles. A race that has run out of time stops at the fewest.
_FEWEST_TURNS, _MOST_TURNS = 3, 15

# A child's peak memory starts at its parent's, so a small process stands in between.
_MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""


class Cost(NamedTuple):
    seconds: float  # for one unit of the work
    peak_gb: float
    turn_seconds: float  # for all that the turn did


class Outcome(NamedTuple):
    seconds: list[float]  # of each turn but the first
    peak_gb: float
    compile_seconds: float  # what the first turn took beyond the others

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


# While it is entered, each call of its value is one turn.
type Contestant = Callable[[], contextlib.AbstractContextManager[Callable[[], Cost]]]


def _failure(arguments: object, log: IO[bytes]) -> RuntimeError:
    log.seek(0)
    return RuntimeError(f"{arguments} failed:\n{log.read().decode()[-2000:]}")


def run(*arguments: object, **environment: str) -> Cost:
    """Runs Python with these arguments, and raises if that fails."""
    with tempfile.TemporaryFile() as log:
        command = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=log, env=os.environ | environment, check=False
        )
        if done.returncode:
            raise _failure(arguments, log)
    seconds, peak_gb = map(float, done.stdout.split())
    return Cost(seconds, peak_gb, seconds)


def artinv(*arguments: object) -> Cost:
    return run("-m", "artinv_jax", *arguments)


def whole_process(*arguments: object, **environment: str) -> Contestant:
    """A new process each turn. Its cache starts empty, and `{out}` is a new folder every time."""

    @contextlib.contextmanager
    def entered() -> Iterator[Callable[[], Cost]]:
        def turn() -> Cost:
            with tempfile.TemporaryDirectory() as out:
                filled = (str(argument).replace("{out}", out) for argument in arguments)
                return run(*filled, ARTINV_CACHE=cache, **environment)

        with tempfile.TemporaryDirectory() as cache:
            yield turn

    return entered


def worker(name: str, *arguments: int, **environment: str) -> Contestant:
    """One process for all turns of `name`, a function in `contestants`. Its cache starts empty."""

    @contextlib.contextmanager
    def entered() -> Iterator[Callable[[], Cost]]:
        def turn() -> Cost:
            print(file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise _failure(name, log)
            return Cost(*json.loads(answer))

        with (
            tempfile.TemporaryFile() as log,
            tempfile.TemporaryDirectory() as cache,
            subprocess.Popen(
                [sys.executable, "-m", "contestants", name, *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=os.environ | environment | {"ARTINV_CACHE": cache},
            ) as process,
        ):
            yield turn

    return entered


def race(contestants: Mapping[str, Contestant], seconds: float) -> dict[str, Outcome]:
    """They take turns, so that a machine which drifts treats all alike."""
    costs: dict[str, list[Cost]] = {name: [] for name in contestants}
    with contextlib.ExitStack() as stack:
        turns, deadline = {}, time.monotonic() + seconds
        for done in range(1 + _MOST_TURNS):
            if done > _FEWEST_TURNS and time.monotonic() > deadline:
                break
            for name, contestant in contestants.items():
                if name not in turns:
                    turns[name] = stack.enter_context(contestant())
                costs[name].append(turns[name]())
    return {
        name: Outcome(
            [cost.seconds for cost in later],
            max(cost.peak_gb for cost in later),
            max(0, first.turn_seconds - statistics.median(cost.turn_seconds for cost in later)),
        )
        for name, (first, *later) in costs.items()
    }

"""Timing shaftwise beside its peers. `speed.py` runs the cases and prints the table.

A file `speed_<area>.py` offers `generate_cases()`, which yields `Case`s. Each case is timed before
the next is built, so the generator may build large inputs, or hold a temporary directory:

    from timing import Case, create_command, create_script

    def generate_cases():
        for seconds in (10, 100):
            samples = noise(seconds)
            yield Case("spectrum", f"{seconds} s", lambda: ours(samples),
                       "scipy.signal.welch", lambda: welch(samples))
            yield Case("shaftwise info", f"{seconds} s", create_command("info", path),
                       "pandas", create_script(f"import pandas; pandas.read_csv({str(path)!r})"))
"""

import itertools
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass

ROUNDS = 5
# Slow cases stop repeating once they have taken this long.
MAX_DURATION_S = 20.0
# Quick ones go on until they have taken this long, since a few milliseconds are easily disturbed.
MIN_DURATION_S = 3.0

# A child's peak memory starts from its parent's, so a small wrapper starts it and reports.
_PEAK_OF_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Case:
    """One feature at one size, and the peer that does the same work, if there is one.

    `rounds=1` is for a case that takes minutes: it runs once, and in-process memory is skipped.
    """

    feature: str
    size: str
    ours: Callable[[], object]
    peer_name: str | None = None
    peer: Callable[[], object] | None = None
    rounds: int = ROUNDS


@dataclass(frozen=True)
class Timing:
    """The best times of a case, and our peak memory."""

    ours_s: float
    peer_s: float | None
    peak_mb: float | None


@dataclass(frozen=True)
class Process:
    """A command line as something to time, start-up included. It must succeed."""

    arguments: tuple[str, ...]

    def __call__(self) -> None:
        process = subprocess.run(self.arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        if process.returncode:
            raise RuntimeError(f"{' '.join(self.arguments)} failed:\n{process.stderr.decode()}")

    def measure_peak_mb(self) -> float:
        """Run once more, and return the resident peak of the largest process."""
        printed = subprocess.check_output([sys.executable, "-c", _PEAK_OF_CHILD, *self.arguments])
        return int(printed) * _MAXRSS_BYTES / 1e6


def create_command(*arguments: object) -> Process:
    """Return `shaftwise ARGUMENTS` as something to time."""
    return Process((sys.executable, "-m", "shaftwise", *map(str, arguments)))


def create_script(code: str) -> Process:
    """Return `python -c CODE` as something to time: the peer of a command."""
    return Process((sys.executable, "-c", code))


def measure_case(case: Case, clock: Callable[[], float] = time.perf_counter) -> Timing:
    """Time both sides in turn, so that load affects both, and keep the best of each."""
    sides = [side for side in (case.ours, case.peer) if side is not None]
    best = [float("inf")] * len(sides)
    started = time.perf_counter()
    for finished in itertools.count():
        spent_s = time.perf_counter() - started
        # The first round pays for imports and compilation, so the budget always allows a second.
        if (finished >= 2 and spent_s > MAX_DURATION_S) or (
            finished >= case.rounds and spent_s > MIN_DURATION_S
        ):
            break
        for index, side in enumerate(sides):
            timer = time.perf_counter if isinstance(side, Process) else clock
            before = timer()
            side()
            best[index] = min(best[index], timer() - before)
    return Timing(best[0], best[1] if case.peer else None, _measure_peak_mb(case))


def _measure_peak_mb(case: Case) -> float | None:
    """Return a command's resident peak, or the most that a call allocates through Python."""
    if isinstance(case.ours, Process):
        return case.ours.measure_peak_mb()
    if case.rounds == 1:
        return None
    tracemalloc.start()
    try:
        case.ours()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()

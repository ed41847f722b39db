"""Time and memory of a call."""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_PATIENCE = 10.0  # seconds after which a race starts no further round; such long runs vary little


@dataclass(frozen=True)
class Timing:
    seconds: float
    result: Any

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s"

    def over(self, other: "Timing") -> str:
        ratio = self.seconds / other.seconds
        return f"{ratio:.2f}" if ratio < 100 else f"{ratio:.0f}"


def race(*calls: Callable[[], Any], repeats: int = 5) -> list[Timing]:
    """Each call's median wall time. The calls take turns, so a slow spell of the machine falls on all of them."""
    deadline = time.perf_counter() + _PATIENCE
    rounds: list[list[Timing]] = []
    while len(rounds) < repeats and time.perf_counter() < deadline:
        rounds.append([_timed(call) for call in calls])
    return [
        Timing(statistics.median(run.seconds for run in runs), runs[-1].result) for runs in zip(*rounds, strict=True)
    ]


def extra_memory(call: Callable[[], Any]) -> float:
    """The most bytes that Python and NumPy hold during the call, beyond what they held before."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _timed(call: Callable[[], Any]) -> Timing:
    start = time.perf_counter()
    result = call()
    return Timing(time.perf_counter() - start, result)

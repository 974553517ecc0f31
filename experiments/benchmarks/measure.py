"""Clocks and tables that the benchmarks share."""

import dataclasses
import os
import platform
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from hcjax._src.cli.main import tune_compiler

tune_compiler()  # as the command line does
_compile_seconds: list[float] = []


def _listen(event: str, seconds: float, **_: Any) -> None:
    if event.endswith(("backend_compile_duration", "jaxpr_to_mlir_module_duration")):
        _compile_seconds.append(seconds)


jax.monitoring.register_event_duration_secs_listener(_listen)


@dataclasses.dataclass(frozen=True)
class Timed:
    """A result, the wall time that it took, and the part that XLA spent compiling."""

    value: Any
    seconds: float
    compiling: float


def once(fn: Callable[..., Any], *args: Any) -> Timed:
    """Times one call. No benchmark uses the persistent compilation cache."""
    _compile_seconds.clear()
    start = time.perf_counter()
    value = fn(*args)
    if not isinstance(value, list):
        jax.block_until_ready(value)
    return Timed(value, time.perf_counter() - start, sum(_compile_seconds))


def warm(fn: Callable[..., Any], *args: Any, repeats: int = 7) -> Timed:
    """The median time of calls after the first, with the first one's compile time."""
    first = once(fn, *args)
    seconds = statistics.median(once(fn, *args).seconds for _ in range(repeats))
    return dataclasses.replace(first, seconds=seconds)


def by_turns(calls: dict[str, Callable[[], Any]], repeats: int = 9) -> list[list[Any]]:
    """Rows of a name and a warm median. Taking turns evens out the machine's drift."""
    turns = [
        [once(call).seconds for call in calls.values()] for _ in range(1 + repeats)
    ]
    return [*map(list, zip(calls, np.median(turns[1:], axis=0).tolist(), strict=True))]


def error(predicted: Sequence[str], gold: Sequence[str | None]) -> float:
    """Hamming error, as a percentage."""
    return 100 * float(np.mean([a != b for a, b in zip(predicted, gold, strict=True)]))


def table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Prints a Markdown table, and what it was measured on."""
    device = (
        f"{os.cpu_count()} cores, {jax.device_count()} x {jax.devices()[0].device_kind}"
    )
    print(f"\n{device}, {platform.machine()}, jax {jax.__version__}\n")
    for row in [header, ["---"] * len(header), *rows]:
        cells = [
            f"{c:,.{2 + (0 < c < 0.5)}f}" if isinstance(c, float) else str(c)
            for c in row
        ]
        print("|", " | ".join(cells), "|", flush=True)

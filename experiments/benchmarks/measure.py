"""Clocks and tables that the benchmarks share."""

import dataclasses
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from experiments import pages
from hcjax._src.cli.main import tune_compiler

tune_compiler()  # as the command line does
_compile_seconds: list[float] = []


def _listen(event: str, seconds: float, **_: Any) -> None:
    if event.endswith(("backend_compile_duration", "jaxpr_to_mlir_module_duration")):
        _compile_seconds.append(seconds)


jax.monitoring.register_event_duration_secs_listener(_listen)


@dataclasses.dataclass(frozen=True)
class Timed:
    """A result, its wall time, XLA's time compiling, and the time of all cores."""

    value: Any
    seconds: float
    compiling: float
    cpu: float


def once(fn: Callable[..., Any], *args: Any) -> Timed:
    """Times one call. No benchmark uses the persistent compilation cache."""
    _compile_seconds.clear()
    start, cpu = time.perf_counter(), time.process_time()
    value = fn(*args)
    if not isinstance(value, list):
        jax.block_until_ready(value)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    return Timed(value, seconds, sum(_compile_seconds), cpu)


def warm(fn: Callable[..., Any], *args: Any, repeats: int = 7) -> Timed:
    """The median time of calls after the first, with the first one's compile time."""
    first = once(fn, *args)
    later = [once(fn, *args) for _ in range(repeats)]
    seconds = statistics.median(each.seconds for each in later)
    cpu = statistics.median(each.cpu for each in later)
    return dataclasses.replace(first, seconds=seconds, cpu=cpu)


def by_turns(calls: dict[str, Callable[[], Any]], repeats: int = 9) -> list[list[Any]]:
    """Rows of a name and a warm median. Taking turns evens out the machine's drift."""
    turns = [
        [once(call).seconds for call in calls.values()] for _ in range(1 + repeats)
    ]
    return [*map(list, zip(calls, np.median(turns[1:], axis=0).tolist(), strict=True))]


def error(predicted: Sequence[str], gold: Sequence[str | None]) -> float:
    """Hamming error, as a percentage."""
    return 100 * float(np.mean([a != b for a, b in zip(predicted, gold, strict=True)]))


def table(name: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Prints, or publishes, a table of runs with the default seed."""
    pages.write(name, pages.markdown(header, rows))

"""A run's epochs, for TensorBoard."""

import pathlib
import time
from typing import Any

from hcjax._src.core.errors import InputError

_PLACES = ("module", "seed", "split", "step", "fraction")


class Board:
    """Each seed and split is a run, in which each module has curves by its steps."""

    def __init__(self, folder: pathlib.Path) -> None:
        try:
            import tensorboardX
        except ImportError:
            raise InputError(
                "--tensorboard needs a package: pip install tensorboardX"
            ) from None
        self._open, self._folder = tensorboardX.SummaryWriter, folder
        self._writers: dict[str, Any] = {}
        self._start = time.perf_counter()

    def add(self, line: dict[str, Any]) -> None:
        """Writes a line of the log, and the seconds since the command began."""
        run = "_".join(f"{key}{line[key]}" for key in ("seed", "split") if key in line)
        if run not in self._writers:
            self._writers[run] = self._open(str(self._folder / run), flush_secs=5)
        figures = {name: value for name, value in line.items() if name not in _PLACES}
        figures["seconds"] = time.perf_counter() - self._start
        for name, value in figures.items():
            tag = f"{line['module'].replace(' ', '_')}/{name}"
            self._writers[run].add_scalar(tag, value, line.get("step", line["epoch"]))

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()

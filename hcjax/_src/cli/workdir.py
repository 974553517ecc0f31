"""The work folder of `hcjax train`.

An unfinished run lives in its subfolder `hcjax-checkpoints`, and the folder's own files
change only when it ends. Of several hosts, the first writes everything.
"""

import contextlib
import json
import logging
import os
import pathlib
import shutil
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from hcjax._src.cli import options
from hcjax._src.cli.options import Files
from hcjax._src.core.errors import InputError
from hcjax._src.io.files import append_text, folder, write_bytes, write_text
from hcjax._src.problem.settings import Settings
from hcjax._src.training import hosts


@contextlib.contextmanager
def taken(files: Files, settings: Settings) -> Iterator["Workdir"]:
    """The folder, which no other command can take until this one ends."""
    path = folder(str(files.workdir))
    with contextlib.ExitStack() as stack:
        if jax.process_index() == 0 and os.name == "posix":
            import fcntl

            stack.callback(os.close, handle := os.open(path, os.O_RDONLY))
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"another command is training in {path}") from None
            except OSError:  # some network file systems have no locks
                pass
        yield Workdir(path, files, settings)


class Workdir:
    """The folder of a run. One that holds another run is refused."""

    def __init__(self, path: pathlib.Path, files: Files, settings: Settings) -> None:
        self.path, self.unfinished = path, path / "hcjax-checkpoints"
        self._flags = options.flag_file(files, settings)
        self._logged: set[str] = set()
        self._writes, self._opened = jax.process_index() == 0, False
        if not files.overwrite:
            self._check()

    def begin(self, digest: str) -> pathlib.Path:
        """The folder for one model's checkpoints, by the digest of its data.

        Until now nothing was written, so a mistake in a file leaves no run behind.
        """
        own = np.frombuffer(digest.encode(), np.uint8)  # features may round otherwise
        path = self.unfinished / hosts.from_each(own)[0].tobytes().decode()
        if self._writes and not self._opened:
            self._open(path)
        self._opened = True
        hosts.meet()
        return path

    def log(self, metrics: dict[str, Any]) -> None:
        """Adds a line to the log, unless the run wrote it before it was interrupted."""
        line = json.dumps(metrics, sort_keys=True) + "\n"
        if self._writes and line not in self._logged:
            append_text(self.path / "log.jsonl", line)

    def finish(self, models: Sequence[pathlib.Path], metrics: dict[str, float]) -> None:
        """Moves the finished files into place, which needs no room on the disk."""
        if not self._writes:
            return
        write_text(self.unfinished / "metrics.json", json.dumps(metrics) + "\n")
        names = ["model.hcjax"]
        names += [f"model.{i + 1}.hcjax" for i in range(1, len(models))]
        for stale in self.path.glob("model.[0-9]*.hcjax"):
            if stale.name[6:-6].isdigit() and stale.name not in names:
                stale.unlink()
        for model, name in zip(models, names, strict=True):
            model.replace(self.path / name)
        for name in ("metrics.json", "flags.txt"):
            (self.unfinished / name).replace(self.path / name)
        shutil.rmtree(self.unfinished)

    def _check(self) -> None:
        advice = "choose another --workdir, or pass --overwrite"
        paths = [place / "flags.txt" for place in (self.unfinished, self.path)]
        if (path := next(filter(pathlib.Path.is_file, paths), None)) is None:
            for name in ("model.hcjax", "metrics.json", "log.jsonl"):
                if (self.path / name).exists():
                    raise InputError(f"{self.path} already holds a {name}; {advice}")
            return
        if others := self._differences(path):
            raise InputError(f"{self.path} holds another run, with {others}; {advice}")

    def _differences(self, path: pathlib.Path) -> str:
        """The first few flags of a file that are not this run's."""
        try:
            old = options.resolved([f"--flagfile={path.absolute()}"])
        except InputError:
            return f"a {path.name} that can't be read"
        new = options.resolved(self._flags.splitlines())
        return " ".join([f"--{n}={old[n]}" for n in old if old[n] != new[n]][:5])

    def _open(self, checkpoints: pathlib.Path) -> None:
        log, flags = self.path / "log.jsonl", self.unfinished / "flags.txt"
        lines = []
        if flags.is_file() and not self._differences(flags) and checkpoints.is_dir():
            logging.getLogger("hcjax").info("going on from %s", self.unfinished)
            log.touch()
            lines = log.read_text(errors="replace").splitlines(keepends=True)
        elif self.unfinished.exists():
            shutil.rmtree(self.unfinished)
        write_bytes(folder(self.unfinished) / "flags.txt", os.fsencode(self._flags))
        self._logged = {line for line in lines if line.endswith("\n")}
        write_text(log, "".join(filter(self._logged.__contains__, lines)))
